//go:build unix

package credtest

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/text"
)

// wantStderr runs a command, and checks its exit code and what it says on
// stderr. With no phrases it must say nothing.
func (m *Machine) wantStderr(code int, line string, phrases ...string) (stderr string) {
	m.T.Helper()
	result := m.Run(strings.Fields(line)...)
	if result.Code != code || len(phrases) == 0 && result.Stderr != "" {
		m.T.Errorf("%s: %v", line, result)
	}
	stderr = strings.ReplaceAll(result.Stderr, `\"`, `"`) // a log line escapes quotes
	for _, phrase := range phrases {
		if !strings.Contains(stderr, phrase) {
			m.T.Errorf("%s does not say %q:\n%s", line, phrase, stderr)
		}
	}
	return stderr
}

const tokenCommand = "token -i " + ClusterID

// deadKeys returns keys that AWS has forgotten.
func (m *Machine) deadKeys() awstest.Keys {
	keys := m.User(UserARN("old"))
	m.Revoke(keys.AccessKeyID)
	return keys
}

func TestDeadKeysSayWhatTheyHide(t *testing.T) {
	logins := map[string]func(*Machine) (path, lines string){
		"the SSO login":     func(m *Machine) (string, string) { return m.SSO("Dev", "corp", time.Hour) },
		"the console login": func(m *Machine) (string, string) { return m.ConsoleLogin("Dev", time.Hour) },
	}
	for login, logIn := range logins {
		for _, place := range []string{"environment", "file"} {
			t.Run(login+"/"+place, func(t *testing.T) {
				m := NewMachine(t)
				saved, lines := logIn(m)
				m.Config("[profile dev]", lines)
				m.Set("AWS_PROFILE=dev")
				m.Role("admin")
				want := []string{"hide " + login + ` of profile "dev"`}
				if place == "environment" {
					m.Set(m.deadKeys().Env()...)
					want = append(want, "come from AWS_ACCESS_KEY_ID in the environment", "give --profile dev")
				} else {
					m.Credentials("[dev]", keyLines(m.deadKeys()))
					want = append(want, `come from profile "dev" in `+m.Home+"/.aws/credentials", "remove them")
				}

				// token alone does not ask AWS, so it can only warn.
				m.wantStderr(0, tokenCommand, want...)
				m.wantCalls("", 0)

				// Without a login there is nothing to warn of, but a refusal still says it all.
				m.must(os.Remove(saved))
				m.wantStderr(0, tokenCommand)
				want = append(want, "InvalidClientTokenId")
				m.wantStderr(1, "whoami", want...)
				m.wantStderr(1, tokenCommand+" --role "+RoleARN("admin"), want...)
			})
		}
	}
}

func TestDeadKeysHideTheLoginUnderARole(t *testing.T) {
	m := NewMachine(t)
	_, sso := m.SSO("Dev", "corp", time.Hour)
	m.Config("[default]", "source_profile = sso", m.Role("admin"), "[profile sso]", sso)
	m.Credentials("[sso]", keyLines(m.deadKeys()))
	m.wantStderr(1, tokenCommand, `come from profile "sso" in `, `hide the SSO login of profile "sso"`)
}

func TestKeysExportedFromALoginAreNotWarnedOf(t *testing.T) {
	m := NewMachine(t)
	_, sso := m.SSO("Dev", "corp", time.Hour)
	m.Config("[default]", sso)
	keys := m.Temporary("Dev")
	m.Set(keys.Env()...)
	m.Set("AWS_CREDENTIAL_EXPIRATION=" + keys.Expires.Format(time.RFC3339))
	m.wantStderr(0, tokenCommand)
}

