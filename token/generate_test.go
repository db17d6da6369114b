package token_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/sigv4"
	"github.com/awsiamauthenticator/aws-iam-authenticator/token"
)

func ExampleGenerate() {
	// A real program finds the user's own credentials, with no such set-up.
	defer useExampleProfiles()()

	t, err := token.Generate(context.Background(), token.Options{
		ClusterID: "my-cluster",
		Profile:   "ci",
		Region:    "eu-west-1",
	})
	if err != nil {
		log.Fatal(err)
	}
	header := http.Header{"Authorization": {"Bearer " + t.Value}}

	fmt.Printf("%.18s...\n", header.Get("Authorization"))
	fmt.Println("good for", time.Until(t.Expires).Round(2*time.Minute))
	// Output:
	// Bearer k8s-aws-v1....
	// good for 14m0s
}

func useExampleProfiles() (restore func()) {
	const name = "AWS_SHARED_CREDENTIALS_FILE"
	credentials, config := os.Getenv(name), os.Getenv("AWS_CONFIG_FILE")
	os.Setenv(name, filepath.Join("..", "testdata", "aws", "credentials"))
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	return func() {
		os.Setenv(name, credentials)
		os.Setenv("AWS_CONFIG_FILE", config)
	}
}

func generateURL(t *testing.T, opts token.Options) *url.URL {
	t.Helper()
	made, err := token.Generate(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(made.Value, "k8s-aws-v1."))
	if err != nil {
		t.Fatal(err)
	}
	u, err := url.Parse(string(text))
	if err != nil {
		t.Fatal(err)
	}
	return u
}

// The signature is the one that `aws eks get-token` made from the same input.
func TestGenerateSignsAsTheAWSCLIDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aws := awstest.New()
		aws.Setenv(t, "AWS_ACCESS_KEY_ID=ENVK", "AWS_SECRET_ACCESS_KEY=s")
		time.Sleep(time.Until(time.Date(2026, 12, 25, 17, 5, 27, 0, time.UTC)))
		const want = "https://sts.us-west-2.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15" +
			"&X-Amz-Algorithm=AWS4-HMAC-SHA256" +
			"&X-Amz-Credential=ENVK%2F20261225%2Fus-west-2%2Fsts%2Faws4_request" +
			"&X-Amz-Date=20261225T170527Z&X-Amz-Expires=60" +
			"&X-Amz-SignedHeaders=host%3Bx-k8s-aws-id" +
			"&X-Amz-Signature=43b3e2fbb62aa2f5a5caeaa3debe67352fb3a9a91f90f581ef4ccb6ced43d20d"
		got := generateURL(t, token.Options{ClusterID: "c", Region: "us-west-2", Transport: aws})
		if got.String() != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

func TestGenerateInEveryPartition(t *testing.T) {
	for partition, host := range map[string]string{
		"aws":        "sts.eu-west-1.amazonaws.com",
		"aws-us-gov": "sts.us-gov-west-1.amazonaws.com",
		"aws-cn":     "sts.cn-north-1.amazonaws.com.cn",
		"aws-eusc":   "sts.eusc-de-east-1.amazonaws.eu",
		"aws-iso":    "sts.us-iso-east-1.c2s.ic.gov",
		"aws-iso-b":  "sts.us-isob-east-1.sc2s.sgov.gov",
		"aws-iso-e":  "sts.eu-isoe-west-1.cloud.adc-e.uk",
		"aws-iso-f":  "sts.us-isof-south-1.csp.hci.ic.gov",
	} {
		aws := awstest.New()
		aws.Setenv(t, aws.User("arn:"+partition+":iam::111122223333:user/dev").Env()...)
		role := aws.AddRole(awstest.Role{ARN: "arn:" + partition + ":iam::111122223333:role/admin"})
		u := generateURL(t,
			token.Options{ClusterID: "c", Region: strings.Split(host, ".")[1], RoleARN: role.ARN, Transport: aws})
		resp, err := aws.RoundTrip(&http.Request{
			Method: http.MethodGet,
			URL:    u,
			Host:   u.Host,
			Header: http.Header{"X-K8s-Aws-Id": {"c"}},
		})
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		called := aws.Requests("AssumeRole")[0].Host
		if u.Host != host || called != host || resp.StatusCode != http.StatusOK {
			t.Errorf("%s: called %s, and %s answered the token with %d", partition, called, u.Host, resp.StatusCode)
		}
	}
}

func TestGenerateUsesAnEndpointOverride(t *testing.T) {
	aws := awstest.New()
	aws.Setenv(t, "AWS_ACCESS_KEY_ID=AKIA1", "AWS_SECRET_ACCESS_KEY=s", "AWS_ENDPOINT_URL_STS=http://localhost:4566")
	u := generateURL(t, token.Options{ClusterID: "c", Region: "eu-west-1", Transport: aws})
	if !strings.HasPrefix(u.String(), "http://localhost:4566/?") ||
		!strings.Contains(u.Query().Get("X-Amz-Credential"), "/eu-west-1/sts/") {
		t.Errorf("got %s", u)
	}
}

func TestGeneratedTokenEndsBeforeItsCredentials(t *testing.T) {
	for left, want := range map[time.Duration]time.Duration{
		time.Hour:        14 * time.Minute,
		15 * time.Minute: 14 * time.Minute,
		5 * time.Minute:  270 * time.Second,
		20 * time.Second: 10 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			aws := awstest.New()
			keys := aws.Session("arn:aws:iam::111122223333:role/task", "s1", left)
			aws.SetContainer(awstest.ContainerConfig{Keys: keys})
			for _, vars := range [][]string{
				{"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + aws.ContainerURL()},
				append(keys.Env(), "AWS_CREDENTIAL_EXPIRATION="+keys.Expires.Format(time.RFC3339)),
			} {
				aws.Setenv(t, vars...)
				made, err := token.Generate(t.Context(),
					token.Options{ClusterID: "c", Region: "eu-west-1", Transport: aws})
				if got := time.Until(made.Expires); err != nil || got != want {
					t.Errorf("with keys for %v: a token for %v, %v; want %v", left, got, err, want)
				}
			}
		})
	}
}

