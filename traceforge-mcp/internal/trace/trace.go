// Package trace reads a recorded trace as its readers think of it: a header,
// steps and a tree. The MCP tools, the commands and the viewer all read
// through it.
package trace

import (
	"cmp"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/store"
)

// The verdicts on what has been read of a trace.
const (
	Verified = "verified"
	Tampered = "tampered"
)

// Trace is one trace, as it stood when it was opened. It gathers the faults in
// all that is read through it, and is not safe for concurrent use.
type Trace struct {
	store.Summary
	// Task is the text of the event that opened the trace or, failing that, of
	// its first prompt, or else the name of its root span.
	Task string
	// Start and End are the content of the events that opened and closed the
	// trace. Like Task, they are empty if there is none, or it was erased.
	Start, End event.Content

	store  *store.Store
	faults []store.Fault
	seen   map[store.Fault]bool
}

// Open reads the header of the trace with the given id.
func Open(st *store.Store, id string) (*Trace, error) {
	summary, err := st.Summary(id)
	if err != nil {
		return nil, err
	}
	return Of(st, summary)
}

// Of reads the header of a trace that a search has found.
func Of(st *store.Store, summary store.Summary) (*Trace, error) {
	t := &Trace{Summary: summary, store: st, seen: map[store.Fault]bool{}}
	var prompt event.Content
	var err error
	if t.Start, err = t.content(t.StartSeq, (*event.Event).Opens); err != nil {
		return nil, err
	}
	if t.Start.Text == "" {
		if prompt, err = t.content(t.PromptSeq, func(e *event.Event) bool { return e.Kind == event.Prompt }); err != nil {
			return nil, err
		}
	}
	if t.End, err = t.content(t.EndSeq, func(e *event.Event) bool { return e.Outcome == t.Outcome }); err != nil {
		return nil, err
	}
	t.Task = cmp.Or(t.Start.Text, prompt.Text, t.Start.Name)
	return t, nil
}

// content returns the content of an event that the summary points to, if any,
// and checks that the event is what the summary takes it for.
func (t *Trace) content(seq int64, fits func(*event.Event) bool) (event.Content, error) {
	if seq == 0 {
		return event.Content{}, nil
	}
	r, err := t.store.Record(t.Summary, seq)
	if err != nil {
		return event.Content{}, err
	}
	if t.note(r.Faults...); len(r.Faults) == 0 && !fits(&r.Event) {
		t.noteWrongSummary()
	}
	return r.Content, nil
}

// Erased reports whether content of the trace has been erased.
func (t *Trace) Erased() bool { return t.ErasureSeq != 0 }

// Faults returns the faults in what has been read so far.
func (t *Trace) Faults() []store.Fault { return slices.Clone(t.faults) }

// Integrity returns the verdict on what has been read so far. It says nothing
// about the rest of the trace.
func (t *Trace) Integrity() string {
	if len(t.faults) > 0 {
		return Tampered
	}
	return Verified
}

func (t *Trace) note(faults ...store.Fault) {
	for _, f := range faults {
		if !t.seen[f] {
			t.seen[f], t.faults = true, append(t.faults, f)
		}
	}
}

func (t *Trace) noteWrongSummary() {
	t.note(store.Fault{TraceID: t.ID, Problem: "its summary does not agree with its events"})
}
