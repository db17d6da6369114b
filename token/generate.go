package token

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/credentials"
	"github.com/awsiamauthenticator/aws-iam-authenticator/sigv4"
)

const (
	// advertisedLifetime is a minute less than a token's 15, for clock drift.
	advertisedLifetime = 14 * time.Minute
	// credentialsMargin lets a request arrive before the signing keys expire.
	credentialsMargin = 30 * time.Second
	// presignExpires is what other clients send. STS ignores it.
	presignExpires = time.Minute
)

// Options say which cluster a token is for, and whose it is. Only ClusterID is
// required: the rest defaults to the environment and AWS's shared files.
type Options struct {
	ClusterID string

	// Profile names a profile of the shared files. Unlike AWS_PROFILE, it beats
	// credentials in the environment.
	Profile string
	// Region chooses the STS endpoint. If it is empty, the region comes from the
	// environment, the profile or instance metadata, and else is us-east-1.
	Region string

	// RoleARN, if set, is assumed with the credentials that are found.
	RoleARN string
	// ExternalID is sent when assuming RoleARN.
	ExternalID string
	// SessionName names the session of RoleARN. If it is empty, a name is made up.
	SessionName string
	// ForwardSessionName gives the session of RoleARN the caller's own session
	// name. It is an error to set SessionName too.
	ForwardSessionName bool

	// Cache keeps temporary credentials on disk, for later calls and for other
	// processes. Without it, each call fetches its own.
	Cache bool
	// MFACode is asked for the code of the device that a profile's mfa_serial
	// names. If it is nil, such a profile fails.
	MFACode func(serial string) (string, error)

	// Transport carries any calls to AWS. If it is nil, one is made that honours
	// the proxy variables and AWS_CA_BUNDLE.
	Transport http.RoundTripper
	// Logger, if not nil, gets warnings and debug messages, and never a secret.
	Logger *slog.Logger
}

// A Token is a bearer token for one cluster.
type Token struct {
	Value string
	// Expires is when to make another: in 14 minutes, or just before the
	// credentials that signed this one expire.
	Expires time.Time
}

// Generate makes a token with the caller's AWS credentials, which it finds in
// the same order as the AWS SDK for Go. With static keys and a region it uses
// no network.
func Generate(ctx context.Context, opts Options) (Token, error) {
	if strings.TrimSpace(opts.ClusterID) == "" {
		return Token{}, errors.New("a cluster ID is required")
	}
	if strings.ContainsFunc(opts.ClusterID, unicode.IsControl) {
		return Token{}, fmt.Errorf("the cluster ID %q has a control character; remove it", opts.ClusterID)
	}
	session, err := credentials.Load(credentials.Options{
		Profile: opts.Profile, Region: opts.Region,
		RoleARN: opts.RoleARN, ExternalID: opts.ExternalID, SessionName: opts.SessionName, ForwardSessionName: opts.ForwardSessionName,
		Cache: opts.Cache, MFACode: opts.MFACode, Transport: opts.Transport, Logger: opts.Logger,
	})
	if err != nil {
		return Token{}, err
	}
	defer session.Close()
	// The keys come first, since the cache that holds them may know the region.
	keys, err := session.Credentials(ctx)
	if err != nil {
		return Token{}, err
	}
	sts, err := session.Client(ctx, "sts")
	if err != nil {
		return Token{}, err
	}
	req, err := http.NewRequest(http.MethodGet, sts.Endpoint+"/?Action=GetCallerIdentity&Version=2011-06-15", nil)
	if err != nil {
		return Token{}, err
	}
	req.Header.Set(clusterIDHeader, opts.ClusterID)

	now := time.Now()
	signed := sigv4.Presign(req, nil, keys, "sts", sts.Region, now, presignExpires)
	lifetime := advertisedLifetime
	if !keys.Expires.IsZero() {
		left := keys.Expires.Sub(now)
		lifetime = min(lifetime, left-min(credentialsMargin, left/2))
	}
	return Token{
		Value:   prefix + base64.RawURLEncoding.EncodeToString([]byte(signed.String())),
		Expires: now.Add(lifetime).UTC().Truncate(time.Second),
	}, nil
}
