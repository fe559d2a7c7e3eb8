package query

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
)

// maxTarget is the most bytes that a [Call] keeps of its target.
const maxTarget = 2000

// Call is one call to a model or a tool, in a list across runs.
type Call struct {
	// Run is shared by all of its calls.
	Run *catalog.Summary
	// EventID names the event that tells most of it, and StepID is its [Run.StepID].
	EventID, StepID string
	// Kind is [event.ToolCall] or [event.ModelCall], and Name that of the tool or the model.
	Kind                event.Kind
	Name, Agent, Sender string
	// Target is the path, the command or the address that a tool was given, or else all
	// of its arguments. A long one ends in an ellipsis.
	Target string
	// Time, Status and Duration are zero where they are not known, and Cost is nil.
	Time     time.Time
	Status   event.Status
	Duration time.Duration
	Tokens   int64
	Cost     *event.Cost
	Guessed  bool
	// Verdict is that of the review of this call that stands, if any.
	Verdict event.Status
	// Tampered says that an event of its run failed its check.
	Tampered bool

	place callPlace
}

// Cursor returns what to give [Calls] to go on after c.
func (c *Call) Cursor() string { return c.place.String() }

// The kinds of call that a [CallFilter] can ask for.
const (
	modelCalls = "model"
	toolCalls  = "tool"
	editCalls  = "edit" // to a tool with which a coding agent changes a file
)

// CallKinds returns the values of [CallFilter.Kind].
func CallKinds() []string { return []string{modelCalls, toolCalls, editCalls} }

// CallStatuses returns how a call can end.
func CallStatuses() []string {
	return []string{
		string(event.OK), string(event.Error), string(event.TimedOut), string(event.Denied), string(event.Cancelled),
	}
}

// CallFilter selects calls. What a call has of its own must fit: its words, agent, status,
// tool, model, sender, time, review and repeats. The other fields go by its run.
type CallFilter struct {
	catalog.Filter
	Kind string
}

// Check explains why no call can pass f, if that is so.
func (f CallFilter) Check() error {
	if f.Kind != "" && !slices.Contains(CallKinds(), f.Kind) {
		return fmt.Errorf("kind must be one of %s, not %.30q", strings.Join(CallKinds(), ", "), f.Kind)
	}
	if f.Status != "" && !slices.Contains(CallStatuses(), f.Status) {
		return fmt.Errorf("a call's status must be one of %s, not %.30q", strings.Join(CallStatuses(), ", "), f.Status)
	}
	return f.ofRuns().Check()
}

// ofRuns returns a filter that passes each run with a call that f does.
func (f CallFilter) ofRuns() catalog.Filter {
	runs := f.Filter
	runs.Status = ""
	if runs.Review == catalog.Unreviewed || runs.Review == string(event.Approved) {
		runs.Review = ""
	}
	return runs
}

// mayFit reports whether a subtotal may count a call that passes f.
func (f CallFilter) mayFit(row run.Subtotal) bool {
	wants := func(status event.Status) bool { return f.Status == string(status) || f.Calls == string(status) }
	if (wants(event.Error) || wants(event.TimedOut)) && row.Errors == 0 || wants(event.Denied) && row.Denied == 0 {
		return false
	}
	return row.ToolCalls > 0 && f.fitsName(event.ToolCall, row.Tool) ||
		row.ModelCalls > 0 && f.fitsName(event.ModelCall, row.Model)
}

func (f CallFilter) fitsName(kind event.Kind, name string) bool {
	switch kind {
	case event.ModelCall:
		return (f.Kind == "" || f.Kind == modelCalls) && f.Tool == "" && f.Repeats == "" && catalog.Is(name, f.Model)
	case event.ToolCall:
		isKind := f.Kind != modelCalls && (f.Kind != editCalls || coding.Edits(name))
		return isKind && f.Model == "" && catalog.Is(name, f.Tool)
	}
	return false
}

