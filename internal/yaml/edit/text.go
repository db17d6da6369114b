package edit

import (
	"slices"
	"strconv"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

// SetText changes a value that is a text of its own, as those of a ConfigMap
// are. A | block and a value in double quotes keep the lines that do not change.
// Any other value is written again in quotes, on one line.
func (f *File) SetText(path Path, value string) {
	if !f.mayChange(path, yaml.Scalar) {
		return
	}
	old := f.At(path)
	written := quoteText(value)
	switch {
	case old.Style == yaml.Literal:
		f.setBlock(path, value)
		return
	case old.Style == yaml.DoubleQuoted:
		written = requote(f.text[old.Start:old.End], old.Value, value)
	case old.Style == yaml.SingleQuoted && !strings.ContainsAny(value, "\r\n"):
		written = "'" + strings.ReplaceAll(value, "'", "''") + "'"
	case old.Style == yaml.Folded:
		// A block's text takes in the comment after its > and its last line break. Both stay.
		header := f.text[old.Start:lineEnd(f.text, int(old.Start))]
		if _, comment, hasComment := strings.Cut(header, "#"); hasComment {
			written += " #" + comment
		}
		written += f.text[len(withoutLineBreak(f.text[:old.End])):old.End]
	}
	f.accept(replaced(f.root(), path, scalar(value)), f.text[:old.Start]+written+f.text[old.End:])
}

// requote writes value in double quotes. The lines at its start and end that it
// shares with old are taken from oldWritten, which kubectl folds at 80 columns.
func requote(oldWritten, old, value string) string {
	oldLines, kept := strings.Split(old, "\n"), splitAtEscapedBreaks(oldWritten)
	lines, written := strings.Split(value, "\n"), splitAtEscapedBreaks(quoteText(value))
	if len(kept) != len(oldLines) { // its line breaks are spelt in another way
		return quoteText(value)
	}
	shared := min(len(lines), len(oldLines))
	head := 0
	for ; head < shared && lines[head] == oldLines[head]; head++ {
		written[head] = kept[head]
	}
	for i := 1; head+i <= shared && lines[len(lines)-i] == oldLines[len(oldLines)-i]; i++ {
		written[len(lines)-i] = kept[len(oldLines)-i]
	}
	return `"` + strings.Join(written, `\n`) + `"`
}

// splitAtEscapedBreaks cuts what stands between double quotes at each \n.
func splitAtEscapedBreaks(quoted string) []string {
	var parts []string
	start, end := 1, len(quoted)-1
	for i := start; i < end; i++ {
		if quoted[i] != '\\' {
			continue
		}
		i++
		if quoted[i] == 'n' {
			parts = append(parts, quoted[start:i-1])
			start = i + 1
		}
	}
	return append(parts, quoted[start:end])
}

// setBlock is SetText for a | block.
func (f *File) setBlock(path Path, value string) {
	old := f.At(path)
	keyColumn := column(f.text, f.At(path[:len(path)-1]))
	start := nextLine(f.text, int(old.Start))

	// Each line of the value is one line of the file.
	asWritten := map[string][]string{}
	indent := spaces(keyColumn + 2)
	end := start
	for _, line := range splitLines(old.Value) {
		written := f.text[end:nextLine(f.text, end)]
		asWritten[line] = append(asWritten[line], written)
		if line != "" {
			indent = strings.TrimSuffix(withoutLineBreak(written), line)
		}
		end += len(written)
	}

	lineBreak := withLineBreaksOf(f.text, "\n")
	var body strings.Builder
	for _, line := range splitLines(value) {
		written := indent + line
		if same := asWritten[line]; len(same) > 0 {
			written, asWritten[line] = same[0], same[1:]
		}
		body.WriteString(written)
		if written == withoutLineBreak(written) {
			body.WriteString(lineBreak)
		}
	}

	head := f.text[:start]
	if head == withoutLineBreak(head) {
		head += lineBreak
	}
	// The first line sets a block's indentation, unless a digit after the | does.
	header, _, _ := strings.Cut(head[old.Start:], "#")
	if strings.HasPrefix(strings.TrimLeft(value, "\n"), " ") && !strings.ContainsAny(header, "123456789") {
		head = head[:old.Start+1] + strconv.Itoa(len(indent)-keyColumn) + head[old.Start+1:]
	}
	changed := head + body.String() + f.text[end:]
	if end == len(f.text) && f.text == withoutLineBreak(f.text) {
		changed = withoutLineBreak(changed)
	}
	f.accept(replaced(f.root(), path, literal(value)), changed)
}

func splitLines(text string) []string {
	lines := slices.Collect(strings.Lines(text))
	for i, line := range lines {
		lines[i] = strings.TrimSuffix(line, "\n")
	}
	return lines
}

// quoteText is yaml.QuoteJSON with the short escapes that generators write.
func quoteText(text string) string {
	// An escaped backslash comes first, so that a u after it is left alone.
	return strings.NewReplacer(`\\`, `\\`, `\u000A`, `\n`, `\u000D`, `\r`, `\u0009`, `\t`).Replace(yaml.QuoteJSON(text))
}

// literal is a value that is written as a | block. Its final line breaks are up to that block.
func literal(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.Scalar, Style: yaml.Literal, Value: text}
}
