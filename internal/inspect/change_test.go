package inspect_test

import (
	"testing"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/inspect"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/policy"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/source"
)

func TestATemplateCanGainMasters(t *testing.T) {
	chain := func(group string) policy.Chain {
		text := `mapRoles: [{rolearn: "` + iamPrefix + `role/Dev", groups: ["` + group + `"]}]`
		return source.Read(t.Context(), source.Config{}, source.File{Name: "rules", Data: []byte(text)}).Chain
	}
	for _, c := range []struct {
		before, after string
		gains         bool
	}{
		{before: "dev", after: "system:{{SessionName}}", gains: true},
		{before: "system:{{SessionName}}", after: "system:masters", gains: true},
		{before: "system:masters", after: "system:{{SessionName}}"},
		{before: "dev", after: "team:{{SessionName}}"},
		{before: "dev", after: "{{SessionName}}"}, // a session name holds no colon
	} {
		changes, err := inspect.Diff(t.Context(), chain(c.before), chain(c.after), time.Now())
		if err != nil || len(changes) != 1 || changes[0].GainsMasters() != c.gains {
			t.Errorf("from %s to %s: got %+v, want one row with a gain of %v", c.before, c.after, changes, c.gains)
		}
	}
}
