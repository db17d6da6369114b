package text

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Printable quotes text that could forge a line or steer a terminal.
func Printable(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return s
	}
	return strconv.Quote(s)
}
