// Package modeltest checks that explain, the webhook and a slow, obvious model
// of the mapping rules agree, over random rules and identities.
package modeltest

import (
	"regexp"
	"slices"
	"strings"
)

// A rule is written to its source as JSON.
type rule struct {
	RoleARN  string   `json:"rolearn,omitempty"`
	UserARN  string   `json:"userarn,omitempty"`
	ARN      string   `json:"arn,omitempty"`
	Like     string   `json:"rolearnLike,omitempty"`
	SSO      *sso     `json:"sso,omitempty"`
	UserID   string   `json:"userid,omitempty"`
	Username string   `json:"username,omitempty"`
	Groups   []string `json:"groups,omitempty"`
}

type sso struct {
	PermissionSetName string `json:"permissionSetName"`
	AccountID         string `json:"accountID"`
}

type backend struct {
	name     string
	MapRoles []rule   `json:"mapRoles"` // for CRD, the objects from the oldest on
	MapUsers []rule   `json:"mapUsers"`
	Accounts []string `json:"mapAccounts"`
}

type caller struct{ arn, canonical, account, role, session, id string }

const (
	refused  = "refused"
	reserved = "system:" // in DynamicFile alone
)

// model gives the username and groups, or refused.
func model(chain []backend, c caller) string {
	for _, b := range chain {
		roles, users := slices.Clone(b.MapRoles), slices.Clone(b.MapUsers)
		if b.name != "CRD" { // the last duplicate wins
			slices.Reverse(roles)
			slices.Reverse(users)
		}
		// first prefers a rule with the caller's ID to one with none.
		otherID := false
		first := func(rules []rule, fits func(rule) bool) *rule {
			for _, id := range []string{c.id, ""} {
				for _, r := range rules {
					if fits(r) && r.UserID == id {
						return &r
					}
				}
			}
			otherID = otherID || slices.ContainsFunc(rules, fits)
			return nil
		}
		for _, fits := range []func(rule) bool{
			func(r rule) bool { return c.session != "" && strings.EqualFold(r.arn(), c.arn) },
			func(r rule) bool { return strings.EqualFold(r.arn(), c.canonical) },
			func(r rule) bool { return strings.EqualFold(rolePath.ReplaceAllString(r.arn(), ":role/"), c.canonical) },
		} {
			for _, list := range [][]rule{roles, users} {
				if r := first(list, fits); r != nil {
					return grant(b, *r, c)
				}
			}
		}
		if otherID {
			return refused
		}
		if r := first(roles, func(r rule) bool {
			return r.SSO != nil && r.SSO.AccountID == c.account && matches("AWSReservedSSO_"+r.SSO.PermissionSetName+"_[0-9a-f]+", c.role)
		}); r != nil {
			return grant(b, *r, c)
		}
		for _, r := range b.MapRoles {
			if (r.UserID == "" || r.UserID == c.id) && matches(strings.NewReplacer("*", ".*", "?", ".").Replace(r.Like), c.canonical) {
				return grant(b, r, c)
			}
		}
		if slices.Contains(b.Accounts, c.account) {
			return c.canonical
		}
	}
	return refused
}

var rolePath = regexp.MustCompile(`(?i):role/.*/`)

func (r rule) arn() string { return r.RoleARN + r.UserARN + r.ARN }

func matches(pattern, s string) bool {
	return regexp.MustCompile("(?i)^" + pattern + "$").MatchString(s)
}

func grant(b backend, r rule, c caller) string {
	fill := strings.NewReplacer("{{AccountID}}", c.account, "{{SessionNameRaw}}", c.session, "{{SessionName}}", strings.ReplaceAll(c.session, "@", "-")).Replace
	words := []string{fill(r.Username)}
	if r.Username == "" {
		words[0] = c.canonical
	}
	if words[0] == "" || b.name == "DynamicFile" && strings.HasPrefix(words[0], reserved) {
		return refused
	}
	for _, group := range r.Groups {
		if fill(group) != "" {
			words = append(words, fill(group))
		}
	}
	return strings.Join(words, " ")
}
