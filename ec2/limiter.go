package ec2

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A limiter is a token bucket that serves its callers in order.
type limiter struct {
	qps, burst float64

	mu      sync.Mutex
	tokens  float64 // below zero while callers wait
	updated time.Time
}

func newLimiter(qps float64, burst int) *limiter {
	if qps <= 0 {
		qps = defaultQPS
	}
	if burst <= 0 {
		burst = defaultBurst
	}
	return &limiter{qps: qps, burst: float64(burst), tokens: float64(burst), updated: time.Now()}
}

// wait takes a token. It fails at once if none comes before ctx's deadline.
func (l *limiter) wait(ctx context.Context) error {
	l.mu.Lock()
	now := time.Now()
	l.tokens, l.updated = min(l.burst, l.tokens+now.Sub(l.updated).Seconds()*l.qps), now
	seconds := max(0, (1-l.tokens)/l.qps)
	if deadline, ok := ctx.Deadline(); ok && seconds > max(0, deadline.Sub(now).Seconds()) {
		l.mu.Unlock()
		return errors.New("no request is allowed in time; raise the qps limit for DescribeInstances")
	}
	l.tokens--
	l.mu.Unlock()
	time.Sleep(time.Duration(seconds * float64(time.Second)))
	return nil
}
