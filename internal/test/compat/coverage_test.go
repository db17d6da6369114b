//go:build e2e

package compat

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/test/harness"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

// inputs gives the command line, the config file and the verdict of every case.
func inputs() (lines [][]string, configs []string, verdicts []verdict) {
	for _, table := range commandTables {
		for _, c := range table.cases {
			lines = append(lines, words(c.line))
			configs = append(configs, c.with.config)
			verdicts = append(verdicts, c.verdict)
		}
	}
	for _, c := range serverCases() {
		config, args := c.in.commandLine()
		// The harness passes these three flags to every server.
		args = append(args, "server", "--port", "--state-dir", "--generate-kubeconfig")
		lines = append(lines, args)
		configs = append(configs, config)
		verdicts = append(verdicts, c.verdict)
	}
	return lines, configs, verdicts
}

// TestCoverage takes the commands, flags, gates and backends from the original's
// help. It has no list of config keys, so those are ours.
func TestCoverage(t *testing.T) {
	lines, configs, _ := inputs()
	t.Logf("%d cases", len(lines))
	if len(lines) < 150 {
		t.Errorf("only %d cases", len(lines))
	}
	need := func(command []string, what string, spellings ...string) {
		for _, line := range lines {
			isCommand := !slices.ContainsFunc(command, func(word string) bool { return !slices.Contains(line, word) })
			for _, word := range line {
				parts := strings.FieldsFunc(word, func(c rune) bool { return strings.ContainsRune("=, ", c) })
				if isCommand &&
					slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(spellings, part) }) {
					return
				}
			}
		}
		t.Errorf("no case of %q has the %s %q", command, what, spellings)
	}
	found := map[string]int{}
	matches := func(what, pattern, text string) [][]string {
		all := regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
		found[what] += len(all)
		return all
	}
	for queue := [][]string{nil}; len(queue) > 0; queue = queue[1:] {
		command := queue[0]
		help := harness.Run(t, harness.Command{
			Path: peer,
			Args: append(slices.Clone(command), "--help"),
			Env:  []string{"HOME=" + t.TempDir()},
		}).Stdout
		help, _, _ = strings.Cut(help, "Global Flags:")
		commands, flags, _ := strings.Cut(help, "\nFlags:")
		_, commands, _ = strings.Cut(commands, "Available Commands:")
		for _, m := range matches("command", `(?m)^  (\w+) `, commands) {
			need(command, "command", m[1])
			queue = append(queue, append(slices.Clone(command), m[1]))
		}
		for _, m := range matches("flag", `(?m)^  (?:(-\w), |    )(--[\w-]+)`, flags) {
			if m[2] != "--help" || command == nil {
				need(command, "flag", m[2])
				if m[1] != "" {
					need(command, "flag", m[1])
				}
			}
		}
		for _, m := range matches("gate", `(\w+)=true\|false`, flags) {
			need(nil, "gate", m[1])
		}
		for _, m := range matches("backend", `list of: (\S+)`, flags) {
			for backend := range strings.SplitSeq(m[1], ",") {
				need(command, "backend", backend)
			}
		}
	}
	for what, count := range found {
		if count == 0 {
			t.Errorf("the original's help names no %s", what)
		}
	}
	for _, key := range document.ConfigKeys {
		if !slices.ContainsFunc(configs, func(config string) bool {
			settings, _ := new(document.Document).Settings(document.WholeFile([]byte(config)))
			return settings[key] != nil
		}) {
			t.Errorf("no case sets the key %s", key)
		}
	}
}

func TestDifferencesAreListed(t *testing.T) {
	page, err := os.ReadFile("../../../docs/migration.md")
	if err != nil {
		t.Fatal(err)
	}
	_, _, verdicts := inputs()
	for _, v := range verdicts {
		if v.difference != "" && !strings.Contains(string(page), "\n| "+v.difference+" |") {
			t.Errorf("docs/migration.md has no row %q", v.difference)
		}
		if v.difference != "" && v.theirs == v.ours {
			t.Errorf("a case of %q shows no difference", v.difference)
		}
	}
}
