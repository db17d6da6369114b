package filewatch

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
)

// follow returns a function that lets time pass and checks what was delivered.
func follow(t *testing.T, path string) func(d time.Duration, want ...string) {
	f, _, _ := Open(path)
	events := make(chan string, 100)
	ctx, stop := context.WithCancel(t.Context())
	t.Cleanup(stop)
	go f.Follow(ctx, func(data []byte, err error) {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			events <- "missing"
		case err != nil:
			events <- "unreadable"
		default:
			events <- string(data)
		}
	})
	return func(d time.Duration, want ...string) {
		t.Helper()
		time.Sleep(d)
		synctest.Wait()
		var got []string
		for len(events) > 0 {
			got = append(got, <-events)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestFollow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "f")
		write := func(text string) {
			must(t, os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
		}
		write("one")
		after := follow(t, path)
		after(time.Minute + interval/2)

		write("two") // the same size, time and inode
		after(2*interval, "two")

		write("thr")
		after(interval)
		write("thre")
		after(interval)
		write("three")
		after(2*interval, "three")

		for _, text := range []string{"rest1", "rest2"} { // the file differs at every poll
			write(text)
			time.Sleep(interval)
		}
		after(0, "rest2")
		write("three")
		after(2*interval, "three")

		must(t, os.Remove(path)) // as some editors do while saving
		after(interval)
		write("three")
		after(time.Minute)

		must(t, os.Truncate(path, safefile.MaxSize+1))
		after(3*interval, "unreadable")
		must(t, os.Remove(path))
		after(time.Minute, "missing")
		must(t, os.Mkdir(path, 0o700))
		after(time.Minute, "unreadable")
	})
}

func TestFollowAcrossASymlinkSwap(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("symbolic links need a privilege")
	}
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		in := func(name string) string { return filepath.Join(dir, name) }
		must(t, os.WriteFile(in("v1"), []byte("one"), 0o600), os.WriteFile(in("v2"), []byte("two"), 0o600))
		must(t, os.Symlink("v1", in("f")))
		after := follow(t, in("f"))
		must(t, os.Symlink("v2", in("new")), os.Rename(in("new"), in("f")))
		after(2*interval, "two")
	})
}

func TestOpenWaitsForTheWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "f")
		must(t, os.WriteFile(path, []byte("ha"), 0o600))
		time.AfterFunc(shortInterval/2, func() { os.WriteFile(path, []byte("half"), 0o600) })
		if _, data, err := Open(path); string(data) != "half" {
			t.Errorf("got %q, %v", data, err)
		}
	})
}
