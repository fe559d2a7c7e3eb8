package run

import (
	"cmp"
	"hash/fnv"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// report is what one event says of one step, less its content. Once the reports of
// a step are merged, the earliest of them holds the whole step.
type report struct {
	dialect.Report
	traits
	counted
	origin origin
	// turn is nil unless the report has a model's messages.
	turn *turnParts

	// parent is the span around the report, and call the nearest that is a call
	// or an agent at work. node is a step of the graph that the report is.
	parent, call, node *report
	group
	// spread is the step's part in [Figures.Spread].
	spread int64
	// inTool says that the report lies inside a tool call.
	inTool bool
	// awaited says that a model call has asked for a tool whose result is yet to come.
	awaited bool
	// kept marks a report that stays in the window of [Continue], and passed one that
	// stands for calls that have left it.
	kept, passed bool
}

// traits is what a report is matched and priced by, beside its labels.
type traits struct {
	// likeness is as in [dialect.Facts], and arguments stands for a tool call's Input.
	likeness, arguments fingerprint
	// quoted is the cost that the event was given on arrival, if it was given one.
	quoted *quote
	// standing is the place of the report's sender in the order in which they are believed.
	standing int
	// structured says that a tool call's Input is a JSON object.
	structured bool
	// dateless says that not even the day of the step is known.
	dateless bool
}

// fingerprint stands for a text. That of no text is zero.
type fingerprint uint64

func fingerprintOf(text string) fingerprint {
	if text == "" {
		return 0
	}
	h := fnv.New64a()
	_, _ = io.WriteString(h, text) // a hash takes every write
	return fingerprint(h.Sum64())
}

// and returns the fingerprint of two texts together.
func (f fingerprint) and(g fingerprint) fingerprint { return f*0x9e3779b97f4a7c15 + g }

// differ reports whether a and b are both known, and not the same.
func differ[T comparable](a, b T) bool {
	var unknown T
	return a != unknown && b != unknown && a != b
}

// name returns a copy of a name that many events share, cut to an event's limit.
func (r *Reader) name(s string) string {
	kept, known := r.names[s]
	if !known && s != "" {
		kept = id(s)
		r.names[kept] = kept
	}
	return kept
}

// id returns a copy of s that an event could hold, and that keeps no content alive.
func id(s string) string {
	return strings.Clone(text.Clip(strings.ToValidUTF8(s, "\uFFFD"), event.MaxName))
}

// newReport returns the report with the given number, and the parts of its turn.
func (r *Reader) newReport(number int32, f *dialect.Facts, sealed *event.Event) (*report, []rolePart) {
	p := &report{Report: f.Report, origin: origin{report: number}}
	for i, text := range textsOf(&p.Step) {
		if *text != "" {
			p.origin.texts[i], *text = place{number, field(i)}, ""
		}
	}
	p.Action, p.Confidence, p.Person, p.Alternatives, p.Score = "", "", "", nil, nil
	p.agentFromContent = f.Agent != "" && f.Agent == f.StandIn
	p.dateless = f.Undated && sealed.Time.Equal(sealed.Recorded) || f.Dateless

	var parts []rolePart
	switch f.Kind {
	case event.ToolCall:
		p.Name, p.nameFromContent = f.Tool, f.Tool != "" && f.Tool == f.StandIn
		p.arguments, p.structured = fingerprintOf(chat.Canonical(f.Input)), strings.HasPrefix(f.Input, "{")
		p.likeness = fingerprintOf(p.Name).and(p.arguments)
	case event.ModelCall:
		sent, said := partsOf(f)
		p.CallID, p.turn = cmp.Or(p.CallID, f.RequestID), r.newTurnParts(number, sent, said, f.Reply != nil)
		if r.detail == Whole {
			parts = slices.Concat(sent, said)
		}
		if u := f.Usage; u.Total() > 0 {
			p.likeness = fingerprintOf(strconv.FormatInt(u.Input+u.Unsplit, 10) + " " + strconv.FormatInt(u.Output, 10))
		}
	case event.Prompt:
		p.likeness = fingerprintOf(strings.TrimSpace(f.Text))
	}
	p.likeness = cmp.Or(fingerprintOf(f.Likeness), p.likeness)
	if sealed.Priced && !f.Stated {
		p.quoted = &quote{labels{
			r.name(sealed.Model), r.name(sealed.Provider), r.name(sealed.Tier), r.extras(sealed.Extras),
		},
			sealed.Usage, sealed.Cost, true}
	}

	// What is left may be slices of the event's content, which must not be kept alive.
	for _, name := range []*string{
		&p.Name, &p.Agent, &p.Sender, &p.ParentID, &p.CallID, &p.TraceID,
		&p.ModelName, &p.Provider, &p.Tier, &p.Service, &p.Reporter,
		(*string)(&p.Kind), (*string)(&p.Status), (*string)(&p.Channel), (*string)(&p.Phase), (*string)(&p.Outcome),
	} {
		*name = r.name(*name)
	}
	p.SpanID, p.Target, p.EventID, p.ResponseID = id(p.SpanID), id(p.Target), id(p.EventID), id(p.ResponseID)
	p.Extras = r.extras(p.Extras)
	return p, parts
}

func (r *Reader) extras(extras []event.Extra) []event.Extra {
	extras = slices.Clone(extras)
	for i := range extras {
		extras[i].Model = r.name(extras[i].Model)
	}
	return extras
}

func (p *report) isCall() bool { return p.Kind == event.ToolCall || p.Kind == event.ModelCall }

// request and result report whether p is that half of a call. A span that has not
// ended is a request.
func (p *report) request() bool { return p.Phase == event.Request }
func (p *report) result() bool  { return p.Phase == event.Result }

func (p *report) oversight() bool { return (&event.Event{Kind: p.Kind}).Oversight() }

// reach notes that q tells of p's step too.
func (p *report) reach(q *report) {
	if q != nil && p.TraceID == q.TraceID {
		p.spread = max(p.spread, p.Seq-q.Seq, q.Seq-p.Seq)
	}
}

func (p *report) end() time.Time {
	if p.Timed {
		return p.Time.Add(p.Duration)
	}
	return p.Time
}

// chronological orders reports by when their steps began. Spans that began
// together are ordered by what they say, since they may have arrived in any order.
func chronological(a, b *report) int {
	if c := cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.precedence(), b.precedence())); c != 0 {
		return c
	}
	if a.Timed {
		length := cmp.Compare(a.Duration, b.Duration)
		if !a.isCall() {
			length = -length // the longer lies around the other
		}
		c := cmp.Or(length, cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.likeness, b.likeness), cmp.Compare(a.SpanID, b.SpanID))
		if c != 0 {
			return c
		}
	}
	return cmp.Or(cmp.Compare(a.TraceID, b.TraceID), cmp.Compare(a.Seq, b.Seq))
}

func (p *report) precedence() int {
	switch {
	case p.Timed && !p.isCall():
		return 0
	case p.Timed:
		return 2
	}
	return 1
}
