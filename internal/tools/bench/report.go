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

// A row is one line of the comparison.
type row struct {
	name, title string
	workload    workload
	figure      figure
	unit        unit
	limit       float64 // as a share of the original's; 0 if there is none
}

var (
	warmCache = tokenRuns{cachedRole: true}
	fewRules  = reviews{count: 2560, rules: 100}
	manyRules = reviews{count: 2560, rules: 10_000}
	nodeCrowd = nodes{count: 5000, crowd: 500}
)

var rows = []row{
	{"size", "Stripped binary", binarySize{}, fileSize, mebibytes, 0.27},
	{"token", "`token`, static keys", tokenRuns{}, elapsed, milliseconds, 0.20},
	{"cache", "`token --role --cache`, warm, STS taking 30 ms", warmCache, elapsed, milliseconds, 0.10},
	{"cache", "… calls to AWS in each run", warmCache, awsCalls, number, 0},
	{"reviews", "Server CPU per review, 100 rules", fewRules, reviewCPU, microseconds, 0.25},
	{"large", "Server CPU per review, 10,000 rules", manyRules, reviewCPU, microseconds, 0.25},
	{"reviews", "Median review time", fewRules, elapsed, milliseconds, 0.20},
	{"reviews", "Connections opened to STS", fewRules, stsConnections, number, 0.05},
	{"reviews", "Peak RSS, 100 rules", fewRules, peakRSS, mebibytes, 0.48},
	{"large", "Peak RSS, 10,000 rules", manyRules, peakRSS, mebibytes, 0.50},
	{"nodes", "Time for 5,000 nodes to join, 500 at a time, AWS taking 20 ms", nodeCrowd, elapsed, seconds, 0.25},
	{"nodes", "… nodes refused at their first try", nodeCrowd, refusedNodes, number, 0},
	{"nodes", "… calls to EC2", nodeCrowd, awsCalls, number, 0},
}

// These pick the tables that compare ours with itself.
const (
	scalingName = "scaling"
	verifyName  = "verify"
)

func rowNames() (names []string) {
	for _, r := range rows {
		if !slices.Contains(names, r.name) {
			names = append(names, r.name)
		}
	}
	return append(names, scalingName, verifyName)
}

// A unit says how to print a figure.
type unit struct {
	format string
	size   float64
}

var (
	number       = unit{"%.0f", 1}
	mebibytes    = unit{"%.1f MiB", 1 << 20}
	seconds      = unit{"%.2f s", 1}
	milliseconds = unit{"%.1f ms", 1e-3}
	microseconds = unit{"%.0f µs", 1e-6}
)

func (u unit) text(value float64) string { return fmt.Sprintf(u.format, value/u.size) }

// report measures first and prints last, so that no progress line breaks a table.
func (b *bench) report(out io.Writer, picked []string) error {
	var t tables
	chosen := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !slices.Contains(picked, r.name) })
	if len(chosen) > 0 {
		if err := b.comparison(&t, chosen); err != nil {
			return err
		}
	}
	if slices.Contains(picked, scalingName) {
		if err := b.scaling(&t); err != nil {
			return err
		}
	}
	if slices.Contains(picked, verifyName) {
		if err := b.verifying(&t); err != nil {
			return err
		}
	}
	fmt.Fprintf(out, "%s\nMedians of %d rounds on %s.\n", &t.text, b.rounds, machine())
	if t.missed != nil {
		return fmt.Errorf("over the limit: %s", strings.Join(t.missed, "; "))
	}
	return nil
}

func (b *bench) comparison(t *tables, rows []row) error {
	alone := len(b.subjects) == 1
	if alone {
		t.begin("Figure", "Ours")
	} else {
		t.begin("Figure", "Ours", "Original", "Ratio", "Limit", "Holds")
	}
	for _, r := range rows {
		samples, err := b.compare(r.workload)
		if err != nil {
			return err
		}
		if ours := r.figure.median(samples[0]); alone {
			t.line(r.title, r.unit.text(ours))
		} else {
			theirs := r.figure.median(samples[1])
			t.judge(r.title, r.unit.text(ours), r.unit.text(theirs), ours/theirs, r.limit)
		}
	}
	return nil
}

// scaling compares ours with itself, given ten times the rules.
func (b *bench) scaling(t *tables) error {
	// Equal costs measure a little apart, and a search would cost several times more.
	const noGrowth = 1.1
	// A large heap takes thousands of reviews to fill for the first time, and the
	// page faults of that would pass for a cost of each.
	const count = 10_240
	samples, err := b.interleave(turn{reviews{count, 10_000}, 0}, turn{reviews{count, 100_000}, 0})
	if err != nil {
		return err
	}
	t.begin("Figure", "10,000 rules", "100,000 rules", "Growth", "Limit", "Holds")
	grow := func(title string, f figure, u unit, limit float64) float64 {
		small, large := f.median(samples[0]), f.median(samples[1])
		t.judge(title, u.text(small), u.text(large), large/small, limit)
		return large / small
	}
	file := grow("Config file", fileSize, mebibytes, 0)
	grow("CPU to start and load it", startCPU, milliseconds, file)
	grow("Peak RSS", peakRSS, mebibytes, file)
	grow("Server CPU per review", reviewCPU, microseconds, noGrowth)
	return nil
}

// verifying compares ours with itself, with server.verifyNodes off and on.
func (b *bench) verifying(t *tables) error {
	verifiedCrowd := nodeCrowd
	verifiedCrowd.verified = true
	samples, err := b.interleave(turn{workload: nodeCrowd}, turn{workload: verifiedCrowd})
	if err != nil {
		return err
	}
	t.begin("Figure", "`verifyNodes` off", "On", "Ratio", "Limit", "Holds")
	compare := func(title string, f figure, u unit, limit float64) {
		off, on := f.median(samples[0]), f.median(samples[1])
		t.judge(title, u.text(off), u.text(on), on/off, limit)
	}
	compare("Time for 5,000 nodes to join", elapsed, seconds, 1.1)
	compare("… calls to EC2", awsCalls, number, 0)
	compare("… calls to IAM", iamCalls, number, 0)
	return nil
}

// tables collects Markdown, and the titles of the figures over their limits.
type tables struct {
	text   strings.Builder
	missed []string
}

func (t *tables) begin(headings ...string) {
	t.text.WriteString("\n")
	t.line(headings...)
	t.text.WriteString("|---|" + strings.Repeat("--:|", len(headings)-1) + "\n")
}

func (t *tables) line(cells ...string) {
	t.text.WriteString("| " + strings.Join(cells, " | ") + " |\n")
}

func (t *tables) judge(title, first, second string, ratio, limit float64) {
	if limit == 0 {
		t.line(title, first, second, "", "", "")
		return
	}
	holds := "yes"
	if !(ratio <= limit) { // NaN does not hold either
		holds, t.missed = "**no**", append(t.missed, title)
	}
	t.line(title, first, second, fmt.Sprintf("%.3f", ratio), fmt.Sprintf("%.2f", limit), holds)
}

func machine() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // not every CPU has a name there
	_, rest, _ := strings.Cut(string(info), "model name\t:")
	model, _, _ := strings.Cut(rest, "\n")
	return fmt.Sprintf("%d%s cores, %s/%s, %s",
		runtime.NumCPU(), model, runtime.GOOS, runtime.GOARCH, runtime.Version())
}
