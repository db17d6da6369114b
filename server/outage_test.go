package server_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

func TestEC2Metrics(t *testing.T) {
	f := start(t, nil)
	f.aws.Setenv(t, f.aws.User("arn:aws:iam::111122223333:user/server").Env()...)
	instance := awstest.NumberedInstance(1)
	f.aws.AddInstances(instance)
	release := f.aws.Inject(awstest.Fault{Service: awstest.EC2, Stall: true, Drop: true, Times: 1})
	var wg sync.WaitGroup
	wg.Go(func() { f.wantGrant(f.newConnection(), reviewOf(f.login(roles+"Node", instance.ID).Token())) })
	harness.Eventually(t, func() error {
		if f.aws.Calls(awstest.EC2) == 0 {
			return errors.New("EC2 has not been asked")
		}
		return nil
	})
	f.await("reviews_waiting_for_lookup", 1)
	release()
	wg.Wait()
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
