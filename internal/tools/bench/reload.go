//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// reload edits a config file of nearly 16 MiB, under a server with the manifests' GOMEMLIMIT.
type reload struct {
	shortLines bool // accounts in place of rules with four lines
	flood      flood
}

// A flood keeps the server about as full of reviews as it can be without refusing any.
type flood int

const (
	noFlood flood = iota
	// usualFlood has tokens of the usual size on shared connections, as kube-apiserver sends them.
	usualFlood
	// worstFlood gives each review a 15 KiB token and a connection of its own.
	worstFlood
)

func (w reload) measure(t *trial) (sample, error) {
	const edits = 3
	bulk := repeat(132_000, teamRule)
	if w.shortLines {
		bulk = "  mapAccounts:\n" + repeat(900_000, accountItem)
	}
	settings := func(username string) string {
		return "  mapRoles:\n  - {roleARN: '" + roleARN("Edited") + "', username: " + username + "}\n" + bulk
	}
	t.env = append(t.env, goMemoryLimit)
	s, err := t.startServer(settings("first"))
	if err != nil {
		return nil, err
	}
	defer s.Stop()
	token := t.token("Edited", "session")
	if err := s.awaitLogin(login{token: token, username: "first"}); err != nil {
		return nil, err
	}

	if w.flood != noFlood {
		stop, err := s.startFlood(w.flood)
		if err != nil {
			return nil, err
		}
		defer stop()
	}
	for i := range edits {
		username := fmt.Sprint("edit-", i)
		if err := t.write(filepath.Base(s.ConfigFile), configHead+settings(username)); err != nil {
			return nil, err
		}
		if err := s.awaitLogin(login{token: token, username: username}); err != nil {
			return nil, err
		}
	}
	peak, err := s.residentPeak()
	return sample{peakRSS: peak}, err
}

// startFlood starts callers whose reviews wait for a slow STS.
func (s *server) startFlood(kind flood) (stop func(), err error) {
	const (
		callers  = 900
		inFlight = "aws_iam_authenticator_reviews_in_flight"
	)
	token := s.trial.token("Edited", "flood")
	if kind == worstFlood {
		token = s.trial.paddedToken("Edited", "flood", strings.Repeat("A", 11<<10))
	}
	s.trial.aws.Inject(awstest.Fault{Service: awstest.STS, Latency: time.Second})

	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	for range callers {
		transport := s.Client.Transport.(*http.Transport)
		if kind == worstFlood {
			transport = transport.Clone()
		}
		caller := harness.Server{URL: s.URL, Client: &http.Client{Transport: transport, Timeout: harness.Patience}}
		wg.Go(func() {
			defer transport.CloseIdleConnections()
			for ctx.Err() == nil && !s.Exited() {
				_, _ = caller.Review(token) // only the memory that it takes counts
			}
		})
	}
	stop = func() {
		cancel()
		s.trial.aws.ClearFaults()
		wg.Wait()
	}
	err = harness.Poll(harness.Patience, func() error {
		metrics, err := s.Metrics()
		if err == nil && metrics[inFlight] < callers*0.9 {
			return fmt.Errorf("the flood has only %v reviews in flight", metrics[inFlight])
		}
		return err
	})
	if err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}
