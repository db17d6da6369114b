package cli_test

import (
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

func TestInitRotate(t *testing.T) {
	dir := t.TempDir()
	initWith := func(args ...string) harness.Result {
		common := []string{"init", "-i", "c", "--state-dir", dir, "--generate-kubeconfig", dir + "/webhook.yaml"}
		return run(t, "", append(common, args...)...)
	}
	expect(t, initWith("--rotate=prepare"), 1, "there is no pair to rotate")
	expect(t, initWith(), 0)
	for _, step := range []string{"", "start", "Finish"} {
		expect(t, initWith("--rotate="+step), 1, "write prepare or finish")
	}
	expect(t, initWith("--rotate=finish"), 1, "no rotation has been prepared")
	expect(t, initWith("--rotate=prepare"), 0, "restart kube-apiserver, and only then")
	expect(t, initWith("--rotate=finish"), 0, "the old key stays trusted until kube-apiserver restarts once more")
}
