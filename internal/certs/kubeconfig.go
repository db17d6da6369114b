package certs

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

const kubeconfigFormat = `# For kube-apiserver's --authentication-token-webhook-config-file.
apiVersion: v1
kind: Config
clusters:
  - name: aws-iam-authenticator
    cluster:
      certificate-authority-data: %s
      server: %s
users:
  - name: apiserver
current-context: webhook
contexts:
  - name: webhook
    context:
      cluster: aws-iam-authenticator
      user: apiserver
`

// WriteKubeconfig makes the file at path point kube-apiserver at the webhook.
// One that does so already is left alone, whoever wrote it.
func WriteKubeconfig(path, hostname string, port int, cert tls.Certificate, log *slog.Logger) error {
	authority := base64.StdEncoding.EncodeToString(encodePEM("CERTIFICATE", cert.Certificate[0]))
	url := "https://" + net.JoinHostPort(hostname, strconv.Itoa(port)) + "/authenticate"
	text := fmt.Appendf(nil, kubeconfigFormat, authority, yaml.Quote(url))
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, text, 0o644) // such as /dev/null, which root could replace
	}
	old, readErr := safefile.Read(path)
	if pointsAt(old, authority, url) {
		return nil
	}
	log.Info("writing webhook kubeconfig file", "kubeconfigPath", path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // a link stays a link
	}
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = safefile.Write(path, text, 0o644)
	}
	if err != nil {
		return fmt.Errorf("writing the webhook kubeconfig: %w", withOwner(err))
	}
	if readErr == nil {
		log.Warn("the webhook kubeconfig has changed; restart kube-apiserver, which reads it only once", "kubeconfigPath", path)
	}
	return nil
}

func pointsAt(kubeconfig []byte, authority, url string) bool {
	var k struct {
		Current  string `yaml:"current-context"`
		Contexts []struct {
			Name    string
			Context struct{ Cluster string }
		}
		Clusters []struct {
			Name    string
			Cluster struct {
				Server    string
				Authority string `yaml:"certificate-authority-data"`
			}
		}
	}
	return yaml.Unmarshal(kubeconfig, &k) == nil && len(k.Contexts) == 1 && len(k.Clusters) == 1 &&
		k.Current == k.Contexts[0].Name && k.Contexts[0].Context.Cluster == k.Clusters[0].Name &&
		k.Clusters[0].Cluster.Server == url && k.Clusters[0].Cluster.Authority == authority
}

// withOwner adds to a permission error who we are and who owns what is in the
// way, since a container's uid seldom matches a host directory's.
func withOwner(err error) error {
	cause, ok := errors.AsType[*fs.PathError](err)
	if !ok || !errors.Is(err, fs.ErrPermission) {
		return err
	}
	path := cause.Path
	if cause.Op == "write" {
		path = filepath.Dir(path) // files are written by renaming
	}
	info, statErr := os.Stat(path)
	for statErr != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		info, statErr = os.Stat(path)
	}
	if statErr != nil {
		return err
	}
	uid, known := owner(info)
	if !known {
		return err
	}
	return fmt.Errorf("%w; this process runs as uid %d, and %s belongs to uid %d with mode %#o; change its owner, or run as that user",
		err, os.Geteuid(), path, uid, info.Mode().Perm())
}
