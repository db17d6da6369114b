package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/text"
)

// JSON declares -o, and returns whether it asks for JSON.
func (f *flags) JSON() *bool {
	v := new(jsonValue)
	f.Var(v, "output", "o", "print as `text|json`")
	return (*bool)(v)
}

type jsonValue bool

func (v *jsonValue) String() string { return "" }

func (v *jsonValue) Set(s string) error {
	*v = s == "json"
	if s != "json" && s != "text" && s != "" {
		return errors.New("use text or json")
	}
	return nil
}

// printJSON writes one indented value.
func printJSON(w io.Writer, v any) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}

// maxColumn keeps one very long cell from widening every row.
const maxColumn = 100

// printTable aligns the columns of rows.
func printTable(w io.Writer, rows [][]string) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], min(utf8.RuneCountInString(printable(cell)), maxColumn))
		}
	}
	var out []byte
	for _, row := range rows {
		var line string
		for i, cell := range row {
			line += fmt.Sprintf("%-*s  ", widths[i], printable(cell))
		}
		out = append(out, strings.TrimRight(line, " ")+"\n"...)
	}
	w.Write(out)
}

func printable(s string) string { return text.Printable(s) }
