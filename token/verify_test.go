package token_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/token"
)

const (
	adminRole = "arn:aws:iam::111122223333:role/Admin"
	eastHost  = "sts.us-east-1.amazonaws.com"
)

func ExampleVerifier() {
	aws := awstest.New() // stands in for AWS
	bearer := awstest.Login{Keys: aws.Session(adminRole, "deploy", time.Hour), ClusterID: "prod"}.Token()

	verifier, err := token.NewVerifier(token.VerifierConfig{ClusterID: "prod", Transport: aws})
	if err != nil {
		panic(err)
	}
	id, err := verifier.Verify(context.Background(), bearer)
	fmt.Println(id.CanonicalARN, id.SessionName, err)

	_, err = verifier.Verify(context.Background(), "some.other.token")
	fmt.Println(errors.Is(err, token.ErrNoPrefix))
	// Output:
	// arn:aws:iam::111122223333:role/Admin deploy <nil>
	// true
}

// newVerifier returns a verifier for the cluster c, and a good login.
func newVerifier(t testing.TB, c token.VerifierConfig) (*token.Verifier, *awstest.AWS, awstest.Login) {
	t.Helper()
	aws := awstest.New()
	c.ClusterID, c.Transport = "c", aws
	v, err := token.NewVerifier(c)
	if err != nil {
		t.Fatal(err)
	}
	return v, aws, awstest.Login{Keys: aws.Session(adminRole, "al@x", time.Hour), ClusterID: "c"}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %q with %q", err, kind, text)
	}
	for _, secret := range []string{awstest.Secret, "X-Amz-Signature=", "ASIA", "111122223333"} {
		if strings.Contains(err.Error(), secret) || len(err.Error()) > 500 {
			t.Errorf("the error is too long or shows %s: %v", secret, err)
		}
	}
}

