package cli

import (
	"context"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
)

func helpCommand() command {
	return command{
		name:    "help",
		args:    "[COMMAND]",
		summary: "Show help for a command",
		example: "help token",
		setup: func(a *app, _ *flags) action {
			return func(context.Context) error { return a.help(a.args) }
		},
	}
}

// help describes the command that words name, or lists those that start so.
func (a *app) help(words []string) error {
	topic := strings.Join(words, " ")
	var rows [][]string
	var names []string
	for _, cmd := range commands() {
		if cmd.name == topic {
			a.describe(cmd)
			return nil
		}
		if topic == "" || strings.HasPrefix(cmd.name, topic+" ") {
			rows = append(rows, []string{"  " + cmd.name, cmd.summary})
		}
		names = append(names, cmd.name)
	}
	if len(rows) == 0 {
		// The error repeats only the words that could be a command's name. Later
		// ones may be the values of flags, such as a token.
		if !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, words[0]+" ") }) {
			words = words[:1]
		}
		topic = strings.Join(words[:min(len(words), 2)], " ")
		return usageError("", fmt.Errorf("unknown command %.40q%s", topic, suggest(topic, names)))
	}
	fmt.Fprint(a.stdout, "Log in to Kubernetes with AWS IAM credentials.\n\n")
	fmt.Fprintf(a.stdout, "Usage:\n  %s COMMAND [flags]\n\nCommands:\n", program)
	printTable(a.stdout, rows)
	printFlags(a.stdout, "Global flags", a.newFlags().list)
	fmt.Fprintf(a.stdout, "\nRun '%s COMMAND --help' for a command's flags and an example.\n", program)
	return nil
}

func (a *app) describe(cmd command) {
	f := a.newFlags()
	cmd.setup(a, f)
	usage := strings.TrimSpace(cmd.name + " [flags] " + cmd.args)
	fmt.Fprintf(a.stdout, "%s.\n\nUsage:\n  %s %s\n\nExample:\n", cmd.summary, program, usage)
	for line := range strings.SplitSeq(cmd.example, "\n") {
		fmt.Fprintf(a.stdout, "  %s %s\n", program, line)
	}
	printFlags(a.stdout, "Flags", f.list[f.global:])
	printFlags(a.stdout, "Global flags", f.list[:f.global])
}

func printFlags(w io.Writer, title string, options []option) {
	if len(options) == 0 {
		return
	}
	var rows [][]string
	for _, o := range options {
		value, usage := flag.UnquoteUsage(o.Flag)
		if strings.Contains(value, "|") {
			value = "WORD"
			usage = strings.ReplaceAll(usage, "|", ", ")
		}
		short := "    "
		if o.short != "" {
			short = "-" + o.short + ", "
		}
		if o.DefValue != "" && o.DefValue != "false" {
			usage += " (default " + o.DefValue + ")"
		}
		rows = append(rows, []string{"  " + short + "--" + o.Name + " " + value, usage})
	}
	fmt.Fprintf(w, "\n%s:\n", title)
	printTable(w, rows)
}
