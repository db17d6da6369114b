// Package safefile reads files within a size limit and writes them atomically.
package safefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/text"
)

// MaxSize bounds every file that we read.
const MaxSize = 16 << 20

// Read returns a file's bytes as they are, or an error if they exceed MaxSize.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadFrom(f, path)
}

// ReadText is Read for a text file, which it returns as UTF-8 without a
// byte-order mark.
func ReadText(path string) ([]byte, error) {
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	decoded, err := text.Decode(data)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return decoded, nil
}

// ReadFrom is Read for a stream with the given name.
func ReadFrom(r io.Reader, name string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, MaxSize>>20)
	}
	return data, err
}

// Write replaces the file at path, whose directory must exist. After a crash
// or on a full disk the file is either as it was or complete. It gets exactly
// the given mode, whatever the umask.
func Write(path string, data []byte, mode fs.FileMode) error {
	return write(path, data, mode, nil)
}

// Update is Write for a file of the user's. One that exists must be writable,
// and keeps its mode and, as far as we may set it, its owner.
func Update(path string, data []byte, modeIfNew fs.FileMode) error {
	// A rename asks only for the right to write to the directory.
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return Write(path, data, modeIfNew)
	}
	if err != nil {
		return err
	}
	old, err := f.Stat()
	f.Close()
	if err != nil {
		return err
	}
	return write(path, data, old.Mode().Perm(), old)
}

// write gives the file the owner of old, unless that is nil.
func write(path string, data []byte, mode fs.FileMode, old fs.FileInfo) error {
	err := writeAndRename(path, data, mode, old)
	if err == nil {
		return nil
	}
	// The temporary name means nothing to the reader of an error.
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return &fs.PathError{Op: "write", Path: path, Err: err}
}

func writeAndRename(path string, data []byte, mode fs.FileMode, old fs.FileInfo) error {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".tmp*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if old != nil {
		copyOwner(f, old)
	}
	_, err = f.Write(data)
	err = errors.Join(err, f.Chmod(mode), f.Sync(), f.Close())
	if err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
