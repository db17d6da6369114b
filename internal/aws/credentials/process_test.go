//go:build unix

package credentials

import (
	"os"
	"testing"
)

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
		{"./bin/keys", move, false},
		{"bin/keys", move, false},
		{"sh bin/keys", move, false},
		{"vault --config=bin/keys", move, false},
		{`cat "my keys.json"`, move, false},
		{"vault export $TEAM", set("TEAM"), false},
		{"vault export ${TEAM:-dev}", set("TEAM"), false},
		{"vault export %team%", set("TEAM"), false},
		{"vault export", set("aws_vault"), false}, // Windows ignores case
		{"~/bin/vault", set("HOME"), false},
		{"/bin/sh /etc/passwd --format=json work", move, true},
		{"vault export TEAM", set("TEAM"), true},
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