func TestVerifyRefusesWithoutAsking(t *testing.T) {
	v, aws, login := newVerifier(t, token.VerifierConfig{})
	good := login.URL()
	replace := func(old, new string) string { return awstest.EncodeToken(strings.Replace(good, old, new, 1)) }
	edit := func(edit func(url.Values)) string { l := login; l.Edit = edit; return l.Token() }
	set := func(name, value string) string { return edit(func(q url.Values) { q.Set(name, value) }) }
	signedIn := func(d time.Duration) string { l := login; l.Time = time.Now().Add(d); return l.Token() }
	day := time.Now().UTC().Format("20060102")

	type refusal struct{ name, token, want string }
	cases := []refusal{
		{"empty", "k8s-aws-v1.", "https://"},
		{"not base64url", "k8s-aws-v1.a+/b", "base64url"},
		{"line break", login.Token()[:40] + "\n" + login.Token()[40:], "base64url"},
		{"too much padding", login.Token() + "====", "base64url"},
		{"too large", set("X-Amz-Security-Token", strings.Repeat("A", 12<<10)), "16 KiB"},
		{"http", replace("https:", "http:"), "https://"},
		{"user", replace("//", "//u@"), "no user or port"},
		{"host as user", replace(".com/", ".com@example.com/"), "no user or port"},
		{"backslash", replace(".com/", `.com\.example.com/`), "host name"},
		{"port", replace(".com/", ".com:443/"), "no user or port"},
		{"upper-case host", replace("//sts", "//STS"), "lower-case"},
		{"fragment", awstest.EncodeToken(good + "#"), "fragment"},
		{"path", replace("/?", "/x?"), "path"},
		{"double slash", replace("/?", "//?"), "path"},
		{"no path", replace("/?", "?"), "path"},
		{"unknown parameter", set("RoleArn", "x"), `"RoleArn" is not allowed`},
		{"secret as a name", set(login.Keys.SessionToken, "x"), "not allowed"},
		{"other letter case", replace("Action=", "action="), "not allowed"},
		{"escaped name", replace("Action=", "%41ction="), "not allowed"},
		{"empty pair", replace("&", "&&"), "not allowed"},
		{"no value", replace("X-Amz-Expires=60", "X-Amz-Expires"), "malformed"},
		{"bad escape", replace("X-Amz-Security-Token=", "X-Amz-Security-Token=%zz"), "malformed"},
		{"bare semicolon", replace("%3B", ";"), "malformed"},
		{"control character", set("X-Amz-Security-Token", "a\r\nb"), "malformed"},
		{"action", set("Action", "AssumeRole"), "Action"},
		{"version", set("Version", "2011-06-16"), "Version"},
		{"algorithm", set("X-Amz-Algorithm", "AWS4-ECDSA-P256-SHA256"), "X-Amz-Algorithm"},
		{"date", set("X-Amz-Date", day), "X-Amz-Date"},
		{"date with a fraction", set("X-Amz-Date", day+"T000000.5Z"), "X-Amz-Date"},
		{"old", signedIn(-15*time.Minute - time.Second), "expired"},
		{"early", signedIn(20 * time.Minute), "ahead"},
		{"cluster ID unsigned", set("X-Amz-SignedHeaders", "host"), "x-k8s-aws-id"},
		{"similar header", set("X-Amz-SignedHeaders", "host;x-k8s-aws-id2"), "x-k8s-aws-id"},
		{"host unsigned", set("X-Amz-SignedHeaders", "x-k8s-aws-id"), "header host"},
		{"empty header name", set("X-Amz-SignedHeaders", "host;;x-k8s-aws-id"), "X-Amz-SignedHeaders"},
		{"short signature", awstest.EncodeToken(good[:len(good)-1]), "X-Amz-Signature"},
		{"signature not hex", awstest.EncodeToken(good[:len(good)-1] + "g"), "X-Amz-Signature"},
	}
	for _, value := range []string{"901", "-1", "+60", "1e2", "", "65596"} {
		cases = append(cases, refusal{"expires " + value, set("X-Amz-Expires", value), "0 to 900"})
	}
	for _, value := range []string{"K", "/DAY/us-east-1/sts/aws4_request", "K/20000101/us-east-1/sts/aws4_request",
		"K/DAY//sts/aws4_request", "K/DAY/us-east-1/s3/aws4_request", "K/DAY/us-east-1/sts/aws4_request/x", `K"/DAY/us-east-1/sts/aws4_request`} {
		cases = append(cases, refusal{"credential " + value, set("X-Amz-Credential", strings.Replace(value, "DAY", day, 1)), "X-Amz-Credential"})
	}
	for _, host := range []string{"example.com", "sts.s3.amazonaws.com", "sts.s3-us-west-2.amazonaws.com", "sts.s3-external-1.amazonaws.com",
		"sts.s3.us-east-1.amazonaws.com", eastHost + ".", eastHost + ".example.com", "x" + eastHost, "ec2.us-east-1.amazonaws.com",
		"sts.cn-north-1.amazonaws.com.cn", "sts.us-gov-west-1.amazonaws.com", "vpce-1-a.sts.us-east-1.vpce.amazonaws.com", "127.0.0.1"} {
		cases = append(cases, refusal{host, replace(eastHost, host), "is not STS in the partition aws"})
	}
	location, query, _ := strings.Cut(good, "?")
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		name, _, _ := strings.Cut(pair, "=")
		cases = append(cases, refusal{"two of " + name, awstest.EncodeToken(good + "&" + pair), name + " is repeated"})
		if name != "X-Amz-Security-Token" {
			rest := strings.Join(slices.Delete(slices.Clone(pairs), i, i+1), "&")
			cases = append(cases, refusal{"no " + name, awstest.EncodeToken(location + "?" + rest), name + " is missing"})
		}
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			_, err := v.Verify(t.Context(), c.token)
			wantError(t, err, token.ErrInvalid, c.want)
		})
	}
	for _, other := range []string{"", "eyJ." + awstest.Secret, "k8s-aws-v2." + login.Token()[11:], " " + login.Token()} {
		_, err := v.Verify(t.Context(), other)
		wantError(t, err, token.ErrNoPrefix, "")
	}
	if n := aws.Calls(""); n != 0 {
		t.Errorf("%d requests were sent", n)
	}
}

