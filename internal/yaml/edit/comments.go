package edit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

// restoreComments returns changed with the comments of old that it lacks. They
// go above the line where the two texts start to differ.
func restoreComments(old string, oldDocs []*yaml.Node, changed string, changedDocs []*yaml.Node) string {
	kept := map[string]int{}
	for _, comment := range comments(changed, changedDocs) {
		kept[comment]++
	}
	at := 0
	for at < min(len(old), len(changed)) && old[at] == changed[at] {
		at++
	}
	at = lineStart(changed, at)
	line := changed[at:lineEnd(changed, at)]
	indent := line[:len(line)-len(strings.TrimLeft(line, " "))]

	var lost []string
	for _, comment := range comments(old, oldDocs) {
		kept[comment]--
		if kept[comment] < 0 {
			lost = append(lost, indent+comment)
		}
	}
	if len(lost) == 0 {
		return changed
	}
	return insertLines(changed, at, strings.Join(lost, "\n"))
}

// comments returns each comment of text, from its # to the end of its line.
func comments(text string, docs []*yaml.Node) []string {
	scalars := appendScalars(nil, docs)
	slices.SortFunc(scalars, func(a, b *yaml.Node) int { return cmp.Compare(a.Start, b.Start) })
	var found []string
	for at := 0; at < len(text); {
		switch {
		case len(scalars) > 0 && int(scalars[0].Start) <= at: // a # in a scalar is text
			at = max(at, int(scalars[0].End))
			scalars = scalars[1:]
		case text[at] == '#':
			found = append(found, text[at:lineEnd(text, at)])
			at = lineEnd(text, at)
		default:
			at++
		}
	}
	return found
}

// appendScalars appends the scalars and aliases in nodes, at any depth.
func appendScalars(scalars, nodes []*yaml.Node) []*yaml.Node {
	for _, n := range nodes {
		if n.Kind == yaml.Scalar || n.Alias {
			scalars = append(scalars, n)
		} else {
			scalars = appendScalars(scalars, n.Items)
		}
	}
	return scalars
}
