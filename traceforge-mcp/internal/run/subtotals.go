package run

import (
	"cmp"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Group says which steps a [Subtotal] counts. A name is empty for those that have none.
type Group struct {
	// Time is the start, in UTC, of the [Quarter] in which the steps began. It is zero
	// if their time is not known.
	Time   time.Time `json:"time,omitzero"`
	Agent  string    `json:"agent,omitzero"`
	Sender string    `json:"sender,omitzero"`
	Model  string    `json:"model,omitzero"`
	Tool   string    `json:"tool,omitzero"`
	// These mark a name that was taken from content, and so goes with an erasure.
	AgentFromContent bool `json:"agent_from_content,omitzero"`
	ToolFromContent  bool `json:"tool_from_content,omitzero"`
}

// Subtotal counts one group of a run's steps.
type Subtotal struct {
	Group
	Counts
}

// Quarter is how finely subtotals divide time. Every zone's days begin at a multiple of it.
const Quarter = 15 * time.Minute

// sums holds subtotals while they are added up.
type sums map[Group]Counts

func (s sums) add(sign int64, g Group, c Counts) {
	sum := s[g]
	sum.Add(sign, c)
	if sum == (Counts{}) {
		delete(s, g)
	} else {
		s[g] = sum
	}
}

func (s sums) addAll(sign int64, subtotals []Subtotal) {
	for _, row := range subtotals {
		s.add(sign, row.Group, row.Counts)
	}
}

// regroup returns the sums under the groups that change makes of their own.
func (s sums) regroup(change func(*Group)) sums {
	regrouped := make(sums, len(s))
	for g, c := range s {
		change(&g)
		regrouped.add(+1, g, c)
	}
	return regrouped
}

func (s sums) sorted() (rows []Subtotal) {
	for g, c := range s {
		rows = append(rows, Subtotal{g, c})
	}
	slices.SortFunc(rows, func(a, b Subtotal) int {
		return cmp.Or(
			a.Time.Compare(b.Time), cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Sender, b.Sender),
			cmp.Compare(a.Model, b.Model), cmp.Compare(a.Tool, b.Tool),
			falseFirst(a.AgentFromContent, b.AgentFromContent), falseFirst(a.ToolFromContent, b.ToolFromContent))
	})
	return rows
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return +1
}

// setCounts sets all that follows from the subtotals.
func (f *Figures) setCounts(s sums) {
	f.Subtotals, f.Counts, f.Models, f.Tools = s.sorted(), Counts{}, nil, nil
	agents := map[string]bool{}
	for _, row := range f.Subtotals {
		f.Add(+1, row.Counts)
		f.Models, f.Tools = addUnder(f.Models, row.Model, row.Counts), addUnder(f.Tools, row.Tool, row.Counts)
		agents[row.Agent] = true
	}
	delete(agents, "")
	f.Agents = int64(len(agents))
	f.Housekeeping = f.Housekeeping && !f.worked()
}

func addUnder(byName map[string]Counts, name string, c Counts) map[string]Counts {
	if name == "" {
		return byName
	}
	if byName == nil {
		byName = map[string]Counts{}
	}
	c.Add(+1, byName[name])
	byName[name] = c
	return byName
}

// counted is what the subtotals of a step need beside the step itself.
type counted struct {
	// at is the time that the step is counted under.
	at time.Time
	// spans counts the spans that report it.
	spans int64
	bill  *bill

	agentFromContent, nameFromContent bool
}

// SubtotalsOf returns what the step at index i adds to the run's subtotals, with its
// time unrounded. There are several if several models worked on it.
func (r *Run) SubtotalsOf(i int) []Subtotal { return r.counted[i].appendSubtotals(nil, &r.Steps[i]) }

func (p *counted) appendSubtotals(rows []Subtotal, s *Step) []Subtotal {
	c := Counts{Spans: p.spans, Spend: spendOf(s.Usage, s.Cost)}
	g := Group{Time: p.at, Agent: s.Agent, AgentFromContent: p.agentFromContent, Sender: s.Sender}
	if s.Guessed {
		c.Guessed = 1
	}
	if !s.Priced && (c.Tokens > 0 || s.Kind == event.ModelCall && !p.bill.covered) {
		c.Unpriced = 1
	}
	switch s.Kind {
	case event.ToolCall:
		c.ToolCalls, g.Tool, g.ToolFromContent = 1, s.Name, p.nameFromContent
	case event.ModelCall:
		c.ModelCalls = 1
	case event.Prompt:
		c.Prompts = 1
	case event.Decision:
		c.Decisions = 1
	case event.Review:
		c.Reviews, g.Sender = 1, ""
	case event.Note:
		c.Notes = 1
	}
	isCall := c.ToolCalls+c.ModelCalls > 0
	if isCall && s.Status.Failed() {
		c.Errors = 1
	} else if isCall && s.Status == event.Denied {
		c.Denied = 1
	}
	if p.bill == nil || s.Kind != event.ModelCall && c.Spend == (Spend{}) {
		return append(rows, Subtotal{g, c})
	}
	p.bill.byModel(c, func(model string, c Counts) {
		g.Model = model
		rows = append(rows, Subtotal{g, c})
	})
	return rows
}

// count adds steps to the sums, or takes them away.
func (s sums) count(sign int64, steps []*report) {
	var rows []Subtotal
	for _, p := range steps {
		rows = p.appendSubtotals(rows[:0], &p.Step)
		for i := range rows {
			rows[i].Time = rows[i].Time.Truncate(Quarter)
		}
		s.addAll(sign, rows)
	}
}
