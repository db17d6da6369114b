//go:build unix

package credentials

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
)

// eachLogin runs a test for both kinds of saved login. logIn does what the AWS
// CLI does, and returns the file that it wrote.
func eachLogin(t *testing.T, test func(t *testing.T, aws *awstest.AWS, logIn func(ttl time.Duration) string)) {
	const user = "arn:aws:iam::111122223333:user/dev"
	for kind, config := range map[string]string{
		"sso": "sso_account_id = 111122223333\nsso_role_name = Dev\nsso_session = corp\n" +
			"[sso-session corp]\nsso_start_url = https://start\nsso_region = us-east-2",
		"login": "login_session = " + user,
	} {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				aws := newAWS(t, config, "AWS_REGION=eu-west-1")
				test(t, aws, func(ttl time.Duration) (path string) {
					var err error
					if kind == "login" {
						path, err = aws.AddConsoleLogin(user, ttl).WriteCache(inHome())
					} else {
						path, err = aws.AddSSOLogin(awstest.SSOLogin{
							StartURL: "https://start", Region: "us-east-2", Account: "111122223333",
							PermissionSet: "Dev", Expires: time.Now().Add(ttl),
						}).WriteCache(inHome(), "corp")
					}
					must(t, err)
					return path
				})
			})
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contents(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// slowRenewal delays the reply to a renewal that has been granted.
type slowRenewal struct{ *awstest.AWS }

func (s slowRenewal) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := s.AWS.RoundTrip(r)
	if err == nil && resp.StatusCode == http.StatusOK && strings.HasSuffix(r.URL.Path, "/token") {
		time.Sleep(300 * time.Millisecond)
	}
	return resp, err
}

// startRun gets credentials in the background, and returns once that blocks.
func startRun(t *testing.T, runs *sync.WaitGroup, aws *awstest.AWS) {
	s, err := Load(Options{Transport: slowRenewal{AWS: aws}})
	must(t, err)
	runs.Go(func() {
		if _, err := s.Credentials(t.Context()); err != nil {
			t.Error(err)
		}
	})
	synctest.Wait()
}

func TestRunsThatRenewTogetherAllSucceed(t *testing.T) {
	eachLogin(t, func(t *testing.T, aws *awstest.AWS, logIn func(time.Duration) string) {
		logIn(-time.Hour)
		var runs sync.WaitGroup
		for range 3 {
			startRun(t, &runs, aws)
		}
		runs.Wait()
	})
}

func TestRenewalLeavesANewerLoginAlone(t *testing.T) {
	eachLogin(t, func(t *testing.T, aws *awstest.AWS, logIn func(time.Duration) string) {
		logIn(-time.Hour)
		var runs sync.WaitGroup
		startRun(t, &runs, aws)
		path := logIn(time.Hour)
		newer := contents(t, path)
		runs.Wait()
		if !bytes.Equal(contents(t, path), newer) {
			t.Error("the earlier login was written over the new one")
		}
	})
}

func TestRenewalKeepsALinkAndTheOwner(t *testing.T) {
	eachLogin(t, func(t *testing.T, aws *awstest.AWS, logIn func(time.Duration) string) {
		link, target := logIn(-time.Hour), filepath.Join(inHome(), "elsewhere.json")
		must(t, os.Rename(link, target))
		must(t, os.Symlink(target, link))
		before := contents(t, target)
		givenAway := os.Geteuid() == 0 && os.Chown(target, 1234, 1234) == nil // as sudo finds it

		keyID(t, load(t, aws, Options{}))
		if bytes.Equal(contents(t, target), before) {
			t.Error("the link's target still holds the spent refresh token")
		}
		info, err := os.Stat(link)
		must(t, err)
		if givenAway && isPrivate(info, 0) {
			t.Error("the file now belongs to root")
		}
	})
}
