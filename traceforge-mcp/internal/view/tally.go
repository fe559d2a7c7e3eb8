package view

import (
	"context"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/index"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/store"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/trace"
)

// Tally adds up the traces that q finds; its Limit is not used. With no filter
// that is a look at the counters. With one, each trace found is read, and one
// that fails a check gives a [*store.TamperError].
func Tally(ctx context.Context, st *store.Store, q store.Query) (index.Stats, error) {
	if q.Limit = 0; q == (store.Query{}) {
		return st.Stats()
	}
	sum := tally{agents: groups{}, tools: groups{}, models: groups{}}
	for q.Limit = 1000; ; {
		found, err := st.Search(ctx, q)
		if err != nil {
			return index.Stats{}, err
		}
		for _, summary := range found.Traces {
			if err := sum.add(st, summary); err != nil {
				return index.Stats{}, err
			}
			q.Before = summary.ID
		}
		if err := ctx.Err(); err != nil {
			return index.Stats{}, err
		}
		if len(found.Traces) < q.Limit {
			return index.Stats{Totals: sum.all, Agents: sum.agents.list(), Tools: sum.tools.list(), Models: sum.models.list()}, nil
		}
	}
}

type tally struct {
	all                   index.Totals
	agents, tools, models groups
}

func (sum *tally) add(st *store.Store, summary store.Summary) error {
	t, err := trace.Of(st, summary)
	if err != nil {
		return err
	}
	for step, err := range t.Steps(1) {
		if err != nil {
			return err
		}
		if counts := countsOf(&step); counts != (index.Counts{}) {
			if step.Tool != "" {
				addCounts(&sum.tools.of(step.Tool).Counts, counts)
			}
			if step.Model != "" {
				addCounts(&sum.models.of(step.Model).Counts, counts)
			}
		}
	}
	if faults := t.Faults(); len(faults) > 0 {
		return store.Tampered(faults...)
	}
	addTrace(&sum.all, summary)
	addTrace(sum.agents.of(summary.Agent), summary)
	return nil
}

// countsOf returns what a step adds to the totals of its tool and its model.
func countsOf(s *trace.Step) (c index.Counts) {
	c.ToolCalls, c.ModelCalls = oneIf(s.Kind == event.ToolCall), oneIf(s.Kind == event.ModelCall)
	c.Errors = oneIf(s.Status.Failed() && c.ToolCalls+c.ModelCalls > 0)
	if !s.Covered {
		c.Tokens, c.Cost, c.Unpriced = s.Usage.Total(), s.Cost, oneIf(unpriced(s))
	}
	return c
}

func addTrace(to *index.Totals, s store.Summary) {
	to.Traces++
	to.Succeeded += oneIf(s.Outcome == event.Success)
	to.Failed += oneIf(s.Outcome == event.Failure)
	if s.Outcome != "" {
		to.Closed++
		to.DurationMS += s.Duration(time.Time{}).Milliseconds()
	}
	addCounts(&to.Counts, s.Counts)
}

// addCounts adds the counts that [StatsOf] shows.
func addCounts(to *index.Counts, c index.Counts) {
	to.Spans += c.Spans
	to.ToolCalls += c.ToolCalls
	to.ModelCalls += c.ModelCalls
	to.Prompts += c.Prompts
	to.Decisions += c.Decisions
	to.Reviews += c.Reviews
	to.Notes += c.Notes
	to.Errors += c.Errors
	to.Tokens += c.Tokens
	to.Cost += c.Cost
	to.Unpriced += c.Unpriced
}

func oneIf(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

type groups map[string]*index.Totals

func (g groups) of(name string) *index.Totals {
	if g[name] == nil {
		g[name] = new(index.Totals)
	}
	return g[name]
}

func (g groups) list() (list []index.Group) {
	for name, totals := range g {
		list = append(list, index.Group{Name: name, Totals: *totals})
	}
	return list
}
