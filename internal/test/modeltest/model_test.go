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
	GroupARN string   `json:"grouparn,omitempty"`
	ARN      string   `json:"arn,omitempty"`
	Like     string   `json:"rolearnLike,omitempty"`
	SSO      *sso     `json:"sso,omitempty"`
	UserID   string   `json:"userid,omitempty"`
	Username string   `json:"username,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	Expires  string   `json:"expires,omitempty"`
}

type sso struct {
	PermissionSetName string   `json:"permissionSetName"`
	AccountIDs        []string `json:"accountID"`
}

type deny struct {
	ARN         string `json:"arn,omitempty"`
	SessionName string `json:"sessionName,omitempty"`
	AccessKeyID string `json:"accessKeyID,omitempty"`
	Account     string `json:"account,omitempty"`
	Expires     string `json:"expires,omitempty"`
}

type backend struct {
	name      string
	MapRoles  []rule   `json:"mapRoles"` // for CRD, the objects from the oldest on
	MapUsers  []rule   `json:"mapUsers"`
	MapGroups []rule   `json:"mapGroups"` // for CRD, further objects
	Accounts  []string `json:"mapAccounts"`
	Denies    []deny   `json:"deny"`
}

type caller struct {
	arn, canonical, account, role, session, user, id, key string
	iamGroups                                             []string // names
}

const (
	refused  = "refused"
	reserved = "system:" // of usernames and groups, in DynamicFile alone

	// The values of expires.
	past   = "2020-01-01"
	sooner = "2998-01-01T00:00:00Z"
	later  = "2999-01-01"
)

// model gives the username and groups, or refused. The config file may be outside the chain.
func model(configFile backend, chain []backend, c caller) string {
	if slices.ContainsFunc(configFile.Denies, c.isDeniedBy) {
		return refused
	}
	for _, b := range chain {
		if slices.ContainsFunc(b.Denies, c.isDeniedBy) {
			return refused
		}
		if answer := b.answer(c); answer != "" {
			return answer
		}
	}
	return refused
}

func (c caller) isDeniedBy(d deny) bool {
	fits := func(field, value string) bool { return field == "" || strings.EqualFold(field, value) }
	principal := wildcards(anyPath.ReplaceAllString(d.ARN, "$1/"))
	isPrincipal := matches(principal, c.arn) || matches(principal, anyPath.ReplaceAllString(c.canonical, "$1/"))
	return d.Expires != past && (d.ARN == "" || isPrincipal) &&
		fits(d.SessionName, c.session) && fits(d.AccessKeyID, c.key) && fits(d.Account, c.account)
}

// answer gives "" if the backend has nothing to say.
func (b backend) answer(c caller) string {
	roles, users, groups := unexpired(b.MapRoles), unexpired(b.MapUsers), unexpired(b.MapGroups)
	isPinnedToAnother := false
	for _, fits := range []func(rule) bool{
		func(r rule) bool { return c.session != "" && strings.EqualFold(r.arn(), c.arn) },
		func(r rule) bool { return strings.EqualFold(r.arn(), c.canonical) },
		func(r rule) bool { return strings.EqualFold(rolePath.ReplaceAllString(r.arn(), ":role/"), c.canonical) },
	} {
		for _, list := range [][]rule{roles, users} {
			if i := b.winner(list, c, fits); i >= 0 {
				return b.grant(c, list[i])
			}
			isPinnedToAnother = isPinnedToAnother || slices.ContainsFunc(list, fits)
		}
	}
	if isPinnedToAnother {
		return refused
	}

	isOwnSet := func(r rule) bool {
		return r.SSO != nil && slices.Contains(r.SSO.AccountIDs, c.account) &&
			matches("AWSReservedSSO_"+r.SSO.PermissionSetName+"_[0-9a-f]+", c.role)
	}
	if i := b.winner(roles, c, isOwnSet); i >= 0 {
		return b.grant(c, roles[i])
	}

	// The first pattern that fits wins, unless the very same pattern has a rule that ends sooner.
	patterns := slices.DeleteFunc(slices.Clone(roles), func(r rule) bool {
		return r.UserID != "" && r.UserID != c.id || !matches(wildcards(r.Like), c.canonical)
	})
	for _, end := range []string{sooner, later, ""} {
		for _, r := range patterns {
			if r.Like == patterns[0].Like && r.Expires == end {
				return b.grant(c, r)
			}
		}
	}

	var ofGroups []rule
	for i, r := range groups {
		isSameGroup := func(other rule) bool { return strings.EqualFold(other.group(), r.group()) }
		isMember := slices.ContainsFunc(c.iamGroups, func(name string) bool {
			return strings.EqualFold(r.group(), "arn:aws:iam::"+c.account+":group/"+name)
		})
		if isMember && b.winner(groups, c, isSameGroup) == i {
			ofGroups = append(ofGroups, r)
		}
	}
	if ofGroups != nil {
		return b.grant(c, ofGroups...)
	}

	if slices.Contains(b.Accounts, c.account) {
		return c.canonical
	}
	return ""
}

// winner gives the index of the rule that decides among equals, or -1. The soonest
// to end wins, then one with the caller's ID, then the last, or the oldest object.
func (b backend) winner(rules []rule, c caller, fits func(rule) bool) int {
	for _, end := range []string{sooner, later, ""} {
		for _, id := range []string{c.id, ""} {
			found := -1
			for i, r := range rules {
				if fits(r) && r.UserID == id && r.Expires == end && (found < 0 || b.name != "CRD") {
					found = i
				}
			}
			if found >= 0 {
				return found
			}
		}
	}
	return -1
}

func unexpired(rules []rule) []rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return r.Expires == past })
}

var (
	rolePath = regexp.MustCompile(`(?i):role/.*/`)
	anyPath  = regexp.MustCompile(`(?i)(:role|:user|:group)/.*/`)
)

func (r rule) arn() string   { return r.RoleARN + r.UserARN + r.ARN }
func (r rule) group() string { return anyPath.ReplaceAllString(r.GroupARN+r.ARN, "$1/") }

func wildcards(pattern string) string {
	return strings.NewReplacer("*", ".*", "?", ".").Replace(pattern)
}

func matches(expression, s string) bool {
	return regexp.MustCompile("(?i)^" + expression + "$").MatchString(s)
}

// grant takes several rules only for a member of several IAM groups.
func (b backend) grant(c caller, rules ...rule) string {
	fill := strings.NewReplacer(
		"{{AccountID}}", c.account,
		"{{SessionNameRaw}}", c.session,
		"{{SessionName}}", strings.ReplaceAll(c.session, "@", "-"),
		"{{UserName}}", c.user,
	).Replace
	words := []string{c.canonical}
	if i := slices.IndexFunc(rules, func(r rule) bool { return r.Username != "" }); i >= 0 {
		words[0] = fill(rules[i].Username)
	}
	for _, r := range rules {
		for _, group := range r.Groups {
			if fill(group) != "" && !slices.Contains(words[1:], fill(group)) {
				words = append(words, fill(group))
			}
		}
	}
	isReserved := func(word string) bool { return b.name == "DynamicFile" && strings.HasPrefix(word, reserved) }
	if words[0] == "" || slices.ContainsFunc(words, isReserved) {
		return refused
	}
	return strings.Join(words, " ")
}
