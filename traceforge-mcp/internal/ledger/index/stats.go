package index

import (
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Totals adds up a group of records, or the calls to one tool or model.
type Totals struct {
	// Traces counts the records.
	Traces    int64 `json:"traces,omitzero"`
	Closed    int64 `json:"closed,omitzero"`
	Succeeded int64 `json:"succeeded,omitzero"`
	Failed    int64 `json:"failed,omitzero"`
	// DurationMS is the sum over the closed records.
	DurationMS int64 `json:"duration_ms,omitzero"`
	// Faulty counts the records with an event that failed its check.
	Faulty int64 `json:"faulty,omitzero"`
	run.Counts
}

// ErrorRate returns the share of the calls that failed, or 0 if there are none.
func (t Totals) ErrorRate() float64 {
	return float64(t.Errors) / float64(max(t.ToolCalls+t.ModelCalls, 1))
}

// AddRecord adds s to t if sign is +1, and takes it away if sign is -1.
func (t *Totals) AddRecord(sign int64, s *Summary) {
	t.Traces += sign
	t.Add(sign, s.Counts)
	if s.Outcome != "" {
		t.Closed += sign
		t.DurationMS += sign * s.Duration().Milliseconds()
	}
	switch s.Outcome {
	case event.Success:
		t.Succeeded += sign
	case event.Failure:
		t.Failed += sign
	}
	if len(s.Faults) > 0 {
		t.Faulty += sign
	}
}

// Group is the totals under one name.
type Group struct {
	Name string
	Totals
}

// Stats adds up the whole store, less its housekeeping. Groups are sorted by name.
type Stats struct {
	Totals
	Agents, Tools, Models []Group
	// Days groups records by the UTC day of their start, as in "2026-09-22".
	Days []Group
}

// Stats reads the counters.
func (x *Records) Stats() (stats Stats) {
	groups := map[byte]*[]Group{byAgent: &stats.Agents, byTool: &stats.Tools, byModel: &stats.Models, byDay: &stats.Days}
	for key, value := range x.kv.Ascend([]byte{counterKeys}, []byte{counterKeys}) {
		totals := decode[Totals](&x.table, key, value)
		if group := groups[key[1]]; group != nil {
			*group = append(*group, Group{string(key[2:]), totals})
		} else {
			stats.Totals = totals
		}
	}
	return stats
}

// count adds a record to the counters of its groups, or takes it out.
func (x *Records) count(sign int64, s *Summary) {
	if s.Housekeeping {
		return
	}
	change := func(group byte, name string, f func(*Totals)) {
		key := append([]byte{counterKeys, group}, name...)
		totals := edit[Totals](&x.table, key)
		if f(totals); *totals == (Totals{}) {
			x.remove(key)
		}
	}
	whole := func(t *Totals) { t.AddRecord(sign, s) }
	change(byNothing, "", whole)
	change(byAgent, s.Agent, whole)
	change(byDay, s.Started.UTC().Format(time.DateOnly), whole)
	for group, parts := range map[byte]map[string]run.Counts{byTool: s.Tools, byModel: s.Models} {
		for name, counts := range parts {
			change(group, name, func(t *Totals) { t.Add(sign, counts) })
		}
	}
}
