package credentials

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"
)

const (
	// lockPatience covers all of a run's locks. It leaves time to type an MFA
	// code, and keeps a stopped process from blocking the others for good.
	lockPatience = 30 * time.Second
	lockPoll     = 10 * time.Millisecond
	// stampOffset is past the byte that Windows locks, which others cannot read.
	stampOffset = 1
)

// A fetchLock lets one of the runs that want a cache entry fetch it for all.
// The system releases it if we are killed.
//
// Its file holds a random stamp, which the holder changes when its fetch has
// ended. Those who wait can so tell a holder that got nothing to cache, after
// which they all go ahead, from one that was killed, after which one takes over.
type fetchLock struct{ file *os.File }

type stamp [8]byte

func (c *diskCache) openLock(key string) (fetchLock, error) {
	if c.dir == "" {
		return fetchLock{}, errors.New("there is no home directory; set AWS_IAM_AUTHENTICATOR_CACHE_FILE")
	}
	err := os.MkdirAll(c.dir, 0o700)
	if err == nil {
		err = c.checkDir()
	}
	if err != nil {
		return fetchLock{}, err
	}
	file, err := os.OpenFile(c.path(key+".lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return fetchLock{}, err
	}
	lock := fetchLock{file: file}
	lock.markUsed()
	return lock, nil
}

// markUsed keeps prune from removing the lock's file.
func (l fetchLock) markUsed() { _ = os.Chtimes(l.file.Name(), time.Now(), time.Now()) }

// wait returns when we hold the lock, or when another run has ended a fetch
// meanwhile, which it reports as overtaken. After lockPatience it returns as if we
// held the lock. That is safe, since entries are written atomically.
func (c *diskCache) wait(ctx context.Context, lock fetchLock) (overtaken bool, err error) {
	before := lock.readStamp()
	for {
		busy := lockedByAnother(lock.file)
		switch {
		case lock.readStamp() != before:
			return true, nil
		case !busy, c.waitedInVain.Load():
			return false, nil
		case hasPassed(c.waitEnds):
			c.log.Warn("another run has been fetching the same credentials for too long; going ahead without it")
			return false, nil
		}
		select {
		case <-time.After(lockPoll):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

func (l fetchLock) readStamp() (s stamp) {
	_, _ = l.file.ReadAt(s[:], stampOffset) // a new file has none
	return s
}

func (l fetchLock) recordFetch() {
	var s stamp
	rand.Read(s[:])
	_, _ = l.file.WriteAt(s[:], stampOffset) // if it fails, the others take turns
	l.markUsed()
}

// close releases the lock. It may be called twice.
func (l fetchLock) close() { l.file.Close() }
