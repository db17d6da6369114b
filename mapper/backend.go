package mapper

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/kube"
)

// firstLoadWait is how long reviews wait for a new backend before they pass it
// over, so that a later backend cannot answer for one that is about to load.
const firstLoadWait = 2 * time.Second

// A backend holds the table of one source. Its loader only hands it whole tables.
type backend struct {
	name   string
	cfg    *Config
	follow func(context.Context) // reloads until the context ends

	table    atomic.Pointer[table] // nil until it has loaded
	problems atomic.Int64
	failures *atomic.Uint64

	deadline  time.Time     // of the wait for the first attempt
	tried     chan struct{} // closed once that has ended
	markTried func()
}

func (m *Mapper) newBackend(name string) *backend {
	b := &backend{
		name: name, cfg: &m.cfg, failures: m.failures[name],
		follow:   func(context.Context) {},
		deadline: time.Now().Add(firstLoadWait), tried: make(chan struct{}),
	}
	b.markTried = sync.OnceFunc(func() { close(b.tried) })
	return b
}

// open makes any backend but MountedFile. DynamicFile is loaded at once.
func (m *Mapper) open(name string) (*backend, error) {
	b := m.newBackend(name)
	if name == DynamicFile {
		b.openDynamicFile()
		return b, nil
	}
	client, err := kube.New(m.cfg.Kube)
	if err != nil {
		return nil, fmt.Errorf("backend %s: %w", name, err)
	}
	b.follow = func(ctx context.Context) { b.followAWSAuth(ctx, client) }
	if name == CRD {
		b.follow = func(ctx context.Context) { b.followResources(ctx, client) }
	}
	return b, nil
}

// await gives the table, or nil if the first attempt to load has not succeeded.
func (b *backend) await(ctx context.Context) (*table, error) {
	if b.table.Load() == nil {
		select {
		case <-b.tried:
		case <-time.After(time.Until(b.deadline)):
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %s", ErrNotLoaded, b.name)
		}
	}
	return b.table.Load(), nil
}

func (b *backend) reader(source string) *reader {
	r := &reader{cfg: b.cfg, backend: b.name}
	r.Name = source
	return r
}

// apply puts the rules that r has read in force.
func (b *backend) apply(r *reader) {
	t := r.table()
	b.table.Store(t)
	b.problems.Store(int64(r.log()))
	b.markTried()

	log := b.cfg.Logger.With("backend", b.name)
	log.Info("loaded mappings", "rules", len(t.rules))
	if r.different > 0 {
		log.Warn("some rules grant more or less than under the original aws-iam-authenticator; run validate --migration", "rules", r.different)
	}
	if !log.Enabled(context.Background(), slog.LevelDebug) {
		return
	}
	for _, rule := range t.rules {
		switch rule.Kind {
		case "account":
			log.Debug("mapping IAM Account", "accountID", rule.Match, "rule", rule.Origin)
		case "userarn":
			log.Debug("mapping IAM user", "user", rule.Match, "username", rule.Username, "groups", rule.Groups, "rule", rule.Origin)
		default:
			log.Debug("mapping IAM role", "role", rule.Match, "username", rule.Username, "groups", rule.Groups, "rule", rule.Origin)
		}
	}
}

// reject reports a file that r could not make sense of.
func (b *backend) reject(r *reader) {
	b.problems.Store(int64(r.log()))
	b.failed("the edit is not in force, and any last good rules stay", "source", r.Name)
}

// failed records an attempt that loaded nothing.
func (b *backend) failed(message, key, value string) {
	b.failures.Add(1)
	b.markTried()
	b.cfg.Logger.Error(message, "backend", b.name, key, value)
}

func (b *backend) watchFailed(err error) {
	b.failed("cannot read mappings from the API server; trying again", "error", err.Error())
}
