// Package document reads the config and mapping files that people write. It
// forgives what has only one meaning, such as a key's letter case, and collects
// every problem with its line instead of stopping at the first.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

// The severities of a Problem.
const (
	Error     = "error"     // something is not in force
	Warning   = "warning"   // it is in force, but probably not as meant
	Advice    = "advice"    // a risk that only validate mentions
	Migration = "migration" // the original reads it differently
)

// A Problem says what is wrong, and after a semicolon what to do.
type Problem struct {
	File     string
	Line     int // 0 if unknown
	Severity string
	Message  string
}

// Place is FILE:LINE, or FILE where there is no line.
func Place(file string, line int) string {
	if line == 0 {
		return file
	}
	return file + ":" + strconv.Itoa(line)
}

// These bound the memory that a small, repetitive file can take.
const (
	maxProblems = 10_000  // of one severity; the rest are only counted
	maxSplit    = 200_000 // items that splitting at commas may add
)

// A Document collects the problems of the source called Name.
type Document struct {
	Name     string
	Problems []Problem
	Errors   int // short for Count(Error)

	counts map[string]int
	split  int
}

// Count says how many problems of a severity have been reported.
func (d *Document) Count(severity string) int { return d.counts[severity] }

// Report records a problem at n, which may be nil.
func (d *Document) Report(n *yaml.Node, severity, format string, args ...any) {
	if d.counts == nil {
		d.counts = map[string]int{}
	}
	d.counts[severity]++
	d.Errors = d.counts[Error]
	p := Problem{File: d.Name, Severity: severity}
	switch count := d.counts[severity]; {
	case count <= maxProblems:
		p.Message = fmt.Sprintf(format, args...)
	case count == maxProblems+1:
		p.Message = fmt.Sprintf("from here on, no more than the limit of %d such problems are shown; mend those first", maxProblems)
	default:
		return
	}
	if n != nil {
		p.Line = int(n.Line)
	}
	d.Problems = append(d.Problems, p)
}

// Syntax records an error of the YAML parser.
func (d *Document) Syntax(err error) {
	if e, ok := errors.AsType[*yaml.Error](err); ok {
		d.Report(&yaml.Node{Line: int32(e.Line)}, Error, "%s", e.Msg)
	} else {
		d.Report(nil, Error, "%v", err)
	}
}

// First takes the parser's results and returns the first document, or nil if
// there is none. It reports false, with a problem, if that one does not parse.
func (d *Document) First(docs []*yaml.Node, err error) (root *yaml.Node, ok bool) {
	if len(docs) == 0 {
		if err != nil {
			d.Syntax(err)
		}
		return nil, err == nil
	}
	const advice = "only the first YAML document counts; remove the --- or all that follows it"
	for _, later := range docs[1:] {
		if !Absent(later) {
			d.Report(later, Warning, advice)
			return docs[0], true
		}
	}
	if e, ok := errors.AsType[*yaml.Error](err); ok {
		d.Report(&yaml.Node{Line: int32(e.Line)}, Warning, advice)
	}
	return docs[0], true
}

// Mapping parses a file that holds keys and values, or nothing.
func (d *Document) Mapping(data []byte) (root *yaml.Node, ok bool) {
	root, ok = d.First(yaml.Parse(data))
	if ok && !Absent(root) && root.Kind != yaml.Mapping {
		d.Report(root, Error, "expected keys and values; write YAML or JSON")
		ok = false
	}
	if !ok && looksLikeTOML(data) {
		d.Problems[len(d.Problems)-1].Message = "this looks like TOML or INI, and only YAML and JSON are read; convert the file"
	}
	return root, ok
}

// looksLikeTOML judges by the first line that is not a comment: [table] or key = value.
func looksLikeTOML(data []byte) bool {
	for line := range bytes.Lines(data) {
		if line = bytes.Trim(line, " \t\r\n\ufeff"); len(line) > 0 && line[0] != '#' {
			key, _, assigns := bytes.Cut(line, []byte("="))
			return !bytes.ContainsAny(key, ":{") && (assigns || line[0] == '[' && line[len(line)-1] == ']')
		}
	}
	return false
}

// Absent reports whether n is missing, empty or null.
func Absent(n *yaml.Node) bool { return n == nil || n.Kind == yaml.Null }

