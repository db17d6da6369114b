package admission

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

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

func TestWritesAreCheckedWhileAComparisonIsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, me := newHandler(t, source.Config{}), session("Me", "s1")
		release := make(chan struct{})
		late := h.runAside(time.Now().Add(compareWait), func() *comparison {
			<-release
			return &comparison{}
		})
		if late != nil {
			t.Error("a late comparison has a result")
		}

		got := ask(t, h, write{author: me, to: roles(rule("A"))})
		expectLockOut(t, got, true)
		if !slices.Equal(got.Warnings, []string{notComparedWarning}) {
			t.Errorf("got %s", summary(got))
		}

		close(release)
		synctest.Wait()
		got = ask(t, h, write{to: roles(rule("A"))})
		if !strings.Contains(summary(got), "gained: ") {
			t.Errorf("afterwards a write gets %s", summary(got))
		}
	})
}

func TestAComparisonThatPanicsEndsNothingElse(t *testing.T) {
	h := newHandler(t, source.Config{})
	got := h.runAside(time.Now().Add(time.Hour), func() *comparison { panic("a fault") })
	if got != nil || h.comparing.Load() {
		t.Errorf("got %v; still comparing: %t", got, h.comparing.Load())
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
