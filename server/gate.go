package server

import (
	"cmp"
	"container/list"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Load stands for memory. A connection counts once, or as the sum of its
// requests if that is more. Whatever is larger than usual counts as several.
const (
	maxWebhookLoad = maxReviews + 512
	maxHealthLoad  = 128
	maxKnown       = 16  // several kube-apiservers, with a few connections each
	maxStreams     = 250 // on one HTTP/2 connection

	usualBodySize      = 20 << 10 // a TokenReview with the largest token
	usualHeadSize      = 4 << 10  // a TLS handshake and headers
	largeRequestWeight = 4
	largeHeadWeight    = 12 // parsed, short HTTP/1 header fields take thirty times their size
)

// A gate bounds what clients can tie up by opening connections and requests and
// then sending or reading slowly. Refusing newcomers would let junk lock out
// kube-apiserver, so the stranger that has been quiet longest is closed instead.
// A connection that has carried a granted login is known, and is no stranger
// unless the known ones fill a limit of their own.
type gate struct {
	net.Listener
	next      http.HandlerFunc
	maxLoad   int
	log       *slog.Logger
	evictions *atomic.Uint64

	mu                      sync.Mutex
	strangers               list.List // of *client, the quietest first
	known                   []*client
	strangerLoad, knownLoad int
	warned                  time.Time
}

// A client is one connection, below any TLS. Its gate's mutex guards it.
type client struct {
	net.Conn
	gate     *gate
	place    *list.Element // among the strangers
	known    bool
	http2    bool  // which bounds the number of header fields itself
	requests int   // by weight
	head     int64 // bytes received for the latest request, other than its body
	load     int   // as its gate has counted it
}

func (g *gate) Accept() (net.Conn, error) {
	conn, err := g.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &client{Conn: conn, gate: g}
	c.update(func() { c.place = g.strangers.PushBack(c) })
	return c, nil
}

type clientKey struct{}

func withClient(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, clientKey{}, conn)
}

func noteProtocol(conn net.Conn, state http.ConnState) {
	if secure, ok := conn.(*tls.Conn); ok && state == http.StateIdle && secure.ConnectionState().NegotiatedProtocol == "h2" {
		c := secure.NetConn().(*client)
		c.update(func() { c.http2 = true })
	}
}

func clientOf(r *http.Request) *client { return r.Context().Value(clientKey{}).(*client) }

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c, weight := clientOf(r), 1
	if r.ContentLength < 0 || r.ContentLength > usualBodySize || headerSize(r) > usualHeadSize {
		weight = largeRequestWeight
	}
	var isStranger bool
	c.update(func() {
		isStranger = !c.known
		c.head -= min(max(r.ContentLength, 0), usualBodySize)
		c.addRequests(weight)
	})
	defer c.update(func() {
		// A large head goes on counting: net/http holds it while it drains
		// the body, and it may be that of a request that is yet to come.
		if c.head <= usualHeadSize {
			c.head = 0
		}
		c.addRequests(-weight)
	})
	g.next(w, r)
	if isStranger && r.ProtoMajor == 2 {
		// A stream whose reply is not being read must go on counting.
		w.(http.Flusher).Flush()
	}
}

// headerSize counts as HTTP/2 does, with 32 bytes for keeping each field.
func headerSize(r *http.Request) int {
	size := len(r.Method) + len(r.Host) + len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value) + 32
		}
	}
	return size
}

func (c *client) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.update(func() { c.head += int64(n) })
	return n, err
}

func (c *client) Close() error {
	c.update(c.dismiss)
	return c.Conn.Close()
}

// promote makes c known, if there is room.
func (c *client) promote() {
	c.update(func() {
		if g := c.gate; c.place != nil && len(g.known) < maxKnown {
			c.dismiss()
			c.known, g.known = true, append(g.known, c)
		}
	})
}

// update makes a change to c under the lock, and then makes room.
func (c *client) update(change func()) {
	g := c.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	c.weigh()
	for g.knownLoad > g.maxLoad {
		heaviest := slices.MaxFunc(g.known, func(a, b *client) int { return cmp.Compare(a.load, b.load) })
		heaviest.dismiss()
		heaviest.place = g.strangers.PushBack(heaviest)
		heaviest.weigh()
	}
	for g.strangerLoad > g.maxLoad {
		quietest := g.strangers.Front().Value.(*client)
		quietest.dismiss()
		go quietest.Conn.Close() // it waits for the goroutines that use the connection
		g.evictions.Add(1)
		if time.Since(g.warned) > time.Minute {
			g.warned = time.Now()
			g.log.Warn("too many connections and requests; closing the quietest", "limit", g.maxLoad, "client", quietest.RemoteAddr().String())
		}
	}
}

func (c *client) addRequests(weight int) {
	if c.requests += weight; c.place != nil {
		c.gate.strangers.MoveToBack(c.place)
	}
}

// weigh brings c's part of its gate's load up to date.
func (c *client) weigh() {
	if c.head > usualHeadSize && !c.http2 {
		c.setLoad(max(c.requests, largeHeadWeight))
	} else {
		c.setLoad(max(c.requests, 1))
	}
}

func (c *client) setLoad(load int) {
	switch {
	case c.known:
		c.gate.knownLoad += load - c.load
	case c.place != nil:
		c.gate.strangerLoad += load - c.load
	default:
		return
	}
	c.load = load
}

// dismiss stops counting c, as known or as a stranger.
func (c *client) dismiss() {
	g := c.gate
	c.setLoad(0)
	if c.place != nil {
		g.strangers.Remove(c.place)
	}
	g.known = slices.DeleteFunc(g.known, func(other *client) bool { return other == c })
	c.place, c.known = nil, false
}
