package sigv4_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/sigv4"
)

// The signature is the one that the AWS CLI makes for these inputs.
func ExamplePresign() {
	req, _ := http.NewRequest("GET",
		"https://sts.us-west-2.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15", nil)
	req.Header.Set("x-k8s-aws-id", "c")
	keys := sigv4.Credentials{AccessKeyID: "ENVK", SecretAccessKey: "s"}
	now := time.Date(2026, 12, 25, 17, 5, 27, 0, time.UTC)

	u := sigv4.Presign(req, nil, keys, "sts", "us-west-2", now, time.Minute)
	fmt.Println(u.Query().Get("X-Amz-Signature"))
	// Output: 43b3e2fbb62aa2f5a5caeaa3debe67352fb3a9a91f90f581ef4ccb6ced43d20d
}

func TestSigningAgainGivesTheSameHeaders(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.FixedZone("east", 9*3600))
	keys := sigv4.Credentials{AccessKeyID: "AKID", SecretAccessKey: "secret"}
	fresh, _ := http.NewRequest("POST", "https://sts.amazonaws.com", nil)
	retried := fresh.Clone(t.Context())
	sigv4.Sign(retried, nil, sigv4.Credentials{AccessKeyID: "OLD", SessionToken: "old"}, "sts", "us-east-1",
		now.Add(-time.Hour))
	for _, req := range []*http.Request{fresh, retried} {
		sigv4.Sign(req, nil, keys, "sts", "us-east-1", now)
	}
	if got, want := fmt.Sprint(retried.Header), fmt.Sprint(fresh.Header); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := fresh.Header.Get("X-Amz-Date"); got != "20260101T180405Z" {
		t.Errorf("X-Amz-Date = %s, want it in UTC", got)
	}
}

func TestPrintingKeysShowsNoSecret(t *testing.T) {
	keys := sigv4.Credentials{AccessKeyID: "AKID", SecretAccessKey: "secret", SessionToken: "token"}
	if got := fmt.Sprintf("%v %+v", keys, &keys); got != "AKID AKID" {
		t.Errorf("printed %q", got)
	}
}

type suiteCase struct {
	Name    string
	Request string
	Context struct {
		Credentials struct {
			AccessKeyID     string `json:"access_key_id"`
			SecretAccessKey string `json:"secret_access_key"`
			Token           string
		}
		Expiration       int `json:"expiration_in_seconds"`
		Normalize        bool
		Region, Service  string
		SignBody         bool `json:"sign_body"`
		OmitSessionToken bool `json:"omit_session_token"`
		Timestamp        time.Time
	}
	HeaderSignature string `json:"header-signature"`
	QuerySignature  string `json:"query-signature"`
}

// request reads the case's HTTP text, which is looser than net/http accepts.
func (c suiteCase) request() (*http.Request, []byte) {
	head, body, _ := strings.Cut(c.Request, "\n\n")
	lines := strings.Split(strings.TrimSuffix(strings.ReplaceAll(head, "\n ", " "), "\n"), "\n")
	method, target, _ := strings.Cut(strings.TrimSuffix(lines[0], " HTTP/1.1"), " ")
	path, query, _ := strings.Cut(target, "?")
	req := &http.Request{Method: method, Header: http.Header{}, URL: &url.URL{Path: path, RawQuery: query}}
	if !strings.HasPrefix(path, "//") {
		req.URL.Opaque = path // the suite sends spaces and UTF-8 unescaped
	}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ":")
		req.Header.Add(name, value)
	}
	req.Host = req.Header.Get("Host")
	return req, []byte(body)
}

func TestAWSSigningSuite(t *testing.T) {
	dir := os.Getenv("SUITES_DIR")
	if dir == "" {
		t.Skip("SUITES_DIR does not name a folder with sigv4.json, AWS's signing suite")
	}
	data, err := os.ReadFile(filepath.Join(dir, "sigv4.json"))
	if err != nil {
		t.Fatal(err)
	}
	var cases []suiteCase
	err = json.Unmarshal(data, &cases)
	if err != nil || len(cases) == 0 {
		t.Fatalf("%d cases, error %v", len(cases), err)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			in := c.Context
			if !in.Normalize {
				t.Skip("only S3 signs paths that are not normalised")
			}
			keys := sigv4.Credentials{
				AccessKeyID:     in.Credentials.AccessKeyID,
				SecretAccessKey: in.Credentials.SecretAccessKey,
			}
			if !in.OmitSessionToken {
				keys.SessionToken = in.Credentials.Token
			}
			req, body := c.request()
			u := sigv4.Presign(req, body, keys, in.Service, in.Region, in.Timestamp,
				time.Duration(in.Expiration)*time.Second)
			if got := u.Query().Get("X-Amz-Signature"); got != c.QuerySignature {
				t.Errorf("query signature = %s, want %s", got, c.QuerySignature)
			}
			if in.SignBody {
				req.Header.Set("X-Amz-Content-Sha256", fmt.Sprintf("%x", sha256.Sum256(body)))
			}
			sigv4.Sign(req, body, keys, in.Service, in.Region, in.Timestamp)
			if got := req.Header.Get("Authorization"); !strings.HasSuffix(got, ", Signature="+c.HeaderSignature) {
				t.Errorf("Authorization = %s, want the signature %s", got, c.HeaderSignature)
			}
		})
	}
}
