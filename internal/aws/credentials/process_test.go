//go:build unix

package credentials

import (
	"os"
	"testing"
)

func TestProcessWithAVariableInAQuotedPath(t *testing.T) {
	tools := t.TempDir() + "/my tools"
	must(t, os.Mkdir(tools, 0o700))
	script := "#!/bin/sh\n" + `echo '{"Version": 1, "AccessKeyId": "AKIAVAULT", "SecretAccessKey": "s"}'`
	must(t, os.WriteFile(tools+"/vault", []byte(script), 0o700))
	for _, command := range []string{
		`"$TOOLS/vault"`,
		`"${TOOLS}/vault" "an argument"`,
		`'"$TOOLS/vault" export'`,
	} {
		aws := newAWS(t, "credential_process = "+command)
		t.Setenv("TOOLS", tools)
		keys, err := load(t, aws, Options{}).Credentials(t.Context())
		if err != nil || keys.AccessKeyID != "AKIAVAULT" {
			t.Errorf("%s gives %q, %v", command, keys.AccessKeyID, err)
		}
	}
}

func TestProcessKeyCoversWhatTheCommandNames(t *testing.T) {
	move := func(t *testing.T) {
		t.Chdir(t.TempDir())
		must(t, os.Mkdir("bin", 0o700))
		must(t, os.WriteFile("bin/keys", nil, 0o600))
		must(t, os.WriteFile("my keys.json", nil, 0o600))
	}
	set := func(name string) func(*testing.T) { return func(t *testing.T) { t.Setenv(name, t.TempDir()) } }
	for _, c := range []struct {
		command string
		change  func(*testing.T)
		same    bool
	}{
		{command: "./bin/keys", change: move, same: false},
		{command: "bin/keys", change: move, same: false},
		{command: "sh bin/keys", change: move, same: false},
		{command: "vault --config=bin/keys", change: move, same: false},
		{command: `cat "my keys.json"`, change: move, same: false},
		{command: "vault export $TEAM", change: set("TEAM"), same: false},
		{command: "vault export ${TEAM:-dev}", change: set("TEAM"), same: false},
		{command: "vault export %team%", change: set("TEAM"), same: false},
		{command: "vault export", change: set("aws_vault"), same: false}, // Windows ignores case
		{command: "~/bin/vault", change: set("HOME"), same: false},
		{command: "/bin/sh /etc/passwd --format=json work", change: move, same: true},
		{command: "vault export TEAM", change: set("TEAM"), same: true},
	} {
		t.Run(c.command, func(t *testing.T) {
			aws := newAWS(t, "credential_process = "+c.command)
			move(t)
			before := load(t, aws, Options{}).outermost.key()
			c.change(t)
			if same := load(t, aws, Options{}).outermost.key() == before; same != c.same {
				t.Errorf("the key stayed the same: %t, want %t", same, c.same)
			}
		})
	}
}
