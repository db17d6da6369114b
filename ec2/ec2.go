// Package ec2 finds the private DNS names of EC2 instances, which is what
// Kubernetes calls their nodes. It is built for thousands of nodes joining at
// once: a lone lookup goes out at once, a crowd shares DescribeInstances calls,
// and an instance that EC2 does not know fails alone.
package ec2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
)

const (
	defaultQPS   = 15
	defaultBurst = 5

	// A name is checked again once it is nameLife old. The caller waits
	// refreshWait for that, then makes do with the old name, which is not
	// checked again for refreshPause.
	nameLife     = time.Hour
	refreshWait  = time.Second
	refreshPause = time.Minute
	// missLife is short because EC2 is slow to show new instances.
	missLife = 2 * time.Second

	maxBatch = 200 // EC2's limit on filter values
	// stepTimeout bounds getting credentials, and a batch with its pages and retries.
	stepTimeout = 15 * time.Second
)

// ErrNotFound means that an instance ID is malformed, or that EC2 has no name
// for it. The instance may still be starting.
var ErrNotFound = errors.New("no such instance, or it has no private DNS name")

// Config configures a Resolver. The zero value works.
type Config struct {
	// Region holds the instances. Empty means the region of the environment,
	// the AWS profile or instance metadata.
	Region string
	// RoleARN, if set, is assumed first, with the usual AWS credentials.
	RoleARN string
	// SourceARN, if set, is sent with its account when assuming RoleARN, for the
	// aws:SourceArn and aws:SourceAccount conditions of the role's trust policy.
	SourceARN string
	// QPS and Burst limit the requests to EC2, pages and retries included.
	// Zero or less means 15 and 5.
	QPS   float64
	Burst int
	// Transport carries the requests. Nil means one that honours the proxy
	// variables and the CA bundle.
	Transport http.RoundTripper
	// Logger is told of names that could not be refreshed. Nil means no logs.
	Logger *slog.Logger
}

// A Resolver looks up names and remembers them. It is safe for concurrent use,
// and needs no closing: it has goroutines only while lookups are under way.
type Resolver struct {
	api    *client
	logger *slog.Logger

	mu         sync.Mutex
	names      nameCache
	misses     map[string]time.Time // until when
	lookups    map[string]*lookup   // queued or sent
	queue      []*lookup
	collecting bool // whether a goroutine is about to take from the queue
}

// A lookup is shared by all who want one instance's name.
type lookup struct {
	id      string
	waiters int  // guarded by Resolver.mu
	refresh bool // goes ahead even if nobody waits

	done chan struct{} // closed once name or err is set
	name string
	err  error
}

// New returns a Resolver. Credentials are loaded when a lookup first needs them.
func New(config Config) *Resolver {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	return &Resolver{
		api:     &client{config: config, limiter: newLimiter(config.QPS, config.Burst), responses: map[Response]uint64{}},
		logger:  config.Logger,
		misses:  map[string]time.Time{},
		lookups: map[string]*lookup{},
	}
}

// Calls returns the number of DescribeInstances requests sent.
func (r *Resolver) Calls() uint64 { return r.api.calls.Load() }

// A Response is one way in which a request to EC2 ends.
type Response struct {
	Region string
	Status int // the HTTP status, or 0 for a request that got no whole reply
}

// Responses counts the DescribeInstances requests that have ended.
func (r *Resolver) Responses() map[Response]uint64 {
	r.api.mu.Lock()
	defer r.api.mu.Unlock()
	return maps.Clone(r.api.responses)
}

// PrivateDNSName returns an instance's name, which is never empty. An error
// that is not ErrNotFound means that EC2 could not be asked, or that ctx ended.
//
// A name is refreshed after an hour, and is kept for as long as that fails.
// ErrNotFound is remembered for two seconds.
func (r *Resolver) PrivateDNSName(ctx context.Context, instanceID string) (string, error) {
	if !arn.IsInstanceID(instanceID) { // which also keeps the wildcards of EC2's filters out
		return "", fmt.Errorf("%q is not an instance ID: %w", instanceID, ErrNotFound)
	}
	name, err := r.resolve(ctx, instanceID)
	if err != nil {
		return "", fmt.Errorf("looking up %s in EC2: %w", instanceID, err)
	}
	return name, nil
}

