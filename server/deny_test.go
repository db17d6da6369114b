package server_test

import (
	"strings"
	"testing"

	"github.com/awsiamauthenticator/aws-iam-authenticator/server"
)

func withRules(text string) func(*server.Config) {
	return func(c *server.Config) { c.Mapper.ConfigFile, c.Mapper.ConfigText = "", []byte(text) }
}

func TestADeniedCallerLearnsNothing(t *testing.T) {
	f := start(t, withRules(`server:
  mapRoles:
  - {rolearn: `+roles+`Dev, username: dev, expires: 2999-01-01T00:00:00Z}
  - {rolearn: `+roles+`Old, username: old, expires: 2020-01-01}
  deny:
  - {sessionName: ann, reason: "left\nthe team"}
`))
	f.wantGrant(f.client, reviewOf(f.login(roles+"Dev", "bob").Token()))
	_, unmapped := f.post(reviewOf(f.login(roles+"Other", "bob").Token()))
	for _, c := range []struct{ role, session, logged string }{
		{"Dev", "Ann", `denied by the entry at :6 (reason: left\nthe team)`},
		{"Old", "bob", "the rule at :4 expired at 2020-01-02T00:00:00Z"},
	} {
		status, reply := f.post(reviewOf(f.login(roles+c.role, c.session).Token()))
		if status != 403 || reply != unmapped {
			t.Errorf("got %d %s, want what an unmapped caller gets: %s", status, reply, unmapped)
		}
		wantText(t, f.log(), c.logged)
	}
	f.await("denied_by_rule_total", 1)
	f.await(`backend_denies{backend="MountedFile"}`, 1)
	f.await(`backend_rules{backend="MountedFile"}`, 1)
	f.await(`backend_next_expiry_timestamp_seconds{backend="MountedFile"}`, 32472144000)
}

func TestADenyListThatWasNeverReadable(t *testing.T) {
	f := start(t, withRules("server: {mapAccounts: ['111122223333'], deny: [{sesionName: ann}]}"))
	if status, reply := f.post(reviewOf(f.login(roles+"Dev", "bob").Token())); status != 503 {
		t.Errorf("got %d %s", status, reply)
	}
	if status, reply := f.get("/readyz"); status != 503 || !strings.Contains(reply, "MountedFile") {
		t.Errorf("/readyz gives %d %s", status, reply)
	}
}

func TestTheSessionAndMatchOfAScrubbedAccountStayOutOfTheLog(t *testing.T) {
	const role = "arn:aws:iam::999988887777:role/Dev"
	f := start(t, withRules("server.mapRoles: [{rolearn: '"+role+"', username: dev}]"))
	f.wantGrant(f.client, reviewOf(f.login(role, "ann@example.com").Token()))
	log := f.log()
	wantText(t, log, `"match":"[scrubbed]"`)
	if strings.Contains(log, "ann@example.com") || strings.Contains(log, "999988887777") {
		t.Error(log)
	}
}
