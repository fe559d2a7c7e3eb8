// Package dialect reads what one event says by itself. It holds all that the
// recorder knows of the names that senders give to things.
//
// Each convention is a file with one [convention] in it, mostly a table, and a
// line in [conventions]. What takes several events to know, such as which of them
// report the same call, is for package run.
package dialect

import (
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Facts is what one event says. A field is empty where the event is silent. Its
// strings may be slices of the event's content, and so keep all of it in memory.
type Facts struct {
	Report

	// Tool is the name of the tool that is called, where Name is still the span's.
	Tool string
	// StandIn is a name that was taken from content, for want of one given as the
	// Agent's or the Tool's. It is content itself, and is never sealed.
	StandIn string
	// Request and Reply are the messages of a model call.
	chat.Request
	Reply *chat.Message
	// Host and Asked are as in [ModelCall].
	Host, Asked string
	// RequestID is the provider's id for the request of a model call.
	RequestID string
	// Likeness stands in where there is no id to join reports by: the nth with one
	// likeness from one reporter is the nth from another. Left empty, it is a tool
	// call's name and arguments, a model call's tokens, or a prompt's text.
	Likeness string
	// Dateless says that the event's time is only that of its import, and so not even
	// near the step's.
	Dateless bool

	// Task and Answer are what the user asked and was told, if the event says so
	// apart from its Input and Output.
	Task, Answer                            string
	Session, User, Project, Branch, Release string
	// Sessions and Users are any others that the event names.
	Sessions, Users []string
	// Presumed says that User only stands in until a person is named.
	Presumed bool
	// Joins is the id of the coding agent's session, all of whose traces are one record.
	Joins string
	// Housekeeping says that the event's trace is no run, unless it has calls or prompts.
	Housekeeping bool

	// More holds the other things that the event reports, each a step of its own.
	// One that has no Kind only adds to the run's story.
	More []Facts
}

// Report is a step as one event has it, with what it takes to find the step's
// other reports. Its Cost is only ever a stated one.
type Report struct {
	Step
	Source
	Form Form

	// These are as in [event.Event], but as now read.
	ModelName, Provider, Tier string
	Extras                    []event.Extra
	Phase                     event.Phase
	Outcome                   event.Outcome
	// ResponseID is the provider's id for a model call.
	ResponseID string
	// Service names the program that sent the event. It stands in for an agent.
	Service string
	// Reporter names who saw what is reported. Reports from one reporter are of
	// different calls; those of several may be of the same. It is the channel,
	// the library and a log record's name, unless a convention knows better.
	Reporter string
	// Rank says how well informed the reporter is. Where reports of one call differ,
	// that of the highest rank is believed.
	Rank int
	// Coding, if set, is what package coding needs to settle the reports before they
	// are merged. It holds no content.
	Coding any

	// Opens, Final and Stated are as in [event.Event].
	Opens, Final, Stated bool
	// IsAgent marks a span that is an agent at work. If it names no Agent, its
	// Name may be the agent's.
	IsAgent bool
	// Entry marks a span whose parent, if it has one, is in another process.
	Entry bool
	// InGraph marks a span inside a graph of steps. The span around those is an agent.
	InGraph bool
	// Timed says that Time and Duration are the true start and length of the step,
	// and not the moment at which it was written down.
	Timed bool
	// Summary marks usage that only repeats that of the run's model calls, if they
	// have any, wherever they lie.
	Summary bool
	// Adds marks a record that is no step of its own, but adds to the call whose
	// span is its parent: a message in a log record, or a verdict in a child span.
	Adds bool
	// Piece marks such a record that holds one message of the call.
	Piece bool
	// Logged marks a report from a logged conversation, which has each message once.
	Logged bool
	// Continues says that the messages follow those before them under the same parent.
	Continues bool
	// Keep asks that the report stay in view while the rest of a long run is read.
	Keep bool
}

// reportOf returns what an event's own fields say.
func reportOf(e *event.Event) Report {
	p := Report{
		Step: Step{
			Kind: e.Kind, Agent: e.Agent, Time: e.Time, Duration: e.Duration, Status: e.Status,
			SpanID: e.SpanID, ParentID: e.ParentID, CallID: e.CallID, Target: e.Target, Usage: e.Usage,
		},
		Source:    Source{TraceID: e.TraceID, Seq: e.Seq, Channel: e.Channel},
		ModelName: e.Model, Provider: e.Provider, Tier: e.Tier, Extras: e.Extras,
		Phase: e.Phase, Outcome: e.Outcome, Opens: e.Opens(), Final: e.Final, Reporter: string(e.Channel),
		Timed: wasSpan(e) || e.Channel == event.Gateway && e.Kind == event.ModelCall,
	}
	if e.Stated {
		p.Cost, p.Priced, p.Stated = e.Cost, e.Priced, true
	}
	return p
}

// Note returns the facts of a plain note, from the same event and reporter as p and in
// the same place. A further step that an event reports begins as one.
func (p *Report) Note() Facts {
	return Facts{Report: Report{
		Step: Step{
			Kind: event.Note, Plumbing: true, Agent: p.Agent, Time: p.Time, Undated: p.Undated,
			ParentID: p.ParentID, Delegated: p.Delegated,
		},
		Source: p.Source, Form: p.Form, Reporter: p.Reporter, Rank: p.Rank, Logged: p.Logged,
	}}
}

// Read returns what an event says. Its content is nil if it was erased. With no
// pool, it leaves out the messages that a model was sent.
func Read(e *event.Event, c *event.Content, pool *chat.Pool) *Facts { return Decode(e, c, pool).Read() }

// Read returns what the conventions make of r.
func (r *Record) Read() *Facts { return r.read(r.consult()) }

func (r *record) read(speaking []*convention) *Facts {
	f := &Facts{Report: reportOf(r.Event), Tool: r.Tool}
	f.Form, f.Name = r.form, r.content.Name
	if r.form == Sealed {
		readSealed(r, f)
	} else {
		readTelemetry(r, f)
	}
	for _, c := range speaking {
		if c.finish != nil {
			c.finish(r, f)
		}
	}
	return f
}
