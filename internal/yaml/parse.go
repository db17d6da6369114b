package yaml

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/text"
)

// The limits keep the time and memory that a file can cost, here and in code
// that walks the nodes, in proportion to its size.
const (
	maxBytes      = 16 << 20
	maxDepth      = 64
	maxNodes      = 2_000_000
	maxAliasNodes = 200_000
)

// Parse returns the root of each document in data, which is in an encoding that
// package text reads. Text with nothing but comments has no document. With an
// error, always an *Error, Parse returns the documents before the faulty one.
// If the size or the encoding is at fault, it returns none.
func Parse(data []byte) ([]*Node, error) {
	return parse(string(data), 1)
}

// ParseText parses the text of a scalar, as Parse does, and counts lines in the
// file that holds the scalar. They are exact for a | block. Other styles join
// and escape lines, so all that is in them gets the scalar's own Line, and a
// TextLine.
func (n *Node) ParseText() ([]*Node, error) {
	if n == nil || n.Kind == Null {
		return nil, nil
	}
	if n.Kind != Scalar {
		return nil, &Error{Line: int(n.Line), Msg: "expected text, not a list or a mapping"}
	}
	if n.Style == Literal && n.TextLine == 0 {
		return parse(n.Value, n.Line+1)
	}
	docs, err := parse(n.Value, 1)
	moveToLine(docs, n.Line)
	if err != nil {
		err = &Error{Line: int(n.Line), Msg: "in the text that starts here: " + err.Error()}
	}
	return docs, err
}

// moveToLine gives line to the nodes and all that is in them, and keeps the
// line that each had as its TextLine.
func moveToLine(nodes []*Node, line int32) {
	for _, n := range nodes {
		if n.TextLine != 0 {
			continue // reached before, through an alias
		}
		n.TextLine = n.Line
		n.Line = line
		moveToLine(n.Items, line)
	}
}

// A parser descends recursively. It reports a fault by panicking with an
// *Error, which parse recovers.
type parser struct {
	src string
	cursor

	anchors map[string]*Node // nil while the anchored node is being read
	stack   []*Node          // the items of the collections that are open

	// Nodes and item lists are allocated many at a time, which is faster than
	// one by one. These hold the ones that are still unused.
	nodeSlab []Node
	itemSlab []*Node

	// These are counted against the limits.
	depth, nodes, aliasNodes, aliasBytes int
}

// A cursor is a place in the text.
type cursor struct {
	pos       int
	line      int32
	lineStart int
	indent    int // the number of spaces that start the line
	lineText  int // the offset of the line's first byte that is not a space or tab
}

func parse(data string, firstLine int32) (docs []*Node, err error) {
	if len(data) > maxBytes {
		return nil, &Error{Msg: "the text is larger than the limit of 16 MiB"}
	}
	src, err := text.DecodeString(data)
	if err != nil {
		return nil, &Error{Msg: err.Error()}
	}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *Error:
			err = r
		default:
			panic(r)
		}
	}()
	p := &parser{src: src}
	p.line = firstLine
	p.checkText()
	p.startLine()
	for p.startDocument() {
		p.anchors = nil
		root := p.blockNode(-1, afterMarker)
		p.nextEntry(-1) // fails unless the document ends here
		docs = append(docs, root)
	}
	return docs, nil
}

func (p *parser) fail(msg string) { failAt(p.line, msg) }

func failAt(line int32, msg string) { panic(&Error{Line: int(line), Msg: msg}) }

// checkText refuses what is not printable UTF-8. The rest of
// the parser can then take a zero byte for the end of the text.
func (p *parser) checkText() {
	line := p.line
	for i := p.pos; i < len(p.src); i++ {
		c := p.src[i]
		if ' ' <= c && c <= '~' || c == '\t' {
			continue
		}
		r, size := utf8.DecodeRuneInString(p.src[i:])
		switch {
		case isBreak(c):
			if c == '\n' || p.at(i+1) != '\n' {
				line++
			}
		case r == utf8.RuneError && size == 1, r == 0 && i < p.pos+2: // UTF-16 has zero bytes from the start
			failAt(line, "the text is not UTF-8 (it may be UTF-16 or Latin-1); save it as UTF-8")
		case isControl(r):
			failAt(line, fmt.Sprintf("the invisible control character %U is not allowed; remove it", r))
		}
		i += size - 1
	}
}

// isControl reports whether r can be written only as an escape. That includes
// U+0085, U+2028 and U+2029, which end a line for some readers but not others.
func isControl(r rune) bool {
	return r < ' ' || 0x7F <= r && r <= 0x9F || r == 0x2028 || r == 0x2029 || r == 0xFEFF || r == 0xFFFE || r == 0xFFFF
}

