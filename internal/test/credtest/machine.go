// Package credtest sets up the ways in which people hold AWS credentials. Its
// own tests put each through the built binary, and the end-to-end tests through
// the AWS CLI as well.
package credtest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

const (
	// Account owns every identity.
	Account = "111122223333"
	// Region is in AWS_REGION until a set-up says otherwise.
	Region = "eu-west-1"
	// ClusterID is what tokens are made for.
	ClusterID = "test-cluster"

	startURL  = "https://example.awsapps.com/start"
	mfaSerial = "arn:aws:iam::" + Account + ":mfa/phone"
	mfaCode   = "123456"
)

// A Machine is a home directory and an environment, with an AWS of its own.
type Machine struct {
	*awstest.AWS
	T     *testing.T
	Home  string
	Vars  []string // added to the environment; the last for a name wins
	Stdin string
}

// NewMachine returns a machine with a region and no credentials.
func NewMachine(t *testing.T) *Machine {
	return &Machine{AWS: awstest.Start(t), T: t, Home: t.TempDir(), Vars: []string{"AWS_REGION=" + Region}}
}

// RoleARN names a role of Account.
func RoleARN(name string) string { return "arn:aws:iam::" + Account + ":role/" + name }

// UserARN names a user of Account.
func UserARN(name string) string { return "arn:aws:iam::" + Account + ":user/" + name }

// Set adds NAME=VALUE entries to the environment.
func (m *Machine) Set(vars ...string) { m.Vars = append(m.Vars, vars...) }

// Write makes a file in the home directory and returns its path.
func (m *Machine) Write(name, text string) string {
	m.T.Helper()
	path := filepath.Join(m.Home, name)
	m.must(os.MkdirAll(filepath.Dir(path), 0o700))
	m.must(os.WriteFile(path, []byte(text), 0o700))
	return path
}

// Config writes ~/.aws/config from lines.
func (m *Machine) Config(lines ...string) { m.Write(".aws/config", strings.Join(lines, "\n")+"\n") }

// Credentials writes ~/.aws/credentials from lines.
func (m *Machine) Credentials(lines ...string) {
	m.Write(".aws/credentials", strings.Join(lines, "\n")+"\n")
}

// Keys makes a user, and returns its keys as lines of a profile.
func (m *Machine) Keys(user string) string { return keyLines(m.User(UserARN(user))) }

func keyLines(k awstest.Keys) string {
	return "aws_access_key_id = " + k.AccessKeyID + "\naws_secret_access_key = " + k.SecretAccessKey
}

// EnvKeys makes a user, and puts its keys in the environment.
func (m *Machine) EnvKeys(user string) { m.Set(m.User(UserARN(user)).Env()...) }

// Role makes a role that trusts only the given principals, and returns it as
// a line of a profile.
func (m *Machine) Role(name string, trust ...string) string {
	return "role_arn = " + m.AddRole(awstest.Role{ARN: RoleARN(name), Trust: trust}).ARN
}

func (m *Machine) mfaRole(name string) string {
	m.AddRole(awstest.Role{ARN: RoleARN(name), MFASerial: mfaSerial, MFACode: mfaCode})
	return "role_arn = " + RoleARN(name) + "\nmfa_serial = " + mfaSerial
}

// Temporary returns keys for a session of a role.
func (m *Machine) Temporary(role string) awstest.Keys {
	return m.Session(RoleARN(role), "session", time.Hour)
}

// WebToken makes a role for a web identity, and returns the token's file.
func (m *Machine) WebToken(role string) string {
	token := awstest.Secret + "-web-" + role
	m.AddRole(awstest.Role{ARN: RoleARN(role), WebToken: token})
	return m.Write("token-"+role, token)
}

// Process writes a program that prints keys, and returns its path. Each run
// adds a line to the file "runs" in the home directory.
func (m *Machine) Process(name string, k awstest.Keys) string {
	output := map[string]any{"Version": 1, "AccessKeyId": k.AccessKeyID, "SecretAccessKey": k.SecretAccessKey}
	if k.SessionToken != "" {
		output["SessionToken"] = k.SessionToken
	}
	if !k.Expires.IsZero() {
		output["Expiration"] = k.Expires.Format(time.RFC3339)
	}
	text, err := json.Marshal(output)
	m.must(err)
	return m.Write(name, fmt.Sprintf("#!/bin/sh\necho run >>\"$HOME/runs\"\necho '%s'\n", text))
}

