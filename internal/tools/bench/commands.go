//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
)

// A command is one run of the program, and how it must end.
type command struct {
	args   []string
	code   int
	prints string // a part of its stdout
}

// run measures a command from its start to its exit. No other child may end meanwhile.
func (t *trial) run(c command) (sample, error) {
	before := childrenCPU()
	start := time.Now()
	result, err := harness.Command{Path: t.path, Args: c.args, Env: t.env, Dir: t.dir}.Run()
	took := time.Since(start)
	if err != nil {
		return nil, err
	}
	if result.Code != c.code || !strings.Contains(result.Stdout, c.prints) {
		return nil, fmt.Errorf("want exit code %d and %q, got %.2000v", c.code, c.prints, result)
	}
	return sample{elapsed: took.Seconds(), cpu: childrenCPU() - before}, nil
}

// childrenCPU returns the user and system time of the child processes that have ended.
func childrenCPU() (seconds float64) {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage) // it fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// validatePatterns validates a config file with count patterns that start with *.
type validatePatterns struct{ count int }

func (w validatePatterns) measure(t *trial) (sample, error) {
	if err := t.write("config.yaml", configHead+"  mapRoles:\n"+repeat(w.count, patternRule)); err != nil {
		return nil, err
	}
	return t.run(command{args: []string{"validate", "--strict", "-c", "config.yaml"}})
}

// removeDuplicates removes a role that has count rules in an aws-auth manifest.
type removeDuplicates struct{ count int }

func (w removeDuplicates) measure(t *trial) (sample, error) {
	const file = "aws-auth.yaml"
	rule := func(role string) string { return "- rolearn: " + roleARN(role) + "\n  username: user\n" }
	if err := t.write(file, awsAuthManifest(rule("Kept")+strings.Repeat(rule("Removed"), w.count))); err != nil {
		return nil, err
	}
	args := []string{"remove", "role", "--rolearn", roleARN("Removed"), "-f", file, "--prompt=false"}
	result, err := t.run(command{args: args})
	if err != nil {
		return nil, err
	}
	left, err := os.ReadFile(filepath.Join(t.dir, file))
	if err == nil && string(left) != awsAuthManifest(rule("Kept")) {
		err = errors.New("the file does not hold the other rule alone")
	}
	return result, err
}
