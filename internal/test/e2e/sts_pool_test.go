//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

func TestConnectionsToSTS(t *testing.T) {
	const host = "sts.us-east-1.amazonaws.com"
	aws := awstest.Start(t)
	aws.Record(false)
	link := newRelay(t, strings.TrimPrefix(aws.URL, "http://"))
	s := harness.Serve(t, harness.ServerOptions{
		Config: configWithRoles(roleRule("Ops", "ops")),
		Args:   []string{"--cluster-id", clusterID},
		Env:    aws.Env(t.TempDir(), "HTTPS_PROXY=http://"+link.Addr().String()),
	})
	token := freshToken(aws.Session(roleARN("Ops"), "session", time.Hour))
	logIn := func(reviews, together int) time.Duration {
		start := time.Now()
		spread(reviews, together, func(int) {
			review, err := s.Review(token)
			if !review.Authenticated && !t.Failed() {
				t.Errorf("got %d %s %v", review.Code, review.Body, err)
			}
		})
		return time.Since(start)
	}

	mend := aws.Inject(awstest.Fault{Latency: 200 * time.Millisecond})
	logIn(256, 64)
	if opened := aws.Connections(host); opened > 64 {
		t.Errorf("64 reviews at a time opened %d connections", opened)
	}
	logIn(500, 500)
	took := logIn(5000, 500)
	opened := aws.Connections(host)
	t.Logf("with STS taking 200 ms: %.0f reviews a second, over %d connections", 5000/took.Seconds(), opened)
	if opened <= 64 {
		t.Error("the pool has not grown")
	}

	mend()
	link.freeze()
	t.Logf("45 logins, one after another, took %v once the pool was silent", logIn(45, 1).Round(time.Millisecond))
}
