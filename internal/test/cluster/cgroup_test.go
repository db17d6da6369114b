//go:build e2e && linux

package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// A hierarchy is one of cgroup v1.
type hierarchy struct {
	options string // to mount it with, such as "cpu,cpuacct" or "name=systemd"
	dir     string // where it is mounted
	current string // the cgroup of this process in it
}

func hierarchies() ([]hierarchy, error) {
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var all []hierarchy
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		options := fields[1]
		if options != "" {
			dir := "/sys/fs/cgroup/" + strings.TrimPrefix(options, "name=")
			all = append(all, hierarchy{options: options, dir: dir, current: fields[2]})
		}
	}
	if !slices.ContainsFunc(all, func(h hierarchy) bool { return h.options == "memory" }) {
		return nil, errors.New("the sandbox is written for cgroup v1")
	}
	return all, nil
}

// makeCgroups makes a child of each of our cgroups, and returns those made, even with an error.
func makeCgroups(name string) (made []string, err error) {
	all, err := hierarchies()
	if err != nil {
		return nil, err
	}
	for _, h := range all {
		parent := filepath.Join(h.dir, h.current)
		child := filepath.Join(parent, name)
		err := os.Mkdir(child, 0o755)
		if err != nil {
			return made, err
		}
		made = append(made, child)
		if h.options != "cpuset" {
			continue
		}
		// A new cpuset is empty, and nothing can join it.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, readErr := os.ReadFile(filepath.Join(parent, file))
			err := errors.Join(readErr, os.WriteFile(filepath.Join(child, file), value, 0o644))
			if err != nil {
				return made, err
			}
		}
	}
	return made, nil
}

// removeCgroups tries until the sandbox's processes have left them.
func removeCgroups(roots []string) {
	for _, root := range roots {
		err := harness.Poll(harness.Patience, func() error {
			var dirs []string
			_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					dirs = append(dirs, path)
				}
				return nil
			})
			for _, dir := range slices.Backward(dirs) {
				if err := os.Remove(dir); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			fmt.Println("leaving a cgroup behind:", err)
		}
	}
}
