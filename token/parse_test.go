package token

import (
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
)

// FuzzParse holds that whatever we accept, net/url reads as we do, both as it
// came and as we rebuild it.
func FuzzParse(f *testing.F) {
	keys := awstest.Keys{AccessKeyID: "AKIAEXAMPLE", SecretAccessKey: "s"}
	f.Add(awstest.Login{Keys: keys}.URL())
	f.Add(awstest.Login{Keys: keys}.URL() + "&")
	keys.SessionToken = "a+b/c=="
	f.Add(awstest.Login{Keys: keys, Host: "sts.amazonaws.com"}.URL())
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parse(text) // must not panic
		p, err := parse(base64.RawURLEncoding.EncodeToString([]byte(text)))
		if err != nil {
			if len(err.Error()) > 200 {
				t.Fatalf("a long error: %v", err)
			}
			return
		}
		u, err := url.Parse(text)
		if err != nil || u.Scheme != "https" || u.Host != p.host ||
			u.Port() != "" || u.User != nil || u.Path != "/" || u.Fragment != "" {
			t.Fatalf("accepted as %s, but net/url reads %#v, %v", p.host, u, err)
		}
		given, givenErr := url.ParseQuery(u.RawQuery)
		rebuilt, rebuiltErr := url.ParseQuery(p.query())
		if givenErr != nil || rebuiltErr != nil || !maps.EqualFunc(given, rebuilt, slices.Equal) ||
			!slices.Equal(rebuilt["Action"], []string{"GetCallerIdentity"}) {
			t.Fatalf("%v (%v) was rebuilt as %v (%v)", given, givenErr, rebuilt, rebuiltErr)
		}
	})
}
