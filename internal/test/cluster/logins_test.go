//go:build e2e && linux

package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
)

const (
	adminRole = "KubernetesAdmin"

	// loginInterval is the pace of a stream of logins, and so the precision of a gap.
	loginInterval = 20 * time.Millisecond
)

var (
	sessions   atomic.Int64
	errRefused = errors.New("the login was refused")
)

func trusting(t *testing.T, certFile string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(read(t, certFile)))
	return &tls.Config{RootCAs: roots}
}

// A user logs in to kube-apiserver as a role, whose rule gives it the name prefix:SESSION.
type user struct {
	aws          *awstest.AWS
	client       *http.Client
	role, prefix string
}

func (c *cluster) user(t *testing.T, role, prefix string) user {
	transport := &http.Transport{TLSClientConfig: trusting(t, "/etc/kubernetes/pki/ca.crt")}
	t.Cleanup(transport.CloseIdleConnections)
	return user{aws: c.aws, client: &http.Client{Transport: transport, Timeout: patience}, role: role, prefix: prefix}
}

func (c *cluster) admin(t *testing.T) user { return c.user(t, adminRole, "admin") }

// login has a new token each time, so that no cache of kube-apiserver's can answer.
func (u user) login() error {
	session := fmt.Sprint("session", sessions.Add(1))
	token := awstest.Login{Keys: u.aws.Session(rolePrefix+u.role, session, time.Hour), ClusterID: clusterID}.Token()
	const url = "https://" + apiName + "/apis/authentication.k8s.io/v1/selfsubjectreviews"
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader("{}"))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := u.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized { // whatever went wrong with the webhook
		return errRefused
	}
	if response.StatusCode != http.StatusCreated {
		return errors.New(response.Status)
	}
	var review struct {
		Status struct{ UserInfo struct{ Username string } }
	}
	err = json.NewDecoder(response.Body).Decode(&review)
	if name := review.Status.UserInfo.Username; err == nil && name != u.prefix+":"+session {
		return fmt.Errorf("%w: it has the name %q", errRefused, name)
	}
	return err
}

// A tally is what a stream of logins has met.
type tally struct {
	logins, refused int
	// gap is the longest time from the start of a refused login to that of the next good one.
	gap time.Duration
}

// during runs action under a steady stream of logins, which work before it and again after it.
func (u user) during(t *testing.T, action func()) tally {
	t.Helper()
	eventually(t, u.login)
	var result tally
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, abandon := context.WithCancel(t.Context())
	defer abandon()
	var actionEnded atomic.Bool
	ended := make(chan struct{})
	wg.Go(func() {
		defer close(ended)
		result = u.stream(ctx, t, &actionEnded)
	})

	action()
	actionEnded.Store(true)
	select {
	case <-ended:
	case <-time.After(patience):
		t.Fatalf("logins do not work again: %v", u.login())
	}
	t.Logf("%d of %d logins were refused; the longest gap was %v", result.refused, result.logins, result.gap)
	return result
}

// stream logs in until a login that started after the action works, or ctx ends.
func (u user) stream(ctx context.Context, t *testing.T, actionEnded *atomic.Bool) (result tally) {
	ticker := time.NewTicker(loginInterval)
	defer ticker.Stop()
	var failingSince time.Time
	for ctx.Err() == nil {
		<-ticker.C
		last, started := actionEnded.Load(), time.Now()
		err := u.login()
		if err != nil && !errors.Is(err, errRefused) {
			t.Log("kube-apiserver has trouble of its own:", err)
			continue
		}
		result.logins++
		if err != nil {
			result.refused++
			if failingSince.IsZero() {
				failingSince = started
			}
			continue
		}
		if !failingSince.IsZero() {
			result.gap = max(result.gap, started.Sub(failingSince).Round(time.Millisecond))
			failingSince = time.Time{}
		}
		if last {
			break
		}
	}
	return result
}

// noneRefused is during for an action that must refuse no login.
func (u user) noneRefused(t *testing.T, action func()) {
	t.Helper()
	result := u.during(t, action)
	if result.refused > 0 {
		t.Fatal("no login may be refused")
	}
}
