package token

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/api"
)

const (
	verifyTimeout = 10 * time.Second // for waiting, both attempts and the reply
	retryPause    = 50 * time.Millisecond
)

// ask has STS say who signed p, within the limits on time and on calls.
func (v *Verifier) ask(ctx context.Context, p *presigned, region string) (Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	_, configured := v.additional[p.host]
	call := v.calls.enter(p.host, configured, cancel)
	if call == nil {
		return Identity{}, fmt.Errorf("%w: the limit is %d, and most are for %s", ErrBusy, maxCalls, p.host)
	}

	id, err := v.attempt(ctx, call.host, p, region)
	if worthRetrying(err) && ctx.Err() == nil {
		v.log.Debug("asking STS again", "error", err)
		select {
		case <-time.After(retryPause):
			id, err = v.attempt(ctx, call.host, p, region)
		case <-ctx.Done():
		}
	}

	evicted := v.calls.leave(call, err == nil)
	if evicted && errors.Is(err, context.Canceled) {
		err = fmt.Errorf("%w: this one had waited longest, for %s, and made way for a newer one", ErrBusy, p.host)
	}
	return id, err
}

// worthRetrying is true of a dropped connection and a 5xx, but not of a host that does not exist.
func worthRetrying(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return false
	}
	return errors.Is(err, ErrUnavailable)
}

// attempt builds the request anew from the checked values. The caller's URL is never sent.
func (v *Verifier) attempt(ctx context.Context, host *stsHost, p *presigned, region string) (Identity, error) {
	reply, err := v.fetch(ctx, host, &http.Request{
		Method: http.MethodGet,
		URL:    &url.URL{Scheme: "https", Host: p.host, Path: "/", RawQuery: p.query()},
		Host:   p.host,
		Header: v.header,
	})
	var id Identity
	switch {
	case err == nil:
		id, err = reply.identity(p, v.partition.ID)
	case ctx.Err() == context.Canceled: // no fault of STS, so no attempt is reported
		return Identity{}, fmt.Errorf("stopped waiting for %s: %w", p.host, ctx.Err())
	case ctx.Err() != nil:
		err = fmt.Errorf("%w: %s did not answer in time (the limit is %v): %w",
			ErrUnavailable, p.host, verifyTimeout, ctx.Err())
	default:
		err = unreachable(p.host, err)
	}
	if reply.afterSilence {
		v.log.Warn("a connection to STS was silent, and a new one has answered", "host", p.host)
		v.report(Attempt{Region: region})
	}
	v.report(Attempt{Region: region, Status: reply.status, Throttled: errors.Is(err, ErrThrottled)})
	return id, err
}

func (v *Verifier) report(a Attempt) {
	if v.onAttempt != nil {
		v.onAttempt(a)
	}
}

func (v *Verifier) fetch(ctx context.Context, host *stsHost, request *http.Request) (stsReply, error) {
	if v.transport != nil {
		return fetchReply(ctx, v.transport, request)
	}
	return v.conns.fetch(ctx, host, request)
}

// fetchReply goes straight to the transport, which follows no redirect.
func fetchReply(ctx context.Context, transport http.RoundTripper, request *http.Request) (stsReply, error) {
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return stsReply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplySize+1))
	if err != nil {
		return stsReply{}, err
	}
	return stsReply{status: response.StatusCode, header: response.Header, body: body}, nil
}

// unreachable explains an attempt that got no whole reply.
func unreachable(host string, err error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("%w: could not reach %s: %w", ErrUnavailable, host, dns)
	}
	// net/http quotes a reply that it cannot parse, which may repeat the request.
	text, _, _ := strings.Cut(api.Scrub(err).Error(), `"`)
	hint := ""
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		hint = "; if a proxy inspects TLS, set AWS_CA_BUNDLE to its CA certificate"
	}
	return fmt.Errorf("%w: could not reach %s: %.200s%s", ErrUnavailable, host, strings.TrimSpace(text), hint)
}
