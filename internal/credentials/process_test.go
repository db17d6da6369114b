//go:build unix

package credentials

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestProcessEndsWithItsCaller(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := runProcess(ctx, "exec sleep 600"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

// The agent ends at its first write after we have closed the pipe.
func TestProcessMayLeaveAnAgentOnItsOutput(t *testing.T) {
	const command = `echo '{"Version":1,"AccessKeyId":"AKIA1","SecretAccessKey":"s"}'; (while sleep 1 && echo; do :; done) 2>/dev/null &`
	if g, err := runProcess(t.Context(), command); err != nil || g.AccessKeyID != "AKIA1" {
		t.Errorf("got %v, %v", g, err)
	}
}
