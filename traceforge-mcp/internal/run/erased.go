package run

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// maxLasting is the most subtotals that outlive an erasure.
const maxLasting = 256

// Lasting returns the figures that an erasure may seal. They hold no name that was
// taken from content. Where the subtotals are too many, those of one day are
// added together, then those of different tools, and so on.
func (f Figures) Lasting() Figures {
	if f.AgentFromContent {
		f.Agent, f.DeclaredAgent, f.AgentFromContent = f.DeclaredAgent, "", false
	}
	s := sums{}
	s.addAll(+1, f.Subtotals)
	s = s.regroup(func(g *Group) {
		if g.AgentFromContent {
			g.Agent, g.AgentFromContent = f.Agent, false
		}
		if g.ToolFromContent {
			g.Tool, g.ToolFromContent = "", false
		}
	})
	for _, coarser := range []func(*Group){
		func(g *Group) { g.Time = g.Time.Truncate(24 * time.Hour) },
		func(g *Group) { g.Tool = "" },
		func(g *Group) { g.Model = "" },
		func(g *Group) { g.Agent = f.Agent },
		func(g *Group) { g.Time = time.Time{} },
	} {
		if len(s) > maxLasting {
			s = s.regroup(coarser)
		}
	}
	f.setCounts(s)
	return f
}

// AfterErasure returns the figures of a run whose content was erased. Of the others,
// sealed is what the erasure sealed, then is the reading of the events that it
// counted, now that their content is gone, and now is the reading of all.
//
// What the later events change is the difference between those two readings. So a
// late span that only repeats the usage of erased calls adds none.
func AfterErasure(sealed, then, now Figures) Figures {
	if sealed.Subtotals == nil {
		sealed = sealed.fromVersion1(then)
	}
	f := sealed
	f.Channels, f.Senders, f.Spread = now.Channels, now.Senders, now.Spread
	if f.Agent == "" || now.Agent != then.Agent {
		f.Agent, f.AgentFromContent, f.DeclaredAgent = now.Agent, now.AgentFromContent, now.DeclaredAgent
	}
	if !now.Started.Equal(then.Started) {
		f.Started = now.Started
	}
	if !now.Latest.Equal(then.Latest) {
		f.Latest = now.Latest
	}
	if now.Outcome != then.Outcome || !now.Ended.Equal(then.Ended) {
		f.Outcome, f.Ended = now.Outcome, now.Ended
	}
	s := sums{}
	s.addAll(+1, sealed.Subtotals)
	s.addAll(+1, now.Subtotals)
	s.addAll(-1, then.Subtotals)
	f.setCounts(s)
	return f
}

// fromVersion1 gives subtotals to figures that the first version of the reading
// sealed. That let a span's name stand in for an agent's or a tool's, and did not
// say where. So an agent's name is kept only if an event has it, and a tool's only
// if it could be one.
func (f Figures) fromVersion1(erased Figures) Figures {
	if !slices.ContainsFunc(erased.Subtotals, func(row Subtotal) bool { return row.Agent == f.Agent }) {
		f.Agent = erased.Agent
	}
	f.Latest = cmp.Or(erased.Latest, f.Started)
	whole := Group{Time: f.Started.UTC().Truncate(Quarter), Agent: f.Agent}
	s := sums{whole: f.Counts}
	move := func(to Group, c Counts) {
		s.add(-1, whole, c)
		s.add(+1, to, c)
	}
	for model, c := range f.Models {
		c.ToolCalls = 0 // a tool call that has a model is under its tool too
		move(Group{Time: whole.Time, Agent: f.Agent, Model: model}, c)
	}
	for _, tool := range slices.Sorted(maps.Keys(f.Tools)) {
		c := f.Tools[tool]
		if c.Tokens > s[whole].Tokens || c.Cost > s[whole].Cost { // so it has moved with its model
			c = Counts{ToolCalls: c.ToolCalls}
		}
		if dialect.IsToolName(tool) {
			move(Group{Time: whole.Time, Agent: f.Agent, Tool: tool}, c)
		}
	}
	f.setCounts(s)
	return f
}