// SSO logs in to a permission set, and returns the saved login's path and the
// lines of a profile. Without a session name they are of the legacy form; with
// one they end in the session's section.
func (m *Machine) SSO(permissionSet, session string, ttl time.Duration) (path, lines string) {
	login := m.AddSSOLogin(awstest.SSOLogin{
		StartURL: startURL, Region: "us-east-2", Account: Account, PermissionSet: permissionSet,
		Expires: time.Now().Add(ttl),
	})
	path, err := login.WriteCache(m.Home, session)
	m.must(err)
	lines = "sso_account_id = " + Account + "\nsso_role_name = " + permissionSet + "\n"
	if session != "" {
		lines += "sso_session = " + session + "\n[sso-session " + session + "]\n"
	}
	return path, lines + "sso_start_url = " + startURL + "\nsso_region = us-east-2"
}

// ConsoleLogin does what `aws login` does, and returns the saved login's path
// and the line of a profile.
func (m *Machine) ConsoleLogin(user string, ttl time.Duration) (path, line string) {
	path, err := m.AddConsoleLogin(UserARN(user), ttl).WriteCache(m.Home)
	m.must(err)
	return path, "login_session = " + UserARN(user)
}

// Container serves a role's keys from the container endpoint.
func (m *Machine) Container(role, authorization string) {
	m.SetContainer(awstest.ContainerConfig{Keys: m.Temporary(role), Authorization: authorization})
	m.Set("AWS_CONTAINER_CREDENTIALS_FULL_URI=" + m.ContainerURL())
}

// Instance serves a role's keys from instance metadata.
func (m *Machine) Instance(role string, config awstest.IMDSConfig) {
	config.Keys = m.Temporary(role)
	m.SetIMDS(config)
}

// Command returns a command line for the machine. An empty path means our binary.
func (m *Machine) Command(path string, args ...string) harness.Command {
	return harness.Command{Path: path, Args: args, Env: m.Env(m.Home, m.Vars...), Dir: m.Home, Stdin: m.Stdin}
}

// Run runs our binary. It fails the test if a secret is printed, or if a
// failure prints anything on stdout.
func (m *Machine) Run(args ...string) harness.Result {
	m.T.Helper()
	result := harness.Run(m.T, m.Command("", args...))
	if strings.Contains(result.Stdout+result.Stderr, awstest.Secret) {
		m.T.Errorf("%q printed a secret: %v", args, result)
	}
	if result.Code != 0 && (result.Code != 1 || result.Stdout != "") {
		m.T.Errorf("%q did not fail with code 1 and an empty stdout: %v", args, result)
	}
	return result
}

// Token runs `token`, and returns the ARN that STS vouches for.
func (m *Machine) Token(args ...string) string {
	m.T.Helper()
	result := m.Run(slices.Concat([]string{"token", "-i", ClusterID, "--token-only"}, args)...)
	if result.Code != 0 {
		m.T.Fatalf("token %q: %v", args, result)
	}
	return m.Signer(result.Stdout)
}

// Signer asks STS who signed a token for ClusterID.
func (m *Machine) Signer(token string) string {
	m.T.Helper()
	url, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(token), "k8s-aws-v1."))
	m.must(err)
	req, err := http.NewRequest(http.MethodGet, string(url), nil)
	m.must(err)
	req.Header = http.Header{"X-K8s-Aws-Id": {ClusterID}, "Accept": {"application/json"}}
	resp, err := m.RoundTrip(req)
	m.must(err)
	defer resp.Body.Close()
	var reply struct {
		GetCallerIdentityResponse struct{ GetCallerIdentityResult struct{ Arn string } }
		Error                     struct{ Code string }
	}
	m.must(json.NewDecoder(resp.Body).Decode(&reply))
	if resp.StatusCode != http.StatusOK {
		m.T.Fatalf("STS at %s refused the token: %s", req.Host, reply.Error.Code)
	}
	return reply.GetCallerIdentityResponse.GetCallerIdentityResult.Arn
}

// Short gives the name of the user or role in an ARN from STS. A permission set
// comes out as its own name.
func Short(arn string) string {
	_, name, _ := strings.Cut(strings.TrimSpace(arn), "/")
	name, _, _ = strings.Cut(name, "/")
	return strings.TrimSuffix(strings.TrimPrefix(name, "AWSReservedSSO_"), "_0123456789abcdef")
}

func (m *Machine) must(err error) {
	m.T.Helper()
	if err != nil {
		m.T.Fatal(err)
	}
}
