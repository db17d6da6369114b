//go:build e2e

package cross

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

const (
	aliceARN = "arn:aws:iam::111122223333:user/alice"
	adminARN = "arn:aws:iam::111122223333:role/Admin"

	serverConfig = `clusterID: cross
server:
  mapUsers:
  - {userarn: "` + aliceARN + `", username: alice}
  mapRoles:
  - {rolearn: "` + adminARN + `", username: "admin:{{SessionName}}"}
`
)

func TestLinux(t *testing.T) {
	for arch, emulator := range map[string]string{
		"arm64":   "qemu-aarch64",
		"ppc64le": "qemu-ppc64le",
		"s390x":   "qemu-s390x",
	} {
		t.Run(arch, func(t *testing.T) { newSession(t, newQEMU(t, arch, emulator)).testAll(t) })
	}
}

// A session is a platform with a local AWS, and with a server that also runs on that platform.
type session struct {
	platform
	aws    *awstest.AWS
	alice  awstest.Keys
	server *harness.Server
}

func newSession(t *testing.T, p platform) *session {
	s := &session{platform: p, aws: awstest.Start(t)}
	s.alice = s.aws.User(aliceARN)
	s.aws.AddRole(awstest.Role{ARN: adminARN})
	s.server = harness.Serve(t, harness.ServerOptions{Path: p.launcher, Config: serverConfig, Env: s.command(nil).Env})
	return s
}

// command returns a run of the binary in the user's folder, with no credentials but those in env.
func (s *session) command(env []string, args ...string) harness.Command {
	env = slices.Concat(s.env, []string{"AWS_REGION=eu-west-1", "AWS_CA_BUNDLE=" + s.path(s.aws.CAFile)}, env)
	return harness.Command{Path: s.launcher, Args: args, Dir: s.home, Env: s.aws.Env(s.home, env...)}
}

func (s *session) inHome(name string) string { return filepath.Join(s.home, name) }

// logIn makes a token, and returns the username that the server gives it, or "" for none.
func (s *session) logIn(env []string, args ...string) (string, error) {
	result, err := s.command(env, append([]string{"token", "-i", "cross"}, args...)...).Run()
	var credential struct{ Status struct{ Token string } }
	if err != nil || result.Stderr != "" || json.Unmarshal([]byte(result.Stdout), &credential) != nil {
		return "", fmt.Errorf("token %q: %v: %v", args, result, err)
	}
	review, err := s.server.Review(credential.Status.Token)
	return review.User.Username, err
}

func (s *session) wantLogin(t *testing.T, want string, env []string, args ...string) {
	t.Helper()
	got, err := s.logIn(env, args...)
	if err != nil || got != want {
		t.Errorf("logs in as %q, want %q: %v", got, want, err)
	}
}

// keysFile writes alice's keys as a credential_process prints them.
func (s *session) keysFile(t *testing.T, path string) string {
	const format = `{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": %q}`
	return write(t, path, fmt.Sprintf(format, s.alice.AccessKeyID, s.alice.SecretAccessKey))
}

// testAll tries what has to work alike on every platform.
func (s *session) testAll(t *testing.T) {
	t.Run("logins", s.testLogins)
	t.Run("reload", s.testReload)
	t.Run("credential_process and the cache", s.testProcessAndCache)
	t.Run("a renewed SSO login", s.testSSO)
	t.Run("update-kubeconfig", s.testUpdateKubeconfig)
	t.Run("init", s.testInit)
}

func (s *session) testLogins(t *testing.T) {
	s.wantLogin(t, "alice", s.alice.Env())
	s.wantLogin(t, "admin:bob", s.alice.Env(), "-r", adminARN, "-s", "bob")
	s.wantLogin(t, "", s.alice.Env(), "-i", "another")
	s.wantLogin(t, "", s.aws.User(aliceARN+"-2").Env())
}

func (s *session) testReload(t *testing.T) {
	const newARN = "arn:aws:iam::111122223333:role/New"
	write(t, s.server.ConfigFile, serverConfig+"  - {rolearn: '"+newARN+"', username: new}\n")
	login := awstest.Login{Keys: s.aws.Session(newARN, "session", time.Hour), ClusterID: "cross"}
	harness.Eventually(t, func() error {
		review, err := s.server.Review(login.Token())
		if review.User.Username != "new" {
			return fmt.Errorf("the new role gets %d: %v", review.Code, err)
		}
		return nil
	})
}

