package sharedfile

import (
	"strings"
	"unicode"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/ascii"
)

// parse reads INI text. At each header it asks open for the section to fill,
// which is nil for one to pass over.
func (f *Files) parse(path, contents string, open func(header string, line int) Section) {
	var (
		current   Section
		inSection bool
		key       string          // the last key that is not nested
		keyIndent int             // and how far it is indented
		value     strings.Builder // and its value so far
		number    int
	)
	contents = strings.ReplaceAll(contents, "\r\n", "\n")
	contents = strings.ReplaceAll(contents, "\r", "\n")
	for line := range strings.Lines(contents) {
		number++
		// Pasting text and joining files leave invisible characters behind. One
		// before a header would give that section's keys to the section above.
		line = strings.TrimLeftFunc(line, isInvisible)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		nested := key != "" && indent > keyIndent
		header, isHeader := cutHeader(line)
		name, rest, isProperty := cutProperty(line)
		// As in the SDK, nested properties and continued values keep their comments.
		if !nested || value.Len() > 0 && isProperty {
			name, rest, isProperty = cutProperty(cutComment(line))
		}
		switch {
		case isHeader:
			current = open(header, number)
			inSection = true
			key = ""
		case line[0] == '[' && !nested:
			// What follows was not meant for the section above.
			f.note("%s:%d: this header is malformed, so its section is ignored", path, number)
			current = nil
			inSection = true
			key = ""
		case !inSection:
			f.note("%s:%d: this line is above the first header, so it is ignored", path, number)
		case current == nil:
			// The section is passed over.
		case isProperty && nested && value.Len() == 0:
			current[key+"."+name] = rest
		case isProperty:
			key, keyIndent = name, indent
			value.Reset()
			value.WriteString(rest)
			current[key] = rest
		case nested:
			if value.Len() > 0 {
				value.WriteByte('\n')
			}
			value.WriteString(line)
			current[key] = value.String()
		default:
			f.note("%s:%d: this line is not KEY = VALUE, so it is ignored", path, number)
		}
	}
}

func isInvisible(r rune) bool { return unicode.Is(unicode.Cf, r) }

// cutHeader returns what stands between the brackets of a section's header.
func cutHeader(line string) (header string, ok bool) {
	if line[0] != '[' {
		return "", false
	}
	for i := range len(line) {
		if line[i] == ']' {
			if rest := strings.TrimLeft(line[i+1:], " \t"); rest == "" || rest[0] == '#' || rest[0] == ';' {
				return strings.TrimSpace(line[1:i]), true
			}
		}
	}
	return "", false
}

func cutProperty(line string) (key, value string, ok bool) {
	i := strings.IndexAny(line, "=:")
	if i <= 0 {
		return "", "", false
	}
	return ascii.Lower(strings.TrimSpace(line[:i])), strings.TrimSpace(line[i+1:]), true
}

// cutComment drops a # or ; that follows white space, and all after it.
func cutComment(line string) string {
	for i := 1; i < len(line); i++ {
		if (line[i] == '#' || line[i] == ';') && (line[i-1] == ' ' || line[i-1] == '\t') {
			return line[:i]
		}
	}
	return line
}
