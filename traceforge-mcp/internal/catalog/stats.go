package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/proven"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// By names a way to divide totals.
type By string

// The ways to divide totals.
const (
	ByAgent   By = "agent"
	ByModel   By = "model"
	ByTool    By = "tool"
	BySession By = "session"
	ByProject By = "project"
	ByUser    By = "user"
	ByDay     By = "day"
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
	{ByDay, func(_ *Summary, part *share, zone *time.Location) string { return part.date(zone, time.DateOnly) }, true},
}

var countedDivisions = slices.DeleteFunc(slices.Clone(divisions), func(d division) bool { return !d.counted })

// Divisions returns every way to divide totals.
func Divisions() (all []By) {
	for _, d := range divisions {
		all = append(all, d.by)
	}
	return all
}

// OfCalls reports whether by divides calls rather than runs.
func (by By) OfCalls() bool { return by == ByModel || by == ByTool }

// UsualDivisions returns the ways in which totals are divided unless told otherwise.
func UsualDivisions() []By { return []By{ByAgent, ByTool, ByModel} }

// Totals adds up a group of runs. For the calls to one tool or model, only its
// Counts are set.
type Totals struct {
	// Traces counts the runs.
	Traces    int64 `json:"traces,omitzero"`
	Closed    int64 `json:"closed,omitzero"`
	Succeeded int64 `json:"succeeded,omitzero"`
	Failed    int64 `json:"failed,omitzero"`
	// DurationMS is the sum over the closed runs whose times are known, which Timed counts.
	Timed      int64 `json:"timed,omitzero"`
	DurationMS int64 `json:"duration_ms,omitzero"`
	// Faulty counts the runs with an event that failed its check.
	Faulty int64 `json:"faulty,omitzero"`
	run.Counts
}

// Calls counts the calls to tools and to models.
func (t Totals) Calls() int64 { return t.ToolCalls + t.ModelCalls }

// ErrorRate returns the share of the calls that failed, or 0 if there are none.
func (t Totals) ErrorRate() float64 { return float64(t.Errors) / float64(max(t.Calls(), 1)) }

// MeanDuration returns how long the closed runs took on average, or 0 if that is not known.
func (t Totals) MeanDuration() time.Duration {
	return time.Duration(float64(t.DurationMS) / float64(max(t.Timed, 1)) * float64(time.Millisecond)).Round(time.Millisecond)
}

// add adds o to t if sign is +1, and takes it away if sign is -1.
func (t *Totals) add(sign int64, o *Totals) {
	t.Traces += sign * o.Traces
	t.Closed += sign * o.Closed
	t.Succeeded += sign * o.Succeeded
	t.Failed += sign * o.Failed
	t.Timed += sign * o.Timed
	t.DurationMS += sign * o.DurationMS
	t.Faulty += sign * o.Faulty
	t.Add(sign, o.Counts)
}

// Group is the totals under one name. The name is empty for what has none, such as
// a tool call among the models, or an erased run among the users.
type Group struct {
	Name string
	Totals
}

// Stats is the totals of some runs.
type Stats struct {
	Totals
	// Groups holds each division that was asked for. Days are in the order of the
	// calendar, and other groups are sorted by cost and then by calls. The group with no
	// name comes last.
	Groups map[By][]Group
}

// Err returns a [*ledger.TamperError] if the totals cannot be relied on.
func (s *Stats) Err() error {
	if s.Faulty == 0 {
		return nil
	}
	problem := fmt.Sprintf("the totals take in %s with an event that failed its check", text.Count(s.Faulty, "trace"))
	return ledger.Tampered(ledger.Fault{Problem: problem})
}

// Stats adds up the runs that pass f, and divides them in the given ways, with days in
// zone. A call belongs to its own day and agent, and a run to those of its start.
func (s *Store) Stats(ctx context.Context, f Filter, zone *time.Location, by ...By) (Stats, error) {
	asked := slices.DeleteFunc(slices.Clone(divisions), func(d division) bool { return !slices.Contains(by, d.by) })
	uncounted := func(d division) bool { return !d.counted || d.by == ByDay && zone != time.UTC }
	sums := counters{}
	var err error
	if f == (Filter{}) && caller.Of(ctx).May(caller.ReadAll) && !slices.ContainsFunc(asked, uncounted) {
		err = s.newView(ctx, everyTrace).run(func(x entries) error {
			x.readCounters(sums, asked)
			return nil
		})
	} else {
		err = s.addUp(ctx, &f, sums, asked, zone)
	}
	if err != nil {
		return Stats{}, err
	}
	return sums.stats(asked), nil
}