func TestGenerateRefusesBadOptions(t *testing.T) {
	aws := awstest.New()
	aws.Setenv(t, "AWS_ACCESS_KEY_ID=AKIA1", "AWS_SECRET_ACCESS_KEY=s")
	for want, opts := range map[string]token.Options{
		"cluster ID is required": {},
		"control character":      {ClusterID: "c\r"},
		"choose one":             {ClusterID: "c", SessionName: "jo", ForwardSessionName: true},
		"not the name":           {ClusterID: "c", Region: "localhost/"},
	} {
		opts.Transport = aws
		_, err := token.Generate(t.Context(), opts)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func BenchmarkGenerate(b *testing.B) {
	const role = "arn:aws:iam::111122223333:role/admin"
	for name, opts := range map[string]token.Options{"static keys": {}, "warm cache": {RoleARN: role, Cache: true}} {
		b.Run(name, func(b *testing.B) {
			aws := awstest.New()
			aws.AddRole(awstest.Role{ARN: role})
			aws.Setenv(b, aws.User("arn:aws:iam::111122223333:user/dev").Env()...)
			opts.ClusterID, opts.Region, opts.Transport = "c", "eu-west-1", aws
			for b.Loop() {
				if _, err := token.Generate(b.Context(), opts); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestGivenCredentialsReplaceTheChain(t *testing.T) {
	const role = "arn:aws:iam::111122223333:role/admin"
	aws := awstest.New()
	aws.AddRole(awstest.Role{ARN: role})
	given := aws.User("arn:aws:iam::111122223333:user/given")
	// Any run that reads this file fails.
	damaged := filepath.Join(t.TempDir(), "damaged")
	if err := os.WriteFile(damaged, []byte{0}, 0o600); err != nil {
		t.Fatal(err)
	}
	others := aws.User("arn:aws:iam::111122223333:user/env").Env()
	home := aws.Setenv(t,
		append(others, "AWS_PROFILE=gone", "AWS_CONFIG_FILE="+damaged, "AWS_SHARED_CREDENTIALS_FILE="+damaged)...)
	opts := token.Options{
		ClusterID: "c",
		Region:    "eu-west-1",
		Cache:     true,
		Transport: aws,
		Credentials: func(context.Context) (sigv4.Credentials, error) {
			return sigv4.Credentials{AccessKeyID: given.AccessKeyID, SecretAccessKey: given.SecretAccessKey}, nil
		},
	}
	signer := func() string {
		id, _, _ := strings.Cut(generateURL(t, opts).Query().Get("X-Amz-Credential"), "/")
		keys, _ := aws.Lookup(id)
		return keys.ARN
	}
	got := signer()
	if got != given.ARN || aws.Calls("") != 0 {
		t.Errorf("signed by %s after %d calls", got, aws.Calls(""))
	}

	opts.RoleARN = role
	got = signer()
	if !strings.Contains(got, "assumed-role/admin/") || aws.Requests()[0].AccessKeyID != given.AccessKeyID {
		t.Errorf("with a role: signed by %s, assumed with %s", got, aws.Requests()[0].AccessKeyID)
	}
	files, _ := os.ReadDir(home)
	if len(files) > 0 {
		t.Errorf("the home directory holds %v", files)
	}

	opts.Region = ""
	_, err := token.Generate(t.Context(), opts)
	if !strings.Contains(fmt.Sprint(err), damaged) {
		t.Errorf("without a region the files were not read: %v", err)
	}
}

func TestGivenCredentialsThatAreNoGood(t *testing.T) {
	aws := awstest.New()
	aws.Setenv(t, aws.User("arn:aws:iam::111122223333:user/env").Env()...)
	for want, keys := range map[string]sigv4.Credentials{
		"lacks an access key": {AccessKeyID: "AKIA1"},
		"expired at":          {AccessKeyID: "ASIA1", SecretAccessKey: "s", Expires: time.Now().Add(-time.Minute)},
	} {
		opts := token.Options{ClusterID: "c", Region: "eu-west-1", Transport: aws}
		opts.Credentials = func(context.Context) (sigv4.Credentials, error) { return keys, nil }
		_, err := token.Generate(t.Context(), opts)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func ExampleToken_ExecCredential() {
	t := token.Token{Value: "k8s-aws-v1.aHR0", Expires: time.Date(2030, 1, 1, 12, 14, 0, 0, time.UTC)}
	line, err := t.ExecCredential("client.authentication.k8s.io/v1")
	if err != nil {
		log.Fatal(err)
	}
	var indented bytes.Buffer
	json.Indent(&indented, line, "", "  ")
	fmt.Print(&indented)
	// Output:
	// {
	//   "kind": "ExecCredential",
	//   "apiVersion": "client.authentication.k8s.io/v1",
	//   "spec": {
	//     "interactive": false
	//   },
	//   "status": {
	//     "expirationTimestamp": "2030-01-01T12:14:00Z",
	//     "token": "k8s-aws-v1.aHR0"
	//   }
	// }
}

func TestEmptyTokenIsNoExecCredential(t *testing.T) {
	line, err := token.Token{}.ExecCredential("")
	if err == nil {
		t.Errorf("got %s", line)
	}
}
