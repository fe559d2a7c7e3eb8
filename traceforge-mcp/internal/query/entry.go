package query

import (
	"cmp"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Event is a sealed event with its content, and the result of checking both.
type Event struct {
	event.Event
	Content event.Content
	// Erased says that the content was removed by a later erasure.
	Erased bool
	// Faults is empty only if the event and its content are as they were signed.
	// Otherwise the other fields are whatever the file now holds.
	Faults []ledger.Fault

	partner int64 // the Seq of the other half of the event's call, or 0
}

// eventKey names an event by where it is stored, which holds even if the event
// has been tampered with.
type eventKey struct {
	trace string
	seq   int64
}

func keyOf(s run.Source) eventKey { return eventKey{s.TraceID, s.Seq} }

func (e *Event) key() eventKey { return eventKey{e.TraceID, e.Seq} }

// follows reports whether e is the later half of a call, and other the earlier.
func (e *Event) follows(other *Event) bool {
	return other.key() == eventKey{e.TraceID, e.partner} && other.Seq < e.Seq
}

// addTo gives e to a [run.Reader], or to [run.Contents].
func (e *Event) addTo(reader interface {
	Add(*event.Event, *event.Content)
}) {
	if e.Erased {
		reader.Add(&e.Event, nil)
	} else {
		reader.Add(&e.Event, &e.Content)
	}
}

// Entry is a step with its content, and with the events behind it.
type Entry struct {
	run.Step
	// Place is where the step was asked for.
	Place Place
	// Events holds the event of each of the step's Sources, of which there is at
	// least one. The first names the step. Of a call's two halves that is the one
	// that was recorded first, so the step keeps its id when the other arrives.
	Events []*Event
	// SubAgent is the agent that took the step, if that is not the run's own.
	SubAgent string
	// OfManySenders says that the run has several senders, so that the step's is news.
	OfManySenders bool
	// Ruling is the review of this step that stands, if there is one.
	Ruling *Ruling
}

// Sealed returns what arrived with the step: for each field, what the first of
// its own events to have one holds. A step that was found inside a span, such
// as a call in a model's messages, does not own that span.
func (e *Entry) Sealed() event.Content {
	var all event.Content
	for _, from := range e.Events {
		if e.Inferred || e.SpanID == "" && from.SpanID != "" {
			continue
		}
		c := &from.Content
		all.Name, all.Dir = cmp.Or(all.Name, c.Name), cmp.Or(all.Dir, c.Dir)
		all.Metadata, all.Extra = cmp.Or(all.Metadata, c.Metadata), cmp.Or(all.Extra, c.Extra)
	}
	return all
}

// Faults returns the faults of the step's events.
func (e *Entry) Faults() (faults []ledger.Fault) {
	for _, from := range e.Events {
		faults = append(faults, from.Faults...)
	}
	return faults
}

// Channels returns the ways by which the step was seen, sorted.
func (e *Entry) Channels() (channels []event.Channel) {
	for _, from := range e.Events {
		channels = append(channels, from.Channel)
	}
	slices.Sort(channels)
	return slices.Compact(channels)
}

// Late reports whether any of the step's events came after the run had ended.
func (e *Entry) Late() bool {
	return slices.ContainsFunc(e.Events, func(e *Event) bool { return e.Late })
}

// Erased reports whether the content of any of the step's events is gone.
func (e *Entry) Erased() bool {
	return slices.ContainsFunc(e.Events, func(e *Event) bool { return e.Erased })
}

// Redactions counts the secrets that were taken out of the step's events.
func (e *Entry) Redactions() (n int64) {
	for _, from := range e.Events {
		n += from.Redactions
	}
	return n
}

// IsCall reports whether the step is a call to a tool or to a model.
func (e *Entry) IsCall() bool { return e.Kind == event.ToolCall || e.Kind == event.ModelCall }

// IsOversight reports whether the step is about the run, as a review is, and no part of it.
func (e *Entry) IsOversight() bool { return (&event.Event{Kind: e.Kind}).Oversight() }

// Unfinished reports whether the step is a call that was seen to start, and not
// to finish.
func (e *Entry) Unfinished() bool {
	return e.Status == "" && !slices.ContainsFunc(e.Events, func(e *Event) bool { return e.Phase != event.Request })
}

// Repeated returns the usage that a span reported, if the totals leave it out
// because the calls inside the span report it too.
func (e *Entry) Repeated() event.Usage {
	if e.Kind != event.Span || e.Usage.Total() > 0 {
		return event.Usage{}
	}
	return e.Events[0].Usage
}

// HasCost reports whether the step has a cost, and that cost is known.
func (e *Entry) HasCost() bool {
	return e.Priced && (e.Kind == event.ModelCall || e.Usage.Total() > 0 || e.Cost > 0)
}

// Unpriced reports whether the step has a cost that is not known.
func (e *Entry) Unpriced() bool {
	return !e.Priced && (e.Kind == event.ModelCall || e.Usage.Total() > 0)
}
