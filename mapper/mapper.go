// Package mapper turns an AWS identity into a Kubernetes user and groups.
//
// Rules come from a chain of backends, which are asked in order. A [Mapper]
// follows their sources and answers logins. [Read] looks at the same sources
// once, with the same code, to tell an operator what a Mapper would do.
package mapper

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/filewatch"
	"github.com/awsiamauthenticator/aws-iam-authenticator/kube"
)

// The backends.
const (
	MountedFile  = "MountedFile"  // mapRoles, mapUsers and mapAccounts in the config file
	EKSConfigMap = "EKSConfigMap" // the ConfigMap kube-system/aws-auth
	CRD          = "CRD"          // IAMIdentityMapping objects
	DynamicFile  = "DynamicFile"  // a file of its own
)

// Config says where the rules are and how to read them.
type Config struct {
	// Backends is the order of the chain. Empty means MountedFile alone.
	Backends []string
	// BackendModeFile, if set, names a file that replaces the order while it exists.
	BackendModeFile string

	// ConfigFile is the source of MountedFile, which has no rules without it.
	ConfigFile string
	// ConfigText, if not nil, is what the caller has already read from ConfigFile.
	ConfigText []byte
	// DynamicFile is the source of that backend.
	DynamicFile string
	// DynamicFileUserIDStrict requires a userid of each rule in DynamicFile.
	DynamicFileUserIDStrict bool
	// Kube locates the API server for EKSConfigMap and CRD.
	Kube kube.Config

	// Partition, if set, makes a rule for any other partition draw a warning.
	Partition string
	// SSORoleMatch puts sso rules in force.
	SSORoleMatch bool
	// ReservedPrefixes holds, by backend, how usernames must not begin.
	ReservedPrefixes map[string][]string

	// PrivateDNSName fills {{EC2PrivateDNSName}}. If nil, rules with it refuse.
	PrivateDNSName func(ctx context.Context, instanceID string) (string, error)
	// OnApply, if set, hears how long after its LastUpdatedDateTime a changed
	// file took effect. The kind is dynamic_file or dynamic_backend_mode.
	OnApply func(kind string, lag time.Duration)
	// Logger may be nil, for no logs.
	Logger *slog.Logger
}

// An Identity is a caller as STS describes it.
type Identity struct {
	ARN         string // for a role, that of the assumed-role session
	UserID      string // the principal ID, without a session name
	SessionName string // empty unless it is a role session
	AccessKeyID string
}

// A User is who an Identity is in Kubernetes.
type User struct {
	Username string
	Groups   []string
	Rule     Rule // the one that decided
}

// ErrNotLoaded is the error for an identity that no rule matches while a
// backend has yet to load, so that asking again may give another answer.
var ErrNotLoaded = errors.New("a backend has not loaded yet")

// A Mapper answers from the current rules. It is safe for concurrent use.
type Mapper struct {
	cfg      Config
	order    []string // as configured
	mode     *filewatch.File
	standing []*backend                // followed even while outside the chain
	failures map[string]*atomic.Uint64 // by backend; they outlast a change of order
	chain    atomic.Pointer[[]*backend]
}

// New checks cfg and loads the backends that are files, without using the
// network. An invalid rule in the config file is an error if MountedFile is in
// the chain.
func New(cfg Config) (*Mapper, error) {
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	m := &Mapper{cfg: cfg, failures: map[string]*atomic.Uint64{MountedFile: {}, EKSConfigMap: {}, CRD: {}, DynamicFile: {}}}
	r := &reader{cfg: &m.cfg}
	r.Name = cfg.ConfigFile
	if m.order = r.configuredOrder(); r.Errors > 0 {
		return nil, r.err()
	}
	r.log()
	order := m.order
	if cfg.BackendModeFile != "" {
		mode, data, err := filewatch.Open(cfg.BackendModeFile)
		m.mode = mode
		if _, replaced := m.readMode(data, err); replaced != nil {
			order = replaced
		}
	}
	// With a mode file, MountedFile must be ready to join even while it has a typo.
	if inChain := slices.Contains(order, MountedFile); inChain || m.mode != nil {
		m.standing = []*backend{m.newBackend(MountedFile)}
		if err := m.standing[0].openConfigFile(inChain); err != nil {
			return nil, err
		}
	}
	m.cfg.ConfigText = nil // stale from here on
	m.chain.Store(new([]*backend))
	if err := m.arrange(order); err != nil {
		return nil, err
	}
	return m, nil
}

