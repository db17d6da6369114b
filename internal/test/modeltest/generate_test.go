package modeltest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const ownAccount = "111122223333"

// members holds the IAM users who are in groups. Each has its name as its principal ID.
var members = map[string][]string{"Ann": {"Devs"}, "Bob": {"Ops", "Devs"}}

// A generator draws from few names, so that rules often collide.
type generator struct {
	*rand.Rand
	rules int
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }
func (g *generator) account() string {
	return g.pick(ownAccount, ownAccount, ownAccount, "012345670123")
}
func (g *generator) expires() string { return g.pick("", "", "", past, sooner, later) }

func (g *generator) caller() caller {
	c := caller{account: g.account(), id: g.pick("ID1", "ID2"), key: g.pick("AKIAONE", "AKIATWO")}
	switch g.IntN(8) {
	case 0:
		c.account, c.user = ownAccount, g.pick("Ann", "Bob")
		c.id, c.iamGroups = c.user, members[c.user]
		c.arn = "arn:aws:iam::" + c.account + ":user/" + c.user
	case 1:
		c.user = "Dev"
		c.arn = "arn:aws:iam::" + c.account + ":" + g.pick("user/Dev", "user/eu/Dev")
	case 2:
		c.arn = "arn:aws:iam::" + c.account + ":root"
	default:
		c.role = g.pick("Dev", "Dev", "Devs", "AWSReservedSSO_Dev_0a1b", "AWSReservedSSO_Dev_Guest_0a1b")
		c.session = g.pick("alice", "bob@example.com")
		c.arn = "arn:aws:sts::" + c.account + ":assumed-role/" + c.role + "/" + c.session
		c.canonical = "arn:aws:iam::" + c.account + ":role/" + c.role
		return c
	}
	c.canonical = c.arn
	return c
}

func (g *generator) arn() string {
	c := g.caller()
	arn := g.pick(c.arn, c.canonical, c.canonical, strings.Replace(c.canonical, "/", "/eu/", 1))
	return g.pick(arn, arn, strings.ToUpper(arn))
}

func (g *generator) pattern() string {
	return "arn:aws:iam::" + g.account() + ":role/" + g.pick("dev*", "De?", "*_0a1b", "*guest*")
}

func (g *generator) rule() rule {
	g.rules++
	name := fmt.Sprint("rule", g.rules)
	return rule{
		UserID:   g.pick("", "", "", "ID1", "ID2"),
		Username: g.pick(name, name, name+":{{SessionName}}{{UserName}}", reserved+name, "{{SessionNameRaw}}", ""),
		Groups:   []string{name + "{{Other}}", g.pick("", "", "{{SessionName}}", "{{AccountID}}", reserved+"g")},
		Expires:  g.expires(),
	}
}

func (g *generator) deny() deny {
	c := g.caller()
	d := deny{Expires: g.expires()}
	switch g.IntN(6) {
	case 0:
		d.ARN, d.SessionName = g.pattern(), g.pick("ALICE", "bob@example.com")
	case 1:
		d.SessionName, d.AccessKeyID = "alice", strings.ToLower(c.key)
	case 2:
		d.Account, d.AccessKeyID = "012345670123", g.pick("", c.key)
	default:
		d.ARN = g.arn()
	}
	return d
}

func (g *generator) backend(name string) backend {
	b := backend{name: name}
	for range g.IntN(16) {
		r, kind := g.rule(), g.IntN(10)
		group := "arn:aws:iam::" + ownAccount + ":group/" + g.pick("Devs", "eu/DEVS", "Ops")
		switch {
		case kind < 2 && name == "CRD":
			r.ARN, r.UserID = group, ""
			b.MapGroups = append(b.MapGroups, r)
			continue
		case kind < 2:
			r.GroupARN, r.UserID = group, ""
			b.MapGroups = append(b.MapGroups, r)
			continue
		case name == "CRD":
			r.ARN = g.arn()
		case kind == 2:
			accounts := []string{g.account(), "444455556666"}
			r.SSO = &sso{PermissionSetName: g.pick("Dev", "dev_guest"), AccountIDs: accounts}
		case kind == 3:
			r.Like = g.pattern()
		case kind < 7:
			r.RoleARN = g.arn()
		default:
			r.UserARN = g.arn()
			b.MapUsers = append(b.MapUsers, r)
			continue
		}
		b.MapRoles = append(b.MapRoles, r)
	}
	if name == "CRD" {
		return b
	}
	if g.IntN(4) == 0 {
		b.Accounts = []string{g.account()}
	}
	for range g.IntN(3) {
		b.Denies = append(b.Denies, g.deny())
	}
	return b
}
