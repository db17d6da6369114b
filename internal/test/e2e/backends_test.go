//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// roleRule returns one item of mapRoles.
func roleRule(role, username string) string {
	return fmt.Sprintf("- rolearn: %s\n  username: %s\n", roleARN(role), username)
}

func indented(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") + "\n" }

func configWithRoles(mapRoles string) string { return "server:\n  mapRoles:\n" + indented(mapRoles) }

func awsAuthManifest(mapRoles string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: aws-auth, namespace: kube-system}\n" +
		"data:\n  mapRoles: |\n" + indented(mapRoles)
}

func mappingManifest(name, role, username string) string {
	return fmt.Sprintf(`{"apiVersion": "iamauthenticator.k8s.aws/v1alpha1", "kind": "IAMIdentityMapping",
"metadata": {"name": %q}, "spec": {"arn": %q, "username": %q}}`, name, roleARN(role), username)
}

// backendMetric returns the value of one of the metrics kept for each backend.
func backendMetric(t *testing.T, s *harness.Server, name, backend string) float64 {
	t.Helper()
	metrics, err := s.Metrics()
	must(t, err)
	series := fmt.Sprintf("aws_iam_authenticator_backend_%s{backend=%q}", name, backend)
	value, ok := metrics[series]
	if !ok {
		t.Fatalf("there is no metric %s", series)
	}
	return value
}

func awaitReady(t *testing.T, s *harness.Server) {
	t.Helper()
	harness.Eventually(t, func() error {
		code, body, err := s.Get(s.HealthURL + "/readyz")
		if err == nil && code != 200 {
			err = fmt.Errorf("/readyz answers %d: %s", code, body)
		}
		return err
	})
}

func TestBackendsFollowTheirSources(t *testing.T) {
	c, aws, dir := sharedCluster(t), awstest.Start(t), t.TempDir()
	c.installCRD(t)
	dynamicFile, modeFile := filepath.Join(dir, "mappings.json"), filepath.Join(dir, "mode.json")
	config := func(mapRoles string) string {
		return configWithRoles(mapRoles) +
			fmt.Sprintf("  dynamicfilepath: %s\n  dynamicBackendModePath: %s\n", dynamicFile, modeFile)
	}
	s := c.serve(t, harness.ServerOptions{
		Config: config(""),
		Args: []string{
			"--kubeconfig", c.adminKubeconfig, "--backend-mode", "MountedFile,EKSConfigMap,CRD,DynamicFile",
		},
		Env: aws.Env(dir),
	})
	awaitReady(t, s)

	backends := []struct {
		name   string
		write  func(username string)
		remove func()
	}{
		{name: "MountedFile",
			write:  func(username string) { mustWrite(t, s.ConfigFile, config(roleRule("Ops", username))) },
			remove: func() { mustWrite(t, s.ConfigFile, config("")) }},
		{name: "EKSConfigMap",
			write:  func(username string) { c.apply(t, awsAuthManifest(roleRule("Ops", username))) },
			remove: func() { c.kubectl(t, "delete", "-n", "kube-system", "configmap/aws-auth") }},
		{name: "CRD",
			write:  func(username string) { c.apply(t, mappingManifest("ops", "Ops", username)) },
			remove: func() { c.kubectl(t, "delete", "iim/ops") }},
		{name: "DynamicFile",
			write: func(username string) {
				mustWrite(t, dynamicFile,
					fmt.Sprintf(`{"mapRoles": [{"rolearn": %q, "username": %q}]}`, roleARN("Ops"), username))
			},
			remove: func() { must(t, os.Remove(dynamicFile)) }},
	}
	ops := aws.Session(roleARN("Ops"), "session", time.Hour)
	c.wantLogin(t, ops, unauthorized)

	// From the last to the first, each backend takes over from those after it.
	for i := len(backends) - 1; i >= 0; i-- {
		b := backends[i]
		b.write("created")
		c.awaitLogin(t, b.name+" created", ops, "created")
		b.write(b.name)
		c.awaitLogin(t, b.name+" edited", ops, b.name)
	}

	mustWrite(t, modeFile, `{"backendMode": "CRD MountedFile"}`)
	c.awaitLogin(t, "order replaced", ops, "CRD")
	must(t, os.Remove(modeFile))
	c.awaitLogin(t, "order restored", ops, "MountedFile")

	for i, b := range backends {
		next := unauthorized
		if i+1 < len(backends) {
			next = backends[i+1].name
		}
		b.remove()
		c.awaitLogin(t, b.name+" deleted", ops, next)
	}
}

