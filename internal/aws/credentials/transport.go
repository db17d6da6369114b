package credentials

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/api"
)

// idleLife lets the calls of one chain share a connection, and no call that
// follows a wait, such as for an MFA code, in which it may have gone silent.
const idleLife = 2 * time.Second

// A lazyTransport reads its CA bundle at the first request, because that takes
// longer than all the rest of making a token.
type lazyTransport struct {
	caBundle string
	// keepAlive lets calls share a connection. A server's calls do not: they are
	// few, and a kept connection can go silent, as after a NAT failover, and then
	// stall every call that is sent on it.
	keepAlive bool
	made      atomic.Pointer[http.Transport]
}

func (t *lazyTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.made.Load() == nil {
		transport, err := api.NewTransport(t.caBundle)
		if err != nil {
			return nil, err
		}
		transport.DisableKeepAlives = !t.keepAlive
		transport.IdleConnTimeout = idleLife
		t.made.CompareAndSwap(nil, transport)
	}
	return t.made.Load().RoundTrip(req)
}

// Close drops the idle connections of the transport that the session made.
func (s *Session) Close() {
	if t, ok := s.transport.(*lazyTransport); ok && t.made.Load() != nil {
		t.made.Load().CloseIdleConnections()
	}
}
