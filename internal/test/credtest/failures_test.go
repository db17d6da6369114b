//go:build unix

package credtest

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
)

// Each error must say which source failed and what to do. The instance has a
// role throughout, to show that no failure falls through to it.
func TestFailures(t *testing.T) {
	config := func(lines ...string) func(*Machine) {
		return func(m *Machine) { m.Config(append([]string{"[default]"}, lines...)...) }
	}
	script := func(text string) func(*Machine) {
		return func(m *Machine) {
			m.Config("[default]", "credential_process = "+m.Write("script", "#!/bin/sh\n"+text)+" --password "+awstest.Secret)
		}
	}
	role := func(fault awstest.Fault) func(*Machine) {
		return func(m *Machine) { m.Config("[default]", m.Keys("base"), m.Role("admin")); m.Inject(fault) }
	}
	sso := func(session string, ttl time.Duration, then func(m *Machine, path string)) func(*Machine) {
		return func(m *Machine) {
			path, lines := m.SSO("Admin", session, ttl)
			m.Config("[default]", "source_profile = it's mine", m.Role("admin"), "[profile it's mine]", lines)
			then(m, path)
		}
	}
	login := func(then func(m *Machine, path string)) func(*Machine) {
		return func(m *Machine) {
			path, line := m.ConsoleLogin("dev", -time.Hour)
			m.Config("[default]", line)
			then(m, path)
		}
	}
	set := func(key, value string) func(*Machine, string) {
		return func(m *Machine, path string) { m.editJSON(path, func(f map[string]any) { f[key] = value }) }
	}
	remove := func(m *Machine, path string) { m.must(os.Remove(path)) }
	with := func(vars ...string) func(*Machine) { return func(m *Machine) { m.EnvKeys("env"); m.Set(vars...) } }
	const (
		roleLine = "role_arn = arn:aws:iam::111122223333:role/admin"
		ssoLogin = "run `aws sso login --profile 'it'\\''s mine'`"
		awsLogin = "run `aws login --profile default`"
		keysJSON = `"AccessKeyId":"ASIA1","SecretAccessKey":"` + awstest.Secret + `"`
	)

	for _, c := range []struct {
		name    string
		prepare func(*Machine)
		want    string // phrases, separated by |
	}{
		{"nothing anywhere", func(m *Machine) { m.SetIMDS(awstest.IMDSConfig{}); m.Config("[profile dev]", "[prod]") },
			`no AWS credentials found|AWS_ACCESS_KEY_ID|.aws/config|profile "default" does not exist|the profiles are "dev"|container|instance has no role|config:2: a profile's header`},
		{"nothing, and metadata off", func(m *Machine) { m.Set("AWS_EC2_METADATA_DISABLED=TRUE", "AWS_ACCESS_KEY_ID=AKIA1") },
			"no AWS credentials found|only one of AWS_ACCESS_KEY_ID|AWS_EC2_METADATA_DISABLED"},
		{"unknown profile", func(m *Machine) { m.Config("[profile dev]"); m.Credentials("[ci]"); m.Set("AWS_PROFILE=prod") }, `no profile "prod"|the profiles are "ci", "dev"`},
		{"unmarked UTF-16", func(m *Machine) { m.Write(".aws/credentials", "[\x00d\x00") }, ".aws/credentials is not UTF-8"},
		{"a huge file", func(m *Machine) { m.Write(".aws/config", strings.Repeat("#", 16<<20+1)) }, ".aws/config|16 MiB"},
		{"half a pair", config("aws_secret_access_key = " + awstest.Secret), `profile "default" has only one of`},

		{"no role_arn", config("source_profile = base"), "has source_profile but no role_arn"},
		{"two sources", config(roleLine, "source_profile = a", "credential_source = Environment"), "source_profile and credential_source; keep only one"},
		{"missing source", config(roleLine, "source_profile = gone"), `source_profile of profile "default"|no profile "gone"`},
		{"empty source", config(roleLine, "source_profile = base", "[profile base]"), `profile "base"|has no credentials|aws configure --profile base`},
		{"loop", config(roleLine, "source_profile = b", "[profile b]", roleLine, "source_profile = c", "[profile c]", roleLine, "source_profile = b"), "loop, default -> b -> c -> b"},
		{"endless chain", func(m *Machine) {
			lines := []string{"[default]"}
			for i := range 40 {
				lines = append(lines, roleLine, fmt.Sprint("source_profile = p", i), fmt.Sprintf("[profile p%d]", i))
			}
			m.Config(lines...)
		}, "limit of 32 profiles"},
		{"unknown credential_source", config(roleLine, "credential_source = Ec2"), `"Ec2"|Ec2InstanceMetadata`},
		{"no environment", config(roleLine, "credential_source = Environment"), "Environment|AWS_ACCESS_KEY_ID"},
		{"no container", config(roleLine, "credential_source = EcsContainer"), "EcsContainer|AWS_CONTAINER_CREDENTIALS_FULL_URI"},
		{"denied", func(m *Machine) { m.Config("[default]", m.Keys("base"), m.Role("admin", UserARN("other"))) },
			UserARN("base") + " is not authorized|" + RoleARN("admin") + `|keys in profile "default"|trust policy`},
		{"wrong secret", func(m *Machine) { m.Config("[default]", m.Keys("base")+"x", m.Role("admin")) }, "SignatureDoesNotMatch|check the secret access key"},
		{"unknown key", func(m *Machine) { m.Config("[default]", strings.Replace(m.Keys("base"), "AKIA", "AKIB", 1), roleLine) }, "InvalidClientTokenId|access key"},
		{"expired keys", func(m *Machine) {
			m.Set(m.Session(RoleARN("old"), "s1", -time.Minute).Env()...)
			m.Set("DEFAULT_ROLE=" + RoleARN("admin"))
		}, "keys in the environment|ExpiredToken|get new ones"},
		{"clock behind", role(awstest.Fault{Skew: 40 * time.Minute}), "clock is 40 minutes behind"},
		{"clock a little off, and a wrong secret", func(m *Machine) {
			m.Config("[default]", m.Keys("base")+"x", m.Role("admin"))
			m.Inject(awstest.Fault{Skew: 6 * time.Minute})
		}, "clock is 6 minutes behind|check the secret access key"},
		{"clock ahead", role(awstest.Fault{Skew: -2 * time.Hour}), "clock is 120 minutes ahead"},
		{"STS is down", role(awstest.Fault{Status: 503, Code: "ServiceUnavailable", Message: awstest.Secret}), "sts.eu-west-1.amazonaws.com answered 503|request ID"},
		{"throttled", func(m *Machine) { role(awstest.Fault{Throttle: true})(m); m.Set("AWS_MAX_ATTEMPTS=1") }, "Throttling|try again"},
		{"redirect", role(awstest.Fault{Redirect: "/elsewhere"}), "302|redirects are not followed"},
		{"not STS", role(awstest.Fault{Body: []byte("<html>" + awstest.Secret + "</html>")}), "not a well-formed AssumeRoleResponse"},
		{"no keys in the reply", role(awstest.Fault{Body: []byte("<AssumeRoleResponse/>")}), "lacks an access key"},
		{"endless reply", role(awstest.Fault{Body: make([]byte, 64<<10+1)}), "limit of 64 KiB"},
		{"untrusted certificate", func(m *Machine) {
			role(awstest.Fault{})(m)
			m.Set("AWS_CA_BUNDLE=" + awstest.Start(m.T).CAFile) // replaces the roots of SSL_CERT_FILE
		}, "certificate|AWS_CA_BUNDLE"},
		{"missing CA bundle", func(m *Machine) {
			m.Config("[default]", m.Keys("base"), roleLine, "ca_bundle = gone.pem")
			m.Set("AWS_CA_BUNDLE=")
		}, "CA bundle|gone.pem"},
		{"proxy is down", func(m *Machine) {
			role(awstest.Fault{})(m)
			m.Close()
			m.Set("AWS_CA_BUNDLE=", "HTTPS_PROXY="+strings.Replace(m.URL, "//", "//jo:"+awstest.Secret+"@", 1))
		}, "could not reach sts.eu-west-1.amazonaws.com|proxyconnect"},

		{"web identity without a role", func(m *Machine) { m.Set("AWS_WEB_IDENTITY_TOKEN_FILE=token") }, "without AWS_ROLE_ARN"},
		{"missing web token", config(roleLine, "web_identity_token_file = gone"), "web identity token in gone|no such file"},
		{"empty web token", func(m *Machine) { config(roleLine, "web_identity_token_file = "+m.Write("token", "\n"))(m) }, "is empty"},
		{"refused web token", func(m *Machine) {
			config(roleLine, "web_identity_token_file = "+m.WebToken("admin"))(m)
			m.Inject(awstest.Fault{Code: "InvalidIdentityToken", Message: "bad token " + awstest.Secret + "-web-admin"})
		}, "InvalidIdentityToken|bad token [redacted]"},

		{"process fails", script("echo '" + keysJSON + "'; exit 3"), `credential_process of profile "default"|exit status 3`},
		{"process is missing", config("credential_process = ./gone"), "exit status 127"},
		{"process prints no JSON", script("echo '" + keysJSON + "'"), "its output is not one JSON object"},
		{"process version", script(`echo '{"Version":2,` + keysJSON + `}'`), `"Version": 1`},
		{"process version as text", script(`echo '{"Version":"1",` + keysJSON + `}'`), "wrong type in Version"},
		{"process gives no secret", script(`echo '{"Version":1,"AccessKeyId":"ASIA1"}'`), "lacks an access key ID or a secret"},
		{"process time", script(`echo '{"Version":1,` + keysJSON + `,"Expiration":"` + awstest.Secret + `"}'`), "not RFC 3339"},
		{"process gives expired keys", script(`echo '{"Version":1,` + keysJSON + `,"Expiration":"2001-01-01T00:00:00Z"}'`), "expired at 2001-01-01T00:00:00Z"},
		{"process never stops talking", script("exec yes 2>/dev/null"), "limit of 1 MiB"},

		{"SSO, not logged in", sso("corp", time.Hour, remove), "not logged in|" + ssoLogin},
		{"SSO, expired", sso("", -time.Hour, func(*Machine, string) {}), "has expired|" + ssoLogin},
		{"SSO, renewal refused", sso("corp", -time.Hour, set("refreshToken", "stale")), "invalid_grant|" + ssoLogin},
		{"SSO, revoked", sso("corp", time.Hour, set("accessToken", "stale")), "no longer valid|" + ssoLogin},
		{"SSO, damaged", sso("corp", time.Hour, set("expiresAt", "")), "lacks accessToken or expiresAt|" + ssoLogin},
		{"SSO, no access", func(m *Machine) {
			_, lines := m.SSO("Admin", "", time.Hour)
			m.Config("[default]", lines, "sso_role_name = Other")
		}, "no access to role Other in account " + Account},
		{"SSO, no session", config("sso_session = corp"), "[sso-session corp]|aws configure sso-session"},
		{"SSO, incomplete", config("sso_start_url = u", "sso_region = us-east-1", "sso_account_id = 1"), "no sso_role_name"},
		{"SSO, at odds", config("sso_session = c", "sso_region = us-east-1", "[sso-session c]", "sso_start_url = u", "sso_region = us-east-2"), "disagree on sso_region"},

		{"login, missing", login(remove), "not logged in|" + awsLogin},
		{"login, expired", login(set("refreshToken", "stale")), "TOKEN_EXPIRED|" + awsLogin},
		{"login, damaged key", login(set("dpopKey", awstest.Secret)), "dpopKey|" + awsLogin},
		{"login, not permitted", login(func(m *Machine, _ string) {
			m.Inject(awstest.Fault{Status: 403, Body: []byte(`{"error":"INSUFFICIENT_PERMISSIONS"}`)})
		}), "signin:CreateOAuth2Token"},

		{"container token refused", func(m *Machine) { m.Container("task", "right") }, "container endpoint|403|AWS_CONTAINER_AUTHORIZATION_TOKEN"},
		{"container token with a line break", func(m *Machine) {
			m.Container("task", awstest.Secret)
			m.Set("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=" + m.Write("token", awstest.Secret+"\n"))
		}, "token has a line break"},
		{"container token missing", func(m *Machine) { m.Container("task", ""); m.Set("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=gone") }, "TOKEN_FILE|gone"},
		{"container URL", func(m *Machine) { m.Set("AWS_CONTAINER_CREDENTIALS_FULL_URI=/creds") }, "http or https URL"},

		{"metadata token refused", func(m *Machine) { m.Instance("node", awstest.IMDSConfig{PutStatus: 400}) }, "IMDSv2 token|400"},
		{"metadata token out of reach", func(m *Machine) { m.Instance("node", awstest.IMDSConfig{PutStatus: 403, V2Only: true}) }, "hop limit"},
		{"metadata is silent", func(m *Machine) { m.Inject(awstest.Fault{Stall: true}) }, "no AWS credentials found|no answer within 1s"},
		{"metadata has no keys", func(m *Machine) {
			m.Inject(awstest.Fault{Action: "IMDSGet", After: 1, Body: []byte(`{"Code":"AssumeRoleUnauthorizedAccess"}`)})
		}, "AssumeRoleUnauthorizedAccess"},
		{"metadata mode", with("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE=IPv5"), "IPv4 or IPv6"},

		{"region", with("AWS_REGION=EU (Ireland)"), `"EU (Ireland)" is not the name of an AWS region`},
		{"FIPS switch", with("AWS_USE_FIPS_ENDPOINT=1"), "AWS_USE_FIPS_ENDPOINT|true or false"},
		{"attempts", with("AWS_MAX_ATTEMPTS=many"), "AWS_MAX_ATTEMPTS|whole number"},
		{"endpoint", with("AWS_ENDPOINT_URL_STS=localhost:4566"), "AWS_ENDPOINT_URL_STS|https://HOST"},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := NewMachine(t)
			m.Instance("node", awstest.IMDSConfig{})
			c.prepare(m)
			m.wantFailure([]string{"-v", "debug"}, strings.Split(c.want, "|")...)
		})
	}
}
