package awstest

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestLoginMatchesTheAWSCLI(t *testing.T) {
	login := Login{
		Keys: Keys{AccessKeyID: "ENVK", SecretAccessKey: "s"}, ClusterID: "c",
		Host: "sts.us-west-2.amazonaws.com", Time: time.Date(2026, 12, 25, 17, 5, 27, 0, time.UTC),
	}
	const want = "&X-Amz-Signature=43b3e2fbb62aa2f5a5caeaa3debe67352fb3a9a91f90f581ef4ccb6ced43d20d"
	if got := login.URL(); !strings.HasSuffix(got, want) {
		t.Errorf("URL = %s, want it to end in %s", got, want)
	}
}

func TestSigV4Suite(t *testing.T) {
	dir := os.Getenv("SUITES_DIR")
	if dir == "" {
		t.Skip("SUITES_DIR is not set")
	}
	data, err := os.ReadFile(filepath.Join(dir, "sigv4.json"))
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		Name    string
		Context struct {
			Normalize   bool
			OmitToken   bool `json:"omit_session_token"`
			Credentials struct {
				Secret string `json:"secret_access_key"`
			}
		}
		Header string `json:"header-signed-request"`
		Query  string `json:"query-signed-request"`
	}
	err = json.Unmarshal(data, &cases)
	if err != nil || len(cases) == 0 {
		t.Fatalf("%d cases, %v", len(cases), err)
	}
	for _, c := range cases {
		requests := []string{c.Header, c.Query}
		switch {
		case !c.Context.Normalize:
			t.Logf("%s left out: only S3 keeps paths as they are", c.Name)
			continue
		case c.Context.OmitToken:
			t.Logf("%s left out as a query: STS wants the session token signed", c.Name)
			requests = requests[:1]
		}
		for _, text := range requests {
			r := parseSuiteRequest(text)
			s := parseSignature(r.Header, r.URL.Query())
			if got := s.compute(c.Context.Credentials.Secret, canonicalRequest(r, s.headers)); got != s.value {
				t.Errorf("%s: signature %s, want %s", c.Name, got, s.value)
			}
		}
	}
}

// parseSuiteRequest is lenient where net/http is not: paths hold raw spaces.
func parseSuiteRequest(text string) *Request {
	head, body, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(strings.ReplaceAll(head, "\n ", " "), "\n")
	method, target, _ := strings.Cut(strings.TrimSuffix(lines[0], " HTTP/1.1"), " ")
	path, query, _ := strings.Cut(target, "?")
	r := &Request{Method: method, URL: url.URL{Path: path, RawQuery: query}, Header: http.Header{}, Body: []byte(body)}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ":")
		r.Header.Add(name, value)
	}
	r.Host = r.Header.Get("Host")
	return r
}

func TestEveryPartitionAnswers(t *testing.T) {
	a := New()
	for host, partition := range map[string]string{
		"sts.amazonaws.com":                           "aws",
		"sts.eu-west-1.amazonaws.com":                 "aws",
		"sts-fips.us-east-2.api.aws":                  "aws",
		"sts.us-gov-west-1.amazonaws.com":             "aws-us-gov",
		"sts.cn-north-1.amazonaws.com.cn":             "aws-cn",
		"sts.cn-north-1.api.amazonwebservices.com.cn": "aws-cn",
		"sts.eusc-de-east-1.amazonaws.eu":             "aws-eusc",
		"sts.us-iso-east-1.c2s.ic.gov":                "aws-iso",
		"sts.us-isob-east-1.sc2s.sgov.gov":            "aws-iso-b",
		"sts.eu-isoe-west-1.cloud.adc-e.uk":           "aws-iso-e",
		"sts-fips.us-isof-south-1.api.aws.hci.ic.gov": "aws-iso-f",
	} {
		keys := a.User("arn:" + partition + ":iam::111122223333:user/admin")
		status, body := verify(t, a, Login{Keys: keys, ClusterID: "c", Host: host}.URL())
		expect(t, status, body, 200, `"Arn":"`+keys.ARN+`"`)
	}
	for _, host := range []string{"sts.s3.amazonaws.com", "sts.cn-north-1.amazonaws.com", "example.com"} {
		_, err := a.RoundTrip(newRequest("GET", "https://"+host+"/", ""))
		if err == nil {
			t.Errorf("%s answered", host)
		}
	}
	const private = "vpce-1.sts.eu-west-1.vpce.amazonaws.com"
	a.AddHost(private, STS, "eu-west-1")
	status, body := verify(t, a, Login{Keys: a.User(admin), ClusterID: "c", Host: private, Region: "eu-west-1"}.URL())
	expect(t, status, body, 200, admin)
}

