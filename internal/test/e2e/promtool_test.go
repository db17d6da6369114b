//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

func TestPromtoolReadsTheMetrics(t *testing.T) {
	aws := awstest.Start(t)
	env := aws.Env(t.TempDir(), aws.Session(roleARN("ControlPlane"), "server", time.Hour).Env()...)
	s := harness.Serve(t, harness.ServerOptions{
		Config: nodeConfig + "  mapGroups: [{grouparn: 'arn:aws:iam::111122223333:group/Dev'}]\n",
		Args:   []string{"--cluster-id", clusterID},
		Env:    env,
	})
	instance := awstest.NumberedInstance(1)
	aws.AddInstances(instance)
	keys := aws.Session(roleARN("Node"), instance.ID, time.Hour)
	// promtool passes over a family with no samples, so each gets one.
	faults := []awstest.Fault{{Service: awstest.EC2, Drop: true, Times: 1}, {Throttle: true}, {Drop: true}}
	for _, fault := range faults {
		clear := aws.Inject(fault)
		_, err := s.Review(freshToken(keys))
		must(t, err)
		clear()
	}
	aws.Inject(awstest.Fault{Service: awstest.IAM, Drop: true, Times: 1})
	_, err := s.Review(freshToken(aws.User("arn:aws:iam::111122223333:user/ann")))
	must(t, err)
	_, page, err := s.Get(s.URL + "/metrics")
	must(t, err)
	for line := range strings.Lines(page) {
		if f := strings.Fields(line); f[1] == "TYPE" && !strings.Contains(page, "\n"+f[2]) {
			t.Errorf("%s has no sample", f[2])
		}
	}

	// The original's label names, which dashboards select by. IAM's follow EC2's.
	const camelCase = " label names should be written in 'snake_case' not 'camelCase'"
	want := []string{
		"aws_iam_authenticator_ec2_responses_total" + camelCase,
		"aws_iam_authenticator_iam_responses_total" + camelCase,
		"aws_iam_authenticator_sts_connection_failures_total" + camelCase,
		"aws_iam_authenticator_sts_responses_total" + camelCase,
		"aws_iam_authenticator_sts_throttling_total" + camelCase,
	}
	result := harness.Run(t, harness.Command{
		Path:  "promtool",
		Args:  []string{"check", "metrics"},
		Env:   env,
		Stdin: page,
	})
	got := strings.Split(strings.TrimSpace(result.Stdout+result.Stderr), "\n")
	slices.Sort(got)
	if !slices.Equal(slices.Compact(got), want) {
		t.Errorf("promtool ends with %v", result)
	}
}
