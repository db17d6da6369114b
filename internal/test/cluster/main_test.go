//go:build e2e && linux

// Package cluster tests the manifests, the chart and the steps in the docs on a
// cluster of one node, which kubeadm makes with a real kubelet and containerd.
//
// The test binary runs twice. The first run builds the programs, and starts the
// second in a sandbox: namespaces of its own, whose only network is loopback.
// All that the second run starts or mounts ends with it.
package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const projectRoot = "../../.."

// The first run sets these variables for the second.
const (
	buildDirVariable    = "CLUSTER_TEST_BUILD"
	outerMountsVariable = "CLUSTER_TEST_OUTER_MOUNTS"
)

var unshareFlags = strings.Fields("--net --mount --uts --ipc --cgroup --pid --fork --kill-child --mount-proc")

// An unfitError says why this machine cannot run the test. It is no failure.
type unfitError struct{ error }

func TestMain(m *testing.M) {
	err := run(m)
	if _, unfit := errors.AsType[unfitError](err); unfit {
		fmt.Println("SKIP: this machine cannot run the cluster test:", err)
	} else if err != nil {
		fmt.Println("FAIL:", err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	mounts, err := os.Readlink("/proc/self/ns/mnt")
	if err != nil {
		return unfitError{err}
	}
	outerMounts := os.Getenv(outerMountsVariable)
	if outerMounts == "" || outerMounts == mounts {
		return startSandbox(mounts)
	}
	err = furnishSandbox()
	if err != nil {
		return unfitError{err}
	}
	m.Run() // its result becomes the exit code
	return nil
}

func checkMachine() error {
	if os.Geteuid() != 0 {
		return errors.New("a kubelet needs root")
	}
	programs := "unshare ip containerd ctr runc etcd helm kubeadm kubectl kubelet " + controlPlane
	for name := range strings.FieldsSeq(programs) {
		if _, err := exec.LookPath(name); err != nil {
			return fmt.Errorf("%s is not installed", name)
		}
	}
	output, err := exec.Command("unshare", append(slices.Clone(unshareFlags), "true")...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("it allows no new namespaces: %s", output)
	}
	return nil
}

// startSandbox runs this binary again in the sandbox, and cleans up after it.
func startSandbox(mounts string) error {
	if err := checkMachine(); err != nil {
		return unfitError{err}
	}
	// An interrupt ends the sandbox, and we stay to clean up.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)

	buildDir, err := os.MkdirTemp("", "cluster-test")
	if err != nil {
		return err
	}
	defer os.RemoveAll(buildDir)
	cgroups, err := makeCgroups(filepath.Base(buildDir))
	defer removeCgroups(cgroups)
	if err != nil {
		return unfitError{err}
	}
	err = buildPrograms(buildDir)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}

	// The first shell joins the cgroups, which so become the sandbox's root ones.
	// The second is its process 1, and reaps the orphans that containerd makes.
	const join = `for dir in $CGROUPS; do echo $$ >"$dir/cgroup.procs" || exit; done; exec "$@"`
	const reap = `"$@"; exit $?`
	args := slices.Concat([]string{"-c", join, "sh", "unshare"}, unshareFlags, []string{"sh", "-c", reap, "sh", self})
	sandbox := exec.Command("sh", append(args, os.Args[1:]...)...)
	sandbox.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"CGROUPS=" + strings.Join(cgroups, " "),
		buildDirVariable + "=" + buildDir,
		outerMountsVariable + "=" + mounts,
	}
	sandbox.Stdout, sandbox.Stderr = os.Stdout, os.Stderr
	sandbox.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return sandbox.Run()
}

// buildPrograms needs the network for Go's modules, so it runs outside the sandbox.
// It leaves out the release if the clone lacks $RELEASE, and the original without $PEER.
func buildPrograms(dir string) error {
	const script = `
		go build -buildvcs=false -ldflags='-s -w' -o "$1/current" .
		go build -buildvcs=false -o "$1/pause" ./internal/test/cluster/testdata/pause
		if [ -n "$PEER" ]; then cp "$PEER" "$1/original"; fi
		if git cat-file -e "$RELEASE^{commit}" 2>/dev/null; then
			mkdir "$1/release-source"
			git archive "$RELEASE" | tar -x -C "$1/release-source"
			go build -C "$1/release-source" -buildvcs=false -ldflags='-s -w' -o "$1/release" .
		fi`
	build := exec.Command("sh", "-ec", script, "sh", dir)
	build.Dir = projectRoot
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	if err != nil {
		return fmt.Errorf("building the programs: %w\n%s", err, output)
	}
	return nil
}

// built returns the path of a result of buildPrograms.
func built(name string) string { return filepath.Join(os.Getenv(buildDirVariable), name) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
