package catalog

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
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

// Divisions returns every way to divide totals.
func Divisions() []By { return []By{ByAgent, ByModel, ByTool, BySession, ByProject, ByUser, ByDay} }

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
	// DurationMS is the sum over the closed runs.
	DurationMS int64 `json:"duration_ms,omitzero"`
	// Faulty counts the runs with an event that failed its check.
	Faulty int64 `json:"faulty,omitzero"`
	run.Counts
}

// Calls counts the calls to tools and to models.
func (t Totals) Calls() int64 { return t.ToolCalls + t.ModelCalls }

// ErrorRate returns the share of the calls that failed, or 0 if there are none.
func (t Totals) ErrorRate() float64 { return float64(t.Errors) / float64(max(t.Calls(), 1)) }

// add adds o to t if sign is +1, and takes it away if sign is -1.
func (t *Totals) add(sign int64, o *Totals) {
	t.Traces += sign * o.Traces
	t.Closed += sign * o.Closed
	t.Succeeded += sign * o.Succeeded
	t.Failed += sign * o.Failed
	t.DurationMS += sign * o.DurationMS
	t.Faulty += sign * o.Faulty
	t.Add(sign, o.Counts)
}

// totals returns the totals of the one run.
func (s *Summary) totals() Totals {
	t := Totals{Traces: 1, Counts: s.Counts}
	if s.Outcome != "" {
		t.Closed, t.DurationMS = 1, s.Duration().Milliseconds()
	}
	switch s.Outcome {
	case event.Success:
		t.Succeeded = 1
	case event.Failure:
		t.Failed = 1
	}
	if len(s.Faults) > 0 {
		t.Faulty = 1
	}
	return t
}

// Group is the totals under one name. The name is empty for the runs that have
// no agent, session, project or user, or whose content was erased.
type Group struct {
	Name string
	Totals
}

// Stats is the totals of some runs.
type Stats struct {
	Totals
	// Groups holds each division that was asked for. Days are in the order of the
	// calendar, and other groups are sorted by cost and then by calls.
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

// Stats adds up the runs that pass f, and divides them in the given ways. A run
// belongs to the day on which it started, in zone.
func (s *Store) Stats(ctx context.Context, f Filter, zone *time.Location, divisions ...By) (Stats, error) {
	divisions = slices.Compact(slices.Sorted(slices.Values(divisions)))
	uncounted := func(by By) bool { return !slices.Contains(counted, by) || by == ByDay && zone != time.UTC }
	sums := counters{}
	var err error
	if f == (Filter{}) && caller.Of(ctx).May(caller.ReadAll) && !slices.ContainsFunc(divisions, uncounted) {
		err = s.newView(ctx, everyTrace).run(func(x entries) error {
			x.readCounters(sums, divisions)
			return nil
		})
	} else {
		for summary, failure := range s.Summaries(ctx, f) {
			if err = failure; err == nil {
				sums.addAll(summary.shares(zone, divisions))
			}
		}
	}
	if err != nil {
		return Stats{}, err
	}
	return sums.stats(divisions), nil
}

// counted lists the divisions whose totals over the whole store are kept, with days in UTC.
var counted = []By{ByAgent, ByTool, ByModel, ByDay}

// counterKey names one group of a division. With neither, it names the whole.
func counterKey(by By, name string) string { return string(counterKeys) + string(by) + "=" + name }

// shares yields what the run adds to the whole, and to each group of the divisions.
func (s *Summary) shares(zone *time.Location, divisions []By) iter.Seq2[string, Totals] {
	return func(yield func(string, Totals) bool) {
		whole := s.totals()
		yield(counterKey("", ""), whole)
		for _, by := range divisions {
			names := map[By]string{
				ByAgent: s.Agent, BySession: s.Session, ByProject: s.Project, ByUser: s.User,
				ByDay: s.Started.In(zone).Format(time.DateOnly),
			}
			if !by.OfCalls() {
				yield(counterKey(by, names[by]), whole)
			}
			for name, counts := range map[By]map[string]run.Counts{ByModel: s.Models, ByTool: s.Tools}[by] {
				yield(counterKey(by, name), Totals{Counts: counts})
			}
		}
	}
}

// counters holds totals in memory, by their keys.
type counters map[string]*Totals

// add adds a run as the catalog counts it.
func (c counters) add(s *Summary) {
	if !s.Housekeeping {
		c.addAll(s.shares(time.UTC, counted))
	}
}

func (c counters) addAll(shares iter.Seq2[string, Totals]) {
	for key, share := range shares {
		if c[key] == nil {
			c[key] = new(Totals)
		}
		c[key].add(+1, &share)
	}
}

func (c counters) stats(divisions []By) Stats {
	stats := Stats{Groups: map[By][]Group{}}
	if whole := c[counterKey("", "")]; whole != nil {
		stats.Totals = *whole
	}
	for _, by := range divisions {
		groups := []Group{}
		for key, totals := range c {
			if name, ok := strings.CutPrefix(key, counterKey(by, "")); ok {
				groups = append(groups, Group{name, *totals})
			}
		}
		slices.SortFunc(groups, func(a, b Group) int {
			if by == ByDay {
				return cmp.Compare(a.Name, b.Name)
			}
			return cmp.Or(cmp.Compare(b.Cost, a.Cost), cmp.Compare(b.Calls(), a.Calls()), cmp.Compare(a.Name, b.Name))
		})
		stats.Groups[by] = groups
	}
	return stats
}

// count adds a run to the stored counters, or takes it out.
func (x entries) count(sign int64, s *Summary) {
	own := counters{}
	own.add(s)
	for key, share := range own {
		totals := proven.Edit[Totals](x.Table, []byte(key))
		totals.add(sign, share)
		if *totals == (Totals{}) {
			x.Table.Remove([]byte(key))
		}
	}
}

func (x entries) readCounters(into counters, divisions []By) {
	for _, by := range append([]By{""}, divisions...) {
		prefix := []byte(counterKey(by, ""))
		for key, value := range x.Table.Ascend(prefix, prefix) {
			into[string(key)] = new(proven.Decode[Totals](x.Table, key, value))
		}
	}
}
