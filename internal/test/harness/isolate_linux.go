package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// outerNetwork names the variable that holds the namespace we came from.
const outerNetwork = "HARNESS_OUTER_NETWORK"

// Isolated starts this program again in a new network namespace that has only
// loopback, calls run there, and returns the exit code. Call it first thing:
//
//	func TestMain(m *testing.M) { os.Exit(harness.Isolated(m.Run)) }
//
// It builds Binary beforehand, while modules can still be downloaded, and
// removes it afterwards. It needs unshare, and root or user namespaces.
func Isolated(run func() int) int {
	code, err := isolate(run)
	if err != nil {
		fmt.Fprintln(os.Stderr, "entering a network namespace:", err)
		return 1
	}
	return code
}

func isolate(run func() int) (int, error) {
	network, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		return 0, err
	}
	if outer := os.Getenv(outerNetwork); outer != "" && outer != network {
		if err := raiseLoopback(); err != nil {
			return 0, err
		}
		return run(), nil
	}

	defer Cleanup()
	binary, err := Binary()
	if err != nil {
		return 0, err
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	flags := []string{"-n"}
	if os.Geteuid() != 0 {
		flags = append(flags, "-r")
	}
	cmd := exec.Command("unshare", slices.Concat(flags, []string{self}, os.Args[1:])...)
	cmd.Env = append(os.Environ(), outerNetwork+"="+network, "BINARY="+binary)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = dieWithParent()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer close(signals)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		for sig := range signals {
			cmd.Process.Signal(sig)
		}
	}()
	err = cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, err
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
}

// dieWithParent keeps a test that panics or is killed from leaving servers behind.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