func TestVerifyAcceptsEachSpelling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const vpce = "vpce-1-a.sts.eu-west-1.vpce.amazonaws.com"
		var regions []string
		v, aws, login := newVerifier(t, token.VerifierConfig{Region: "zz-new-1", AdditionalSTSHosts: []string{strings.ToUpper(vpce)},
			OnAttempt: func(a token.Attempt) { regions = append(regions, a.Region) }})
		aws.AddHost(vpce, awstest.STS, "eu-west-1")
		aws.AddHost("sts.zz-new-1.amazonaws.com", awstest.STS, "zz-new-1")
		accept := func(name, bearer string) {
			if _, err := v.Verify(t.Context(), bearer); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		for _, l := range []awstest.Login{{Host: "sts.amazonaws.com"}, {Host: "sts-fips.us-west-2.amazonaws.com"}, {Host: "sts.eu-north-1.api.aws"},
			{Host: vpce, Region: "eu-west-1"}, {Host: "sts.zz-new-1.amazonaws.com", Region: "zz-new-1"}} {
			l.Keys, l.ClusterID = login.Keys, "c"
			accept(l.Host, l.Token())
		}
		if want := []string{"global", "us-west-2", "eu-north-1", "eu-west-1", "zz-new-1"}; !slices.Equal(regions, want) {
			t.Errorf("regions %v, want %v", regions, want)
		}

		location, query, _ := strings.Cut(login.URL(), "?")
		pairs := strings.Split(query, "&")
		slices.Reverse(pairs)
		accept("any order", awstest.EncodeToken(location+"?"+strings.Join(pairs, "&")))
		accept("other escapes", awstest.EncodeToken(strings.NewReplacer("%2F", "/", "%3B", "%3b").Replace(login.URL())))
		for _, expires := range []string{"0", "60", "900"} { // three lengths, for each amount of padding
			l := login
			l.Edit = func(q url.Values) { q.Set("X-Amz-Expires", expires) }
			accept("padded", "k8s-aws-v1."+base64.URLEncoding.EncodeToString([]byte(l.URL())))
		}
		for _, offset := range []time.Duration{-15 * time.Minute, 15 * time.Minute} {
			l := login
			l.Time = time.Now().Add(offset)
			accept(offset.String(), l.Token())
		}
		login.Keys.SessionToken = strings.Repeat("A", 11_880)
		aws.AddKeys(login.Keys)
		if n := len(login.Token()); n > 16<<10 || n < 16_200 {
			t.Fatalf("the token has %d bytes, and should be just under the limit", n)
		}
		accept("large", login.Token())
	})
}

// The signature is one that aws eks get-token made.
func TestVerifyAcceptsATokenOfTheAWSCLI(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, 12, 25, 17, 10, 0, 0, time.UTC)))
		v, aws, _ := newVerifier(t, token.VerifierConfig{})
		aws.AddKeys(awstest.Keys{AccessKeyID: "ENVK", SecretAccessKey: "s", ARN: "arn:aws:iam::111122223333:user/u"})
		_, err := v.Verify(t.Context(), awstest.EncodeToken("https://sts.us-west-2.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15"+
			"&X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=ENVK%2F20261225%2Fus-west-2%2Fsts%2Faws4_request&X-Amz-Date=20261225T170527Z"+
			"&X-Amz-Expires=60&X-Amz-SignedHeaders=host%3Bx-k8s-aws-id&X-Amz-Signature=43b3e2fbb62aa2f5a5caeaa3debe67352fb3a9a91f90f581ef4ccb6ced43d20d"))
		if err != nil {
			t.Fatal(err)
		}
	})
}

func identityJSON(account, arn, userID string) []byte {
	return fmt.Appendf(nil, `{"GetCallerIdentityResponse":{"GetCallerIdentityResult":{"Account":%q,"Arn":%q,"UserId":%q}}}`, account, arn, userID)
}

