// Package run reads what happened in a run from its sealed events.
//
// What arrived is sealed, and what it means is a reading: which span is a model
// call, who the agent is, what was reported twice and what it all cost. The
// reading is a pure function of the events, whatever the order in which it is
// given them, so a better one improves every stored trace and breaks no proof.
// Everything that shows, counts or compares runs uses the one model in this file.
//
// A [Reader] gives a run with its steps. [Continue] gives only its figures and
// story, in bounded memory, and can go on from where it was.
package run

import (
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// Version names the reading. Any change to what the same events read as needs a
// new one, which makes every store read its traces again.
const Version = 2

// NearSpread is the least [Figures.Spread] that is noted.
const NearSpread = 250

// A step has one type, from the event that reports it to the page that shows it.
type (
	// Step is one thing that happened.
	Step = dialect.Step
	// ModelCall is what a model was asked, and what it answered.
	ModelCall = dialect.ModelCall
	// Score is what an evaluation made of a run.
	Score = dialect.Score
	// Source names one sealed event.
	Source = dialect.Source
)

// Run is what happened in one trace, or in all the traces of one session.
type Run struct {
	Figures
	Story
	// Steps is in the order in which things happened. Each call is there once,
	// however many events report it.
	Steps []Step

	// counted has, for each step, what else its subtotals need.
	counted []counted
	// index says where the steps of a [Brief] reading have their content.
	index *contentIndex
}

// Figures is what lists and totals need of a run. [Figures.Lasting] is the part
// that outlives an erasure.
type Figures struct {
	Agent string `json:"agent,omitzero"`
	// AgentFromContent says that Agent was taken from content, such as a span's name.
	// DeclaredAgent is then the best name that was given as a name, if there is one.
	AgentFromContent bool   `json:"agent_from_content,omitzero"`
	DeclaredAgent    string `json:"declared_agent,omitzero"`
	// Agents counts the agents that took a step, sub-agents among them.
	Agents int64 `json:"agents,omitzero"`
	// Outcome is empty while the run is active.
	Outcome event.Outcome `json:"outcome,omitzero"`
	Started time.Time     `json:"started"`
	Ended   time.Time     `json:"ended,omitzero"`
	// Latest is when the last step began. A review or an erasure is none.
	Latest time.Time `json:"latest,omitzero"`
	// Undated says that the run's times were not recorded. Those above are then the
	// time at which it was stored, which places it in a list and must not be shown.
	Undated bool `json:"undated,omitzero"`
	// Channels lists the ways by which the run's events arrived, sorted.
	Channels []event.Channel `json:"channels,omitempty"`
	// Senders lists the holders of the tokens that sent them, sorted, with "" for
	// no token. It is empty if none came with one, and leaves out reviews and erasures.
	Senders []string `json:"senders,omitempty"`
	// Housekeeping marks a trace that is no run of an agent: a health check, a coding
	// agent's own start-up, or the result of a comparison. Lists and totals leave it out.
	Housekeeping bool `json:"housekeeping,omitzero"`
	// Spread is how many events of a trace lie at most between two that tell of one step,
	// or zero if that is under [NearSpread]. The ledger links a call's two halves, so
	// they do not count.
	Spread int64 `json:"spread,omitzero"`

	Counts
	// Subtotals divides the counts among groups of steps, sorted. They add up to Counts.
	Subtotals []Subtotal `json:"subtotals,omitempty"`
	// Models adds up the subtotals of each model, and Tools those of each tool.
	Models map[string]Counts `json:"models,omitempty"`
	Tools  map[string]Counts `json:"tools,omitempty"`
}

// Story is the content that describes a run as a whole. A field is empty if the
// events do not hold it.
type Story struct {
	// Task is the user's first request, and Answer the agent's last word.
	Task   string `json:"task,omitzero"`
	Answer string `json:"answer,omitzero"`
	// Error is the run's own account of why it failed, whatever failed inside it.
	Error   string `json:"error,omitzero"`
	Session string `json:"session,omitzero"`
	User    string `json:"user,omitzero"`
	Project string `json:"project,omitzero"`
	Branch  string `json:"branch,omitzero"`
	// Release is the version of the program that made the run.
	Release string `json:"release,omitzero"`

	// Joins is the id of the session whose run the events belong to, or "" if
	// they are a run by themselves. Only the traces of a coding agent's session are
	// joined so: other runs that share a session stay runs of their own.
	Joins string `json:"joins,omitzero"`
	// Sessions and Users list, sorted, every one that any event names. Session and
	// User are among them.
	Sessions []string `json:"sessions,omitempty"`
	Users    []string `json:"users,omitempty"`

	// Scores has the latest of each evaluation of each step, oldest first. ScoresCut
	// says that there were too many, and the oldest are left out.
	Scores    []Score `json:"scores,omitempty"`
	ScoresCut bool    `json:"scores_cut,omitzero"`
	// Verdicts has each verdict that stands on the run or on one of its steps, the gravest
	// first. A run with one that is rejected or stopped is not also approved.
	Verdicts []event.Status `json:"verdicts,omitempty"`
	// Repeat is the tool call that was made most often, if any was made twice.
	Repeat Repeat `json:"repeat,omitzero"`
}
