package document

import (
	"slices"
	"unicode"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

// OddCharacters warns of each kind of character in a value that a word processor
// or a web page puts in, and that the eye takes for another or for none.
func (d *Document) OddCharacters(n *yaml.Node) {
	var reported []rune
	for _, c := range n.Text() {
		if c <= unicode.MaxASCII {
			continue
		}
		name := oddCharacter(c)
		if name == "" || slices.Contains(reported, c) {
			continue
		}
		reported = append(reported, c)
		d.Report(n, Advice, "this value holds %s (%U), which counts as a part of it; type the value again", name, c)
	}
}

// oddCharacter gives the name of such a character, and "" for any other beyond ASCII.
func oddCharacter(c rune) string {
	switch c {
	case '\u2018':
		return "a typographic quote, the left single quotation mark"
	case '\u2019':
		return "a typographic quote, the right single quotation mark"
	case '\u201C':
		return "a typographic quote, the left double quotation mark"
	case '\u201D':
		return "a typographic quote, the right double quotation mark"
	case '\u00A0':
		return "a no-break space"
	case '\u202F':
		return "a narrow no-break space"
	case '\u200B':
		return "a zero-width space"
	case '\u200C':
		return "a zero-width non-joiner"
	case '\u200D':
		return "a zero-width joiner"
	case '\u2060':
		return "a zero-width word joiner"
	case '\uFEFF':
		return "a zero-width no-break space, or byte-order mark"
	case '\u00AD':
		return "a soft hyphen"
	case '\u2013':
		return "an en dash"
	case '\u2014':
		return "an em dash"
	case '\u2010', '\u2011', '\u2212':
		return "a typographic hyphen"
	case '\uFF1A':
		return "a full-width colon"
	}
	switch {
	case unicode.Is(unicode.Quotation_Mark, c):
		return "a typographic quote"
	case unicode.IsSpace(c):
		return "a typographic space"
	case unicode.Is(unicode.Cf, c):
		return "an invisible formatting character"
	}
	return ""
}
