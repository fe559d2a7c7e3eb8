package modeldiff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/sampling"
)

// maxChanges is the most changes that are listed at one call.
const maxChanges = 6

// concludeAlike classes a call whose first answer did not depart.
func (t *trial) concludeAlike() {
	c, first := t.result, t.samples[sampling.New][0]
	c.Class = comparison.Unchanged
	if len(first.reworded) == 0 {
		return
	}
	c.Class = comparison.Cosmetic
	for _, d := range first.reworded {
		t.describe(first, departure{Departure: d})
	}
}

// conclude classes a call that was sampled.
func (t *trial) conclude() {
	c, sampled := t.result, t.sampled
	findings := sampled.Findings()
	stands := len(findings) > 0
	if !stands {
		findings = []sampling.Finding{sampled.Likeliest()}
	}
	slices.SortStableFunc(findings, func(a, b sampling.Finding) int { return rank(a.Aspect) - rank(b.Aspect) })
	for _, f := range findings {
		t.describe(t.example(f.Trait))
	}
	lead := findings[0]
	c.New, c.Old = tallies(lead.Here)
	if lead.Calls > 0 {
		c.Pooled = &comparison.Pooled{Calls: lead.Calls}
		c.Pooled.New, c.Pooled.Old = tallies(lead.Pooled)
	}
	c.Volatile = t.volatile()

	c.Class, c.Control = comparison.NotJudged, comparison.Inconclusive
	switch {
	case stands:
		c.Class, c.Control = comparison.Behavioural, comparison.Confirmed
	case sampled.Err != nil:
		c.Class, c.Detail = classOf(sampled.Err), fmt.Sprintf("%s, which could not be confirmed (%v)", c.Detail, sampled.Err)
	case sampled.Unrepeated():
		c.Detail += ", and neither set-up chose the recorded tools again"
	case sampled.Undecided():
		c.Detail += ", which could be neither confirmed nor told from noise"
	case t.meaningIsUnrepeated():
		c.Class = comparison.Unstable
	default:
		c.Class, c.Control = comparison.Unstable, comparison.Noise
	}
}

// meaningIsUnrepeated reports whether the recorded answer is only words, and no answer of
// either set-up told the same.
func (t *trial) meaningIsUnrepeated() bool {
	words := sampling.Aspect{Part: compare.WordsPart}
	return !t.sampled.Repeated(words) && wholeText(t.Model.Reply) == strings.TrimSpace(t.Model.Reply.Text())
}

// rank puts the choice of tools first, and a reply's words last.
func rank(a sampling.Aspect) int {
	return map[string]int{compare.ToolsPart: -1, compare.WordsPart: 1}[a.Part]
}

func tallies(t [2]sampling.TraitCount) (changed, old comparison.Departures) {
	return comparison.Departures{Departed: t[sampling.New].Had, Asked: t[sampling.New].Seen},
		comparison.Departures{Departed: t[sampling.Old].Had, Asked: t[sampling.Old].Seen}
}

// example returns an answer of the new set-up that has a trait. It is the first with the
// commonest value, so that a finding is not described by a stray.
func (t *trial) example(trait sampling.Trait) (sample, departure) {
	having := slices.DeleteFunc(slices.Clone(t.samples[sampling.New]), func(s sample) bool {
		has, _ := trait.In(s.Answer)
		return !has
	})
	times := map[sampling.Value]int{}
	for _, s := range having {
		times[s.Departures[trait.Aspect]]++
	}
	s := slices.MaxFunc(having, func(a, b sample) int {
		return times[a.Departures[trait.Aspect]] - times[b.Departures[trait.Aspect]]
	})
	d, departs := s.departures[trait.Aspect]
	for _, old := range t.samples[sampling.Old] {
		if !departs && old.Departures[trait.Aspect] == trait.Value { // the old set-up has left the record, and the new has not
			d, departs = old.departures[trait.Aspect], true
			d.Change.A, d.Change.B = d.Change.B, d.Change.A
		}
	}
	return s, d
}

// describe adds a departure to the call's result. The first gives it its label and answers.
func (t *trial) describe(s sample, d departure) {
	c := t.result
	if len(c.Changes) == 0 {
		c.Label, c.Detail = d.Label, d.Change.String()
		c.RecordedOutput, c.NewOutput = wholeText(t.Model.Reply), wholeText(s.reply.Reply)
		if s.reply.CutOff {
			c.Detail += ", in an answer that reached the program's limit on tokens"
		}
	}
	if len(c.Changes) < maxChanges {
		c.Changes = append(c.Changes, d.Change)
	}
	c.Why = cmp.Or(c.Why, d.why)
}

// volatile names the arguments, and the members of a JSON answer, that both set-ups vary.
func (t *trial) volatile() (names []string) {
	for _, aspect := range t.sampled.Varying() {
		if aspect.Field == "" {
			continue
		}
		departs := func(s sample) bool { return s.Departures[aspect] != sampling.Value{} }
		d := t.samples[sampling.Old][slices.IndexFunc(t.samples[sampling.Old], departs)].departures[aspect]
		names = append(names, d.Label+"."+d.Change.Field)
	}
	return slices.Compact(names)
}