// startDocument moves past markers and directives, and reports whether a
// document follows.
func (p *parser) startDocument() bool {
	p.skip()
	for p.atMarker("...") {
		p.pos += 3
		if !p.endsLine() {
			p.fail("unexpected text after the ... that ends a document")
		}
		p.skip()
	}
	directives := false
	for p.pos == p.lineStart && p.peek() == '%' {
		if strings.HasPrefix(p.src[p.pos:], "%TAG") {
			p.fail("%TAG directives are not supported; remove it and its tags")
		}
		p.toLineEnd()
		p.skip()
		directives = true
	}
	if p.atMarker("---") {
		p.pos += 3
		return true
	}
	if directives {
		p.fail("expected --- after a line that starts with %")
	}
	return p.peek() != 0
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }
func isBreak(c byte) bool { return c == '\n' || c == '\r' }

// isSpace reports whether c is a blank, a line break or the end of the text.
func isSpace(c byte) bool { return c <= ' ' }

func isFlowIndicator(c byte) bool {
	return c == ',' || c == '[' || c == ']' || c == '{' || c == '}'
}

func (p *parser) at(i int) byte {
	if i < len(p.src) {
		return p.src[i]
	}
	return 0
}

func (p *parser) peek() byte { return p.at(p.pos) }

// atIndicator reports whether c comes next and is not the start of a word.
func (p *parser) atIndicator(c byte) bool { return p.peek() == c && isSpace(p.at(p.pos+1)) }

func (p *parser) atMarker(marker string) bool {
	return p.pos == p.lineStart && strings.HasPrefix(p.src[p.pos:], marker) && isSpace(p.at(p.pos+3))
}

func (p *parser) atDocumentEnd() bool {
	return p.peek() == 0 || p.atMarker("---") || p.atMarker("...")
}

// startLine measures the line that starts at the cursor.
func (p *parser) startLine() {
	i := p.pos
	for p.at(i) == ' ' {
		i++
	}
	p.lineStart, p.indent = p.pos, i-p.pos
	for isBlank(p.at(i)) {
		i++
	}
	p.lineText = i
	rest := p.src[p.pos:]
	if strings.HasPrefix(rest, "<<<<<<< ") || strings.HasPrefix(rest, ">>>>>>> ") {
		p.fail("this is a merge-conflict marker; resolve the conflict")
	}
}

// nextLine moves past the line break at the cursor, if the text goes on.
func (p *parser) nextLine() {
	if p.peek() == 0 {
		return
	}
	if p.peek() == '\r' && p.at(p.pos+1) == '\n' {
		p.pos++
	}
	p.pos++
	p.line++
	p.startLine()
}

func (p *parser) toLineEnd() {
	for p.pos < len(p.src) && !isBreak(p.src[p.pos]) {
		p.pos++
	}
}

func (p *parser) skipBlanks() {
	for isBlank(p.peek()) {
		p.pos++
	}
}

// endsLine skips blanks and a comment, and reports whether the line ends there.
func (p *parser) endsLine() bool {
	p.skipBlanks()
	if p.peek() == '#' {
		p.toLineEnd()
	}
	return isSpace(p.peek())
}

// skip moves past blanks, comments and line breaks.
func (p *parser) skip() {
	for p.endsLine() && p.peek() != 0 {
		p.nextLine()
	}
}

// newNode returns a node that starts, and so far ends, at the given place.
func (p *parser) newNode(kind Kind, style Style, at cursor) *Node {
	p.nodes++
	if p.nodes > maxNodes {
		p.fail("the text has more than the limit of 2 million nodes (keys and values)")
	}
	if len(p.nodeSlab) == 0 {
		p.nodeSlab = make([]Node, p.slabSize())
	}
	n := &p.nodeSlab[0]
	p.nodeSlab = p.nodeSlab[1:]
	n.Kind = kind
	n.Style = style
	n.Line = at.line
	n.Start = int32(at.pos)
	n.End = n.Start
	return n
}

// slabSize grows with the input, so that a small file costs little.
func (p *parser) slabSize() int { return min(p.nodes+16, 1024) }

// open starts a collection, whose items then go on the stack above base.
func (p *parser) open(kind Kind, style Style, at cursor) (n *Node, base int) {
	p.depth++
	p.checkDepth(p.depth)
	return p.newNode(kind, style, at), len(p.stack)
}

func (p *parser) checkDepth(depth int) {
	if depth > maxDepth {
		p.fail("lists and mappings are nested deeper than the limit of 64 levels")
	}
}

func (p *parser) push(n *Node) { p.stack = append(p.stack, n) }

// close ends a collection at its last item.
func (p *parser) close(n *Node, base int) *Node {
	p.depth--
	items := p.stack[base:]
	p.stack = p.stack[:base]
	if len(items) == 0 {
		return n
	}
	n.End = items[len(items)-1].End
	if len(p.itemSlab) < len(items) {
		p.itemSlab = make([]*Node, max(len(items), p.slabSize()))
	}
	n.Items = p.itemSlab[:len(items):len(items)]
	p.itemSlab = p.itemSlab[len(items):]
	copy(n.Items, items)
	if n.Kind == Mapping {
		finishMapping(n)
	}
	return n
}
