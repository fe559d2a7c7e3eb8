package catalog

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// By names a way to divide totals, or two of them with a comma between.
type By string

// The ways to divide totals.
const (
	ByAgent   By = "agent"
	ByModel   By = "model"
	ByTool    By = "tool"
	BySession By = "session"
	ByProject By = "project"
	ByUser    By = "user"
	ByRelease By = "release"
	BySender  By = "sender"
	ByDay     By = "day"
	ByWeek    By = "week"
	ByMonth   By = "month"
)

// A division is one way to divide totals.
type division struct {
	by By
	// name returns the group of one of a run's shares.
	name func(s *Summary, part *share, zone *time.Location) string
	// counted says that the catalog keeps its totals over the whole store, in UTC.
	// That is part of the catalog's layout.
	counted bool
}

var divisions = []division{
	{ByAgent, func(_ *Summary, part *share, _ *time.Location) string { return part.Agent }, true},
	{ByModel, func(_ *Summary, part *share, _ *time.Location) string { return part.Model }, true},
	{ByTool, func(_ *Summary, part *share, _ *time.Location) string { return part.Tool }, true},
	{BySession, func(s *Summary, _ *share, _ *time.Location) string { return s.Session }, false},
	{ByProject, func(s *Summary, _ *share, _ *time.Location) string { return s.Project }, false},
	{ByUser, func(s *Summary, _ *share, _ *time.Location) string { return s.User }, false},
	{ByRelease, func(s *Summary, _ *share, _ *time.Location) string { return s.Release }, false},
	{BySender, func(_ *Summary, part *share, _ *time.Location) string { return part.Sender }, false},
	{ByDay, dated(func(t time.Time) string { return t.Format(time.DateOnly) }), true},
	{ByWeek, dated(weekOf), false},
	{ByMonth, dated(func(t time.Time) string { return t.Format(monthLayout) }), false},
}

// Divisions returns every single way to divide totals.
func Divisions() (all []By) {
	for _, d := range divisions {
		all = append(all, d.by)
	}
	return all
}

// DivisionNames is [Divisions] as strings.
func DivisionNames() []string { return asStrings(Divisions()) }

// UsualDivisions returns the ways in which totals are divided unless told otherwise.
func UsualDivisions() []By { return []By{ByAgent, ByTool, ByModel} }

// ParseBy reads one or two divisions that a user named, with a comma between.
func ParseBy(given string) (By, error) {
	var names []string
	for name := range strings.SplitSeq(strings.ToLower(given), ",") {
		name = strings.TrimSpace(name)
		if !slices.Contains(Divisions(), By(name)) {
			return "", fmt.Errorf("by must be one of %s, or two of them, not %.30q",
				strings.Join(DivisionNames(), ", "), name)
		}
		names = append(names, name)
	}
	if names = slices.Compact(names); len(names) > 2 {
		return "", fmt.Errorf("by takes one or two things, not %d", len(names))
	}
	return By(strings.Join(names, ",")), nil
}

// Parts returns the one or two single divisions of by.
func (by By) Parts() (parts []By) {
	for part := range strings.SplitSeq(string(by), ",") {
		parts = append(parts, By(part))
	}
	return parts
}

// OfCalls reports whether by divides calls rather than runs.
func (by By) OfCalls() bool {
	return slices.ContainsFunc(by.Parts(), func(part By) bool { return part == ByModel || part == ByTool })
}

// OfTime reports whether by is a single division whose names are periods. Each of those
// can be given as since and until.
func (by By) OfTime() bool { return by == ByDay || by == ByWeek || by == ByMonth }

// A plan says how to find the groups of a division that was asked for.
type plan struct {
	by      By
	ofCalls bool
	parts   []division
}

var countedPlans = plansOf(slices.DeleteFunc(Divisions(), func(by By) bool { return !divisionOf(by).counted }))

func divisionOf(by By) division {
	return divisions[slices.IndexFunc(divisions, func(d division) bool { return d.by == by })]
}

// plansOf takes only divisions that [ParseBy] does.
func plansOf(asked []By) (plans []plan) {
	for _, by := range slices.Compact(slices.Sorted(slices.Values(asked))) {
		p := plan{by: by, ofCalls: by.OfCalls()}
		for _, part := range by.Parts() {
			p.parts = append(p.parts, divisionOf(part))
		}
		plans = append(plans, p)
	}
	return plans
}

// counterOf returns the group of a share.
func (p *plan) counterOf(s *Summary, part *share, zone *time.Location) counter {
	of := counter{by: p.by, name: p.parts[0].name(s, part, zone)}
	if len(p.parts) > 1 {
		of.second = p.parts[1].name(s, part, zone)
	}
	return of
}

// isCounted reports whether the catalog keeps the totals that p needs.
func (p *plan) isCounted(zone *time.Location) bool {
	return len(p.parts) == 1 && p.parts[0].counted && (!p.by.OfTime() || zone == time.UTC)
}
