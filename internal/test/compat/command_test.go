//go:build e2e

package compat

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/kubetest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

// A commandCase runs one command line, with the keys of user/Alice in the
// environment. The line may begin with NAME=VALUE settings. Its summary is the
// exit code if that is not 0, and else what the table's function makes of it.
type commandCase struct {
	line string
	with with
	verdict
}

// with is what a commandCase needs besides its line.
type with struct {
	config  string // config.yaml
	aws     string // ~/.aws/config; the profile "base" has the keys of user/Bob
	stdin   string
	caller  string // in place of user/Alice, or gone for none; see side.keys
	awsAuth map[string]string
	runs    int // how often the command runs, if not once
	before  func(*side)
	after   func(*ran) string // in place of the table's function
}

// ran is a side whose command has run.
type ran struct {
	*side
	harness.Result
	api *cluster
}

var commandTables = []struct {
	name  string
	cases []commandCase
	sum   func(*ran) string
}{
	{name: "token", cases: tokenCases, sum: (*ran).token},
	{name: "verify", cases: verifyCases, sum: (*ran).verified},
	{name: "init", cases: initCases, sum: (*ran).files},
	{name: "add", cases: addCases, sum: (*ran).edited},
	{name: "other", cases: otherCases, sum: (*ran).shape},
}

func TestCommands(t *testing.T) {
	for _, table := range commandTables {
		for _, c := range table.cases {
			compare(t, table.name+"/"+c.line, c.verdict, func(s *side) string {
				r := c.run(s)
				switch {
				case c.with.after != nil:
					return c.with.after(r)
				case r.Code != 0:
					return fmt.Sprint("exit ", r.Code)
				}
				return table.sum(r)
			})
		}
	}
}

func (c commandCase) run(s *side) *ran {
	r := &ran{side: s, api: s.cluster()}
	s.aws.AddRole(awstest.Role{ARN: iam + ":role/Admin"})
	s.aws.AddRole(awstest.Role{ARN: iam + ":role/Other"})
	s.aws.AddRole(awstest.Role{ARN: iam + ":role/Vendor", ExternalID: "x-1"})
	s.aws.AddRole(awstest.Role{ARN: iam + ":role/Guarded", MFASerial: iam + ":mfa/bob", MFACode: "123456"})
	s.aws.AddRole(awstest.Role{ARN: iam + ":role/Pod", WebToken: "web-token"})
	s.aws.AddKeys(awstest.Keys{AccessKeyID: "AKIABOB", SecretAccessKey: awstest.Secret, ARN: iam + ":user/Bob"})
	s.write(".aws/credentials", "[base]\naws_access_key_id = AKIABOB\naws_secret_access_key = "+awstest.Secret+"\n")
	s.write(".aws/config", c.with.aws)
	s.write("config.yaml", c.with.config)
	if c.with.awsAuth != nil {
		data := map[string]string{}
		for key, text := range c.with.awsAuth {
			data[key] = expand(text)
		}
		r.api.PutAWSAuth(data)
	}
	var env []string
	line := strings.ReplaceAll(c.line, "$API", r.api.url)
	if c.with.caller != gone {
		keys := s.keys(expand(cmp.Or(c.with.caller, "user/Alice")))
		env, line = keys.Env(), strings.ReplaceAll(line, "$TOKEN", mint(keys))
	}
	if c.with.before != nil {
		c.with.before(s)
	}
	args := words(line)
	for len(args) > 0 && args[0][0] != '-' && strings.Contains(args[0], "=") {
		env, args = append(env, args[0]), args[1:]
	}
	for range max(c.with.runs, 1) {
		r.Result = harness.Run(s, harness.Command{
			Path:  s.path(false),
			Args:  args,
			Env:   s.aws.Env(s.dir, env...),
			Dir:   s.dir,
			Stdin: c.with.stdin,
		})
	}
	s.output = r.Result.String()
	return r
}

