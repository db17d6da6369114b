package yaml

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

var validCases = []struct{ text, want string }{
	{"", ""},
	{"# nothing", ""},
	{"---", "~"},
	{"a\n---\nb\n...\n%YAML 1.1\n--- c", `"a" "b" "c"`},
	{"a: 012345670123\nb: ~\nc:\nd: 'null'\ne: NULL", `{"a" "012345670123" "b" ~ "c" ~ "d" "null" "e" ~}`},
	{"a:\n- b: c\n  d:\n    - - e\n-\nf: g", `{"a" [{"b" "c" "d" [["e"]]} ~] "f" "g"}`},
	{"a: 1\nA: 2\na: 3", `{"a" "1" "A" "2" "a" "3"}`},
	{"a  :\tb#c  # d\n\t\n\t# e\nf: g", `{"a" "b#c" "f" "g"}`},
	{"username: system:node:{{EC2PrivateDNSName}}", `{"username" "system:node:{{EC2PrivateDNSName}}"}`},
	{"a: b\n  c\n\n  d\ne:\n- f\n  - g", `{"a" "b c\nd" "e" ["f - g"]}`},
	{"? a\n: - b\n? c\nd: e", `{"a" ["b"] "c" ~ "d" "e"}`},

	{"a: 'it''s \\n  \n  b\n\n  c '", `{"a" "it's \\n b\nc "}`},
	{`"\0\a\b\t\n\v\f\r\e\ \"\/\\\N\_\L\P\x41\u00e9\U0001F600\ud83d\ude00"`, `"\x00\a\b\t\n\v\f\r\x1b \"/\\\u0085\u00a0\u2028\u2029Aé😀😀"`},
	{"a: \"b \\\n  \\ c\\t\n  d\"", `{"a" "b  c\t d"}`},
	{"a:\n  b: \"c\nd\"#e", `{"a" {"b" "c d"}}`},

	{"a: |\n  b\n\n   # c\n\nd: e", `{"a" "b\n\n # c\n" "d" "e"}`},
	{"a:\n|\n  b", `{"a" "b\n"}`},
	{"a: |- # c\n  b", `{"a" "b"}`},
	{"a: |+\n  b\n\nc: |\nd: |2\n   e", `{"a" "b\n\n" "c" "" "d" " e\n"}`},
	{"a: >\n  b\n  c\n\n  d\n   e\n  f", `{"a" "b c\nd\n e\nf\n"}`},
	{"a: |\n      \n  b\n\t\n  c", `{"a" "\nb\n\nc\n"}`},

	{"\t{\n\t\"a\":1,\n\t\"b\":\t[true,null,{}],\"c\"\n:\"\"\n}", `{"a" "1" "b" ["true" ~ {}] "c" ""}`},
	{"a:\n  b: [\n  c, # d\ne,\n]\n  f: g", `{"a" {"b" ["c" "e"] "f" "g"}}`},
	{"[system:masters, system:, eks:]", `["system:masters" "system:" "eks:"]`},
	{"{a, b:, c: , d:[e], f: g:}", `{"a" ~ "b" ~ "c" ~ "d" ["e"] "f" "g:"}`},
	{"[a: b, ? c, 'd':e]", `[{"a" "b"} {"c" ~} {"d" "e"}]`},

	{"[!!str null, !!int '1', !!null '', ! ~, !!str , !!map {}]", `["null" "1" ~ "~" "" {}]`},
	{"a: &x\n  &k b: c\nd: *x\n*k: e", `{"a" {"b" "c"} "d" {"b" "c"} "b" "e"}`},
	{"[&x [&x a], *x]", `[["a"] "a"]`},
	{"- &x {A: 1, b: 2}\n- a: 3\n  !!merge <<: *x", `[{"A" "1" "b" "2"} {"a" "3" "b" "2"}]`},
	{"<<: [{a: 1}, {a: 2, b: 2, b: 3}]", `{"a" "1" "b" "2" "b" "3"}`},
	{"<<: {a: 1}\n<<: {a: 2}", `{"a" "2"}`},
	{"'<<': a\n!!str <<: b", `{"<<" "a" "<<" "b"}`},
}

