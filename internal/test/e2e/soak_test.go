//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// An expectation is a login and what may come of it.
type expectation struct {
	login    awstest.Login
	username string // the only one that it may get; empty for none
	certain  bool   // it must get it whenever STS answers
}

// TestSoak runs for $SOAK, such as 5m, and for two rounds at least. In each round
// every backend replaces one mapped role with the next, twice, and the API server
// restarts. Meanwhile logins go through a sound STS host and a faulty one.
func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("SOAK"), "20s"))
	must(t, err)
	const faultyHost = "sts.eu-west-1.amazonaws.com"
	backends := []string{"MountedFile", "EKSConfigMap", "CRD", "DynamicFile"}
	c, aws, dir := newCluster(t), awstest.Start(t), t.TempDir()
	aws.Record(false)
	c.start(t)
	c.installCRD(t)
	dynamicFile := filepath.Join(dir, "mappings.yaml")
	name := func(backend string, generation int) string { return fmt.Sprint(backend, "-", generation) }
	rules := func(backend string, generation int) string {
		return roleRule(backend, backend) + roleRule(name(backend, generation), name(backend, generation))
	}
	config := func(generation int) string {
		return configWithRoles(
			rules("MountedFile", generation)+roleRule("Recreated", "recreated")+"  userid: AROAOFTHEOLDROLE\n") +
			"  dynamicfilepath: " + dynamicFile + "\n"
	}
	limit, setting := shippedMemory(t)
	s := c.serve(t, harness.ServerOptions{
		Config: config(0),
		Args: []string{
			"--kubeconfig", c.adminKubeconfig, "--backend-mode", "MountedFile,EKSConfigMap,CRD,DynamicFile",
		},
		Env: aws.Env(dir, setting),
	})

	loginAs := func(role string) awstest.Login {
		return awstest.Login{Keys: aws.Session(roleARN(role), "session", length+time.Hour), ClusterID: clusterID}
	}
	foreign, revoked := loginAs("MountedFile"), loginAs("MountedFile")
	foreign.ClusterID = "another"
	aws.Revoke(revoked.Keys.AccessKeyID)
	var expected atomic.Pointer[[]expectation]
	generation := 0
	handOver := func() {
		// Until the change shows, both the old role and the new may get in.
		publish := func(settled bool) {
			all := []expectation{
				{login: foreign}, {login: revoked}, {login: loginAs("Recreated")}, {login: loginAs("Unmapped")},
			}
			for _, b := range backends {
				gone, old, current := name(b, generation-2), name(b, generation-1), name(b, generation)
				all = append(all, expectation{login: loginAs(b), username: b, certain: true},
					expectation{login: loginAs(gone)}, expectation{login: loginAs(current), username: current})
				if settled {
					all = append(all, expectation{login: loginAs(old)})
				} else {
					all = append(all, expectation{login: loginAs(old), username: old})
				}
			}
			expected.Store(&all)
		}
		generation++
		publish(false)
		mustWrite(t, s.ConfigFile, config(generation))
		mustWrite(t, dynamicFile, "mapRoles:\n"+rules("DynamicFile", generation))
		c.apply(t, awsAuthManifest(rules("EKSConfigMap", generation))+"---\n"+mappingManifest("lasting", "CRD", "CRD")+
			"\n---\n"+mappingManifest("changing", name("CRD", generation), name("CRD", generation)))
		for _, b := range backends {
			for _, role := range []string{b, name(b, generation)} {
				keys := loginAs(role).Keys
				harness.Eventually(t, func() error {
					if got := c.whoami(t, freshToken(keys)); got != role {
						return fmt.Errorf("%s logs in as %s", role, got)
					}
					return nil
				})
			}
		}
		publish(true)
	}
	handOver()

	var granted, refused atomic.Int64
	// busy keeps logins and faults going during a round.
	busy := func(seed uint64) (stop func()) {
		ctx, cancel := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		wg.Go(func() {
			faults := []awstest.Fault{
				{Stall: true},
				{Drop: true},
				{Throttle: true},
				{Status: 503},
				{Body: []byte("<html>")},
				{Redirect: "https://" + faultyHost + "/"},
				{Skew: time.Hour},
				{Latency: 20 * time.Millisecond},
				{Drop: true, Times: 1},
			}
			for i := 0; ctx.Err() == nil; i++ {
				fault := faults[i%len(faults)]
				fault.Host = faultyHost
				clear := aws.Inject(fault)
				time.Sleep(200 * time.Millisecond)
				clear()
			}
		})
		for worker := range uint64(8) {
			wg.Go(func() {
				random := rand.New(rand.NewPCG(seed, worker))
				for ; ctx.Err() == nil && !t.Failed(); time.Sleep(10 * time.Millisecond) {
					all := *expected.Load()
					e := all[random.IntN(len(all))]
					if worker%2 == 1 {
						e.login.Host, e.certain = faultyHost, false
					}
					review, err := s.Review(e.login.Token())
					isGrant := review.Code == 200 || review.Authenticated
					wrongGrant := isGrant && (e.username == "" || review.User.Username != e.username)
					switch {
					case err != nil, wrongGrant, !isGrant && e.certain:
						t.Errorf("%s gets %d %s %v, want the username %q",
							e.login.Keys.ARN, review.Code, review.Body, err, e.username)
					case isGrant:
						granted.Add(1)
					default:
						refused.Add(1)
					}
				}
			})
		}
		return func() { cancel(); wg.Wait() }
	}

	var first footprint
	start, rounds := time.Now(), 0
	for ; !t.Failed() && (rounds < 2 || time.Since(start) < length); rounds++ {
		func() {
			defer busy(uint64(rounds))()
			handOver()
			if rounds%2 == 1 {
				c.apiserver.Signal(os.Kill)
			}
			c.stop()
			c.start(t)
			handOver()
		}()
		if rounds == 0 {
			first = measure(t, s)
		}
	}
	// The slack is for idle connections to STS, and for faults that the first round missed.
	last := awaitFootprint(t, s, footprint{
		goroutines: first.goroutines + 40,
		files:      first.files + 20,
		series:     first.series + 10,
		heapKiB:    first.heapKiB + 2<<10,
	})
	t.Logf("in %v: %d restarts, %d changes to each backend, %d logins granted and %d refused; held %+v after the "+
		"first round and %+v after the last",
		time.Since(start).Round(time.Second), rounds, generation, granted.Load(), refused.Load(), first, last)
	wantPeakBelow(t, s, limit)
	wantCleanLog(t, s)
}
