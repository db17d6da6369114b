package token

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// A crowd verifies many tokens at once.
type crowd struct {
	*Verifier
	keys       awstest.Keys
	wg         sync.WaitGroup
	good, busy atomic.Int32
}

func newCrowd(t *testing.T, aws *awstest.AWS, transport http.RoundTripper) *crowd {
	v, err := NewVerifier(VerifierConfig{ClusterID: "c", Transport: transport})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(v.CloseIdleConnections)
	return &crowd{Verifier: v, keys: aws.User("arn:aws:iam::111122223333:user/u")}
}

func hostOf(region string) string { return "sts." + region + ".amazonaws.com" }

func (c *crowd) send(ctx context.Context, n int, region string) {
	bearer := awstest.Login{Keys: c.keys, ClusterID: "c", Host: hostOf(region)}.Token()
	for range n {
		c.wg.Go(func() {
			if _, err := c.Verify(ctx, bearer); err == nil {
				c.good.Add(1)
			} else if errors.Is(err, ErrBusy) {
				c.busy.Add(1)
			}
		})
	}
}

func TestStalledHostsStarveNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		hosts, each int
		proven      bool
	}{
		"one new host":     {1, 2000, false},
		"one proven host":  {1, 2000, true},
		"proven hosts":     {3, 600, true},
		"invented regions": {2000, 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				aws := awstest.New()
				v := newCrowd(t, aws, aws)
				for i := range c.hosts {
					region := fmt.Sprint("us-x-", i)
					aws.AddHost(hostOf(region), awstest.STS, region)
					if c.proven {
						v.send(t.Context(), 1, region)
						synctest.Wait()
					}
					aws.Inject(awstest.Fault{Host: hostOf(region), Stall: true})
					v.send(t.Context(), c.each, region)
				}
				synctest.Wait()
				if got := c.hosts*c.each - int(v.busy.Load()); got != maxCalls {
					t.Errorf("%d calls are waiting, want %d", got, maxCalls)
				}

				// A host that has not been heard from takes a cold start, and 5,000 nodes.
				v.good.Store(0)
				aws.Inject(awstest.Fault{Host: hostOf("eu-west-1"), Latency: 20 * time.Millisecond})
				for range 10 {
					v.send(t.Context(), 500, "eu-west-1")
					time.Sleep(21 * time.Millisecond)
				}
				v.wg.Wait()
				if got := v.good.Load(); got != 5000 {
					t.Errorf("%d of 5000 logins passed", got)
				}
				if p := v.hosts; p.calls.Len() != 0 || p.unproven != 0 || len(p.byName) > 4 {
					t.Errorf("left over: %d calls, %d unproven, %d hosts", p.calls.Len(), p.unproven, len(p.byName))
				}
			})
		})
	}
}

func TestCrowdAtAColdStartPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aws := awstest.New()
		aws.Inject(awstest.Fault{Latency: time.Second})
		v := newCrowd(t, aws, aws)
		v.send(t.Context(), maxCalls, "eu-west-1")
		if v.wg.Wait(); v.good.Load() != maxCalls {
			t.Errorf("%d of %d logins passed", v.good.Load(), maxCalls)
		}
	})
}

func TestInventedRegionsEndNoCallToAProvenHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aws := awstest.New()
		v := newCrowd(t, aws, aws)
		v.send(t.Context(), 1, "eu-west-1")
		v.wg.Wait()
		aws.Inject(awstest.Fault{Stall: true})
		v.send(t.Context(), maxCalls-unprovenShare, "eu-west-1")
		synctest.Wait()
		ctx, cancel := context.WithCancel(t.Context())
		for i := range 2000 {
			v.send(ctx, 1, fmt.Sprint("us-x-", i))
		}
		synctest.Wait()
		cancel()
		synctest.Wait()
		aws.ClearFaults()
		if v.wg.Wait(); v.good.Load() != 1+maxCalls-unprovenShare {
			t.Errorf("%d logins passed", v.good.Load())
		}
	})
}

// behindProxy gives a crowd that uses real connections, to a loopback proxy.
func behindProxy(t *testing.T, aws *awstest.AWS, proxy string) *crowd {
	t.Setenv("AWS_CA_BUNDLE", aws.CAFile)
	v := newCrowd(t, aws, nil)
	address, _ := url.Parse(proxy)
	v.hosts.template.Proxy = http.ProxyURL(address)
	return v
}

func TestBurstsReuseConnections(t *testing.T) {
	aws := awstest.Start(t)
	aws.Inject(awstest.Fault{Latency: 5 * time.Millisecond})
	v := behindProxy(t, aws, aws.URL)
	for range 4 {
		v.send(t.Context(), 150, "us-east-1")
		v.wg.Wait()
	}
	if good, opened := v.good.Load(), aws.Connections(""); good != 600 || opened > maxConnsPerHost {
		t.Errorf("%d of 600 logins passed, over %d connections", good, opened)
	}
}

func TestAbandonedDialsEnd(t *testing.T) {
	v := behindProxy(t, awstest.Start(t), "http://127.0.0.1:1")
	var started, ended atomic.Int32
	v.hosts.template.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		started.Add(1)
		<-ctx.Done()
		ended.Add(1)
		return nil, ctx.Err()
	}
	reaches := func(n *atomic.Int32) {
		harness.Eventually(t, func() error {
			if got := n.Load(); got != 50 {
				return fmt.Errorf("%d of 50 dials", got)
			}
			return nil
		})
	}
	ctx, cancel := context.WithCancel(t.Context())
	for i := range 50 {
		v.send(ctx, 1, fmt.Sprint("us-x-", i))
	}
	reaches(&started)
	cancel()
	v.wg.Wait()
	reaches(&ended)
}

func TestIdleHostsAndConnectionsAreBounded(t *testing.T) {
	p := &hostPool{custom: awstest.New(), byName: map[string]*stsHost{}}
	for i := range 1000 {
		var calls []*stsCall
		for range 100 {
			calls = append(calls, p.enter(fmt.Sprint(i), false, func() {}))
		}
		for _, call := range calls {
			p.leave(call, ErrRefused)
		}
		if p.spare > maxSpareConns || p.spare < 0 || len(p.byName) > maxIdleHosts {
			t.Fatalf("%d spare connections to %d hosts", p.spare, len(p.byName))
		}
	}
}