func TestParse(t *testing.T) {
	for _, c := range validCases {
		for _, text := range asSaved(c.text) {
			if docs, err := Parse([]byte(text)); show(docs) != c.want || err != nil {
				t.Errorf("Parse(%q) = %s, %v; want %s", text, show(docs), err, c.want)
			}
		}
	}
}

// asSaved returns text in the forms that editors give it.
func asSaved(text string) []string {
	return []string{text, text + "\n", "\uFEFF" + text, strings.ReplaceAll(text+"\n", "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r")}
}

var invalidCases = []struct {
	text string
	line int
	want string
}{
	{"a:\n\tsecret: c", 2, "tab"},
	{"a:\n  b: c\n  \tsecret: e", 3, "tab"},
	{"a:\n  \t- secret", 2, "tab"},
	{"\ta: secret", 1, "tab"},
	{"a:\n    b: c\n  secret: e", 3, "indentation"},
	{"  a: b\nc: secret", 2, "indentation"},
	{"a: secret\n  c: d", 2, "from the value on line 1"},
	{"a:\n  - b\n  secret: d", 3, "indentation"},
	{"- a\nsecret: b", 2, "indentation"},
	{"a: b\n- secret", 2, "list item"},
	{"a: - secret", 1, "list item"},
	{"a: b\nc:secret\nd: e", 2, "the space after it"},
	{"a: secret: b", 1, "quote it"},
	{"a: secret:", 1, "quote it"},
	{"a: b\nc: \"secret\nd: e", 2, "quote that opens"},
	{"a: \"secret\nb: \"c\"", 1, "quote that opens"},
	{"a: 'secret\n---\n'", 1, "quote that opens"},
	{"a: 'it's secret'", 1, "quote the whole value"},
	{"a: [secret,\n  b", 1, "[ on this line is never closed"},
	{"a: [secret\nb: c", 2, "closes the [ on line 1"},
	{"{\"a\": \"secret\"\n \"b\": 1}", 2, "expected a comma"},
	{"{\"a\": \"secret\"}}", 1, "unexpected text"},
	{"[secret,,]", 1, "comma"},
	{"a: {{secret}}", 1, "{{ here"},
	{"- {{secret}}:x", 1, "quote it"},
	{"a: {{ .Values.secret }}", 1, "quote it"},
	{"a: [system:node:{{secret}}]", 1, "{{ here"},
	{"a: [{{secret}}]", 1, "{{ here"},
	{"a: *secret", 1, "quote it"},
	{"a: *", 1, "quote it"},
	{"a: @secret", 1, "quote it"},
	{"a: `secret`", 1, "quote it"},
	{"a: %secret", 1, "quote it"},
	{"a: >secret", 1, "after | or >"},
	{`a: "C:\secret"`, 1, "backslash"},
	{`"\ud83d secret"`, 1, "backslash"},
	{`"\ud83d\u0041"`, 1, "backslash"},
	{`"\U00110000"`, 1, "backslash"},
	{`"\x+1"`, 1, "backslash"},
	{"a: [\n<<<<<<< secret\nb\n=======\nc\n>>>>>>> d\n]", 2, "merge-conflict"},
	{"a: !secret b", 1, "tags (!)"},
	{"a: !!binary secret", 1, "tags (!)"},
	{"a: !!seq secret", 1, "its tag"},
	{"a: !!null secret", 1, "its tag"},
	{"a: !!str [secret]", 1, "its tag"},
	{"%TAG ! secret\n---", 1, "%TAG"},
	{"%secret\na: b", 2, "expected ---"},
	{"[secret]: b", 1, "as a key is not supported"},
	{": secret", 1, "empty keys"},
	{"a: &secret\n  b: *secret", 2, "recursive"},
	{"a: &x b\nc: &x [*x]", 2, "recursive"},
	{"a: &x b\nc: &secret *x", 2, "an alias cannot"},
	{"&x &secret a", 1, "two anchors"},
	{"&secret a\n--- *secret", 2, "no anchor"},
	{"<<: secret", 1, "<< takes a mapping"},
	{"a: b\nc: secr\xe9t", 2, "not UTF-8"},
	{"a\x00:\x00", 1, "not UTF-8"},
	{"a: b\n# secret\x1b", 2, "U+001B"},
	{"a: secret\x00", 1, "U+0000"},
	{"# secret\u2028a: b", 1, "U+2028"},
	{"a: b\n\uFEFFsecret: c", 2, "U+FEFF"},
	{"a\x00:\x00", 1, "not UTF-8"},
}

