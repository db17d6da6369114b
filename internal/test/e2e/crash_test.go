//go:build e2e

package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/awstest"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

var stateFiles = []string{"key.pem", "cert.pem", "webhook.yaml"}

// stateArgs returns the arguments with which init or server keeps all its files in dir.
func stateArgs(command, dir string) []string {
	args := []string{
		command, "-i", clusterID, "--state-dir", dir, "--generate-kubeconfig", filepath.Join(dir, "webhook.yaml"),
	}
	if command == "server" {
		args = append(args, "--health-address=")
	}
	return args
}

// runToReady runs init to its end, or a server until it has started.
func runToReady(t *testing.T, c harness.Command) (output string, ok bool) {
	t.Helper()
	p, err := c.Start(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	harness.Eventually(t, func() error {
		if !strings.Contains(p.Log(), "listening on") && !p.Exited() {
			return errors.New("still starting: " + p.Log())
		}
		return nil
	})
	state := p.Stop()
	return p.Log(), state.Success()
}

// readState returns those of the state's files that exist.
func readState(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	for _, name := range stateFiles {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if !errors.Is(err, fs.ErrNotExist) {
			must(t, err)
			files[name] = string(data)
		}
	}
	return files
}

// wantWholeState checks that the files in dir fit together, and that those of before have not changed.
func wantWholeState(t *testing.T, dir string, before map[string]string) {
	t.Helper()
	files := readState(t, dir)
	_, err := tls.X509KeyPair([]byte(files["cert.pem"]), []byte(files["key.pem"]))
	must(t, err)
	if !strings.Contains(files["webhook.yaml"], base64.StdEncoding.EncodeToString([]byte(files["cert.pem"]))) {
		t.Error("the kubeconfig does not hold the certificate")
	}
	for name, text := range before {
		if files[name] != text {
			t.Errorf("%s was replaced", name)
		}
	}
}

func TestKilledWhileMakingState(t *testing.T) {
	env := awstest.Start(t).Env(t.TempDir())
	random := rand.New(rand.NewPCG(1, 2))
	for _, command := range []string{"init", "server"} {
		// killed starts a run and waits for it to make dir. It kills the run once the kubeconfig
		// exists or patience has passed, and returns how long that took.
		killed := func(dir string, patience time.Duration) time.Duration {
			p, err := harness.Command{Args: stateArgs(command, dir), Env: env}.Start(dir + ".log")
			must(t, err)
			defer p.Wait()
			defer p.Signal(os.Kill)
			spin := func(path string, patience time.Duration) time.Duration {
				// The files appear so quickly that this has to poll without sleeping.
				start := time.Now()
				for _, err := os.Stat(path); err != nil && !p.Exited() && time.Since(start) < patience; {
					_, err = os.Stat(path)
				}
				return time.Since(start)
			}
			spin(dir, harness.Patience)
			return spin(filepath.Join(dir, "webhook.yaml"), patience)
		}
		left := map[string]int{}
		for range 40 {
			writing := killed(filepath.Join(t.TempDir(), "state"), harness.Patience)
			dir := filepath.Join(t.TempDir(), "state")
			killed(dir, time.Duration(random.Float64()*float64(writing)))
			before := readState(t, dir)
			left[fmt.Sprint(slices.Sorted(maps.Keys(before)))]++
			if output, ok := runToReady(t, harness.Command{Args: stateArgs(command, dir), Env: env}); !ok {
				t.Fatalf("%s fails after a kill: %s", command, output)
			}
			wantWholeState(t, dir, before)
		}
		t.Logf("killed runs of %s left %v", command, left)
	}
}

// A smallDisk is a tmpfs in a mount namespace of its own.
type smallDisk struct {
	holder  *harness.Process
	inside  string // its path for commands
	outside string // and for the test
	env     []string
}

func newSmallDisk(t *testing.T, aws *awstest.AWS) *smallDisk {
	d := &smallDisk{inside: t.TempDir()}
	d.env = aws.Env(d.inside)
	const script = `mount -t tmpfs -o size=1m,nr_inodes=512,mode=0700 none "$0" && echo ready && exec sleep 600`
	var err error
	unshare := harness.Command{Path: "unshare", Args: []string{"-m", "sh", "-c", script, d.inside}, Env: d.env}
	d.holder, err = unshare.Start(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() { d.holder.Stop() })
	must(t, d.holder.WaitLog("ready"))
	d.outside = fmt.Sprintf("/proc/%d/root%s", d.holder.PID(), d.inside)
	return d
}

func (d *smallDisk) command(t *testing.T, args ...string) harness.Command {
	binary, err := harness.Binary()
	must(t, err)
	return harness.Command{
		Path: "nsenter",
		Args: append([]string{"-m", "-t", strconv.Itoa(d.holder.PID()), binary}, args...),
		Env:  d.env,
	}
}

// fill takes all but a few of the blocks or, with empty files, of the inodes.
func (d *smallDisk) fill(t *testing.T, content string, spare int) (free func()) {
	dir := filepath.Join(d.outside, "filler")
	must(t, os.Mkdir(dir, 0o700))
	var err error
	for i := 0; err == nil && i < 1000; i++ {
		err = os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), []byte(content), 0o600)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk does not fill: %v", err)
	}
	for i := range spare {
		must(t, os.Remove(filepath.Join(dir, strconv.Itoa(i))))
	}
	return func() { must(t, os.RemoveAll(dir)) }
}

