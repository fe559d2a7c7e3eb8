package index

import (
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Totals adds up a group of traces, or the calls to one tool or model.
type Totals struct {
	Traces    int64 `json:"traces,omitzero"`
	Closed    int64 `json:"closed,omitzero"`
	Succeeded int64 `json:"succeeded,omitzero"`
	Failed    int64 `json:"failed,omitzero"`
	// DurationMS is the sum over the closed traces.
	DurationMS int64 `json:"duration_ms,omitzero"`
	Counts
}

// ErrorRate returns the share of the calls that failed, or 0 if there are none.
func (t Totals) ErrorRate() float64 {
	return float64(t.Errors) / float64(max(t.ToolCalls+t.ModelCalls, 1))
}

func (t *Totals) addTrace(sign int64, s *Summary) {
	t.Traces += sign
	t.add(sign, s.Counts)
	if s.Outcome != "" {
		t.Closed += sign
		t.DurationMS += sign * s.Duration(time.Time{}).Milliseconds()
	}
	switch s.Outcome {
	case event.Success:
		t.Succeeded += sign
	case event.Failure:
		t.Failed += sign
	}
}

// Group is the totals under one name.
type Group struct {
	Name string
	Totals
}

// Stats adds up the whole store. Groups are sorted by name.
type Stats struct {
	Totals
	Agents, Tools, Models []Group
	// Days groups traces by the UTC day of their start, as in "2026-09-22".
	Days []Group
}

// Stats reads the counters.
func (x *Index) Stats() (Stats, error) {
	var stats Stats
	groups := map[byte]*[]Group{byAgent: &stats.Agents, byTool: &stats.Tools, byModel: &stats.Models, byDay: &stats.Days}
	for key, value := range x.kv.Ascend([]byte{counterKeys}) {
		var totals Totals
		if x.decode(key, value, &totals); len(key) < 2 {
			continue
		}
		if key[1] == byNothing {
			stats.Totals = totals
		} else if list := groups[key[1]]; list != nil {
			*list = append(*list, Group{string(key[2:]), totals})
		}
	}
	return stats, x.err
}

// countTrace adds a trace to the counters of its groups, or takes it out.
func (x *Index) countTrace(sign int64, s *Summary) {
	x.counter(byNothing, "").addTrace(sign, s)
	x.counter(byAgent, s.Agent).addTrace(sign, s)
	x.counter(byDay, s.Started.UTC().Format(time.DateOnly)).addTrace(sign, s)
}

// countCall adds to a trace and to the counters of a tool and a model, or
// takes out of them.
func (x *Index) countCall(sign int64, s *Summary, tool, model string, c Counts) {
	s.add(sign, c)
	if tool != "" {
		x.counter(byTool, tool).add(sign, c)
	}
	if model != "" {
		x.counter(byModel, model).add(sign, c)
	}
}

func (x *Index) counter(group byte, name string) *Totals {
	return edit[Totals](x, counterKey(group, name))
}
