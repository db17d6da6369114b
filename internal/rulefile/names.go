package rulefile

import (
	"cmp"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/ascii"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/policy"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

// names is a set of matches, each as nameOf gives it.
type names map[string]bool

// nameOf gives what a damaged part must name for a last good rule to stay.
func nameOf(rule *policy.Rule) string {
	if rule.Rank == policy.ByPermissionSet {
		_, accountAndSet, _ := strings.Cut(rule.Key, ":")
		return accountAndSet
	}
	return ascii.Lower(rule.Key)
}

// namesInNode gives the matches that a node names.
func namesInNode(n *yaml.Node) names {
	named := names{}
	for _, item := range document.Items(n) {
		s := &scanner{place: inRules, named: named}
		s.scan(string(appendAsText(nil, item)))
	}
	return named
}

// appendAsText writes a node so that a scanner finds its keys and values. It
// leaves out a deny list, which names those who are to be kept out.
func appendAsText(text []byte, n *yaml.Node) []byte {
	text = append(text, n.Text()+"\n"...)
	for key, value := range n.Pairs() {
		if !nearDenyList(key.Value, value) {
			text = append(text, key.Value+": "...)
			text = appendAsText(text, value)
		}
	}
	if n.Kind == yaml.Sequence {
		for _, item := range n.Items {
			text = appendAsText(text, item)
		}
	}
	return text
}

// A scanner finds the matches in text that does not parse. It goes by words
// alone, since it is the layout that is broken. A match must be there whole and
// outside comments, so that role/Admin2 does not keep role/Admin.
type scanner struct {
	place   place
	named   names
	sawDeny bool // the text has a deny list, or a part of one

	// headings holds the sections that the source is known to have. The entries
	// of any other may have lost their heading, and stand under another key.
	headings sectionSet

	key string // the last word, if it was a key
	// The parts of the sso rule being read.
	inSSO    bool
	set      string
	accounts []string
}

// A place is the kind of setting that the scanner is in. Only names inRules count.
type place uint8

const (
	inRules     place = iota
	inSetting         // another setting, which the key of a rule ends
	inScrubbed        // like inSetting, but with accounts of its own
	inLookalike       // a setting whose entries look like rules, which only a heading ends
	inDenies
)

// scannerFor starts in the value of a section.
func (r *reader) scannerFor(s section) *scanner {
	scanner := &scanner{place: inRules, named: names{}}
	if s == denyList {
		scanner.place = inDenies
	}
	for other := range sectionCount {
		if r.lists[other] != nil {
			scanner.headings |= other.bit()
		}
	}
	return scanner
}

// scannerForFile starts at the top of a file.
func scannerForFile() *scanner { return &scanner{place: inSetting, named: names{}} }

// settingNames holds the last part of each of the config file's keys.
var settingNames = func() (keys []string) {
	for _, key := range document.ConfigKeys {
		keys = append(keys, strings.TrimPrefix(key, "server."))
	}
	return keys
}()

func (s *scanner) scan(text string) {
	// A list may be held as a quoted string. A comma may be part of a name, but not before one of our keys.
	text = strings.NewReplacer(`\/`, "/", `\n`, "\n", `\"`, `"`, `":`, ": ", "':", ": ",
		",username", " username", ",groups", " groups", ",userid", " userid", ",expires", " expires",
		",partition", " partition", ",accountid", " accountid", ",permissionsetname", " permissionsetname",
	).Replace(ascii.Lower(text))

	text = uncomment(text)
	for section := range sectionCount {
		if strings.Contains(text, ascii.Lower(section.String())+":") {
			s.headings |= section.bit()
		}
	}

	skipLine := false
	for line := range strings.Lines(text) {
		// kubectl keeps a copy of an earlier state in an annotation, on this line or the next.
		isCopy := strings.Contains(line, "last-applied-configuration")
		if !skipLine && !isCopy {
			s.line(line)
		}
		skipLine = isCopy && strings.Contains(line, "|")
	}
}

func (s *scanner) line(line string) {
	isSeparator := func(c rune) bool { return strings.ContainsRune(" \t\r\n\"'`{}[]|", c) }
	for {
		line = strings.TrimLeftFunc(line, isSeparator)
		end := strings.IndexFunc(line+" ", isSeparator)
		if end == 0 {
			return
		}
		if line[0] == '-' {
			s.key = "" // an item of a list is not its key's one value
		}
		word := strings.TrimLeft(line[:end], "-,")
		line = line[end:]

		// A key may lack the space after its colon, or the colon itself.
		key, value, hasColon := strings.Cut(word, ":")
		switch {
		case strings.HasPrefix(word, "arn:aws"):
			s.value(word)
		case hasColon && !arn.IsAccount(key):
			rest := strings.TrimSpace(value + line)
			s.enter(key, rest == "" || strings.Contains(`[{|>"`, rest[:1]))
			s.value(value)
		case s.key != "username" && (nearRuleSection(word) || document.Known(word, matchKeys) != ""):
			s.enter(word, true)
		default:
			s.value(word)
		}
	}
}

// enter follows a key. It opensList if no plain value stands after it on its line.
func (s *scanner) enter(key string, opensList bool) {
	key = key[strings.LastIndexByte(key, '.')+1:]
	key = cmp.Or(document.Near(key, 1, "permissionsetname", "accountid"), key)
	s.key = key
	isOfSSO := key == "permissionsetname" || key == "accountid"
	isMatch := document.Known(key, matchKeys) != ""
	if isMatch || nearRuleSection(key) || key == "permissionsetname" && s.set != "" {
		s.set, s.accounts = "", nil
	}
	s.inSSO = key == "accountid"

	switch {
	case nearRuleSection(key):
		s.place = inRules
	case opensList && nearDenyList(key, nil):
		s.place, s.sawDeny = inDenies, true
	case s.place == inDenies && isMatch && s.headings&sectionOf(key).bit() == 0:
		s.place = inRules
	case s.place == inDenies && key == "sessionname":
		// It is both a setting and a key of a deny.
	case opensList && key != "server" && (isRenamedSection(key) || key == "accounts" || key == "metadata"):
		s.place = inLookalike
	case key == "partition":
		// It is both a setting and a key of sso, and its value names nobody.
	case key == "scrubbedaccounts":
		s.place = inScrubbed
	case key == "data" || document.Known(key, settingNames) != "":
		s.place = inSetting
	case (s.place == inSetting || s.place == inScrubbed) && (isMatch || isOfSSO):
		s.place = inRules
	}
}

func (s *scanner) value(word string) {
	word = strings.Trim(word, ",:")
	if word == "" {
		return
	}
	key := s.key
	s.key = ""
	s.sawDeny = s.sawDeny || s.place == inDenies
	isLostAccount := key == "" && arn.IsAccount(word) && s.headings&mapAccounts.bit() == 0
	switch start := strings.Index(word, "arn:aws"); {
	case isLostAccount && (s.place == inSetting || s.place == inDenies):
		s.named[word] = true
	case s.place != inRules || key == "username":
	case start >= 0:
		s.addARN(word[start:])
	case key == "userid":
		s.named[policy.ForUserID(word).Key] = true
	case key == "permissionsetname":
		s.set = word
		s.addSSO(s.accounts)
	case s.inSSO:
		accounts := accountsIn(word)
		s.accounts = append(s.accounts, accounts...)
		s.addSSO(accounts)
	default:
		for _, part := range strings.FieldsFunc(word, func(c rune) bool { return strings.ContainsRune(",:-", c) }) {
			if arn.IsAccount(part) {
				s.named[part] = true
			}
		}
	}
}

func (s *scanner) addARN(word string) {
	if principal, err := arn.Parse(word); err == nil && !isOddPath(principal.Path) {
		s.named[policy.ForARN(principal, false).Key] = true
	} else if group, err := arn.ParseGroup(word); err == nil {
		s.named[policy.ForGroup(group).Key] = true
	} else {
		s.named[word] = true // a user's odd path counts as written
	}
}

func (s *scanner) addSSO(accounts []string) {
	for _, account := range accounts {
		if s.set != "" {
			s.named[account+":"+s.set] = true
		}
	}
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
