package mapper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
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
	if !arn.IsInstanceID(p.SessionName) {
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
