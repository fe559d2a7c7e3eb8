// Package event defines the one type that every way into the recorder
// translates to, and its stored form.
//
// An [Event] holds ids, times, counts and names, and is kept for good. All
// else is [Content], which is stored apart so that it can be erased.
package event

import "time"

// Kind says what happened.
type Kind string

// The kinds of event.
const (
	Start     Kind = "start"
	Span      Kind = "span"
	ToolCall  Kind = "tool_call"
	ModelCall Kind = "model_call"
	Prompt    Kind = "prompt"
	Decision  Kind = "decision"
	Review    Kind = "review"
	Note      Kind = "note" // anything else that a harness reports
	End       Kind = "end"
	Erasure   Kind = "erasure"
	// Comparison is the result of asking a changed set-up a run's questions.
	Comparison Kind = "comparison"
)

// Channel says how an event arrived, and so how far it can be trusted.
type Channel string

// The ways in.
const (
	MCP    Channel = "mcp"    // reported by the model itself
	Hook   Channel = "hook"   // seen by the agent's harness
	OTLP   Channel = "otlp"   // sent by instrumented code
	Proxy  Channel = "proxy"  // seen on the wire to an MCP server
	CLI    Channel = "cli"    // typed by a person
	Import Channel = "import" // read from a file

	Transcript Channel = "transcript" // read from a coding agent's own files
	Gateway    Channel = "gateway"    // seen on the wire to a model provider
)

// Phase tells apart the two events that together record one call.
type Phase string

// The halves of a call. An event that records a whole call has no phase.
const (
	Request Phase = "request"
	Result  Phase = "result"
)

// Status says how a call or a span went, or what a reviewer ruled. It is
// empty where that is not known.
type Status string

// The statuses of a call or a span.
const (
	OK         Status = "success"
	Error      Status = "error"
	TimedOut   Status = "timeout"
	Denied     Status = "denied"
	Cancelled  Status = "cancelled"
	Incomplete Status = "incomplete" // an interim answer, which is no success
	Unanswered Status = "unanswered"
)

// The statuses of a review.
const (
	Approved   Status = "approved"
	Rejected   Status = "rejected"
	Overridden Status = "overridden"
	Stopped    Status = "stopped"
)

// Failed reports whether s counts towards an error rate.
func (s Status) Failed() bool { return s == Error || s == TimedOut }

// Outcome says how a trace closed.
type Outcome string

// The outcomes.
const (
	Success Outcome = "success"
	Failure Outcome = "failure"
	Partial Outcome = "partial"
	Timeout Outcome = "timeout"
	Ended   Outcome = "ended" // closed by something that cannot judge the run
)

// Event is one thing that happened in a trace.
type Event struct {
	TraceID string
	Kind    Kind
	Channel Channel
	Time    time.Time // when it occurred; for a span, when it began
	// Duration is how long it took, or zero if that is not known.
	Duration time.Duration

	Agent string // if empty, the store fills in the trace's agent
	// Harness is the id of the coding agent whose hook or transcript the event is
	// from, whatever Agent it is recorded under.
	Harness string
	Tool    string
	Model   string
	// Provider is who served the model, and Tier the level of service that it
	// charged for, such as "flex". Each is empty where the sender did not say.
	Provider, Tier string
	// Sender is the name of the token with which the event reached a server.
	Sender string

	// SpanID is set if the event is itself a span, whatever its kind. It is
	// unique within the trace.
	SpanID string
	// ParentID names the span that the event lies in. That span may come
	// later, or never.
	ParentID string
	// CallID joins a Request to its Result, in either order of arrival.
	CallID string
	Phase  Phase
	// Origin names a line of a transcript wherever it is found. A resumed or forked
	// session copies such lines, and only the first trace to bring one stores it.
	Origin string
	// Target is the id of the event that a review is about, if not the trace.
	Target string
	Status Status

	// Root marks an event of another kind that also stands for the trace's
	// Start, giving it its agent and task.
	Root bool
	// Outcome, if set, closes the trace. A later Start opens it again.
	Outcome Outcome
	// Final, with an Outcome, closes the trace for good: a second final event
	// is refused, and what follows is Late.
	Final bool

	Usage  Usage
	Extras []Extra
	// Cost is that of the Usage and the Extras together.
	Cost Cost
	// Priced says that Cost is known. Usage without it is unpriced, not free.
	Priced bool
	// Stated says that Cost is the sender's own figure, not a price list's.
	Stated bool
	// Redactions counts the secrets that were replaced by a marker.
	Redactions int64

	// The store sets the rest.

	ID       string
	Seq      int64 // position in the trace, from 1
	Recorded time.Time
	Late     bool
	// Withheld says that the event arrived after an erasure of the time that it tells of,
	// so that its content was never stored.
	Withheld bool
	KeyMAC   string // HMAC of the draft's Key
	StoreID  string
	// LastRead, on an erasure, is the JSON of the figures that outlive the content.
	LastRead string
	// PayloadRef, PrevHash and Hash are SHA-256 hashes in hex: of the content,
	// of the trace's previous event and of this one.
	PayloadRef, PrevHash, Hash string
}

// Opens reports whether e starts its trace.
func (e *Event) Opens() bool { return e.Kind == Start || e.Root }

// Oversight reports whether e is about a run, not part of it. Such an event
// is never late and does not move the run's times.
func (e *Event) Oversight() bool {
	return e.Kind == Review || e.Kind == Erasure || e.Kind == Comparison
}
