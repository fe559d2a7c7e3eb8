package catalog

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/index"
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
type Totals struct{ index.Totals }

// Calls counts the calls to tools and to models.
func (t *Totals) Calls() int64 { return t.ToolCalls + t.ModelCalls }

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
	return ledger.Tampered(ledger.Fault{Problem: fmt.Sprintf("the totals take in %s with an event that failed its check", text.Count(s.Faulty, "trace"))})
}

// Stats adds up the runs that pass f, and divides them in the given ways. A run
// belongs to the day on which it started, in zone.
func (st *Store) Stats(ctx context.Context, f Filter, zone *time.Location, divisions ...By) (stats Stats, err error) {
	uncounted := func(by By) bool { return !slices.Contains(UsualDivisions(), by) && (by != ByDay || zone != time.UTC) }
	if f == (Filter{}) && caller.Of(ctx).May(caller.ReadAll) && !slices.ContainsFunc(divisions, uncounted) {
		stats, err = readCounters(st, divisions)
	} else {
		stats, err = addUp(st.Summaries(ctx, f), zone, divisions)
	}
	for by, groups := range stats.Groups {
		slices.SortFunc(groups, func(a, b Group) int {
			if by == ByDay {
				return cmp.Compare(a.Name, b.Name)
			}
			return cmp.Or(cmp.Compare(b.Cost, a.Cost), cmp.Compare(b.Calls(), a.Calls()), cmp.Compare(a.Name, b.Name))
		})
	}
	return stats, err
}

// readCounters returns the totals that the store keeps of all its runs.
func readCounters(st *Store, divisions []By) (Stats, error) {
	counted, err := st.Ledger.Stats()
	kept := map[By][]index.Group{ByAgent: counted.Agents, ByTool: counted.Tools, ByModel: counted.Models, ByDay: counted.Days}
	stats := Stats{Totals{counted.Totals}, map[By][]Group{}}
	for _, by := range divisions {
		stats.Groups[by] = []Group{}
		for _, g := range kept[by] {
			stats.Groups[by] = append(stats.Groups[by], Group{g.Name, Totals{g.Totals}})
		}
	}
	return stats, err
}

func addUp(runs iter.Seq2[Summary, error], zone *time.Location, divisions []By) (Stats, error) {
	stats := Stats{Groups: map[By][]Group{}}
	places := map[By]map[string]int{} // of each name among its division's groups
	for _, by := range divisions {
		stats.Groups[by], places[by] = []Group{}, map[string]int{}
	}
	for s, err := range runs {
		if err != nil {
			return Stats{}, err
		}
		stats.AddRecord(+1, &s)
		for by, place := range places {
			for name, counts := range divide(&s, by, zone) {
				if _, known := place[name]; !known {
					place[name], stats.Groups[by] = len(place), append(stats.Groups[by], Group{Name: name})
				}
				if group := &stats.Groups[by][place[name]]; by.OfCalls() {
					group.Add(+1, counts)
				} else {
					group.AddRecord(+1, &s)
				}
			}
		}
	}
	return stats, nil
}

// divide returns what the run adds to each group of a division.
func divide(s *Summary, by By, zone *time.Location) map[string]run.Counts {
	var name string
	switch by {
	case ByModel:
		return s.Models
	case ByTool:
		return s.Tools
	case ByAgent:
		name = s.Agent
	case BySession:
		name = s.Session
	case ByProject:
		name = s.Project
	case ByUser:
		name = s.User
	case ByDay:
		name = s.Started.In(zone).Format(time.DateOnly)
	}
	return map[string]run.Counts{name: s.Counts}
}
