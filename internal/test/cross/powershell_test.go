//go:build e2e

package cross

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// completeLines loads the script as docs/install.md says, and prints each line
// of its input as one press of Tab would leave it.
const completeLines = `
aws-iam-authenticator completion powershell | Out-String | Invoke-Expression
foreach ($line in $input) {
	$found = TabExpansion2 $line $line.Length
	$line.Substring(0, [Math]::Max(0, $found.ReplacementIndex)) + @($found.CompletionMatches)[0].CompletionText
}
`

func TestPowerShellCompletion(t *testing.T) {
	binary, err := harness.Binary()
	must(t, err)
	dir := t.TempDir()
	must(t, os.Symlink(binary, filepath.Join(dir, program)))
	must(t, os.Symlink(binary, filepath.Join(dir, program+".exe")))
	write(t, filepath.Join(dir, "my-config.yaml"), "")

	var typed, want string
	for _, c := range []struct{ typed, want string }{
		{typed: " tok", want: " token"},
		{typed: " -i token ser", want: " -i token server"},
		{typed: " -i 'a b' ser", want: " -i 'a b' server"},
		{typed: " add u", want: " add user"},
		{typed: " completion ", want: " completion bash"},
		{typed: " server --backend-m", want: " server --backend-mode"},
		{typed: " version -o y", want: " version -o yaml"},
		{typed: " validate -c my-c", want: " validate -c ./my-config.yaml"},
		// PowerShell on Windows completes the program's own name to this.
		{typed: ".exe tok", want: ".exe token"},
	} {
		typed += program + c.typed + "\n"
		want += program + c.want + "\n"
	}
	got := mustRun(t, harness.Command{
		Path:  need(t, "pwsh", "conda-forge's powershell"),
		Args:  []string{"-NoProfile", "-NonInteractive", "-File", write(t, filepath.Join(dir, "a.ps1"), completeLines)},
		Stdin: typed,
		Dir:   dir,
		Env: []string{
			"HOME=" + dir, "PATH=" + dir + ":" + os.Getenv("PATH"),
			"POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1",
		},
	})
	if strings.TrimSpace(got) != strings.TrimSpace(want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
