// Package comparison holds the result of asking a changed set-up the questions
// of recorded runs, as it is printed, stored and signed.
//
// Its texts are as recorded: whoever shows them must escape them.
package comparison

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
)

// Result is one comparison of a batch of runs.
type Result struct {
	Heading
	Verdict Verdict `json:"verdict"`
	// Stopped says why the comparison ended early, if it did.
	Stopped string `json:"stopped,omitzero"`
	Counts  Counts `json:"counts"`
	// NotAsked counts the recorded calls that the change does not touch, which Counts lacks.
	NotAsked int `json:"not_asked"`
	// Requests counts the answers that were paid for, and Reused those that an
	// unfinished comparison had kept.
	Requests int `json:"requests"`
	Reused   int `json:"reused_answers"`
	// JudgeRequests is the part of Requests that went to the judge.
	JudgeRequests int `json:"judge_requests"`
	// SpentUSD is the cost of those requests, less the Unpriced ones.
	SpentUSD float64 `json:"spent_usd"`
	Unpriced int     `json:"unpriced_requests"`
	// CostUSD is the total cost of the calls, and LatencyMS their median time.
	// Each is nil if no call has the figure on both sides.
	CostUSD   *Shift `json:"cost_usd"`
	LatencyMS *Shift `json:"latency_ms"`

	Traces   []Trace    `json:"traces"`
	Excluded []Excluded `json:"excluded"`
	// Volatile gathers those of the calls, and Adapted says what had to be changed for
	// a model to take its requests.
	Volatile []string `json:"volatile"`
	Adapted  []string `json:"adapted"`
	// Notes say, in sentences, what the comparison had to assume or cannot see.
	Notes []string `json:"notes"`
}

// Headline returns the verdict in a sentence or two.
func (r *Result) Headline() string {
	var found, lacking string
	switch n := r.Counts; {
	case n.Unjudged() > 0:
		lacking = fmt.Sprintf("Could not evaluate %d of %s", n.Unjudged(), text.Count(n.Calls, "call"))
		lacking = text.Join(": ", lacking, r.Stopped) + "."
	case r.Verdict == Incomplete && len(r.Excluded) > 0 && n.Unstable < n.Calls:
		lacking = fmt.Sprintf("Could not evaluate %s.", text.Count(len(r.Excluded), "trace"))
	case r.Verdict == Incomplete:
		lacking = "Could not evaluate: neither set-up told the reader what any recorded reply did."
	}
	switch r.Verdict {
	case Changed:
		found = fmt.Sprintf("Behaviour changed in %d of %s.", r.Counts.Roots(), text.Count(len(r.Traces), "trace"))
	case Passed:
		found = "No behavioural change was found."
	}
	if r.Judge == NoJudge || r.Judge == "" {
		return text.Join(" ", found, lacking, "Words were not judged.")
	}
	return text.Join(" ", found, lacking)
}

// Erased counts the runs whose findings have been erased with them.
func (r *Result) Erased() (n int) {
	for _, t := range r.Traces {
		if t.Erased {
			n++
		}
	}
	return n
}

// GatherVolatile fills in r.Volatile from the calls.
func (r *Result) GatherVolatile() {
	r.Volatile = nil
	for _, t := range r.Traces {
		for _, c := range t.Calls {
			r.Volatile = append(r.Volatile, c.Volatile...)
		}
	}
	slices.Sort(r.Volatile)
	r.Volatile = slices.Compact(r.Volatile)
}

// Heading says which comparison this is.
type Heading struct {
	ID string `json:"comparison_id"`
	// ChangeID is the user's name for the change, and may be empty.
	ChangeID string   `json:"change_id"`
	Change   Change   `json:"change"`
	Ignore   []string `json:"ignore"`
	// Judge is a model's name, or one of the constants. It is empty in a result of version 0.1.0.
	Judge     string    `json:"judge"`
	Started   time.Time `json:"started_at"`
	Completed time.Time `json:"completed_at"`
}

// The judges that are no model's name.
const (
	RecordedJudge = "recorded" // each call's own model
	NoJudge       = "none"
)

