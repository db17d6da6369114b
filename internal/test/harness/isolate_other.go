//go:build !linux

package harness

import (
	"fmt"
	"os"
	"syscall"
)

// Isolated fails without calling run: network namespaces are Linux's alone.
func Isolated(run func() int) int {
	fmt.Fprintln(os.Stderr, "this needs a network namespace, which only Linux has")
	return 1
}

func dieWithParent() *syscall.SysProcAttr { return nil }
