//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/credtest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// Each program gets a machine of its own, so that neither profits from a login
// that the other renewed.
func TestSameIdentityAsTheAWSCLI(t *testing.T) {
	for _, s := range credtest.Setups() {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			ours, theirs := credtest.NewMachine(t), credtest.NewMachine(t)
			s.Prepare(ours)
			s.Prepare(theirs)
			if got := whoamiName(ours, s.Args()...); got != s.Want {
				t.Errorf("we are %s, want %s", got, s.Want)
			}
			got, result := awsCLIName(theirs, s.Args()...)
			switch {
			case s.Difference == "" && got != s.Want:
				t.Errorf("we are %s, but the CLI is %s: %v", s.Want, got, result)
			case s.Difference != "" && (got != s.CLI || got == s.Want):
				t.Errorf("the CLI is %s, want %s because %s: %v", got, s.CLI, s.Difference, result)
			}
		})
	}
}

// A refresh token works once, so the CLI is logged out unless we save the next.
func TestAWSCLIReadsLoginsThatWeRenewed(t *testing.T) {
	for action, logIn := range map[string]func(*credtest.Machine) (string, string){
		"CreateToken":       func(m *credtest.Machine) (string, string) { return m.SSO("dev", "corp", -time.Hour) },
		"CreateOAuth2Token": func(m *credtest.Machine) (string, string) { return m.ConsoleLogin("dev", -time.Hour) },
	} {
		t.Run(action, func(t *testing.T) {
			t.Parallel()
			m := credtest.NewMachine(t)
			_, lines := logIn(m)
			m.Config("[default]", lines)
			ours := whoamiName(m)
			theirs, result := awsCLIName(m)
			if ours != "dev" || theirs != "dev" || m.Calls(action) != 1 {
				t.Errorf("we are %s and the CLI is %s after %d renewals: %v", ours, theirs, m.Calls(action), result)
			}
		})
	}
}

func whoamiName(m *credtest.Machine, args ...string) string {
	var who struct{ ARN string }
	result := m.Run(append([]string{"whoami", "-o", "json"}, args...)...)
	if json.Unmarshal([]byte(result.Stdout), &who) != nil {
		return credtest.Fails
	}
	return credtest.Short(who.ARN)
}

func awsCLIName(m *credtest.Machine, args ...string) (string, harness.Result) {
	args = append([]string{"sts", "get-caller-identity", "--query", "Arn", "--output", "text"}, args...)
	result := harness.Run(m.T, m.Command("aws", args...))
	if result.Code != 0 {
		return credtest.Fails, result
	}
	return credtest.Short(result.Stdout), result
}

// moto knows a session by its access key, so it names the role only if we sent
// a request that it understood and took the keys from its reply.
func TestRolesWithMoto(t *testing.T) {
	port := strconv.Itoa(reservePort())
	host := credtest.NewMachine(t)
	moto, err := host.Command("moto_server", "-H", "127.0.0.1", "-p", port).Start(host.Home + "/moto.log")
	must(t, err)
	defer moto.Stop()
	endpoint := "http://127.0.0.1:" + port
	harness.Eventually(t, func() error {
		resp, err := http.Get(endpoint + "/moto-api/data.json")
		if err != nil {
			return fmt.Errorf("%w\n%s", err, moto.Log())
		}
		return resp.Body.Close()
	})

	role := func(name string) string { return "role_arn = " + credtest.RoleARN(name) }
	for name, c := range map[string]struct {
		prepare func(*credtest.Machine)
		args    []string
	}{
		"AssumeRole": {
			prepare: func(m *credtest.Machine) { m.EnvKeys("dev") },
			args:    []string{"-r", credtest.RoleARN("admin"), "-s", "jo@example.com", "-e", "id:1"},
		},
		"a chain that forwards the session name": {prepare: func(m *credtest.Machine) {
			m.Config("[default]", "source_profile = base", role("first"), "role_session_name = jo@example.com",
				"[profile base]", m.Keys("dev"))
		}, args: []string{"-r", credtest.RoleARN("admin"), "--forward-session-name"}},
		"AssumeRoleWithWebIdentity": {prepare: func(m *credtest.Machine) {
			m.Config("[default]", role("admin"), "role_session_name = jo@example.com",
				"web_identity_token_file = "+m.WebToken("admin"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := credtest.NewMachine(t)
			m.Set("AWS_ENDPOINT_URL=" + endpoint)
			c.prepare(m)
			var who struct {
				ARN     string
				Expires time.Time
			}
			out := mustRun(t, m.Command("", append([]string{"whoami", "-o", "json"}, c.args...)...))
			must(t, json.Unmarshal([]byte(out), &who))
			left := time.Until(who.Expires)
			if !strings.HasSuffix(who.ARN, credtest.Account+":assumed-role/admin/jo@example.com") ||
				left < 10*time.Minute || left > time.Hour || m.Calls("") != 0 {
				t.Errorf("after %d calls that missed moto: %s", m.Calls(""), out)
			}
		})
	}
}
