// Package edit changes YAML or JSON text and leaves every other byte as it is.
// Append and Remove edit a text that is one list, such as aws-auth's mapRoles.
// A File edits nested mappings, such as a kubeconfig or a manifest.
//
// Removing an item that was just appended gives back the text byte for byte,
// except that a word for "empty" (null, a pair of quotes) does not come back.
// Each edit parses its own result, and fails unless that holds just what it
// should.
package edit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

// Append returns text with item at the end of its list, laid out like the
// items before it.
func Append(text string, item []Field) (string, error) {
	return inOwnEncoding(text, func(decoded string) (string, error) { return appendItem(decoded, item) })
}

func appendItem(text string, item []Field) (string, error) {
	root, items, err := parse(text)
	if err != nil {
		return "", err
	}
	added := Node(item)
	// A block item goes at the next token, which is where the document ends.
	switch {
	case root.Kind == yaml.Mapping:
		return "", errors.New("the text is a lone entry, not a list; " +
			"edit it by hand to make it a list of one, and try again")
	case root.Kind != yaml.Sequence:
		text = insertLines(text, nextToken(text, int(root.End)), blockItem(text, root, added))
		text = text[:root.Start] + text[root.End:] // without null or the like
		if root.End > root.Start {
			text = strings.TrimLeft(text, " \t\r\n")
		}
	case root.Style == yaml.Block:
		text = insertLines(text, nextToken(text, int(root.End)), blockItem(text, root, added))
	default:
		text = appendFlow(text, root, flowEntry{value: added})
	}
	if !holds(text, append(slices.Clone(items), added)) {
		return "", errors.New("the list would not read back as intended with this entry; " +
			"check that the entry is UTF-8 text, or add it by hand")
	}
	return text, nil
}

// Remove returns text without the items at these paths. The first step of each
// is an index in [Items]; a longer path leads to an item of a list inside that
// one. Comments on lines that an item has to itself go with it, and all others stay.
func Remove(text string, paths ...Path) (string, error) {
	return inOwnEncoding(text, func(decoded string) (string, error) { return removeItems(decoded, paths) })
}

func removeItems(text string, paths []Path) (string, error) {
	list, items, err := parse(text)
	if err != nil {
		return "", err
	}
	for _, path := range paths {
		if path[0] < 0 || path[0] >= len(items) {
			return "", fmt.Errorf("there is no entry %d in a list of %d", path[0]+1, len(items))
		}
	}
	if list.Kind == yaml.Mapping { // a lone item
		list = &yaml.Node{Kind: yaml.Sequence, Style: yaml.Block, Start: list.Start, Items: items}
	}
	r, err := newRemoval(list, paths)
	if err != nil {
		return "", err
	}
	text = r.from(text)
	if !holds(text, r.result(list).Items) {
		return "", errors.New("removing this entry would change others, " +
			"as when they use an anchor (&name) that it defines; remove it by hand")
	}
	return text, nil
}

// Items returns the items of a text that is one list, or one lone item.
func Items(text string) ([]*yaml.Node, error) {
	_, items, err := parse(text)
	return items, err
}

// parse returns the root of the first document, and the items it stands for.
func parse(text string) (root *yaml.Node, items []*yaml.Node, err error) {
	if strings.TrimSpace(text) == "``" { // not YAML, but aws-auth takes it for empty
		return &yaml.Node{End: int32(len(text))}, nil, nil
	}
	docs, err := yaml.Parse([]byte(text))
	if err != nil {
		return nil, nil, unparsable(err)
	}
	if len(docs) == 0 {
		return &yaml.Node{}, nil, nil
	}
	root = docs[0]
	if root.Kind == yaml.Mapping {
		return root, docs[:1], nil
	}
	// A pair of quotes stands for an empty list. A tag with no value does not.
	if root.Kind == yaml.Scalar && (root.Value != "" || root.Style == yaml.Plain) {
		return nil, nil, errors.New(`the text is not a list; edit it by hand so that each entry starts with "- "`)
	}
	return root, root.Items, nil
}

func holds(text string, want []*yaml.Node) bool {
	_, items, err := parse(text)
	return err == nil && slices.EqualFunc(items, want, equal)
}

func equal(a, b *yaml.Node) bool {
	sameValue := a.Value == b.Value
	// How many line breaks end a | block is up to its header and to what follows it.
	if a.Style == yaml.Literal && b.Style == yaml.Literal {
		sameValue = strings.TrimRight(a.Value, "\n") == strings.TrimRight(b.Value, "\n")
	}
	return a.Kind == b.Kind && sameValue && slices.EqualFunc(a.Items, b.Items, equal)
}
