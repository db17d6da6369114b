// Package subprocess runs the programs that print credentials: a profile's
// credential_process and a kubeconfig's exec plugin.
package subprocess

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	// maxOutput is far more than any credential needs.
	maxOutput = 1 << 20
	// pipeWait is how long we go on reading after the program has ended. An
	// agent that it started may keep its output open for good.
	pipeWait = time.Second
)

// A Command is a program to run. Its standard error is ours, so that the user
// sees its prompts and complaints.
type Command struct {
	Path        string // looked up in PATH if it is a bare name
	Args        []string
	Env         []string      // NAME=VALUE entries, added to our own environment
	Stdin       bool          // let it read our standard input
	Timeout     time.Duration // 0 means none
	InstallHint string        // added to the error if it cannot be started
	SysProcAttr *syscall.SysProcAttr
}

// Output runs c and returns what it printed. It kills the program when ctx
// ends, the time is up, or it prints too much. Errors quote neither the
// arguments nor the output, as both may hold secrets.
func (c Command) Output(ctx context.Context) ([]byte, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if c.Timeout > 0 {
		timer := time.AfterFunc(c.Timeout, func() {
			stop(fmt.Errorf("it did not finish within %g seconds", c.Timeout.Seconds()))
		})
		defer timer.Stop()
	}

	output := limitedOutput{stop: stop}
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Env = append(os.Environ(), c.Env...)
	cmd.SysProcAttr = c.SysProcAttr
	cmd.Stdout = &output
	cmd.Stderr = os.Stderr
	cmd.WaitDelay = pipeWait
	if c.Stdin {
		cmd.Stdin = os.Stdin
	}

	err := cmd.Run()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case cmd.Process == nil && c.InstallHint != "":
		return nil, fmt.Errorf("%w; %s", err, c.InstallHint)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, err
	}
	return output.data, nil
}

// limitedOutput collects a program's output, and calls stop if there is too much.
type limitedOutput struct {
	data []byte
	stop context.CancelCauseFunc
}

func (o *limitedOutput) Write(p []byte) (int, error) {
	if len(o.data)+len(p) > maxOutput {
		err := fmt.Errorf("its output is over the limit of %d MiB", maxOutput>>20)
		o.stop(err)
		return 0, err
	}
	o.data = append(o.data, p...)
	return len(p), nil
}