func TestSignatureChecks(t *testing.T) {
	a := New()
	for _, c := range []struct {
		name   string
		change func(*Login)
		status int
		want   string
	}{
		{name: "good", change: func(*Login) {}, status: 200, want: "assumed-role/deploy/ci"},
		{
			name:   "14 minutes old",
			change: func(l *Login) { l.Time = time.Now().Add(-14 * time.Minute) },
			status: 200,
			want:   "assumed-role",
		},
		{
			name:   "16 minutes old",
			change: func(l *Login) { l.Time = time.Now().Add(-16 * time.Minute) },
			status: 403,
			want:   "Signature expired",
		},
		{
			name:   "20 minutes ahead",
			change: func(l *Login) { l.Time = time.Now().Add(20 * time.Minute) },
			status: 403,
			want:   "not yet current",
		},
		{
			name:   "other cluster echoes the session token",
			change: func(l *Login) { l.ClusterID = "other" },
			status: 403,
			want:   Secret,
		},
		{
			name:   "wrong secret",
			change: func(l *Login) { l.Keys.SecretAccessKey = "x" },
			status: 403,
			want:   "SignatureDoesNotMatch",
		},
		{
			name:   "revoked",
			change: func(l *Login) { a.Revoke(l.Keys.AccessKeyID) },
			status: 403,
			want:   "InvalidClientTokenId",
		},
		{
			name:   "no session token",
			change: func(l *Login) { l.Keys.SessionToken = "" },
			status: 403,
			want:   "InvalidClientTokenId",
		},
		{
			name:   "other partition",
			change: func(l *Login) { l.Host = "sts.us-gov-west-1.amazonaws.com" },
			status: 403,
			want:   "InvalidClientTokenId",
		},
		{name: "other region", change: func(l *Login) { l.Region = "eu-west-1" }, status: 403, want: "valid region"},
		{
			name:   "expired keys",
			change: func(l *Login) { l.Keys = a.Session(deploy, "ci", -time.Second) },
			status: 403,
			want:   "ExpiredToken",
		},
		{
			name:   "other service",
			change: editing("X-Amz-Credential", "/sts/", "/ec2/"),
			status: 403,
			want:   "correct service",
		},
		{
			name:   "other day",
			change: editing("X-Amz-Credential", "/2", "/1"),
			status: 403,
			want:   "Date in Credential scope",
		},
		{
			name:   "host unsigned",
			change: editing("X-Amz-SignedHeaders", "host;", ""),
			status: 400,
			want:   "IncompleteSignature",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			login := Login{Keys: a.Session(deploy, "ci", time.Hour), ClusterID: "c"}
			c.change(&login)
			status, body := verify(t, a, login.URL())
			expect(t, status, body, c.status, c.want)
		})
	}
}

func editing(name, old, new string) func(*Login) {
	return func(l *Login) {
		l.Edit = func(q url.Values) { q.Set(name, strings.Replace(q.Get(name), old, new, 1)) }
	}
}

func TestTokensAreDistinct(t *testing.T) {
	seen := map[string]bool{}
	for _, token := range (Login{Keys: New().User(admin), ClusterID: "c"}).Tokens(2000) {
		seen[token] = true
	}
	if len(seen) != 2000 {
		t.Errorf("%d distinct tokens, want 2000", len(seen))
	}
}

func BenchmarkGetCallerIdentity(b *testing.B) {
	a := New()
	a.Record(false)
	presigned := Login{Keys: a.Session(deploy, "ci", time.Hour), ClusterID: "c"}.URL()
	for b.Loop() {
		status, body := verify(b, a, presigned)
		if status != 200 {
			b.Fatal(body)
		}
	}
}
