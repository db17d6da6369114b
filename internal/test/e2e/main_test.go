//go:build e2e

// Package e2e runs the built binary with real programs: etcd, kube-apiserver,
// kubectl, kubeadm, Helm, the AWS CLI, boto3 and moto. They are taken from PATH, and all run
// in a network namespace that has only loopback.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

func TestMain(m *testing.M) {
	programs := []string{"etcd", "kube-apiserver", "kubectl", "kubeadm", "helm", "aws", "moto_server", "python"}
	for _, name := range programs {
		if _, err := exec.LookPath(name); err != nil {
			fmt.Fprintf(os.Stderr, "%v; make e2e installs the programs that these tests need\n", err)
			os.Exit(1)
		}
	}
	os.Exit(harness.Isolated(func() int {
		defer shared.close()
		return m.Run()
	}))
}

var portsTaken atomic.Int32

// reservePort returns a port that stays free while its server is down: the
// namespace is ours alone, and the kernel hands out only higher ones.
func reservePort() int { return 10000 + int(portsTaken.Add(1)) }

// mustRun runs a command that has to succeed, and returns its output.
func mustRun(t *testing.T, c harness.Command) string {
	t.Helper()
	result := harness.Run(t, c)
	if result.Code != 0 {
		t.Fatalf("%s %q: %v", c.Path, c.Args, result)
	}
	return result.Stdout
}

// mustWrite replaces a file in one step, as deployment tools do, and returns its path.
func mustWrite(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	must(t, os.Rename(path+".new", path))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