// fits reports whether a call passes f, but for its words and repeats.
func (f CallFilter) fits(c *Call) bool {
	endsSo := f.Calls == "" || f.Calls == string(c.Status) || f.Calls == string(event.Error) && c.Status.Failed()
	inPeriod := !c.Time.Before(f.Since) && (f.Until.IsZero() || !c.Time.IsZero() && c.Time.Before(f.Until))
	return endsSo && inPeriod && catalog.Is(string(c.Status), f.Status) &&
		catalog.Is(c.Agent, f.Agent) && catalog.Is(c.Sender, f.Sender) &&
		catalog.Is(cmp.Or(string(c.Verdict), catalog.Unreviewed), f.Review)
}

// holds reports whether a call has all the words: in its arguments or its result, or
// else in a model's own words. What a model asks of a tool is that tool's call.
func (f CallFilter) holds(e *Entry, wanted words.Query) bool {
	missing := wanted.NotInText(e.Name, e.Error)
	if e.Kind == event.ToolCall {
		missing = missing.NotInText(e.Input, e.Output, e.Requested)
	} else if e.Model != nil {
		missing = missing.NotInText(e.Model.Reply.Text())
	}
	if f.Everywhere {
		for _, from := range e.Events {
			for _, field := range from.Content.Fields() {
				missing = missing.NotInText(*field)
			}
		}
	}
	return len(missing) == 0
}

// callsOf returns the calls of a run that pass f.
func (f CallFilter) callsOf(r *Run, within catalog.Period, wanted words.Query) (calls []*Call, err error) {
	numbers := map[*run.Step]int{}
	var places []Place
	for i, step := range r.Steps {
		if f.fitsName(step.Kind, step.Name) {
			numbers[step.Step], places = i, append(places, step)
		}
	}
	summary := r.Summary // a copy, which does not keep the reading in memory
	alike := map[string][]*Call{}
	times := map[string]int{}
	for e, err := range r.Entries(places) {
		if err != nil {
			return nil, err
		}
		c := newCall(&summary, e, within)
		c.place = callPlace{nanoseconds(c.Time), within.ID, numbers[e.Place.Step]}
		same := ""
		if f.Repeats != "" && e.Input != "" {
			same = e.Name + "\x00" + chat.Canonical(e.Input)
			times[same]++
		}
		if f.fits(c) && f.holds(e, wanted) {
			if e.Undated {
				c.Time = time.Time{} // it only keeps the call in order
			}
			c.StepID = strings.Clone(r.StepID(e.Place.Step))
			alike[same] = append(alike[same], c)
		}
	}
	least, _ := strconv.Atoi(f.Repeats) // which the catalog has checked
	for same, group := range alike {
		if times[same] >= least {
			calls = append(calls, group...)
		}
	}
	for _, c := range calls {
		c.Tampered = len(r.Faults) > 0
	}
	return calls, nil
}

func newCall(s *catalog.Summary, e *Entry, within catalog.Period) *Call {
	c := &Call{
		Run: s, EventID: strings.Clone(e.Events[0].ID), Kind: e.Kind, Name: e.Name, Agent: e.Agent, Sender: e.Sender,
		Status: e.Status, Duration: e.Duration, Tokens: e.Usage.Total(), Guessed: e.Guessed,
	}
	// As in the totals, a call that was only inferred is no later than its run's last step.
	c.Time = slices.MinFunc([]time.Time{e.Time, within.Last}, time.Time.Compare)
	c.Time = slices.MaxFunc([]time.Time{c.Time, within.First}, time.Time.Compare)
	if e.Kind == event.ToolCall {
		c.Target = strings.Clone(text.Shorten(cmp.Or(coding.Target(e.Name, e.Input), e.Input), maxTarget))
	}
	if e.HasCost() {
		c.Cost = new(e.Cost)
	}
	if e.Ruling != nil {
		c.Verdict = e.Ruling.Verdict
	}
	return c
}
