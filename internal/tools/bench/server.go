//go:build linux

package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

const (
	stsHost = "sts." + region + ".amazonaws.com"
	// loadTimeout is how long a server may be sent reviews.
	loadTimeout = 3 * time.Minute
	// configHead is followed by the keys under server.
	configHead = "clusterID: " + clusterID + "\nserver:\n"
)

// The log messages that end a review.
const (
	granted = "access granted"
	denied  = "access denied"
)

// A server is a running program that answers reviews.
type server struct {
	*harness.Server
	trial    *trial
	deadline time.Time
}

// startServer takes the config file's keys under server.
func (t *trial) startServer(settings string, args ...string) (*server, error) {
	started, err := harness.StartServer(harness.ServerOptions{
		Path:     t.path,
		Original: t.program == original,
		Dir:      t.dir,
		Config:   configHead + settings,
		Args:     args,
		Env:      t.env,
	})
	if err != nil {
		return nil, err
	}
	return &server{Server: started, trial: t, deadline: time.Now().Add(loadTimeout)}, nil
}

// A load is a number of reviews that all end alike.
type load struct {
	count   int
	outcome string // granted or denied
	send    func(*server) error
}

// serve starts a server and measures it under a load.
func (t *trial) serve(settings string, l load) (sample, error) {
	s, err := t.startServer(settings)
	if err != nil {
		return nil, err
	}
	defer s.Stop()
	t.aws.ResetCounts()
	before, err := s.cpuTime()
	if err != nil {
		return nil, err
	}
	start := time.Now()
	if err := l.send(s); err != nil {
		return nil, s.withLog(err)
	}
	took := time.Since(start)
	after, cpuErr := s.cpuTime()
	peak, peakErr := s.residentPeak()
	if err := errors.Join(cpuErr, peakErr); err != nil {
		return nil, err
	}

	// No figure may come from a remembered verdict or a missing log line.
	log := s.Log()
	asked := t.aws.Calls("GetCallerIdentity")
	vouched := strings.Count(log, "STS response")
	ended := strings.Count(log, l.outcome)
	if min(asked, vouched, ended) < l.count {
		return nil, fmt.Errorf("for %d reviews it asked STS %d times, and logged %d of its responses and %d outcomes",
			l.count, asked, vouched, ended)
	}
	return sample{
		elapsed:        took.Seconds(),
		startCPU:       before,
		cpu:            (after - before) / float64(l.count),
		peakRSS:        peak,
		reviewRate:     float64(l.count) / took.Seconds(),
		stsConnections: float64(t.aws.Connections(stsHost)),
	}, nil
}

func (s *server) withLog(err error) error {
	log := s.Log()
	return fmt.Errorf("%w\nthe server's log ends:\n%s", err, log[max(0, len(log)-2000):])
}

// cpuTime returns the user and system time of all of the server's threads.
func (s *server) cpuTime() (seconds float64, err error) {
	var now unix.Timespec
	clock := int32(^s.PID()<<3 | 2) // what clock_getcpuclockid(3) returns
	if err := unix.ClockGettime(clock, &now); err != nil {
		return 0, fmt.Errorf("reading the server's CPU time: %w", err)
	}
	return time.Duration(now.Nano()).Seconds(), nil
}

// residentPeak reads VmHWM. The maximum in rusage would count the memory of
// this process, which the child shared until it called exec.
func (s *server) residentPeak() (bytes float64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID()))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kiB float64
	if _, err := fmt.Sscan(rest, &kiB); err != nil {
		return 0, fmt.Errorf("reading the server's VmHWM: %w", err)
	}
	return kiB * 1024, nil
}

// token signs for a new session. Its session token is as long as a real one,
// since decoding, checking and sending it on is part of a review's cost.
func (t *trial) token(role, session string) string {
	padding := make([]byte, 600)
	rand.NewChaCha8([32]byte{}).Read(padding)
	return t.paddedToken(role, session, base64.StdEncoding.EncodeToString(padding))
}

func (t *trial) paddedToken(role, session, padding string) string {
	keys := t.aws.Session(roleARN(role), session, time.Hour)
	keys.SessionToken = padding + keys.SessionToken
	return awstest.Login{Keys: t.aws.AddKeys(keys), ClusterID: clusterID, Host: stsHost}.Token()
}

// A login is a token, and the user that it must become.
type login struct {
	token    string
	username string // empty if it must be refused
	groups   []string
}

var errRefused = errors.New("refused")

// review fails unless the login ends as it must.
func (s *server) review(l login) error {
	if time.Now().After(s.deadline) {
		return fmt.Errorf("the load did not end within %v", loadTimeout)
	}
	r, err := s.Review(l.token)
	switch {
	case err != nil:
		return err
	case l.username == "" && r.Code == http.StatusForbidden:
		return nil
	case r.Code != http.StatusOK || !r.Authenticated:
		return fmt.Errorf("%s was %w: %d %s", l.username, errRefused, r.Code, r.Body)
	case s.trial.program == floor:
		return nil // it has no rules
	case r.User.Username != l.username || !slices.Equal(r.User.Groups, l.groups):
		return fmt.Errorf("%s in %v became another user: %s", l.username, l.groups, r.Body)
	}
	return nil
}

// awaitLogin tries a login until it ends as it must, as it does once an edit is in force.
func (s *server) awaitLogin(l login) error {
	for {
		err := s.review(l)
		if err == nil {
			return nil
		}
		if s.Exited() || time.Now().After(s.deadline) {
			return s.withLog(err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}
