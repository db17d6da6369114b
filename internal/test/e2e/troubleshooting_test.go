//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// TestTroubleshooting walks each path of docs/troubleshooting.md.
func TestTroubleshooting(t *testing.T) {
	page, err := os.ReadFile("../../../docs/troubleshooting.md")
	must(t, err)
	c, aws, home := newCluster(t), awstest.Start(t), t.TempDir()
	c.start(t)
	options := harness.ServerOptions{
		Config: "clusterID: " + clusterID + "\n" + nodeConfig + "  - {rolearn: '" + roleARN("Developer") +
			"', username: dev}\n",
		Env: aws.Env(home, aws.Session(roleARN("ControlPlane"), "server", time.Hour).Env()...),
	}
	s := c.serve(t, options)
	dev := aws.Session(roleARN("Developer"), "alice", time.Hour)

	run := func(keys awstest.Keys, stdin, line string) string {
		result := harness.Run(t, harness.Command{
			Args:  strings.Fields(line),
			Stdin: stdin,
			Env:   aws.Env(home, append(keys.Env(), "AWS_REGION=eu-west-1")...),
		})
		return result.Stdout + result.Stderr
	}
	kubectl := func(keys awstest.Keys, line string, tokenArgs ...string) string {
		env := aws.Env(home,
			append(keys.Env(), "AWS_REGION=eu-west-1",
				"KUBECONFIG="+c.kubeconfig(t, execUser(t, "v1", tokenArgs...)))...)
		return harness.Run(t, harness.Command{Path: "kubectl", Args: strings.Fields(line), Env: env}).Stderr
	}
	// says checks that the output holds words that the page quotes.
	says := func(output, words string) {
		t.Helper()
		if !strings.Contains(output, words) || !strings.Contains(string(page), words) {
			t.Errorf("want %q both on the page and in:\n%s", words, output)
		}
	}
	explain := "explain -c " + s.ConfigFile + " "
	explainCaller := func(keys awstest.Keys) string {
		return run(keys, "", explain+regexp.MustCompile(`arn:aws:sts\S+`).FindString(run(keys, "", "whoami")))
	}

	// Unauthorized
	stranger := aws.Session(roleARN("Developers"), "bob", time.Hour)
	says(kubectl(stranger, "auth whoami", "-i", clusterID), "You must be logged in to the server (Unauthorized)")
	says(s.Log(), "access denied")
	says(explainCaller(stranger), "ARN is not mapped")
	says(strings.ToLower(explainCaller(stranger)), "near miss")
	says(run(dev, run(dev, "", "token -i other --token-only"), explain+"--token -"), "wrong cluster ID?")
	says(run(dev, run(dev, "", "token -i "+clusterID+" --token-only --region cn-north-1"), explain+"--token -"),
		"is not STS in the partition")
	late := awstest.Login{Keys: dev, ClusterID: clusterID, Time: time.Now().Add(-time.Hour)}
	says(run(dev, late.Token(), explain+"--token -"), "a clock is off")
	mend := aws.Inject(awstest.Fault{Service: awstest.STS, Drop: true})
	c.wantLogin(t, dev, unauthorized)
	says(s.Log(), "STS is unavailable")
	mend()

	// No token; Forbidden
	aws.AddRole(awstest.Role{ARN: roleARN("Admin"), Trust: []string{roleARN("Other")}})
	denied := kubectl(dev, "auth whoami", "-i", clusterID, "-r", roleARN("Admin"))
	says(denied, "could not get token")
	says(denied, "AccessDenied")
	if !strings.Contains(denied, dev.ARN) || !strings.Contains(denied, roleARN("Admin")) {
		t.Errorf("want who was denied which role in:\n%s", denied)
	}
	says(kubectl(dev, "get secrets", "-i", clusterID), "Forbidden")

	// A node does not join
	says(explainCaller(aws.Session(roleARN("Node"), "kubelet", time.Hour)),
		"needs a session name that is an instance ID")
	c.wantLogin(t, aws.Session(roleARN("Node"), awstest.NumberedInstance(1).ID, time.Hour), unauthorized)
	says(s.Log(), "no such instance")
	aws.Inject(awstest.Fault{Service: awstest.EC2, Status: 403, Code: "UnauthorizedOperation"})
	c.wantLogin(t, aws.Session(roleARN("Node"), awstest.NumberedInstance(2).ID, time.Hour), unauthorized)
	says(s.Log(), "EC2 is failing")

	// An edit has no effect
	mustWrite(t, s.ConfigFile, options.Config+" typo")
	must(t, s.WaitLog("not in force"))
	says(s.Log(), "the edit is not in force")
	out := run(dev, "", "validate -c "+s.ConfigFile)
	if !strings.Contains(out, s.ConfigFile+":9: error") {
		t.Errorf("validate does not name the line:\n%s", out)
	}

	// kube-apiserver cannot reach the server
	s.Stop()
	c.wantLogin(t, dev, unauthorized)
	says(c.apiserver.Log(), "Failed to make webhook authenticator request")
	says(c.apiserver.Log(), "connection refused")
	must(t, os.RemoveAll(s.StateDir))
	options.Args = []string{"--kubeconfig-pregenerated"}
	s = c.serve(t, options)
	c.wantLogin(t, dev, unauthorized)
	says(c.apiserver.Log(), "x509: certificate signed by unknown authority")
	config := mustWrite(t, filepath.Join(home, "config.yaml"),
		"clusterID: c\nserver.generateKubeconfig: "+c.webhookKubeconfig+"\nserver.port: "+
			s.URL[strings.LastIndexByte(s.URL, ':')+1:])
	says(run(dev, "", "init -c "+config+" --state-dir "+s.StateDir), "the webhook kubeconfig has changed")
	c.stop()
	c.start(t)
	c.wantLogin(t, dev, "dev")
}
