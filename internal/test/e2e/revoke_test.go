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

// edit runs add or remove as the cluster's admin, and returns what it prints.
func (c *cluster) edit(t *testing.T, line string) string {
	t.Helper()
	args := append(strings.Fields(line), "--prompt=false", "--kubeconfig", c.adminKubeconfig)
	return mustRun(t, c.command("", args...))
}

func (c *cluster) awsAuthData(t *testing.T) string {
	return c.kubectl(t, "get", "-n", "kube-system", "configmap/aws-auth", "-o", "jsonpath={.data}")
}

func TestDenyOnePersonInARole(t *testing.T) {
	c, aws := sharedCluster(t), awstest.Start(t)
	c.serve(t, harness.ServerOptions{
		Args: []string{"--backend-mode=EKSConfigMap", "--kubeconfig", c.adminKubeconfig},
		Env:  aws.Env(t.TempDir()),
	})
	ann, bob := aws.Session(roleARN("Dev"), "ann", time.Hour), aws.Session(roleARN("Dev"), "bob", time.Hour)
	deny := "deny --session-name ann --arn " + roleARN("Dev")
	for _, denies := range []string{"", "  deny: |\n    # Lost accounts\n    -   account: '999988887777' # sold\n"} {
		c.apply(t, awsAuthManifest(roleRule("Dev", "dev"))+denies)
		c.awaitLogin(t, "mapped", ann, "dev")
		before := c.awsAuthData(t)

		c.edit(t, "add "+deny+" --reason left")
		c.awaitLogin(t, "add deny", ann, unauthorized)
		c.wantLogin(t, bob, "dev")

		c.edit(t, "remove "+deny)
		c.awaitLogin(t, "remove deny", ann, "dev")
		if after := c.awsAuthData(t); after != before {
			t.Errorf("got %s, want %s", after, before)
		}
	}
}

func TestRuleRunsOutWithTheAPIServerDown(t *testing.T) {
	c, aws := newCluster(t), awstest.Start(t)
	c.start(t)
	s := c.serve(t, harness.ServerOptions{
		Args: []string{"--backend-mode=EKSConfigMap", "--kubeconfig", c.adminKubeconfig},
		Env:  aws.Env(t.TempDir()),
	})
	keys := aws.Session(roleARN("Dev"), "ann", time.Hour)
	c.apply(t, awsAuthManifest(roleRule("Dev", "dev")))
	before := c.awsAuthData(t)

	const span = 10 * time.Second
	c.edit(t, fmt.Sprintf("add role --username admin --expires %s --rolearn %s", span, roleARN("Dev")))
	end := time.Now().Add(span + time.Second) // it is rounded to a second
	c.awaitLogin(t, "a temporary rule", keys, "admin")
	c.client.CloseIdleConnections()
	must(t, c.apiserver.Signal(os.Kill))
	c.stop()
	t.Logf("the API server is down %v before the end", time.Until(end).Round(time.Second))

	time.Sleep(time.Until(end))
	if review, err := s.Review(freshToken(keys)); err != nil || review.User.Username != "dev" {
		t.Errorf("after the end, the role gets %+v, %v; want its permanent rule", review, err)
	}

	c.start(t)
	c.edit(t, "remove expired")
	if after := c.awsAuthData(t); after != before {
		t.Errorf("got %s, want %s", after, before)
	}
}

// kubectl's YAML reader could take an unquoted date for a time at the start of that day.
func TestUnquotedDateInACustomResource(t *testing.T) {
	c, aws := sharedCluster(t), awstest.Start(t)
	c.installCRD(t)
	c.serve(t, harness.ServerOptions{
		Args: []string{"--backend-mode=CRD", "--kubeconfig", c.adminKubeconfig},
		Env:  aws.Env(t.TempDir()),
	})
	const manifest = "apiVersion: iamauthenticator.k8s.aws/v1alpha1\nkind: IAMIdentityMapping\n" +
		"metadata: {name: temp}\nspec:\n  arn: %s\n  username: temp\n  expires: %s\n"
	keys := aws.Session(roleARN("Temp"), "ann", time.Hour)
	c.apply(t, fmt.Sprintf(manifest, roleARN("Temp"), "2999-03-31"))
	c.awaitLogin(t, "a date to come", keys, "temp")
	list := mustRun(t, c.command("", "list", "-o", "json", "--backend-mode=CRD", "--kubeconfig", c.adminKubeconfig))
	if !strings.Contains(list, `"expires": "2999-04-01T00:00:00Z"`) {
		t.Errorf("the rule does not last through its day: %s", list)
	}
	c.apply(t, fmt.Sprintf(manifest, roleARN("Temp"), "2001-03-31"))
	c.awaitLogin(t, "a date that has passed", keys, unauthorized)
}

// TestEditAndCheckAManifest follows a manifest from the cluster to a file, and back.
func TestEditAndCheckAManifest(t *testing.T) {
	c, aws := sharedCluster(t), awstest.Start(t)
	c.serve(t, harness.ServerOptions{
		Args: []string{"--backend-mode=EKSConfigMap", "--kubeconfig", c.adminKubeconfig},
		Env:  aws.Env(t.TempDir()),
	})
	keys := aws.Session(roleARN("ci-1"), "job", time.Hour)
	for _, format := range []string{"yaml", "json"} {
		// With a space at the end of a line, kubectl writes the value in quotes.
		c.apply(t, awsAuthManifest("- rolearn: "+roleARN("Dev")+" \n  groups: [system:master]\n"))
		c.awaitLogin(t, "applied", keys, unauthorized)
		path := mustWrite(t, filepath.Join(t.TempDir(), "aws-auth"),
			c.kubectl(t, "get", "-n", "kube-system", "configmap/aws-auth", "-o", format))

		const want = `line 2 of the value: Kubernetes gives the group "system:master" nothing`
		live := []string{"--backend-mode=EKSConfigMap", "--kubeconfig", c.adminKubeconfig}
		for _, args := range [][]string{{"-f", path}, live} {
			got := mustRun(t, c.command("", append([]string{"validate"}, args...)...))
			if !strings.Contains(strings.Replace(got, "mapRoles:2: warning", "line 2 of the value", 1), want) {
				t.Errorf("validate %s says: %s", args, got)
			}
		}

		c.edit(t, "add role --username ci --rolearn-like "+roleARN("ci-*")+" -f "+path)
		c.edit(t, "add group --groups dev --grouparn arn:aws:iam::444455556666:group/Dev -f "+path)
		c.kubectl(t, "replace", "-f", path)
		c.awaitLogin(t, "the edited manifest", keys, "ci")
		c.edit(t, "remove group --grouparn arn:aws:iam::444455556666:group/Dev")
	}
}
