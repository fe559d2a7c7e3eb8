package run

import (
	"slices"
	"strings"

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
	Brief
)

// Reader reads one run from its events, which may come in any order and from
// several traces of one session.
type Reader struct {
	detail  Detail
	pool    chat.Pool
	names   map[string]string
	reports []*report
	story   storyteller
	// figures has what needs no more than one event at a time.
	figures Figures
}

// NewReader returns a reader that has seen no event.
func NewReader(detail Detail) *Reader {
	return &Reader{detail: detail, names: map[string]string{}, pool: chat.Pool{Brief: detail == Brief}}
}

// Add takes in one event. Its content is nil if it was erased. Add keeps
// neither pointer, and content that makes no sense never makes it fail.
func (r *Reader) Add(e *event.Event, c *event.Content) {
	r.figures.Channels = include(r.figures.Channels, e.Channel)
	if !e.Oversight() {
		r.figures.Senders = include(r.figures.Senders, e.Sender)
	}

	// Only the first call's history is of interest beyond its latest turn.
	r.pool.Latest = r.detail == Brief && r.story.hasCallBefore(e.Time)
	source := Source{TraceID: r.name(e.TraceID), Seq: e.Seq, EventID: strings.Clone(e.ID), Channel: event.Channel(r.name(string(e.Channel))), Erased: c == nil}
	f := coding.Read(e, c, &r.pool)
	r.add(f, e, source)
	for i := range f.More {
		r.add(&f.More[i], e, source)
	}
}

func (r *Reader) add(f *dialect.Facts, e *event.Event, source Source) {
	if f.Time.IsZero() {
		f.Time = e.Time
	}
	r.figures.Housekeeping = r.figures.Housekeeping || f.Housekeeping
	r.story.hear(f)
	if f.Kind != "" {
		r.reports = append(r.reports, r.newReport(f, e, source))
	}
}

// include adds a value to a sorted set.
func include[T ~string](set []T, value T) []T {
	if i, found := slices.BinarySearch(set, value); !found {
		return slices.Insert(set, i, T(strings.Clone(string(value))))
	}
	return set
}

// Run returns the reading of the events so far. It ends the use of r.
func (r *Reader) Run() *Run {
	run := &Run{Figures: r.figures, Story: r.story.tell()}
	reports := r.reports
	*r = Reader{story: r.story}

	slices.SortStableFunc(reports, chronological)
	settle(reports)
	tree := plant(reports)
	run.Spans = tree.spans
	run.Agent = nameAgents(tree, reports)
	run.setTimes(reports, r.Joins() != "" || run.Housekeeping)
	if len(run.Senders) == 1 && run.Senders[0] == "" {
		run.Senders = nil
	}

	steps := merge(tree, reports)
	countOnce(tree, steps)
	steps = infer(steps)

	agents := map[string]bool{}
	for _, s := range steps {
		if !s.Plumbing && s.Agent != "" {
			agents[s.Agent] = true
		}
		run.count(s)
		*s = report{outline: s.outline, content: s.content} // which frees the rest before the steps are copied
	}
	run.Steps = make([]Step, len(steps))
	for i, s := range steps {
		run.Steps[i], steps[i] = s.step(), nil
	}
	run.Agents = int64(len(agents))
	run.Housekeeping = run.Housekeeping && run.ToolCalls+run.ModelCalls+run.Prompts+run.Decisions+run.Tokens == 0
	return run
}

// Joins returns the id of the session whose one record the events so far belong
// to, or "" if they are a run by themselves. Only the traces of a coding agent's
// session are joined so: other runs that share a session stay runs of their own.
func (r *Reader) Joins() string { return r.story.joins.text }
