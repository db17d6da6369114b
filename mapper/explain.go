package mapper

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

// An Explanation is the answer that a login would get, and why.
type Explanation struct {
	// User keeps each placeholder whose value is unknown. After a refusal only
	// its Rule is set, and only if one matched.
	User User
	// Refusal is the error that Mapper.Map would return.
	Refusal error
	// Conditional says that User holds only if the caller's principal ID, which
	// was not given, is User.Rule.UserID.
	Conditional bool
	// Unknown lists what the identity, as given, cannot tell.
	Unknown []string
	// NearMisses describes, if no rule matched, those that nearly did.
	NearMisses []string
}

const maxNearMisses = 5

// Explain answers for id, whose empty fields count as unknown. Its ARN may be
// a role's, for any session of that role. It does not call EC2.
func (s *Snapshot) Explain(id Identity) Explanation {
	p, err := parsePrincipal(id)
	if err != nil {
		return Explanation{Refusal: err}
	}
	if s.cfg.Partition != "" && p.arn.Partition != s.cfg.Partition {
		return Explanation{Refusal: fmt.Errorf("the caller is in the partition %s, and the server in %s", p.arn.Partition, s.cfg.Partition)}
	}
	if p.SessionName == "" {
		p.SessionName = p.arn.Session
	}
	var e Explanation
	r, err := s.lookup(p)
	for rule := range s.all {
		if p.arn.Kind == arn.Role && rule.tier < byARN && rule.sample().key == p.key {
			e.unknown("the session name: the rule at %s is for the session %q alone", rule.Origin, rule.Match)
		}
		if id.UserID != "" || rule.UserID == "" {
			continue
		}
		guess := *p
		guess.UserID = rule.UserID
		if rule.tier == byID {
			e.unknown("the principal ID: %s has rules that match by it alone", rule.Backend)
		} else if !rule.covers(p) {
			continue
		} else if winner, _ := s.lookup(&guess); winner == rule {
			e.unknown("the principal ID: the rule at %s applies only if it is %q", rule.Origin, rule.UserID)
			if !e.Conditional {
				r, err, e.Conditional = rule, nil, true
			}
		}
	}
	if r == nil {
		if e.Refusal, e.NearMisses = err, s.nearMisses(p); err == nil {
			e.Refusal = errNotMapped
		}
		return e
	}

	cfg := s.cfg
	cfg.PrivateDNSName = func(context.Context, string) (string, error) {
		e.unknown("%s: only EC2 can tell", privateDNSName)
		return privateDNSName, nil
	}
	e.User, e.Refusal = r.user(&cfg, func(placeholder string) (string, error) {
		switch {
		case placeholder == accessKeyID && p.AccessKeyID == "":
			e.unknown("%s: only a token can tell", placeholder)
		case p.arn.Kind == arn.Role && p.SessionName == "" && (placeholder == sessionName || placeholder == sessionNameRaw || placeholder == privateDNSName):
			e.unknown("%s: it depends on the session name, which an assumed-role ARN holds", placeholder)
		default:
			return p.value(context.Background(), &cfg, placeholder)
		}
		return placeholder, nil
	})
	e.User.Rule = r.Rule
	return e
}

func (e *Explanation) unknown(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(e.Unknown, note) && len(e.Unknown) < 2*maxNearMisses {
		e.Unknown = append(e.Unknown, note)
	}
}

func (s *Snapshot) all(yield func(*rule) bool) {
	for _, t := range s.tables {
		for _, r := range t.rules {
			if !yield(r) {
				return
			}
		}
	}
}

// nearMisses puts the surest first: the same name, then skipped rules that
// mention it, then similar names.
func (s *Snapshot) nearMisses(p *principal) []string {
	var same, similar []string
	for r := range s.all {
		if why, sure := r.miss(p); sure {
			same = append(same, fmt.Sprintf("%s: %s %s", r.Origin, r.Match, why))
		} else if why != "" {
			similar = append(similar, fmt.Sprintf("%s: %s %s", r.Origin, r.Match, why))
		}
	}
	mentions := []string{"/" + lower(p.arn.Name) + `"`, `"` + lower(p.arn.Name) + `"`, `"` + strings.TrimLeft(p.arn.Account, "0") + `"`, `" ` + p.arn.Account + `"`}
	if p.sso != "" {
		mentions = append(mentions, `"`+p.sso[strings.LastIndexByte(p.sso, ':')+1:]+`"`)
	}
	for _, problem := range s.Problems {
		text := lower(problem.Message)
		if (problem.Severity == document.Error || strings.Contains(text, "never match") || strings.Contains(text, "not in force")) &&
			slices.ContainsFunc(mentions, func(m string) bool { return strings.Contains(text, m) }) {
			same = append(same, document.Place(problem.File, problem.Line)+": "+problem.Message)
		}
	}
	all := append(same, similar...)
	return all[:min(len(all), maxNearMisses)]
}

// miss says how narrowly the rule misses p, or nothing if it is far off.
func (r *rule) miss(p *principal) (why string, sure bool) {
	if r.covers(p) {
		return fmt.Sprintf("is for the principal ID %q", r.UserID), true
	}
	theirs, ours := r.sample().arn, p.arn.Canonical()
	theirName, ourName := theirs.Name, lower(ours.Name)
	switch r.tier {
	case byID:
		return "", false
	case byAccount:
		if _, edits := document.Nearest(r.key, []string{ours.Account}); edits <= 2 {
			return "is a similar account", false
		}
		return "", false
	case byPattern:
		moved := *p
		moved.key = "arn:" + theirs.Partition + ":iam::" + theirs.Account + ":" + string(ours.Kind) + "/" + ourName
		if !r.covers(&moved) {
			return "", false
		}
		theirName = ourName
	case bySSO:
		theirName, ourName = r.key[strings.LastIndexByte(r.key, ':')+1:], p.sso[strings.LastIndexByte(p.sso, ':')+1:]
	}
	switch {
	case theirName != ourName:
		_, edits := document.Nearest(theirName, []string{ourName})
		extends := strings.HasPrefix(theirName, ourName) || strings.HasPrefix(ourName, theirName)
		if theirs.Account == ours.Account && min(len(theirName), len(ourName)) > 2 && (edits <= 2 || extends) {
			return "has a similar name", false
		}
		return "", false
	case theirs.Account != ours.Account:
		return "is in another account", true
	case theirs.Partition != ours.Partition || theirs.Region != "":
		return "is in another partition or region", true
	case theirs.Canonical().Kind != ours.Kind:
		return fmt.Sprintf("is a %s, and the caller is a %s", theirs.Canonical().Kind, ours.Kind), true
	case theirs.Kind == arn.AssumedRole:
		return "is for that one session", true
	}
	return "has another path, which counts for users", true
}
