package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
)

const (
	connectTimeout = 5 * time.Second
	// A frozen HTTP/2 connection is dropped after the sum of these two.
	pingAfter   = 5 * time.Second
	pingTimeout = 7 * time.Second
)

// A login supplies each request with the current credentials.
type login struct {
	user    user
	base    *http.Transport // nil if the caller brought a transport
	logger  *slog.Logger
	refused atomic.Bool // the API server has answered 401 since the last load

	// lock guards the rest. It is a channel so that a caller can give up
	// while another waits for a plugin.
	lock      chan struct{}
	held      credentials
	transport http.RoundTripper // presents held's certificate
}

type credentials struct {
	token     string
	cert, key []byte    // PEM
	expires   time.Time // zero means never
}

func newLogin(s *settings, cfg Config) (*login, error) {
	l := &login{user: s.user, logger: cfg.Logger, lock: make(chan struct{}, 1), transport: cfg.Transport}
	if cfg.Transport == nil {
		l.base = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:     &tls.Config{ServerName: s.serverName, InsecureSkipVerify: s.insecure},
			TLSHandshakeTimeout: connectTimeout,
			IdleConnTimeout:     time.Minute,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
		}
		if s.proxy != nil {
			l.base.Proxy = http.ProxyURL(s.proxy)
		}
		if s.ca != nil {
			l.base.TLSClientConfig.RootCAs = x509.NewCertPool()
			if !l.base.TLSClientConfig.RootCAs.AppendCertsFromPEM(s.ca) {
				return nil, fmt.Errorf("%s: the certificate authority holds no PEM certificate", s.origin)
			}
		}
		l.transport = l.base
	}
	if l.user.plugin != nil {
		l.user.plugin.cluster = s
		l.refused.Store(true) // so that the first request runs it
	} else if err := l.readFiles(); err != nil {
		return nil, fmt.Errorf("%s: %w", s.origin, err)
	}
	return l, nil
}

// current returns the bearer token, if any, and the transport for one request.
func (l *login) current(ctx context.Context) (string, http.RoundTripper, error) {
	select {
	case l.lock <- struct{}{}:
		defer func() { <-l.lock }()
	case <-ctx.Done():
		return "", nil, context.Cause(ctx)
	}
	if l.user.plugin == nil {
		// Requests are few, so each can afford to look for rotated files.
		if err := l.readFiles(); err != nil {
			l.logger.Warn("keeping the previous credentials for the API server", "error", err)
		}
	} else if l.refused.Swap(false) || !l.held.expires.IsZero() && !time.Now().Before(l.held.expires) {
		fresh, err := l.user.plugin.run(ctx)
		if err == nil {
			err = l.hold(fresh)
		}
		if err != nil {
			l.refused.Store(true)
			return "", nil, fmt.Errorf("getting credentials from the plugin %q: %w", l.user.plugin.command, err)
		}
	}
	return l.held.token, l.transport, nil
}

func (l *login) readFiles() error {
	token, tokenErr := l.user.token.read()
	cert, certErr := l.user.cert.read()
	key, keyErr := l.user.key.read()
	if err := errors.Join(tokenErr, certErr, keyErr); err != nil {
		return err
	}
	return l.hold(credentials{token: strings.TrimSpace(string(token)), cert: cert, key: key})
}

// hold puts fresh in use. A connection presents its certificate only once, so
// a new certificate needs a new transport.
func (l *login) hold(fresh credentials) error {
	if l.base != nil && !(bytes.Equal(fresh.cert, l.held.cert) && bytes.Equal(fresh.key, l.held.key)) {
		transport := l.base.Clone()
		if len(fresh.cert)+len(fresh.key) > 0 {
			pair, err := tls.X509KeyPair(fresh.cert, fresh.key)
			if err != nil {
				return fmt.Errorf("reading the client certificate and key: %w", err)
			}
			// Unlike Certificates, this is sent whichever issuers the server lists.
			transport.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
		}
		l.transport = transport // the old one's connections idle out
	}
	l.held = fresh
	return nil
}

// A source is a value that a kubeconfig gives inline, by path, or not at all.
type source struct {
	data []byte
	path string
}

func (s source) isSet() bool { return s.path != "" || len(s.data) > 0 }

func (s source) read() ([]byte, error) {
	if s.path == "" {
		return s.data, nil
	}
	data, err := safefile.ReadText(s.path)
	if err == nil && len(bytes.TrimSpace(data)) == 0 {
		err = fmt.Errorf("%s is empty", s.path)
	}
	return data, err
}
