package credentials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/ascii"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/api"
)

const (
	metadataTimeout = time.Second // for each attempt
	// quickRegionTimeout bounds the question for a region where we may not be on
	// EC2. On a laptop nothing answers, and every run waits this long.
	quickRegionTimeout = 200 * time.Millisecond

	tokenTTLHeader = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds"
	tokenTTL       = "300"
	tokenReuse     = 4 * time.Minute

	// An instance's role can be swapped at any time, so its keys are not kept long.
	instanceRenewal = time.Hour
	// While EC2 cannot issue new keys, AWS goes on honouring the expired ones.
	instanceGrace = 10 * time.Minute
)

// metadata is a client of the EC2 instance metadata service.
type metadata struct {
	session    *Session
	endpoint   string
	disabled   error
	v1Disabled bool

	mu       sync.Mutex
	token    string // empty while falling back to IMDSv1
	tokenEnd time.Time
}

func (s *Session) newMetadata() (m *metadata, err error) {
	m = &metadata{session: s}
	if ascii.EqualFold(env("AWS_EC2_METADATA_DISABLED"), "true") {
		m.disabled = errors.New("it is turned off by AWS_EC2_METADATA_DISABLED")
	}
	mode := s.setting("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", "ec2_metadata_service_endpoint_mode")
	switch ascii.Lower(mode) {
	case "", "ipv4":
		m.endpoint = "http://169.254.169.254"
	case "ipv6":
		m.endpoint = "http://[fd00:ec2::254]"
	default:
		return nil, fmt.Errorf("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE or ec2_metadata_service_endpoint_mode is %q; "+
			"set it to IPv4 or IPv6", mode)
	}
	m.endpoint = cmp.Or(s.setting("AWS_EC2_METADATA_SERVICE_ENDPOINT", "ec2_metadata_service_endpoint"), m.endpoint)
	m.v1Disabled, err = s.enabled("AWS_EC2_METADATA_V1_DISABLED", "ec2_metadata_v1_disabled")
	return m, err
}

// instanceRole is the source of an instance's own credentials. explain puts a
// failure in terms of why this source was chosen.
func (s *Session) instanceRole(explain func(error) error) (*hop, error) {
	if s.metadata.disabled != nil {
		return nil, explain(s.metadata.disabled)
	}
	s.onInstance = true
	return s.remote(source{
		name:  "the instance's role",
		key:   func() string { return digest("instance", s.metadata.endpoint, hostname()) },
		grace: instanceGrace,
		fetch: func(ctx context.Context) (grant, error) {
			g, err := s.metadata.credentials(ctx)
			if err != nil {
				err = explain(err)
			}
			return g, err
		},
	}), nil
}

func (m *metadata) credentials(ctx context.Context) (grant, error) {
	const path = "/latest/meta-data/iam/security-credentials/"
	body, err := m.get(ctx, path, true)
	role, _, _ := strings.Cut(strings.TrimSpace(string(body)), "\n")
	if status(err) == http.StatusNotFound || err == nil && role == "" {
		return grant{}, errors.New("this instance has no role; attach an instance profile")
	}
	if err != nil {
		return grant{}, err
	}
	body, err = m.get(ctx, path+url.PathEscape(strings.TrimSpace(role)), true)
	if err != nil {
		return grant{}, err
	}
	var reply struct {
		Code string
		jsonKeys
		Expiration timestamp
	}
	err = decodeJSON("the reply", body, &reply)
	if err != nil {
		return grant{}, err
	}
	if !ascii.EqualFold(reply.Code, "Success") {
		return grant{}, fmt.Errorf("it answered %.64q for the role %.64q; check that the role trusts EC2",
			reply.Code, role)
	}
	g := grant{Credentials: reply.until(reply.Expiration.time)}
	switch left := time.Until(g.Expires); {
	case left <= 0:
		m.session.log.Warn("instance metadata serves expired credentials; trying them all the same")
		g.Expires = time.Now().Add(instanceGrace)
	case left > instanceRenewal:
		g.renew = time.Now().Add(instanceRenewal - renewEarly)
	}
	return g, nil
}

