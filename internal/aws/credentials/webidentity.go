package credentials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/api"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
	"github.com/awsiamauthenticator/aws-iam-authenticator/sigv4"
)

func (s *Session) webIdentity(file, roleARN, sessionName string) *hop {
	name := fmt.Sprintf("the web identity token in %s, for role %s", file, roleARN)
	// The file is read each time, because the kubelet replaces it.
	read := func() (string, error) {
		data, err := safefile.ReadText(file)
		token := strings.TrimSpace(string(data))
		if err == nil && token == "" {
			err = errors.New("the file is empty")
		}
		return token, err
	}
	exchange := func(ctx context.Context) (grant, error) {
		token, err := read()
		if err != nil {
			return grant{}, err
		}
		sts, err := s.stsFor(ctx, roleARN)
		if err != nil {
			return grant{}, err
		}
		// STS says either when it could not fetch the provider's keys.
		sts.AlsoRetry = func(e *api.Error) bool {
			return e.Code == "InvalidIdentityToken" || e.Code == "IDPCommunicationError"
		}
		form := stsForm("AssumeRoleWithWebIdentity")
		form.Set("RoleArn", roleARN)
		form.Set("RoleSessionName", cmp.Or(sessionName, nanoseconds()))
		form.Set("WebIdentityToken", token)
		var reply struct {
			Credentials stsCredentials `xml:"AssumeRoleWithWebIdentityResult>Credentials"`
		}
		err = sts.Query(ctx, form, &reply)
		return grant{Credentials: sigv4.Credentials(reply.Credentials), login: token}, err
	}
	return s.remote(source{
		name: name,
		key: func() string {
			return digest("web identity", s.endpointKey("sts", s.endpoints.region), file, roleARN, sessionName)
		},
		login: func() string {
			token, _ := read() // fetch reports what is wrong
			return token
		},
		fetch: named(name, exchange),
	})
}