func (s *Store) addUp(ctx context.Context, f *Filter, sums counters, asked []division, zone *time.Location) error {
	for summary, err := range s.Summaries(ctx, *f) {
		if err != nil {
			return err
		}
		shares := summary.shares(f, summary.Subtotals, run.Quarter)
		// Only its steps tell which side of the period's edge they lie on.
		if f.straddles(shares) && !summary.Erased() && summary.Sealed() <= roundEvents {
			read, faults, err := s.Read(summary, run.Brief)
			if err != nil {
				return err
			}
			var steps []run.Subtotal
			for i := range read.Steps {
				steps = append(steps, read.SubtotalsOf(i)...)
			}
			summary.Faults = append(summary.Faults, faults...)
			shares = summary.shares(f, steps, time.Nanosecond)
		}
		sums.addShares(&summary, shares, asked, zone)
	}
	return nil
}

// A counter names one group of a division. The zero counter names the whole.
type counter struct {
	by   By
	name string
}

func (c counter) key() []byte { return []byte(string(counterKeys) + string(c.by) + "=" + c.name) }

// counters holds totals in memory.
type counters map[counter]*Totals

// add adds a run as the catalog counts it.
func (c counters) add(s *Summary) {
	if !s.Housekeeping {
		c.addShares(s, s.shares(new(Filter), s.Subtotals, run.Quarter), countedDivisions, time.UTC)
	}
}

func (c counters) addShares(s *Summary, shares []share, asked []division, zone *time.Location) {
	add := func(to counter, part *share) {
		if c[to] == nil {
			c[to] = new(Totals)
		}
		c[to].add(+1, &part.Totals)
	}
	for i := range shares {
		part := &shares[i]
		add(counter{}, part)
		for _, d := range asked {
			if !part.isRun || !d.by.OfCalls() {
				add(counter{d.by, d.name(s, part, zone)}, part)
			}
		}
	}
}

func (c counters) stats(asked []division) Stats {
	stats := Stats{Totals: *cmp.Or(c[counter{}], new(Totals)), Groups: map[By][]Group{}}
	for _, d := range asked {
		stats.Groups[d.by] = []Group{}
	}
	for of, totals := range c {
		noCall := of.by.OfCalls() && totals.Calls() == 0 && totals.Spend == run.Spend{}
		if of.by != "" && !noCall {
			stats.Groups[of.by] = append(stats.Groups[of.by], Group{of.name, *totals})
		}
	}
	for by, groups := range stats.Groups {
		slices.SortFunc(groups, func(a, b Group) int {
			switch {
			case a.Name == "" || b.Name == "":
				return cmp.Compare(b.Name, a.Name)
			case by == ByDay:
				return cmp.Compare(a.Name, b.Name)
			}
			return cmp.Or(cmp.Compare(b.Cost, a.Cost), cmp.Compare(b.Calls(), a.Calls()), cmp.Compare(a.Name, b.Name))
		})
	}
	return stats
}

// count adds a run to the stored counters, or takes it out.
func (x entries) count(sign int64, s *Summary) {
	own := counters{}
	own.add(s)
	for of, share := range own {
		totals := proven.Edit[Totals](x.Table, of.key())
		totals.add(sign, share)
		if *totals == (Totals{}) {
			x.Table.Remove(of.key())
		}
	}
}

func (x entries) readCounters(into counters, asked []division) {
	for _, d := range append([]division{{}}, asked...) {
		prefix := counter{by: d.by}.key()
		for key, value := range x.Table.Ascend(prefix, prefix) {
			into[counter{d.by, string(key[len(prefix):])}] = new(proven.Decode[Totals](x.Table, key, value))
		}
	}
}
