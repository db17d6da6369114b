//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// A faultRig is a cluster and its server, with a way to break each thing that the server uses.
type faultRig struct {
	*cluster
	t      *testing.T
	aws    *awstest.AWS
	server *harness.Server

	awsLink, apiLink       *relay
	kubeconfigPath, caCopy string // the server's
	stderr                 *os.File
	stderrPaused           sync.Mutex // nobody reads stderr while it is held

	nodes            int
	granted, refused atomic.Int64
}

var mixedConfig = configWithRoles(
	roleRule("BreakGlass", "break-glass") + roleRule("Node", "node:{{EC2PrivateDNSName}}"))

func newFaultRig(t *testing.T) *faultRig {
	dir := t.TempDir()
	r := &faultRig{
		cluster:        newCluster(t),
		t:              t,
		aws:            awstest.Start(t),
		kubeconfigPath: filepath.Join(dir, "kubeconfig"),
		caCopy:         filepath.Join(dir, "ca.crt"),
	}
	r.aws.Record(false)
	r.rotate("prepare")
	r.start(t)
	r.apply(t, r.awsAuth("first")+"  mapUsers: '[ broken'\n")
	r.apiLink = newRelay(t, r.address)
	r.awsLink = newRelay(t, strings.TrimPrefix(r.aws.URL, "http://"))

	reader, writer, err := os.Pipe()
	must(t, err)
	defer writer.Close()
	t.Cleanup(func() { reader.Close() })
	r.stderr = reader
	_, memoryLimit := shippedMemory(t)
	env := append(r.session("ControlPlane", "server").Env(),
		memoryLimit, "HTTPS_PROXY=http://"+r.awsLink.Addr().String())
	r.server = r.serve(t, harness.ServerOptions{
		Config: mixedConfig,
		Args: []string{
			"--kubeconfig", r.kubeconfigPath, "--backend-mode", "MountedFile,EKSConfigMap", "--region", "us-east-1",
		},
		Env:    r.aws.Env(dir, env...),
		Stderr: writer,
	})
	log, err := os.OpenFile(filepath.Join(r.dir, "server.log"), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	go func() {
		defer log.Close()
		io.Copy(gatedWriter{file: log, gate: &r.stderrPaused}, reader)
	}()
	// A granted login keeps the test's own connection from being closed to make room.
	_, err = r.server.Review(freshToken(r.session("BreakGlass", "test")))
	must(t, err)
	return r
}

type gatedWriter struct {
	file *os.File
	gate *sync.Mutex
}

func (w gatedWriter) Write(p []byte) (int, error) {
	w.gate.Lock()
	defer w.gate.Unlock()
	return w.file.Write(p)
}

func (r *faultRig) session(role, name string) awstest.Keys {
	return r.aws.Session(roleARN(role), name, 12*time.Hour)
}

func (r *faultRig) awsAuth(changing string) string {
	return awsAuthManifest(roleRule("Dev", "dev") + roleRule("Changing", changing))
}

func (r *faultRig) mendKubeconfig() {
	mustWrite(r.t, r.caCopy, readText(r.t, r.caFile))
	viaLink := strings.NewReplacer(r.address, r.apiLink.Addr().String(), r.caFile, r.caCopy)
	mustWrite(r.t, r.kubeconfigPath, viaLink.Replace(readText(r.t, r.adminKubeconfig)))
}

func (r *faultRig) wantNotReady() {
	r.t.Helper()
	status, body, err := r.server.Get(r.server.HealthURL + "/readyz")
	if status != 503 || !strings.Contains(body, "EKSConfigMap") {
		r.t.Errorf("/readyz answers %d %s %v", status, body, err)
	}
}

func (r *faultRig) rotate(step string) {
	mustRun(r.t, r.command("", "init", "--config=init.yaml", "--state-dir=state",
		"--generate-kubeconfig", r.webhookKubeconfig, "--rotate="+step))
}

// replacePair damages the key for a while, and then finishes the rotation.
func (r *faultRig) replacePair() {
	keyFile := filepath.Join(r.server.StateDir, "key.pem")
	key := readText(r.t, keyFile)
	mustWrite(r.t, keyFile, "damaged")
	time.Sleep(2 * time.Second)
	mustWrite(r.t, keyFile, key)
	r.rotate("finish")
}

func (r *faultRig) metric(name string) float64 {
	all, err := r.server.Metrics()
	must(r.t, err)
	return all["aws_iam_authenticator_"+name]
}

// awaitMore waits until a counter has risen.
func (r *faultRig) awaitMore(name string) {
	r.t.Helper()
	before := r.metric(name)
	harness.Eventually(r.t, func() error {
		if r.metric(name) == before {
			return fmt.Errorf("%s stays at %v", name, before)
		}
		return nil
	})
}

// fillLog makes requests that are logged, until lines are dropped.
func (r *faultRig) fillLog() {
	for before := r.metric("log_lines_dropped_total"); r.metric("log_lines_dropped_total") == before; {
		spread(1000, 8, func(int) { r.server.Get(r.server.URL + "/authenticate") })
	}
}

func (r *faultRig) newNode() (keys awstest.Keys, username string) {
	r.nodes++
	instance := awstest.NumberedInstance(r.nodes)
	r.aws.AddInstances(instance)
	return r.session("Node", instance.ID), "node:" + instance.PrivateDNSName
}

// joinNodes returns once n new nodes are past STS. Each may be refused, since
// it needs EC2, but none may get another's name.
func (r *faultRig) joinNodes(n int) (wait func()) {
	var wg sync.WaitGroup
	r.t.Cleanup(wg.Wait)
	for i := 1; i <= n; i++ {
		keys, username := r.newNode()
		wg.Go(func() {
			got, err := r.username(freshToken(keys))
			if got != username && got != unauthorized {
				r.t.Errorf("%s logs in as %s, %v", keys.ARN, got, err)
			}
		})
		if i%150 == 0 { // in batches, to keep within the limit on calls to STS
			time.Sleep(300 * time.Millisecond)
			harness.Eventually(r.t, func() error {
				if atSTS := r.metric("reviews_in_flight") - r.metric("reviews_waiting_for_lookup"); atSTS > 30 {
					return fmt.Errorf("%v reviews wait for STS", atSTS)
				}
				return nil
			})
		}
	}
	return wg.Wait
}

// keepLoggingIn checks each identity's username over and over, until stop is called.
func (r *faultRig) keepLoggingIn(usernames map[awstest.Keys]string) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var wg sync.WaitGroup
	r.t.Cleanup(wg.Wait)
	for keys, want := range usernames {
		wg.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				got, err := r.username(freshToken(keys))
				switch {
				case got != want:
					r.t.Errorf("%s logs in as %s, %v; want %s", keys.ARN, got, err, want)
					return
				case got == unauthorized:
					r.refused.Add(1)
				default:
					r.granted.Add(1)
				}
			}
		})
	}
	return func() {
		cancel()
		wg.Wait()
	}
}
