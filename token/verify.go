package token

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/api"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/partition"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/buildinfo"
)

const (
	verifyTimeout = 10 * time.Second // for waiting, both attempts and the reply
	retryPause    = 50 * time.Millisecond
)

// Each error of [Verifier.Verify] wraps one of these, or else the error of the
// caller's context. Its text is fit for a log: it holds no part of the token
// but the host, no identity, and none of STS's own words.
var (
	// ErrNoPrefix marks another authenticator's token. STS was not asked.
	ErrNoPrefix = errors.New(`the token does not start with "` + prefix + `"`)
	// ErrInvalid marks a token that fails our checks. STS was not asked.
	ErrInvalid = errors.New("invalid token")
	// ErrRefused means that STS said no, or gave a reply that proves nothing.
	ErrRefused = errors.New("STS did not vouch for the token")
	// ErrThrottled, ErrUnavailable and ErrBusy say nothing about the token.
	ErrThrottled   = errors.New("STS is throttling")
	ErrUnavailable = errors.New("STS is unavailable")
	ErrBusy        = errors.New("too many tokens are waiting for STS")
)

// An Identity is the signer of a token, as STS reports it.
type Identity struct {
	ARN          string
	CanonicalARN string // the role of an assumed-role session; otherwise ARN
	AccountID    string
	UserID       string // the principal ID, without a role session's name
	SessionName  string // empty but for a role session
	AccessKeyID  string
	STSEndpoint  string // the host that vouched
}

// A VerifierConfig says which tokens a [Verifier] accepts.
type VerifierConfig struct {
	// ClusterID is what tokens must be signed for. It is required.
	ClusterID string
	// Partition is the one whose STS hosts and identities count. Empty means aws.
	Partition string
	// Region, if set, is accepted in host names even if it does not look like
	// one of the partition's regions.
	Region string
	// AdditionalSTSHosts are further hosts, such as VPC endpoints. Whoever
	// controls one can vouch for any identity.
	AdditionalSTSHosts []string

	// OnAttempt, if set, is told of each request to STS, from many goroutines.
	OnAttempt func(Attempt)
	// Transport nil means a pool of up to 64 connections to each host, which
	// honours HTTPS_PROXY, SSL_CERT_FILE and AWS_CA_BUNDLE.
	Transport http.RoundTripper
	// Logger nil means no logs.
	Logger *slog.Logger
}

// An Attempt is the outcome of one request to STS.
type Attempt struct {
	// Region is the host's, or "global". Callers can invent any number of them.
	Region string
	// Status is the HTTP status, or 0 if no whole reply came.
	Status    int
	Throttled bool
}

// A Verifier checks tokens. It needs no credentials, remembers no verdicts and
// is safe for concurrent use.
type Verifier struct {
	partition  partition.Partition
	region     string
	additional map[string]string // the region of each additional host
	header     http.Header       // shared by all requests, and never changed
	hosts      *hostPool
	onAttempt  func(Attempt)
	log        *slog.Logger
}

// NewVerifier checks the configuration. It does not use the network.
func NewVerifier(c VerifierConfig) (*Verifier, error) {
	if strings.TrimSpace(c.ClusterID) == "" || strings.ContainsFunc(c.ClusterID, unicode.IsControl) {
		return nil, fmt.Errorf("the cluster ID %q must be one line of text, and not empty", c.ClusterID)
	}
	p, err := partition.ByID(cmp.Or(c.Partition, "aws"))
	if err != nil {
		return nil, err
	}
	v := &Verifier{
		partition:  p,
		region:     c.Region,
		additional: map[string]string{},
		header:     http.Header{"Accept": {"application/json"}, "User-Agent": {buildinfo.UserAgent()}},
		hosts:      &hostPool{custom: c.Transport, byName: map[string]*stsHost{}},
		onAttempt:  c.OnAttempt,
		log:        cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
	}
	v.header.Set(clusterIDHeader, c.ClusterID)
	for _, host := range c.AdditionalSTSHosts {
		if host = strings.ToLower(host); !isHostName(host) {
			return nil, fmt.Errorf("the additional STS host %q must be a host name alone, with no scheme, port, path or wildcard", host)
		}
		v.additional[host] = host
		for label := range strings.SplitSeq(host, ".") {
			if p.HasRegion(label) {
				v.additional[host] = label
			}
		}
	}
	if c.Transport == nil {
		if v.hosts.template, err = api.NewTransport(os.Getenv("AWS_CA_BUNDLE")); err != nil {
			return nil, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
		}
		// STS speaks HTTP/1.1, where a dead connection costs one call and not all.
		v.hosts.template.ForceAttemptHTTP2 = false
	}
	return v, nil
}

