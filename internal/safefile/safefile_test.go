package safefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestReadLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, make([]byte, MaxSize), 0o600); err != nil {
		t.Fatal(err)
	}
	if data, err := Read(path); err != nil || len(data) != MaxSize {
		t.Errorf("at the limit: %d bytes, %v", len(data), err)
	}
	if err := os.Truncate(path, MaxSize+1); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path); err == nil || !strings.Contains(err.Error(), "limit of 16 MiB") {
		t.Errorf("past the limit: %v", err)
	}
}

func TestWriteReplacesAndLeavesNothingElse(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "f")
	if err := errors.Join(Write(path, []byte("the old text"), 0o600), Write(path, []byte("new"), 0o644)); err != nil {
		t.Fatal(err)
	}
	data, _ := Read(path)
	entries, _ := os.ReadDir(dir)
	if string(data) != "new" || len(entries) != 1 {
		t.Errorf("got %q among %d files", data, len(entries))
	}
	if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode() != 0o644 {
		t.Errorf("mode = %v", info.Mode())
	}
}

func TestWriteErrorNamesTheTarget(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "f")
	err := Write(path, nil, 0o600)
	if !errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(err.Error(), "write "+path+": ") {
		t.Errorf("got %v", err)
	}
}