func TestTypoInAWSAuth(t *testing.T) {
	c, aws := sharedCluster(t), awstest.Start(t)
	session := func(role string) awstest.Keys { return aws.Session(roleARN(role), "session", time.Hour) }
	stays, leaves, joins := session("Stays"), session("Leaves"), session("Joins")
	c.apply(t, awsAuthManifest(roleRule("Stays", "stays")+roleRule("Leaves", "leaves")))
	s := c.serve(t, harness.ServerOptions{
		Args: []string{"--kubeconfig", c.adminKubeconfig, "--backend-mode", "EKSConfigMap"},
		Env:  aws.Env(t.TempDir()),
	})
	awaitReady(t, s)
	c.wantLogin(t, leaves, "leaves")

	c.apply(t, awsAuthManifest(roleRule("Stays", "stays")+roleRule("Joins", "joins")+"  groups: [unclosed\n"))
	c.awaitLogin(t, "revoked in an edit with a typo", leaves, unauthorized)
	c.wantLogin(t, stays, "stays")
	c.wantLogin(t, joins, unauthorized)
	must(t, s.WaitLog("not in force"))
	if backendMetric(t, s, "problems", "EKSConfigMap") == 0 {
		t.Error("the typo shows in no metric")
	}

	c.apply(t, awsAuthManifest(roleRule("Stays", "stays")+roleRule("Joins", "joins")))
	c.awaitLogin(t, "typo mended", joins, "joins")
	if n := backendMetric(t, s, "problems", "EKSConfigMap"); n != 0 {
		t.Errorf("%v problems remain", n)
	}
}

func TestCustomResourceDefinition(t *testing.T) {
	c, aws := sharedCluster(t), awstest.Start(t)
	c.installCRD(t)
	c.kubectl(t, "apply", "-f", "../../../deploy/example-iamidentitymapping.yaml")
	c.apply(t,
		`{apiVersion: iamauthenticator.k8s.aws/v1alpha1, kind: IAMIdentityMapping, metadata: {name: bare}, `+
			`spec: {arn: "`+roleARN("Bare")+`"}}`)
	withoutARN := strings.Replace(mappingManifest("no-arn", "A", "a"), `"arn"`, `"rolearn"`, 1)
	_, err := c.request(adminToken, "POST", mappingsURL, withoutARN)
	if err == nil || !strings.Contains(err.Error(), "spec.arn: Required") {
		t.Errorf("creating an object with no ARN: %v", err)
	}
	table := strings.Join(strings.Fields(c.kubectl(t, "get", "iim", "developer")), " ")
	want := `NAME ARN USERNAME GROUPS AGE developer ` + roleARN("Developer") +
		` developer:{{SessionName}} ["developers"]`
	if !strings.HasPrefix(table, want) {
		t.Errorf("kubectl get prints %q, want %q", table, want)
	}
	all := c.kubectl(t, "get", "all", "-o", "name")
	if !strings.Contains(all, "iamidentitymapping.iamauthenticator.k8s.aws/developer") {
		t.Errorf("kubectl get all prints %q", all)
	}

	// The server needs no right but to list and watch, and trusts no status.
	c.kubectl(t, "patch", "iim/developer", "--subresource=status", "--type=merge", "-p",
		`{"status": {"canonicalARN": "`+strings.ToLower(roleARN("Other"))+`", "userID": "AROAEXAMPLE"}}`)
	c.apply(t, awsAuthManifest(roleRule("Ops", "ops"))+`---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: read-mappings}
rules:
- {apiGroups: [""], resources: [configmaps], resourceNames: [aws-auth], verbs: [list, watch]}
- {apiGroups: [iamauthenticator.k8s.aws], resources: [iamidentitymappings], verbs: [list, watch]}
`)
	s := c.serve(t, harness.ServerOptions{
		Args: []string{
			"--kubeconfig", c.kubeconfig(t, "{token: "+limitedToken+"}"), "--backend-mode", "CRD,EKSConfigMap",
		},
		Env: aws.Env(t.TempDir()),
	})
	must(t, s.WaitLog("cannot list resource"))
	c.kubectl(t, "create", "clusterrolebinding", "read-mappings", "--clusterrole=read-mappings", "--user=limited")
	t.Cleanup(func() { c.kubectl(t, "delete", "clusterrolebinding/read-mappings") })
	awaitReady(t, s)
	for role, want := range map[string]string{
		"Developer": "developer:bob",
		"Bare":      roleARN("Bare"),
		"Ops":       "ops",
		"Other":     unauthorized,
	} {
		c.wantLogin(t, aws.Session(roleARN(role), "bob", time.Hour), want)
	}
}