// Verify checks a token's form, host and date, and only then asks STS who
// signed it. It takes 10 seconds at most.
func (v *Verifier) Verify(ctx context.Context, token string) (Identity, error) {
	encoded, ok := strings.CutPrefix(token, prefix)
	if !ok {
		return Identity{}, ErrNoPrefix
	}
	p, err := parse(encoded)
	if err != nil {
		return Identity{}, fmt.Errorf("%w: %v", ErrInvalid, err)
	}
	region, configured := v.additional[p.host]
	if !configured {
		if region, ok = v.partition.STSRegion(p.host, v.region); !ok {
			return Identity{}, fmt.Errorf("%w: its host %q is not STS in the partition %s; check the partition, or list a VPC endpoint in additionalSTSHosts",
				ErrInvalid, p.host, v.partition.ID)
		}
	}
	switch age := time.Since(p.signed); {
	case age > signatureWindow:
		return Identity{}, fmt.Errorf("%w: it has expired: it was signed %v ago and is good for 15 minutes; if it is new, a clock is off", ErrInvalid, age.Round(time.Second))
	case age < -signatureWindow:
		return Identity{}, fmt.Errorf("%w: it is dated %v ahead, and the limit is 15 minutes; the client's clock or ours is off", ErrInvalid, age.Abs().Round(time.Second))
	}

	limited, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	call := v.hosts.enter(p.host, configured, cancel)
	if call == nil {
		return Identity{}, fmt.Errorf("%w: the limit is %d, and most are for %s", ErrBusy, maxCalls, p.host)
	}
	id, err := v.ask(limited, call.host.transport, &p, region)
	if evicted := v.hosts.leave(call, err); evicted && errors.Is(err, context.Canceled) {
		err = fmt.Errorf("%w: this one had waited longest, for %s, and made way for a newer one", ErrBusy, p.host)
	}
	return id, err
}

// CloseIdleConnections closes the connections that are kept for reuse, unless
// they belong to the caller's Transport.
func (v *Verifier) CloseIdleConnections() { v.hosts.closeIdle() }

// ask tries again, once, after a dropped connection or a 5xx.
func (v *Verifier) ask(ctx context.Context, transport http.RoundTripper, p *presigned, region string) (Identity, error) {
	id, err := v.attempt(ctx, transport, p, region)
	if !errors.Is(err, ErrUnavailable) || ctx.Err() != nil {
		return id, err
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return id, err
	}
	v.log.Debug("asking STS again", "error", err)
	select {
	case <-ctx.Done():
		return id, err
	case <-time.After(retryPause):
		return v.attempt(ctx, transport, p, region)
	}
}

func (v *Verifier) attempt(ctx context.Context, transport http.RoundTripper, p *presigned, region string) (id Identity, err error) {
	request := http.Request{
		Method: http.MethodGet,
		URL:    &url.URL{Scheme: "https", Host: p.host, Path: "/", RawQuery: p.query()},
		Host:   p.host,
		Header: v.header,
	}
	reply, err := fetchReply(transport, request.WithContext(ctx))
	switch {
	case err == nil:
		id, err = reply.identity(p, v.partition.ID)
	case ctx.Err() == context.Canceled:
		return id, fmt.Errorf("stopped waiting for %s: %w", p.host, ctx.Err()) // no fault of STS
	case ctx.Err() != nil:
		err = fmt.Errorf("%w: %s did not answer in time (the limit is %v): %w", ErrUnavailable, p.host, verifyTimeout, ctx.Err())
	default:
		err = unreachable(p.host, err)
	}
	if v.onAttempt != nil {
		v.onAttempt(Attempt{Region: region, Status: reply.status, Throttled: errors.Is(err, ErrThrottled)})
	}
	return id, err
}
