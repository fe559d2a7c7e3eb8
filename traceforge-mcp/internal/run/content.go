package run

import (
	"cmp"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// Reports are matched and merged without their content. A step only notes where each
// of its texts lies, and is filled in from there: at once in a whole reading, and in
// a brief one when it is asked for.

// content is what a report leaves out.
type content struct {
	texts                      [messagesField]string
	action, confidence, person string
	alternatives               []string
	score                      *Score
	request                    chat.Request
	host, asked                string
	reply                      *chat.Message
	// parts are those of the report's turn.
	parts []rolePart
}

// field names something in a report's content.
type field int32

const (
	textField field = iota
	inputField
	outputField
	requestedField
	errorField

	messagesField
	replyField
	firstPart // and the other parts follow it
)

// place is a field of the report with the given number. The zero place is none.
type place struct {
	report int32
	field  field
}

// origin says where the content of a step lies.
type origin struct {
	texts [messagesField]place
	// report has the rest of it, unless it is a model call's.
	report int32
	call   *callOrigin
}

// callOrigin says where the messages of a model call lie.
type callOrigin struct {
	// history lists the messages that the call was sent, after those of previous.
	history  []place
	previous *callOrigin
	// asked lists the reports that may have its tools and settings, the best first.
	asked   []int32
	said    []place
	replied bool

	// filled is the call in a whole reading, for the next to build on.
	filled *ModelCall
}

func textsOf(s *Step) [messagesField]*string {
	return [...]*string{&s.Text, &s.Input, &s.Output, &s.Requested, &s.Error}
}

// contentOf copies what may be small slices of a large event.
func contentOf(f *dialect.Facts, parts []rolePart) *content {
	c := &content{
		action: f.Action, confidence: f.Confidence, person: f.Person,
		alternatives: append([]string(nil), f.Alternatives...),
		score:        f.Score, request: f.Request, reply: f.Reply, parts: parts,
		host: strings.Clone(f.Host), asked: strings.Clone(f.Asked),
	}
	for i, text := range textsOf(&f.Step) {
		c.texts[i] = strings.Clone(*text)
	}
	return c
}

// fill gives s its content, which find returns by the number of its report.
func (o *origin) fill(s *Step, find func(report int32) *content) {
	for i, text := range textsOf(s) {
		switch at := o.texts[i]; {
		case at.report == 0:
		case at.field < firstPart:
			*text = find(at.report).texts[at.field]
		default:
			*text = find(at.report).part(at.field).Text
		}
	}
	if o.report != 0 {
		c := find(o.report)
		s.Action, s.Confidence, s.Person, s.Alternatives, s.Score = c.action, c.confidence, c.person, c.alternatives, c.score
	}
	if o.call != nil {
		s.Model = &ModelCall{Provider: s.Model.Provider, ResponseID: s.Model.ResponseID}
		o.call.fill(s.Model, find)
	}
}

func (c *content) part(f field) chat.Part {
	if i := int(f - firstPart); i < len(c.parts) {
		return c.parts[i].Part
	}
	return chat.Part{} // the event has been erased since it was read
}

func (o *callOrigin) fill(m *ModelCall, find func(report int32) *content) {
	for _, report := range o.asked {
		c := find(report)
		m.Settings = cmp.Or(m.Settings, c.request.Settings)
		m.Host = cmp.Or(m.Host, c.host)
		m.Asked = cmp.Or(m.Asked, c.asked)
		if m.Tools == nil {
			m.Tools = c.request.Tools
		}
	}
	if o.previous != nil && o.previous.filled == nil {
		m.Partial = true
	} else if o.previous != nil {
		before := o.previous.filled
		m.Messages, before.Messages = before.Messages, slices.Clip(before.Messages) // the calls share one array
		if m.Tools == nil {
			m.Tools = before.Tools
		}
	}
	for _, at := range o.history {
		c := find(at.report)
		switch {
		case at.field == messagesField && m.Messages == nil:
			m.Messages = slices.Clip(c.request.Messages)
		case at.field == messagesField:
			m.Messages = append(m.Messages, c.request.Messages...)
		case c.reply != nil:
			m.Messages = append(m.Messages, c.reply)
		}
	}
	if o.replied {
		m.Reply = &chat.Message{Role: chat.Assistant}
		for _, at := range o.said {
			m.Reply.Parts = append(m.Reply.Parts, find(at.report).part(at.field))
		}
	}
}

// contentIndex says where the steps of a brief reading have their content.
type contentIndex struct {
	// origins is by step, and addresses by the number of a report, less one.
	origins   []origin
	addresses []address
}

// address names a report by its event, and its place among the reports of that.
type address struct {
	traceID string
	seq     int64
	nth     int
}

// Needs returns the events that hold the content of the step at index i of a
// [Brief] reading. Only their TraceID and Seq are set, and one may be there twice.
func (r *Run) Needs(i int) (events []Source) {
	step := r.Steps[i]
	r.index.origins[i].fill(&step, func(report int32) *content {
		at := r.index.addresses[report-1]
		events = append(events, Source{TraceID: at.traceID, Seq: at.seq})
		return new(content)
	})
	return events
}

// Contents holds the content of some events, to fill in steps of a [Brief] reading.
// The zero Contents holds none.
type Contents struct {
	pool    chat.Pool
	reports map[address]*content
}

// Add takes in one event. Its content is nil if it was erased.
func (cs *Contents) Add(e *event.Event, c *event.Content) {
	if cs.reports == nil {
		cs.reports = map[address]*content{}
	}
	for nth, f := range factsOf(e, c, &cs.pool) {
		var parts []rolePart
		if f.Kind == event.ModelCall {
			parts = slices.Concat(partsOf(f))
		}
		cs.reports[address{e.TraceID, e.Seq, nth}] = contentOf(f, parts)
	}
}

// Filled returns the step at index i of a [Brief] reading as a [Whole] one has it,
// given the events that it [Run.Needs]. Only a model call in a logged conversation
// differs, as its messages are [ModelCall.Partial].
func (r *Run) Filled(i int, from *Contents) Step {
	step := r.Steps[i]
	r.index.origins[i].fill(&step, func(report int32) *content {
		return cmp.Or(from.reports[r.index.addresses[report-1]], new(content))
	})
	return step
}
