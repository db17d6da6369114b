package cli

import (
	"cmp"
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
)

// flags reads a command line as GNU programs do. A flag's default is the value
// that its variable has when it is declared. In a usage text, backquotes mark
// the name of the value; a name such as `json|yaml` is offered by completion.
type flags struct {
	set    flag.FlagSet
	list   []option // in the order of help
	global int      // the first so many of list are those that all commands have

	given      []assignment
	positional []string
	help       bool
	pending    *option // the last flag, if it still lacks its value
	err        error   // the first mistake in the command line
}

type option struct {
	*flag.Flag
	short string
}

type assignment struct {
	option
	value string
}

func (f *flags) declared(name, short string) {
	f.list = append(f.list, option{Flag: f.set.Lookup(name), short: short})
}

func (f *flags) Var(v flag.Value, name, short, usage string) {
	f.set.Var(v, name, usage)
	f.declared(name, short)
}

func (f *flags) String(p *string, name, short, usage string) {
	f.set.StringVar(p, name, *p, usage)
	f.declared(name, short)
}

func (f *flags) Bool(p *bool, name, short, usage string) {
	f.set.BoolVar(p, name, *p, usage)
	f.declared(name, short)
}

func (f *flags) Int(p *int, name, short, usage string) {
	f.set.IntVar(p, name, *p, usage)
	f.declared(name, short)
}

// List declares a flag that takes commas and may repeat.
func (f *flags) List(p *[]string, name, short, usage string) {
	f.Var(&listValue{to: p}, name, short, usage)
}

// Given reports whether the command line has the flag.
func (f *flags) Given(name string) bool {
	return slices.ContainsFunc(f.given, func(a assignment) bool { return a.Name == name })
}

// parse sets the flags. It reads on past an error, so that the command and
// --help are still found.
func (f *flags) parse(args []string) {
	for i, arg := range args {
		switch {
		case f.pending != nil:
			f.assign(*f.pending, arg)
			f.pending = nil
		case arg == "--":
			f.positional = append(f.positional, args[i+1:]...)
			return
		case strings.HasPrefix(arg, "--"):
			name, value, hasValue := strings.Cut(arg[2:], "=")
			f.take("--"+name, value, hasValue)
		case strings.HasPrefix(arg, "-") && arg != "-":
			f.shorts(arg[1:])
		default:
			f.positional = append(f.positional, arg)
		}
	}
	if f.pending != nil {
		f.fail(fmt.Errorf("--%s needs a value", f.pending.Name))
	}
}

// shorts reads short flags that share one dash: -sojson is -s and -o json.
func (f *flags) shorts(bundle string) {
	for i := range len(bundle) {
		spelling, rest := "-"+bundle[i:i+1], bundle[i+1:]
		value, hasValue := strings.CutPrefix(rest, "=")
		o := f.lookup(spelling)
		if o == nil || hasValue || !o.isBool() {
			f.take(spelling, value, rest != "")
			return
		}
		f.take(spelling, "", false)
	}
}

// take handles one flag. If it needs a value and has none, the next argument is that.
func (f *flags) take(spelling, value string, hasValue bool) {
	o := f.lookup(spelling)
	switch {
	case o == nil:
		hint := ""
		if len(spelling) > len("-x") {
			hint = suggest(spelling, f.names())
		}
		f.fail(fmt.Errorf("unknown flag %q%s", spelling, hint))
	case hasValue:
		f.assign(*o, value)
	case o.isBool():
		f.assign(*o, "true")
	default:
		f.pending = o
	}
}

func (f *flags) assign(o option, value string) {
	f.given = append(f.given, assignment{option: o, value: value})
	err := o.Value.Set(value)
	if err == nil {
		return
	}
	// Package flag's own values say only "parse error". Of those that we use,
	// only booleans and numbers can fail.
	_, fromPackageFlag := o.Value.(flag.Getter)
	if o.isBool() {
		err = errors.New("write true or false")
	} else if fromPackageFlag {
		err = errors.New("write a whole number")
	}
	f.fail(fmt.Errorf("invalid value %q for --%s: %w", value, o.Name, err))
}

// reapply sets the given flags again, over what the config file has set since.
func (f *flags) reapply() {
	for _, a := range f.given {
		if list, ok := a.Value.(*listValue); ok {
			list.started = false
		}
	}
	for _, a := range f.given {
		_ = a.Value.Set(a.value) // parse has checked it
	}
}

func (f *flags) fail(err error) { f.err = cmp.Or(f.err, err) }

func (f *flags) lookup(spelling string) *option {
	for i, o := range f.list {
		if spelling == "--"+o.Name || o.short != "" && spelling == "-"+o.short {
			return &f.list[i]
		}
	}
	return nil
}

func (f *flags) names() []string {
	var names []string
	for _, o := range f.list {
		names = append(names, "--"+o.Name)
	}
	return names
}

func (o option) isBool() bool {
	_, ok := o.Value.(interface{ IsBoolFlag() bool })
	return ok
}

// A listValue replaces its default at the first use, and then grows. Items are
// read as CSV, so that one with a comma can be quoted.
type listValue struct {
	to      *[]string
	started bool
}

func (l *listValue) Set(s string) error {
	if !l.started {
		*l.to = nil
		l.started = true
	}
	records, err := csv.NewReader(strings.NewReader(s)).ReadAll()
	if err != nil || len(records) > 1 {
		return errors.New(`put an item that holds a comma, quote or line break in "quotes", ` +
			`and double the quotes in it`)
	}
	*l.to = append(*l.to, slices.Concat(records...)...)
	return nil
}

func (l *listValue) String() string { return strings.Join(*l.to, ",") }
