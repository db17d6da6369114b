//go:build unix

package cli_test

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

func TestInitOwner(t *testing.T) {
	check := func(t *testing.T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	initIn := func(t *testing.T, dir string, args ...string) harness.Result {
		common := []string{"init", "-i", "c", "--state-dir", dir + "/state/"}
		common = append(common, "--generate-kubeconfig", dir+"/webhook.yaml")
		return run(t, "", append(common, args...)...)
	}
	ownerOf := func(t *testing.T, path string) int {
		info, err := os.Stat(path)
		check(t, err)
		return int(info.Sys().(*syscall.Stat_t).Uid)
	}
	self := os.Geteuid()
	other := self + 1
	flag := "--owner=" + strconv.Itoa(other)

	t.Run("gives only its own files", func(t *testing.T) {
		dir := t.TempDir()
		expect(t, initIn(t, dir, "--owner", strconv.Itoa(self)), 0)
		check(t, os.WriteFile(dir+"/state/notes", nil, 0o600))
		if os.Chown(tempFile(t, "probe", ""), other, -1) != nil {
			expect(t, initIn(t, dir, flag), 1, "takes root")
			return
		}
		expect(t, initIn(t, dir, flag), 0)
		for name, want := range map[string]int{
			"state": other, "state/cert.pem": other, "state/key.pem": other,
			"state/notes": self, "webhook.yaml": self, ".": self,
		} {
			if got := ownerOf(t, filepath.Join(dir, name)); got != want {
				t.Errorf("%s belongs to %d, want %d", name, got, want)
			}
		}
	})

	for _, name := range []string{"state", "state/cert.pem", "state/key.pem", "webhook.yaml"} {
		t.Run("symbolic link at "+name, func(t *testing.T) {
			dir, target := t.TempDir(), filepath.Join(t.TempDir(), "target")
			expect(t, initIn(t, dir), 0)
			check(t, os.Rename(filepath.Join(dir, name), target))
			check(t, os.Symlink(target, filepath.Join(dir, name)))
			expect(t, initIn(t, dir, flag), 1, name, "is a symbolic link")
			if ownerOf(t, target) != self {
				t.Error("the link's target changed hands")
			}
		})
	}

	t.Run("hard link", func(t *testing.T) {
		dir := t.TempDir()
		expect(t, initIn(t, dir), 0)
		check(t, os.Link(dir+"/state/key.pem", dir+"/another-key.pem"))
		expect(t, initIn(t, dir, flag), 1, "not links")
		if ownerOf(t, dir+"/another-key.pem") != self {
			t.Error("the other name changed hands")
		}
	})

	t.Run("bad usage", func(t *testing.T) {
		t.Chdir(t.TempDir())
		for _, owner := range []string{"", "-1", "nobody", "1:1", "4294967295"} {
			expect(t, initIn(t, ".", "--owner="+owner), 1, "is not a user ID")
		}
		expect(t, run(t, "", "init", "-i", "c", flag), 1, "add --state-dir")
		if left, _ := os.ReadDir("."); len(left) > 0 {
			t.Errorf("a refused command left %v", left)
		}
	})
}
