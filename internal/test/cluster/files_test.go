//go:build e2e && linux

package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

// replace fails if there is nothing to replace.
func replace(t *testing.T, text, from, to string) string {
	t.Helper()
	if !strings.Contains(text, from) {
		t.Fatalf("there is no %q in:\n%s", from, text)
	}
	return strings.ReplaceAll(text, from, to)
}

// snippet returns the first block of code on a page of the docs that holds marker.
func snippet(t *testing.T, page, marker string) string {
	t.Helper()
	parts := strings.Split(read(t, filepath.Join(projectRoot, "docs", page)), "```")
	for i := 1; i < len(parts); i += 2 {
		_, code, _ := strings.Cut(parts[i], "\n") // the first line names the language
		if strings.Contains(code, marker) {
			return code
		}
	}
	t.Fatalf("no example in %s holds %q", page, marker)
	return ""
}