func TestVerifyGivesTheIdentity(t *testing.T) {
	for _, c := range []struct{ arn, userID, canonical, id, session string }{
		{"arn:aws:sts::111122223333:assumed-role/Admin/al@x", "AROAX:al@x", adminRole, "AROAX", "al@x"},
		{"arn:aws:iam::111122223333:user/ops/al", "AIDAX", "arn:aws:iam::111122223333:user/ops/al", "AIDAX", ""},
		{"arn:aws:iam::111122223333:root", "111122223333", "arn:aws:iam::111122223333:root", "111122223333", ""},
		{"arn:aws:sts::111122223333:federated-user/al", "111122223333:al", "arn:aws:sts::111122223333:federated-user/al", "111122223333:al", ""},
	} {
		v, aws, login := newVerifier(t, token.VerifierConfig{})
		aws.Inject(awstest.Fault{Body: identityJSON("111122223333", c.arn, c.userID)})
		want := token.Identity{ARN: c.arn, CanonicalARN: c.canonical, AccountID: "111122223333", UserID: c.id, SessionName: c.session,
			AccessKeyID: login.Keys.AccessKeyID, STSEndpoint: eastHost}
		if got, err := v.Verify(t.Context(), login.Token()); got != want || err != nil {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestVerifyWhenSTSFails(t *testing.T) {
	const account, user = "111122223333", "arn:aws:iam::111122223333:user/u"
	reply := func(account, arn, userID string) awstest.Fault {
		return awstest.Fault{Body: identityJSON(account, arn, userID)}
	}
	padded := func(size int) awstest.Fault {
		return awstest.Fault{Body: fmt.Appendf(nil, "%*s", size, identityJSON(account, user, "A"))}
	}
	for name, c := range map[string]struct {
		fault awstest.Fault
		kind  error
		text  string
		calls int
	}{
		"bad signature":      {awstest.Fault{Status: 403, Code: "SignatureDoesNotMatch", Message: awstest.Secret}, token.ErrRefused, "wrong cluster ID?", 1},
		"expired":            {awstest.Fault{Status: 403, Code: "ExpiredToken"}, token.ErrRefused, "have expired", 1},
		"unknown key":        {awstest.Fault{Status: 403, Code: "InvalidClientTokenId"}, token.ErrRefused, "403 InvalidClientTokenId (request ID 0000", 1},
		"clock":              {awstest.Fault{Skew: 20 * time.Minute}, token.ErrRefused, "clock is off", 1},
		"secret in the code": {awstest.Fault{Status: 403, Body: []byte(`{"Error":{"Code":"` + awstest.Secret + `/1"},"RequestId":"` + awstest.Secret + `"}`)}, token.ErrRefused, "403 Forbidden", 1},
		"redirect":           {awstest.Fault{Redirect: "https://sts.amazonaws.com/"}, token.ErrRefused, "not followed", 1},
		"identity in a 202":  {awstest.Fault{Status: 202, Body: identityJSON(account, user, "A")}, token.ErrRefused, "202", 1},
		"throttled":          {awstest.Fault{Throttle: true}, token.ErrThrottled, "Throttling", 1},
		"bare 429":           {awstest.Fault{Status: 429, Body: []byte("slow down")}, token.ErrThrottled, "429", 1},
		"one 5xx":            {awstest.Fault{Status: 500, Times: 1}, nil, "", 2},
		"5xx":                {awstest.Fault{Status: 503}, token.ErrUnavailable, "503", 2},
		"one drop":           {awstest.Fault{Drop: true, Times: 1}, nil, "", 2},
		"drops":              {awstest.Fault{Drop: true}, token.ErrUnavailable, "could not reach " + eastHost, 2},
		"slow":               {awstest.Fault{Latency: 9 * time.Second}, nil, "", 1},
		"stalled":            {awstest.Fault{Stall: true}, token.ErrUnavailable, "10s", 1},
		"slow 5xx":           {awstest.Fault{Latency: 6 * time.Second, Status: 500}, token.ErrUnavailable, "10s", 2},
		"largest reply":      {padded(64 << 10), nil, "", 1},
		"reply too large":    {padded(64<<10 + 1), token.ErrRefused, "64 KiB", 1},
		"not JSON":           {awstest.Fault{Body: []byte("<html>")}, token.ErrRefused, "not the JSON", 1},
		"empty JSON":         {awstest.Fault{Body: []byte("{}")}, token.ErrRefused, "no ARN", 1},
		"bare role":          {reply(account, adminRole, "A"), token.ErrRefused, "no ARN", 1},
		"ARN with a region":  {reply(account, "arn:aws:iam:us-east-1:111122223333:user/u", "A"), token.ErrRefused, "no ARN", 1},
		"ARN on two lines":   {reply(account, user+"\nx", "A"), token.ErrRefused, "no ARN", 1},
		"other account":      {reply("444455556666", user, "A"), token.ErrRefused, "account", 1},
		"short account":      {reply("1", "arn:aws:iam::1:user/u", "A"), token.ErrRefused, "account", 1},
		"other partition":    {reply(account, "arn:aws-cn:iam::111122223333:user/u", "A"), token.ErrRefused, "partition", 1},
		"no user ID":         {reply(account, user, ""), token.ErrRefused, "UserId", 1},
		"no session":         {reply(account, "arn:aws:sts::111122223333:assumed-role/R/s", "AROAX"), token.ErrRefused, "UserId", 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				attempts, start := 0, time.Now()
				v, aws, login := newVerifier(t, token.VerifierConfig{OnAttempt: func(a token.Attempt) {
					if attempts++; a.Throttled != (c.kind == token.ErrThrottled) {
						t.Errorf("the hook got %+v", a)
					}
				}})
				aws.Inject(c.fault)
				id, err := v.Verify(t.Context(), login.Token())
				if c.kind != nil {
					wantError(t, err, c.kind, c.text)
				}
				if (c.kind == nil) != (id != token.Identity{}) {
					t.Errorf("got %+v, %v", id, err)
				}
				if aws.Calls("") != c.calls || attempts != c.calls || time.Since(start) > 10*time.Second {
					t.Errorf("%d calls and %d attempts in %v, want %d", aws.Calls(""), attempts, time.Since(start), c.calls)
				}
			})
		})
	}
}

