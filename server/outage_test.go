package server_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

func TestStalledEC2StopsOnlyNewNodes(t *testing.T) {
	f := start(t, nil)
	f.aws.Setenv(t, f.aws.User("arn:aws:iam::111122223333:user/server").Env()...)
	node := func(i int) string {
		instance := awstest.NumberedInstance(i)
		f.aws.AddInstances(instance)
		return reviewOf(f.login(roles+"Node", instance.ID).Token())
	}
	person, cached := reviewOf(f.login(roles+"Admin", "al").Token()), node(0)
	f.wantGrant(f.client, cached)

	// 1,500 nodes join, over connections that have carried no granted login.
	release := f.aws.Inject(awstest.Fault{Service: awstest.EC2, Stall: true})
	var wg sync.WaitGroup
	var granted, refused atomic.Int32
	for batch := range 10 {
		client := f.newConnection()
		for i := range 150 {
			body := node(1 + 150*batch + i)
			wg.Go(func() {
				status, _ := f.postWith(client, body)
				switch status {
				case 200:
					granted.Add(1)
				case 503:
					refused.Add(1)
				}
			})
		}
		f.await("reviews_waiting_for_lookup", float64(min(150*(batch+1), 1024)))
	}
	f.await(`authenticate_latency_seconds_count{result="unavailable"}`, 1500-1024)

	// So that all are in flight together, and need more than the nodes could have left.
	releaseSTS := f.aws.Inject(awstest.Fault{Service: awstest.STS, Stall: true})
	var others sync.WaitGroup
	for range 4 {
		client := f.newConnection()
		for range 80 {
			others.Go(func() { f.wantGrant(client, person) })
			others.Go(func() { f.wantGrant(client, cached) })
		}
	}
	f.await("reviews_in_flight", 1024+640)
	releaseSTS()
	others.Wait()

	status, reply := f.post(node(2000))
	wantText(t, fmt.Sprint(status, reply), "503", "waiting for a lookup")
	wantText(t, f.log(), "most wait for EC2")
	release()
	wg.Wait()
	if granted.Load() != 1024 || refused.Load() != 1500-1024 {
		t.Errorf("%d nodes were granted and %d got 503", granted.Load(), refused.Load())
	}
	f.await("reviews_in_flight", 0)
}

func TestEC2Metrics(t *testing.T) {
	f := start(t, nil)
	f.aws.Setenv(t, f.aws.User("arn:aws:iam::111122223333:user/server").Env()...)
	instance := awstest.NumberedInstance(1)
	f.aws.AddInstances(instance)
	f.aws.Inject(awstest.Fault{Service: awstest.EC2, Drop: true, Times: 1})
	f.wantGrant(f.client, reviewOf(f.login(roles+"Node", instance.ID).Token()))
	f.await(`ec2_connection_failures_total{Region="us-east-1"}`, 1)
	f.await(`ec2_responses_total{Region="us-east-1",ResponseCode="200"}`, 1)
}

func TestReplacedCertificate(t *testing.T) {
	f := start(t, nil)
	good := reviewOf(f.login(roles+"Admin", "al").Token())
	f.wantGrant(f.client, good)
	f.await("tls_handshake_failures_total", 0)

	oldTrust := f.trust
	cert, trust := newCertificate()
	expiry := cert.Leaf.NotAfter.Unix()
	cert.Leaf = nil // a caller need not set it
	f.server.SetCertificate(cert)
	f.trust = trust
	f.wantGrant(f.newClient(true), good)
	f.wantGrant(f.client, good) // on the connection that it had
	f.await("certificate_expiry_timestamp_seconds", float64(expiry))

	_, err := tls.Dial("tcp", f.address, oldTrust)
	if err == nil {
		t.Error("a new connection is shown the old certificate")
	}
	f.await("tls_handshake_failures_total", 1)
}

func TestMetricsPortServesNothingElse(t *testing.T) {
	f := start(t, nil)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	stopped := make(chan error, 1)
	go func() { stopped <- f.server.ServeMetrics(t.Context(), listener) }()
	t.Cleanup(func() { check(<-stopped) })

	url := "http://" + listener.Addr().String()
	client := &http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	status, page := f.read(client.Get(url + "/metrics"))
	wantText(t, fmt.Sprint(status, page), "200", "aws_iam_authenticator_build_info{")
	for _, path := range []string{"/authenticate", "/readyz", "/healthz", "/"} {
		status, _ := f.read(client.Post(url+path, "", nil))
		if status != 404 {
			t.Errorf("%s gives %d", path, status)
		}
	}
}
