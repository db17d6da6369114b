// Package filewatch follows a file by hashing it twice a second. Unlike
// notifications, that is portable and survives the kubelet's symlink swaps;
// unlike metadata, it sees an edit that keeps the size and the time.
package filewatch

import (
	"context"
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
)

const (
	interval = 500 * time.Millisecond

	// Two reads need agree only this far apart at start-up, where a file that
	// never does is taken as it is, and for a file that keeps changing.
	shortInterval = 50 * time.Millisecond
	firstTries    = 20
)

// A File remembers which contents of a path its user has. A failure to read,
// such as fs.ErrNotExist, counts as contents of its own.
type File struct {
	path string
	hash maphash.Hash
	have uint64
}

// Known follows a path whose contents the caller has already read.
func Known(path string, data []byte) *File {
	f := &File{path: path}
	f.have = f.sum(data, nil)
	return f
}

// Open reads a path for the first time.
func Open(path string) (f *File, data []byte, err error) {
	f = &File{path: path}
	for range firstTries {
		data, err = f.read()
		if f.have = f.sum(data, err); err != nil {
			break
		}
		if time.Sleep(shortInterval); f.poll() == f.have {
			break
		}
	}
	return f, data, err
}

// Follow calls changed with each new state of the file until ctx ends. A state
// counts once two polls agree, so a half-written file does not.
func (f *File) Follow(ctx context.Context, changed func(data []byte, err error)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	previous := f.have
	var before os.FileInfo
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		current := f.poll()
		now, _ := os.Stat(f.path)
		// A writer that never rests for a poll would never be heard. If it has
		// replaced the file or kept its size, it is not midway through filling it.
		restless := previous != f.have && now != nil && before != nil && (now.Size() == before.Size() || !os.SameFile(now, before))
		if current != f.have && (current == previous || restless) {
			if current != previous {
				time.Sleep(shortInterval)
			}
			if data, err := f.read(); f.sum(data, err) == current {
				f.have = current
				changed(data, err)
			}
		}
		previous, before = current, now
	}
}

// check keeps us from opening a pipe, which could block for ever.
func (f *File) check() error {
	info, err := os.Stat(f.path)
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", f.path)
	}
	return err
}

func (f *File) read() ([]byte, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	return safefile.Read(f.path)
}

// poll is the sum of a read, without holding the file in memory.
func (f *File) poll() uint64 {
	if err := f.check(); err != nil {
		return f.sum(nil, err)
	}
	file, err := os.Open(f.path)
	if err != nil {
		return f.sum(nil, err)
	}
	defer file.Close()
	f.hash.Reset()
	if n, err := io.Copy(&f.hash, io.LimitReader(file, safefile.MaxSize+1)); err != nil || n > safefile.MaxSize {
		return f.sum(f.read())
	}
	return f.hash.Sum64()
}

func (f *File) sum(data []byte, err error) uint64 {
	if err != nil {
		return ^maphash.String(f.hash.Seed(), err.Error())
	}
	return maphash.Bytes(f.hash.Seed(), data)
}
