package yaml

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A context decides which characters end a plain scalar.
type context uint8

const (
	inBlock context = iota
	inFlow
	inFlowKey
)

func isNull(s string) bool {
	return s == "" || s == "~" || s == "null" || s == "Null" || s == "NULL"
}

// plain reads an unquoted scalar, which goes on over the lines that are
// indented more than parent.
func (p *parser) plain(parent int, in context) *Node {
	n := p.newNode(Scalar, Plain, p.cursor)
	n.Value = p.plainLine(in)
	var b strings.Builder
	for {
		end := p.cursor
		p.skipBlanks()
		breaks := p.skipBreaks()
		more := ""
		if breaks > 0 && p.indent > parent && p.peek() != '#' && !p.atDocumentEnd() {
			more = p.plainLine(in)
		}
		if more == "" {
			p.cursor = end
			break
		}
		if b.Len() == 0 {
			b.WriteString(n.Value)
		}
		b.WriteString(folded(breaks))
		b.WriteString(more)
		n.Value = b.String()
	}
	n.End = int32(p.pos)
	if isNull(n.Value) {
		n.Kind = Null
	}
	return n
}

// plainLine reads what this line holds of a plain scalar. Outside a key, a colon
// before a comma or a bracket is text, as it is for Go's YAML libraries: people
// write [system:, eks:] for a list of prefixes.
func (p *parser) plainLine(in context) string {
	start, end := p.pos, p.pos
	for i := start; i < len(p.src); i++ {
		c := p.src[i]
		if isBlank(c) {
			continue
		}
		startsComment := c == '#' && i > end // it follows a blank
		endsFlowEntry := in != inBlock && isFlowIndicator(c)
		endsKey := c == ':' && (isSpace(p.at(i+1)) || in == inFlowKey && isFlowIndicator(p.at(i+1)))
		if isBreak(c) || startsComment || endsFlowEntry || endsKey {
			break
		}
		end = i + 1
	}
	p.pos = end
	return p.src[start:end]
}

// skipBreaks moves past line breaks and the blanks after them, and counts them.
func (p *parser) skipBreaks() (breaks int) {
	for ; isBreak(p.peek()); breaks++ {
		p.nextLine()
		p.pos = p.lineText
	}
	return breaks
}

// folded returns what a run of line breaks stands for where lines are joined.
func folded(breaks int) string {
	if breaks == 1 {
		return " "
	}
	return strings.Repeat("\n", breaks-1)
}

// quoted reads a scalar in single or double quotes. Like libyaml, and unlike the
// specification, it takes its lines at any indentation.
func (p *parser) quoted() *Node {
	const unclosed = "the quote that opens on this line is not closed; add the closing quote"
	n, quote := p.newNode(Scalar, SingleQuoted, p.cursor), p.peek()
	if quote == '"' {
		n.Style = DoubleQuoted
	}
	p.pos++
	var b strings.Builder // the value before from; empty if it needs no rewriting
	for from := p.pos; ; {
		switch c := p.peek(); {
		case p.atDocumentEnd():
			failAt(n.Line, unclosed)
		case isBreak(c):
			b.WriteString(strings.TrimRight(p.src[from:p.pos], " \t"))
			b.WriteString(folded(p.skipBreaks()))
		case c == '\\' && quote == '"':
			b.WriteString(p.src[from:p.pos])
			p.escape(&b)
		case c != quote:
			p.pos++
			continue
		case quote == '\'' && p.at(p.pos+1) == '\'':
			b.WriteString(p.src[from : p.pos+1])
			p.pos += 2
		default:
			n.Value = p.src[from:p.pos]
			if b.Len() > 0 {
				b.WriteString(n.Value)
				n.Value = b.String()
			}
			p.pos++
			n.End = int32(p.pos)
			// If text follows a quote on a later line, that quote most likely opens
			// another value, and ours was never closed.
			c = p.peek()
			if p.line != n.Line && !isSpace(c) && strings.IndexByte(",]}:#", c) < 0 {
				failAt(n.Line, unclosed)
			}
			return n
		}
		from = p.pos
	}
}

