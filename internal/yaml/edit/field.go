package edit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

// A Field is one key of an item. Its value is List or Map if one of them is not
// nil, and otherwise Value.
type Field struct {
	Key   string
	Value string
	List  []string
	Map   []Field
}

func toNode(fields []Field) *yaml.Node {
	scalar := func(s string) *yaml.Node { return &yaml.Node{Kind: yaml.Scalar, Value: s} }
	n := &yaml.Node{Kind: yaml.Mapping}
	for _, f := range fields {
		value := scalar(f.Value)
		if f.Map != nil {
			value = toNode(f.Map)
		} else if f.List != nil {
			value = &yaml.Node{Kind: yaml.Sequence}
			for _, s := range f.List {
				value.Items = append(value.Items, scalar(s))
			}
		}
		n.Items = append(n.Items, scalar(f.Key), value)
	}
	return n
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

// indentJSON spreads a list's item over several lines, starting at indent.
func indentJSON(item, indent string) string {
	var b bytes.Buffer
	_ = json.Indent(&b, []byte(item), indent, cmp.Or(indent, "  ")) // item is valid JSON
	return b.String()
}

// A layout is how a block list writes its items.
type layout struct {
	quote      func(string) string
	listIndent string // of a list under a key
}

// blockItem writes item in the manner of the entries of list.
func blockItem(text string, list, item *yaml.Node) string {
	column := func(n *yaml.Node) int { return int(n.Start) - lineStart(text, int(n.Start)) }
	l := layout{quote: yaml.Quote}
	dash, keys := 0, 2
	if list.Kind == yaml.Sequence {
		dash, keys = column(list), column(list)+2
	}
	for _, other := range list.Items {
		if other.Style != yaml.Block || text[other.Start] == '*' {
			continue
		}
		keys = max(column(other), dash+2)
		for key, value := range other.Pairs() {
			if key.Style == yaml.DoubleQuoted { // as Terraform's yamlencode writes
				l.quote = yaml.QuoteJSON
			}
			if value.Style == yaml.Block && text[value.Start] == '-' {
				l.listIndent = strings.Repeat(" ", max(column(value)-keys, 0))
			}
		}
	}
	lines := l.value(item, strings.Repeat(" ", keys))
	if len(item.Items) > 0 {
		lines = lines[dash+2:] // the first key goes on the line of the dash
	}
	return strings.Repeat(" ", dash) + "-" + lines
}

// value writes what follows a colon or a dash, with any lines at indent.
func (l layout) value(n *yaml.Node, indent string) (text string) {
	switch {
	case n.Kind == yaml.Scalar:
		return " " + l.quote(n.Value)
	case len(n.Items) == 0:
		return " " + toJSON(n)
	case n.Kind == yaml.Sequence:
		for _, item := range n.Items {
			text += "\n" + indent + "- " + l.quote(item.Value)
		}
	}
	for key, value := range n.Pairs() {
		deeper := "  "
		if value.Kind == yaml.Sequence {
			deeper = l.listIndent
		}
		text += "\n" + indent + l.quote(key.Value) + ":" + l.value(value, indent+deeper)
	}
	return text
}