func TestErrors(t *testing.T) {
	for _, c := range invalidCases {
		for _, text := range asSaved(c.text) {
			_, err := Parse([]byte(text))
			var e *Error
			if !errors.As(err, &e) || e.Line != c.line || !strings.Contains(e.Msg, c.want) || strings.Contains(e.Msg, "secret") {
				t.Errorf("Parse(%q): %v; want line %d with %q and none of the input", text, err, c.line, c.want)
			}
		}
	}
}

func TestDocumentsBeforeAnError(t *testing.T) {
	if docs, err := Parse([]byte("a\n---\nb: c\n  d: e")); show(docs) != `"a"` || err == nil {
		t.Errorf("got %s, %v", show(docs), err)
	}
}

func TestLimits(t *testing.T) {
	rep := strings.Repeat
	nest := func(n int, s string) string { return rep("[", n) + s + rep("]", n) }
	laughs := "- &a [x, x]\n"
	for c := 'b'; c <= 'z'; c++ {
		laughs += fmt.Sprintf("- &%c [%s]\n", c, rep(fmt.Sprintf("*%c,", c-1), 9))
	}
	for _, c := range []struct{ name, text, limit string }{
		{"size", rep("a", maxBytes), ""},
		{"size", rep("a", maxBytes+1), "16 MiB"},
		{"flow depth", nest(64, "a"), ""},
		{"flow depth", nest(65, ""), "64 levels"},
		{"flow depth", rep("[", 1e6), "64 levels"},
		{"pair depth", nest(64, "a: b"), "64 levels"},
		{"block depth", rep("- ", 63) + "a: b", ""},
		{"block depth", rep("- ", 64) + "a: b", "64 levels"},
		{"block depth", rep("? ", 1e6), "64 levels"},
		{"alias depth", "- &a " + nest(32, "") + "\n- " + nest(31, "*a"), ""},
		{"alias depth", "- &a " + nest(32, "") + "\n- " + nest(32, "*a"), "64 levels"},
		{"nodes", nest(1, rep("a,", maxNodes-1)), ""},
		{"nodes", nest(1, rep("a,", 4*maxNodes)), "2 million"},
		{"alias nodes", "- &a [a]\n" + rep("- *a\n", maxAliasNodes/2), ""},
		{"alias nodes", "- &a [a]\n" + rep("- *a\n", maxAliasNodes/2+1), "200,000"},
		{"alias nodes", laughs, "200,000"},
		{"merged nodes", "- &a {a: b}\n" + rep("- <<: *a\n", 1e5), "200,000"},
		{"alias text", "- &a " + rep("a", 1<<20) + rep("\n- *a", 16), ""},
		{"alias text", "- &a " + rep("a", 1<<20) + rep("\n- *a", 1e5), "16 MiB of text"},
	} {
		_, err := Parse([]byte(c.text))
		if (err == nil) != (c.limit == "") || err != nil && !strings.Contains(err.Error(), c.limit) {
			t.Errorf("%s, %d bytes: got %v, want limit %q", c.name, len(c.text), err, c.limit)
		}
	}
}

