package mapper

import "strings"

// mentions gives the ARNs, accounts and permission sets that text which does not
// parse names outside its comments, in lower case. Each must be there whole, so
// that role/Admin2 does not keep role/Admin.
func mentions(text string) map[string]bool {
	// A comma or colon may be part of a name, but not next to one of our keys.
	text = strings.NewReplacer(`\/`, "/", ",username", " ", ",groups", " ", ",userid", " ", ",partition", " ",
		"permissionsetname", " permissionsetname ", "accountid:", " accountid ").Replace(uncomment(lower(text)))
	words := map[string]bool{}
	var previous, set, account string // the last two, of the sso rule being read
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return strings.ContainsRune(" \t\r\n\"'`{}[]", c) }) {
		switch word = strings.Trim(word, ",:"); {
		case word == "":
			continue
		case strings.Contains(word, "arn:aws"):
			words[word[strings.Index(word, "arn:aws"):]] = true
		case previous == "permissionsetname":
			set = word
		case previous == "accountid":
			account = word
		case strings.HasSuffix(word, "sso"):
			set, account = "", ""
		default:
			for part := range strings.FieldsFuncSeq(word, func(c rune) bool { return strings.ContainsRune(",:-", c) }) {
				words[part] = true
			}
		}
		if previous = word; set != "" && account != "" {
			words[account+":"+set], set, account = true, "", ""
		}
	}
	return words
}

// mention is what mentions gives for text that names the rule.
func (r *rule) mention() string {
	if r.tier == bySSO {
		_, accountAndSet, _ := strings.Cut(r.Match, ":")
		return accountAndSet
	}
	return r.Match
}

// uncomment errs towards seeing a comment, as people also try // and /* in JSON.
func uncomment(text string) string {
	var kept []byte
	for text != "" {
		afterWord := len(kept) > 0 && isAlphanumeric(rune(kept[len(kept)-1]))
		switch {
		case !afterWord && (text[0] == '#' || strings.HasPrefix(text, "//")):
			_, text, _ = strings.Cut(text, "\n")
		case !afterWord && strings.HasPrefix(text, "/*"):
			_, text, _ = strings.Cut(text, "*/")
		default:
			kept, text = append(kept, text[0]), text[1:]
			continue
		}
		kept = append(kept, '\n')
	}
	return string(kept)
}
