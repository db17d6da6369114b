package yaml

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// TestSuite runs the official YAML test suite.
func TestSuite(t *testing.T) {
	dir := os.Getenv("SUITES_DIR")
	if dir == "" {
		t.Skip("SUITES_DIR is not set, so the YAML test suite is not run")
	}
	data, err := os.ReadFile(filepath.Join(dir, "yaml.json"))
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		ID, Name, YAML string
		Invalid        bool
		Documents      []any // nil if JSON cannot express them
	}
	if err := json.Unmarshal(data, &cases); err != nil {
		t.Fatal(err)
	}
	var valid, read, invalid int
	var tolerated []string
	for _, c := range cases {
		docs, err := Parse([]byte(c.YAML))
		if c.Invalid {
			invalid++
			if err == nil {
				tolerated = append(tolerated, c.ID)
			}
			continue
		}
		valid++
		switch {
		case err != nil && strings.Contains(err.Error(), "not supported"):
			t.Logf("%s is refused: %v", c.ID, err)
		case err != nil:
			t.Errorf("%s (%s) is refused, but not by name: %v\n%s", c.ID, c.Name, err, c.YAML)
		case c.Documents != nil && !slices.EqualFunc(docs, c.Documents, matches):
			t.Errorf("%s (%s) is misread as %s, want %q\n%s", c.ID, c.Name, show(docs), c.Documents, c.YAML)
		default:
			read++
		}
	}
	t.Logf("read %d of %d valid cases; accepted %d of %d invalid ones: %v",
		read, valid, len(tolerated), invalid, tolerated)
	if valid == 0 || read*100 < valid*75 {
		t.Errorf("read %d of %d valid cases, want 75%% or more", read, valid)
	}
}

// matches compares scalars by text or by value.
func matches(n *Node, want any) bool {
	switch want := want.(type) {
	case string:
		return n.Kind == Scalar && n.Value == want
	case bool:
		return strings.EqualFold(n.Text(), strconv.FormatBool(want))
	case float64:
		if f, err := strconv.ParseFloat(n.Text(), 64); err == nil {
			return f == want
		}
		i, err := strconv.ParseInt(n.Text(), 0, 64)
		return err == nil && float64(i) == want
	case []any:
		return n.Kind == Sequence && slices.EqualFunc(n.Items, want, matches)
	case map[string]any:
		got := map[string]*Node{}
		for key, value := range n.Pairs() {
			got[key.Value] = value
		}
		return n.Kind == Mapping && maps.EqualFunc(got, want, matches)
	}
	return n.Kind == Null
}

// show writes nodes on one line, with ~ for Null and scalars in Go's quotes.
func show(nodes []*Node) string {
	var parts []string
	for _, n := range nodes {
		switch n.Kind {
		case Null:
			parts = append(parts, "~")
		case Scalar:
			parts = append(parts, strconv.Quote(n.Value))
		case Sequence:
			parts = append(parts, "["+show(n.Items)+"]")
		case Mapping:
			parts = append(parts, "{"+show(n.Items)+"}")
		}
	}
	return strings.Join(parts, " ")
}
