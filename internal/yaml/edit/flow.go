package edit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

// A flowEntry is what to add to a list in brackets or a mapping in braces. It
// is written as JSON, which suits YAML too.
type flowEntry struct {
	key   string // "" in a list
	value *yaml.Node
	step  string // one level of indentation; "" means as much as the entry has
}

func (e flowEntry) onOneLine() string { return e.label() + toJSON(e.value) }

// spread writes the entry over several lines, of which the first is at indent.
func (e flowEntry) spread(indent string) string {
	var b bytes.Buffer
	_ = json.Indent(&b, []byte(toJSON(e.value)), indent, cmp.Or(e.step, indent, "  ")) // it is valid JSON
	return e.label() + b.String()
}

func (e flowEntry) label() string {
	if e.key == "" {
		return ""
	}
	return yaml.QuoteJSON(e.key) + ": "
}

// toJSON does without encoding/json, which sorts keys and leaves in characters
// that YAML forbids.
func toJSON(n *yaml.Node) string {
	var parts []string
	switch n.Kind {
	case yaml.Sequence:
		for _, item := range n.Items {
			parts = append(parts, toJSON(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case yaml.Mapping:
		for key, value := range n.Pairs() {
			parts = append(parts, toJSON(key)+":"+toJSON(value))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	return quoteText(n.Value)
}

// appendFlow adds an entry to a list in brackets, laid out like the last one.
func appendFlow(text string, list *yaml.Node, entry flowEntry) string {
	written := entry.onOneLine()
	if len(list.Items) == 0 {
		return text[:list.Start+1] + written + text[list.Start+1:]
	}
	last := list.Items[len(list.Items)-1]
	indent, ownLine := indentOf(text, int(last.Start))
	lastIsSpread := lineEnd(text, int(last.Start)) < int(last.End)
	if ownLine && (lastIsSpread || entry.key != "") {
		written = entry.spread(indent)
	}
	at := int(last.End)
	next := nextToken(text, at)
	if strings.HasPrefix(text[next:], ",") {
		at = next + 1
		written += "," // keep the trailing comma
	} else {
		text = text[:at] + "," + text[at:]
		at++
	}
	switch {
	case ownLine && endsLine(text, at):
		return insertLines(text, nextLine(text, at), indent+written)
	case ownLine:
		written = withLineBreaksOf(text, "\n"+indent+written)
	case strings.Contains(text[last.Start:last.End], ": "):
		written = " " + written
	}
	return text[:at] + written + text[at:]
}

// flowSpans gives what to cut from a list in brackets: the items that go, and one comma for each.
func flowSpans(text string, list *yaml.Node, goes map[int]bool) []span {
	lastKept := len(list.Items) - 1
	for goes[lastKept] {
		lastKept--
	}
	var spans []span
	for i := range goes {
		opener := int(list.Start) // the bracket or comma before the item
		if i > 0 {
			opener = nextToken(text, int(list.Items[i-1].End))
		}
		start, end := nextToken(text, opener+1), int(list.Items[i].End)
		rest := end // where the line goes on after the item and its comma
		if comma := nextToken(text, end); text[comma] == ',' {
			spans = append(spans, span{start: comma, end: comma + 1})
			if comma == afterBlanks(text, end) {
				rest = comma + 1
			}
		} else if lastKept >= 0 {
			comma = nextToken(text, int(list.Items[lastKept].End))
			spans = append(spans, span{start: comma, end: comma + 1})
		}

		switch {
		case startsLine(text, start) && endsLine(text, rest):
			spans = append(spans, linesOf(text, start, end))
		case i < lastKept && !endsLine(text, rest):
			spans = append(spans, span{start: start, end: afterBlanks(text, rest)})
		case strings.Contains(text[opener:start], "#"):
			spans = append(spans, span{start: start, end: end})
		default:
			spans = append(spans, span{start: opener + 1, end: end})
		}
	}
	return spans
}

// pairsAsList returns a list with an item in the place of each pair of a
// mapping in braces, so that appendFlow and flowSpans can edit the mapping.
func pairsAsList(mapping *yaml.Node) *yaml.Node {
	list := &yaml.Node{Start: mapping.Start, End: mapping.End}
	for key, value := range mapping.Pairs() {
		if !key.Merged {
			list.Items = append(list.Items, &yaml.Node{Start: key.Start, End: value.End})
		}
	}
	return list
}