// followed gives the backends that are kept up to date.
func (m *Mapper) followed() []*backend { return slices.Concat(m.standing, *m.chain.Load()) }

// arrange makes names the chain, and keeps the backends that it has already.
func (m *Mapper) arrange(names []string) error {
	old := m.followed()
	chain := make([]*backend, len(names))
	for i, name := range names {
		if j := slices.IndexFunc(old, func(b *backend) bool { return b.name == name }); j >= 0 {
			chain[i] = old[j]
			continue
		}
		var err error
		if chain[i], err = m.open(name); err != nil {
			return err
		}
	}
	if m.chain.Store(&chain); m.mode != nil {
		m.cfg.Logger.Info("order of backends", "backends", names)
	}
	return nil
}

// Run keeps the rules in step with their sources until ctx ends. Call it once.
func (m *Mapper) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	running := map[*backend]context.CancelFunc{}
	followChain := func() {
		chain := m.followed()
		for b, stop := range running {
			if !slices.Contains(chain, b) {
				stop()
				delete(running, b)
			}
		}
		for _, b := range chain {
			if running[b] == nil {
				ctx, stop := context.WithCancel(ctx)
				running[b] = stop
				wg.Go(func() { b.follow(ctx) })
			}
		}
	}
	followChain()
	if m.mode != nil {
		m.mode.Follow(ctx, func(data []byte, err error) {
			m.reorder(data, err)
			followChain()
		})
	}
	<-ctx.Done()
}

// Map gives the user of the first backend that has a rule for id. Any error
// refuses the login. It wraps ErrNotLoaded or the error of
// Config.PrivateDNSName where those are the cause, and may hold ARNs and names.
func (m *Mapper) Map(ctx context.Context, id Identity) (User, error) {
	p, err := parsePrincipal(id)
	if err != nil {
		return User{}, err
	}
	var missing string
	for _, b := range *m.chain.Load() {
		t, err := b.await(ctx)
		if err != nil {
			return User{}, err
		}
		if t == nil {
			missing = b.name
			continue
		}
		switch r, err := t.lookup(p); {
		case err != nil:
			return User{}, err
		case r != nil:
			return r.user(&m.cfg, func(placeholder string) (string, error) { return p.value(ctx, &m.cfg, placeholder) })
		}
	}
	if missing != "" {
		return User{}, fmt.Errorf("%w, and %w: %s", errNotMapped, ErrNotLoaded, missing)
	}
	return User{}, errNotMapped
}

// People search logs for these words.
var errNotMapped = errors.New("ARN is not mapped")

// Status describes one backend of the chain.
type Status struct {
	Backend  string
	Loaded   bool      // at least once
	LoadedAt time.Time // of the rules in force
	Rules    int
	Problems int    // errors and warnings in the source as it is now
	Failures uint64 // files that could not be applied, and failed lists and watches
}

// Status describes the backends, in their current order.
func (m *Mapper) Status() []Status {
	var all []Status
	for _, b := range *m.chain.Load() {
		s := Status{Backend: b.name, Problems: int(b.problems.Load()), Failures: b.failures.Load()}
		if t := b.table.Load(); t != nil {
			s.Loaded, s.LoadedAt, s.Rules = true, t.built, len(t.rules)
		}
		all = append(all, s)
	}
	return all
}
