package inspect

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/aws/arn"
	"github.com/awsiamauthenticator/aws-iam-authenticator/internal/policy"
)

// maxOverlapRows is how many rows the overlaps of one rule or deny may take before one example stands for them.
const maxOverlapRows = 10

// Diff says whose access differs between two chains, at the time now or once
// something has expired. Gains of [Masters] come first.
//
// It does not repeat the order of precedence. It makes up sample callers, and asks
// [policy.Decide] about each on both sides. Each side's answer comes from one rule
// or deny, so every change shows for a caller that fits just one of those, or just
// two. Diff therefore tries each rule and deny alone, and then in overlapping pairs.
// It skips a pair unless one of the two, tried alone, is now decided by another rule
// or backend, or the two have changed their order. Where a row covers the callers
// of a pair already, the pair is still tried for a gain of Masters.
//
// Many overlapping patterns can take long. It fails only if ctx ends first.
func Diff(ctx context.Context, before, after policy.Chain, now time.Time) ([]Change, error) {
	d := &differ{
		chains:   [2]policy.Chain{before, after},
		now:      now,
		index:    newCandidates(before, after),
		reported: map[deciders]time.Time{},
	}
	tryInPairs := func(c *candidate) { d.tryInPairs(ctx, c) }
	for _, pass := range []func(*candidate){d.reportChangeOfPin, d.tryAlone, tryInPairs} {
		for _, c := range d.index.all {
			pass(c)
			if err := ctx.Err(); err != nil {
				return nil, err
			}
		}
	}
	d.changes = slices.DeleteFunc(d.changes, func(c Change) bool {
		earliest, isReported := d.reported[c.deciders]
		return isReported && !c.IsExample && earliest.Before(c.From)
	})
	slices.SortStableFunc(d.changes, func(a, b Change) int {
		return cmp.Or(
			trueFirst(a.GainsMasters(), b.GainsMasters()),
			cmp.Compare(a.Match, b.Match),
			a.From.Compare(b.From),
		)
	})
	return d.changes, nil
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// The two sides, as indexes.
const (
	oldSide = 0
	newSide = 1
)

type differ struct {
	chains [2]policy.Chain
	now    time.Time
	index  *candidates

	changes  []Change
	reported map[deciders]time.Time // the earliest From of a row with them
}

// deciders identify a row: all callers that the same rules or denies decide in the same way share one.
type deciders struct {
	rules     [2]*policy.Rule
	denies    [2]*policy.Deny
	granted   [2]bool // a pinned rule admits one principal ID, and refuses the others
	iamGroups string
}

// A moment holds what each side gives a login, from some time until the next moment.
type moment struct {
	from  time.Time // zero for now
	sides [2]Access
}

// moments asks both chains about a login now, and again whenever something that decides for it expires.
func (d *differ) moments(set *callerSet, l login) []moment {
	var moments []moment
	for from := (time.Time{}); len(moments) == 0 || !from.IsZero(); {
		at := cmp.Or(from, d.now)
		m := moment{from: from}
		for side, chain := range d.chains {
			m.sides[side] = access(chain, l, at)
		}
		moments = append(moments, m)
		from = d.index.nextEnd(set, m, at)
	}
	for i := len(moments) - 2; i >= 0; i-- {
		for side := range d.chains {
			this, next := &moments[i].sides[side], moments[i+1].sides[side]
			if this.Granted && this.sameAnswer(next) {
				this.Expires = next.Expires
			} else if this.Granted {
				this.Expires = moments[i+1].from
			}
		}
	}
	return moments
}

func access(chain policy.Chain, l login, at time.Time) Access {
	decision := policy.Decide(chain, l.caller, at, l.facts)
	if decision.Verdict != policy.Granted {
		return Access{Decision: decision}
	}
	return Access{
		Granted:       true,
		Username:      decision.Username,
		Groups:        decision.Groups,
		UserID:        decision.Rule.UserID,
		VerifiesNodes: chain.VerifyNodes && decision.Rule.Uses(policy.PrivateDNSName),
		Decision:      decision,
	}
}

// tryAlone reports the changes for the most general callers of a candidate, and notes if it needs trying in pairs.
func (d *differ) tryAlone(c *candidate) {
	for _, l := range c.logins(d.index.maxQuestionMarks) {
		moments := d.moments(&c.callerSet, l)
		rows := d.newRows(&c.callerSet, l, moments)
		d.changes = append(d.changes, rows...)
		c.gainsAlone = c.gainsAlone || slices.ContainsFunc(rows, Change.GainsMasters)
		for _, m := range moments {
			before, after := m.sides[oldSide], m.sides[newSide]
			// A group rule that refuses alone can still add its groups to those of another.
			mayAddGroups := len(c.iamGroups) > 0 && before.Decision.Reason == policy.ReservedUsername
			if d.place(oldSide, before) != d.place(newSide, after) || mayAddGroups {
				c.moved = true
				c.movedUnseen = c.movedUnseen || before.sameAnswer(after)
			}
		}
	}
}

// A place is where in a chain a decision is made, in terms that both sides share.
type place struct {
	backend     int // -1 for none, or for the config file's denies
	reason      policy.Reason
	key, userID string
	target      policy.Target
}

func (d *differ) place(side int, a Access) place {
	chain, decision := d.chains[side], a.Decision
	p := place{reason: decision.Reason}
	p.backend = slices.IndexFunc(chain.Backends, func(b policy.Backend) bool { return b.Name == decision.Backend })
	if decision.Rule != nil {
		p.key, p.userID = decision.Rule.Key, decision.Rule.UserID
	} else if decision.Backend == chain.ConfigFile.Name {
		p.backend = -1
	}
	if decision.Deny != nil {
		p.target = decision.Deny.Target
	}
	return p
}

// tryInPairs reports the changes for the callers that a candidate shares with another.
func (d *differ) tryInPairs(ctx context.Context, c *candidate) {
	limit := maxOverlapRows
	if c.principalText == "" && len(c.iamGroups) == 0 {
		limit = 1 // a session name, an access key or a principal ID, which can come with any rule
	}
	var rows []Change
	add := func(more []Change) {
		rows = append(rows, more...)
		if len(rows) > limit || len(more) > 0 && rows[0].IsExample {
			rows = d.summarize(c, rows)
		}
	}

	if c.needsPairs() {
		for other := range d.index.ofAll.overlapping(c) {
			if c.needsTryingWith(other) && !other.coversNow {
				add(d.tryPair(c, other, false))
			}
			if c.coversNow || ctx.Err() != nil {
				break
			}
		}
	}

	// Each change now has a row. One that stands for many callers must not hide that some gain Masters.
	if c.moved || c.reordered {
		others := &d.index.ofMasters
		if c.givesMasters {
			others = &d.index.ofAll
		}
		for other := range others.overlapping(c) {
			if c.showsGain || ctx.Err() != nil {
				break
			}
			if c.mayHideGainWith(other) {
				add(d.tryPair(c, other, true))
			}
		}
	}
	d.changes = append(d.changes, rows...)
}

// tryPair gives the new rows for the callers that two candidates share.
func (d *differ) tryPair(c, other *candidate, onlyGains bool) []Change {
	both, overlap := intersect(&c.callerSet, &other.callerSet)
	if !overlap {
		return nil
	}
	var rows []Change
	for _, l := range both.logins(d.index.maxQuestionMarks) {
		for _, row := range d.newRows(&both, l, d.moments(&both, l)) {
			if onlyGains && !row.GainsMasters() {
				delete(d.reported, row.deciders)
			} else {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// summarize puts one row for all of a candidate's callers in place of many: the
// earliest, and of those a gain of [Masters]. A gain that comes later gets a second row.
func (d *differ) summarize(c *candidate, rows []Change) []Change {
	for _, row := range rows {
		// Other callers may have the same deciders, and the example does not speak for them.
		delete(d.reported, row.deciders)
	}
	slices.SortStableFunc(rows, func(a, b Change) int {
		return cmp.Or(a.From.Compare(b.From), trueFirst(a.GainsMasters(), b.GainsMasters()))
	})
	examples := []Change{rows[0]}
	gain := slices.IndexFunc(rows, Change.GainsMasters)
	if gain > 0 {
		examples = append(examples, rows[gain])
	}
	for i := range examples {
		examples[i].IsExample = true
		examples[i].callers = c.callerSet
		examples[i].Match = c.describe()
	}
	c.coversNow = examples[0].From.IsZero()
	c.showsGain = gain >= 0
	return examples
}

// newRows gives a row for each moment at which the sides differ, unless it has been reported.
func (d *differ) newRows(set *callerSet, l login, moments []moment) []Change {
	var rows []Change
	toldOfEnd := false // the previous row has reported that only the expiry differs
	for i, m := range moments {
		before, after := m.sides[oldSide], m.sides[newSide]
		sameAnswer := before.sameAnswer(after)
		if sameAnswer && !endDiffers(before, after) {
			toldOfEnd = false
			continue
		}
		if toldOfEnd {
			last := moments[i-1].sides
			goesOn := after.Granted && after.Decision.Rule == last[newSide].Decision.Rule &&
				after.sameAnswer(last[newSide])
			endsEarly := !after.Granted && before.Decision.Rule == last[oldSide].Decision.Rule
			if goesOn || endsEarly {
				continue
			}
		}
		toldOfEnd = sameAnswer
		row := d.row(set, l, m)
		if from, isReported := d.reported[row.deciders]; !isReported || row.From.Before(from) {
			d.reported[row.deciders] = row.From
			rows = append(rows, row)
		}
	}
	return rows
}

// endDiffers reports whether two equal grants end at different times because
// their own rules have different expires. If the cause is a rule that takes over
// later, that rule gets the row.
func endDiffers(before, after Access) bool {
	return !before.Expires.Equal(after.Expires) && !before.Decision.Rule.Expires.Equal(after.Decision.Rule.Expires)
}

// row describes a moment for all callers that fit both of its deciders.
func (d *differ) row(set *callerSet, l login, m moment) Change {
	row := Change{From: m.from}
	var sets [2]callerSet
	for side, a := range m.sides {
		rule, deny := a.Decision.Rule, a.Decision.Deny
		row.deciders.rules[side], row.deciders.denies[side] = rule, deny
		row.deciders.granted[side] = a.Granted
		switch {
		case deny != nil:
			sets[side] = callersOfDeny(deny)
		case rule != nil:
			sets[side] = callersOfRule(rule)
		}
		if a.Decision.Reason == policy.OtherPrincipalID {
			sets[side].userID = ""
		}
		if rule != nil && rule.Rank == policy.ByGroup && len(set.iamGroups) > 1 {
			sets[side].iamGroups = set.iamGroups
			keys := []string{set.iamGroups[0].Key, set.iamGroups[1].Key}
			row.deciders.iamGroups = slices.Min(keys) + " " + slices.Max(keys)
		}
	}
	row.callers, _ = intersect(&sets[newSide], &sets[oldSide])
	row.Before = d.shown(oldSide, &row.callers, l, m)
	row.After = d.shown(newSide, &row.callers, l, m)
	row.Match = row.callers.describe(row.Before.UserID, row.After.UserID)
	return row
}

// shown takes out of one side's answer what is true only of the login that was tried.
func (d *differ) shown(side int, callers *callerSet, l login, m moment) Access {
	a := m.sides[side]
	isOneARN := callers.isOnePrincipal() && (callers.kind != arn.User || callers.pathIsSet)
	if a.Granted && a.Decision.Rule.Username == "" && !isOneARN {
		a.Username = ""
	}
	if callers.kind == arn.User && callers.name != "" && len(callers.iamGroups) == 0 {
		l.facts.Membership = nil
		decision := policy.Decide(d.chains[side], l.caller, cmp.Or(m.from, d.now), l.facts)
		a.UnlessInGroup = decision.Verdict == policy.NeedsGroups
	}
	return a
}

// reportChangeOfPin gives one row for a rule whose pin is added, removed or
// replaced, which would otherwise be a loss for some IDs and a gain for others.
func (d *differ) reportChangeOfPin(c *candidate) {
	if len(c.pinned) == 0 || len(c.pinned) > 2 {
		return
	}
	var logins []login
	var tried []moment
	for _, variant := range append([]*candidate{c}, c.pinned...) {
		ofVariant := variant.logins(d.index.maxQuestionMarks)
		if len(ofVariant) == 0 {
			return
		}
		for _, m := range d.moments(&variant.callerSet, ofVariant[0]) {
			logins = append(logins, ofVariant[0])
			tried = append(tried, m)
		}
	}
	var merged moment
	for side := range d.chains {
		grant, isOnly := onlyGrant(tried, side)
		if !isOnly || grant.Decision.Rule.Key != c.key {
			return
		}
		merged.sides[side] = grant
	}
	if merged.sides[oldSide].UserID == merged.sides[newSide].UserID {
		return
	}
	for i, m := range tried {
		d.reported[d.row(&c.callerSet, logins[i], m).deciders] = m.from
	}
	d.changes = append(d.changes, Change{
		Match:   c.describe(),
		Before:  d.shown(oldSide, &c.callerSet, logins[0], merged),
		After:   d.shown(newSide, &c.callerSet, logins[0], merged),
		callers: c.callerSet,
	})
}

// onlyGrant gives the grant of a side, and reports whether one rule makes all of its grants.
func onlyGrant(moments []moment, side int) (grant Access, isOnly bool) {
	for _, m := range moments {
		a := m.sides[side]
		switch {
		case !a.Granted:
		case !grant.Granted && m.from.IsZero():
			grant = a
		case grant.Decision.Rule != a.Decision.Rule:
			return Access{}, false
		}
	}
	return grant, grant.Granted
}