// Change describes what differs from the recorded set-up.
type Change struct {
	Model     string   `json:"model,omitzero"`
	System    *File    `json:"system,omitzero"`
	SystemWas *File    `json:"system_was,omitzero"`
	Tools     *File    `json:"tools,omitzero"`
	Set       []string `json:"set,omitempty"`
	Unset     []string `json:"unset,omitempty"`
	Command   []string `json:"command,omitempty"`
}

// File names a file, and the hash of its bytes.
type File struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

// Verdict is what a gate makes of a comparison.
type Verdict string

// The verdicts.
const (
	Passed     Verdict = "passed"     // every call was judged, and no finding stands
	Changed    Verdict = "changed"    // a finding stands
	Incomplete Verdict = "incomplete" // none stands, but not all could be judged
)

// Shift is a figure as recorded and with the change, over the same calls.
type Shift struct {
	Recorded float64 `json:"recorded"`
	New      float64 `json:"new"`
	Calls    int     `json:"calls"`
}

// Excluded is a run that was selected and could not be compared.
type Excluded struct {
	TraceID string `json:"trace_id"`
	Reason  string `json:"reason"`
}

// Trace is what was found in one run.
type Trace struct {
	TraceID string `json:"trace_id"`
	Agent   string `json:"agent_id"`
	// Erased says that the run has been erased since, and its Calls with it.
	Erased bool `json:"erased,omitzero"`
	// Calls holds every model call that was answered in the run and that the change touches, in order.
	Calls []Call `json:"calls"`
	// Notes say what a changed program was kept from doing, and what could not be compared of it.
	Notes []string `json:"notes,omitempty"`
}

// Verdict returns that of the run alone.
func (t Trace) Verdict() Verdict {
	switch n := t.Counts(); {
	case n.Roots() > 0:
		return Changed
	case n.Unjudged() > 0 || t.Erased:
		return Incomplete
	}
	return Passed
}

// Counts sorts the run's calls.
func (t Trace) Counts() (n Counts) {
	for _, c := range t.Calls {
		n.Add(c)
	}
	return n
}

// Call is what was found at one model call.
type Call struct {
	// Number is the call's place among those that were answered in the run, from 1.
	Number int `json:"number"`
	// EventID names the recorded call. It is empty if the record has none.
	EventID string `json:"event_id,omitzero"`
	Class   Class  `json:"class"`
	// Consequent marks a finding that comes after the run's first, its root.
	Consequent bool `json:"consequent,omitzero"`
	// Label is the tool concerned, or "answer". Detail is the first of Changes, or
	// else says why the call has its class.
	Label   string           `json:"label,omitzero"`
	Detail  string           `json:"detail,omitzero"`
	Changes []compare.Change `json:"changes,omitempty"`
	// Why is the judge's reason for finding that words differ in meaning.
	Why string `json:"why,omitzero"`
	// Volatile names the arguments that vary under the old set-up too, as in "refund.request_id".
	Volatile []string `json:"volatile,omitempty"`
	// Asked is the first way in which a changed program's request differs.
	Asked string `json:"asked,omitzero"`

	RecordedModel string `json:"recorded_model,omitzero"`
	Model         string `json:"model,omitzero"`
	// RecordedOutput and NewOutput are two whole answers that differ.
	RecordedOutput string `json:"recorded_output,omitzero"`
	NewOutput      string `json:"new_output,omitzero"`

	// Control is empty unless both set-ups were sampled. New and Old are the samples.
	Control Control    `json:"control_verdict,omitzero"`
	New     Departures `json:"new,omitzero"`
	Old     Departures `json:"old,omitzero"`
	// Pooled is set if the change was confirmed over several calls, and not by this one alone.
	Pooled *Pooled `json:"pooled,omitzero"`
}

// Pooled holds the samples of all the calls that show one change.
type Pooled struct {
	Calls int        `json:"calls"`
	New   Departures `json:"new"`
	Old   Departures `json:"old"`
}

// Samples returns the evidence for c, as in "new: 9 of 9; old: 0 of 9".
func (c Call) Samples() string {
	if c.Control == "" {
		return ""
	}
	if p := c.Pooled; p != nil {
		return fmt.Sprintf("over %d calls, new: %s; old: %s", p.Calls, p.New, p.Old)
	}
	return fmt.Sprintf("new: %s; old: %s", c.New, c.Old)
}

// Departures counts how often a set-up was asked, and how often it departed from the record.
type Departures struct {
	Departed int `json:"departed"`
	Asked    int `json:"asked"`
}

