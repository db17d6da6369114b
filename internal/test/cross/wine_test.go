//go:build e2e

package cross

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// newWine makes a Windows of its own, and returns it with the folder that holds
// the binary. The user's name has a space and a letter outside ASCII, as many have.
func newWine(t *testing.T) (p platform, programDir string) {
	const user = "Zoë Smith"
	wine := need(t, "wine", "Debian's wine and wine64")
	prefix := t.TempDir()
	drive := filepath.Join(prefix, "drive_c")
	p = platform{
		home: filepath.Join(drive, "users", user),
		env: []string{
			"WINEPREFIX=" + prefix, "WINEDEBUG=-all", "USER=" + user, "LC_ALL=C.UTF-8",
			"WINEDLLOVERRIDES=mscoree,mshtml=", // or Wine offers to download .NET and a browser
		},
		path: func(path string) string {
			if rest, onC := strings.CutPrefix(path, drive); onC {
				return "C:" + strings.ReplaceAll(rest, "/", `\`)
			}
			return "Z:" + strings.ReplaceAll(path, "/", `\`)
		},
		print:         "type",
		listSeparator: ";",
	}

	// Wine's own processes outlive the command that starts them, and would hold
	// its pipes open. So they are started here, with a log file.
	env := append(bare("HOME="+t.TempDir()), p.env...)
	script := harness.Command{
		Path: "sh",
		Args: []string{"-ec", "wineserver --persistent; wine wineboot --init"},
		Env:  env,
	}
	boot, err := script.Start(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() {
		mustRun(t, harness.Command{Path: "sh", Args: []string{"-ec", "wineserver --kill; wineserver --wait"}, Env: env})
	})
	if !boot.Wait().Success() {
		t.Fatalf("Wine does not start:\n%s", boot.Log())
	}
	supplyRandomNumbers(t, filepath.Join(drive, "windows", "system32"))

	programDir = filepath.Join(drive, "Program Files", "IAM tools")
	p.launcher = writeLauncher(t, wine, p.path(unzipProgram(t, programDir)))
	return p, programDir
}

// supplyRandomNumbers adds bcryptprimitives.dll, which every Go program needs and Wine 8
// lacks. It has no code: it forwards the one function to its equal in advapi32.dll.
func supplyRandomNumbers(t *testing.T, system32 string) {
	library := filepath.Join(system32, "bcryptprimitives.dll")
	if _, err := os.Stat(library); err == nil {
		return
	}
	const exports = "LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
	mustRun(t, harness.Command{
		Path: need(t, "x86_64-w64-mingw32-ld", "Debian's binutils-mingw-w64-x86-64, or a newer Wine"),
		Args: []string{"--shared", "--entry=0", "-o", library, write(t, filepath.Join(t.TempDir(), "a.def"), exports)},
		Env:  bare(),
	})
}
