//go:build unix

package certs

import (
	"io/fs"
	"syscall"
)

func owner(info fs.FileInfo) (uid uint32, known bool) {
	return info.Sys().(*syscall.Stat_t).Uid, true
}
