package server

import (
	"container/list"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Load stands for memory. A connection counts once, or as the sum of its
// requests if that is more.
const (
	maxWebhookLoad = maxReviews + 512
	maxHealthLoad  = 128
	maxKnown       = 16  // several kube-apiservers, with a few connections each
	maxStreams     = 250 // on one HTTP/2 connection

	usualBodySize = 20 << 10 // a TokenReview with the largest token
	largeWeight   = 4        // of a request whose body may be larger
)

// A gate bounds what clients can tie up by opening connections and requests and
// then sending or reading slowly. Refusing newcomers would let junk lock out
// kube-apiserver, so the connection that has been quiet longest is closed
// instead. One that has carried a granted login is known, and is never closed.
type gate struct {
	next      http.HandlerFunc
	maxLoad   int
	log       *slog.Logger
	evictions *atomic.Uint64

	mu        sync.Mutex
	clients   map[net.Conn]*client
	strangers list.List // of *client, the quietest first
	load      int       // of the strangers
	known     int
	warned    time.Time
}

// A client is one connection. Its gate's mutex guards it.
type client struct {
	gate     *gate
	conn     net.Conn
	place    *list.Element // among the strangers; nil once known or closed
	requests int           // by weight
	known    bool
}

type clientKey struct{}

func clientOf(r *http.Request) *client { return r.Context().Value(clientKey{}).(*client) }

func (g *gate) opened(ctx context.Context, conn net.Conn) context.Context {
	c := &client{gate: g, conn: conn}
	if secure, ok := conn.(*tls.Conn); ok {
		c.conn = secure.NetConn() // closing that never waits for the peer
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.clients[conn] = c
	c.place = g.strangers.PushBack(c)
	g.load++
	g.makeRoom()
	return context.WithValue(ctx, clientKey{}, c)
}

func (g *gate) changed(conn net.Conn, state http.ConnState) {
	if state != http.StateClosed {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	c := g.clients[conn]
	delete(g.clients, conn)
	g.dismiss(c)
	if c.known {
		g.known--
	}
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c, weight := clientOf(r), 1
	if r.ContentLength < 0 || r.ContentLength > usualBodySize {
		weight = largeWeight
	}
	if !g.count(c, weight) {
		g.next(w, r)
		return
	}
	defer g.count(c, -weight)
	g.next(w, r)
	if r.ProtoMajor == 2 {
		// A stream whose reply is not being read must go on counting.
		w.(http.Flusher).Flush()
	}
}

// count notes that a request has begun or ended, if c is a stranger.
func (g *gate) count(c *client, change int) (isStranger bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if c.place == nil {
		return false
	}
	g.load += max(c.requests+change, 1) - max(c.requests, 1)
	c.requests += change
	g.strangers.MoveToBack(c.place)
	g.makeRoom()
	return true
}

func (g *gate) makeRoom() {
	for g.load > g.maxLoad {
		c := g.strangers.Front().Value.(*client)
		g.dismiss(c)
		go c.conn.Close() // it waits for the goroutines that use the connection
		g.evictions.Add(1)
		if time.Since(g.warned) > time.Minute {
			g.warned = time.Now()
			g.log.Warn("too many connections and requests; closing the quietest that have not logged anybody in",
				"limit", g.maxLoad, "client", c.conn.RemoteAddr().String())
		}
	}
}

// dismiss stops counting c as a stranger.
func (g *gate) dismiss(c *client) {
	if c.place != nil {
		g.strangers.Remove(c.place)
		g.load -= max(c.requests, 1)
		c.place = nil
	}
}

// promote makes c known, if there is room.
func (c *client) promote() {
	g := c.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if c.place != nil && g.known < maxKnown {
		g.dismiss(c)
		c.known = true
		g.known++
	}
}
