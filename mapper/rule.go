package mapper

import (
	"cmp"
	"errors"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/partition"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

// A Rule is one mapping, with its text as the operator wrote it.
type Rule struct {
	Backend string
	Origin  string // FILE:LINE, or the name of an object
	// Kind is the key that says whom the rule is for: rolearn, userarn, arn,
	// sso, rolearnLike or userid, or else account.
	Kind string
	// Match is that key's value; for sso, PARTITION:ACCOUNT:PERMISSIONSET.
	Match    string
	UserID   string   // if set, the only principal ID that the rule matches
	Username string   // a template; empty stands for the canonical ARN
	Groups   []string // templates; shared, so do not change them
}

type rule struct {
	Rule
	file string
	line int32
	tier tier
	stem int    // how much of a pattern's key comes before its first wildcard
	key  string // Match in lower case, and for a role without its path
}

// A tier is a rule's rank within its backend: the lowest that matches wins.
type tier uint8

const (
	bySession     tier = iota // in mapRoles
	bySessionUser             // in mapUsers
	byARN
	byARNUser
	byName // a role written with its path
	byNameUser
	byID
	bySSO
	byPattern
	byAccount
)

// An entry holds a rule's values, each nil if absent.
type entry struct {
	at                            *yaml.Node
	arnKey                        string
	arn, userID, username, groups *yaml.Node
	sso, like                     *yaml.Node
}

func (r *reader) newRule(at *yaml.Node, kind, match string) *rule {
	origin := document.Place(r.Name, int(at.Line))
	return &rule{Rule: Rule{Backend: r.backend, Origin: origin, Kind: kind, Match: match}, file: r.Name, line: at.Line}
}

// entry checks a rule, and adds it if it is valid. It reports all that is wrong.
func (r *reader) entry(e entry) {
	before := r.Errors
	rule := r.newRule(e.at, e.arnKey, r.Text(e.arn, document.Error, e.arnKey))
	rule.UserID = r.Text(e.userID, document.Error, "userid")
	rule.Username = r.Text(e.username, document.Error, "username")
	pattern := r.Text(e.like, document.Error, "rolearnLike")
	hasARN, hasSSO, hasPattern := rule.Match != "", !document.Absent(e.sso), pattern != ""
	strict := r.backend == DynamicFile && r.cfg.DynamicFileUserIDStrict

	inForce := false
	switch {
	case hasARN && hasSSO || hasPattern && (hasARN || hasSSO):
		r.Report(e.at, document.Error, "this rule has several of rolearn, sso and rolearnLike, and is skipped; keep one")
	case hasARN:
		inForce = r.matchARN(rule, e.arn)
	case hasSSO:
		inForce = r.matchSSO(rule, e.sso)
	case hasPattern:
		inForce = r.matchPattern(rule, e.like)
	case strict && rule.UserID != "":
		rule.Kind, rule.Match, rule.tier, rule.key, inForce = "userid", rule.UserID, byID, idKey, true
	case r.Errors == before:
		r.Report(e.at, document.Error, "this rule names nobody and is skipped; give it %s", e.arnKey)
	}
	switch {
	case strict && rule.UserID == "":
		r.Report(e.at, document.Error, "this rule has no userid and is skipped; dynamicfileUserIDStrict requires one")
	case strict && hasARN:
		r.differs(e.userID, "a caller with this ARN and another ID than %q is refused outright; the original goes on to wider rules", rule.UserID)
	case !strict && rule.UserID != "":
		r.differs(e.userID, "only the principal ID %q gets in; the original ignores userid here", rule.UserID)
	}
	valid := r.Errors == before
	// A bad group costs only itself. It is often the next rule, indented too far.
	if r.grants(rule, e); valid && inForce {
		r.rules = append(r.rules, rule)
	} else if hasARN && (hasPattern || inForce && r.backend == EKSConfigMap) {
		r.differs(e.at, "the original may grant %q, and here the rule is invalid", rule.Match)
	}
}

func (r *reader) matchARN(rule *rule, n *yaml.Node) bool {
	a, err := arn.Parse(lower(n.Value))
	if errors.Is(err, arn.ErrNoName) {
		r.Report(n, document.Warning, "%q can never match; %v", n.Value, err)
		if strings.Contains(n.Value, ":assumed-role/") && r.backend != EKSConfigMap {
			r.differs(n, "%q matches nobody; the original grants the whole role", n.Value)
		}
		return false
	} else if err != nil {
		r.Report(n, document.Error, "%q is not a principal's ARN, so the rule is skipped; %v", n.Value, err)
		return false
	}
	switch {
	// Dropping such a path would grant whatever name happens to come last.
	case a.Canonical().Kind == arn.Role && a.Path != "" && (!isName(a.Path, "/*") || strings.Contains(a.Path, ",")):
		r.Report(n, document.Warning, "%q can never match; give one ARN and nothing after it, and leave out a path with odd characters", n.Value)
		return false
	case strings.ContainsAny(a.Name+a.Session, "*?"):
		r.Report(n, document.Warning, "%q can never match; for wildcards in a role's name use rolearnLike", n.Value)
	case a.Kind != arn.Root && !isName(a.Name+a.Session, ""):
		r.Report(n, document.Warning, "%q can never match; names hold only letters, digits and _+=,.@- (look for a space)", n.Value)
	case a.Region != "":
		r.Report(n, document.Warning, "%q can never match; remove the region", n.Value)
	case !arn.IsAccount(a.Account):
		r.Report(n, document.Warning, "%q can never match; an account ID is 12 digits", n.Value)
	default:
		r.checkPartition(n, n.Value, a.Partition)
	}
	rule.tier = byARN
	switch {
	case a.Kind == arn.AssumedRole:
		rule.tier, a.Path = bySession, ""
		r.Report(n, document.Warning, "%q matches that one session, and callers can often choose their session name; map the role, or have its trust policy fix the name", n.Value)
		r.differs(n, "%q matches one session; the original grants the whole role, or from aws-auth nothing", n.Value)
	case a.Kind == arn.Role && a.Path != "":
		rule.tier, a.Path = byName, ""
		r.differs(n, "%q matches by its name; the original never matches a role with a path, so check that it should get in", n.Value)
	}
	if rule.Kind == "userarn" {
		rule.tier++
	}
	rule.key = a.String()
	return true
}

func (r *reader) matchSSO(rule *rule, n *yaml.Node) bool {
	f := r.Fields(n, "permissionSetName", "accountID", "partition")
	r.retyped(f[1])
	name, account := f[0].Text(), f[1].Text()
	part := cmp.Or(r.Text(f[2], document.Error, "partition"), "aws")
	_, err := partition.ByID(part)
	switch {
	case !isName(name, "") || len(name) > 32:
		r.Report(n, document.Error, "%q is not a permissionSetName, so the rule is skipped; it is 1 to 32 letters, digits and _+=,.@-", name)
	case !arn.IsAccount(account):
		r.Report(n, document.Error, "%q is not an accountID, so the rule for %q is skipped; it is 12 digits", account, name)
	case err != nil:
		r.Report(n, document.Error, "the rule for %q is skipped: %v", name, err)
	case !r.cfg.SSORoleMatch:
		r.Report(n, document.Warning, "the sso rule for %q is not in force; give --feature-gates SSORoleMatch=true", name)
	default:
		rule.Kind, rule.Match = "sso", part+":"+account+":"+name
		rule.tier, rule.key = bySSO, lower(rule.Match)
		r.checkPartition(n, name, part)
		switch {
		case r.backend == DynamicFile:
			r.differs(n, "%q gets in; the original has no sso rules in this backend", name)
		case part == "aws":
			r.differs(n, "%q matches that permission set alone; the original also admits those named %s_*", name, name)
		default:
			r.differs(n, "%q matches in %s; the original matches no sso rule there", name, part)
		}
		return true
	}
	return false
}

func (r *reader) matchPattern(rule *rule, n *yaml.Node) bool {
	a, err := arn.Parse(lower(n.Value))
	if err != nil || a.Kind != arn.Role || a.Region != "" || !arn.IsAccount(a.Account) || a.Path != "" || !isName(a.Name, "*?") {
		r.Report(n, document.Error, "%q is not a pattern, so the rule is skipped; write arn:PARTITION:iam::ACCOUNT:role/NAME with no path, and * or ? in NAME only", n.Value)
		return false
	}
	r.checkPartition(n, n.Value, a.Partition)
	r.differs(n, "%q admits the roles that fit it; the original has no rolearnLike", n.Value)
	rule.Kind, rule.Match, rule.tier, rule.key = "rolearnLike", n.Value, byPattern, a.String()
	rule.stem = max(0, strings.IndexAny(rule.key, "*?"))
	return true
}

func (r *reader) checkPartition(n *yaml.Node, text, part string) {
	if r.cfg.Partition != "" && part != r.cfg.Partition {
		r.Report(n, document.Warning, "%q can never match; it is in the partition %s, and the server is in %s", text, part, r.cfg.Partition)
	}
}

// isName reports whether s can be an IAM name, given some extra characters.
func isName(s, extra string) bool {
	return s != "" && !strings.ContainsFunc(s, func(c rune) bool {
		return !isAlphanumeric(c) && !strings.ContainsRune("_+=,.@-", c) && !strings.ContainsRune(extra, c)
	})
}

func isAlphanumeric(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// lower folds ASCII alone: strings.ToLower would turn the Kelvin sign into k.
func lower(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] += 'a' - 'A'
		}
	}
	return string(b)
}
