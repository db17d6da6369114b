package awstest

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"
)

// A Fault changes how requests are answered. Every fault that matches a request
// applies, in the order of injection, until one of them ends the request.
type Fault struct {
	// Service, Action and Host pick the requests. Empty matches all.
	Service, Action, Host string
	// Account picks them by the account of the keys that signed. Empty matches all.
	Account string
	// After is how many matching requests pass untouched first.
	After int
	// Times is how many requests it then applies to. Zero means until cleared.
	Times int

	// Latency delays the answer.
	Latency time.Duration
	// Stall holds the request until the client gives up or the fault is cleared.
	Stall bool
	// Skew puts the service's clock ahead, for its checks and its Date header.
	Skew time.Duration

	// Drop ends the request by closing the connection.
	Drop bool
	// Throttle ends the request with the service's own throttling error.
	Throttle bool
	// Redirect ends the request with this Location, and Status or else 302.
	Redirect string
	// Body, unless nil, ends the request with these bytes, Header, and Status
	// or else 200.
	Body   []byte
	Header http.Header
	// Status or Code alone ends the request with an error in the service's
	// format. They default to 400 and InternalFailure.
	Status        int
	Code, Message string
}

type activeFault struct {
	Fault
	seen    int
	cleared chan struct{}
}

// Inject puts a fault in force and returns a function that clears it.
func (a *AWS) Inject(f Fault) (clear func()) {
	active := &activeFault{Fault: f, cleared: make(chan struct{})}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.faults = append(a.faults, active)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if i := slices.Index(a.faults, active); i >= 0 {
			a.faults = slices.Delete(a.faults, i, i+1)
			close(active.cleared)
		}
	}
}

// ClearFaults clears every fault. Stalled requests go on to their answers.
func (a *AWS) ClearFaults() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, f := range a.faults {
		close(f.cleared)
	}
	a.faults = nil
}

func (a *AWS) faultsFor(c *call) []*activeFault {
	a.mu.Lock()
	defer a.mu.Unlock()
	var due []*activeFault
	for _, f := range a.faults {
		if cmp.Or(f.Service, c.Service) != c.Service || cmp.Or(f.Action, c.Action) != c.Action ||
			f.Host != "" && f.Host != c.Host && f.Host != hostname(c.Host) {
			continue
		}
		if f.Account != "" && f.Account != a.keys[c.AccessKeyID].Account {
			continue
		}
		f.seen++
		if f.seen <= f.After || f.Times > 0 && f.seen > f.After+f.Times {
			continue
		}
		due = append(due, f)
		if f.endsRequest() {
			break
		}
	}
	return due
}

func (f *Fault) endsRequest() bool {
	return f.Drop || f.Throttle || f.Redirect != "" || f.Body != nil || f.Status != 0 || f.Code != ""
}

// applyFaults sets the call's clock. It returns the zero reply if the service
// is to answer.
func (a *AWS) applyFaults(ctx context.Context, c *call) (rep reply, err error) {
	var skew time.Duration
	for _, f := range a.faultsFor(c) {
		skew += f.Skew
		if f.Latency > 0 {
			select {
			case <-time.After(f.Latency):
			case <-ctx.Done():
				return reply{}, ctx.Err()
			}
		}
		if f.Stall {
			select {
			case <-f.cleared:
			case <-ctx.Done():
				return reply{}, ctx.Err()
			}
		}
		switch {
		case f.Drop:
			return reply{}, io.EOF
		case f.Throttle && (c.Service == STS || c.Service == IAM):
			rep = c.refuse(400, "Throttling", "Rate exceeded")
		case f.Throttle && c.Service == EC2:
			rep = c.refuse(503, "RequestLimitExceeded", "Request limit exceeded.")
		case f.Throttle:
			rep = c.refuse(429, "TooManyRequestsException", "Rate exceeded")
		case f.Redirect != "":
			rep = reply{status: cmp.Or(f.Status, 302), header: http.Header{"Location": {f.Redirect}}}
		case f.Body != nil:
			rep = reply{status: cmp.Or(f.Status, 200), header: http.Header{}, body: f.Body}
			maps.Copy(rep.header, f.Header)
		case f.endsRequest():
			rep = c.refuse(cmp.Or(f.Status, 400), cmp.Or(f.Code, "InternalFailure"),
				cmp.Or(f.Message, "The request failed."))
		}
	}
	c.now = time.Now().Add(skew)
	return rep, nil
}