func (r *Resolver) resolve(ctx context.Context, id string) (string, error) {
	r.mu.Lock()
	known, due := r.names.get(id)
	if known != "" && !due {
		r.mu.Unlock()
		return known, nil
	}
	if time.Now().Before(r.misses[id]) {
		r.mu.Unlock()
		return "", ErrNotFound
	}
	l := r.join(id, known != "")
	r.mu.Unlock()

	var outOfPatience <-chan time.Time
	if known != "" {
		outOfPatience = time.After(refreshWait)
	}
	select {
	case <-l.done:
		if known == "" || l.err == nil || errors.Is(l.err, ErrNotFound) {
			return l.name, l.err
		}
		return known, nil
	case <-outOfPatience:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.names.postpone(id, refreshPause)
		return known, nil
	case <-ctx.Done():
		r.mu.Lock()
		defer r.mu.Unlock()
		l.waiters--
		return "", ctx.Err()
	}
}

// join returns the lookup of an instance, queueing one if there is none. The
// caller holds r.mu.
func (r *Resolver) join(id string, refresh bool) *lookup {
	l := r.lookups[id]
	if l == nil {
		l = &lookup{id: id, refresh: refresh, done: make(chan struct{})}
		r.lookups[id] = l
		r.queue = append(r.queue, l)
		if !r.collecting {
			r.collecting = true
			go r.collect()
		}
	}
	l.waiters++
	return l
}

// collect sends one batch. It takes the batch only when a request may go out,
// so batches grow with the load and no timer delays a lone lookup. One
// goroutine collects at a time, while any number wait for EC2.
func (r *Resolver) collect() {
	client, err := r.api.ready()
	if err != nil {
		r.finish(r.take(0), nil, err, time.Now())
		return
	}
	batch := r.take(maxBatch)
	if len(batch) == 0 {
		return
	}
	ids := make([]string, len(batch))
	for i, l := range batch {
		ids[i] = l.id
	}
	asked := time.Now()
	names, err := r.api.describe(client, ids)
	r.finish(batch, names, err, asked)
}

// take removes up to limit lookups from the queue, or all of them for 0, and
// leaves the rest to a new collector. It drops those that nobody wants any more.
func (r *Resolver) take(limit int) []*lookup {
	r.mu.Lock()
	defer r.mu.Unlock()
	var batch, rest []*lookup
	for _, l := range r.queue {
		switch {
		case l.waiters == 0 && !l.refresh:
			delete(r.lookups, l.id)
		case limit == 0 || len(batch) < limit:
			batch = append(batch, l)
		default:
			rest = append(rest, l)
		}
	}
	if r.queue, r.collecting = rest, rest != nil; r.collecting {
		go r.collect()
	}
	return batch
}

// finish answers a batch. Names that arrived before an error still count.
func (r *Resolver) finish(batch []*lookup, names map[string]string, err error, asked time.Time) {
	kept, err := 0, withoutMessage(err)
	r.mu.Lock()
	now := time.Now()
	maps.DeleteFunc(r.misses, func(_ string, until time.Time) bool { return !now.Before(until) })
	for _, l := range batch {
		name, listed := names[l.id]
		switch {
		case name != "":
			l.name = name
			r.names.put(l.id, name, nameLife)
		case listed || err == nil:
			l.err = ErrNotFound
			r.names.remove(l.id)
			r.misses[l.id] = asked.Add(missLife)
		default:
			l.err = err
			if l.refresh {
				r.names.postpone(l.id, refreshPause)
				kept++
			}
		}
		delete(r.lookups, l.id)
	}
	r.mu.Unlock()
	if kept > 0 { // no caller sees this error
		r.logger.Warn("could not refresh private DNS names from EC2; the known names stay in use", "instances", kept, "error", err)
	}
	for _, l := range batch {
		close(l.done)
	}
}
