//go:build linux

package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
)

// A unit says how to print a figure.
type unit struct {
	format string
	size   float64
}

var (
	number       = unit{format: "%.0f", size: 1}
	ratio        = unit{format: "%.3f", size: 1}
	mebibytes    = unit{format: "%.1f MiB", size: 1 << 20}
	seconds      = unit{format: "%.2f s", size: 1}
	milliseconds = unit{format: "%.1f ms", size: 1e-3}
	microseconds = unit{format: "%.0f µs", size: 1e-6}
)

func (u unit) text(value float64) string { return fmt.Sprintf(u.format, value/u.size) }

// print writes the picked rows as docs/performance.md has them, and returns
// an error for each that is past its limit.
func (b *bench) print(out io.Writer, tables []table, opts options) (misses []error) {
	for _, t := range tables {
		var lines strings.Builder
		for _, r := range t.rows {
			if !slices.Contains(opts.groups, r.group) {
				continue
			}
			cells, miss := b.cells(r)
			lines.WriteString(markdownLine(cells))
			if miss != nil {
				misses = append(misses, miss)
			}
		}
		if lines.Len() > 0 {
			rule := "|---|" + strings.Repeat("--:|", len(t.headings)-1)
			fmt.Fprintf(out, "%s%s\n%s\n", markdownLine(t.headings), rule, &lines)
		}
	}
	fmt.Fprintf(out, "Medians of up to %d rounds on %s.\n", opts.rounds, machine())
	return misses
}

func markdownLine(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// cells gives a row's texts, and an error if it is past its limit.
func (b *bench) cells(r row) (cells []string, miss error) {
	cells = []string{r.title, b.cell(r, r.measured)}
	value, hasValue := b.result(r.measured, r.figure)
	if r.base.workload == nil {
		if hasValue {
			miss = r.judge(value, r.unit)
		}
		return cells, miss
	}

	base, hasBase := b.result(r.base, r.figure)
	ratioText := ""
	if hasValue && hasBase {
		miss = r.judge(value/base, ratio)
		if base != 0 {
			ratioText = ratio.text(value / base)
		}
	}
	return append(cells, b.cell(r, r.base), ratioText), miss
}

func (b *bench) cell(r row, t turn) string {
	if b.failed[t] {
		return "failed"
	}
	value, hasValue := b.result(t, r.figure)
	if !hasValue {
		return ""
	}
	return r.unit.text(value)
}

// judge holds a value to the row's limits. NaN is within none.
func (r row) judge(value float64, u unit) error {
	if r.atMost != 0 && !(value <= r.atMost) {
		return fmt.Errorf("%s (-rows %s): %s is over the limit of %s",
			r.title, r.group, u.text(value), u.text(r.atMost))
	}
	if r.atLeast != 0 && !(value >= r.atLeast) {
		return fmt.Errorf("%s (-rows %s): %s is under the limit of %s",
			r.title, r.group, u.text(value), u.text(r.atLeast))
	}
	return nil
}

func machine() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // not every CPU has a name there
	_, rest, _ := strings.Cut(string(info), "model name\t:")
	model, _, _ := strings.Cut(rest, "\n")
	return fmt.Sprintf("%d%s cores, %s/%s, %s",
		runtime.NumCPU(), model, runtime.GOOS, runtime.GOARCH, runtime.Version())
}
