package authedit

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/ascii"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/inspect"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/policy"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/rulefile"
)

// stillApplies warns of what else in a source admits, or denies, the callers of an entry that is removed.
func (ed Editor) stillApplies(after Source, removed subjects) []string {
	contents := ed.contents(after)
	backend := ed.Server.Backend(after.Backend(), rulefile.Reload(rulefile.State{}, contents))
	chain := chainOf(backend)
	var warnings []string
	if contents.Partial() {
		warnings = append(warnings, "a part of "+after.Name()+" cannot be read, so a running server may keep "+
			"what is removed here until that is mended; validate says how")
	}
	for _, s := range removed {
		if s.deny != nil {
			caller := callerFitting(s.deny.Target, deniedPrincipal(s.deny.Target, anyone), "")
			if deny := policy.Decide(chain, caller, ed.Now, policy.Facts{}).Deny; deny != nil {
				warnings = append(warnings, fmt.Sprintf("the deny for %s still applies", inspect.Denied(deny)))
			}
			continue
		}
		if s.rule.Key == "" {
			continue
		}
		caller, facts := inspect.Sample(s.rule)
		if d := policy.Decide(chain, caller, ed.Now, facts); d.Verdict == policy.Granted {
			warnings = append(warnings,
				fmt.Sprintf("%s still gets in, by the rule for %s", inspect.Matches(s.rule), d.Rule.Match))
		}
		for _, rule := range backend.Table.Rules() {
			if rule.Rank > policy.BySessionInMapUsers || !admits(rule, ed.Now) {
				continue
			}
			session, _ := arn.Parse(rule.Key)
			if ascii.EqualFold(session.Canonical().String(), caller.ARN) {
				warnings = append(warnings,
					fmt.Sprintf("one session of %s still gets in, by the rule for %s", s.rule.Match, rule.Match))
			}
		}
	}
	return warnings
}

// AdmittedBy gives a rule by which the chain admits a caller that fits the deny, or nil.
func (d Deny) AdmittedBy(chain policy.Chain, now time.Time) *policy.Rule {
	read := readEntry(d)
	if len(read) == 0 {
		return nil
	}
	deny := read[0].deny
	onlyDeny := chainOf(policy.Backend{Table: policy.NewTable(nil, []*policy.Deny{deny}, policy.LastWins)})
	for _, backend := range chain.Backends {
		if backend.Table == nil {
			continue
		}
		for _, rule := range backend.Table.Rules() {
			if !admits(rule, now) {
				continue
			}
			sample, facts := inspect.Sample(rule)
			for _, principal := range candidates(deny.Target, rule, sample.Parsed) {
				caller := callerFitting(deny.Target, principal, rule.UserID)
				fits := policy.Decide(onlyDeny, caller, now, facts).Deny != nil
				if decision := policy.Decide(chain, caller, now, facts); fits && decision.Verdict == policy.Granted {
					return decision.Rule
				}
			}
		}
	}
	return nil
}

// anyone is a role that no rule names, since no IAM name holds a NUL.
var anyone = arn.ARN{Partition: "aws", Kind: arn.Role, Name: "\x00"}

// candidates gives principals among which there is one that fits both the
// target and the rule, if there is any. The sample is one that fits the rule.
func candidates(target policy.Target, rule *policy.Rule, sample arn.ARN) []arn.ARN {
	role := anyone
	role.Partition, role.Account = sample.Partition, sample.Account
	denied := deniedPrincipal(target, role)
	found := []arn.ARN{sample, denied}
	// Two patterns may meet in a name that one starts and the other ends.
	if rule.Rank == policy.ByPattern || rule.Rank == policy.ByPermissionSet {
		first, second := denied, denied
		first.Name = strings.ReplaceAll(denied.Name+sample.Name, "\x00", "a")
		second.Name = strings.ReplaceAll(sample.Name+denied.Name, "\x00", "a")
		found = append(found, first, second)
	}
	return found
}

// deniedPrincipal gives one that the target names. What it leaves open is as in other.
func deniedPrincipal(target policy.Target, other arn.ARN) arn.ARN {
	principal, err := arn.Parse(target.Principal)
	if err != nil { // the target has none
		other.Account = cmp.Or(target.Account, other.Account)
		return other
	}
	principal.Name = strings.NewReplacer("*", "\x00", "?", "\x00").Replace(principal.Name)
	return principal
}

// callerFitting gives the principal with the target's session name and access key.
func callerFitting(target policy.Target, principal arn.ARN, userID string) *policy.Caller {
	if principal.Kind == arn.Role {
		principal.Kind, principal.Session = arn.AssumedRole, cmp.Or(target.SessionName, "\x00")
	}
	id := policy.Identity{
		ARN:         principal.String(),
		UserID:      userID,
		SessionName: principal.Session,
		AccessKeyID: target.AccessKeyID,
	}
	return policy.NewCaller(id, principal)
}

func admits(rule *policy.Rule, now time.Time) bool {
	return rule.Effect == policy.Admits && !policy.Expired(rule.Expires, now)
}

func chainOf(backend policy.Backend) policy.Chain {
	return policy.Chain{Backends: []policy.Backend{backend}}
}
