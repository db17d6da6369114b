package mapper

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

// A reader turns one state of a source into rules and problems. Every backend
// and every command reads through it, so they cannot disagree.
type reader struct {
	document.Document
	cfg     *Config
	backend string

	rules     []*rule
	different int       // how many rules the original treats otherwise
	updated   time.Time // the source's LastUpdatedDateTime
}

// A list is one of the three keys that hold rules.
type list struct{ name, arnKey string }

var lists = [...]list{{"mapRoles", "rolearn"}, {"mapUsers", "userarn"}, {"mapAccounts", ""}}

// list reads the rules in n.
func (r *reader) list(l list, n *yaml.Node) {
	if n != nil && n.Kind == yaml.Scalar && strings.TrimSpace(n.Value) == "" {
		return
	}
	if l.arnKey == "" {
		for _, item := range r.Texts(n, document.Error, l.name) {
			r.counted(func() { r.account(item) })
		}
		return
	}
	for _, item := range document.Items(n) {
		r.counted(func() { r.item(l, item) })
	}
}

// listText reads a list that is held as text, and reports whether it parses.
// A lone item that is no rule, or a list of lists, counts as not parsing: it is
// more likely a slip that swallowed the list than a wish to remove everyone.
func (r *reader) listText(l list, text string, parse func() ([]*yaml.Node, error)) bool {
	if strings.TrimSpace(text) == "``" {
		return true
	}
	root, ok := r.First(parse())
	if !ok || document.Absent(root) || root.Value == "" && len(root.Items) == 0 {
		return ok
	}
	errorsBefore, rulesBefore := r.Errors, len(r.rules)
	r.list(l, root)
	if root.Kind == yaml.Sequence {
		return !slices.ContainsFunc(root.Items, func(item *yaml.Node) bool { return item.Kind == yaml.Sequence }) || len(r.rules) > rulesBefore
	}
	if l.arnKey == "" && r.Errors == errorsBefore && len(r.rules) == rulesBefore {
		r.Report(root, document.Error, "%s is not a list of accounts; start each line with a dash and a space", l.name)
	}
	if r.backend == EKSConfigMap && r.Errors == errorsBefore {
		r.differs(root, "%s holds a lone item, which serves as a list; the original grants nothing from it", l.name)
	}
	return r.Errors == errorsBefore
}

func (r *reader) account(n *yaml.Node) {
	if r.backend == MountedFile {
		r.Retyped(n)
	}
	if !arn.IsAccount(n.Value) {
		r.Report(n, document.Warning, "the account %q can never match; an account ID is 12 digits and nothing else", n.Value)
		return
	}
	rule := r.newRule(n, "account", n.Value)
	rule.tier, rule.key = byAccount, n.Value
	r.rules = append(r.rules, rule)
}

// item reads one item of mapRoles or mapUsers.
func (r *reader) item(l list, n *yaml.Node) {
	if n.Kind != yaml.Mapping {
		r.Report(n, document.Error, "each item of %s needs keys such as %s and username; check the space after each colon and dash, and any | before the list", l.name, l.arnKey)
		return
	}
	arns := occurrences(n, "rolearn") + occurrences(n, "userarn")
	switch {
	case arns > 1:
		r.Report(n, document.Error, forgottenDash, arns, "ARNs")
		r.differs(n, "the original may grant one of this rule's ARNs, and here none gets in")
	case occurrences(n, "sso") > 1:
		r.Report(n, document.Error, forgottenDash, occurrences(n, "sso"), "permission sets")
	case occurrences(n, "rolearnLike") > 1:
		r.Report(n, document.Error, forgottenDash, occurrences(n, "rolearnLike"), "patterns")
	case arns > occurrences(n, l.arnKey):
		r.Report(n, document.Error, "this rule is in the wrong list and is skipped; %s takes %s", l.name, l.arnKey)
	case l.arnKey == "rolearn":
		f := r.Fields(n, "rolearn", "userid", "username", "groups", "sso", "rolearnLike")
		r.entry(entry{n, l.arnKey, f[0], f[1], f[2], f[3], f[4], f[5]})
	default:
		f := r.Fields(n, "userarn", "userid", "username", "groups")
		r.entry(entry{n, l.arnKey, f[0], f[1], f[2], f[3], nil, nil})
	}
}

// Letting the last of two win would give it the groups of the first.
const forgottenDash = "this rule has %d %s and is skipped; a dash is probably missing before one of them"

// occurrences counts how often a mapping gives a key a value.
func occurrences(n *yaml.Node, name string) (count int) {
	for key, value := range n.Pairs() {
		if document.SameKey(name, key.Value) && (value.Text() != "" || len(value.Items) > 0) {
			count++
		}
	}
	return count
}

// err gives the errors as one.
func (r *reader) err() error {
	var errs []error
	for _, p := range r.Problems {
		if place := document.Place(p.File, p.Line); p.Severity == document.Error && len(errs) < maxLogged {
			errs = append(errs, errors.New(strings.TrimPrefix(place+": "+p.Message, ": ")))
		}
	}
	return errors.Join(errs...)
}

// maxLogged keeps a generated file with one slip per rule from flooding the log.
const maxLogged = 50

// log writes the errors and then the warnings, and returns their number.
func (r *reader) log() int {
	log := r.cfg.Logger
	if r.backend != "" {
		log = log.With("backend", r.backend)
	}
	shown := 0
	show := func(severity string, level slog.Level) {
		for _, p := range r.Problems {
			if p.Severity == severity && shown < maxLogged {
				shown++
				log.Log(context.Background(), level, p.Message, "source", document.Place(p.File, p.Line))
			}
		}
	}
	show(document.Error, slog.LevelError)
	show(document.Warning, slog.LevelWarn)
	total := r.Errors + r.Count(document.Warning)
	if total > shown {
		log.Warn("more problems are not shown; run validate", "count", total-shown)
	}
	return total
}
