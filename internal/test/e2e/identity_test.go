//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// unauthorized stands for the username of someone who cannot log in.
const unauthorized = "(unauthorized)"

func roleARN(name string) string { return "arn:aws:iam::111122223333:role/" + name }

var tokensMade atomic.Int32

// freshToken returns a token that the API server has not seen, since it
// remembers a success for ten seconds whatever its flags say.
func freshToken(keys awstest.Keys) string {
	expires := strconv.Itoa(1 + int(tokensMade.Add(1))%900)
	return awstest.Login{
		Keys:      keys,
		ClusterID: clusterID,
		Edit:      func(q url.Values) { q.Set("X-Amz-Expires", expires) },
	}.Token()
}

// whoami returns the username that the API server gives a token, or unauthorized.
func (c *cluster) whoami(t *testing.T, token string) string {
	t.Helper()
	username, err := c.username(token)
	must(t, err)
	return username
}

// username is whoami for a goroutine other than the test's.
func (c *cluster) username(token string) (string, error) {
	reply, err := c.request(token, "POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", "{}")
	if err != nil && strings.HasPrefix(err.Error(), "401") {
		return unauthorized, nil
	}
	if err != nil {
		return "", err
	}
	var review struct {
		Status struct{ UserInfo struct{ Username string } }
	}
	err = json.Unmarshal([]byte(reply), &review)
	return review.Status.UserInfo.Username, err
}

// wantLogin checks whom keys log in as right now.
func (c *cluster) wantLogin(t *testing.T, keys awstest.Keys, want string) {
	t.Helper()
	if got := c.whoami(t, freshToken(keys)); got != want {
		t.Fatalf("%s logs in as %s, want %s", keys.ARN, got, want)
	}
}

// awaitLogin waits until keys log in as want, and logs how long the event took to
// have that effect. The time is not checked, as it depends on the machine.
func (c *cluster) awaitLogin(t *testing.T, event string, keys awstest.Keys, want string) {
	t.Helper()
	start := time.Now()
	harness.Eventually(t, func() error {
		if got := c.whoami(t, freshToken(keys)); got != want {
			return fmt.Errorf("%s: %s logs in as %s, want %s", event, keys.ARN, got, want)
		}
		return nil
	})
	t.Logf("%s: in force after %v", event, time.Since(start).Round(time.Millisecond))
}
