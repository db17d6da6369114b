package credtest

import (
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
)

// sourceSetups covers each source of credentials, and the order among them.
func sourceSetups() []Setup {
	twoProfiles := func(m *Machine) { m.Credentials("[default]", m.Keys("default"), "[dev]", m.Keys("dev")) }
	webIdentity := func(m *Machine) {
		m.Set("AWS_WEB_IDENTITY_TOKEN_FILE="+m.WebToken("pod"), "AWS_ROLE_ARN="+RoleARN("pod"))
	}
	return []Setup{
		{Name: "environment keys", Want: "env", Prepare: func(m *Machine) { m.EnvKeys("env") }},
		{
			Name:    "environment keys with a session token",
			Want:    "temp",
			Prepare: func(m *Machine) { m.Set(m.Temporary("temp").Env()...) },
		},
		{Name: "AWS_SECURITY_TOKEN", Want: "temp", Prepare: func(m *Machine) {
			k := m.Temporary("temp")
			m.Set("AWS_ACCESS_KEY_ID="+k.AccessKeyID, "AWS_SECRET_ACCESS_KEY="+k.SecretAccessKey,
				"AWS_SECURITY_TOKEN="+k.SessionToken)
		}},
		{
			Name:       "old names of the key variables",
			Want:       "env",
			CLI:        "default",
			Difference: "the CLI has no aliases for the key variables",
			Prepare: func(m *Machine) {
				twoProfiles(m)
				k := m.User(UserARN("env"))
				m.Set("AWS_ACCESS_KEY="+k.AccessKeyID, "AWS_SECRET_KEY="+k.SecretAccessKey)
			},
		},
		{
			Name:       "half a pair in the environment",
			Want:       "default",
			CLI:        Fails,
			Difference: "an ID without a secret is fatal to the CLI",
			Prepare: func(m *Machine) {
				twoProfiles(m)
				m.Set("AWS_ACCESS_KEY_ID=AKIAHALF")
			},
		},
		{Name: "default profile", Want: "default", Prepare: twoProfiles},
		{Name: "AWS_PROFILE", Want: "dev", Prepare: func(m *Machine) { twoProfiles(m); m.Set("AWS_PROFILE=dev") }},
		{
			Name:    "AWS_DEFAULT_PROFILE",
			Want:    "dev",
			Prepare: func(m *Machine) { twoProfiles(m); m.Set("AWS_DEFAULT_PROFILE=dev") },
		},
		{
			Name:    "environment keys beat AWS_PROFILE",
			Want:    "env",
			Prepare: func(m *Machine) { twoProfiles(m); m.EnvKeys("env"); m.Set("AWS_PROFILE=dev") },
		},
		{
			Name:    "--profile beats environment keys",
			Profile: "dev",
			Want:    "dev",
			Prepare: func(m *Machine) { twoProfiles(m); m.EnvKeys("env") },
		},
		{
			Name:    "--profile beats web identity",
			Profile: "dev",
			Want:    "dev",
			Prepare: func(m *Machine) { twoProfiles(m); webIdentity(m) },
		},
		{
			Name:    "missing AWS_PROFILE",
			Want:    Fails,
			Prepare: func(m *Machine) { m.EnvKeys("env"); m.Set("AWS_PROFILE=gone") },
		},
		{
			Name:       "missing AWS_DEFAULT_PROFILE",
			Want:       "env",
			CLI:        Fails,
			Difference: "a missing AWS_DEFAULT_PROFILE is fatal to the CLI",
			Prepare: func(m *Machine) {
				m.EnvKeys("env")
				m.Set("AWS_DEFAULT_PROFILE=gone")
			},
		},
		{
			Name:    "keys in the config file",
			Profile: "dev",
			Want:    "dev",
			Prepare: func(m *Machine) { m.Config("[profile dev]", m.Keys("dev")) },
		},
		{
			Name:    "the credentials file beats the config file",
			Want:    "default",
			Prepare: func(m *Machine) { twoProfiles(m); m.Config("[default]", m.Keys("config")) },
		},
		{Name: "files elsewhere", Want: "moved", Prepare: func(m *Machine) {
			twoProfiles(m)
			m.Set("AWS_SHARED_CREDENTIALS_FILE="+m.Write("keys", "[base]\n"+m.Keys("base")),
				"AWS_CONFIG_FILE="+
					m.Write("settings", "[default]\nsource_profile = base\n"+m.Role("moved", UserARN("base"))))
		}},
		{Name: "a tilde in the path of a file", Want: "tilde", Prepare: func(m *Machine) {
			m.Write("keys", "[default]\n"+m.Keys("tilde"))
			m.Set("AWS_SHARED_CREDENTIALS_FILE=~/keys")
		}},
		{
			Name:    "web identity beats a profile's keys",
			Want:    "pod",
			Prepare: func(m *Machine) { twoProfiles(m); webIdentity(m) },
		},
		{
			Name:    "environment keys beat web identity",
			Want:    "env",
			Prepare: func(m *Machine) { webIdentity(m); m.EnvKeys("env") },
		},
		{
			Name:       "web identity and a profile's role",
			Want:       "pod",
			CLI:        "other",
			Difference: "the CLI puts a profile's role_arn before web identity",
			Prepare: func(m *Machine) {
				twoProfiles(m)
				webIdentity(m)
				m.Config("[default]", "source_profile = dev", m.Role("other"))
			},
		},
		{Name: "web identity in a profile", Want: "ci", Prepare: func(m *Machine) {
			m.Config("[default]", "web_identity_token_file = "+m.WebToken("ci"), "role_arn = "+RoleARN("ci"))
		}},
		{Name: "credential_process", Want: "vault", Prepare: func(m *Machine) {
			m.Config("[default]", "credential_process = "+m.Process("vault", m.Temporary("vault"))+" export --json")
		}},
		{Name: "credential_process with permanent keys", Want: "vault", Prepare: func(m *Machine) {
			m.Config("[default]", "credential_process = "+m.Process("vault", m.User(UserARN("vault"))))
		}},
		{Name: "credential_process with a quoted path", Want: "vault", Prepare: func(m *Machine) {
			m.Config("[default]",
				`credential_process = "`+m.Process("my tools/vault", m.Temporary("vault"))+`" --as "a b"`)
		}},
		{
			Name:       "credential_process with a pipe",
			Want:       "vault",
			CLI:        Fails,
			Difference: "the CLI runs the command without a shell",
			Prepare: func(m *Machine) {
				m.Config("[default]", `credential_process = "true | `+m.Process("vault", m.Temporary("vault"))+`"`)
			},
		},
		{
			Name:       "config keys and credential_process",
			Want:       "config",
			CLI:        "vault",
			Difference: "the CLI puts a process before keys in the config file",
			Prepare: func(m *Machine) {
				m.Config("[default]", m.Keys("config"),
					"credential_process = "+m.Process("vault", m.Temporary("vault")))
			},
		},
		{
			Name:    "legacy SSO",
			Want:    "Admin",
			Prepare: func(m *Machine) { _, sso := m.SSO("Admin", "", time.Hour); m.Config("[default]", sso) },
		},
		{
			Name:    "legacy SSO, expired",
			Want:    Fails,
			Prepare: func(m *Machine) { _, sso := m.SSO("Admin", "", -time.Hour); m.Config("[default]", sso) },
		},
		{
			Name:    "sso-session",
			Want:    "Admin",
			Prepare: func(m *Machine) { _, sso := m.SSO("Admin", "corp", time.Hour); m.Config("[default]", sso) },
		},
		{
			Name:    "sso-session, renewed",
			Want:    "Admin",
			Prepare: func(m *Machine) { _, sso := m.SSO("Admin", "corp", -time.Hour); m.Config("[default]", sso) },
		},
		{
			Name:       "SSO and keys",
			Want:       "default",
			CLI:        "Admin",
			Difference: "the CLI puts SSO before keys in the credentials file",
			Prepare: func(m *Machine) {
				twoProfiles(m)
				_, sso := m.SSO("Admin", "corp", time.Hour)
				m.Config("[default]", sso)
			},
		},
		{
			Name: "aws login",
			Want: "console",
			Prepare: func(m *Machine) {
				_, login := m.ConsoleLogin("console", time.Hour)
				m.Config("[default]", login)
			},
		},
		{
			Name: "aws login, renewed",
			Want: "console",
			Prepare: func(m *Machine) {
				_, login := m.ConsoleLogin("console", -time.Hour)
				m.Config("[default]", login)
			},
		},
		{
			Name:    "container",
			Want:    "task",
			Prepare: func(m *Machine) { m.Container("task", ""); m.Instance("node", awstest.IMDSConfig{}) },
		},
		{Name: "container token file beats the variable", Want: "task", Prepare: func(m *Machine) {
			m.Container("task", awstest.Secret)
			m.Set("AWS_CONTAINER_AUTHORIZATION_TOKEN=stale",
				"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE="+m.Write("token", awstest.Secret))
		}},
		{
			Name:    "a profile beats the container",
			Want:    "default",
			Prepare: func(m *Machine) { twoProfiles(m); m.Container("task", "") },
		},
		{
			Name:    "IMDSv2",
			Want:    "node",
			Prepare: func(m *Machine) { m.Instance("node", awstest.IMDSConfig{V2Only: true}) },
		},
		{
			Name:    "IMDSv1",
			Want:    "node",
			Prepare: func(m *Machine) { m.Instance("node", awstest.IMDSConfig{V1Only: true}) },
		},
		{Name: "IMDSv1, turned off", Want: Fails, Prepare: func(m *Machine) {
			m.Instance("node", awstest.IMDSConfig{V1Only: true})
			m.Config("[default]", "ec2_metadata_v1_disabled = true")
		}},
		{
			Name: "metadata turned off",
			Want: Fails,
			Prepare: func(m *Machine) {
				m.Instance("node", awstest.IMDSConfig{})
				m.Set("AWS_EC2_METADATA_DISABLED=true")
			},
		},
	}
}
