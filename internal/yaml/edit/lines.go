package edit

import "strings"

// insertLines puts lines at the start of a line or at the end of text. A text
// without a final line break stays so, which lets cut undo the insertion.
func insertLines(text string, at int, lines string) string {
	if lineStart(text, at) == at {
		lines += "\n"
	} else {
		lines = "\n" + lines
	}
	return text[:at] + withLineBreaksOf(text, lines) + text[at:]
}

func withoutLineBreak(text string) string {
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
}

// withLineBreaksOf returns lines with CRLF, if text has that.
func withLineBreaksOf(text, lines string) string {
	if strings.Contains(text, "\r\n") {
		return strings.ReplaceAll(lines, "\n", "\r\n")
	}
	return lines
}

func lineStart(text string, at int) int { return strings.LastIndexAny(text[:at], "\r\n") + 1 }

func lineEnd(text string, at int) int {
	if i := strings.IndexAny(text[at:], "\r\n"); i >= 0 {
		return at + i
	}
	return len(text)
}

// nextLine returns the start of the next line, or the end of text.
func nextLine(text string, at int) int {
	at = lineEnd(text, at)
	if strings.HasPrefix(text[at:], "\r\n") {
		return at + 2
	}
	return min(at+1, len(text))
}

// indentOf returns what comes before at on its line, and whether that is blank.
func indentOf(text string, at int) (indent string, blank bool) {
	indent = text[lineStart(text, at):at]
	return indent, strings.Trim(indent, " \t") == ""
}

// endsLine reports whether only blanks and a comment follow on the line.
func endsLine(text string, at int) bool {
	at = afterBlanks(text, at)
	return at == len(text) || strings.IndexByte("#\r\n", text[at]) >= 0
}

// startsLine reports whether only blanks come before at on its line.
func startsLine(text string, at int) bool {
	before := strings.TrimRight(text[:at], " \t")
	return before == "" || before != withoutLineBreak(before)
}

func afterBlanks(text string, at int) int { return len(text) - len(strings.TrimLeft(text[at:], " \t")) }

// nextToken skips white space and comments.
func nextToken(text string, at int) int {
	for at < len(text) && (text[at] <= ' ' || text[at] == '#') {
		if text[at] == '#' {
			at = lineEnd(text, at)
		} else {
			at++
		}
	}
	return at
}
