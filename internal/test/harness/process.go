package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// Patience is how long anything may take. It is generous, because it is only
// reached by a failure or on a machine under load.
const Patience = time.Minute

// A Command is a program to run.
type Command struct {
	// Path is the program. Empty means Binary.
	Path string
	Args []string
	// Env is the whole environment, usually from awstest. It is required, so
	// that no program finds real credentials or a real AWS by accident.
	Env   []string
	Dir   string
	Stdin string
	// Stderr, if set, is where Start sends stderr in place of the log file.
	Stderr *os.File
	// Timeout limits Run. Zero means Patience.
	Timeout time.Duration
}

// A Result is what a finished program left.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit code %d\nstdout: %s\nstderr: %s", r.Code, r.Stdout, r.Stderr)
}

// Run runs the command to its end. An exit code other than 0 is no error.
func (c Command) Run() (Result, error) {
	timeout := cmp.Or(c.Timeout, Patience)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	cmd, err := c.prepare(ctx)
	if err != nil {
		return Result{}, err
	}
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err = cmd.Run()
	result := Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
	if ctx.Err() != nil {
		return result, fmt.Errorf("%s did not finish in %v: %v", cmd.Path, timeout, result)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = nil
	}
	return result, err
}

func (c Command) prepare(ctx context.Context) (cmd *exec.Cmd, err error) {
	if c.Env == nil {
		return nil, errors.New("harness: the command has no Env; take one from awstest")
	}
	if c.Path == "" {
		c.Path, err = Binary()
		if err != nil {
			return nil, err
		}
	}
	cmd = exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Env = c.Env
	cmd.Dir = c.Dir
	cmd.SysProcAttr = dieWithParent()
	cmd.WaitDelay = 10 * time.Second // a grandchild can hold the pipes open
	if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}
	return cmd, nil
}

// A Process is a program running in the background.
type Process struct {
	cmd     *exec.Cmd
	logFile string
	done    chan struct{}
}

// Start starts the command with its stdout and stderr in a new logFile.
func (c Command) Start(logFile string) (*Process, error) {
	cmd, err := c.prepare(context.Background())
	if err != nil {
		return nil, err
	}
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, cmp.Or(c.Stderr, log)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, logFile: logFile, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		cmd.Wait() // the outcome is in cmd.ProcessState
	}()
	return p, nil
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end, and kills it after Patience.
func (p *Process) Wait() *os.ProcessState {
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.cmd.Process.Kill()
		<-p.done
	}
	return p.cmd.ProcessState
}

// Stop sends SIGTERM and waits. It may be called again.
func (p *Process) Stop() *os.ProcessState {
	err := p.Signal(syscall.SIGTERM)
	if err != nil {
		p.cmd.Process.Kill() // Windows has no SIGTERM
	}
	return p.Wait()
}

// Log returns the output so far.
func (p *Process) Log() string {
	data, err := os.ReadFile(p.logFile)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// WaitLog waits until the output holds text.
func (p *Process) WaitLog(text string) error {
	return Poll(Patience, func() error {
		if log := p.Log(); !strings.Contains(log, text) {
			return fmt.Errorf("no %q in the log:\n%s", text, log)
		}
		return nil
	})
}

// Poll calls try until it returns nil, and after timeout returns its last error.
func Poll(timeout time.Duration, try func() error) error {
	deadline := time.Now().Add(timeout)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", timeout, err)
		}
		time.Sleep(pause)
	}
}
