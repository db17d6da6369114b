//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

const (
	// clusterID is what tokens for any cluster here are made for.
	clusterID = "e2e.example.com"

	// The API server knows these two users without asking the webhook.
	// "admin" may do anything, and "limited" only what a test grants.
	adminToken   = "admin-token"
	limitedToken = "limited-token"

	crdManifest = "../../../deploy/iamidentitymapping.yaml"
	mappingsURL = "/apis/iamauthenticator.k8s.aws/v1alpha1/iamidentitymappings"
)

// A cluster is etcd and a kube-apiserver with RBAC, whose token webhook is
// whichever server was last started with serve.
type cluster struct {
	address         string // the API server's host and port
	caFile          string // exists from the first start
	adminKubeconfig string

	// These may be changed before start.
	webhookVersion    string
	webhookKubeconfig string

	dir                   string
	webhookPort, etcdPort int
	etcd, apiserver       *harness.Process
	client                *http.Client
}

// newCluster returns a cluster that is not started yet, and ends with the test.
// A test that need not stop the API server should prefer sharedCluster.
func newCluster(t *testing.T) *cluster {
	c := prepareCluster(t, t.TempDir())
	t.Cleanup(func() {
		c.logIfFailed(t)
		c.kill()
	})
	return c
}

type sharedState struct {
	mu      sync.Mutex // held by the test that uses the cluster
	cluster *cluster
}

var shared sharedState

// sharedCluster lends a running cluster to one test at a time, so a subtest
// must use its parent's. Afterwards aws-auth and the CRD are removed; give
// anything else a name of its own.
func sharedCluster(t *testing.T) *cluster {
	shared.mu.Lock()
	t.Cleanup(shared.mu.Unlock)
	if shared.cluster == nil {
		dir, err := os.MkdirTemp("", "e2e-cluster")
		must(t, err)
		shared.cluster = prepareCluster(t, dir)
	}
	c := shared.cluster
	c.start(t)
	t.Cleanup(func() {
		c.logIfFailed(t)
		c.kubectl(t, "delete", "--ignore-not-found", "-n", "kube-system", "configmap/aws-auth",
			"crd/iamidentitymappings.iamauthenticator.k8s.aws")
	})
	return c
}

func (s *sharedState) close() {
	if s.cluster != nil {
		s.cluster.kill()
		os.RemoveAll(s.cluster.dir)
	}
}

