package authedit

import (
	"fmt"
	"slices"
	"strings"
)

const contextLines = 3

// diff shows a change in one place, in the manner of diff -u.
func diff(key, before, after string) []string {
	a, b := lines(before), lines(after)
	head, tail := 0, 0
	for head < min(len(a), len(b)) && a[head] == b[head] {
		head++
	}
	for head+tail < min(len(a), len(b)) && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	out := []string{fmt.Sprintf("@@ aws-auth/%s:%d @@", key, head+1)}
	show := func(mark string, lines []string) {
		for _, line := range lines {
			out = append(out, mark+line)
		}
	}
	show(" ", a[max(0, head-contextLines):head])
	show("-", a[head:len(a)-tail])
	show("+", b[head:len(b)-tail])
	show(" ", a[len(a)-tail:][:min(tail, contextLines)])
	return out
}

func lines(text string) []string {
	all := slices.Collect(strings.Lines(text))
	for i := range all {
		all[i] = strings.TrimRight(all[i], "\r\n")
	}
	return all
}
