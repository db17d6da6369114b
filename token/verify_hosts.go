package token

import (
	"container/list"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
)

// A token names its own host, and anyone can name one that stalls or invent
// thousands. These limits keep such calls from using up a server's 1,024 places
// for reviews. A host is proven once it has vouched for somebody.
const (
	maxCalls      = 960 // one more ends the oldest, unless one of the next two applies
	hostShare     = 640 // a host that has this many is refused another
	unprovenShare = 768 // if unproven hosts have more, the oldest of theirs ends

	maxConnsPerHost = 64
	maxSpareConns   = 256 // idle, to all hosts
	maxIdleHosts    = 256 // about three times as many as AWS has
)

// A hostPool shares out calls and connections among STS hosts. When it is
// full the oldest call gives way, not the newest: an old call is a stalled one,
// and so a flood cannot shut out a host that answers.
type hostPool struct {
	custom   http.RoundTripper // the caller's; if nil, each host gets a clone of template
	template *http.Transport

	mu       sync.Mutex
	byName   map[string]*stsHost
	calls    list.List // of *stsCall, oldest first
	unproven int       // calls to unproven hosts
	spare    int       // the sum over all hosts
}

type stsHost struct {
	name string
	// Each host has its own transport, because a shared one would remember
	// every host that it has failed to reach.
	transport http.RoundTripper

	answered, proven bool
	calls            int
	spare            int // an estimate of its idle connections
}

type stsCall struct {
	host   *stsHost
	cancel context.CancelFunc
	place  *list.Element // nil once the call has left or been evicted
}

// enter admits a call, or returns nil if the pool is full and the host has its share.
func (p *hostPool) enter(name string, configured bool, cancel context.CancelFunc) *stsCall {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.byName[name]
	if h == nil {
		h = &stsHost{name: strings.Clone(name), transport: p.newTransport(), proven: configured}
		p.byName[h.name] = h
	}
	full := p.calls.Len() >= maxCalls
	if full && h.calls >= hostShare {
		return nil
	}
	call := &stsCall{host: h, cancel: cancel}
	call.place = p.calls.PushBack(call)
	h.calls++
	if !h.proven {
		p.unproven++
	}
	if h.spare > 0 {
		h.spare--
		p.spare--
	}
	if full {
		oldest := p.calls.Front()
		for p.unproven > unprovenShare && oldest.Value.(*stsCall).host.proven {
			oldest = oldest.Next()
		}
		victim := oldest.Value.(*stsCall)
		victim.cancel()
		p.remove(victim)
	}
	return call
}

func (p *hostPool) newTransport() http.RoundTripper {
	if p.custom != nil {
		return p.custom
	}
	t := p.template.Clone()
	t.MaxConnsPerHost, t.MaxIdleConnsPerHost = maxConnsPerHost, maxConnsPerHost
	t.DisableCompression = true
	t.WriteBufferSize, t.ReadBufferSize = 2<<10, 1<<10 // a usual request and reply; each connection keeps both
	return t
}

// leave ends a call with its outcome, and reports whether it had been evicted.
func (p *hostPool) leave(call *stsCall, err error) (evicted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := call.host
	if evicted = call.place == nil; !evicted {
		if err == nil && !h.proven {
			h.proven = true
			p.unproven -= h.calls
		}
		h.answered = h.answered || err == nil || errors.Is(err, ErrRefused) || errors.Is(err, ErrThrottled)
		p.remove(call)
	}
	// This also ends dials, which net/http carries on after their request is gone.
	if p.byName[h.name] != h {
		p.closeIdleOf(h)
	}
	if p.spare > maxSpareConns {
		p.closeIdleExcept(h)
	}
	return evicted
}

// remove frees a call's place, and forgets a host that is not worth keeping.
func (p *hostPool) remove(call *stsCall) {
	h := call.host
	p.calls.Remove(call.place)
	call.place = nil
	h.calls--
	if !h.proven {
		p.unproven--
	}
	if h.answered && h.calls+h.spare < maxConnsPerHost {
		h.spare++
		p.spare++
	}
	if h.calls == 0 && !h.proven && (!h.answered || len(p.byName) > maxIdleHosts) {
		delete(p.byName, h.name)
	}
}

func (p *hostPool) closeIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeIdleExcept(nil)
}

func (p *hostPool) closeIdleExcept(keep *stsHost) {
	for _, h := range p.byName {
		if h != keep {
			p.closeIdleOf(h)
		}
	}
}

func (p *hostPool) closeIdleOf(h *stsHost) {
	p.spare -= h.spare
	h.spare = 0
	if p.custom == nil {
		// Closing a TLS connection can block, and we hold the lock.
		go h.transport.(*http.Transport).CloseIdleConnections()
	}
}
