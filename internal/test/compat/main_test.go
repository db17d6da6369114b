//go:build e2e

// Package compat gives this program and the original, whose path is in PEER,
// the same input, and compares what they do. Both run as whole processes, in a
// network namespace that has only loopback.
package compat

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

var peer string

func TestMain(m *testing.M) {
	path, err := exec.LookPath(os.Getenv("PEER"))
	if err == nil {
		peer, err = filepath.Abs(path)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr,
			"PEER must name the original's v0.7.18 binary, as in make compat "+
				"PEER=/path/to/aws-iam-authenticator: %v\n", err)
		os.Exit(1)
	}
	os.Exit(harness.Isolated(m.Run))
}

// A verdict is the summary that each binary must give.
type verdict struct {
	difference   string // its name in docs/migration.md; empty if there is none
	theirs, ours string
}

// same is the verdict that both binaries give this summary, and that their details agree too.
func same(summary string) verdict { return verdict{difference: "", theirs: summary, ours: summary} }

func differs(name, theirs, ours string) verdict {
	return verdict{difference: name, theirs: theirs, ours: ours}
}

// A side is one binary in one case, with a directory and an AWS of its own.
type side struct {
	*testing.T
	original bool
	want     string
	dir      string
	aws      *awstest.AWS
	details  strings.Builder // what must agree besides the summary
	output   string          // shown on failure
}

// compare calls observe once for each binary, and checks the summaries that it returns against v.
func compare(t *testing.T, name string, v verdict, observe func(*side) string) {
	t.Run(name, func(t *testing.T) {
		var details []string
		for i, want := range []string{v.theirs, v.ours} {
			s := &side{T: t, original: i == 0, want: expand(want), dir: t.TempDir(), aws: awstest.Start(t)}
			s.aws.SetIMDS(awstest.IMDSConfig{Region: "eu-north-1"})
			got := observe(s)
			if got != s.want {
				t.Errorf("%s gives %q, want %q\n%s",
					[...]string{"the original", "ours"}[i], shorten(got), want, s.output)
			}
			details = append(details, strings.ReplaceAll(s.details.String(), s.dir, "$DIR"))
		}
		if v.difference == "" && details[0] != details[1] && !t.Failed() {
			t.Errorf("the original:\n%s\nours:\n%s", details[0], details[1])
		}
	})
}

// path returns the side's binary or, if other is set, the opposite side's. The harness takes "" to mean ours.
func (s *side) path(other bool) string {
	if s.original != other {
		return peer
	}
	return ""
}

func (s *side) note(format string, args ...any) { fmt.Fprintf(&s.details, format+"\n", args...) }

func (s *side) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// gone, as the text of a file or an object, removes it.
const gone = "(gone)"

// write replaces a file in one step. An empty text leaves it as it is.
func (s *side) write(name, text string) {
	path := filepath.Join(s.dir, name)
	if text == gone {
		s.must(os.Remove(path))
	} else if text != "" {
		s.must(os.MkdirAll(filepath.Dir(path), 0o755))
		s.must(os.WriteFile(path+".new", []byte(expand(text)), 0o600))
		s.must(os.Rename(path+".new", path))
	}
}

// Cases write $IAM:role/Dev for a whole ARN.
const (
	account = "111122223333"
	iam     = "arn:aws:iam::" + account
	sts     = "arn:aws:sts::" + account
)

var (
	expand  = strings.NewReplacer("$IAM", iam, "$STS", sts, "$ACCOUNT", account).Replace
	shorten = strings.NewReplacer(iam, "$IAM", sts, "$STS").Replace
)

// words splits at spaces, and reads a middle dot as a space within a word and
// two quotes as an empty word.
func words(line string) []string {
	list := strings.Fields(expand(line))
	for i := range list {
		list[i] = strings.NewReplacer("·", " ", "''", "").Replace(list[i])
	}
	return list
}

// keys makes AWS know a caller: Dev or Dev/bob for a session of that role,
// user/Alice, or a whole ARN. The principal ID of Dev is AROADEV.
func (s *side) keys(caller string) awstest.Keys {
	arn := caller
	switch {
	case strings.HasPrefix(caller, "arn:"):
	case strings.HasPrefix(caller, "user/"):
		arn = iam + ":" + caller
	case strings.Contains(caller, "/"):
		arn = sts + ":assumed-role/" + caller
	default:
		arn = sts + ":assumed-role/" + caller + "/alice"
	}
	k := awstest.Keys{AccessKeyID: "AKIAEXAMPLEEXAMPLE00", SecretAccessKey: awstest.Secret, ARN: arn}
	switch parts := strings.Split(arn, "/"); {
	case strings.HasSuffix(parts[0], "assumed-role"):
		k.AccessKeyID, k.SessionToken = "ASIAEXAMPLEEXAMPLE00", awstest.Secret
		k.UserID = "AROA" + alphanumeric(parts[1]) + ":" + parts[2]
	case strings.HasSuffix(parts[0], ":user"):
		k.UserID = "AIDA" + alphanumeric(parts[len(parts)-1])
	}
	return s.aws.AddKeys(k)
}

func alphanumeric(name string) string {
	return strings.ToUpper(strings.NewReplacer("_", "", "-", "").Replace(name))
}
