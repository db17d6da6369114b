package yaml

import (
	"fmt"
	"strings"
)

const (
	msgTab      = "a tab is used for indentation; indent with spaces"
	msgTemplate = `an unquoted {{ here opens a mapping, which is not supported; ` +
		`if the value is a template, quote it, as in "{{SessionName}}"`
)

// A place is what comes before a node in block context.
type place uint8

const (
	afterMarker place = iota // the start of a document
	afterKey                 // "key:", under which a list need not be indented
	afterDash                // "-", on whose line a block collection may start
	afterMark                // the "?" or ":" of an explicit key, which allow both
)

// blockNode reads the node that follows, if it is indented more than parent.
func (p *parser) blockNode(parent int, after place) *Node {
	// Properties on the line of a key belong to the key, and those on earlier
	// lines to its mapping.
	var earlier, own properties
	var start cursor
	for {
		end := p.cursor
		p.skip()
		// A list may stand level with its key, and for libyaml so may a | or >.
		level := p.indent == parent && (after == afterKey || after == afterMark) &&
			(p.atIndicator('-') || p.peek() == '|' || p.peek() == '>')
		if p.atDocumentEnd() || p.pos == p.lineText && p.indent <= parent && !level {
			return p.apply(earlier, p.newNode(Null, Plain, end))
		}
		start = p.cursor
		own = p.properties()
		end = p.cursor
		if !p.endsLine() {
			break
		}
		p.cursor = end
		earlier = p.join(earlier, own)
	}

	// A block list or mapping may start a line, or follow a "-", "?" or explicit ":".
	mayOpen := start.pos == start.lineText || after == afterDash || after == afterMark
	bare := p.pos == start.pos // no anchor or tag stands on this line
	switch {
	case p.atIndicator('-') && mayOpen && bare:
		return p.apply(earlier, p.blockSequence())
	case p.atIndicator('?') && mayOpen && bare:
		return p.apply(earlier, p.blockMapping(start, nil))
	case p.peek() == '|' || p.peek() == '>':
		return p.apply(p.join(earlier, own), p.blockScalar(parent))
	}
	n := p.inlineNode(parent, inBlock)
	if !p.endsKey(start) {
		return p.apply(p.join(earlier, own), n)
	}
	if !mayOpen {
		p.failAtColonInValue()
	}
	return p.apply(earlier, p.blockMapping(start, p.apply(own, n)))
}

// failAtColonInValue is for a colon at the cursor that would make a key of a value.
func (p *parser) failAtColonInValue() {
	p.pos++
	if p.endsLine() {
		p.fail(`a value ends with ":", as when a templating tool has eaten a {{placeholder}}; ` +
			"restore that, quote it, or put a nested key on its own line")
	}
	p.fail(`a value holds ": "; quote it, or put a nested key on its own line`)
}

// endsKey reports whether a colon follows, making a key of the node at start.
func (p *parser) endsKey(start cursor) bool {
	p.skipBlanks()
	if !p.atIndicator(':') {
		return false
	}
	if p.line != start.line {
		p.fail(fmt.Sprintf("this key runs on from the value on line %d; check the indentation here, "+
			"and look there for a missing colon or quote, a non-breaking space, "+
			"or a comment that does not start with #", start.line))
	}
	return true
}

// column returns the column of a block collection that starts at start.
func (p *parser) column(start cursor) int {
	if strings.Contains(p.src[start.lineStart:start.pos], "\t") {
		p.fail(msgTab)
	}
	return start.pos - start.lineStart
}

// nextEntry moves to what follows an entry of a block collection, and reports
// whether that is in the collection's column.
func (p *parser) nextEntry(column int) bool {
	p.skip()
	switch {
	case p.atDocumentEnd():
		return false
	case p.pos != p.lineText:
		p.fail("unexpected text after a value; quote the whole value, or check its quotes and brackets")
	case p.pos != p.lineStart+p.indent:
		p.fail(msgTab)
	case p.indent > column:
		p.fail("this line does not fit in with the keys or list items above it; check its indentation")
	}
	return p.indent == column
}

func (p *parser) blockSequence() *Node {
	column := p.column(p.cursor)
	n, base := p.open(Sequence, Block, p.cursor)
	for {
		p.pos++
		p.push(p.blockNode(column, afterDash))
		if !p.nextEntry(column) || !p.atIndicator('-') {
			return p.close(n, base)
		}
	}
}

// blockMapping reads the mapping at start. Its first key has been read already,
// unless that is an explicit one ("? key").
func (p *parser) blockMapping(start cursor, key *Node) *Node {
	column := p.column(start)
	n, base := p.open(Mapping, Block, start)
	for ; ; key = nil {
		if key == nil && p.atIndicator('?') {
			p.explicitPair(column)
		} else {
			if key == nil {
				key = p.blockKey(column)
			}
			p.push(key)
			p.pos++
			p.push(p.blockNode(column, afterKey))
		}
		if !p.nextEntry(column) {
			return p.close(n, base)
		}
	}
}

