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
	// Event is the event as now read. Its Cost is only ever a stated one.
	event.Event
	Form Form

	// Name is that of a span or a note, and Text is prose as in [event.Content].
	Name, Text string
	// Input and Output are a tool call's arguments and result, or what went into
	// and came out of a span. Error is the account of a failure or a refusal.
	Input, Output, Error string
	// Requested is the arguments that were asked for, if others ran.
	Requested string
	// Action, Alternatives, Confidence and Person are as in [event.Content].
	Action, Confidence, Person string
	Alternatives               []string
	// Request and Reply are the messages of a model call.
	chat.Request
	Reply *chat.Message
	// Continues says that the messages follow those of the previous call under
	// the same parent, and that its tools are on offer if no others are.
	Continues bool
	// ResponseID and RequestID are the provider's ids for a model call.
	ResponseID, RequestID string

	// Task and Answer are what the user asked and was told, if the event says so
	// apart from its Input and Output.
	Task, Answer                   string
	Session, User, Project, Branch string
	// Service names the program that sent the event. It stands in for an agent.
	Service string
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

	// Joins is the id of the coding agent's session, all of whose traces are one record.
	Joins string
	// Housekeeping says that the event's trace is no run, unless it has calls or prompts.
	Housekeeping bool
	// Plumbing marks what a reader of the conversation does not need.
	Plumbing bool

	// Witness names who saw what is reported. Reports from one witness are of
	// different calls; those of several may be of the same. It is the channel,
	// the library and a log record's name, unless a convention knows better.
	Witness string
	// Likeness stands in where there is no id to join reports by: the nth with one
	// likeness from one witness is the nth from another. Left empty, it is a tool
	// call's name and arguments, a model call's tokens, or a prompt's text.
	Likeness string
	// Rank says how well informed the witness is. Where reports of one call differ,
	// that of the highest rank is believed.
	Rank int
	// Adds marks a record that is no step of its own, but adds to the call whose
	// span is its parent: a message in a log record, or a verdict in a child span.
	Adds bool
	// Piece marks such a record that holds one message of the call.
	Piece bool

	// Coding, if set, is what package coding needs to settle the facts before they
	// are merged. It holds no content.
	Coding any

	// More holds the other things that the event reports, each a step of its own.
	// One that has no Kind only adds to the run's story.
	More []Facts
}

// Read returns what an event says. Its content is nil if it was erased. With no
// pool, it leaves out the messages that a model was sent.
func Read(e *event.Event, c *event.Content, pool *chat.Pool) *Facts { return Decode(e, c, pool).Read() }

// Read returns what the conventions make of r.
func (r *Record) Read() *Facts { return r.read(r.consult()) }

func (r *record) read(speaking []*convention) *Facts {
	e := r.Event
	f := &Facts{Event: *e, Form: r.form, Name: r.content.Name, Witness: string(e.Channel)}
	if !e.Stated {
		f.Cost, f.Priced = 0, false
	}
	f.Timed = wasSpan(e) || e.Channel == event.Gateway && e.Kind == event.ModelCall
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