// region asks where this instance runs. Unless patient, it has one short try.
func (m *metadata) region(ctx context.Context, patient bool) (string, error) {
	if !patient {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, quickRegionTimeout)
		defer cancel()
	}
	body, err := m.get(ctx, "/latest/dynamic/instance-identity/document", patient)
	if err != nil {
		return "", err
	}
	var document struct{ Region string }
	err = decodeJSON("the reply", body, &document)
	if err != nil || document.Region == "" {
		return "", errors.New("its identity document names no region")
	}
	return document.Region, nil
}

// get reads a path with an IMDSv2 token or, if none is to be had and IMDSv1 is
// allowed, without one.
func (m *metadata) get(ctx context.Context, path string, retry bool) ([]byte, error) {
	if m.disabled != nil {
		return nil, m.disabled
	}
	if u, err := url.Parse(m.endpoint); err != nil || !isHTTP(u) {
		return nil, errors.New("AWS_EC2_METADATA_SERVICE_ENDPOINT or ec2_metadata_service_endpoint " +
			"must look like http://HOST[:PORT]")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	// After a 401 our token is stale, or one is needed after all. If we may
	// retry, there is then a second round with a new token.
	for lastRound := !retry; ; lastRound = true {
		var tokenErr error
		if time.Until(m.tokenEnd) <= 0 {
			// While IMDSv1 may still do, one try for a token is enough.
			needsToken := m.v1Disabled || lastRound
			m.token, tokenErr = m.newToken(ctx, retry && needsToken)
			if tokenErr != nil && (m.v1Disabled || status(tokenErr) == http.StatusBadRequest || ctx.Err() != nil) {
				return nil, fmt.Errorf("getting an IMDSv2 token: %w", tokenErr)
			}
			m.tokenEnd = time.Now().Add(tokenReuse)
		}
		r := api.Request{Method: http.MethodGet, Path: path, Secrets: []string{m.token}}
		if m.token != "" {
			r.Header = http.Header{"X-Aws-Ec2-Metadata-Token": {m.token}}
		}
		// Silence after the first request most likely means that this is not EC2.
		silent := tokenErr != nil && status(tokenErr) == 0
		reply, err := m.client(retry && !silent).Do(ctx, r)
		if status(err) != http.StatusUnauthorized {
			return reply.Body, err
		}
		m.tokenEnd = time.Time{}
		switch {
		case lastRound && tokenErr != nil:
			return nil, fmt.Errorf("it requires an IMDSv2 token, and asking for one failed: %w; "+
				"in a container, raise the instance's hop limit to 2", tokenErr)
		case lastRound:
			return nil, err
		}
	}
}

func (m *metadata) newToken(ctx context.Context, retry bool) (string, error) {
	reply, err := m.client(retry).Do(ctx, api.Request{
		Method: http.MethodPut, Path: "/latest/api/token", Header: http.Header{tokenTTLHeader: {tokenTTL}},
	})
	if err != nil {
		return "", err
	}
	if reply.Header.Get(tokenTTLHeader) == "" {
		return "", errors.New("the reply is not a token")
	}
	return strings.TrimSpace(string(reply.Body)), nil
}

func (m *metadata) client(retry bool) *api.Client {
	c := &api.Client{
		Service:   "instance metadata",
		Endpoint:  m.endpoint,
		AlsoRetry: tooManyRequests,
		Timeout:   metadataTimeout,
		Transport: m.session.transport,
		Logger:    m.session.log,
	}
	if !retry {
		c.MaxAttempts = 1
	}
	return c
}

// status returns the HTTP status of a refusal, and 0 for any other error.
func status(err error) int {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal.Status
	}
	return 0
}
