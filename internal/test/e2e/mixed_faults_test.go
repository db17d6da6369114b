//go:build e2e

package e2e

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
)

// TestMixedFaults breaks, for over a minute and several at a time, everything
// that a login does not need. Meanwhile logins go through kube-apiserver.
func TestMixedFaults(t *testing.T) {
	r := newFaultRig(t)
	dev := r.session("Dev", "session")
	revoked := r.session("BreakGlass", "revoked")
	r.aws.Revoke(revoked.AccessKeyID)
	steady := map[awstest.Keys]string{
		r.session("BreakGlass", "session"): "break-glass",
		r.session("Unmapped", "session"):   unauthorized,
		revoked:                            unauthorized,
	}

	// The server has started with no kubeconfig, and with a key of aws-auth that does not parse.
	stopLogins := r.keepLoggingIn(steady)
	r.wantNotReady()
	r.mendKubeconfig()
	r.awaitLogin(t, "the kubeconfig appeared", dev, "dev")
	r.wantNotReady()
	r.apply(t, r.awsAuth("first"))
	awaitReady(t, r.server)
	steady[dev] = "dev"
	node, username := r.newNode()
	r.wantLogin(t, node, username)
	steady[node] = username // from here on, its name is cached
	stopLogins()
	before := measure(t, r.server)

	stopLogins = r.keepLoggingIn(steady)
	start := time.Now()
	for round := 0; !t.Failed() && (round < 3 || time.Since(start) < time.Minute); round++ {
		r.runRound(round)
	}
	r.stderr.Close()
	r.awaitMore("log_lines_dropped_total")
	stopLogins()
	t.Logf("in %v, %d steady logins were granted and %d refused, each as expected",
		time.Since(start).Round(time.Second), r.granted.Load(), r.refused.Load())

	// First with the connections that STS's pool and kube-apiserver keep, and then without.
	// kube-apiserver's new connection also shows that it trusts the rotated certificate.
	most := footprint{
		goroutines: before.goroutines + 2*64 + 50,
		files:      before.files + 64 + 20,
		series:     before.series + 10,
		heapKiB:    before.heapKiB + 8<<10,
	}
	awaitFootprint(t, r.server, most)
	r.stop()
	r.awsLink.setDown(true)
	r.awsLink.setDown(false)
	r.start(t)
	r.wantLogin(t, dev, "dev")
	most.goroutines = before.goroutines + 5
	most.files = before.files + 2
	most.heapKiB = before.heapKiB + 4<<10 // Go keeps a record of each goroutine of the peak, for reuse
	t.Logf("before %+v, afterwards %+v", before, awaitFootprint(t, r.server, most))
	limit, _ := shippedMemory(t)
	wantPeakBelow(t, r.server, limit)
	wantCleanLog(t, r.server)
}

// runRound brings on the faults one upon another, mends them, and checks that the server recovers.
func (r *faultRig) runRound(round int) {
	t := r.t
	r.stderrPaused.Lock()
	resumeStderr := sync.OnceFunc(r.stderrPaused.Unlock)
	defer resumeStderr()
	r.fillLog()

	// The API server is out of reach, and then our copy of its CA is the wrong one.
	r.apiLink.setDown(true)
	mustWrite(t, r.caCopy, readText(t, r.aws.CAFile))
	mustWrite(t, r.server.ConfigFile, mixedConfig+"  [ a broken edit\n")
	username := fmt.Sprint("round-", round)
	r.apply(t, r.awsAuth(username))
	r.apiLink.setDown(false)

	r.aws.Inject(awstest.Fault{Service: awstest.STS, Latency: 200 * time.Millisecond})
	r.aws.Inject(awstest.Fault{Service: awstest.EC2, Stall: true})
	awaitNodes := r.joinNodes(1500)
	r.awsLink.freeze()
	r.awaitMore(`sts_connection_failures_total{StsRegion="us-east-1"}`)
	if round == 1 {
		r.replacePair()
	}
	awaitNodes()

	r.aws.ClearFaults()
	resumeStderr()
	mustWrite(t, r.server.ConfigFile, mixedConfig)
	mustWrite(t, r.caCopy, readText(t, r.caFile))
	r.awaitLogin(t, "the API server is back", r.session("Changing", "session"), username)

	// New nodes get in although our clock is off from EC2's, and again once it is mended.
	for _, skew := range []time.Duration{10 * time.Minute, 0} {
		mend := r.aws.Inject(awstest.Fault{Service: awstest.EC2, Skew: skew})
		node, username := r.newNode()
		r.awaitLogin(t, fmt.Sprint("EC2 is back, and its clock is ahead by ", skew), node, username)
		mend()
	}

	// A new node in a sound zone gets in while another zone is impaired.
	r.aws.ImpairZone("eu-west-1z")
	node, username := r.newNode()
	r.awaitLogin(t, "a zone is impaired", node, username)
	r.aws.ImpairZone("")
}
