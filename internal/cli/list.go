package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/mapper"
)

var listCommand = command{
	name:    "list",
	summary: "Print the rules in force, in the order in which they are tried",
	example: "list -c config.yaml\nlist --backend-mode EKSConfigMap",
	setup: func(a *app, f *flags) action {
		read, asJSON := a.mappingFlags(f), f.JSON()
		return func(ctx context.Context) error {
			s, err := read(ctx)
			if err != nil {
				return err
			}
			a.showErrors(s)
			if *asJSON {
				rules := make([]*ruleJSON, len(s.Rules))
				for i, r := range s.Rules {
					rules[i] = newRuleJSON(r)
				}
				err = printJSON(a.stdout, struct {
					Backends []string    `json:"backends"`
					Rules    []*ruleJSON `json:"rules"`
				}{orEmpty(s.Backends), rules})
			} else {
				rows := [][]string{{"BACKEND", "ORIGIN", "MATCHES", "USERNAME", "GROUPS"}}
				for _, r := range s.Rules {
					rows = append(rows, []string{r.Backend, r.Origin, matches(r), cmp.Or(r.Username, "(its ARN)"), groupList(r.Groups)})
				}
				printTable(a.stdout, rows)
			}
			if s.Incomplete {
				return errors.New("this list is incomplete; a running server may still hold its last good rules")
			}
			return err
		}
	},
}

// matches says whom a rule is for.
func matches(r mapper.Rule) string {
	text := r.Match
	if r.Kind == "sso" || r.Kind == "account" || r.Kind == "userid" {
		text = r.Kind + " " + text
	}
	if r.UserID != "" && r.Kind != "userid" {
		text += " with userid " + r.UserID
	}
	return text
}

// groupList quotes a group that could pass for two.
func groupList(groups []string) string {
	shown := make([]string, len(groups))
	for i, g := range groups {
		if shown[i] = g; strings.ContainsAny(g, `, "`) {
			shown[i] = strconv.Quote(g)
		}
	}
	return cmp.Or(strings.Join(shown, ", "), "(none)")
}
