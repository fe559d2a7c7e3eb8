package run

import (
	"cmp"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// Detail says how much of a run a [Reader] keeps.
type Detail int

// The levels of detail.
const (
	// Whole keeps every step with its content.
	Whole Detail = iota
	// Brief gives the same figures, story and steps, but keeps none of the steps'
	// content, so its memory does not depend on how large the events are.
	// [Run.Filled] gives a step its content later.
	Brief
)

// Reader reads one run from its events, which may come in any order and from
// several traces of one session.
type Reader struct {
	detail   Detail
	pool     chat.Pool
	names    map[string]string
	overview overview
	reports  []*report
	// These are by the number of a report, less one. A whole reading has the first,
	// and a brief one the second.
	contents  []*content
	addresses []address
}

// NewReader returns a reader that has seen no event.
func NewReader(detail Detail) *Reader {
	return &Reader{
		detail: detail, names: map[string]string{}, pool: chat.Pool{Brief: detail == Brief}, overview: newOverview(),
	}
}

// factsOf returns all that an event says. Each has the event as its source.
func factsOf(e *event.Event, c *event.Content, pool *chat.Pool) []*dialect.Facts {
	all := []*dialect.Facts{coding.Read(e, c, pool)}
	for i := range all[0].More {
		all = append(all, &all[0].More[i])
	}
	for _, f := range all {
		f.Source = Source{TraceID: e.TraceID, Seq: e.Seq, EventID: e.ID, Channel: e.Channel, Erased: c == nil}
		f.Sender = e.Sender
		if f.Time.IsZero() {
			f.Time = e.Time
		}
	}
	return all
}

// Add takes in one event. Its content is nil if it was erased. Add keeps
// neither pointer, and content that makes no sense never makes it fail.
func (r *Reader) Add(e *event.Event, c *event.Content) {
	// Only the first call's history is of interest beyond its latest turn.
	story := r.overview.Accounts[e.Sender].Story
	r.pool.Latest = r.detail == Brief && story.hasCallBefore(e.Time)
	all := factsOf(e, c, &r.pool)
	r.overview.add(e, all)
	for nth, f := range all {
		if f.Kind == "" {
			continue
		}
		p, parts := r.newReport(int32(len(r.contents)+len(r.addresses)+1), f, e)
		r.reports = append(r.reports, p)
		if r.detail == Whole {
			r.contents = append(r.contents, contentOf(f, parts))
		} else {
			r.addresses = append(r.addresses, address{p.TraceID, p.Seq, nth})
		}
	}
}

// Run returns the reading of the events so far. It ends the use of r.
func (r *Reader) Run() *Run {
	run := new(Run)
	steps := r.overview.read(r.reports, &run.Figures)
	r.reports = nil
	subtotals, calls := sums{}, repeats{}
	subtotals.count(+1, steps)
	calls.count(+1, steps)
	run.Story = r.overview.finish(&run.Figures, subtotals, calls)

	for _, p := range steps { // so that each is freed once it is copied
		p.parent, p.call, p.node, p.group, p.turn = nil, nil, nil, group{}, nil
	}
	// The steps are gathered in batches, so that room for all of them is not taken while
	// all the reports are still held.
	const batch = 1024
	var batches [][]Step
	run.counted = make([]counted, len(steps))
	if r.detail == Brief {
		run.index = &contentIndex{make([]origin, len(steps)), r.addresses}
	}
	for i, p := range steps {
		if p.Agent == "" {
			p.Agent, p.agentFromContent = run.Agent, run.AgentFromContent
		}
		if p.Kind == event.ModelCall {
			p.Model = &ModelCall{Provider: p.Provider, ResponseID: p.ResponseID}
		}
		if r.detail == Brief {
			run.index.origins[i] = p.origin
		} else {
			p.origin.fill(&p.Step, func(report int32) *content { return r.contents[report-1] })
			if p.origin.call != nil {
				p.origin.call.filled = p.Model
			}
		}
		if p.bill != nil {
			p.bill.sealed = nil
		}
		if i%batch == 0 {
			batches = append(batches, make([]Step, min(batch, len(steps)-i)))
		}
		batches[i/batch][i%batch], run.counted[i], steps[i] = p.Step, p.counted, nil
	}
	run.Steps = slices.Concat(batches...)
	*r = Reader{}
	return run
}

// read turns reports into steps, and sets in f the run's agent, times and outcome.
// It changes the reports.
func (o *overview) read(reports []*report, f *Figures) (steps []*report) {
	senders := o.senders()
	standings := make(map[string]int, len(senders))
	for i, sender := range senders {
		standings[sender] = i
	}
	slices.SortStableFunc(reports, chronological)
	settle(reports)
	for _, p := range reports {
		p.standing = standings[p.Sender]
		p.newBill()
		if p.Kind == event.ModelCall {
			p.Name = p.ModelName
		} else {
			p.turn = nil
		}
	}

	tree := plant(reports)
	f.nameAgents(tree, reports, len(senders))
	f.setTimes(reports, len(senders), o.owner().Coding)
	steps = merge(tree, reports)
	countOnce(tree, steps)
	steps = infer(steps)
	for _, p := range steps {
		if p.spread >= NearSpread {
			f.Spread = max(f.Spread, p.spread)
		}
		switch {
		case p.oversight() && !f.Undated:
			p.at = f.Started.UTC()
		case !p.oversight() && !p.dateless:
			p.at = p.Time.UTC()
		}
	}
	return steps
}

// settle lets a coding agent's dialect correct its reports in the light of each
// other.
func settle(reports []*report) {
	var all []*dialect.Report
	for _, p := range reports {
		if p.Coding != nil {
			all = append(all, &p.Report)
		}
	}
	coding.Settle(all)
}

// finish completes the figures that read began, and returns the story. Steps with no
// agent of their own are the run's.
func (o *overview) finish(f *Figures, subtotals sums, calls repeats) Story {
	story := o.describe(f)
	story.Repeat = calls.most()
	f.setCounts(subtotals.regroup(func(g *Group) {
		g.AgentFromContent = g.AgentFromContent || g.Agent == "" && f.AgentFromContent
		g.Agent = cmp.Or(g.Agent, f.Agent)
	}))
	return story
}
