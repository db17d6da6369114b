package mapper

import (
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml/document"
)

// grants reads a rule's username and groups, and reports what looks wrong in them.
func (r *reader) grants(rule *rule, e entry) {
	const emptyGroup = "this group is dropped; the original passes on an empty one"
	if rule.Username == "" {
		r.differs(e.at, "this rule has no username and gives the canonical ARN; the original gives an empty one")
	} else {
		r.checkTemplate(e.username)
	}
	if e.groups.Text() != "" && r.backend == EKSConfigMap {
		r.differs(e.groups, "groups holds a lone value, which serves as a list; the original gives no groups")
	}
	for _, n := range document.Items(e.groups) {
		if n.Kind != yaml.Scalar && r.backend == EKSConfigMap {
			r.differs(n, emptyGroup)
		}
	}
	for _, n := range r.Texts(e.groups, document.Error, "groups") {
		if n.Value == "" {
			r.differs(n, emptyGroup)
			continue
		}
		r.checkTemplate(n)
		rule.Groups = append(rule.Groups, n.Value)
	}

	chosen := []string{sessionName, sessionNameRaw}
	if hasPrefix(rule.Username, chosen) {
		r.Report(e.username, document.Advice, "callers often choose their session name, so %q lets them take another's username; put a prefix before it", rule.Username)
	}
	for _, group := range rule.Groups {
		if hasPrefix(strings.TrimPrefix(group, "system:"), chosen) {
			r.Report(e.groups, document.Advice, "callers often choose their session name, so %q lets them choose a group; put a prefix of your own before it", group)
		}
	}
	if reserved := r.cfg.ReservedPrefixes[r.backend]; hasPrefix(rule.Username, reserved) {
		r.Report(e.username, document.Advice, "%q begins with one of the reserved prefixes %q, so every login is refused; choose another username", rule.Username, reserved)
	}
	if strings.HasPrefix(rule.Username, "system:node:") && !slices.Contains(rule.Groups, "system:nodes") {
		r.Report(e.username, document.Advice, "a node cannot join as %q without the group system:nodes; add it", rule.Username)
	}
}

func (r *reader) checkTemplate(n *yaml.Node) {
	r.retyped(n)
	rest, _ := fill(n.Value, func(string) (string, error) { return " ", nil })
	if start := strings.Index(rest, "{{"); start >= 0 {
		nearest, _ := document.Nearest(strings.SplitAfter(rest[start:], "}}")[0], placeholders)
		r.Report(n, document.Warning, "%q has an unknown placeholder, which stays as it is; the nearest known one is %s", n.Value, nearest)
	}
	if strings.Contains(n.Value, " - ") {
		r.Report(n, document.Advice, "%q looks like two list items read as one; line up their dashes", n.Value)
	} else if strings.TrimSpace(n.Value) != n.Value {
		r.Report(n, document.Advice, "%q begins or ends with white space, which RBAC does not ignore; remove it", n.Value)
	}
}
