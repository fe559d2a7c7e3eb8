package verify

import (
	"slices"
	"strings"
	"time"
)

// A Selection says which runs a folder must hold: each trace that has an event
// which fits every field that is set. It goes by what the event seals, and
// never by what a program makes of its content.
type Selection struct {
	Agent  string `json:"agent,omitzero"`  // the event's agent_id
	Sender string `json:"sender,omitzero"` // its attrs.sender
	// Since and Until bound the time at which it occurred: Since ≤ time < Until.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// oversightKinds are the events that are about a run and no part of it. They
// select nothing: a run of October is not November's for being reviewed then.
var oversightKinds = []string{"REVIEW", "ERASURE", "COMPARISON"}

// Spans reports whether t lies in the period.
func (s Selection) Spans(t time.Time) bool {
	return !t.Before(s.Since) && (s.Until.IsZero() || t.Before(s.Until))
}

// rulesOut reports whether an event's time or kind is enough to show that it
// does not fit, so that the rest of it may stay hidden.
func (s Selection) rulesOut(e *entry) bool {
	return !s.Spans(e.time) || slices.Contains(oversightKinds, e.kind)
}

// fits reports whether an event that is shown whole selects its trace.
func (s Selection) fits(e *entry) bool {
	return !s.rulesOut(e) && (s.Agent == "" || s.Agent == e.agent) && (s.Sender == "" || s.Sender == e.sender)
}

// late reports whether an event occurred in the period, and was recorded after it.
func (s Selection) late(e *entry) bool {
	return !s.rulesOut(e) && !s.Until.IsZero() && !e.recorded.Before(s.Until)
}

// String describes s in words that are safe to print.
func (s Selection) String() string {
	words := []string{"every run"}
	if s.Agent != "" {
		words = append(words, "of the agent", quoteIfOdd(s.Agent))
	}
	if s.Sender != "" {
		words = append(words, "from the sender", quoteIfOdd(s.Sender))
	}
	if !s.Since.IsZero() {
		words = append(words, "since", formatTime(s.Since))
	}
	if !s.Until.IsZero() {
		words = append(words, "until", formatTime(s.Until))
	}
	return strings.Join(words, " ")
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
