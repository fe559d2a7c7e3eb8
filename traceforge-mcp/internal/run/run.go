// Package run reads what happened in a run from its sealed events.
//
// What arrived is sealed, and what it means is a reading: which span is a model
// call, who the agent is, what was reported twice and what it all cost. The
// reading is a pure function of the events, whatever their order of arrival, so
// a better one improves every stored trace and breaks no proof. Everything that
// shows, counts or compares runs uses the one model in this file.
package run

import (
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Version names the reading. Any change to what the same events read as needs a
// new one, which makes every store read its traces again.
const Version = 2

// Run is what happened in one trace, or in all the traces of one session.
type Run struct {
	Figures
	Story
	// Steps is in the order in which things happened. Each call is there once,
	// however many events report it.
	Steps []Step
}

// Figures is the part of a run that is no content, and so outlives an erasure.
type Figures struct {
	Agent string `json:"agent,omitzero"`
	// Agents counts the agents that took a step, sub-agents among them.
	Agents int64 `json:"agents,omitzero"`
	// Outcome is empty while the run is active.
	Outcome event.Outcome `json:"outcome,omitzero"`
	Started time.Time     `json:"started"`
	Ended   time.Time     `json:"ended,omitzero"`
	// Channels lists the ways by which the run's events arrived, sorted.
	Channels []event.Channel `json:"channels,omitempty"`
	// Senders lists the holders of the tokens that sent them, sorted, with "" for
	// no token. It is empty if none came with one, and leaves out reviews and erasures.
	Senders []string `json:"senders,omitempty"`
	// Housekeeping marks a trace that is no run of an agent: a coding agent's
	// own start-up, or the result of a comparison. Lists and totals leave it out.
	Housekeeping bool `json:"housekeeping,omitzero"`

	Counts
	// Models divides the model calls by model, and Tools the tool calls by tool.
	Models map[string]Counts `json:"models,omitempty"`
	Tools  map[string]Counts `json:"tools,omitempty"`
}

// Story is the content that describes a run as a whole. A field is empty if the
// events do not hold it.
type Story struct {
	// Task is the user's first request, and Answer the agent's last word.
	Task    string `json:"task,omitzero"`
	Answer  string `json:"answer,omitzero"`
	Session string `json:"session,omitzero"`
	User    string `json:"user,omitzero"`
	Project string `json:"project,omitzero"`
	Branch  string `json:"branch,omitzero"`
}

// Counts says how much a run, or a group of runs, holds.
type Counts struct {
	Spans      int64 `json:"spans,omitzero"`
	ToolCalls  int64 `json:"tool_calls,omitzero"`
	ModelCalls int64 `json:"model_calls,omitzero"`
	Prompts    int64 `json:"prompts,omitzero"`
	Decisions  int64 `json:"decisions,omitzero"`
	Reviews    int64 `json:"reviews,omitzero"`
	Notes      int64 `json:"notes,omitzero"`
	// Errors counts the tool and model calls that failed, and Denied those that
	// were refused.
	Errors int64 `json:"errors,omitzero"`
	Denied int64 `json:"denied,omitzero"`
	Spend
}

// Spend is usage and its cost, with whatever was reported twice counted once.
type Spend struct {
	Tokens           int64      `json:"tokens,omitzero"`
	InputTokens      int64      `json:"in,omitzero"` // includes the cached ones
	OutputTokens     int64      `json:"out,omitzero"`
	CacheReadTokens  int64      `json:"cache_read,omitzero"`
	CacheWriteTokens int64      `json:"cache_write,omitzero"`
	Cost             event.Cost `json:"cost,omitzero"`
	// Unpriced counts the calls whose cost is not known, and so is not in Cost.
	// A model call that reports no usage is one of them.
	Unpriced int64 `json:"unpriced,omitzero"`
	// Guessed counts the calls whose cost is in Cost, but is only a guess from one
	// figure for all their tokens.
	Guessed int64 `json:"guessed,omitzero"`
}

// Events returns the number of steps that are not spans, starts, ends or erasures.
func (c Counts) Events() int64 {
	return c.ToolCalls + c.ModelCalls + c.Prompts + c.Decisions + c.Reviews + c.Notes
}

// Add adds o to c if sign is +1, and takes it away if sign is -1.
func (c *Counts) Add(sign int64, o Counts) {
	c.Spans += sign * o.Spans
	c.ToolCalls += sign * o.ToolCalls
	c.ModelCalls += sign * o.ModelCalls
	c.Prompts += sign * o.Prompts
	c.Decisions += sign * o.Decisions
	c.Reviews += sign * o.Reviews
	c.Notes += sign * o.Notes
	c.Errors += sign * o.Errors
	c.Denied += sign * o.Denied
	c.Tokens += sign * o.Tokens
	c.InputTokens += sign * o.InputTokens
	c.OutputTokens += sign * o.OutputTokens
	c.CacheReadTokens += sign * o.CacheReadTokens
	c.CacheWriteTokens += sign * o.CacheWriteTokens
	c.Cost += event.Cost(sign) * o.Cost
	c.Unpriced += sign * o.Unpriced
	c.Guessed += sign * o.Guessed
}

// Step is one thing that happened.
type Step struct {
	// Kind is that of an event, as now read. An [event.Prompt] is a message from
	// the user, wherever it was found.
	Kind event.Kind
	// Plumbing marks a step that a reader of the conversation does not need: a
	// framework's own span, a harness's notice, or the run's start and end.
	Plumbing bool
	// Inferred marks a step that was seen only inside a model's messages.
	Inferred bool

	// Name is the tool's name, the model's, or that of a span or a note.
	Name string
	// Agent is the agent that took the step, which may be a sub-agent.
	Agent    string
	Time     time.Time
	Duration time.Duration
	// Status is empty where the outcome is not known.
	Status event.Status
	// Error is the account of a failure or a refusal, where there is one.
	Error string

	// SpanID, ParentID and CallID are those of the events behind the step.
	SpanID, ParentID, CallID string
	// Turn is the same, and not zero, for tool calls that one reply of a model
	// asked for together. Such calls may run in any order.
	Turn int

	// Text is the prose of a prompt, a decision, a review or a note.
	Text string
	// Input and Output are a tool call's arguments and result, or what went into
	// and came out of a span. Input is what really ran, and Requested is what was
	// asked for if that differs. Each is empty if it was not recorded.
	Input, Output, Requested string
	// Action, Alternatives and Confidence (a JSON number) belong to a decision.
	// Person made a review, and Target is the id of the event that it is about.
	Action, Confidence string
	Alternatives       []string
	Person, Target     string
	// Model is set for a model call.
	Model *ModelCall

	// Usage and Cost are what the step adds to the run's totals, so they are zero
	// on a span that only repeats the usage of the calls inside it.
	Usage  event.Usage
	Cost   event.Cost
	Priced bool
	// Guessed marks a cost that is from one figure for all the tokens.
	Guessed bool

	// Sources names the events behind the step, the most telling one first.
	Sources []Source
}

// ModelCall is what a model was asked, and what it answered. The messages are
// missing if they were not recorded.
type ModelCall struct {
	Provider, ResponseID string
	chat.Request
	// Reply is the model's message.
	Reply *chat.Message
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
