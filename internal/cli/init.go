package cli

import (
	"context"
	"path/filepath"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/certs"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/config"
)

var initCommand = command{
	name:    "init",
	summary: "Make the certificate, key and webhook kubeconfig ahead of time",
	example: "init -i my-cluster\ninit -i my-cluster --state-dir ./state --generate-kubeconfig ./webhook.yaml",
	setup: func(a *app, f *flags) action {
		s := &a.config.Server
		f.String(&s.Hostname, "hostname", "", "the `NAME` by which kube-apiserver calls the server")
		f.String(&s.Address, "address", "", "the `IP` that the server listens on")
		f.String(&s.StateDir, "state-dir", "", "the `DIR` for the certificate and key; without this flag or the next, all goes to the current directory")
		f.String(&s.GenerateKubeconfig, "generate-kubeconfig", "", "the `FILE` for the webhook kubeconfig")
		var owner string
		f.String(&owner, "owner", "", "as root, give the state directory, certificate and key to the user with this `UID`")
		return func(context.Context) error {
			inPlace := a.config.Gates.On(config.ConfiguredInitDirectories) || f.Given("state-dir") || f.Given("generate-kubeconfig")
			if f.Given("owner") {
				return a.initStateFor(owner, inPlace)
			}
			return a.initState(inPlace)
		}
	},
}

// initState writes to the configured places, or else to the current directory.
func (a *app) initState(inPlace bool) error {
	if err := a.checkWebhookSettings(1); err != nil {
		return err
	}
	s := &a.config.Server
	dir, kubeconfig := ".", program+".kubeconfig"
	if inPlace {
		dir, kubeconfig = s.StateDir, s.GenerateKubeconfig
	}
	cert, err := certs.Certificate(dir, s.Hostname, s.Address, a.log)
	if err != nil {
		return err
	}
	if err := certs.WriteKubeconfig(kubeconfig, s.Hostname, s.Port, cert, a.log); err != nil {
		return err
	}
	if !inPlace {
		const where = " on each control plane node"
		a.log.Info("copy " + certs.CertFile + " to " + filepath.Join(s.StateDir, certs.CertFile) + where)
		a.log.Info("copy " + certs.KeyFile + " to " + filepath.Join(s.StateDir, certs.KeyFile) + where)
		a.log.Info("copy " + kubeconfig + " to " + s.GenerateKubeconfig + where)
	}
	a.adviseAPIServer()
	return nil
}

func (a *app) adviseAPIServer() {
	a.log.Info("start kube-apiserver with --authentication-token-webhook-config-file=" + a.config.Server.GenerateKubeconfig)
}
