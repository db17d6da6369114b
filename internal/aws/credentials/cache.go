package credentials

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/safefile"
	"github.com/awsiamauthenticator/aws-iam-authenticator/sigv4"
)

const (
	// lockPatience covers all of a run's locks. It leaves time to type an MFA
	// code, and keeps a stopped process from blocking the others for good.
	lockPatience = 30 * time.Second
	lockPoll     = 10 * time.Millisecond
	// litterAge is when an unused lock or a half-written file is removed.
	litterAge = time.Hour
)

// A diskCache is a private directory with an entry and a lock for each key.
// Nothing that goes wrong with it stops a login.
type diskCache struct {
	dir      string // "" if there is no home directory
	log      *slog.Logger
	waitEnds time.Time
	warning  sync.Once
}

type cacheEntry struct {
	AccessKeyID     string    `json:"accessKeyId"`
	SecretAccessKey string    `json:"secretAccessKey"`
	SessionToken    string    `json:"sessionToken"`
	Expires         time.Time `json:"expires"`
	Renew           time.Time `json:"renew"`
	// Region saves asking instance metadata when none is configured.
	Region string `json:"region,omitempty"`
	// Check ties the fields to the key and the login, and reveals damage.
	Check string `json:"check"`
}

func (e cacheEntry) check(key, login string) string {
	return digest(key, login, e.AccessKeyID, e.SecretAccessKey, e.SessionToken, e.Region,
		e.Expires.UTC().Format(time.RFC3339), e.Renew.UTC().Format(time.RFC3339))
}

func newDiskCache(log *slog.Logger) *diskCache {
	c := &diskCache{log: log, waitEnds: time.Now().Add(lockPatience)}
	// The file itself is the original's, and is left alone so that both can run.
	if file := cmp.Or(env("AWS_IAM_AUTHENTICATOR_CACHE_FILE"), inHome(".kube", "cache", "aws-iam-authenticator", "credentials.yaml")); file != "" {
		c.dir = file + ".d"
	}
	return c
}

// fetchCached answers from the cache, or else fetches once on behalf of all the
// runs that want the same credentials.
func (s *Session) fetchCached(ctx context.Context, src source) (grant, error) {
	key := src.key()
	if g, ok := s.loadCached(src, key); ok {
		return g, nil
	}
	unlock, err := s.cache.lock(ctx, key)
	if ctx.Err() != nil && err != nil {
		return grant{}, fmt.Errorf("waiting for another run to fetch credentials: %w", err)
	}
	if err != nil {
		s.cache.warn(err)
		return src.fetch(ctx)
	}
	defer unlock()
	if g, ok := s.loadCached(src, key); ok {
		return g, nil
	}
	s.cache.prune()
	g, err := src.fetch(ctx)
	// Permanent keys have no session token, even where a process gives them an end.
	if err != nil || g.SessionToken == "" || time.Until(g.due()) <= 0 {
		return g, err
	}
	e := cacheEntry{
		AccessKeyID: g.AccessKeyID, SecretAccessKey: g.SecretAccessKey, SessionToken: g.SessionToken,
		Expires: g.Expires.UTC(), Renew: g.due().UTC().Truncate(time.Second),
	}
	if s.endpoints.region == "" {
		e.Region, _ = s.region(ctx, false) // without one, the next run asks again
	}
	e.Check = e.check(key, g.login)
	data, err := json.Marshal(e)
	if err == nil {
		err = safefile.Write(s.cache.path(key+".json"), data, 0o600)
	}
	if err != nil {
		s.cache.warn(err)
	}
	return g, nil
}

func (s *Session) loadCached(src source, key string) (g grant, ok bool) {
	if s.cache.checkDir() != nil {
		return grant{}, false
	}
	e, ok := s.cache.read(key + ".json")
	if !ok || time.Until(e.Renew) <= 0 {
		return grant{}, false
	}
	if src.login != nil {
		g.login = src.login()
	}
	if e.Check != e.check(key, g.login) {
		return grant{}, false
	}
	if e.Region != "" {
		s.setRegion(e.Region, true)
	}
	s.log.Debug("using cached credentials", "source", src.name)
	g.Credentials = sigv4.Credentials{AccessKeyID: e.AccessKeyID, SecretAccessKey: e.SecretAccessKey, SessionToken: e.SessionToken, Expires: e.Expires}
	g.renew = e.Renew
	return g, true
}

func (c *diskCache) path(name string) string { return filepath.Join(c.dir, name) }

// checkDir refuses a directory in which another user could plant files.
func (c *diskCache) checkDir() error {
	info, err := os.Stat(c.dir)
	if err == nil && !isPrivate(info, 0o022) {
		err = fmt.Errorf("%s belongs to another user or is writable by others; remove it", c.dir)
	}
	return err
}

// read returns an entry if it is private, well formed and unexpired.
func (c *diskCache) read(name string) (e cacheEntry, ok bool) {
	info, err := os.Lstat(c.path(name))
	if err != nil || !info.Mode().IsRegular() || !isPrivate(info, 0o077) {
		return e, false
	}
	data, err := safefile.Read(c.path(name))
	ok = err == nil && json.Unmarshal(data, &e) == nil && time.Until(e.Expires) > 0
	return e, ok
}

// lock waits for a key's lock, which the system releases if we are killed. When
// patience runs out it returns as if it had the lock: writes are atomic anyway.
func (c *diskCache) lock(ctx context.Context, key string) (unlock func(), err error) {
	if c.dir == "" {
		return nil, errors.New("there is no home directory; set AWS_IAM_AUTHENTICATOR_CACHE_FILE")
	}
	if err := cmp.Or(os.MkdirAll(c.dir, 0o700), c.checkDir()); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(c.path(key+".lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	_ = os.Chtimes(f.Name(), time.Now(), time.Now()) // so that prune sees it is in use
	for lockedByAnother(f) {
		if time.Until(c.waitEnds) <= 0 {
			c.log.Warn("another run has been fetching the same credentials for too long; going ahead without it")
			break
		}
		select {
		case <-time.After(lockPoll):
		case <-ctx.Done():
			f.Close()
			return nil, ctx.Err()
		}
	}
	return func() { f.Close() }, nil
}

// prune removes expired and damaged entries, and old litter. It touches only
// files that are named for a key.
func (c *diskCache) prune() {
	files, _ := os.ReadDir(c.dir)
	for _, file := range files {
		key, suffix, _ := strings.Cut(strings.TrimPrefix(file.Name(), "."), ".")
		info, err := file.Info()
		if err != nil || len(key) != hex.EncodedLen(sha256.Size) {
			continue
		}
		stale := time.Since(info.ModTime()) > litterAge
		if suffix == "json" {
			_, ok := c.read(file.Name())
			stale = !ok
		}
		if stale {
			os.Remove(c.path(file.Name()))
		}
	}
}

func (c *diskCache) warn(err error) {
	c.warning.Do(func() { c.log.Warn("going on without the credential cache", "error", err) })
}

// digest hashes a list of strings, so that no other list gives the same result.
func digest(parts ...string) string {
	var data []byte
	for _, part := range parts {
		data = append(binary.AppendUvarint(data, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
