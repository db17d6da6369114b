package mapper

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

// A table holds the rules of one backend, and never changes. Only patterns are
// searched; all other lookups take constant time.
type table struct {
	rules    []*rule // those in force, by tier and then as written
	slots    map[slot]*rule
	pinned   map[string]*rule // by key, a rule for that ARN that has a userid
	patterns []*rule
	built    time.Time
}

// A slot has room for one rule. The keys of different tiers cannot collide,
// except where they name the same ARN.
type slot struct{ key, userID string }

// table indexes the rules, and warns of those that another hides. Among
// duplicates the last wins, but among custom resources the first: the oldest.
func (r *reader) table() *table {
	t := &table{slots: make(map[slot]*rule, len(r.rules)), pinned: map[string]*rule{}, built: time.Now()}
	for _, rule := range r.rules {
		s := slot{rule.key, rule.UserID}
		if rule.tier == byPattern {
			t.patterns = append(t.patterns, rule)
		} else if old := t.slots[s]; old == nil || rule.tier < old.tier || rule.tier == old.tier && r.backend != CRD {
			t.slots[s] = rule
		}
		if rule.UserID != "" && rule.tier < byID {
			t.pinned[rule.key] = rule
		}
	}
	for _, rule := range r.rules {
		if winner := t.find(rule.key, rule.UserID); rule.tier != byPattern && winner != rule {
			r.shadowed(rule, winner, document.Warning)
		} else {
			t.rules = append(t.rules, rule)
		}
	}
	slices.SortStableFunc(t.rules, func(a, b *rule) int { return cmp.Compare(a.tier, b.tier) })
	return t
}

func (r *reader) shadowed(rule, winner *rule, severity string) {
	defer func(name string) { r.Name = name }(r.Name)
	r.Name = rule.file
	at := &yaml.Node{Line: rule.line}
	r.Report(at, severity, "the rule for %q is shadowed by the one at %s; remove one of them", rule.Match, winner.Origin)
	if rule.Backend == CRD && winner.Backend == CRD {
		r.different++
		r.differs(at, "the oldest object for %q wins; the original picks any of them", rule.Match)
	}
}

// find gives the best rule under a key. One that names the ID beats one of the
// same tier that names none.
func (t *table) find(key, userID string) *rule {
	general, own := t.slots[slot{key, ""}], t.slots[slot{key, userID}]
	if own == nil || general != nil && general.tier < own.tier {
		return general
	}
	return own
}

// lookup gives the rule that decides for p, or nil to ask the next backend, or
// an error if the rules for p's ARN are all for other principal IDs: a role
// that was deleted and made again must inherit nothing, even from a wider rule.
func (t *table) lookup(p *principal) (*rule, error) {
	if r := cmp.Or(t.find(p.session, p.UserID), t.find(p.key, p.UserID), t.find(idKey, p.UserID)); r != nil {
		return r, nil
	}
	if r := cmp.Or(t.pinned[p.session], t.pinned[p.key]); r != nil {
		return nil, fmt.Errorf("the rule at %s is for another principal ID; if the role or user was made again on purpose, update its userid", r.Origin)
	}
	if r := t.find(p.sso, p.UserID); r != nil {
		return r, nil
	}
	for _, r := range t.patterns {
		if (r.UserID == "" || r.UserID == p.UserID) && r.covers(p) {
			return r, nil
		}
	}
	return t.find(p.arn.Account, ""), nil
}

// idKey is the key of the rules that have only a userid.
const idKey = "userid"

// covers reports whether the rule is for p, whatever its userid says.
func (r *rule) covers(p *principal) bool {
	if r.tier == byPattern {
		if !strings.HasPrefix(p.key, r.key[:r.stem]) {
			return false
		}
		// Patterns hold no other special characters than * and ?.
		ok, _ := path.Match(r.key, p.key)
		return ok
	}
	return r.key == p.session || r.key == p.key || r.key == p.sso || r.key == p.arn.Account
}

// A principal is an identity with the keys under which its rules stand. No rule
// has the empty key.
type principal struct {
	Identity
	arn     arn.ARN
	session string // if it is a role session
	key     string // the canonical ARN
	sso     string // if it is a permission set's role
}

func parsePrincipal(id Identity) (*principal, error) {
	a, err := arn.Parse(id.ARN)
	if err == nil && !arn.IsAccount(a.Account) {
		err = errors.New("an account ID is 12 digits")
	}
	if err != nil {
		return nil, fmt.Errorf("%q is not a principal's ARN: %w", id.ARN, err)
	}
	return newPrincipal(id, a), nil
}

func newPrincipal(id Identity, a arn.ARN) *principal {
	isRole := a.Canonical().Kind == arn.Role
	if isRole {
		a.Path = "" // STS leaves it out
	}
	p := &principal{Identity: id, arn: a, key: lower(a.Canonical().String())}
	if a.Kind == arn.AssumedRole {
		p.session = lower(a.String())
	}
	if rest, ok := strings.CutPrefix(lower(a.Name), ssoPrefix); ok && isRole {
		if i := strings.LastIndexByte(rest, '_'); i > 0 && i < len(rest)-1 && strings.Trim(rest[i+1:], "0123456789abcdef") == "" {
			p.sso = a.Partition + ":" + a.Account + ":" + rest[:i]
		}
	}
	return p
}

// IAM Identity Center names a permission set's role AWSReservedSSO_NAME_HEX.
const ssoPrefix = "awsreservedsso_"
