package credentials

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

func shellCommand(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd.exe")
	// cmd.exe does not understand the escaping that os/exec gives arguments.
	// With /S it drops the outer quotes and takes the rest as written.
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /S /C "` + command + `"`}
	return cmd
}

// lockedByAnother tries to lock f until it is closed. A file system without
// locks counts as uncontested.
func lockedByAnother(f *os.File) bool {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	return windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, new(windows.Overlapped)) == windows.ERROR_LOCK_VIOLATION
}

// isPrivate trusts the access list that files inherit from the user's folder:
// mode bits say nothing about it.
func isPrivate(fs.FileInfo, fs.FileMode) bool { return true }

// restoreOwner has nothing to do, for the same reason.
func restoreOwner(string, fs.FileInfo) error { return nil }
