//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// spread calls do for 0 to n-1, from that many goroutines.
func spread(n, goroutines int, do func(i int)) {
	var next atomic.Int32
	var wg sync.WaitGroup
	for range goroutines {
		wg.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				do(i)
			}
		})
	}
	wg.Wait()
}

func (w *watched) tokenFor(host string) string {
	return awstest.Login{Keys: w.ops, ClusterID: clusterID, Host: host}.Token()
}

func TestStalledClients(t *testing.T) {
	const head = "POST /authenticate HTTP/1.1\r\nHost: x\r\n"
	var fields strings.Builder // each costs the server far more than its bytes
	for i := int64(0); fields.Len() < 19<<10; i++ {
		fields.WriteString(strconv.FormatInt(i, 36) + ":\n")
	}
	// Four TLS records, with most of a ClientHello that claims 64 KiB.
	record := "\x16\x03\x01\x3f\x00"
	hello := record + "\x01\x00\xff\xff" + strings.Repeat("x", 0x3f00-4) +
		strings.Repeat(record+strings.Repeat("x", 0x3f00), 3)
	for _, c := range []struct {
		name      string
		handshake bool
		sent      string
	}{
		{name: "in a large handshake", sent: hello},
		{
			name:      "after many headers in a second request",
			handshake: true,
			sent:      "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n" + head + fields.String(),
		},
		{
			name:      "before a body that is not wanted",
			handshake: true,
			sent:      "GET /healthz HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n" + fields.String() + "\r\n",
		},
		{
			name:      "in a usual body",
			handshake: true,
			sent:      head + "Content-Length: 20480\r\n\r\n" + strings.Repeat(" ", 20479),
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := serveWatched(t)
			w.keepLoggingIn(t)
			trust := w.trust()
			trust.CurvePreferences = []tls.CurveID{tls.X25519} // the cheapest, so that more are open at once
			trust.DynamicRecordSizingDisabled = true
			var held atomic.Int32
			var wg sync.WaitGroup
			spread(2000, 16, func(int) {
				conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", w.Port))
				if err != nil {
					t.Error(err)
					return
				}
				conn.SetDeadline(time.Now().Add(harness.Patience))
				sender := conn
				if c.handshake {
					sender = tls.Client(conn, trust)
				}
				io.WriteString(sender, c.sent) // the server may have hung up already
				wg.Go(func() {
					defer conn.Close()
					if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
						held.Add(1)
					}
				})
			})
			w.newAPIServer(t)
			wg.Wait()
			if held.Load() > 0 {
				t.Errorf("the server left %d connections open", held.Load())
			}
		})
	}
}

// Connections that have completed a login are closed last, but the limits on requests still apply to them.
func TestStalledStreamsAfterALogin(t *testing.T) {
	w := serveWatched(t)
	w.keepLoggingIn(t)
	var callers []*harness.Server
	for range 20 {
		callers = append(callers, w.newAPIServer(t))
	}
	padding, body := strings.Repeat("x", 3<<10), strings.Repeat(" ", 63<<10)
	spread(20*240, 20*240, func(i int) {
		rest, never := io.Pipe()
		defer never.Close()
		request, _ := http.NewRequest("POST", w.URL+"/authenticate", struct {
			io.Reader
			io.Closer
		}{Reader: io.MultiReader(strings.NewReader(body), rest), Closer: rest})
		request.Header.Set("X-Padding", padding)
		if response, err := callers[i%20].Client.Do(request); err == nil {
			response.Body.Close()
			if response.StatusCode != 400 {
				t.Errorf("a body that never ends gets %s", response.Status)
			}
		}
	})
}

