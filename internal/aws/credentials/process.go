package credentials

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/ascii"
)

const processTimeout = time.Minute

// process runs a profile's credential_process. Errors quote neither the
// command nor its output, as both may hold secrets.
func (s *Session) process(p profile) *hop {
	name := "the credential_process of " + p.String()
	return s.remote(source{
		name:  name,
		key:   func() string { return digest(append(processInputs(p.command()), "process", p.digest())...) },
		fetch: named(name, func(ctx context.Context) (grant, error) { return runProcess(ctx, p.command()) }),
	})
}

// processInputs lists what, beside its text, may decide whose keys a command
// prints. Taking every variable, or always the working directory, would ask
// for MFA again in each new shell.
func processInputs(command string) []string {
	var inputs []string
	folded := ascii.Lower(command) // Windows ignores the case of names
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(ascii.Lower(entry), "=")
		if strings.HasPrefix(name, "aws_") || namesVariable(folded, name) {
			inputs = append(inputs, entry)
		}
	}
	slices.Sort(inputs)

	var dir string
	if namesRelativePath(command) {
		dir, _ = os.Getwd()
	}
	return append(inputs, dir, inHome())
}

func namesVariable(command, name string) bool {
	return name != "" && (strings.Contains(command, "$"+name) ||
		strings.Contains(command, "${"+name) ||
		strings.Contains(command, "%"+name+"%"))
}

// namesRelativePath reports whether a command holds ./, or has a word or a
// quoted phrase that is a file in the working directory.
func namesRelativePath(command string) bool {
	if strings.Contains(command, "./") || strings.Contains(command, `.\`) {
		return true
	}
	splitAt := func(marks string) []string {
		return strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(marks, r) })
	}
	for _, word := range append(splitAt(`"'`), splitAt("\"' \t\n=<;|&()")...) {
		if _, err := os.Lstat(word); err == nil && !filepath.IsAbs(word) {
			return true
		}
	}
	return false
}

// command drops the quotes around a whole command line, as the SDK does, but
// not those around the path of a program, which the CLI needs.
func (p profile) command() string {
	raw, unquoted := p.Section["credential_process"], p.Get("credential_process")
	if raw != unquoted {
		program, _, _ := strings.Cut(raw[1:], raw[:1])
		if raw[0] == '"' {
			program = expandVariables(program)
		}
		if _, err := exec.LookPath(program); err == nil {
			return raw
		}
	}
	return unquoted
}

func runProcess(ctx context.Context, command string) (grant, error) {
	shell := shellCommand(command)
	shell.Stdin = true // it may prompt
	shell.Timeout = processTimeout
	output, err := shell.Output(ctx)
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return grant{}, fmt.Errorf("%w; run the command yourself to see why", err)
	}
	if err != nil {
		return grant{}, err
	}
	var reply struct {
		Version int
		jsonKeys
		Expiration timestamp
	}
	err = decodeJSON("its output", output, &reply)
	if err != nil {
		return grant{}, fmt.Errorf("%w; run the command yourself to see it", err)
	}
	if reply.Version != 1 {
		return grant{}, errors.New(`its output must have "Version": 1`)
	}
	return grant{Credentials: reply.until(reply.Expiration.time)}, nil
}
