package awstest

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/ascii"
)

// Start returns a started AWS that closes when the test ends.
func Start(t testing.TB) *AWS {
	t.Helper()
	a := New()
	if err := a.Start(); err != nil {
		t.Fatalf("starting the local AWS: %v", err)
	}
	t.Cleanup(a.Close)
	return a
}

// Env returns the environment for a child process that can reach no AWS but
// this one: ours without anything about AWS, Kubernetes or proxies, with the
// given home directory, then the extra NAME=VALUE entries. As in os/exec, the
// last entry for a name wins. It holds no keys and no region.
func (a *AWS) Env(home string, extra ...string) []string {
	return slices.Concat(slices.DeleteFunc(os.Environ(), isForeign), a.settings(home), extra)
}

// Setenv gives this process the same environment until the test ends, and
// returns the new, empty home directory. Pass a as the transport all the same:
// net/http reads the proxy variables only once per process.
func (a *AWS) Setenv(t testing.TB, extra ...string) (home string) {
	t.Helper()
	for _, entry := range os.Environ() {
		if isForeign(entry) {
			name, _, _ := strings.Cut(entry, "=")
			t.Setenv(name, "") // so that the test restores it
			os.Unsetenv(name)
		}
	}
	home = t.TempDir()
	for _, entry := range append(a.settings(home), extra...) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	return home
}

func (a *AWS) settings(home string) []string {
	env := []string{
		"HOME=" + home, "USERPROFILE=" + home,
		"HTTPS_PROXY=" + a.URL, "HTTP_PROXY=" + a.URL, "NO_PROXY=127.0.0.1,localhost,::1",
		"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + a.URL,
	}
	if a.CAFile != "" {
		env = append(env, "AWS_CA_BUNDLE="+a.CAFile, "SSL_CERT_FILE="+a.CAFile)
	}
	return env
}

// isForeign reports whether an inherited variable could change whom a program
// talks to, or as whom.
func isForeign(entry string) bool {
	name, _, _ := strings.Cut(ascii.Lower(entry), "=")
	for _, prefix := range []string{"aws_", "kube", "boto_", "ssl_cert_", "xdg_"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return strings.HasSuffix(name, "_proxy") || strings.HasSuffix(name, "_ca_bundle") ||
		slices.Contains([]string{"home", "userprofile", "default_role"}, name)
}
