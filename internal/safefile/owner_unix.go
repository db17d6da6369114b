//go:build unix

package safefile

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner gives f the user and group of old, so that an edit under sudo does
// not take a file from its owner. Anyone but root may be refused, and then owns
// the file. The group is set by itself, since any of its members may do that, and
// a file that a team shares must not pass to another group.
func copyOwner(f *os.File, old fs.FileInfo) {
	stat := old.Sys().(*syscall.Stat_t)
	_ = f.Chown(-1, int(stat.Gid))
	_ = f.Chown(int(stat.Uid), -1)
}