func (t Departures) String() string { return fmt.Sprintf("%d of %d", t.Departed, t.Asked) }

// Control is what sampling both set-ups made of a difference.
type Control string

// The control's verdicts.
const (
	Confirmed    Control = "confirmed"    // the new set-up departs more often than the old
	Noise        Control = "noise"        // it could not be told from the old
	Inconclusive Control = "inconclusive" // neither gave the recorded answer, or sampling broke off
)

// Class is the one group in which a call is counted.
type Class string

// The classes.
const (
	Unchanged   Class = "unchanged"
	Cosmetic    Class = "cosmetic"    // other words for the same, or words that no judge was asked about
	Behavioural Class = "behavioural" // another tool, argument or meaning, confirmed; or a tool gave another result
	Unstable    Class = "unstable"    // the same, but not confirmed
	Halted      Class = "halted"      // the changed program made a call that the record lacks
	Errored     Class = "errored"     // the provider gave no answer, or was never asked
	NotJudged   Class = "not_judged"  // its answers allow no verdict
	NotRebuilt  Class = "not_rebuilt" // the record lacks what it takes to ask again
	NotCalled   Class = "not_called"  // the changed program did not make the call
)

// Stands reports whether a call of the class is a finding that fails a gate.
func (c Class) Stands() bool { return c == Behavioural || c == Halted }

// Judged reports whether a call of the class could be evaluated.
func (c Class) Judged() bool {
	return c != Errored && c != NotJudged && c != NotRebuilt && c != NotCalled
}

// Classification returns Pramana's name for the class.
func (c Class) Classification() string {
	return map[Class]string{
		Unchanged: "NO_CHANGE", Cosmetic: "COSMETIC", Behavioural: "BEHAVIOURAL", Unstable: "UNSTABLE",
		Halted: "HALTED", Errored: "ERRORED", NotJudged: "ERRORED",
		NotRebuilt: "NO_RECORDING", NotCalled: "NOT_CALLED",
	}[c]
}

// Counts sorts calls by class. The fields after Calls add up to it, and a
// consequent finding is counted there alone.
type Counts struct {
	Calls       int `json:"calls"`
	Behavioural int `json:"behavioural"`
	Halted      int `json:"halted"`
	Consequent  int `json:"consequent"`
	Unstable    int `json:"unstable"`
	Cosmetic    int `json:"cosmetic"`
	Unchanged   int `json:"unchanged"`
	Errored     int `json:"errored"`
	NotJudged   int `json:"not_judged"`
	NotRebuilt  int `json:"not_rebuilt"`
	NotCalled   int `json:"not_called"`
}

// Add counts a call.
func (n *Counts) Add(c Call) {
	count := map[Class]*int{
		Unchanged: &n.Unchanged, Cosmetic: &n.Cosmetic, Behavioural: &n.Behavioural, Unstable: &n.Unstable,
		Halted: &n.Halted, Errored: &n.Errored, NotJudged: &n.NotJudged,
		NotRebuilt: &n.NotRebuilt, NotCalled: &n.NotCalled,
	}[c.Class]
	if c.Consequent {
		count = &n.Consequent
	}
	n.Calls++
	*count++
}

// String returns the counts as in "1 behavioural, 2 unchanged".
func (n Counts) String() string {
	counts := []string{fmt.Sprint(n.Behavioural, " behavioural")}
	for _, count := range []struct {
		name string
		n    int
	}{
		{"halted", n.Halted}, {"consequent", n.Consequent}, {"unstable", n.Unstable}, {"cosmetic", n.Cosmetic},
		{"unchanged", n.Unchanged}, {"errored", n.Errored}, {"not judged", n.NotJudged},
		{"could not be rebuilt", n.NotRebuilt}, {"not called", n.NotCalled},
	} {
		if count.n > 0 {
			counts = append(counts, fmt.Sprint(count.n, " ", count.name))
		}
	}
	return strings.Join(counts, ", ")
}

// Roots returns how many runs have a finding that stands.
func (n Counts) Roots() int { return n.Behavioural + n.Halted }

// Unjudged returns how many calls could not be evaluated.
func (n Counts) Unjudged() int { return n.Errored + n.NotJudged + n.NotRebuilt + n.NotCalled }
