package yaml

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/ascii"
)

// Quote returns s as a scalar on one line that any YAML 1.1 or 1.2 reader reads
// back as that string, in a block or a flow collection. It is plain where that
// is safe. Bytes that are not UTF-8 become U+FFFD.
func Quote(s string) string {
	switch ascii.Lower(s) {
	case "", "null", "true", "false", "yes", "no", "y", "n", "on", "off":
		return QuoteJSON(s)
	}
	// Numbers, dates and indicators all start with something other than a letter.
	for i, c := range []byte(ascii.Lower(s)) {
		letter := 'a' <= c && c <= 'z'
		if !letter && (i == 0 || strings.IndexByte("0123456789-_./:@+=", c) < 0) {
			return QuoteJSON(s)
		}
	}
	if strings.HasSuffix(s, ":") {
		return QuoteJSON(s)
	}
	return s
}

// QuoteJSON is like Quote, but always gives a string that is also valid JSON.
func QuoteJSON(s string) string {
	b := []byte{'"'}
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r <= 0xFFFF && !unicode.IsPrint(r): // beyond, JSON and YAML share no escape
			b = fmt.Appendf(b, `\u%04X`, r)
		default:
			b = append(b, string(r)...)
		}
	}
	return string(b) + `"`
}
