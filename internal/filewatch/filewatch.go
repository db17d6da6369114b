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

	// shortInterval is the pause between two reads that must agree where we
	// cannot wait a whole interval: at start-up, and for a file that keeps changing.
	shortInterval = 50 * time.Millisecond
	// firstTries is how often Open reads a changing file before it takes it as it is.
	firstTries = 20
)

// A File follows one path. A failure to read it, such as fs.ErrNotExist, is a
// state of the file like any contents, and is reported once.
type File struct {
	path string
	hash maphash.Hash
	have uint64 // the sum of the state that the caller was last given
}

// Known follows a path whose contents the caller has already read.
func Known(path string, data []byte) *File {
	f := &File{path: path}
	f.have = f.sum(data, nil)
	return f
}

// Open reads a path for the first time, and waits briefly for a writer to finish.
func Open(path string) (f *File, data []byte, err error) {
	f = &File{path: path}
	for range firstTries {
		data, err = f.read()
		f.have = f.sum(data, err)
		if err != nil {
			break
		}
		time.Sleep(shortInterval)
		if f.poll() == f.have {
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
		// We normally wait for two equal polls. A file that changes at every poll
		// would then never load, so we take one that looks complete, if it holds
		// still for shortInterval.
		stable := current == previous
		keepsChanging := previous != f.have && looksComplete(before, now)
		if current != f.have && (stable || keepsChanging) {
			if !stable {
				time.Sleep(shortInterval)
			}
			data, err := f.read()
			if f.sum(data, err) == current {
				f.have = current
				changed(data, err)
			}
		}
		previous, before = current, now
	}
}

// looksComplete reports whether a file has kept its size, or was replaced whole,
// between two polls. One that a writer is still filling does neither.
func looksComplete(before, now os.FileInfo) bool {
	if before == nil || now == nil {
		return false
	}
	return now.Size() == before.Size() || !os.SameFile(now, before)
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

// poll returns the sum of the file's state, without holding the file in memory.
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
	n, err := io.Copy(&f.hash, io.LimitReader(file, safefile.MaxSize+1))
	if err != nil || n > safefile.MaxSize {
		return f.sum(f.read()) // so that the error is the one that the caller would get
	}
	return f.hash.Sum64()
}

// sum hashes the outcome of a read. An error's hash is inverted, so that it
// differs from that of a file with the same text.
func (f *File) sum(data []byte, err error) uint64 {
	if err != nil {
		return ^maphash.String(f.hash.Seed(), err.Error())
	}
	return maphash.Bytes(f.hash.Seed(), data)
}
