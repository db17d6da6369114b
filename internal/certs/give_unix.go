//go:build unix

package certs

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Give makes uid the owner of dir and of the pair in it, and of nothing else.
// Root calls it on a directory that another user may have filled, so it checks
// and changes each file through one descriptor, and follows no link.
func Give(dir string, uid int) error {
	for _, path := range []string{dir, filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile)} {
		if err := give(path, uid, path == dir); err != nil {
			return fmt.Errorf("giving the state to uid %d, which takes root and files that are not links: %w", uid, err)
		}
	}
	return nil
}

func give(path string, uid int, isDir bool) error {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	if int(stat.Uid) == uid {
		return nil
	}
	if !isDir && (!info.Mode().IsRegular() || stat.Nlink != 1) {
		return fmt.Errorf("%s is a hard link or a special file", path)
	}
	return f.Chown(uid, -1)
}
