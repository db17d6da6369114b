package document

import (
	"math"
	"strings"
)

// maxWord bounds the work that one absurdly long word can cause.
const maxWord = 128

// Nearest returns the candidate that takes the fewest edits to become word, in
// any letter case, and that number. Of equally near ones the first wins.
func Nearest(word string, candidates []string) (nearest string, edits int) {
	edits = math.MaxInt
	word = strings.ToLower(word[:min(len(word), maxWord)])
	for _, c := range candidates {
		if d := distance(word, strings.ToLower(c[:min(len(c), maxWord)])); d < edits {
			nearest, edits = c, d
		}
	}
	return nearest, edits
}

// distance is Levenshtein's, in bytes.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal, row[j+1] = row[j+1], min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