// Fields sorts a mapping's values by key: the result has one for each known
// key, in that order, nil where it is absent. Unknown and repeated keys warn.
func (d *Document) Fields(n *yaml.Node, known ...string) []*yaml.Node {
	values := make([]*yaml.Node, len(known))
	for key, value := range n.Pairs() {
		d.assign(values, known, key, key.Value, value)
	}
	return values
}

func (d *Document) assign(values []*yaml.Node, known []string, key *yaml.Node, name string, value *yaml.Node) {
	for i := range known {
		if SameKey(known[i], name) {
			if values[i] != nil {
				d.Report(key, Warning, "%q is repeated and the last one counts; remove the other", name)
			}
			values[i] = value
			return
		}
	}
	nearest, _ := Nearest(name, known)
	d.Report(key, Warning, "unknown key %q is ignored; the nearest known key is %q", name, nearest)
}

// SameKey compares in any ASCII letter case. Unicode folding alone would take
// the Kelvin sign for a k, so the lengths must agree too; known is ASCII.
func SameKey(known, written string) bool {
	return len(known) == len(written) && strings.EqualFold(known, written)
}

// Items gives the items of a list that are not null. A lone item serves as a
// list, and {}, which Helm charts write for anything empty, as an empty one.
func Items(n *yaml.Node) []*yaml.Node {
	if Absent(n) || n.Kind == yaml.Mapping && len(n.Items) == 0 {
		return nil
	}
	if n.Kind != yaml.Sequence {
		return []*yaml.Node{n}
	}
	items := make([]*yaml.Node, 0, len(n.Items))
	for _, item := range n.Items {
		if !Absent(item) {
			items = append(items, item)
		}
	}
	return items
}

// Text gives a single value. Anything else is a problem of the given severity.
func (d *Document) Text(n *yaml.Node, severity, name string) string {
	if !Absent(n) && n.Kind != yaml.Scalar {
		d.Report(n, severity, "%s needs a single value, not a list or keys; if it holds a colon or brackets, quote it", name)
	}
	return n.Text()
}

// Texts gives the values of a list. A lone value is split at commas and not
// trimmed, as the original does.
func (d *Document) Texts(n *yaml.Node, severity, name string) []*yaml.Node {
	var texts []*yaml.Node
	if n != nil && n.Kind == yaml.Scalar {
		if n.Value == "" {
			return nil
		}
		if d.split += strings.Count(n.Value, ","); d.split > maxSplit && strings.Contains(n.Value, ",") {
			d.Report(n, severity, "splitting %s at commas goes past the limit of %d items in a file; write lists", name, maxSplit)
			return nil
		}
		for part := range strings.SplitSeq(n.Value, ",") {
			item := *n
			item.Value = part
			texts = append(texts, &item)
		}
		return texts
	}
	for _, item := range Items(n) {
		if item.Kind == yaml.Scalar {
			texts = append(texts, item)
		} else {
			d.Report(item, severity, "this item of %s is not a single value and does not count; check the indentation of its dash, and quote it if it holds a colon", name)
		}
	}
	return texts
}

// Words is like Texts for values that hold no spaces, so that a lone value is
// split at white space too.
func (d *Document) Words(n *yaml.Node, severity, name string) []string {
	var words []string
	for _, item := range d.Texts(n, severity, name) {
		words = append(words, strings.Fields(item.Value)...)
	}
	return words
}

// Retyped notes a value that the original takes for a number or a boolean and
// prints back differently, as it does the unquoted account 012345670123.
func (d *Document) Retyped(n *yaml.Node) {
	if n == nil || n.Kind != yaml.Scalar || n.Style != yaml.Plain {
		return
	}
	s := n.Value
	if printed := Number(s); printed != "" && printed != s || SameKey("true", s) || SameKey("false", s) {
		d.Report(n, Migration, "%s counts as written, but the original takes it for a number or boolean and changes it; quote it", s)
	}
}

// Number gives s as the original prints it, if unquoted it is a number, or else "".
func Number(s string) string {
	if s == "" || strings.IndexByte("+-.0123456789", s[0]) < 0 {
		return ""
	}
	digits := strings.ReplaceAll(s, "_", "")
	if i, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return strconv.FormatInt(i, 10)
	} else if f, err := strconv.ParseFloat(digits, 64); err == nil {
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
	return ""
}
