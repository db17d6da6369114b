//go:build unix

package credtest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
)

func TestPlainContainerCallsAvoidTheProxy(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the proxy was sent the token %q", r.Header.Get("Authorization"))
	}))
	defer proxy.Close()
	m := NewMachine(t)
	m.Container("task", "token")
	// net/http exempts only "localhost" and loopback addresses from the proxy, so
	// this spelling is treated as the agents' addresses are.
	url := strings.Replace(m.ContainerURL(), "127.0.0.1", "LOCALHOST", 1)
	m.AddHost("LOCALHOST", awstest.Container, "")
	m.Set("AWS_CONTAINER_CREDENTIALS_FULL_URI="+url, "AWS_CONTAINER_AUTHORIZATION_TOKEN=token",
		"HTTP_PROXY="+proxy.URL, "NO_PROXY=")
	m.wantIdentity("task")
}

func TestReplyThatIsNotHTTPIsNotQuoted(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err == nil {
			fmt.Fprintf(conn, "{\"SecretAccessKey\":%q}\n", awstest.Secret)
			conn.Close()
		}
	}))
	defer agent.Close()
	m := NewMachine(t)
	m.Set("AWS_CONTAINER_CREDENTIALS_FULL_URI=" + agent.URL)
	m.wantFailure([]string{"-v", "debug"}, "malformed HTTP response")
}

// The SDK passes over such a file, and so becomes the instance without a word.
func TestUnreadableFileIsReported(t *testing.T) {
	m := NewMachine(t)
	m.Instance("node", awstest.IMDSConfig{})
	m.must(os.MkdirAll(filepath.Join(m.Home, ".aws", "credentials"), 0o700))
	result := m.Run("whoami")
	if result.Code != 0 || !strings.Contains(result.Stderr, ".aws/credentials") {
		t.Error(result)
	}
}