var (
	tokenText  = regexp.MustCompile(`k8s-aws-v1\.[\w-]+`)
	timestamp  = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z`)
	madeUpName = regexp.MustCompile(`/(aws-go-sdk-)?\d{10,}$`)
)

// token has the other binary verify the token, and gives the caller and the host.
func (r *ran) token() string {
	token := tokenText.FindString(r.Stdout)
	if token == "" {
		return r.shape()
	}
	r.note("%s", timestamp.ReplaceAllString(strings.Replace(r.Stdout, token, "TOKEN", 1), "TIME"))
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, "k8s-aws-v1."))
	r.must(err)
	u, err := url.Parse(string(text))
	r.must(err)
	query := u.Query()
	for _, name := range []string{"X-Amz-Credential", "X-Amz-Date", "X-Amz-Security-Token", "X-Amz-Signature"} {
		if query.Has(name) {
			query.Set(name, "any")
		}
	}
	r.note("%s", query.Encode())
	var assumed []string
	for _, call := range r.aws.Requests("AssumeRole") {
		assumed = append(assumed, fmt.Sprint(call.Host, call.Params["RoleArn"], call.Params["ExternalId"]))
	}
	r.note("%q", slices.Compact(assumed)) // the original asks twice
	args := []string{"verify", "-i", "test", "-o", "json", "-t", token}
	if strings.HasSuffix(u.Host, ".cn") {
		args = append(args, "--partition", "aws-cn")
	}
	verified := harness.Run(r, harness.Command{Path: r.path(true), Args: args, Env: r.aws.Env(r.dir)})
	var id struct{ ARN string }
	if json.Unmarshal([]byte(verified.Stdout), &id) != nil {
		r.output += verified.String()
		return "refused"
	}
	caller := madeUpName.ReplaceAllString(id.ARN[strings.LastIndexByte(id.ARN, ':')+1:], "/N")
	return strings.TrimPrefix(caller, "assumed-role/") + " at " + strings.TrimSuffix(u.Host, ".amazonaws.com")
}

// lifetime gives the minutes, to the nearest five, that kubectl may keep the token.
func (r *ran) lifetime() string {
	expires, err := time.Parse(time.RFC3339, timestamp.FindString(r.Stdout))
	r.must(err)
	return fmt.Sprint(time.Until(expires).Round(5*time.Minute).Minutes(), " minutes")
}

func calls(action string) func(*ran) string {
	return func(r *ran) string { return fmt.Sprint("exit ", r.Code, ", calls: ", r.aws.Calls(action)) }
}

// streams names those that have output.
func (r *ran) streams() string {
	var names []string
	if r.Stdout != "" {
		names = append(names, "stdout")
	}
	if r.Stderr != "" {
		names = append(names, "stderr")
	}
	return strings.Join(names, " ")
}

func (r *ran) verified() string {
	r.note("%s", r.Stdout)
	return "ok"
}

// shape names the keys of JSON or YAML output, or else says whether there is any.
func (r *ran) shape() string {
	var keys []string
	docs, err := yaml.Parse([]byte(r.Stdout))
	if err == nil && len(docs) == 1 && strings.Contains(strings.ToLower(r.Stdout), "version") {
		for key := range docs[0].Pairs() {
			keys = append(keys, key.Value)
		}
	}
	switch {
	case keys != nil:
		return slices.Max(keys)
	case strings.Contains(r.Stdout, "Usage:"):
		return "help"
	case r.Stdout != "":
		return "text"
	}
	return "nothing"
}

// files names what init wrote, and notes what the certificate and kubeconfig say.
func (r *ran) files() string {
	var names []string
	r.must(fs.WalkDir(os.DirFS(r.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".pem") && !strings.HasSuffix(name, ".kubeconfig") {
			return err
		}
		names = append(names, strings.TrimPrefix(name, "aws-iam-authenticator"))
		r.noteState(name)
		return nil
	}))
	return strings.Join(names, " ")
}

func (s *side) noteState(name string) {
	path := filepath.Join(s.dir, name)
	data, err := os.ReadFile(path)
	s.must(err)
	info, err := os.Stat(path)
	s.must(err)
	switch {
	case strings.HasSuffix(name, "key.pem"):
		s.note("%s %v", name, info.Mode())
	case strings.HasSuffix(name, "cert.pem"):
		cert := s.certificate(data)
		slices.SortFunc(cert.IPAddresses, slices.Compare)
		s.note("%s %v %v CA: %v, years: %d", name, cert.DNSNames, cert.IPAddresses, cert.IsCA,
			(cert.NotAfter.Year()-cert.NotBefore.Year()+5)/10*10)
	default:
		docs, err := yaml.Parse(data)
		s.must(err)
		cluster := docs[0].Get("clusters").Items[0].Get("cluster")
		pinned, err := base64.StdEncoding.DecodeString(cluster.Get("certificate-authority-data").Text())
		s.must(err)
		s.note("%s %s %v", name, cluster.Get("server").Text(), s.certificate(pinned).DNSNames)
	}
}

func (s *side) certificate(text []byte) *x509.Certificate {
	block, _ := pem.Decode(text)
	if block == nil {
		s.Fatalf("%q is not PEM", text)
	}
	cert, err := x509.ParseCertificate(block.Bytes)
	s.must(err)
	return cert
}

// edited gives the usernames in aws-auth, and notes the rules.
func (r *ran) edited() string {
	var names []string
	for _, key := range []string{"mapRoles", "mapUsers"} {
		var rules []struct {
			RoleARN, UserARN, Username string
			Groups                     []string
			SSO                        struct{ PermissionSetName, AccountID, Partition string }
		}
		r.must(yaml.Unmarshal([]byte(r.api.Field(kubetest.ConfigMaps, "aws-auth", "data", key)), &rules))
		for _, rule := range rules {
			names = append(names, rule.Username)
			r.note("%s %q", key, rule)
		}
	}
	return cmp.Or(strings.Join(names, " "), "no rules")
}

// mint gives a token that is good for the cluster "test".
func mint(keys awstest.Keys) string {
	login := awstest.Login{Keys: keys, ClusterID: "test"}
	if strings.HasPrefix(keys.ARN, "arn:aws-cn:") {
		login.Host = "sts.cn-north-1.amazonaws.com.cn"
	}
	return login.Token()
}