// escape reads the escape at the cursor and writes what it stands for.
func (p *parser) escape(b *strings.Builder) {
	const names, values = "0abt\tnvfre \"'/\\N_LP", "\x00\a\b\t\t\n\v\f\r\x1b \"'/\\\u0085\u00a0\u2028\u2029"
	c := p.at(p.pos + 1)
	if isBreak(c) {
		p.pos++
		b.WriteString(strings.Repeat("\n", p.skipBreaks()-1))
		return
	}
	if i := strings.IndexByte(names, c); i >= 0 {
		b.WriteRune([]rune(values)[i])
		p.pos += 2
		return
	}
	r := p.codePoint()
	if utf16.IsSurrogate(r) && p.peek() == '\\' {
		// JSON writes a character beyond U+FFFF as two escapes.
		pair := utf16.DecodeRune(r, p.codePoint())
		if pair != utf8.RuneError {
			r = pair
		}
	}
	if !utf8.ValidRune(r) {
		p.fail(`a backslash in double quotes starts no valid escape; write \\ for a backslash, or use single quotes`)
	}
	b.WriteRune(r)
}

// codePoint reads a \x, \u or \U escape. It returns -1 if there is none.
func (p *parser) codePoint() rune {
	i := strings.IndexByte("xuU", p.at(p.pos+1))
	if i < 0 {
		return -1
	}
	start, end := p.pos+2, p.pos+2+(2<<i) // 2, 4 or 8 digits
	if end > len(p.src) {
		return -1
	}
	r, err := strconv.ParseUint(p.src[start:end], 16, 31)
	if err != nil {
		return -1
	}
	p.pos = end
	return rune(r)
}

// blockScalar reads a | or > scalar, and stops at the start of a line.
func (p *parser) blockScalar(parent int) *Node {
	n := p.newNode(Scalar, Literal, p.cursor)
	if p.peek() == '>' {
		n.Style = Folded
	}
	indent := -1     // of the text; -1 until the header or the first line gives it
	chomp := byte(0) // '-' drops the final line breaks, '+' keeps them all, and 0 keeps one
	for p.pos++; ; p.pos++ {
		if c := p.peek(); chomp == 0 && (c == '-' || c == '+') {
			chomp = c
		} else if indent < 0 && '1' <= c && c <= '9' {
			indent = max(parent, 0) + int(c-'0')
		} else {
			break
		}
	}
	n.End = int32(p.pos)
	if !p.endsLine() {
		p.fail("unexpected text after | or >; start the text on the next line, or quote the value")
	}

	var b strings.Builder
	breaks := 0       // line breaks that are not yet written
	joinable := false // whether folding may join the next line to the last
	for p.nextLine(); !p.atDocumentEnd(); p.nextLine() {
		inside := p.indent > parent && p.indent >= indent
		blank := isSpace(p.at(p.lineText))
		if !inside && !blank {
			break
		}
		onlySpaces := blank && p.lineText == p.lineStart+p.indent
		p.toLineEnd()
		if !inside || onlySpaces && (indent < 0 || p.indent == indent) {
			breaks++
			if chomp == '+' {
				n.End = int32(p.pos)
			}
			continue
		}
		if indent < 0 {
			indent = p.indent
		}
		text := p.src[p.lineStart+indent : p.pos]
		joins := n.Style == Folded && !isBlank(text[0])
		if joinable && joins {
			b.WriteString(folded(breaks))
		} else {
			b.WriteString(strings.Repeat("\n", breaks))
		}
		b.WriteString(text)
		breaks = 1
		joinable = joins
		n.End = int32(p.pos)
	}
	if chomp == '+' {
		b.WriteString(strings.Repeat("\n", breaks))
	} else if chomp == 0 && b.Len() > 0 {
		b.WriteByte('\n')
	}
	n.Value = b.String()
	return n
}
