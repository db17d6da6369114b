package credentials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/api"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
	"github.com/awsiamauthenticator/aws-iam-authenticator/sigv4"
)

// shortestSession, in seconds, is the least that STS grants, and the SDK's default.
const shortestSession = 900

// A role is one AssumeRole call.
type role struct {
	arn, externalID, sessionName, mfaSerial string
	forwardSessionName                      bool
	seconds                                 int
	header                                  http.Header
	profile                                 profile // that asks for it; zero for Options.RoleARN
}

// A Caller is who STS says we are.
type Caller struct {
	ARN     string `xml:"GetCallerIdentityResult>Arn"`
	UserID  string `xml:"GetCallerIdentityResult>UserId"`
	Account string `xml:"GetCallerIdentityResult>Account"`
}

// GetCaller asks STS whose credentials the client signs with.
func GetCaller(ctx context.Context, sts *api.Client) (Caller, error) {
	var caller Caller
	err := sts.Query(ctx, stsForm("GetCallerIdentity"), &caller)
	return caller, err
}

func (s *Session) assumeRole(inner *hop, r role) *hop {
	what := "role " + r.arn
	if r.profile.name != "" {
		what += " (" + r.profile.String() + ")"
	}
	return s.remote(source{
		name:  inner.name + ", then " + what,
		login: inner.login,
		key: func() string {
			return digest("role", inner.key(), s.endpointKey("sts", s.endpoints.region), r.profile.digest(),
				r.arn, r.externalID, r.sessionName, strconv.FormatBool(r.forwardSessionName), url.Values(r.header).Encode())
		},
		fetch: func(ctx context.Context) (grant, error) {
			from, err := inner.get(ctx)
			if err != nil {
				return grant{}, err
			}
			keys, err := s.callAssumeRole(ctx, from.Credentials, r)
			if err != nil {
				return grant{}, fmt.Errorf("assuming %s with %s: %w", what, inner.name, err)
			}
			return grant{Credentials: keys, login: from.login}, nil
		},
	})
}

func (s *Session) callAssumeRole(ctx context.Context, from sigv4.Credentials, r role) (sigv4.Credentials, error) {
	sts, err := s.regionalClient(ctx, "sts")
	if err != nil {
		return sigv4.Credentials{}, err
	}
	sts.Credentials = func(context.Context) (sigv4.Credentials, error) { return from, nil }
	if r.forwardSessionName {
		caller, err := GetCaller(ctx, sts)
		if err != nil {
			return sigv4.Credentials{}, fmt.Errorf("asking for the session name to forward: %w", err)
		}
		_, r.sessionName, _ = strings.Cut(caller.UserID, ":")
	}

	form := stsForm("AssumeRole")
	form.Set("RoleArn", r.arn)
	// The default is the SDK's, which trust policies and usernames may rely on.
	form.Set("RoleSessionName", cmp.Or(r.sessionName, "aws-go-sdk-"+nanoseconds()))
	form.Set("DurationSeconds", strconv.Itoa(max(r.seconds, shortestSession)))
	if r.externalID != "" {
		form.Set("ExternalId", r.externalID)
	}
	if r.mfaSerial != "" {
		if s.opts.MFACode == nil {
			return sigv4.Credentials{}, fmt.Errorf("it needs a code from the MFA device %s, and there is no way to ask for one", r.mfaSerial)
		}
		code, err := s.opts.MFACode(r.mfaSerial)
		if err != nil {
			return sigv4.Credentials{}, err
		}
		form.Set("SerialNumber", r.mfaSerial)
		form.Set("TokenCode", strings.TrimSpace(code))
	}
	sts.Header = r.header
	var reply struct {
		Credentials stsCredentials `xml:"AssumeRoleResult>Credentials"`
	}
	err = sts.Query(ctx, form, &reply)
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code == "AccessDenied" {
		err = fmt.Errorf("%w; check the role's trust policy, and any external ID or MFA code that it asks for", err)
	}
	return sigv4.Credentials(reply.Credentials), err
}

func (s *Session) webIdentity(file, roleARN, sessionName string) *hop {
	name := fmt.Sprintf("the web identity token in %s, for role %s", file, roleARN)
	// The file is read each time, because the kubelet replaces it.
	read := func() (string, error) {
		data, err := safefile.Read(file)
		token := strings.TrimSpace(string(trimBOM(data)))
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
		sts, err := s.regionalClient(ctx, "sts")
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
		login: func() string { token, _ := read(); return token },
		fetch: named(name, exchange),
	})
}

// stsCredentials is sigv4.Credentials under the names of STS's replies.
type stsCredentials struct {
	AccessKeyID     string `xml:"AccessKeyId"`
	SecretAccessKey string
	SessionToken    string
	Expires         time.Time `xml:"Expiration"`
}

func stsForm(action string) url.Values {
	return url.Values{"Action": {action}, "Version": {"2011-06-15"}}
}

func nanoseconds() string { return strconv.FormatInt(time.Now().UnixNano(), 10) }
