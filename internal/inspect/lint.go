package inspect

import (
	"slices"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/ascii"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/policy"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/rulefile"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

// LintOptions describe the server that the rules are for.
type LintOptions struct {
	Partition string // empty if it is not known
	Reserved  policy.Reserved
	Now       time.Time
}

// Lint finds what is valid, but probably not what was meant. The server logs
// the problems that are not document.Advice.
func Lint(c *rulefile.Contents, opts LintOptions) []document.Problem {
	l := &linter{opts: opts}
	for _, e := range c.Entries {
		l.Name = e.File
		l.match(e)
		l.templates(e)
		l.grants(e)
		l.expiry(e)
	}
	for i, deny := range c.Denies {
		l.Name = c.DenyNodes[i].File
		l.deny(deny, c.DenyNodes[i].Node)
	}
	return l.Problems
}

type linter struct {
	document.Document
	opts LintOptions
}

// match finds rules that no caller can fit, or that fit in a risky way.
func (l *linter) match(e *rulefile.Entry) {
	rule := e.Rules[0]
	switch {
	case rule.Key == "" || rule.Effect == policy.GateOff:
	case rule.Rank < policy.ByUserID:
		l.principal(e.Match)
	case rule.Rank == policy.ByPermissionSet:
		parts := strings.Split(rule.Match, ":")
		l.partition(e.Match, parts[2], parts[0])
	case rule.Rank == policy.ByPattern, rule.Rank == policy.ByGroup:
		l.partition(e.Match, rule.Match, strings.Split(rule.Key, ":")[1])
	}
}

func (l *linter) principal(n *yaml.Node) {
	a, _ := arn.Parse(ascii.Lower(n.Value)) // package rulefile has parsed it before
	never := func(advice string) { l.Report(n, document.Warning, "%q can never match; %s", n.Value, advice) }
	switch {
	case strings.ContainsAny(a.Name+a.Session, "*?"):
		never("for wildcards in a role's name use rolearnLike")
	case a.Kind != arn.Root && !rulefile.IsName(a.Name+a.Session, ""):
		never("names hold only letters, digits and _+=,.@- (look for a space)")
	case a.Region != "":
		never("remove the region")
	case !arn.IsAccount(a.Account):
		never("an account ID is 12 digits")
	default:
		l.partition(n, n.Value, a.Partition)
	}
	// IAM Identity Center fixes the session names of its own roles.
	if a.Kind == arn.AssumedRole && !strings.HasPrefix(a.Name, policy.PermissionSetPrefix) {
		l.Report(n, document.Warning, "%q matches that one session, and callers can often choose their session "+
			"name; map the role, or have its trust policy fix the name", n.Value)
	}
}

const inOtherPartition = "%q can never match; it is in the partition %s, and the server is in %s"

func (l *linter) partition(n *yaml.Node, text, partition string) {
	if l.opts.Partition != "" && partition != l.opts.Partition {
		l.Report(n, document.Warning, inOtherPartition, text, partition, l.opts.Partition)
	}
}

// templates checks the text of the username and of each group.
func (l *linter) templates(e *rulefile.Entry) {
	l.template(e.Username)
	for _, group := range e.GroupNames {
		l.template(group)
	}
}

func (l *linter) template(n *yaml.Node) {
	text := n.Text()
	rest := policy.Fill(text, func(string) string { return " " })
	if start := strings.Index(rest, "{{"); start >= 0 {
		nearest, _ := document.Nearest(strings.SplitAfter(rest[start:], "}}")[0], policy.Placeholders)
		l.Report(n, document.Warning, "%q has an unknown placeholder, which stays as it is; "+
			"the nearest known one is %s", text, nearest)
	}
	if strings.Contains(text, " - ") {
		l.Report(n, document.Advice, "%q looks like two list items read as one; line up their dashes", text)
	} else if strings.TrimSpace(text) != text {
		l.Report(n, document.Advice, "%q begins or ends with white space, which RBAC does not ignore; remove it", text)
	}
}

// grants checks what the username and groups give.
func (l *linter) grants(e *rulefile.Entry) {
	rule := e.Rules[0]
	chosen := []string{policy.SessionName, policy.SessionNameRaw}
	if policy.HasPrefix(rule.Username, chosen) {
		l.Report(e.Username, document.Advice, "callers often choose their session name, so %q lets them take "+
			"another's username; put a prefix before it", rule.Username)
	}
	if policy.HasPrefix(rule.Username, l.opts.Reserved.Usernames) {
		l.Report(e.Username, document.Advice, "%q begins with one of the reserved prefixes %q, so every login is "+
			"refused; choose another username", rule.Username, l.opts.Reserved.Usernames)
	}
	for _, group := range e.GroupNames {
		if policy.HasPrefix(strings.TrimPrefix(group.Value, "system:"), chosen) {
			l.Report(e.Groups, document.Advice, "callers often choose their session name, so %q lets them choose a "+
				"group; put a prefix of your own before it", group.Value)
		}
		if policy.HasPrefix(group.Value, l.opts.Reserved.Groups) {
			l.Report(group, document.Advice, "the group %q begins with one of the reserved prefixes %q, so every "+
				"login is refused; remove the group", group.Value, l.opts.Reserved.Groups)
		}
	}
	if strings.HasPrefix(rule.Username, "system:node:") && !slices.Contains(rule.Groups, "system:nodes") {
		l.Report(e.Username, document.Advice, "a node cannot join as %q without the group system:nodes; add it",
			rule.Username)
	}
}

func (l *linter) expiry(e *rulefile.Entry) {
	if rule := e.Rules[0]; policy.Expired(rule.Expires, l.opts.Now) {
		l.Report(e.Expires, document.Advice, "the rule for %q expired at %s; remove it, or give it a later end",
			rule.Match, policy.FormatTime(rule.Expires))
	}
}

func (l *linter) deny(deny *policy.Deny, at *yaml.Node) {
	if policy.Expired(deny.Expires, l.opts.Now) {
		l.Report(at, document.Advice, "this deny expired at %s; remove it, or give it a later end",
			policy.FormatTime(deny.Expires))
	}
	a, err := arn.Parse(ascii.Lower(deny.ARN))
	if err != nil {
		return // it has no arn
	}
	// Unlike a rule that never matches, such a deny leaves someone in.
	if l.opts.Partition != "" && a.Partition != l.opts.Partition {
		l.Report(at, document.Slip, inOtherPartition, deny.ARN, a.Partition, l.opts.Partition)
	}
	if a.Path != "" && strings.ContainsAny(a.Name, "*?") {
		l.Report(at, document.Warning, "%q denies the roles that fit in every path, since STS leaves paths out; "+
			"narrow the name, and remove the path", deny.ARN)
	}
}
