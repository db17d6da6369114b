package edit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/text"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

// A File is a text with a document that is a mapping, or is empty. Its edits
// keep every comment but those of a removed item, and one that changes no value
// changes no byte. After an edit has failed the others do nothing, and Bytes
// returns the error.
type File struct {
	// Exact makes it an error to give a | block at the end of the text a final line
	// break, or to take that away. Our parser reads both alike, and kubectl's does not.
	// That is harmless where the block holds YAML, and not where it holds a token.
	Exact bool

	original []byte
	text     string
	docs     []*yaml.Node // of text; the first is Null if there is none
	doc      int          // the index of the one that is edited
	err      error
}

// A Path leads from the root to a value. Each step is an index in Node.Items.
type Path []int

// Open starts to edit the first document of data.
func Open(data []byte) *File {
	f := &File{original: data}
	f.docs, f.err = parseFile(data)
	decoded, _ := text.Decode(data) // the parser has reported any error
	f.text = string(decoded)
	return f
}

func parseFile(data []byte) ([]*yaml.Node, error) {
	docs, err := yaml.Parse(data)
	if err == nil && len(docs) > 0 {
		return docs, nil
	}
	return []*yaml.Node{{Kind: yaml.Null}}, err
}

// Documents returns the root of each document. The nodes are good until the next edit.
func (f *File) Documents() []*yaml.Node { return f.docs }

// Select turns to the document that holds n, and returns the path of n in it.
// The node must be among those that Documents leads to.
func (f *File) Select(n *yaml.Node) Path {
	path, _ := pathTo(n, f.docs)
	f.doc = path[0]
	return path[1:]
}

func pathTo(n *yaml.Node, among []*yaml.Node) (path Path, found bool) {
	for i, other := range among {
		if other == n {
			return Path{i}, true
		}
		if inner, found := pathTo(n, other.Items); found {
			return append(Path{i}, inner...), true
		}
	}
	return nil, false
}

func (f *File) root() *yaml.Node { return f.docs[f.doc] }

// Bytes returns the edited text, in the encoding of the original.
func (f *File) Bytes() ([]byte, error) {
	if f.err != nil {
		return nil, f.err
	}
	return text.EncodeLike(f.original, []byte(f.text)), nil
}

// Find returns the value of key in the mapping at path, and the path of that
// value. If the key is absent, the value is a Null and the path is nil.
func (f *File) Find(path Path, key string) (*yaml.Node, Path) {
	mapping := f.At(path)
	i := valueIndex(mapping, key)
	if i < 0 {
		return &yaml.Node{Kind: yaml.Null}, nil
	}
	return mapping.Items[i], path.Item(i)
}

// Item returns the path of an item of the list at p.
func (p Path) Item(index int) Path { return append(slices.Clone(p), index) }

// Set gives a key of the mapping at path its value, and adds the key if need be.
func (f *File) Set(path Path, field Field) { f.set(path, field.Key, field.node()) }

// Merge is Set, except that a mapping that is there keeps the keys that field
// does not have, at any depth.
func (f *File) Merge(path Path, field Field) {
	old, inner := f.Find(path, field.Key)
	if field.Map == nil || old.Kind != yaml.Mapping || len(old.Items) == 0 {
		f.Set(path, field)
		return
	}
	for _, child := range field.Map {
		f.Merge(inner, child)
	}
}

func (f *File) set(path Path, key string, value *yaml.Node) {
	mapping := f.At(path)
	i := valueIndex(mapping, key)
	if i >= 0 && equal(mapping.Items[i], value) || !f.mayChange(path, yaml.Mapping) {
		return
	}
	items := slices.Clone(mapping.Items)
	if i >= 0 && !items[i-1].Merged {
		items[i] = value
		f.commit(path, yaml.Mapping, items, f.withValue(mapping, i, value))
		return
	}
	// A mapping's own keys come before those that << brings in, and hide them.
	if i >= 0 {
		items = slices.Delete(items, i-1, i+1)
	}
	ownItems := 2 * len(pairsAsList(mapping).Items)
	items = slices.Insert(items, ownItems, scalar(key), value)
	f.commit(path, yaml.Mapping, items, f.withPair(mapping, key, value))
}

