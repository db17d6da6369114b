package mapper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/document"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/yaml"
)

const (
	accountID      = "{{AccountID}}"
	sessionName    = "{{SessionName}}"
	sessionNameRaw = "{{SessionNameRaw}}"
	accessKeyID    = "{{AccessKeyID}}"
	privateDNSName = "{{EC2PrivateDNSName}}"

	// canonicalARN stands for an empty username, and cannot be written.
	canonicalARN = ""
)

var placeholders = []string{accountID, sessionName, sessionNameRaw, accessKeyID, privateDNSName}

// user fills the rule's templates, asking value for each placeholder.
func (r *rule) user(cfg *Config, value func(placeholder string) (string, error)) (User, error) {
	u := User{Rule: r.Rule, Groups: make([]string, 0, len(r.Groups))}
	var err error
	if r.Username == "" {
		u.Username, err = value(canonicalARN)
	} else {
		u.Username, err = fill(r.Username, value)
	}
	for i := 0; i < len(r.Groups) && err == nil; i++ {
		var group string
		if group, err = fill(r.Groups[i], value); group != "" {
			u.Groups = append(u.Groups, group)
		}
	}
	switch reserved := cfg.ReservedPrefixes[r.Backend]; {
	case err != nil:
		return User{}, fmt.Errorf("cannot fill the templates of the rule at %s: %w", r.Origin, err)
	case u.Username == "":
		return User{}, fmt.Errorf("the username %q of the rule at %s comes out empty, as only role sessions have a session name", r.Username, r.Origin)
	case hasPrefix(u.Username, reserved):
		// The doubled word is the original's, and log queries look for it.
		return User{}, fmt.Errorf("username must not begin with with the following prefixes: %v (the rule at %s)", reserved, r.Origin)
	}
	return u, nil
}

func hasPrefix(username string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return p != "" && strings.HasPrefix(username, p) })
}

// fill replaces placeholders in one pass, so that a value is never read as a template.
func fill(template string, value func(placeholder string) (string, error)) (string, error) {
	if !strings.Contains(template, "{{") {
		return template, nil
	}
	var out []byte
	for template != "" {
		i := slices.IndexFunc(placeholders, func(p string) bool { return strings.HasPrefix(template, p) })
		if i < 0 {
			out, template = append(out, template[0]), template[1:]
			continue
		}
		v, err := value(placeholders[i])
		if err != nil {
			return "", err
		}
		out, template = append(out, v...), template[len(placeholders[i]):]
	}
	return string(out), nil
}

// value gives what a placeholder stands for.
func (p *principal) value(ctx context.Context, cfg *Config, placeholder string) (string, error) {
	switch placeholder {
	case canonicalARN:
		return p.arn.Canonical().String(), nil
	case accountID:
		return p.arn.Account, nil
	case sessionName:
		return strings.ReplaceAll(p.SessionName, "@", "-"), nil
	case sessionNameRaw:
		return p.SessionName, nil
	case accessKeyID:
		return p.AccessKeyID, nil
	}
	id, ok := strings.CutPrefix(p.SessionName, "i-")
	if !ok || len(id) != 8 && len(id) != 17 || strings.ContainsFunc(id, func(c rune) bool { return !isAlphanumeric(c) }) {
		return "", errors.New(privateDNSName + " needs a session name that is an instance ID, as a node's own role has")
	}
	if cfg.PrivateDNSName == nil {
		return "", errors.New(privateDNSName + " needs EC2, which is not set up")
	}
	name, err := cfg.PrivateDNSName(ctx, p.SessionName)
	if err == nil && name == "" {
		err = errors.New("the instance has no private DNS name")
	}
	return name, err
}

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

	if strings.HasPrefix(rule.Username, sessionName) || strings.HasPrefix(rule.Username, sessionNameRaw) {
		r.Report(e.username, document.Advice, "callers often choose their session name, so %q lets them take another's username; put a prefix before it", rule.Username)
	}
	for _, group := range rule.Groups {
		if rest := strings.TrimPrefix(group, "system:"); strings.HasPrefix(rest, sessionName) || strings.HasPrefix(rest, sessionNameRaw) {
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
