//go:build linux

package main

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

func TestMain(m *testing.M) {
	defer harness.Cleanup()
	m.Run()
}

func ours(t *testing.T) subject {
	path, err := harness.Binary()
	if err != nil {
		t.Fatal(err)
	}
	return subject{name: "ours", path: path}
}

// altered is a workload that runs after a change to its trial.
type altered struct {
	workload
	change func(*trial)
}

func (w altered) measure(t *trial) (sample, error) {
	w.change(t)
	return w.workload.measure(t)
}

func TestRefusedNodesAreCountedAndTryAgain(t *testing.T) {
	s, err := try(altered{nodes{count: 20, crowd: 1}, func(t *trial) {
		t.aws.Inject(awstest.Fault{Service: awstest.STS, Throttle: true, After: 5, Times: 2})
	}}, ours(t))
	if err != nil {
		t.Fatal(err)
	}
	if s[refusedNodes] != 1 || s[awsCalls] != 20 || s[stsConnections] < 1 || s[reviewCPU] <= 0 || s[peakRSS] < 1<<20 {
		t.Errorf("got %v", s)
	}
}

func TestFailuresAreNoFigures(t *testing.T) {
	refuse := func(t *trial) { t.aws.Inject(awstest.Fault{Service: awstest.STS, Code: "AccessDenied"}) }
	quiet := func(t *trial) { t.env = append(t.env, "AWS_IAM_AUTHENTICATOR_LOG_VERBOSITY=error") }
	wrongKey := func(t *trial) { t.env = append(t.env, "AWS_SECRET_ACCESS_KEY=wrong") }
	for want, w := range map[string]workload{
		"was refused: 403":          altered{fewRules, refuse},
		"no token":                  altered{tokenRuns{cachedRole: true}, refuse},
		"SignatureDoesNotMatch":     altered{tokenRuns{}, wrongKey},
		"logged 0 of its responses": altered{nodes{count: 2, crowd: 2}, quiet},
	} {
		if _, err := try(w, ours(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", w, err, want)
		}
	}
}

// rogue expects another user than the rule gives.
type rogue struct{ workload }

func (rogue) measure(t *trial) (sample, error) {
	l := login{token: t.token("Admin", "session"), username: "somebody-else"}
	return t.serve("  - {roleARN: '"+roleARN("Admin")+"', username: admin}\n", 1, l.review)
}

func TestAnotherUserIsNoGrant(t *testing.T) {
	_, err := try(rogue{}, ours(t))
	if err == nil || errors.Is(err, errRefused) || !strings.Contains(err.Error(), "became another user") {
		t.Errorf("got %v", err)
	}
}

func TestReport(t *testing.T) {
	var out strings.Builder
	err := run(&out, io.Discard, "", []string{"size"}, 1)
	if err != nil || !strings.Contains(out.String(), "| Figure | Ours |\n|---|--:|\n| Stripped binary | ") {
		t.Errorf("alone: %v\n%s", err, &out)
	}
	err = run(&out, io.Discard, ours(t).path, []string{"size"}, 2)
	if err == nil || err.Error() != "over the limit: Stripped binary" ||
		!strings.Contains(out.String(), " MiB | 1.000 | 0.27 | **no** |\n") {
		t.Errorf("beside itself: %v\n%s", err, &out)
	}
	err = run(&out, io.Discard, "", []string{"sise"}, 1)
	if err == nil || !strings.Contains(err.Error(), "pick from size,") {
		t.Errorf("an unknown row: %v", err)
	}
	if got := [2]float64{median([]float64{9, 1, 2}), median([]float64{9, 1, 2, 4})}; got != [2]float64{2, 3} {
		t.Errorf("medians: %v", got)
	}
}

func TestVerifiedNodesShareOneCallToIAM(t *testing.T) {
	s, err := try(nodes{count: 20, crowd: 20, verified: true}, ours(t))
	if err != nil || s[iamCalls] != 1 || s[refusedNodes] != 0 {
		t.Errorf("got %v, %v", s, err)
	}
}
