package compare

import (
	"cmp"
	"fmt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// The bounds of a [Finding], which keep it to a few kilobytes.
const (
	maxText    = 160 // bytes of a name, a field or a value, before any ellipsis
	maxChanges = 6
)

// Result says how two runs differ. Its texts are as recorded: whoever shows
// them must escape them.
type Result struct {
	// Headline is the verdict, in a sentence.
	Headline string `json:"headline"`
	// Comparable is false if some of what the runs did was not recorded. Then the
	// lack of a Root does not show that behaviour is unchanged.
	Comparable bool `json:"comparable"`

	Counts Counts `json:"counts"`
	// Root is the first behavioural difference, or nil if there is none.
	Root *Finding `json:"root"`
	// Following holds the differences of every class that come after Root.
	Following []*Finding `json:"following"`
	// Other holds the differences before Root, or all of them if there is no
	// Root. None is behavioural.
	Other []*Finding `json:"other"`

	A Run `json:"a"`
	B Run `json:"b"`
	// Notes say, in sentences, how to read the result and what it cannot see.
	Notes []string `json:"notes"`

	// Rows holds every step compared, changed or not, in order.
	Rows []Row `json:"-"`
}

// Counts sorts the steps compared: the other four fields add up to Steps. A
// pair of aligned steps counts once, and so does the outcome.
type Counts struct {
	Steps       int `json:"steps"`
	Behavioural int `json:"behavioural"` // the root among them
	World       int `json:"world"`
	Cosmetic    int `json:"cosmetic"`
	Unchanged   int `json:"unchanged"`
}

// Run names one of the two traces.
type Run struct {
	TraceID string `json:"trace_id"`
	Agent   string `json:"agent_id"`
	Task    string `json:"task_description"`
	Status  string `json:"status"`
}

// Row is one step of the comparison. A or B is nil if only the other run has
// the step, and Finding is nil if the step is unchanged.
type Row struct {
	A, B    *Step
	Finding *Finding
}

// Step is a step in brief, and where to find the whole of it.
type Step struct {
	// EventID and Seq are zero for the outcome of a run that has none yet.
	EventID string     `json:"event_id,omitempty"`
	Seq     int64      `json:"seq,omitzero"`
	Kind    event.Kind `json:"kind"`
	// Name is the tool, or else "decision", "model", "prompt" or "outcome".
	Name string `json:"name"`
	// Text is the start of the arguments, action, prose or outcome.
	Text string `json:"text"`
}

// Class says whose difference it is.
type Class string

// The classes. A step that differs in several ways has the first that fits.
const (
	Behavioural Class = "behavioural" // the agent did something else
	World       Class = "world"       // the agent was told something else
	Cosmetic    Class = "cosmetic"    // the agent used other words
)

// Type says what differs.
type Type string

// The types of finding.
const (
	Tool      Type = "tool"
	Arguments Type = "arguments"
	Action    Type = "action"
	Outcome   Type = "outcome"
	Answer    Type = "answer" // the result or status of the same call
	Prompt    Type = "prompt"
	Wording   Type = "wording"
	OnlyInA   Type = "only_in_a"
	OnlyInB   Type = "only_in_b"
)

// Finding is one step that differs.
type Finding struct {
	// Step is the place among the steps compared, from 1.
	Step  int   `json:"step"`
	Class Class `json:"class"`
	Type  Type  `json:"type"`
	// Summary is the step's name and its first change, as in
	// "issue_refund  amount: 12.0 -> 249.0".
	Summary string `json:"summary"`
	// Changes is empty for a step that only one run has.
	Changes []Change `json:"changes"`
	// MoreChanges says that Changes was cut short.
	MoreChanges bool  `json:"more_changes,omitzero"`
	A           *Step `json:"a"`
	B           *Step `json:"b"`
}

// Change is one value that differs within a step. A long value is cut down to
// the part where it starts to differ, with "…" for the rest. An absent one is
// empty.
type Change struct {
	Field string `json:"field"`
	A     string `json:"a"`
	B     string `json:"b"`
}

// String returns c as in "amount: 12.0 -> 249.0".
func (c Change) String() string {
	return fmt.Sprintf("%s: %s -> %s", c.Field, cmp.Or(c.A, "(none)"), cmp.Or(c.B, "(none)"))
}

// add appends the next row, and files its finding.
func (r *Result) add(row Row) {
	r.Rows = append(r.Rows, row)
	r.Counts.Steps++
	f := row.Finding
	if f == nil {
		r.Counts.Unchanged++
		return
	}
	f.Step = r.Counts.Steps
	switch f.Class {
	case Behavioural:
		r.Counts.Behavioural++
	case World:
		r.Counts.World++
	case Cosmetic:
		r.Counts.Cosmetic++
	}
	switch {
	case r.Root != nil:
		r.Following = append(r.Following, f)
	case f.Class == Behavioural:
		r.Root = f
	default:
		r.Other = append(r.Other, f)
	}
}
