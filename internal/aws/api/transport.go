package api

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
)

const connectTimeout = 5 * time.Second // each for the dial and the TLS handshake

// NewTransport returns a transport for calls to AWS, which honours the proxy
// variables. The PEM file caBundle replaces the system's roots. If it is "",
// those are used, and not loaded until a connection is made.
func NewTransport(caBundle string) (*http.Transport, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caBundle != "" {
		pem, err := safefile.Read(caBundle)
		if err != nil {
			return nil, fmt.Errorf("reading the CA bundle: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(pem), "\uFEFF"))) {
			return nil, fmt.Errorf("the CA bundle %s holds no PEM certificate", caBundle)
		}
	}
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    connectTimeout,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
		ForceAttemptHTTP2:      true,
	}, nil
}

// Scrub makes the error of an HTTP call fit to print. It drops the URL, which
// is a credential when presigned, and the password of any proxy named in the
// environment. The cause stays visible to errors.Is and errors.As.
func Scrub(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for {
		withURL, ok := errors.AsType[*url.Error](err)
		if !ok {
			break
		}
		text = strings.Replace(text, withURL.Error(), withURL.Err.Error(), 1)
		err = withURL.Err
	}
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"} {
		// Cut by hand: a proxy URL that does not parse is the likeliest to be quoted.
		proxy := os.Getenv(name)
		if _, rest, ok := strings.Cut(proxy, "://"); ok {
			proxy = rest
		}
		if at := strings.LastIndex(proxy, "@"); at >= 0 {
			_, password, _ := strings.Cut(proxy[:at], ":")
			decoded, _ := url.PathUnescape(password)
			text = redact(text, proxy[:at+1], password, decoded)
		}
	}
	return &scrubbedError{text, err}
}

type scrubbedError struct {
	text  string
	cause error
}

func (e *scrubbedError) Error() string { return e.text }
func (e *scrubbedError) Unwrap() error { return e.cause }

// redact removes each secret from text, plain or escaped as in a URL. A very
// short one is passed over: it would match ordinary words, and so show itself.
func redact(text string, secrets ...string) string {
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); len(secret) >= 4 {
			text = strings.NewReplacer(secret, "[redacted]", url.QueryEscape(secret), "[redacted]").Replace(text)
		}
	}
	return text
}
