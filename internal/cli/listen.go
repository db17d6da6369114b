package cli

import (
	"fmt"
	"net"
	"strconv"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/config"
)

// listeners are the server's open ports.
type listeners struct {
	webhook net.Listener
	health  net.Listener // may be nil
	metrics net.Listener // may be nil
}

// listen opens every port that the settings ask for, or none.
func (a *app) listen() (*listeners, error) {
	s := &a.config.Server
	var l listeners
	var err error
	l.webhook, err = net.Listen("tcp", net.JoinHostPort(s.Address, strconv.Itoa(s.Port)))
	if err != nil {
		return nil, fmt.Errorf("cannot listen for kube-apiserver: %w; "+
			"check --address and --port, and that no other server is running", err)
	}
	l.health, err = a.listenForHealth(s.HealthAddress)
	if err != nil {
		l.close()
		return nil, err
	}
	l.metrics, err = a.listenForMetrics(s.MetricsAddress)
	if err != nil {
		l.close()
		return nil, err
	}
	return &l, nil
}

func (a *app) listenForHealth(address string) (net.Listener, error) {
	if address == "" {
		return nil, nil
	}
	const advice = "give a free HOST:PORT with --health-address"
	listener, err := net.Listen("tcp", address)
	if err != nil && address == config.Default().Server.HealthAddress {
		// The original goes on too, so that one host can run two servers.
		a.log.Error("not answering health checks; "+advice, "error", err)
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen for health checks: %w; %s", err, advice)
	}
	a.log.Info("answering health checks on " + listener.Addr().String())
	return listener, nil
}

func (a *app) listenForMetrics(address string) (net.Listener, error) {
	if address == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen for Prometheus: %w; give a free HOST:PORT with --metrics-address", err)
	}
	a.log.Info("serving metrics on " + listener.Addr().String())
	return listener, nil
}

func (l *listeners) webhookPort() int { return l.webhook.Addr().(*net.TCPAddr).Port }

func (l *listeners) close() {
	for _, listener := range []net.Listener{l.webhook, l.health, l.metrics} {
		if listener != nil {
			listener.Close()
		}
	}
}