func TestCallerIsTheRoleAlready(t *testing.T) {
	const already = "you are this role already"
	m := NewMachine(t)
	m.Role("ci/deploy", UserARN("other"))
	m.Role("admin", UserARN("other"))
	m.Set(m.Temporary("ci/deploy").Env()...)
	for _, command := range []string{tokenCommand, "whoami"} {
		m.wantStderr(1, command+" --role "+RoleARN("ci/deploy"), "is not authorized", already+"; drop --role")
	}
	for _, other := range []string{RoleARN("admin"), "arn:aws:iam::444455556666:role/ci/deploy"} {
		said := m.wantStderr(1, tokenCommand+" --role "+other, "trust policy")
		if strings.Contains(said, already) {
			t.Errorf("for %s: %s", other, said)
		}
	}

	m.Config("[profile ci]", "credential_source = Environment", "role_arn = "+RoleARN("ci/deploy"))
	m.wantStderr(1, tokenCommand+" --profile ci", already+`; drop role_arn from profile "ci"`)

	// A role that trusts itself is still assumed.
	m.Role("ci/deploy")
	m.wantIdentity("deploy", "--role", RoleARN("ci/deploy"))
}

func TestRoleInAnotherPartitionCostsNoCall(t *testing.T) {
	for _, c := range []struct{ role, region, regionIsIn string }{
		{role: "aws-cn", region: "eu-west-1", regionIsIn: "aws"},
		{role: "aws-us-gov", region: "us-east-1", regionIsIn: "aws"},
		{role: "aws", region: "cn-north-1", regionIsIn: "aws-cn"},
		{role: "aws", region: "us-gov-west-1", regionIsIn: "aws-us-gov"},
	} {
		m := NewMachine(t)
		m.Set("AWS_REGION=" + c.region)
		role := "arn:" + c.role + ":iam::" + Account + ":role/admin"
		_, sso := m.SSO("Dev", "corp", time.Hour)
		m.Config(
			"[profile chained]", "source_profile = default", "role_arn = "+role,
			"[profile web]", "web_identity_token_file = "+m.Write("token", "token"), "role_arn = "+role,
			"[default]", sso)
		for _, args := range []string{" --role " + role, " --profile chained", " --profile web"} {
			m.wantStderr(1, tokenCommand+args,
				"the role is in the partition "+c.role+",", c.region+" is in "+c.regionIsIn+";", "--region")
		}
		m.wantCalls("", 0)
	}
}

func TestStatedEndOfKeysOnlyWarns(t *testing.T) {
	m := NewMachine(t)
	for _, key := range []string{"x_security_token_expires", "aws_expiration", "aws_session_expiration"} {
		for _, end := range []string{
			"2020-01-02T05:04:05+02:00", "2020-01-02 03:04:05+00:00", "2020-01-02T03:04:05.000Z",
			"2020-01-02T03:04:05+0000",
		} {
			m.Credentials("[default]", m.Keys("dev"), key+" = "+end)
			m.wantStderr(0, tokenCommand, `profile "default"`, "ran out at 2020-01-02T03:04:05Z", "log in again")
		}
	}
	m.wantIdentity("dev")
	for _, end := range []string{time.Now().Add(time.Hour).Format(time.RFC3339), "yesterday", ""} {
		m.Credentials("[default]", m.Keys("dev"), "x_security_token_expires = "+end)
		m.wantStderr(0, tokenCommand)
	}
}

func TestKeysDamagedInCopyingAreRefused(t *testing.T) {
	m := NewMachine(t)
	keys := m.Keys("dev")
	for _, damaged := range []string{
		strings.Replace(keys, "AKIA", "ＡＫＩＡ", 1),
		strings.Replace(keys, "AKIA", "“AKIA", 1),
		keys + "\u200b",
		keys + "\n  wrapped",
	} {
		m.Credentials("[default]", damaged)
		m.wantFailure(nil, `the keys in profile "default" hold`, "copy them again")
	}
}

func TestFilesInMarkedUTF16(t *testing.T) {
	m := NewMachine(t)
	asPowerShell := func(lines string) string {
		return string(text.EncodeLike([]byte("\xff\xfe"), []byte(strings.ReplaceAll(lines, "\n", "\r\n"))))
	}
	m.Write(".aws/credentials", asPowerShell("[base]\n"+m.Keys("base")))
	m.Write(".aws/config", asPowerShell("[default]\nsource_profile = base\n"+m.Role("admin")))
	m.wantIdentity("admin")
}
