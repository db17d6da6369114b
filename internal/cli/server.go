package cli

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"syscall"

	"github.com/awsiamauthenticator/aws-iam-authenticator/ec2"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/buildinfo"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/certs"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/config"
	"github.com/awsiamauthenticator/aws-iam-authenticator/server"
)

var serverCommand = command{
	name:    "server",
	summary: "Run the webhook that kube-apiserver asks about tokens",
	example: "server --config /etc/aws-iam-authenticator/config.yaml\nserver -i my-cluster --backend-mode EKSConfigMap,CRD",
	setup: func(a *app, f *flags) action {
		s := &a.config.Server
		f.String(&s.Address, "address", "", "listen for kube-apiserver on this `IP`")
		f.Int(&s.Port, "port", "", "listen for kube-apiserver on this `PORT`")
		f.String(&s.HealthAddress, "health-address", "", "answer health checks in plain HTTP on `HOST:PORT`; empty for none")
		f.String(&s.StateDir, "state-dir", "", "keep the certificate and key in this `DIR`")
		f.String(&s.GenerateKubeconfig, "generate-kubeconfig", "", "write kube-apiserver's webhook kubeconfig to `FILE`")
		f.Bool(&s.KubeconfigPregenerated, "kubeconfig-pregenerated", "", "do not write the webhook kubeconfig, because init has")
		a.backendFlags(f)
		f.String(&s.Region, "region", "", "the `REGION` of the cluster's EC2 instances")
		f.Int(&s.EC2QPS, "ec2-describeInstances-qps", "", "call EC2 at most `N` times a second")
		f.Int(&s.EC2Burst, "ec2-describeInstances-burst", "", "allow a burst of `N` calls to EC2")
		return a.serve
	},
}

// serve writes no file until the settings have passed and the ports are ours.
func (a *app) serve(ctx context.Context) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	if err := a.checkWebhookSettings(0); err != nil {
		return err
	}
	s := &a.config.Server
	a.log.Info("starting "+program, "version", buildinfo.Version, "commit", buildinfo.Commit)
	webhook, err := server.New(server.Config{
		Verifier:         a.verifierConfig(),
		Mapper:           a.mapperConfig(),
		EC2:              ec2.Config{Region: s.Region, RoleARN: s.EC2RoleARN, SourceARN: s.SourceARN, QPS: float64(s.EC2QPS), Burst: s.EC2Burst},
		ScrubbedAccounts: s.ScrubbedAccounts,
		Logger:           a.log,
	})
	if err != nil {
		return err
	}
	// Loading the roots now spares the first logins the wait.
	if os.Getenv("AWS_CA_BUNDLE") == "" {
		if roots, err := x509.SystemCertPool(); err != nil || roots.Equal(x509.NewCertPool()) {
			a.log.Warn("there are no CA roots, so STS cannot be trusted; install them, or set SSL_CERT_FILE or AWS_CA_BUNDLE")
		}
	}
	// Otherwise the heap would grow to twice what parsing the rules needed.
	debug.FreeOSMemory()

	secure, err := net.Listen("tcp", net.JoinHostPort(s.Address, strconv.Itoa(s.Port)))
	if err != nil {
		return fmt.Errorf("cannot listen for kube-apiserver: %w; check --address and --port, and that no other server is running", err)
	}
	defer secure.Close()
	var health net.Listener
	if s.HealthAddress != "" {
		if health, err = net.Listen("tcp", s.HealthAddress); err == nil {
			defer health.Close()
			a.log.Info("answering health checks on " + health.Addr().String())
		} else if s.HealthAddress == config.Default().Server.HealthAddress {
			// The original goes on too, so that one host can run two servers.
			a.log.Error("not answering health checks; give a free HOST:PORT with --health-address", "error", err)
		} else {
			return fmt.Errorf("cannot listen for health checks: %w; give a free HOST:PORT with --health-address", err)
		}
	}

	if _, err := os.Stat(filepath.Join(s.StateDir, certs.CertFile)); s.KubeconfigPregenerated && errors.Is(err, fs.ErrNotExist) {
		a.log.Warn("the pregenerated kubeconfig will not trust a new certificate; put the pair that init made in the state directory", "stateDir", s.StateDir)
	}
	cert, err := certs.Certificate(s.StateDir, s.Hostname, s.Address, a.log)
	if err != nil {
		return err
	}
	if !s.KubeconfigPregenerated {
		err := a.webhookFiles(secure.Addr().(*net.TCPAddr).Port).WriteKubeconfig(cert)
		if err != nil {
			return fmt.Errorf("%w; if kube-apiserver has its kubeconfig already, add --kubeconfig-pregenerated", err)
		}
	}
	a.log.Info("listening on " + secure.Addr().String())
	a.adviseAPIServer()
	return webhook.Serve(ctx, cert, secure, health)
}
