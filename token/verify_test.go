package token_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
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
	c.ClusterID = "c"
	c.Transport = aws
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
	v, aws, login := newVerifier(t, token.VerifierConfig{AdditionalSTSHosts: []string{"sts.example.org"}})
	good := login.URL()
	day := time.Now().UTC().Format("20060102")
	replace := func(old, new string) string { return awstest.EncodeToken(strings.Replace(good, old, new, 1)) }
	set := func(name, value string) string {
		edited := login
		edited.Edit = func(q url.Values) { q.Set(name, value) }
		return edited.Token()
	}
	refuse := func(name, bearer, want string) {
		t.Run(name, func(t *testing.T) {
			_, err := v.Verify(t.Context(), bearer)
			wantError(t, err, token.ErrInvalid, want)
		})
	}

	refuse("empty", "k8s-aws-v1.", "https://")
	refuse("not base64url", "k8s-aws-v1.a+/b", "base64url")
	refuse("line break", login.Token()[:40]+"\n"+login.Token()[40:], "base64url")
	refuse("too much padding", login.Token()+"====", "base64url")
	refuse("too large", set("X-Amz-Security-Token", strings.Repeat("A", 12<<10)), "16 KiB")
	refuse("one byte too large", fmt.Sprintf("%-16385s", "k8s-aws-v1."), "16 KiB")
	refuse("http", replace("https:", "http:"), "https://")
	refuse("user", replace("//", "//u@"), "no user or port")
	refuse("host as user", replace(".com/", ".com@example.com/"), "no user or port")
	refuse("backslash", replace(".com/", `.com\.example.com/`), "host name")
	refuse("port", replace(".com/", ".com:443/"), "no user or port")
	refuse("upper-case host", replace("//sts", "//STS"), "lower-case")
	refuse("fragment", awstest.EncodeToken(good+"#"), "fragment")
	refuse("path", replace("/?", "/x?"), "path")
	refuse("double slash", replace("/?", "//?"), "path")
	refuse("no path", replace("/?", "?"), "path")
	refuse("unknown parameter", set("RoleArn", "x"), `"RoleArn" is not allowed`)
	refuse("secret as a name", set(login.Keys.SessionToken, "x"), "not allowed")
	refuse("other letter case", replace("Action=", "action="), "not allowed")
	refuse("escaped name", replace("Action=", "%41ction="), "not allowed")
	refuse("empty pair", replace("&", "&&"), "not allowed")
	refuse("& at the start", replace("?", "?&"), "not allowed")
	refuse("two & at the end", awstest.EncodeToken(good+"&&"), "not allowed")
	refuse("no value", replace("X-Amz-Expires=60", "X-Amz-Expires"), "malformed")
	refuse("bad escape", replace("X-Amz-Security-Token=", "X-Amz-Security-Token=%zz"), "malformed")
	refuse("bare semicolon", replace("%3B", ";"), "malformed")
	refuse("control character", set("X-Amz-Security-Token", "a\r\nb"), "malformed")
	refuse("space", set("X-Amz-Security-Token", "a b"), "malformed")
	refuse("not ASCII", set("X-Amz-Security-Token", "é"), "malformed")
	refuse("action", set("Action", "AssumeRole"), "Action")
	refuse("version", set("Version", "2011-06-16"), "Version")
	refuse("algorithm", set("X-Amz-Algorithm", "AWS4-ECDSA-P256-SHA256"), "X-Amz-Algorithm")
	refuse("date", set("X-Amz-Date", day), "X-Amz-Date")
	refuse("date with a fraction", set("X-Amz-Date", day+"T000000.5Z"), "X-Amz-Date")
	refuse("cluster ID unsigned", set("X-Amz-SignedHeaders", "host"), "x-k8s-aws-id")
	refuse("similar header", set("X-Amz-SignedHeaders", "host;x-k8s-aws-id2"), "x-k8s-aws-id")
	refuse("host unsigned", set("X-Amz-SignedHeaders", "x-k8s-aws-id"), "header host")
	refuse("header like host", set("X-Amz-SignedHeaders", "hostname;x-k8s-aws-id"), "header host")
	refuse("odd header name", set("X-Amz-SignedHeaders", "host;x-k8s-aws-id;a:b"), "X-Amz-SignedHeaders")
	refuse("empty header name", set("X-Amz-SignedHeaders", "host;;x-k8s-aws-id"), "X-Amz-SignedHeaders")
	refuse("short signature", awstest.EncodeToken(good[:len(good)-1]), "X-Amz-Signature")
	refuse("upper-case signature", awstest.EncodeToken(good[:len(good)-1]+"A"), "X-Amz-Signature")
	refuse("signature not hex", awstest.EncodeToken(good[:len(good)-1]+"g"), "X-Amz-Signature")
	for _, value := range []string{"901", "-1", "+60", "1e2", "", "65596"} {
		refuse("expires "+value, set("X-Amz-Expires", value), "0 to 900")
	}
	for _, value := range []string{
		"K",
		"/DAY/us-east-1/sts/aws4_request",
		"K/20000101/us-east-1/sts/aws4_request",
		"K/DAY//sts/aws4_request",
		"K/DAY/us-east-1/s3/aws4_request",
		"K/DAY/us-east-1/sts/aws4_request/x",
		`K"/DAY/us-east-1/sts/aws4_request`,
	} {
		refuse("credential "+value, set("X-Amz-Credential", strings.Replace(value, "DAY", day, 1)), "X-Amz-Credential")
	}
	for _, host := range []string{
		"example.com", "127.0.0.1", "ec2.us-east-1.amazonaws.com", "vpce-1-a.sts.us-east-1.vpce.amazonaws.com",
		"sts.s3.amazonaws.com", "sts.s3-us-west-2.amazonaws.com", "sts.s3-external-1.amazonaws.com",
		"sts.s3.us-east-1.amazonaws.com", "sts.cn-north-1.amazonaws.com.cn", "sts.us-gov-west-1.amazonaws.com",
		eastHost + ".", eastHost + ".example.com", "x" + eastHost,
		"xsts.example.org", "x.sts.example.org", "sts.example.org.example.com",
	} {
		refuse(host, replace(eastHost, host), "is not STS in the partition aws")
	}
	location, query, _ := strings.Cut(good, "?")
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		name, _, _ := strings.Cut(pair, "=")
		refuse("two of "+name, awstest.EncodeToken(good+"&"+pair), name+" is repeated")
		if name != "X-Amz-Security-Token" {
			rest := strings.Join(slices.Delete(slices.Clone(pairs), i, i+1), "&")
			refuse("no "+name, awstest.EncodeToken(location+"?"+rest), name+" is missing")
		}
	}
	bearer := login.Token()
	for _, other := range []string{"", "eyJ." + awstest.Secret, "k8s-aws-v2." + bearer[11:], " " + bearer} {
		_, err := v.Verify(t.Context(), other)
		wantError(t, err, token.ErrNoPrefix, "")
	}
	if n := aws.Calls(""); n != 0 {
		t.Errorf("%d requests were sent", n)
	}
}

func TestVerifyAcceptsDatesWithinFifteenMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, _, login := newVerifier(t, token.VerifierConfig{})
		verifySignedIn := func(offset time.Duration) error {
			login.Time = time.Now().Add(offset)
			_, err := v.Verify(t.Context(), login.Token())
			return err
		}
		const window = 15 * time.Minute
		if err := errors.Join(verifySignedIn(-window), verifySignedIn(window)); err != nil {
			t.Error(err)
		}
		wantError(t, verifySignedIn(-window-time.Second), token.ErrInvalid, "expired")
		wantError(t, verifySignedIn(window+time.Second), token.ErrInvalid, "ahead")
	})
}

func TestVerifyAcceptsEachSpelling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const vpce = "vpce-1-a.sts.eu-west-1.vpce.amazonaws.com"
		var regions []string
		v, aws, login := newVerifier(t, token.VerifierConfig{
			Region:             "zz-new-1",
			AdditionalSTSHosts: []string{strings.ToUpper(vpce)},
			OnAttempt:          func(a token.Attempt) { regions = append(regions, a.Region) },
		})
		aws.AddHost(vpce, awstest.STS, "eu-west-1")
		aws.AddHost("sts.zz-new-1.amazonaws.com", awstest.STS, "zz-new-1")
		accept := func(name, bearer string) {
			if _, err := v.Verify(t.Context(), bearer); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		for _, l := range []awstest.Login{
			{Host: "sts.amazonaws.com"},
			{Host: "sts-fips.us-west-2.amazonaws.com"},
			{Host: "sts.eu-north-1.api.aws"},
			{Host: vpce, Region: "eu-west-1"},
			{Host: "sts.zz-new-1.amazonaws.com", Region: "zz-new-1"},
		} {
			l.Keys, l.ClusterID = login.Keys, "c"
			accept(l.Host, l.Token())
		}
		want := []string{"global", "us-west-2", "eu-north-1", "eu-west-1", "zz-new-1"}
		if !slices.Equal(regions, want) {
			t.Errorf("regions %v, want %v", regions, want)
		}

		location, query, _ := strings.Cut(login.URL(), "?")
		pairs := strings.Split(query, "&")
		slices.Reverse(pairs)
		accept("any order", awstest.EncodeToken(location+"?"+strings.Join(pairs, "&")))
		accept("& at the end", awstest.EncodeToken(login.URL()+"&"))
		accept("other escapes", awstest.EncodeToken(strings.NewReplacer("%2F", "/", "%3B", "%3b").Replace(login.URL())))
		for _, expires := range []string{"0", "60", "900"} { // three lengths, for each amount of padding
			l := login
			l.Edit = func(q url.Values) { q.Set("X-Amz-Expires", expires) }
			accept("padded", "k8s-aws-v1."+base64.URLEncoding.EncodeToString([]byte(l.URL())))
		}
		login.Keys.SessionToken = "a+b&c=d%;"
		aws.AddKeys(login.Keys)
		accept("a value that needs escapes", login.Token())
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
		const presigned = "https://sts.us-west-2.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15" +
			"&X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=ENVK%2F20261225%2Fus-west-2%2Fsts%2Faws4_request" +
			"&X-Amz-Date=20261225T170527Z&X-Amz-Expires=60&X-Amz-SignedHeaders=host%3Bx-k8s-aws-id" +
			"&X-Amz-Signature=43b3e2fbb62aa2f5a5caeaa3debe67352fb3a9a91f90f581ef4ccb6ced43d20d"
		_, err := v.Verify(t.Context(), awstest.EncodeToken(presigned))
		if err != nil {
			t.Fatal(err)
		}
	})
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

func TestVerifyDoesNotRetryAHostThatDoesNotExist(t *testing.T) {
	_, _, login := newVerifier(t, token.VerifierConfig{})
	calls := 0
	notFound := failingTransport(func(r *http.Request) error {
		calls++
		return &net.DNSError{Err: "no such host", Name: r.Host, IsNotFound: true}
	})
	v, _ := token.NewVerifier(token.VerifierConfig{ClusterID: "c", Transport: notFound})
	_, err := v.Verify(t.Context(), login.Token())
	wantError(t, err, token.ErrUnavailable, "no such host")
	if calls != 1 {
		t.Errorf("it was asked %d times", calls)
	}
}

func TestNewVerifierRefusesBadSettings(t *testing.T) {
	t.Setenv("AWS_CA_BUNDLE", t.TempDir()+"/absent.pem")
	for want, c := range map[string]token.VerifierConfig{
		"not empty":     {},
		`" "`:           {ClusterID: " "},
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