func TestStalledSTSHost(t *testing.T) {
	const host = "sts.eu-west-1.amazonaws.com"
	w := serveWatched(t)
	w.keepLoggingIn(t)
	w.aws.Inject(awstest.Fault{Host: host, Stall: true})
	wait := w.burst(t, slices.Repeat([]string{w.tokenFor(host)}, 1200))
	// Meanwhile many logins arrive through a host that the server has not asked before.
	waitForOthers := w.burst(t, slices.Repeat([]string{w.tokenFor("sts.eu-west-2.amazonaws.com")}, 200))
	if got := waitForOthers(); got[200] != 200 {
		t.Errorf("logins through another host get %v", got)
	}
	if got := wait(); got[503] != 1200 {
		t.Errorf("logins through the stalled host get %v", got)
	}
	w.aws.ClearFaults()
	if review, err := w.Review(w.tokenFor(host)); err != nil || !review.Authenticated {
		t.Errorf("once the host answers again, a login gets %+v, %v", review, err)
	}
}

func TestJunkTokens(t *testing.T) {
	w := serveWatched(t)
	w.keepLoggingIn(t)
	login := awstest.Login{Keys: w.ops, ClusterID: clusterID}
	expired, foreign := login, login
	expired.Time, foreign.ClusterID = time.Now().Add(-time.Hour), "another"
	junk := []string{
		"", "eyJhbGciOiJSUzI1NiJ9." + awstest.Secret, "k8s-aws-v1." + strings.Repeat("!", 16000), login.Token()[:300],
		awstest.EncodeToken(login.URL() + strings.Repeat("&", 10000)), expired.Token(), foreign.Token(),
	}
	callers := []*harness.Server{w.Server, w.newCaller(t)}
	spread(10000, 200, func(i int) {
		review, err := callers[i%2].Review(junk[i%len(junk)])
		if (err != nil || review.Code != 403) && !t.Failed() {
			t.Errorf("junk of kind %d gets %+v, %v", i%len(junk), review, err)
		}
	})
}

func TestMadeUpRegions(t *testing.T) {
	w := serveWatched(t)
	w.keepLoggingIn(t)
	// A third do not exist, a third refuse the token, and a third stall.
	var tokens []string
	for i := range 4200 {
		host := fmt.Sprintf("sts.us-nowhere-%d.amazonaws.com", i)
		tokens = append(tokens, awstest.Login{Keys: w.ops, ClusterID: "another", Host: host}.Token())
		if i%3 == 0 {
			w.aws.AddHost(host, "", "")
		} else if i%3 == 1 {
			w.aws.Inject(awstest.Fault{Host: host, Stall: true})
		}
	}
	var waits []func() map[int]int
	for wave := range slices.Chunk(tokens, 600) {
		waits = append(waits, w.burst(t, wave))
		time.Sleep(500 * time.Millisecond)
	}
	w.aws.ClearFaults()
	for _, wait := range waits {
		if got := wait(); got[200] > 0 || got[403]+got[503] == 0 {
			t.Errorf("a wave gets %v", got)
		}
	}
}

func TestCancelledStreams(t *testing.T) {
	const host = "sts.eu-west-1.amazonaws.com"
	w := serveWatched(t)
	w.keepLoggingIn(t)
	w.aws.Inject(awstest.Fault{Host: host, Stall: true})
	body := fmt.Sprintf(`{"spec": {"token": %q}}`, w.tokenFor(host))
	callers := []*harness.Server{w.newCaller(t), w.newCaller(t), w.newCaller(t)}
	spread(10000, 300, func(i int) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		// The reset follows the headers, or the body, or comes while STS is being asked.
		trace := []*httptrace.ClientTrace{
			{WroteHeaders: cancel},
			{WroteRequest: func(httptrace.WroteRequestInfo) { cancel() }},
			{WroteRequest: func(httptrace.WroteRequestInfo) { time.AfterFunc(50*time.Millisecond, cancel) }},
		}[i/3%3]
		request, _ := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), "POST", w.URL+"/authenticate",
			strings.NewReader(body))
		if response, err := callers[i%3].Client.Do(request); err == nil {
			response.Body.Close()
			if response.StatusCode == 200 {
				t.Error("a login that STS never saw is granted")
			}
		}
	})
	harness.Eventually(t, func() error {
		metrics, err := w.Metrics()
		if err == nil && metrics[inFlight] > 1 { // the good login
			err = fmt.Errorf("%v reviews are in flight", metrics[inFlight])
		}
		return err
	})
}
