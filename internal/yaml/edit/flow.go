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
	return yaml.QuoteJSON(n.Value)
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

// removeFlow cuts an item, and one comma, from a list in brackets.
func removeFlow(text string, list *yaml.Node, index int) string {
	opener := int(list.Start) // the bracket or comma before the item
	if index > 0 {
		opener = nextToken(text, int(list.Items[index-1].End))
	}
	start, end := nextToken(text, opener+1), int(list.Items[index].End)
	after := nextToken(text, end)
	hasComma := text[after] == ','
	if hasComma {
		text = text[:after] + text[after+1:]
	}
	_, ownLine := indentOf(text, start)
	switch {
	case ownLine && endsLine(text, end):
		text = cutLines(text, start, end)
	case index < len(list.Items)-1 && !endsLine(text, end):
		text = text[:start] + strings.TrimLeft(text[end:], " \t")
	case strings.Contains(text[opener:start], "#"):
		text = text[:start] + text[end:]
	default:
		text = text[:opener+1] + text[end:]
	}
	if !hasComma && index > 0 {
		text = text[:opener] + text[opener+1:]
	}
	return text
}

// pairsAsList returns a list with an item in the place of each pair of a
// mapping in braces, so that appendFlow and removeFlow can edit the mapping.
func pairsAsList(mapping *yaml.Node) *yaml.Node {
	list := &yaml.Node{Start: mapping.Start, End: mapping.End}
	for key, value := range mapping.Pairs() {
		if !key.Merged {
			list.Items = append(list.Items, &yaml.Node{Start: key.Start, End: value.End})
		}
	}
	return list
}
