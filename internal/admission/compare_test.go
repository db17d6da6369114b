package admission

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/policy"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/source"
)

func TestOnlyNewlyShadowedRulesDrawAWarning(t *testing.T) {
	pattern := func(name string) string { return "- {rolearnLike: '" + roleARN(name) + "', username: x}\n" }
	old := pattern("ci-*") + pattern("ci-old-*")
	got := ask(t, newHandler(t, source.Config{}), write{from: roles(old), to: roles("\n" + old + pattern("ci-new-*"))})
	if len(got.Warnings) != 1 || !strings.HasPrefix(got.Warnings[0], "aws-auth/mapRoles:4: warning: ") {
		t.Errorf("got %s", summary(got))
	}
}

func TestAComparisonPastItsDeadlineIsLeftOut(t *testing.T) {
	h, now := newHandler(t, source.Config{}), time.Now()
	before, _ := h.inspect(ruleText{}, now)
	after := before
	after.link.Table = policy.NewTable([]*policy.Rule{{Scope: policy.ForAccount("111122223333")}}, nil, policy.LastWins)
	if compare(before, after, now) == nil {
		t.Error("a comparison in time has no result")
	}
	if late := compare(before, after, now.Add(-compareWait)); late != nil {
		t.Errorf("a late comparison gives %+v", late)
	}
}

func TestRowsThatWouldFillMemoryAreLeftOut(t *testing.T) {
	numbers := func(count int) string {
		var list strings.Builder
		for i := range count {
			fmt.Fprintf(&list, "'%d',", 111100000000+i)
		}
		return "[" + list.String() + "]"
	}
	for name, object := range map[string]fields{
		"many rules": awsAuth("mapAccounts", numbers(maxRows+1)),
		"many accounts with many groups": roles(
			"- sso: {permissionSetName: Dev, accountID: " + numbers(2000) + "}\n  groups: " + numbers(2000)),
	} {
		got := ask(t, newHandler(t, source.Config{SSORoleMatch: true}), write{to: object})
		if !got.Allowed || !slices.Contains(got.Warnings, notComparedWarning) {
			t.Errorf("%s: got %.300s", name, summary(got))
		}
	}
}
