package reply

import (
	"math"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

// Stats is the JSON of a store's totals.
type Stats struct {
	Traces      int64    `json:"total_traces"`
	Active      int64    `json:"active_traces"`
	Completed   int64    `json:"completed_traces"`
	Successful  int64    `json:"successful_traces"`
	Failed      int64    `json:"failed_traces"`
	SuccessRate *float64 `json:"success_rate"`
	AvgMS       int64    `json:"avg_duration_ms"`
	Spans       int64    `json:"total_spans"`
	Events      int64    `json:"total_events"`
	ToolCalls   int64    `json:"total_tool_calls"`
	Decisions   int64    `json:"total_decisions"`
	Tokens      int64    `json:"total_tokens"`
	GeneratedAt string   `json:"generated_at"`

	tokensJSON
	ModelCalls int64    `json:"total_model_calls"`
	Errors     int64    `json:"total_errors"`
	Denied     int64    `json:"total_denied"`
	ErrorRate  float64  `json:"error_rate"`
	Cost       *float64 `json:"total_estimated_cost"`
	Unpriced   int64    `json:"unpriced_calls"`
	Guessed    int64    `json:"guessed_calls,omitzero"`
	Tampered   int64    `json:"tampered_traces,omitzero"`
	durationsJSON
	// The divisions after the first three are there only if they were asked for.
	Agents   []Group `json:"by_agent"`
	Tools    []Group `json:"by_tool"`
	Models   []Group `json:"by_model"`
	Sessions []Group `json:"by_session,omitzero"`
	Projects []Group `json:"by_project,omitzero"`
	Users    []Group `json:"by_user,omitzero"`
	Days     []Group `json:"by_day,omitzero"`
	Weeks    []Group `json:"by_week,omitzero"`
	Months   []Group `json:"by_month,omitzero"`
	Releases []Group `json:"by_release,omitzero"`
	Senders  []Group `json:"by_sender,omitzero"`
	// Both is a division by the two things that By names.
	By   []catalog.By `json:"by,omitzero"`
	Both []Group      `json:"by_both,omitzero"`
	// Truncated gives the whole length of each list that was cut.
	Truncated map[string]int `json:"truncated,omitempty"`
	Note      string         `json:"note,omitzero"`
}

// Group is the totals under one name.
type Group struct {
	Name string `json:"name"`
	// Second is the name in the second of two divisions.
	Second *string `json:"second_name,omitzero"`
	GroupTotals
}

type durationsJSON struct {
	P50 *float64 `json:"p50_duration_ms,omitzero"`
	P95 *float64 `json:"p95_duration_ms,omitzero"`
}

func durationsOf(p *catalog.Percentiles) durationsJSON {
	if p == nil {
		return durationsJSON{}
	}
	return durationsJSON{new(float64(p.P50.Microseconds()) / 1000), new(float64(p.P95.Microseconds()) / 1000)}
}

// GroupTotals is what a group adds up to.
type GroupTotals struct {
	Traces       int64    `json:"traces,omitzero"`
	Failed       int64    `json:"failed_traces,omitzero"`
	Calls        int64    `json:"calls"`
	Errors       int64    `json:"errors"`
	Denied       int64    `json:"denied"`
	ErrorRate    float64  `json:"error_rate"`
	Tokens       int64    `json:"tokens"`
	InputTokens  int64    `json:"input_tokens,omitzero"`
	OutputTokens int64    `json:"output_tokens,omitzero"`
	Cost         *float64 `json:"estimated_cost"`
	Unpriced     int64    `json:"unpriced_calls"`
	Guessed      int64    `json:"guessed_calls,omitzero"`
	durationsJSON
}

// StatsOf returns totals in their shape.
func StatsOf(s catalog.Stats) Stats {
	groups := func(by catalog.By) []Group { return groupsOf(s.Groups[by]) }
	shape := Stats{
		Traces: s.Traces, Active: s.Traces - s.Closed, Completed: s.Closed, Successful: s.Succeeded, Failed: s.Failed,
		SuccessRate: successRate(s.Totals), AvgMS: s.MeanDuration().Milliseconds(),
		Spans: s.Spans, Events: s.Events(), ToolCalls: s.ToolCalls, Decisions: s.Decisions, Tokens: s.Tokens,
		GeneratedAt: timestamp(time.Now()),
		tokensJSON:  tokensJSON{s.InputTokens, s.OutputTokens, s.CacheReadTokens, s.CacheWriteTokens},
		ModelCalls:  s.ModelCalls, Errors: s.Errors, Denied: s.Denied,
		ErrorRate: rate(s.ErrorRate()), Cost: costOrNull(s.Totals), Unpriced: s.Unpriced,
		Guessed:  s.Guessed,
		Tampered: s.Faulty,
		Agents:   groups(catalog.ByAgent), Tools: groups(catalog.ByTool), Models: groups(catalog.ByModel),
		Sessions: groups(catalog.BySession), Projects: groups(catalog.ByProject), Users: groups(catalog.ByUser),
		Days: groups(catalog.ByDay), Weeks: groups(catalog.ByWeek), Months: groups(catalog.ByMonth),
		Releases: groups(catalog.ByRelease), Senders: groups(catalog.BySender), durationsJSON: durationsOf(s.Durations),
	}
	if s.Closed == 0 {
		shape.SuccessRate = new(0.0) // as clients of trace-forge-mcp expect
	}
	for by, both := range s.Groups {
		if len(by.Parts()) == 1 {
			continue
		}
		shape.By, shape.Both = by.Parts(), groupsOf(both)
		for i := range both {
			shape.Both[i].Second = &both[i].Second
		}
	}
	return shape
}

// successRate returns nil if no run's outcome is known.
func successRate(t catalog.Totals) *float64 {
	share, known := t.SuccessRate()
	if !known {
		return nil
	}
	return new(rate(share))
}

// costOrNull returns nil if all that was spent is of unknown cost.
func costOrNull(t catalog.Totals) *float64 {
	if t.Cost == 0 && t.Unpriced > 0 {
		return nil
	}
	return new(t.USD())
}

func rate(share float64) float64 { return math.Round(share*1000) / 1000 }

// groupsOf returns nil for a division that was not asked for.
func groupsOf(groups []catalog.Group) []Group {
	if groups == nil {
		return nil
	}
	shapes := make([]Group, len(groups))
	for i, g := range groups {
		shapes[i] = Group{Name: g.Name, GroupTotals: GroupTotals{
			Traces: g.Traces, Failed: g.Failed, Calls: g.Calls(),
			Errors: g.Errors, Denied: g.Denied, ErrorRate: rate(g.ErrorRate()),
			Tokens: g.Tokens, InputTokens: g.InputTokens, OutputTokens: g.OutputTokens,
			Cost: costOrNull(g.Totals), Unpriced: g.Unpriced, Guessed: g.Guessed, durationsJSON: durationsOf(g.Durations),
		}}
	}
	return shapes
}

// Reply returns s with as many of the first groups of each list as fit.
func (s Stats) Reply() Reply {
	const mostThatCouldFit = maxJSON / 100
	encoded, _ := fit(min(max(len(s.Agents), len(s.Tools), len(s.Models)), mostThatCouldFit), func(n int) string {
		page := s
		page.Truncated = map[string]int{}
		for name, groups := range map[string]*[]Group{"by_agent": &page.Agents, "by_tool": &page.Tools, "by_model": &page.Models} {
			if len(*groups) > n {
				page.Truncated[name], *groups = len(*groups), (*groups)[:n]
				page.Note = "The lists named under truncated show only their costliest entries: get_stats gives all."
			}
		}
		return indented(page)
	})
	return Reply{JSON: encoded}
}
