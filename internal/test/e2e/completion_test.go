//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// typeKeys runs an interactive shell on a terminal, has it load its script, and
// types each line with a tab. What the line has become is printed by an echo
// put before it.
const typeKeys = `
import os, pty, re, sys
shell, load, *lines = sys.argv[1:]
pid, fd = pty.fork()
if pid == 0:
    os.execvp(shell.split()[0], shell.split())
def send(keys, until):
    os.write(fd, keys.encode())
    seen = ""
    while not (found := re.search(until, seen)):
        seen += os.read(fd, 4096).decode(errors="replace")
    return found
send(load + "; echo lo''aded\n", "loaded")
for line in lines:
    print(send(line + "\t\x01echo GO''T \n", "GOT (.*?)\r").group(1))
`

func TestCompletion(t *testing.T) {
	binary, err := harness.Binary()
	must(t, err)
	dir := t.TempDir()
	must(t, os.Symlink(binary, filepath.Join(dir, "aws-iam-authenticator")))
	mustWrite(t, filepath.Join(dir, "my-config.yaml"), "")
	env := []string{"HOME=" + dir, "TERM=dumb", "PATH=" + dir + ":" + os.Getenv("PATH")}
	var typed []string
	var want string
	for _, c := range [][2]string{
		{"tok", "en"}, {"-i token ser", "ver"}, {"add u", "ser"}, {"help val", "idate"}, {"completion z", "sh"},
		{"server --backend-m", "ode"}, {"version -o y", "aml"}, {"validate -c my-c", "onfig.yaml"},
	} {
		typed = append(typed, "aws-iam-authenticator "+c[0])
		want += "aws-iam-authenticator " + c[0] + c[1] + "\n"
	}

	for shell, load := range map[string]string{
		"bash --norc": "source <(aws-iam-authenticator completion bash)",
		"zsh -f":      "bindkey -e; autoload compinit; compinit -u; source <(aws-iam-authenticator completion zsh)",
	} {
		got := mustRun(t, harness.Command{
			Path: "python",
			Args: append([]string{"-c", typeKeys, shell, load}, typed...),
			Env:  env,
			Dir:  dir,
		})
		if got != want {
			t.Errorf("%s completes to:\n%s", shell, got)
		}
	}

	got := ""
	for _, line := range typed {
		script := "aws-iam-authenticator completion fish | source; complete -C $argv[1]"
		first, _, _ := strings.Cut(
			mustRun(t, harness.Command{Path: "fish", Args: []string{"-c", script, line}, Env: env, Dir: dir}), "\n")
		got += line[:strings.LastIndexByte(line, ' ')+1] + first + "\n"
	}
	if got != want {
		t.Errorf("fish completes to:\n%s", got)
	}
}
