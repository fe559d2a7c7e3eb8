package dialect

import (
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Step is one thing that happened. An event's [Report] is a step as that event
// has it, and package run merges the reports of a step into the whole of it.
type Step struct {
	// Kind is that of an event, as now read. An [event.Prompt] is a message from
	// the user, wherever it was found.
	Kind event.Kind

	// Name is the tool's name, the model's, or that of a span or a note.
	Name string
	// Agent is the agent that took the step, which may be a sub-agent.
	Agent string
	// Sender holds the token that reported the step, or is empty if there was none.
	// Where several did, it is the one that came to the run first.
	Sender string
	Time   time.Time
	// Duration is zero where it is not known.
	Duration time.Duration
	// Status is empty where the outcome is not known.
	Status event.Status

	// SpanID, ParentID and CallID are those of the events behind the step. Target is
	// the id of the event that a review is about.
	SpanID, ParentID, CallID, Target string
	// Turn is the same, and not zero, for tool calls that one reply of a model
	// asked for together. Such calls may run in any order.
	Turn int

	// Text is the prose of a prompt, a decision, a review or a note.
	Text string
	// Input and Output are a tool call's arguments and result, or what went into
	// and came out of a span. Input is what really ran, and Requested is what was
	// asked for if that differs. Each is empty if it was not recorded.
	Input, Output, Requested string
	// Error is the account of a failure or a refusal, where there is one.
	Error string
	// Action, Alternatives and Confidence (a JSON number) belong to a decision, and
	// Person made a review.
	Action, Confidence, Person string
	Alternatives               []string
	// Model is set for a model call, and Score for a note that is an evaluation.
	Model *ModelCall
	Score *Score

	// Sources names the events behind the step, the most telling one first.
	Sources []Source

	// Usage and Cost are what the step adds to the run's totals, so they are zero
	// on a span that only repeats the usage of the calls inside it.
	Usage event.Usage
	Cost  event.Cost
	// Priced says that Cost is known, and Guessed that it is only a guess from one
	// figure for all the tokens.
	Priced, Guessed bool

	// Plumbing marks a step that a reader of the conversation does not need: a
	// framework's own span, a harness's notice, or the run's start and end.
	Plumbing bool
	// Inferred marks a step that was seen only inside a model's messages.
	Inferred bool
	// Delegated marks a step that a sub-agent took, and the span of its work.
	Delegated bool
	// Undated says that the step's time was not recorded. Its Time then only keeps
	// it in order, and must not be shown.
	Undated bool
}

// ModelCall is what a model was asked, and what it answered. The messages are
// missing if they were not recorded.
type ModelCall struct {
	Provider, ResponseID string
	// Host is the server that was called, with any port, and Asked the model's name
	// as it was asked for. Each is empty if the telemetry does not say.
	Host, Asked string
	chat.Request
	// Partial says that the messages are only those since the call before this one.
	Partial bool
	// Reply is the model's message.
	Reply *chat.Message
}

// Score is what an evaluation made of a run, such as a user's thumbs-down. Its
// scale is the evaluator's own.
type Score struct {
	Name  string `json:"name"`
	Label string `json:"label,omitzero"`
	// Value is nil if the evaluation gave no number.
	Value *float64 `json:"value,omitzero"`
}

// Source names one sealed event.
type Source struct {
	TraceID string
	Seq     int64
	EventID string
	Channel event.Channel
	// Erased says that the event's content is gone.
	Erased bool
}
