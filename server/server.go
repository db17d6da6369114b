// Package server is the webhook that kube-apiserver sends TokenReviews to. It
// has STS vouch for each token, maps the identity to a user and groups, and
// serves health checks and metrics.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/ec2"
	"github.com/awsiamauthenticator/aws-iam-authenticator/mapper"
	"github.com/awsiamauthenticator/aws-iam-authenticator/token"
)

const (
	maxHeaderSize = 16 << 10
	readTimeout   = 5 * time.Second  // for a TLS handshake, and for a request
	writeTimeout  = 30 * time.Second // from the request on; kube-apiserver has given up by then
	idleTimeout   = 2 * time.Minute  // longer than kube-apiserver's 90 s, so that it hangs up first
	ec2Timeout    = 12 * time.Second // with STS's 10 s, the mapper's 2 s and placePatience, within shutdownGrace
	shutdownGrace = 25 * time.Second // the kubelet kills after 30 s
)

// Config says whom a [Server] lets in, and as which user.
type Config struct {
	// Verifier needs a ClusterID. The server sets its OnAttempt.
	Verifier token.VerifierConfig
	// Mapper holds the rules. The server sets its OnApply and PrivateDNSName.
	Mapper mapper.Config
	// EC2 is used only by rules with {{EC2PrivateDNSName}}.
	EC2 ec2.Config
	// ScrubbedAccounts are kept out of logs, and out of a user's uid and extra.
	ScrubbedAccounts []string
	// Logger also serves each part above that has none. Nil means no logs.
	Logger *slog.Logger
}

// A Server answers TokenReviews.
type Server struct {
	verifier *token.Verifier
	mapper   *mapper.Mapper
	ec2      *ec2.Resolver
	scrubbed []string
	log      *slog.Logger
	stats    *stats
	places   chan struct{} // holds one item for each review in flight
}

// New checks the configuration and loads the rules that are in files. It does
// not use the network.
func New(c Config) (s *Server, err error) {
	s = &Server{
		scrubbed: slices.Clone(c.ScrubbedAccounts),
		log:      cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
		stats:    newStats(c.Verifier.Region),
		places:   make(chan struct{}, maxReviews),
	}
	for _, log := range []**slog.Logger{&c.Verifier.Logger, &c.Mapper.Logger, &c.Mapper.Kube.Logger, &c.EC2.Logger} {
		*log = cmp.Or(*log, s.log)
	}
	c.Verifier.OnAttempt = s.stats.countAttempt
	c.Mapper.OnApply, c.Mapper.PrivateDNSName = s.stats.observeReload, s.privateDNSName
	s.ec2 = ec2.New(c.EC2)
	if s.verifier, err = token.NewVerifier(c.Verifier); err != nil {
		return nil, err
	}
	if s.mapper, err = mapper.New(c.Mapper); err != nil {
		return nil, err
	}
	return s, nil
}

var errEC2 = errors.New("EC2 is failing")

// privateDNSName marks the errors that are EC2's fault and not the caller's.
func (s *Server) privateDNSName(ctx context.Context, instanceID string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, ec2Timeout)
	defer cancel()
	name, err := s.ec2.PrivateDNSName(ctx, instanceID)
	if err != nil && !errors.Is(err, ec2.ErrNotFound) {
		err = fmt.Errorf("%w: %w", errEC2, err)
	}
	return name, err
}

// Serve answers over TLS on webhook and, unless it is nil, in plain HTTP on
// health. When ctx ends it finishes the reviews in flight, closes the listeners
// and returns nil. An error means that a listener failed. Call it once.
func (s *Server) Serve(ctx context.Context, cert tls.Certificate, webhook, health net.Listener) error {
	// The rules stay current until the last review has been answered.
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	var wg sync.WaitGroup
	defer s.verifier.CloseIdleConnections()
	defer wg.Wait()
	defer stopFollowing()
	wg.Go(func() { s.mapper.Run(following) })

	failed := make(chan error, 2)
	secure, webhook := s.newHTTPServer(webhook, s.serveWebhook, maxWebhookLoad)
	secure.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{cert}}
	defer secure.Close()
	wg.Go(func() { failed <- secure.ServeTLS(webhook, "", "") })
	if health != nil {
		plain, health := s.newHTTPServer(health, s.serveHealth, maxHealthLoad)
		defer plain.Close()
		wg.Go(func() { failed <- plain.Serve(health) })
	}

	select {
	case err := <-failed:
		return fmt.Errorf("serving: %w", err)
	case <-ctx.Done():
	}
	s.log.Info("shutting down", "reviews", len(s.places))
	grace, cancel := context.WithTimeout(following, shutdownGrace)
	defer cancel()
	if secure.Shutdown(grace) != nil {
		s.log.Warn("closing connections that are still in use", "waited", shutdownGrace.String())
	}
	return nil
}

// newHTTPServer returns a server, and the listener that it must be given in place of l.
func (s *Server) newHTTPServer(l net.Listener, handler http.HandlerFunc, maxLoad int) (*http.Server, net.Listener) {
	g := &gate{Listener: l, next: handler, maxLoad: maxLoad, log: s.log, evictions: &s.stats.evictions}
	return &http.Server{
		Handler:        g,
		ConnContext:    withClient,
		ConnState:      noteProtocol,
		MaxHeaderBytes: maxHeaderSize,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		ErrorLog:       slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          maxStreams,
			MaxReadFrameSize:              16 << 10,
			MaxReceiveBufferPerConnection: 4 * maxBodySize,
			MaxReceiveBufferPerStream:     maxBodySize,
			WriteByteTimeout:              readTimeout,
		},
	}, g
}

func (s *Server) serveWebhook(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/authenticate":
		s.serveReview(w, r)
	case "/metrics":
		s.serveMetrics(w)
	case "/healthz", "/readyz":
		s.serveHealth(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/readyz" {
		var waiting []string
		for _, status := range s.mapper.Status() {
			if !status.Loaded {
				waiting = append(waiting, status.Backend)
			}
		}
		if waiting != nil {
			http.Error(w, "not loaded yet: "+strings.Join(waiting, ", "), http.StatusServiceUnavailable)
			return
		}
	}
	io.WriteString(w, "ok")
}
