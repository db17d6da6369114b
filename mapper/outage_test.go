package mapper_test

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/kubetest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/mapper"
)

// notLoaded checks that a role's login may be asked about again, and that the backend says why.
func (l *live) notLoaded(role string, backend int) {
	l.Helper()
	_, err := l.m.Map(l.Context(), session(role, "s"))
	if !errors.Is(err, mapper.ErrNotLoaded) || l.m.Status()[backend].Loaded {
		l.Errorf("%s gets %v, with %+v", role, err, l.m.Status())
	}
}

func TestKubeconfigThatComesLate(t *testing.T) {
	withLive(t, "MountedFile EKSConfigMap", func(l *live) {
		l.cfg.Kube.Kubeconfig, l.cfg.Kube.Master = filepath.Join(t.TempDir(), "kubeconfig"), ""
		l.api.PutAWSAuth(map[string]string{"mapRoles": rule("A", "a")})
		l.start()
		l.soon("Glass", "config")
		l.notLoaded("A", 1)

		write(l, l.cfg.Kube.Kubeconfig, "clusters: [")
		l.soon("Glass", "config")
		l.notLoaded("A", 1)

		write(l, l.cfg.Kube.Kubeconfig, "{current-context: c, contexts: [{name: c, context: {cluster: c}}], "+
			"clusters: [{name: c, cluster: {server: '"+kubetest.Master+"'}}]}")
		l.soon("Glass", "config", "A", "a")
	})
}

func TestRestartWhileAKeyDoesNotParse(t *testing.T) {
	withLive(t, "EKSConfigMap", func(l *live) {
		users := `{userarn: "` + iam + `role/B", username: b}`
		l.api.PutAWSAuth(map[string]string{"mapRoles": "[" + rule("A", "a"), "mapUsers": users})
		l.start()
		l.soon("B", "b")
		l.notLoaded("A", 0)
		l.api.PutAWSAuth(map[string]string{"mapRoles": rule("A", "a")})
		l.soon("A", "a", "B", "")
		if !l.m.Status()[0].Loaded {
			l.Error("the backend has not loaded")
		}
	})
}

func TestTheWaitForTheFirstLoadStartsAtRun(t *testing.T) {
	withLive(t, "EKSConfigMap MountedFile", func(l *live) {
		l.api.PutAWSAuth(map[string]string{"mapRoles": rule("Glass", "aws-auth")})
		release := make(chan struct{})
		l.api.OnRequest(func(string, string) { <-release })
		l.open()
		time.Sleep(time.Minute)
		l.run()
		time.AfterFunc(time.Second, func() { close(release) })
		if got := answer(l, l.m, session("Glass", "s")); got != "aws-auth" {
			l.Errorf("a later backend answers: %q", got)
		}
	})
}

func TestAMapperThatNeverRunsDoesNotWaitForEver(t *testing.T) {
	withLive(t, "EKSConfigMap MountedFile", func(l *live) {
		l.open()
		l.soon("Glass", "config")
	})
}

func TestARuleEndsWhileItsSourceIsUnreachable(t *testing.T) {
	withLive(t, "EKSConfigMap", func(l *live) {
		end := time.Now().Add(time.Hour).Format(time.RFC3339)
		night := "- {rolearn: '" + iam + "role/A', username: night, expires: " + end + "}\n"
		l.api.PutAWSAuth(map[string]string{"mapRoles": night + "- " + rule("A", "day")})
		l.start()
		l.soon("A", "night")
		if s := l.m.Status()[0]; s.Rules != 2 || s.Problems != 0 {
			l.Errorf("the pair is no duplicate, but the status is %+v", s)
		}
		l.api.SetDown(true)
		time.Sleep(time.Hour)
		l.soon("A", "day")
		if s := l.m.Status()[0]; s.Rules != 1 {
			l.Errorf("the status is %+v", s)
		}
	})
}

func TestTheConfigFileDeniesFromOutsideTheChain(t *testing.T) {
	withLive(t, "EKSConfigMap", func(l *live) {
		l.cfg.BackendModeFile = ""
		write(l, l.cfg.ConfigFile, "server: {mapRoles: [{rolearn: invalid}], deny: [{sesionName: s}]}")
		l.api.PutAWSAuth(map[string]string{"mapRoles": "[" + rule("A", "a") + ", " + rule("B", "b") + "]"})
		l.start()
		if _, err := l.m.Map(l.Context(), session("A", "s")); !errors.Is(err, mapper.ErrNotLoaded) {
			l.Errorf("with a deny list that was never readable, got %v", err)
		}
		write(l, l.cfg.ConfigFile, "server.deny: [{arn: '"+iam+"role/A'}]")
		l.soon("A", "", "B", "b")
		write(l, l.cfg.ConfigFile, "server.deny: []")
		l.soon("A", "a")
		l.logged("invalid", 0)
	})
}

func TestASlipInOneCustomResource(t *testing.T) {
	withLive(t, "CRD", func(l *live) {
		put := func(spec string) {
			l.api.Put(kubetest.Mappings, `{"metadata": {"name": "a"}, "spec": {"arn": "`+iam+`role/A", `+spec+`}}`)
		}
		put(`"username": "a"`)
		l.api.PutMapping("b", iam+"role/B", "b")
		l.start()
		l.soon("A", "a", "B", "b")
		put(`"username": ["x"]`)
		l.soon("A", "a", "B", "b")
		put(`"username": "a", "expires": "soon"`)
		l.soon("A", "", "B", "b")
	})
}