func TestPositions(t *testing.T) {
	const text = "# c\r\na: &x [b, 'c'] # d\r\n\r\ne:\r\n  - |\r\n    f\r\n\r\n  - *x\r\n"
	docs, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	walk(docs[0].Items, func(n *Node) { got = append(got, fmt.Sprint(n.Line, " ", text[n.Start:n.End])) })
	want := []string{"2 a", "2 [b, 'c']", "2 b", "2 'c'", "4 e", "5 - |\r\n    f\r\n\r\n  - *x", "5 |\r\n    f", "8 *x", "2 b", "2 'c'"}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestParseText(t *testing.T) {
	for text, want := range map[string]string{
		"#\nk: |\n\n  - a\n  # c\n  - b": "[4 6]",
		"k: !!str\n  |-\n  - a\n  - b":   "[3 4]",
		"x: &x |\n  - a\n  - b\nk: *x":   "[2 3]",
		"#\nk: \"- a\\n- b\"\nz: 1":      "[2 2]",
		"#\nk: >\n  [a,\n\n  b]":         "[2 2]",
		"k:":                             "[]",
		"#\nk: |\n  - a\n  - @":          "line 4: a value cannot",
		"#\nk: \"- a\\n\\n- @\"":         "line 2: in the text that starts here: line 3: a value cannot",
		"#\nk: [a]":                      "line 2: expected text",
	} {
		outer, err := Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		docs, err := outer[0].Get("k").ParseText()
		var lines []int32
		for _, doc := range docs {
			walk(doc.Items, func(n *Node) { lines = append(lines, n.Line) })
		}
		got := fmt.Sprint(lines)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestGet(t *testing.T) {
	docs, err := Parse([]byte("roleARN: a\nrolearn: b\ngone: c\ngone: ~\nlist: [d, e]\n\u212Aey: f"))
	if err != nil {
		t.Fatal(err)
	}
	n := docs[0]
	if got := n.Get("RoleArn").Text(); got != "b" {
		t.Errorf("got %q, want the last value", got)
	}
	if n.Get("gone") != nil || n.Get("key") != nil || n.Get("list").Get("d") != nil || n.Get("x").Get("y").Text() != "" {
		t.Error("found a value that is absent")
	}
}

func walk(nodes []*Node, visit func(*Node)) {
	for _, n := range nodes {
		visit(n)
		walk(n.Items, visit)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range validCases {
		f.Add(c.text)
	}
	for _, c := range invalidCases {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		docs, err := Parse([]byte(text))
		walk(docs, func(n *Node) {
			if n.Line < 1 || n.Start > n.End || int(n.End) > len(text) || n.Kind == Mapping && len(n.Items)%2 != 0 {
				t.Fatalf("malformed node %+v", n)
			}
		})
		if !strings.Contains(text, "\r") {
			crlf, crlfErr := Parse([]byte(strings.ReplaceAll(text, "\n", "\r\n")))
			if show(crlf) != show(docs) || (err == nil) != (crlfErr == nil) {
				t.Fatalf("got %s, %v, but with CRLF %s, %v", show(docs), err, show(crlf), crlfErr)
			}
		}
		// JSON that is plain ASCII must be read, and agree with encoding/json.
		var want any
		if json.Unmarshal([]byte(text), &want) != nil || strings.ContainsFunc(text, func(r rune) bool { return r > '~' }) {
			return
		}
		if err != nil {
			if msg := err.Error(); !strings.Contains(msg, "limit") && !strings.Contains(msg, "backslash") {
				t.Fatalf("JSON is refused: %v", err)
			}
		} else if !matches(docs[0], want) {
			t.Fatalf("got %s, want %v", show(docs), want)
		}
	})
}

// BenchmarkParse has a large real file, and shapes that would expose any cost
// that grows faster than the input.
func BenchmarkParse(b *testing.B) {
	lines := func(format string) string {
		var text strings.Builder
		for i := range 100_000 {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	for _, c := range []struct{ name, text string }{
		{"rules", lines("- rolearn: arn:aws:iam::111122223333:role/team-%d\n  username: dev:{{SessionName}}\n  groups:\n  - developers\n")},
		{"one line", "[" + lines(`{"rolearn":"arn:aws:iam::111122223333:role/team-%d","groups":["developers"]},`) + "]"},
		{"keys", lines("key%d: value\n")},
		{"merges", lines("<<: {key%d: value}\n")},
		{"anchors", lines("--- &a%d x\n")},
		{"plain", lines("word %d\n\n")},
		{"escapes", `"` + lines(`\t%d \u00e9`+"\n") + `"`},
		{"block", "|\n" + lines("  line %d\n")},
	} {
		b.Run(c.name, func(b *testing.B) {
			data := []byte(c.text)
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Parse(data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
