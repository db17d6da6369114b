package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
	"github.com/awsiamauthenticator/aws-iam-authenticator/mapper"
	"github.com/awsiamauthenticator/aws-iam-authenticator/token"
)

var explainCommand = command{
	name:    "explain",
	args:    "ARN",
	summary: "Show which user an identity gets and by which rule, or why it is refused",
	example: "explain -c config.yaml arn:aws:sts::111122223333:assumed-role/Admin/alice\nexplain -f aws-auth.yaml -i my-cluster --token - < token.txt",
	setup: func(a *app, f *flags) action {
		read, asJSON := a.mappingFlags(f), f.JSON()
		var id mapper.Identity
		var bearer string
		f.String(&bearer, "token", "t", "have STS say whose this `TOKEN` is, in place of an ARN; - is stdin")
		f.String(&id.UserID, "user-id", "", "the caller's principal `ID`, for rules with a userid")
		return func(ctx context.Context) error {
			if bearer == "" && len(a.args) != 1 || bearer != "" && (len(a.args) > 0 || id.UserID != "") {
				return usageError("explain", errors.New("give one ARN, or else --token alone; whoami prints the caller's ARN"))
			}
			var refusal error
			if bearer == "" {
				parsed, err := arn.Parse(a.args[0])
				if err != nil {
					return usageError("explain", fmt.Errorf("cannot read the ARN: %w", err))
				}
				// STS prints a session's ID with the session name after it.
				if id.ARN = a.args[0]; parsed.Canonical().Kind == arn.Role {
					id.UserID, id.SessionName, _ = strings.Cut(id.UserID, ":")
				}
			} else if who, err := a.identify(ctx, bearer); err == nil {
				id = mapper.Identity{ARN: who.ARN, UserID: who.UserID, SessionName: who.SessionName, AccessKeyID: who.AccessKeyID}
			} else if errors.Is(err, token.ErrNoPrefix) || errors.Is(err, token.ErrInvalid) || errors.Is(err, token.ErrRefused) {
				refusal = err
			} else {
				return err
			}
			a.args = nil
			s, err := read(ctx)
			if err != nil {
				return err
			}
			a.showErrors(s)
			e := mapper.Explanation{Refusal: refusal}
			if refusal == nil {
				e = s.Explain(id)
			}
			if s.Incomplete {
				e.Unknown = append(e.Unknown, "the rules of a source that could not be read: a running server may answer otherwise")
			}
			report := newExplainJSON(id.ARN, e)
			if *asJSON {
				err = printJSON(a.stdout, report)
			} else {
				printTable(a.stdout, report.rows(e, s))
			}
			if err == nil && e.Refusal != nil {
				return errSilent
			}
			return err
		}
	},
}

type explainJSON struct {
	Result     string    `json:"result"`
	ARN        string    `json:"arn"`
	Username   string    `json:"username"`
	Groups     []string  `json:"groups"`
	Rule       *ruleJSON `json:"rule"`
	Reason     string    `json:"reason"`
	Unknown    []string  `json:"unknown"`
	NearMisses []string  `json:"nearMisses"`
}

func newExplainJSON(caller string, e mapper.Explanation) explainJSON {
	j := explainJSON{
		Result: "granted", ARN: caller, Username: e.User.Username, Groups: orEmpty(e.User.Groups),
		Unknown: orEmpty(e.Unknown), NearMisses: orEmpty(e.NearMisses),
	}
	if e.User.Rule.Backend != "" {
		j.Rule = newRuleJSON(e.User.Rule)
	}
	if e.Refusal != nil {
		j.Result, j.Reason = "refused", e.Refusal.Error()
	} else if e.Conditional {
		j.Result = "conditional"
	}
	return j
}

func (j explainJSON) rows(e mapper.Explanation, s *mapper.Snapshot) [][]string {
	var rows [][]string
	add := func(label string, values ...string) {
		for _, v := range values {
			if v != "" {
				rows = append(rows, []string{label + ":", v})
			}
		}
	}
	add("Result", j.Result)
	add("ARN", j.ARN)
	add("Reason", j.Reason)
	if e.Refusal == nil {
		add("Username", j.Username)
		add("Groups", groupList(j.Groups))
	}
	if j.Rule != nil {
		add("Rule", fmt.Sprintf("%s (%s): %s", j.Rule.Origin, j.Rule.Backend, matches(e.User.Rule)))
	}
	add("Near miss", j.NearMisses...)
	add("Not known", j.Unknown...)
	switch {
	case j.Result == "conditional":
		add("Next", "give --user-id; whoami prints the caller's")
	case j.Result == "refused" && j.Rule == nil && j.ARN != "" && !s.Incomplete:
		add("Next", fmt.Sprintf("add or correct a rule; list shows the %s of %s", count(len(s.Rules), "rule"), strings.Join(s.Backends, ", ")))
	}
	return rows
}