func (s *session) testProcessAndCache(t *testing.T) {
	keys := s.keysFile(t, s.inHome("my keys.json"))
	write(t, s.inHome(".aws/config"), fmt.Sprintf("[default]\ncredential_process = %s \"%s\"\n", s.print, s.path(keys)))
	s.wantLogin(t, "alice", nil)

	// AWS is slow, so that the runs meet at the cache's lock.
	s.aws.ResetCounts()
	defer s.aws.Inject(awstest.Fault{Service: awstest.STS, Times: 1, Latency: 2 * time.Second})()
	cached := []string{"--cache", "-r", adminARN, "-s", "bob"}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { s.wantLogin(t, "admin:bob", nil, cached...) })
	}
	wg.Wait()
	must(t, os.Remove(keys)) // so that the process would fail if it ran again
	s.wantLogin(t, "admin:bob", nil, cached...)
	entries, _ := filepath.Glob(s.inHome(".kube/cache/aws-iam-authenticator/credentials.yaml.d/*.json"))
	if calls := s.aws.Calls("AssumeRole"); calls != 1 || len(entries) != 1 {
		t.Fatalf("five runs made %d calls and the entries %q", calls, entries)
	}

	s.keysFile(t, keys)
	write(t, entries[0], "damaged")
	s.wantLogin(t, "admin:bob", nil, cached...)
	if !json.Valid([]byte(read(t, entries[0]))) {
		t.Error("a damaged entry was not replaced")
	}
}

func (s *session) testSSO(t *testing.T) {
	login := s.aws.AddSSOLogin(awstest.SSOLogin{
		StartURL:      "https://example.awsapps.com/start",
		Region:        "eu-west-1",
		Account:       "111122223333",
		PermissionSet: "Ops",
		Expires:       time.Now().Add(-time.Hour),
	})
	cache, err := login.WriteCache(s.home, "corp")
	must(t, err)
	before := read(t, cache)
	write(t, s.inHome(".aws/config"),
		"[default]\nsso_session = corp\nsso_account_id = 111122223333\nsso_role_name = Ops\n"+
			"[sso-session corp]\nsso_region = eu-west-1\nsso_start_url = "+login.StartURL+"\n")
	who := mustRun(t, s.command(nil, "whoami"))
	if !strings.Contains(who, "AWSReservedSSO_Ops_") || read(t, cache) == before {
		t.Errorf("want the role, and the renewed login saved; whoami prints\n%s", who)
	}
}

func (s *session) testUpdateKubeconfig(t *testing.T) {
	update := func(env []string, args ...string) harness.Command {
		common := []string{"update-kubeconfig", "-i", "cross", "--server", "https://127.0.0.1:1"}
		return s.command(env, append(common, args...)...)
	}
	mustRun(t, update(nil, "--certificate-authority", s.path(s.aws.CAFile)))
	first := read(t, s.inHome(".kube/config"))
	mustRun(t, update(nil, "--certificate-authority", s.path(s.aws.CAFile)))
	if !strings.Contains(first, "certificate-authority-data") || read(t, s.inHome(".kube/config")) != first {
		t.Errorf("want a CA, and no change by a second run, in\n%s", first)
	}

	// New entries go to the first of these that exists.
	missing := s.inHome("missing")
	existing := write(t, s.inHome("my clusters/work"), "# kept\r\napiVersion: v1\r\nkind: Config\r\n")
	list := []string{"KUBECONFIG=" + s.path(missing) + s.listSeparator + s.path(existing)}
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			result, err := update(list, "--alias", fmt.Sprint("alias-", i)).Run()
			if err != nil || result.Code != 0 {
				t.Error(result, err)
			}
		})
	}
	wg.Wait()
	text := read(t, existing)
	if !strings.HasPrefix(text, "# kept\r\n") || strings.Count(text, "interactiveMode") != 20 {
		t.Errorf("twenty runs at once left\n%s", text)
	}
	if left, _ := filepath.Glob(filepath.Join(filepath.Dir(existing), "*")); len(left) != 1 {
		t.Errorf("the folder holds %q", left)
	}
}

func (s *session) testInit(t *testing.T) {
	state, webhook := s.inHome("new folder/state"), s.inHome("new folder/webhook.yaml")
	args := []string{"init", "-i", "cross", "--state-dir", s.path(state), "--generate-kubeconfig", s.path(webhook)}
	mustRun(t, s.command(nil, args...))
	before := read(t, filepath.Join(state, "cert.pem"))
	mustRun(t, s.command(nil, append(args, "--rotate=prepare")...))
	mustRun(t, s.command(nil, append(args, "--rotate=finish")...))
	if read(t, filepath.Join(state, "cert.pem")) == before {
		t.Error("a rotation left the certificate as it was")
	}
}
