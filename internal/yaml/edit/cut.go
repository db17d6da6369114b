package edit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

// A span is a part of a text, by its byte offsets.
type span struct {
	start, end int
	wholeLines bool
}

// linesOf gives the lines that hold text[start:end].
func linesOf(text string, start, end int) span {
	return span{start: lineStart(text, start), end: nextLine(text, end), wholeLines: true}
}

// cut returns text without the spans, which may overlap. A text without a final
// line break stays so, which undoes insertLines.
func cut(text string, spans ...span) string {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var kept strings.Builder
	at := 0
	cutsLastLine := false
	for _, s := range spans {
		kept.WriteString(text[at:max(at, s.start)])
		at = max(at, s.end)
		cutsLastLine = cutsLastLine || s.wholeLines && s.end == len(text)
	}
	kept.WriteString(text[at:])
	if cutsLastLine && lineStart(text, len(text)) < len(text) {
		return withoutLineBreak(kept.String())
	}
	return kept.String()
}

// A removal says which items go from which lists.
type removal map[*yaml.Node]map[int]bool

// newRemoval takes the paths of items from root.
func newRemoval(root *yaml.Node, paths []Path) (removal, error) {
	r := removal{}
	for _, path := range paths {
		last := len(path) - 1
		list, err := follow(root, path[:last])
		if err != nil {
			return nil, err
		}
		if r[list] == nil {
			r[list] = map[int]bool{}
		}
		r[list][path[last]] = true
	}
	return r, nil
}

// from returns text without the items, in one pass.
func (r removal) from(text string) string {
	var spans []span
	for list, goes := range r {
		if list.Style == yaml.Flow {
			spans = append(spans, flowSpans(text, list, goes)...)
			continue
		}
		for i := range goes {
			dash := int(list.Start)
			if i > 0 {
				dash = nextToken(text, int(list.Items[i-1].End))
			}
			spans = append(spans, linesOf(text, dash, int(list.Items[i].End)))
		}
	}
	return cut(text, spans...)
}

// result gives what n is meant to hold after the removal. What an alias stands for must not change.
func (r removal) result(n *yaml.Node) *yaml.Node {
	if n.Alias || len(n.Items) == 0 {
		return n
	}
	after := &yaml.Node{Kind: n.Kind}
	for i, item := range n.Items {
		switch {
		case r[n][i]:
		case isMerged(n, i):
			after.Items = append(after.Items, item)
		default:
			after.Items = append(after.Items, r.result(item))
		}
	}
	if len(after.Items) == 0 && n.Style == yaml.Block {
		after.Kind = yaml.Null // no dash is left
	}
	return after
}

// follow gives the value at path, unless its text stands elsewhere.
func follow(root *yaml.Node, path Path) (*yaml.Node, error) {
	n := root
	for _, i := range path {
		merged := isMerged(n, i)
		n = n.Items[i]
		if n.Alias || merged {
			return nil, sharedValue(n)
		}
	}
	return n, nil
}

// isMerged reports whether n.Items[i] came into a mapping through <<.
func isMerged(n *yaml.Node, i int) bool { return n.Kind == yaml.Mapping && n.Items[i-i%2].Merged }