func TestFullDisk(t *testing.T) {
	const cause = "no space left on device"
	aws := awstest.Start(t)
	for resource, content := range map[string]string{"blocks": "x", "inodes": ""} {
		for _, command := range []string{"init", "server"} {
			t.Run(command+" without "+resource, func(t *testing.T) {
				d := newSmallDisk(t, aws)
				// Each round has room for one more step, until a run gets through.
				for spare, passed := 0, false; !passed; spare++ {
					dir := fmt.Sprint("/state-", spare)
					run := d.command(t, stateArgs(command, d.inside+dir)...)
					free := d.fill(t, content, spare)
					var output string
					output, passed = runToReady(t, run)
					failedAsExpected := spare <= 12 && strings.Contains(output, cause)
					if passed && spare == 0 || !passed && !failedAsExpected {
						t.Fatalf("with %d to spare: %s", spare, output)
					}
					before := readState(t, d.outside+dir)
					free()
					if output, ok := runToReady(t, run); !ok {
						t.Fatalf("after a run with %d to spare: %s", spare, output)
					}
					wantWholeState(t, d.outside+dir, before)

					// Starting on an existing state writes nothing. A change that fails leaves it whole.
					before, free = readState(t, d.outside+dir), d.fill(t, content, 0)
					if output, ok := runToReady(t, run); !ok {
						t.Errorf("a second start on a full disk: %s", output)
					}
					change := d.command(t, append(stateArgs("init", d.inside+dir), "--hostname", "127.0.0.1")...)
					if output, ok := runToReady(t, change); ok || !strings.Contains(output, cause) {
						t.Errorf("a new kubeconfig on a full disk: %s", output)
					}
					wantWholeState(t, d.outside+dir, before)
					free()
					must(t, os.RemoveAll(d.outside+dir))
				}
			})
		}
		t.Run("the cache without "+resource, func(t *testing.T) {
			d := newSmallDisk(t, aws)
			d.env = append(d.env,
				append(aws.User("arn:aws:iam::111122223333:user/dev").Env(), "AWS_REGION=us-east-1")...)
			login := d.command(t, "token", "-i", clusterID, "--token-only", "--cache", "--role",
				aws.AddRole(awstest.Role{ARN: roleARN("Ops")}).ARN)
			for spare, cached := 0, false; !cached; spare++ {
				aws.ResetCounts()
				free := d.fill(t, content, spare)
				result := harness.Run(t, login)
				cached = result.Stderr == ""
				gotToken := strings.HasPrefix(result.Stdout, "k8s-aws-v1.")
				warnedAsExpected := spare <= 12 && strings.Contains(result.Stderr, cause)
				if !gotToken || cached && spare == 0 || !cached && !warnedAsExpected {
					t.Fatalf("with %d to spare: %v", spare, result)
				}
				free()
				mustRun(t, login)
				mustRun(t, login)
				want := 2
				if cached {
					want = 1
				}
				if calls := aws.Calls("AssumeRole"); calls != want {
					t.Errorf("with %d to spare, three logins made %d calls", spare, calls)
				}
				must(t, os.RemoveAll(d.outside+"/.kube"))
			}
		})
	}
}

// Operators who do not want the kubeconfig send it to the null device, which
// root could replace. The test mounts it over a file of its own.
func TestKubeconfigSentToADevice(t *testing.T) {
	binary, err := harness.Binary()
	must(t, err)
	dir := t.TempDir()
	const script = `mount --bind /dev/null "$0" && "$@" && test -c "$0"`
	args := append([]string{"-m", "sh", "-c", script, mustWrite(t, filepath.Join(dir, "webhook.yaml"), ""), binary},
		stateArgs("init", dir)...)
	mustRun(t, harness.Command{Path: "unshare", Args: args, Env: awstest.Start(t).Env(dir)})
}
