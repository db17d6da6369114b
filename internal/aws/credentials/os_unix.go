//go:build unix

package credentials

import (
	"io/fs"
	"os"
	"syscall"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/subprocess"
)

func shellCommand(command string) subprocess.Command {
	// By its path, since a kubeconfig may set a PATH that lacks it.
	return subprocess.Command{Path: "/bin/sh", Args: []string{"-c", command}}
}

// expandVariables does what the shell does to $NAME between double quotes.
func expandVariables(text string) string { return os.ExpandEnv(text) }

// lockedByAnother tries to lock f until it is closed. A file system without
// locks counts as uncontested.
func lockedByAnother(f *os.File) bool {
	err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	return err == syscall.EWOULDBLOCK || err == syscall.EINTR
}

// isPrivate reports whether a file is ours and has none of the forbidden bits.
func isPrivate(info fs.FileInfo, forbidden fs.FileMode) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid() && info.Mode()&forbidden == 0
}

// restoreOwner keeps a run under sudo from taking a file away from its user.
func restoreOwner(path string, old fs.FileInfo) error {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 && stat.Uid != 0 {
		return os.Lchown(path, int(stat.Uid), int(stat.Gid))
	}
	return nil
}