func prepareCluster(t *testing.T, dir string) *cluster {
	c := &cluster{
		address:           fmt.Sprint("127.0.0.1:", reservePort()),
		caFile:            filepath.Join(dir, "certs", "apiserver.crt"),
		webhookVersion:    "v1",
		webhookKubeconfig: filepath.Join(dir, "webhook.kubeconfig"),
		dir:               dir,
		webhookPort:       reservePort(),
		etcdPort:          reservePort(),
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	mustWrite(t, filepath.Join(dir, "sa.key"), string(keyPEM))
	mustWrite(t, filepath.Join(dir, "tokens.csv"), adminToken+",admin,1,system:masters\n"+limitedToken+",limited,2\n")
	c.adminKubeconfig = mustWrite(t, filepath.Join(dir, "admin.kubeconfig"),
		c.kubeconfigText("{token: "+adminToken+"}"))

	// The API server reads the webhook's kubeconfig once, so it is made first, as operators do.
	config := mustWrite(t, filepath.Join(dir, "init.yaml"),
		fmt.Sprintf("clusterID: %s\nserver: {port: %d}\n", clusterID, c.webhookPort))
	mustRun(t,
		c.command("", "init", "--config", config, "--state-dir", filepath.Join(dir, "state"), "--generate-kubeconfig",
			c.webhookKubeconfig))
	return c
}

// start starts what is not running, and waits until the API server is ready.
func (c *cluster) start(t *testing.T) {
	t.Helper()
	var err error
	etcdURL := fmt.Sprint("http://127.0.0.1:", c.etcdPort)
	if c.etcd == nil {
		c.etcd, err = c.command("etcd", "--data-dir=etcd", "--unsafe-no-fsync",
			"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
			fmt.Sprint("--listen-peer-urls=http://127.0.0.1:", reservePort()),
		).Start(filepath.Join(c.dir, "etcd.log"))
		must(t, err)
	}
	if c.apiserver == nil {
		_, port, _ := strings.Cut(c.address, ":")
		c.apiserver, err = c.command("kube-apiserver", "--etcd-servers="+etcdURL, "--cert-dir=certs",
			"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port,
			"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
			"--service-account-issuer=https://e2e.test", "--service-account-key-file=sa.key",
			"--service-account-signing-key-file=sa.key",
			"--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
			"--feature-gates=WatchList=false",              // which etcd 3.4.16 cannot serve
			"--shutdown-watch-termination-grace-period=1s", // or open watches delay stop by a minute
			"--authentication-token-webhook-config-file="+c.webhookKubeconfig,
			"--authentication-token-webhook-version="+c.webhookVersion,
			"--authentication-token-webhook-cache-ttl=0",
		).Start(filepath.Join(c.dir, "apiserver.log"))
		must(t, err)
	}
	must(t, harness.Poll(3*harness.Patience, func() error {
		if c.etcd.Exited() || c.apiserver.Exited() {
			t.Fatalf("the control plane has exited; etcd:\n%s\nkube-apiserver:\n%s",
				lastLines(c.etcd.Log()), lastLines(c.apiserver.Log()))
		}
		ca, err := os.ReadFile(c.caFile)
		if err != nil {
			return err
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(ca)
		c.client = &http.Client{
			Timeout:   harness.Patience,
			Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true},
		}
		defer c.client.CloseIdleConnections()
		if _, err := c.request(adminToken, "GET", "/readyz", ""); err != nil {
			return err
		}
		_, err = c.request(adminToken, "GET", "/api/v1/namespaces/kube-system", "")
		return err
	}))
}

// stop shuts the API server down. etcd keeps its objects for the next start.
func (c *cluster) stop() {
	c.client.CloseIdleConnections()
	c.apiserver.Stop()
	c.apiserver = nil
}

func (c *cluster) kill() {
	for _, p := range []*harness.Process{c.apiserver, c.etcd} {
		if p != nil {
			p.Signal(os.Kill)
			p.Wait()
		}
	}
}

func (c *cluster) logIfFailed(t *testing.T) {
	if t.Failed() && c.apiserver != nil {
		t.Logf("the end of kube-apiserver's log:\n%s", lastLines(c.apiserver.Log()))
	}
}

func lastLines(log string) string {
	lines := strings.Split(log, "\n")
	return strings.Join(lines[max(0, len(lines)-10):], "\n")
}

// serve runs the server that the API server asks, until the test ends. The
// cluster ID, the port and the state are set here.
func (c *cluster) serve(t *testing.T, o harness.ServerOptions) *harness.Server {
	t.Helper()
	o.Dir, o.Port = c.dir, c.webhookPort
	o.Args = append([]string{"--cluster-id", clusterID}, o.Args...)
	return harness.Serve(t, o)
}

// command returns a command that runs in the cluster's directory, with no AWS settings.
func (c *cluster) command(path string, args ...string) harness.Command {
	return harness.Command{
		Path: path,
		Args: args,
		Dir:  c.dir,
		Env:  []string{"HOME=" + c.dir, "PATH=" + os.Getenv("PATH")},
	}
}

// kubeconfig returns the path of a new kubeconfig, given its user as a YAML flow mapping.
func (c *cluster) kubeconfig(t *testing.T, user string) string {
	return mustWrite(t, filepath.Join(t.TempDir(), "kubeconfig"), c.kubeconfigText(user))
}

func (c *cluster) kubeconfigText(user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: e2e
contexts:
- name: e2e
  context: {cluster: e2e, user: e2e}
clusters:
- name: e2e
  cluster: {server: "https://%s", certificate-authority: %q}
users:
- name: e2e
  user: %s
`, c.address, c.caFile, user)
}

// kubectl runs kubectl as the admin, which has to succeed, and returns its output.
func (c *cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	command := c.command("kubectl", append([]string{"--kubeconfig", c.adminKubeconfig}, args...)...)
	command.Dir = "" // paths are relative to this package
	return mustRun(t, command)
}

// apply creates or updates the objects in a manifest. Unlike the default, an
// apply on the server's side leaves no copy in an annotation, which has a low limit.
func (c *cluster) apply(t *testing.T, manifest string) {
	t.Helper()
	c.kubectl(t, "apply", "--server-side", "--force-conflicts", "-f",
		mustWrite(t, filepath.Join(c.dir, "manifest.yaml"), manifest))
}

// installCRD applies the shipped definition and waits until it is served.
func (c *cluster) installCRD(t *testing.T) {
	t.Helper()
	c.kubectl(t, "apply", "-f", crdManifest)
	harness.Eventually(t, func() error {
		_, err := c.request(adminToken, "GET", mappingsURL, "")
		return err
	})
}

// request calls the API server. Any status but 2xx is an error that starts with it.
func (c *cluster) request(token, method, path, body string) (string, error) {
	req, err := http.NewRequest(method, "https://"+c.address+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if resp.StatusCode/100 != 2 {
		return "", fmt.Errorf("%s: %s", resp.Status, reply)
	}
	return string(reply), err
}
