package run

import (
	"cmp"
	"hash/fnv"
	"io"
	"strconv"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// report is what one event says of one step. Once the reports of a step are
// merged, one of them holds the whole step.
type report struct {
	outline
	// content is nil in a brief reading.
	*content
	outcome event.Outcome
	// witness, likeness and rank are as in [dialect.Facts].
	witness  string
	likeness fingerprint
	rank     int
	// arguments stands for a tool call's Input.
	arguments fingerprint
	// bill is nil unless the report is of a model call or has usage.
	bill *bill
	// talk is nil unless the report has a model's messages.
	talk *talk
	// coding is nil unless the report is for [coding.Settle].
	coding any

	// parent is the span around the report, and call the nearest that is a call
	// or an agent at work.
	parent, call *report
	group

	// These are as in [dialect.Facts] and [event.Event].
	isAgent, entry, inGraph, adds, piece, summary, continues, opens, final bool
	// request and result mark the halves of a call. A span that has not ended is
	// a request.
	request, result bool
	// telemetry marks a span or a log record, and timed a report that has the
	// true start and end of its step.
	telemetry, timed bool
	// structured says that a tool call's Input is a JSON object.
	structured bool
	// delegated says that the report lies inside a tool call.
	delegated bool
	service   string
}

// outline and content are the two parts of a [Step]. They lie apart because a
// reader holds a report for every event, and a brief one needs only the first.
type outline struct {
	Kind                                event.Kind
	Name, Agent                         string
	Time                                time.Time
	Duration                            time.Duration
	Status                              event.Status
	SpanID, ParentID, CallID, Target    string
	Turn                                int
	Model                               *ModelCall
	Usage                               event.Usage
	Cost                                event.Cost
	Sources                             []Source
	Plumbing, Inferred, Priced, Guessed bool
}

type content struct {
	Text, Input, Output, Requested, Error string
	Action, Confidence, Person            string
	Alternatives                          []string
}

func (p *report) step() Step {
	s := Step{
		Kind: p.Kind, Plumbing: p.Plumbing, Inferred: p.Inferred, Name: p.Name, Agent: p.Agent, Time: p.Time, Duration: p.Duration,
		Status: p.Status, SpanID: p.SpanID, ParentID: p.ParentID, CallID: p.CallID, Turn: p.Turn, Target: p.Target,
		Model: p.Model, Usage: p.Usage, Cost: p.Cost, Priced: p.Priced, Guessed: p.Guessed, Sources: p.Sources,
	}
	if c := p.content; c != nil {
		s.Text, s.Input, s.Output, s.Requested, s.Error = c.Text, c.Input, c.Output, c.Requested, c.Error
		s.Action, s.Confidence, s.Person, s.Alternatives = c.Action, c.Confidence, c.Person, c.Alternatives
	}
	return s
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

func (r *Reader) newReport(f *dialect.Facts, sealed *event.Event, source Source) *report {
	p := &report{
		outline: outline{
			Kind: event.Kind(r.name(string(f.Kind))), Plumbing: f.Plumbing, Name: r.name(f.Name), Agent: r.name(f.Agent),
			Time: f.Time, Duration: f.Duration, Status: event.Status(r.name(string(f.Status))),
			SpanID: id(f.SpanID), ParentID: r.name(f.ParentID), CallID: r.name(f.CallID), Target: id(f.Target),
			Usage: f.Usage, Sources: []Source{source},
		},
		outcome: f.Outcome, witness: r.name(f.Witness), rank: f.Rank, service: r.name(f.Service),
		isAgent: f.IsAgent, entry: f.Entry, inGraph: f.InGraph, adds: f.Adds, piece: f.Piece, summary: f.Summary, continues: f.Continues,
		opens: f.Opens(), final: f.Final, request: f.Phase == event.Request, result: f.Phase == event.Result,
		telemetry: f.Form != dialect.Sealed, timed: f.Timed, coding: f.Coding,
	}
	switch f.Kind {
	case event.ToolCall:
		p.Name, p.structured = r.name(f.Tool), strings.HasPrefix(f.Input, "{")
		p.arguments = fingerprintOf(chat.Canonical(f.Input))
		p.likeness = fingerprintOf(p.Name).and(p.arguments)
	case event.ModelCall:
		p.Name, p.Model = r.name(f.Model), &ModelCall{Provider: r.name(f.Provider), ResponseID: id(f.ResponseID)}
		p.CallID, p.talk = cmp.Or(p.CallID, id(f.RequestID)), r.newTalk(f)
		if u := f.Usage; u.Total() > 0 {
			p.likeness = fingerprintOf(strconv.FormatInt(u.Input+u.Unsplit, 10) + " " + strconv.FormatInt(u.Output, 10))
		}
	case event.Prompt:
		p.likeness = fingerprintOf(strings.TrimSpace(f.Text))
	}
	p.likeness = cmp.Or(fingerprintOf(f.Likeness), p.likeness)
	if f.Kind == event.ModelCall || f.Usage.Total() > 0 || f.Stated || sealed.Priced {
		p.bill = r.newBill(f, sealed)
	}
	if r.detail == Whole {
		p.keepContent(f)
	}
	return p
}

// keepContent copies what may be a small slice of a large event.
func (p *report) keepContent(f *dialect.Facts) {
	p.content = new(content)
	p.Text, p.Error, p.Action, p.Person = strings.Clone(f.Text), strings.Clone(f.Error), f.Action, f.Person
	p.Input, p.Output, p.Requested = strings.Clone(f.Input), strings.Clone(f.Output), strings.Clone(f.Requested)
	p.Alternatives, p.Confidence = append(p.Alternatives, f.Alternatives...), f.Confidence
	if p.Model != nil {
		p.Model.Request, p.Model.Reply = f.Request, f.Reply
	}
}

func (p *report) isCall() bool { return p.Kind == event.ToolCall || p.Kind == event.ModelCall }

func (p *report) end() time.Time {
	if p.timed {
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
	if a.timed {
		length := cmp.Compare(a.Duration, b.Duration)
		if !a.isCall() {
			length = -length // the longer lies around the other
		}
		if c := cmp.Or(length, cmp.Compare(a.Name, b.Name), cmp.Compare(a.likeness, b.likeness), cmp.Compare(a.SpanID, b.SpanID)); c != 0 {
			return c
		}
	}
	x, y := &a.Sources[0], &b.Sources[0]
	return cmp.Or(cmp.Compare(x.TraceID, y.TraceID), cmp.Compare(x.Seq, y.Seq))
}

func (p *report) precedence() int {
	switch {
	case p.timed && !p.isCall():
		return 0
	case p.timed:
		return 2
	}
	return 1
}