// blockKey reads a key, up to its colon.
func (p *parser) blockKey(column int) *Node {
	if p.atIndicator('-') {
		p.fail("a list item stands among the keys of a mapping; check its indentation")
	}
	start := p.cursor
	props := p.properties()
	if !p.endsLine() {
		key := p.inlineNode(column, inBlock)
		if p.endsKey(start) {
			return p.apply(props, key)
		}
	}
	failAt(start.line, `expected "key: value"; check the colon, the space after it and the indentation`)
	return nil
}

func (p *parser) explicitPair(column int) {
	p.pos++
	key := p.blockNode(column, afterMark)
	p.push(key)
	if p.nextEntry(column) && p.atIndicator(':') {
		p.pos++
		p.push(p.blockNode(column, afterMark))
	} else {
		p.push(p.nullAfter(key))
	}
}

// nullAfter returns the value of a key that has no colon.
func (p *parser) nullAfter(key *Node) *Node {
	return p.newNode(Null, Plain, cursor{pos: int(key.End), line: key.Line})
}

// inlineNode reads a node of the kinds that may stand in a flow collection.
func (p *parser) inlineNode(parent int, in context) *Node {
	switch c := p.peek(); {
	case c == '*':
		return p.alias()
	case c == '"' || c == '\'':
		return p.quoted()
	case c == '[':
		return p.flowCollection(Sequence, ']')
	case c == '{' && p.at(p.pos+1) == '{':
		p.fail(msgTemplate)
	case c == '{':
		return p.flowCollection(Mapping, '}')
	case p.atIndicator(':'):
		p.fail("empty keys are not supported; put a key before the colon, or quote the value")
	case p.atIndicator('-'):
		p.fail(`a list item cannot start here; put "- " at the start of a line, outside brackets, or quote the value`)
	case p.atIndicator('?') || strings.IndexByte(",]}|>%@`", c) >= 0:
		p.fail(fmt.Sprintf("a value cannot start with %c; quote it, or remove the character if it is a stray one", c))
	}
	return p.plain(parent, in)
}

// flowCollection reads [...] or {...}. Like libyaml, and unlike the
// specification, it takes its lines at any indentation.
func (p *parser) flowCollection(kind Kind, closer byte) *Node {
	n, base := p.open(kind, Flow, p.cursor)
	p.pos++
	p.skipInFlow(n)
	for p.peek() != closer {
		p.flowEntry(n)
		p.skipInFlow(n)
		switch {
		case p.peek() == ',':
			p.pos++
		case strings.HasPrefix(p.src[p.pos:], "{{"):
			p.fail(msgTemplate)
		case p.peek() != closer:
			p.fail(fmt.Sprintf("expected a comma or the %c that closes the %c on line %d; add it, or quote the value",
				closer, p.src[n.Start], n.Line))
		}
		p.skipInFlow(n)
	}
	p.pos++
	p.close(n, base)
	n.End = int32(p.pos) // after the closing bracket
	return n
}

func (p *parser) skipInFlow(collection *Node) {
	p.skip()
	if p.atDocumentEnd() {
		failAt(collection.Line, fmt.Sprintf("the %c on this line is never closed", p.src[collection.Start]))
	}
}

// flowEntry reads an item of a list or a pair of a mapping. An item that is a
// pair, as in [a: b], is a mapping of its own.
func (p *parser) flowEntry(collection *Node) {
	start := p.cursor
	explicit := p.atIndicator('?')
	if explicit {
		p.pos++
	} else if p.peek() == ',' {
		p.fail("a comma has no value before it; remove it")
	}
	in := inFlow
	if explicit || collection.Kind == Mapping {
		in = inFlowKey
	}
	key := p.flowNode(collection, in)
	p.skipInFlow(collection)
	if in == inFlow && (p.peek() != ':' || p.line != start.line) {
		p.push(key)
		return
	}
	if collection.Kind == Sequence {
		pair, base := p.open(Mapping, Flow, start)
		p.flowPair(collection, key)
		p.push(p.close(pair, base))
		return
	}
	p.flowPair(collection, key)
}

func (p *parser) flowPair(collection, key *Node) {
	p.push(key)
	if p.peek() != ':' {
		p.push(p.nullAfter(key))
		return
	}
	p.pos++
	p.push(p.flowNode(collection, inFlow))
}

func (p *parser) flowNode(collection *Node, in context) *Node {
	var props properties
	for {
		end := p.cursor
		p.skipInFlow(collection)
		switch p.peek() {
		case '&', '!':
			props = p.join(props, p.properties())
		case ',', ']', '}':
			return p.apply(props, p.newNode(Null, Plain, end))
		default:
			return p.apply(props, p.inlineNode(-1, in))
		}
	}
}
