//go:build linux

package main

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

const (
	stsHost = "sts." + region + ".amazonaws.com"
	// loadTimeout is how long a load may go on sending reviews.
	loadTimeout = 3 * time.Minute
)

// reviews sends count distinct tokens, in whole bursts, to a server with that many rules.
type reviews struct{ count, rules int }

func (w reviews) String() string { return fmt.Sprintf("%d reviews with %d rules", w.count, w.rules) }

func (w reviews) measure(t *trial) (sample, error) {
	const burst = 64
	name := func(rule int) string { return fmt.Sprintf("team-%06d", rule) }
	var rules strings.Builder
	for i := range w.rules {
		fmt.Fprintf(&rules, "  - roleARN: %s\n    username: %s:{{SessionName}}\n    groups:\n    - developers\n",
			roleARN(name(i)), name(i))
	}
	logins := make([]login, w.count)
	for i := range logins {
		role, session := name(i*7919%w.rules), fmt.Sprint("user-", i) // a prime spreads them over the whole file
		logins[i] = login{t.token(role, session), role + ":" + session, []string{"developers"}}
	}
	t.aws.Inject(awstest.Fault{Service: awstest.STS, Latency: 5 * time.Millisecond})

	times, errs := make([]float64, w.count), make([]error, w.count)
	s, err := t.serve(rules.String(), w.count, func(server *harness.Server, deadline time.Time) error {
		for first := 0; first < w.count; first += burst {
			var wg sync.WaitGroup
			for i := first; i < first+burst; i++ {
				wg.Go(func() {
					start := time.Now()
					errs[i] = logins[i].review(server, deadline)
					times[i] = time.Since(start).Seconds()
				})
			}
			wg.Wait()
			if err := cmp.Or(errs[first : first+burst]...); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	s[elapsed] = median(times)
	return s, nil
}

// nodes has new EC2 instances log in, a crowd at a time, until all are in.
type nodes struct {
	count, crowd int
	verified     bool // by server.verifyNodes
}

func (w nodes) String() string {
	if w.verified {
		return fmt.Sprintf("%d verified nodes", w.count)
	}
	return fmt.Sprintf("%d nodes", w.count)
}

func (w nodes) measure(t *trial) (sample, error) {
	const maxTries, retryPause = 100, 100 * time.Millisecond
	const profile = "arn:aws:iam::" + account + ":instance-profile/nodes"
	rule := "  - roleARN: " + roleARN("Node") + "\n    username: system:node:{{EC2PrivateDNSName}}\n" +
		"    groups: [system:bootstrappers, system:nodes]\n"
	if w.verified {
		rule += "  verifyNodes: true\n"
	}
	t.aws.AddProfile(awstest.InstanceProfile{ARN: profile, Role: roleARN("Node")})
	waiting := make(chan login, w.count)
	for i := range w.count {
		instance := awstest.NumberedInstance(i)
		instance.Profile = profile
		t.aws.AddInstances(instance)
		waiting <- login{
			token:    t.token("Node", instance.ID),
			username: "system:node:" + instance.PrivateDNSName,
			groups:   []string{"system:bootstrappers", "system:nodes"},
		}
	}
	close(waiting)
	t.aws.Inject(awstest.Fault{Latency: 20 * time.Millisecond})

	var took time.Duration
	var refused atomic.Int64
	s, err := t.serve(rule, w.count, func(server *harness.Server, deadline time.Time) error {
		start, errs := time.Now(), make([]error, w.crowd)
		var wg sync.WaitGroup
		for i := range errs {
			wg.Go(func() {
				for node := range waiting {
					err := node.review(server, deadline)
					if errors.Is(err, errRefused) {
						refused.Add(1)
					}
					for try := 1; try < maxTries && errors.Is(err, errRefused); try++ {
						time.Sleep(retryPause)
						err = node.review(server, deadline)
					}
					if errs[i] = err; err != nil {
						return
					}
				}
			})
		}
		wg.Wait()
		took = time.Since(start)
		return cmp.Or(errs...)
	})
	if err != nil {
		return nil, err
	}
	s[elapsed] = took.Seconds()
	s[refusedNodes] = float64(refused.Load())
	s[awsCalls] = float64(t.aws.Calls(awstest.EC2))
	s[iamCalls] = float64(t.aws.Calls(awstest.IAM))
	if w.verified && s[iamCalls] == 0 {
		return nil, errors.New("the nodes got in, and IAM was not asked about their profile")
	}
	return s, nil
}

// token signs for a new session. Its session token is as long as a real one,
// since decoding, checking and sending it on is part of a review's cost.
func (t *trial) token(role, session string) string {
	keys := t.aws.Session(roleARN(role), session, time.Hour)
	padding := make([]byte, 600)
	rand.NewChaCha8([32]byte{}).Read(padding)
	keys.SessionToken = base64.StdEncoding.EncodeToString(padding) + keys.SessionToken
	return awstest.Login{Keys: t.aws.AddKeys(keys), ClusterID: clusterID, Host: stsHost}.Token()
}

// A login is a token, and the user that it must become.
type login struct {
	token, username string
	groups          []string
}

var errRefused = errors.New("refused")

func (l login) review(server *harness.Server, deadline time.Time) error {
	if time.Now().After(deadline) {
		return fmt.Errorf("the load did not end within %v", loadTimeout)
	}
	switch r, err := server.Review(l.token); {
	case err != nil:
		return err
	case r.Code != http.StatusOK || !r.Authenticated:
		return fmt.Errorf("%s was %w: %d %s", l.username, errRefused, r.Code, r.Body)
	case r.User.Username != l.username || !slices.Equal(r.User.Groups, l.groups):
		return fmt.Errorf("%s in %v became another user: %s", l.username, l.groups, r.Body)
	}
	return nil
}

// serve starts a server with the given items of mapRoles, and measures it
// under a load that ends in that many grants.
func (t *trial) serve(
	rules string, grants int, load func(_ *harness.Server, deadline time.Time) error,
) (sample, error) {
	config := "clusterID: " + clusterID + "\nserver:\n  mapRoles:\n" + rules
	server, err := harness.StartServer(harness.ServerOptions{
		Path: t.path, Original: t.original, Dir: t.dir, Config: config, Env: t.env,
	})
	if err != nil {
		return nil, err
	}
	defer server.Stop()
	t.aws.ResetCounts()
	before, err := cpuTime(server.PID())
	if err != nil {
		return nil, err
	}
	if err := load(server, time.Now().Add(loadTimeout)); err != nil {
		log := server.Log()
		return nil, fmt.Errorf("%w\nthe server's log ends:\n%s", err, log[max(0, len(log)-2000):])
	}
	after, cpuErr := cpuTime(server.PID())
	peak, peakErr := residentPeak(server.PID())
	if err := errors.Join(cpuErr, peakErr); err != nil {
		return nil, err
	}

	// No figure may come from a remembered verdict or a missing log line.
	log := server.Log()
	asked := t.aws.Calls("GetCallerIdentity")
	vouched := strings.Count(log, "STS response")
	granted := strings.Count(log, "access granted")
	if min(asked, vouched, granted) < grants {
		return nil, fmt.Errorf("for %d grants it asked STS %d times, and logged %d of its responses and %d grants",
			grants, asked, vouched, granted)
	}
	return sample{
		fileSize: float64(len(config)), startCPU: before, reviewCPU: (after - before) / float64(grants),
		peakRSS: peak, stsConnections: float64(t.aws.Connections(stsHost)),
	}, nil
}

// cpuTime returns the user and system time of all of a process's threads.
func cpuTime(pid int) (seconds float64, err error) {
	var now unix.Timespec
	clock := int32(^pid<<3 | 2) // what clock_getcpuclockid(3) returns
	if err := unix.ClockGettime(clock, &now); err != nil {
		return 0, fmt.Errorf("reading the server's CPU time: %w", err)
	}
	return time.Duration(now.Nano()).Seconds(), nil
}

// residentPeak reads VmHWM. The maximum in rusage would count the memory of
// this process, which the child shared until it called exec.
func residentPeak(pid int) (bytes float64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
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