func TestVerifyAsksAboutItsOwnClusterEachTime(t *testing.T) {
	v, aws, login := newVerifier(t, token.VerifierConfig{})
	bearer := login.Token()
	if _, err := v.Verify(t.Context(), bearer); err != nil {
		t.Fatal(err)
	}
	login.ClusterID = "another"
	_, err := v.Verify(t.Context(), login.Token())
	wantError(t, err, token.ErrRefused, "wrong cluster ID?")
	aws.Revoke(login.Keys.AccessKeyID)
	_, err = v.Verify(t.Context(), bearer)
	wantError(t, err, token.ErrRefused, "InvalidClientTokenId")
}

type failingTransport func(*http.Request) error

func (f failingTransport) RoundTrip(r *http.Request) (*http.Response, error) { return nil, f(r) }

func TestVerifyKeepsTheURLOutOfErrors(t *testing.T) {
	_, _, login := newVerifier(t, token.VerifierConfig{})
	for _, fail := range []failingTransport{
		func(r *http.Request) error {
			return &url.Error{Op: "Get", URL: r.URL.String(), Err: errors.New("reset")}
		},
		func(r *http.Request) error { return fmt.Errorf("malformed HTTP response %q", r.URL.RawQuery) },
	} {
		v, _ := token.NewVerifier(token.VerifierConfig{ClusterID: "c", Transport: fail})
		_, err := v.Verify(t.Context(), login.Token())
		wantError(t, err, token.ErrUnavailable, "could not reach")
	}
}

func TestNewVerifierRefusesBadSettings(t *testing.T) {
	t.Setenv("AWS_CA_BUNDLE", t.TempDir()+"/absent.pem")
	for want, c := range map[string]token.VerifierConfig{
		"not empty":     {},
		"one line":      {ClusterID: "a\nb"},
		"partition":     {ClusterID: "c", Partition: "aws-moon"},
		"no scheme":     {ClusterID: "c", AdditionalSTSHosts: []string{"https://sts.example.com"}},
		"AWS_CA_BUNDLE": {ClusterID: "c"},
	} {
		if _, err := token.NewVerifier(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
