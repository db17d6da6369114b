package yaml

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestQuote(t *testing.T) {
	for _, s := range []string{"alice", "system:masters", "arn:aws:iam::111122223333:role/a+b=c@d.e_f-g"} {
		if got := Quote(s); got != s {
			t.Errorf("Quote(%q) = %s, want it plain", s, got)
		}
	}
	// Some YAML 1.1 or 1.2 reader takes each of these for something else.
	for _, s := range []string{
		"", "~", "Null", "NO", "y", "On", "012", "1e3", "0x1F", ".inf", "1:30", "2001-01-01",
		"<<", "=", "a:", "a,b", "a?", "a:{{B}}", "-a", "é",
	} {
		if got := Quote(s); got != `"`+s+`"` {
			t.Errorf("Quote(%q) = %s, want it quoted", s, got)
		}
	}
}

func TestQuoteReadsBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("aaaany0:-? \t\r\n#,[]{}&*!|>'\"%@`\\~<=." +
		"\x00\x1b\x7f\u0085\u00a0é\u2028\uFEFF\uFFFD\uFFFF😀\U0010FFFF")
	for range 5000 {
		runes := make([]rune, r.IntN(6))
		for i := range runes {
			runes[i] = alphabet[r.IntN(len(alphabet))]
		}
		s := string(runes)
		docs, err := Parse([]byte(strings.ReplaceAll("Q: Q\n---\n- [Q, {Q: Q}]", "Q", Quote(s))))
		if want := fmt.Sprintf("{%[1]q %[1]q} [[%[1]q {%[1]q %[1]q}]]", s); show(docs) != want || err != nil {
			t.Fatalf("Quote(%q) = %s reads back as %s, %v", s, Quote(s), show(docs), err)
		}
		var back string
		if err := json.Unmarshal([]byte(QuoteJSON(s)), &back); back != s || err != nil {
			t.Fatalf("QuoteJSON(%q) reads back as %q, %v", s, back, err)
		}
	}
}
