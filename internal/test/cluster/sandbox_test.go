//go:build e2e && linux

package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	nodeName = "ip-192-0-2-1.eu-west-1.compute.internal"
	apiName  = "api.prod.example.com"

	// Both are given to the sandbox's loopback. kube-apiserver listens on port 443 of
	// every address, so pods reach it at its Service's with no kube-proxy.
	nodeIP    = "192.0.2.1"
	serviceIP = "10.96.0.1"

	// workDir holds the logs, and the files that an operator has at hand.
	workDir = "/run/cluster-test"
)

// kubeletSysctls are set by a kubelet that finds other values. They belong to the
// whole machine, so the sandbox shows it plain files that have its values.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// A setup takes steps until one fails, and keeps that error.
type setup struct{ err error }

func (s *setup) do(what string, step func() error) {
	if s.err != nil {
		return
	}
	if err := step(); err != nil {
		s.err = fmt.Errorf("%s: %w", what, err)
	}
}

func (s *setup) mkdir(dir string) {
	s.do("making "+dir, func() error { return os.MkdirAll(dir, 0o755) })
}

func (s *setup) mount(source, target, kind string, flags uintptr, options string) {
	s.do("mounting "+target, func() error { return unix.Mount(source, target, kind, flags, options) })
}

// empty puts an empty directory in the place of dir.
func (s *setup) empty(dir string) {
	s.mkdir(dir)
	s.mount("tmpfs", dir, "tmpfs", 0, "mode=755")
}

// overlay keeps changes to dir within the sandbox.
func (s *setup) overlay(dir string) {
	upper, work := filepath.Join("/run/overlay/upper", dir), filepath.Join("/run/overlay/work", dir)
	s.mkdir(upper)
	s.mkdir(work)
	s.mount("overlay", dir, "overlay", 0, "lowerdir="+dir+",upperdir="+upper+",workdir="+work)
}

// replace writes a new file, and never through a link that may lead out of the overlays.
func (s *setup) replace(path, text string) {
	s.do("removing "+path, func() error { return os.RemoveAll(path) })
	s.do("writing "+path, func() error { return os.WriteFile(path, []byte(text), 0o644) })
}

func (s *setup) ip(args ...string) {
	s.do("ip "+strings.Join(args, " "), exec.Command("ip", args...).Run)
}

// furnishSandbox makes the new namespaces look like a fresh node.
func furnishSandbox() error {
	var s setup
	s.ip("link", "set", "lo", "up")
	s.ip("address", "add", nodeIP+"/32", "dev", "lo")
	s.ip("address", "add", serviceIP+"/32", "dev", "lo")
	s.do("setting the host name", func() error { return unix.Sethostname([]byte(nodeName)) })

	s.empty("/run")
	s.mkdir(workDir)
	for _, dir := range []string{"/etc", "/var", "/opt", "/usr/local/bin", "/usr/libexec"} {
		s.overlay(dir)
	}
	for dir := range strings.FieldsSeq(`/var/lib/containerd /var/lib/kubelet /var/log /var/aws-iam-authenticator
		/etc/containerd /etc/cni /etc/kubernetes /etc/aws-iam-authenticator`) {
		s.empty(dir)
	}
	s.replace("/etc/hosts", "127.0.0.1 localhost\n"+nodeIP+" "+nodeName+" "+apiName+"\n")
	s.replace("/etc/resolv.conf", "nameserver 127.0.0.1\n")
	s.replace("/etc/machine-id", strings.Repeat("1", 32)+"\n")

	for name, value := range kubeletSysctls {
		file := filepath.Join("/run/overlay", filepath.Base(name))
		s.replace(file, value+"\n")
		s.mount(file, "/proc/sys/"+name, "", unix.MS_BIND, "")
	}
	s.mount("/dev/null", "/dev/kmsg", "", unix.MS_BIND, "") // the kubelet would read the machine's log
	s.mountCgroups()
	s.mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "")
	return s.err
}

// mountCgroups shows the sandbox's cgroups as the roots of their hierarchies.
func (s *setup) mountCgroups() {
	all, err := hierarchies()
	s.do("reading the cgroups", func() error { return err })
	s.empty("/sys/fs/cgroup")
	for _, h := range all {
		options := h.options
		if strings.HasPrefix(options, "name=") {
			options = "none," + options
		}
		s.mkdir(h.dir)
		s.mount("cgroup", h.dir, "cgroup", 0, options)
	}
}
