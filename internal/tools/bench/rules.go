//go:build linux

package main

import (
	"fmt"
	"strings"
)

// The functions here write items of a config file's lists.

// repeat joins the texts for the numbers from 0 to count-1.
func repeat(count int, text func(i int) string) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(text(i))
	}
	return all.String()
}

func teamName(i int) string { return fmt.Sprintf("team-%06d", i) }

// teamRule takes 127 bytes.
func teamRule(i int) string {
	return fmt.Sprintf("  - roleARN: %s\n    username: %s:{{SessionName}}\n    groups:\n    - developers\n",
		roleARN(teamName(i)), teamName(i))
}

// teamLogin is a new session that teamRule(team) admits.
func (t *trial) teamLogin(team int, session string) login {
	return login{
		token:    t.token(teamName(team), session),
		username: teamName(team) + ":" + session,
		groups:   []string{"developers"},
	}
}

func patternRule(i int) string {
	pattern := roleARN(fmt.Sprintf("*-team-%d-admin", i))
	return fmt.Sprintf("  - rolearnLike: %s\n    username: admin-%d\n    groups: [admins]\n", pattern, i)
}

// denyItem gives the kinds of deny in turn. None fits a teamLogin.
func denyItem(i int) string {
	switch i % 4 {
	case 0:
		return fmt.Sprintf("  - arn: %s\n", roleARN(fmt.Sprint("retired-", i)))
	case 1:
		return fmt.Sprintf("  - arn: %s\n", roleARN(fmt.Sprintf("*-retired-%d", i)))
	case 2:
		return fmt.Sprintf("  - arn: %s\n    sessionName: former-%d\n", roleARN(teamName(i%100)), i)
	}
	return fmt.Sprintf("  - accessKeyID: AKIA%016d\n", i)
}

// accountItem takes 17 bytes.
func accountItem(i int) string { return fmt.Sprintf("  - %d\n", 200_000_000_000+i) }
