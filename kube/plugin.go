package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/subprocess"
)

// pluginTimeout bounds a plugin that no person can interrupt. It leaves time
// for one that opens a browser.
const pluginTimeout = 2 * time.Minute

// A plugin is a program that prints an ExecCredential.
type plugin struct {
	apiVersion, command, interactiveMode, installHint string
	args, env                                         []string
	provideClusterInfo                                bool
	cluster                                           *settings
}

func (p *plugin) run(ctx context.Context) (credentials, error) {
	interactive := p.interactiveMode != "Never" && stdinIsTerminal()
	if !interactive && p.interactiveMode == "Always" {
		return credentials{}, errors.New("its interactiveMode is Always, but standard input is not a terminal")
	}
	command := subprocess.Command{
		Path:        p.command,
		Args:        p.args,
		Env:         slices.Concat(p.env, []string{"KUBERNETES_EXEC_INFO=" + p.execInfo(interactive)}),
		Stdin:       interactive,
		InstallHint: p.installHint,
	}
	if !interactive {
		command.Timeout = pluginTimeout
	}
	output, err := command.Output(ctx)
	if err != nil {
		return credentials{}, err
	}

	var reply struct {
		Kind, APIVersion string
		Status           struct {
			Token, ClientCertificateData, ClientKeyData string
			ExpirationTimestamp                         time.Time
		}
	}
	// The decoder's error is dropped, since it can quote the output.
	if json.Unmarshal(output, &reply) != nil || reply.Kind != "ExecCredential" {
		return credentials{}, errors.New("its output is not a valid ExecCredential in JSON")
	}
	if reply.APIVersion != p.apiVersion {
		return credentials{}, fmt.Errorf("it answered with apiVersion %.60q, but the kubeconfig asks for %q", reply.APIVersion, p.apiVersion)
	}
	s := reply.Status
	if s.Token == "" && s.ClientCertificateData == "" {
		return credentials{}, errors.New("it gave neither a token nor a client certificate")
	}
	return credentials{s.Token, []byte(s.ClientCertificateData), []byte(s.ClientKeyData), s.ExpirationTimestamp}, nil
}

// execInfo returns the ExecCredential that tells the plugin what is wanted.
func (p *plugin) execInfo(interactive bool) string {
	type cluster struct {
		Server     string `json:"server"`
		ServerName string `json:"tls-server-name,omitempty"`
		Insecure   bool   `json:"insecure-skip-tls-verify,omitempty"`
		CA         []byte `json:"certificate-authority-data,omitempty"`
		Proxy      string `json:"proxy-url,omitempty"`
	}
	var spec struct {
		Interactive bool     `json:"interactive"`
		Cluster     *cluster `json:"cluster,omitempty"`
	}
	spec.Interactive = interactive
	if c := p.cluster; p.provideClusterInfo {
		spec.Cluster = &cluster{Server: c.server, ServerName: c.serverName, Insecure: c.insecure, CA: c.ca}
		if c.proxy != nil {
			spec.Cluster.Proxy = c.proxy.String()
		}
	}
	text, _ := json.Marshal(spec) // these types always encode
	return fmt.Sprintf(`{"kind":"ExecCredential","apiVersion":%q,"spec":%s}`, p.apiVersion, text)
}

// stdinIsTerminal takes any character device but the null device for a terminal.
func stdinIsTerminal() bool {
	stdin, err := os.Stdin.Stat()
	null, _ := os.Stat(os.DevNull)
	return err == nil && stdin.Mode()&os.ModeCharDevice != 0 && !os.SameFile(stdin, null)
}
