package token

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// maxConnsPerHost is enough for 1,280 reviews a second while STS takes 200 ms.
	maxConnsPerHost = 256

	// maxIdleConns is how many connections, to all hosts, wait for reuse after a
	// burst. Within surplusLife, all but the newest keptIdleConns are closed.
	maxIdleConns  = 256
	keptIdleConns = 64
	surplusLife   = 10 * time.Second

	// silenceLimit is how long a reused connection may give no answer before we
	// suspect that it is dead, as all are after a NAT gateway has failed over.
	silenceLimit = 2 * time.Second
)

// A connPool keeps connections to STS for reuse. It opens one only for a request
// that would otherwise wait.
//
// One shared http.Transport cannot do this job: it has no way to send a request
// on a new connection, and it remembers every host that it has failed to reach.
type connPool struct {
	template *http.Transport

	mu       sync.Mutex
	idle     []*stsConn  // the one that has been idle longest first
	trimming *time.Timer // not nil while a trim is due
}

// An stsConn is a transport that serves one request at a time, for one host, and
// so has one connection at most. It dials again if that has been closed.
type stsConn struct {
	host      string
	transport *http.Transport
	idleSince time.Time
}

// close also ends a dial, which net/http carries on after its request has gone.
func (c *stsConn) close() {
	go c.transport.CloseIdleConnections() // closing a TLS connection can block
}

// fetch sends a request on an idle connection, or else on a new one.
func (p *connPool) fetch(ctx context.Context, host *stsHost, request *http.Request) (stsReply, error) {
	select {
	case host.sending <- struct{}{}:
		defer func() { <-host.sending }()
	case <-ctx.Done():
		return stsReply{}, ctx.Err()
	}
	if reused := p.takeIdle(host.name); reused != nil {
		return p.fetchOnReused(ctx, reused, request)
	}
	return p.fetchOn(ctx, p.newConn(host.name), request)
}

// fetchOnReused asks again on a new connection if conn stays silent. The first
// request goes on meanwhile, since STS may only be slow. The first reply counts.
func (p *connPool) fetchOnReused(ctx context.Context, conn *stsConn, request *http.Request) (stsReply, error) {
	ctx, cancelBoth := context.WithCancel(ctx)
	defer cancelBoth()

	var second struct {
		reply stsReply
		err   error
	}
	secondDone := make(chan struct{})
	sent := time.Now()
	timer := time.AfterFunc(silenceLimit, func() {
		defer close(secondDone)
		// Whatever has not answered since we sent is likely to be dead too.
		p.closeIdleIf(func(c *stsConn) bool { return c.host == conn.host && !c.idleSince.After(sent) })
		second.reply, second.err = p.fetchOn(ctx, p.newConn(conn.host), request)
		if second.err == nil {
			cancelBoth()
		}
	})

	reply, err := p.fetchOn(ctx, conn, request)
	askedOnce := timer.Stop()
	if askedOnce || err == nil {
		return reply, err
	}
	<-secondDone
	second.reply.afterSilence = second.err == nil
	return second.reply, second.err
}

// fetchOn keeps conn for reuse if it brings a whole reply, and closes it otherwise.
func (p *connPool) fetchOn(ctx context.Context, conn *stsConn, request *http.Request) (stsReply, error) {
	reply, err := fetchReply(ctx, conn.transport, request)
	if err != nil {
		conn.close()
		return stsReply{}, err
	}
	p.putIdle(conn)
	return reply, nil
}

func (p *connPool) newConn(host string) *stsConn {
	return &stsConn{host: host, transport: p.template.Clone()}
}

// takeIdle returns the connection to host that was used last, or nil.
func (p *connPool) takeIdle(host string) *stsConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, conn := range slices.Backward(p.idle) {
		if conn.host == host {
			p.idle = slices.Delete(p.idle, i, i+1)
			return conn
		}
	}
	return nil
}

func (p *connPool) putIdle(conn *stsConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	conn.idleSince = time.Now()
	p.idle = append(p.idle, conn)
	p.keepNewest(maxIdleConns)
	if len(p.idle) > keptIdleConns && p.trimming == nil {
		p.trimming = time.AfterFunc(surplusLife, p.trim)
	}
}

func (p *connPool) trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trimming = nil
	p.keepNewest(keptIdleConns)
}

// keepNewest closes all but n idle connections. The caller holds p.mu.
func (p *connPool) keepNewest(n int) {
	surplus := max(len(p.idle)-n, 0)
	for _, conn := range p.idle[:surplus] {
		conn.close()
	}
	p.idle = slices.Delete(p.idle, 0, surplus)
}

func (p *connPool) closeIdleIf(unwanted func(*stsConn) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var kept []*stsConn
	for _, conn := range p.idle {
		if unwanted(conn) {
			conn.close()
		} else {
			kept = append(kept, conn)
		}
	}
	p.idle = kept
}