// Add appends an item to the list under a key of the mapping at path. It makes
// the list if the key is absent or null.
func (f *File) Add(path Path, key string, item []Field) {
	added := Node(item)
	list, listPath := f.Find(path, key)
	if list.Kind == yaml.Null || list.Kind == yaml.Sequence && len(list.Items) == 0 {
		f.set(path, key, &yaml.Node{Kind: yaml.Sequence, Items: []*yaml.Node{added}})
		return
	}
	f.Append(listPath, item)
}

// Append adds an item to the list at listPath, laid out like that list.
func (f *File) Append(listPath Path, item []Field) {
	if !f.mayChange(listPath, yaml.Sequence) {
		return
	}
	list, added := f.At(listPath), Node(item)
	var changed string
	if list.Style == yaml.Flow {
		changed = appendFlow(f.text, list, flowEntry{value: added, step: f.indentStep()})
	} else {
		changed = insertLines(f.text, nextLine(f.text, int(list.End)), blockItem(f.text, list, added))
	}
	f.commit(listPath, yaml.Sequence, append(slices.Clone(list.Items), added), changed)
}

// Remove takes items out of their lists, as the function [Remove] does.
func (f *File) Remove(paths ...Path) {
	if f.err != nil {
		return
	}
	var r removal
	r, f.err = newRemoval(f.root(), paths)
	if f.err == nil {
		f.accept(r.result(f.root()), r.from(f.text))
	}
}

// Delete removes a key from the mapping at path, if it is there. It cannot
// remove a mapping's only key.
func (f *File) Delete(path Path, key string) {
	mapping := f.At(path)
	i := valueIndex(mapping, key)
	if i < 0 || !f.mayChange(path, yaml.Mapping) {
		return
	}
	if mapping.Items[i-1].Merged {
		f.err = sharedValue(mapping)
		return
	}
	var changed string
	if mapping.Style == yaml.Flow {
		changed = cut(f.text, flowSpans(f.text, pairsAsList(mapping), map[int]bool{i / 2: true})...)
	} else {
		changed = cut(f.text, linesOf(f.text, int(mapping.Items[i-1].Start), int(mapping.Items[i].End)))
	}
	f.commit(path, yaml.Mapping, slices.Delete(slices.Clone(mapping.Items), i-1, i+1), changed)
	f.Delete(path, key) // it may be repeated
}

// withValue returns the text with another value at index i of a mapping.
func (f *File) withValue(mapping *yaml.Node, i int, value *yaml.Node) string {
	key, old := mapping.Items[i-1], mapping.Items[i]
	before, after := f.text[:key.End], f.text[old.End:]
	if mapping.Style == yaml.Flow {
		entry := flowEntry{value: value, step: f.indentStep()}
		written := entry.onOneLine()
		if indent, ownLine := indentOf(f.text, int(key.Start)); ownLine {
			written = withLineBreaksOf(f.text, entry.spread(indent))
		}
		return before + ": " + written + after
	}
	// The lines below the key go in separately, so that a comment that followed
	// the old value stays on the key's line.
	written := layout{quote: yaml.Quote}.underKey(value, spaces(column(f.text, mapping)))
	firstLine, otherLines, _ := strings.Cut(written, "\n")
	changed := before + ":" + firstLine + after
	if otherLines == "" {
		return changed
	}
	return insertLines(changed, nextLine(changed, int(key.End)), otherLines)
}

// withPair returns the text with a pair at the end of a mapping.
func (f *File) withPair(mapping *yaml.Node, key string, value *yaml.Node) string {
	if mapping.Style == yaml.Flow {
		return appendFlow(f.text, pairsAsList(mapping), flowEntry{key: key, value: value, step: f.indentStep()})
	}
	l := layout{quote: yaml.Quote}
	if mapping.Kind == yaml.Null { // an empty document, which may be spelt null
		changed := f.text[:mapping.Start] + f.text[mapping.End:]
		return insertLines(changed, nextToken(changed, int(mapping.Start)), l.pair(key, value, ""))
	}
	lines := l.pair(key, value, spaces(column(f.text, mapping)))
	return insertLines(f.text, nextLine(f.text, int(mapping.End)), lines)
}

