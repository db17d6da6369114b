package credentials

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
)

func TestOnlyCommandsQuoteSTS(t *testing.T) {
	aws := newUser(t)
	aws.Inject(awstest.Fault{Status: 403, Code: "AccessDenied", Message: "the words of STS"})
	for _, forCommand := range []bool{false, true} {
		s := load(t, aws, Options{RoleARN: testRole, ForCommand: forCommand})
		_, err := s.Credentials(t.Context())
		text := fmt.Sprint(err)
		if !strings.Contains(text, "AccessDenied") || strings.Contains(text, "the words of STS") != forCommand {
			t.Errorf("ForCommand is %v: %v", forCommand, err)
		}
	}
}

// A connection that is never used twice cannot have gone silent in between.
func TestOnlyCommandsReuseConnections(t *testing.T) {
	for _, forCommand := range []bool{false, true} {
		aws := newUser(t)
		sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Close == forCommand {
				t.Errorf("ForCommand is %v, and Connection: close is %v", forCommand, r.Close)
			}
			aws.ServeHTTP(w, r)
		}))
		defer sts.Close()
		t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL)
		s, err := Load(Options{RoleARN: testRole, ForCommand: forCommand})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		keyID(t, s)
	}
}
