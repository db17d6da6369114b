//go:build e2e

// Package cross runs the released binaries for other platforms, from the archives
// in dist: Linux's under qemu-user, and Windows's under Wine. It also loads the
// completion script in PowerShell. All run in a network namespace that has only loopback.
package cross

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

const program = "aws-iam-authenticator"

func TestMain(m *testing.M) { os.Exit(harness.Isolated(m.Run)) }

// A platform runs one released binary.
type platform struct {
	launcher string   // a script that runs the binary with the script's arguments
	home     string   // the user's folder, as the test sees it
	env      []string // what the emulator needs
	// path turns one of the test's absolute paths into what a user of the platform would type.
	path func(string) string
	// print is the shell's command that prints a file.
	print string
	// listSeparator stands between the files in KUBECONFIG.
	listSeparator string
}

func newQEMU(t *testing.T, arch, emulator string) platform {
	dir := t.TempDir()
	archive := findArchive(t, "linux_"+arch+".tar.gz")
	mustRun(t, harness.Command{
		Path: "tar",
		Args: []string{"-xf", archive, "--strip-components=1"},
		Dir:  dir,
		Env:  bare(),
	})
	home := filepath.Join(dir, "Zoë Smith")
	must(t, os.Mkdir(home, 0o700))
	return platform{
		launcher:      writeLauncher(t, need(t, emulator, "Debian's qemu-user"), filepath.Join(dir, program)),
		home:          home,
		path:          func(path string) string { return path },
		print:         "cat",
		listSeparator: ":",
	}
}

// unzipProgram copies the Windows binary from its archive into dir.
func unzipProgram(t *testing.T, dir string) string {
	path := findArchive(t, "windows_amd64.zip")
	archive, err := zip.OpenReader(path)
	must(t, err)
	defer archive.Close()
	data, err := fs.ReadFile(archive, strings.TrimSuffix(filepath.Base(path), ".zip")+"/"+program+".exe")
	must(t, err)
	return write(t, filepath.Join(dir, program+".exe"), string(data))
}

func findArchive(t *testing.T, suffix string) string {
	pattern, err := filepath.Abs("../../../dist/" + program + "_*_" + suffix)
	must(t, err)
	found, _ := filepath.Glob(pattern)
	if len(found) != 1 {
		t.Fatalf("want one %s; make cross-test builds it", pattern)
	}
	return found[0]
}

func writeLauncher(t *testing.T, emulator, binary string) string {
	script := fmt.Sprintf("#!/bin/sh\nexec '%s' '%s' \"$@\"\n", emulator, binary)
	path := write(t, filepath.Join(t.TempDir(), "launch"), script)
	must(t, os.Chmod(path, 0o755))
	return path
}

// need returns the path of a program, or fails and says where to get it.
func need(t *testing.T, name, source string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%v; install %s", err, source)
	}
	return path
}

// bare returns an environment with nothing of the caller's but PATH.
func bare(extra ...string) []string { return append([]string{"PATH=" + os.Getenv("PATH")}, extra...) }

func mustRun(t *testing.T, c harness.Command) string {
	t.Helper()
	result := harness.Run(t, c)
	if result.Code != 0 {
		t.Fatalf("%s %q: %v", c.Path, c.Args, result)
	}
	return result.Stdout
}

// write makes a file and its folders, and returns its path.
func write(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