// indentStep returns the indentation of the first key, which in JSON is one level.
func (f *File) indentStep() string {
	root := f.root()
	if len(root.Items) == 0 {
		return "  "
	}
	indent, ownLine := indentOf(f.text, int(root.Items[0].Start))
	if !ownLine || indent == "" {
		return "  "
	}
	return indent
}

// mayChange reports whether the value at path is of the given kind, and stands
// in the text where the path leads. If not, the edit fails.
func (f *File) mayChange(path Path, kind yaml.Kind) bool {
	if f.err != nil {
		return false
	}
	n, err := follow(f.root(), path)
	if err != nil {
		f.err = err
		return false
	}
	emptyFile := len(path) == 0 && n.Kind == yaml.Null
	if n.Kind != kind && !emptyFile {
		f.err = fmt.Errorf("line %d: the value is not of the kind that belongs there; mend it by hand", n.Line)
	}
	return f.err == nil
}

func sharedValue(n *yaml.Node) error {
	return fmt.Errorf("line %d: the value is shared through an anchor (&name); write it out by hand", n.Line)
}

// commit makes changed the text, if all that differs in it is that the
// collection at path has these items.
func (f *File) commit(path Path, kind yaml.Kind, items []*yaml.Node, changed string) {
	if docs, err := parseFile([]byte(changed)); err == nil {
		changed = restoreComments(f.text, f.docs, changed, docs)
	}
	f.accept(replaced(f.root(), path, &yaml.Node{Kind: kind, Items: items}), changed)
}

// accept makes changed the text, if all that differs in it is that the document has this root.
func (f *File) accept(root *yaml.Node, changed string) {
	want := slices.Clone(f.docs)
	want[f.doc] = root
	docs, err := parseFile([]byte(changed))
	if err != nil || !slices.EqualFunc(docs, want, equal) {
		f.err = errors.New("the text would not read back as intended, " +
			"as when other values use an anchor (&name) in the part that changes; edit it by hand")
		return
	}
	if f.Exact && endsInsideBlock(f.text, f.docs) != endsInsideBlock(changed, docs) {
		f.err = errors.New("the value of a | block would gain or lose its last line break; " +
			"write |- in place of the |, or end the file with a line break")
		return
	}
	f.text, f.docs = changed, docs
}

// endsInsideBlock reports whether text ends on the last line of a | or > block,
// where a line break would be part of the value.
func endsInsideBlock(text string, docs []*yaml.Node) bool {
	last := docs[len(docs)-1]
	for len(last.Items) > 0 {
		last = last.Items[len(last.Items)-1]
	}
	isBlock := last.Style == yaml.Literal || last.Style == yaml.Folded
	return isBlock && int(last.End) == len(text) && strings.HasSuffix(last.Value, "\n")
}

// replaced returns a copy of root with another value at path.
func replaced(root *yaml.Node, path Path, value *yaml.Node) *yaml.Node {
	if len(path) == 0 {
		return value
	}
	items := slices.Clone(root.Items)
	items[path[0]] = replaced(items[path[0]], path[1:], value)
	return &yaml.Node{Kind: root.Kind, Items: items}
}

// At returns the value at path.
func (f *File) At(path Path) *yaml.Node {
	n := f.root()
	for _, i := range path {
		n = n.Items[i]
	}
	return n
}

// valueIndex returns the index in n.Items of the last value of key, or -1.
// Unlike Node.Get it minds the letter case, as other readers of the file do.
func valueIndex(n *yaml.Node, key string) int {
	if n.Kind != yaml.Mapping {
		return -1
	}
	for i := len(n.Items) - 1; i > 0; i -= 2 {
		if n.Items[i-1].Value == key {
			return i
		}
	}
	return -1
}
