package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// MaxListedTask is the most bytes that a summary keeps of a task, and of each other
// part of a run's story.
const MaxListedTask = 2000

// Active is the status of a run that has not ended.
const Active = "active"

// The verdicts on what has been read of a run.
const (
	Verified = "verified"
	Tampered = "tampered"
)

// Summary describes a run: one trace, or all the traces of one session of a coding
// agent. It has been checked against the store's signature. Its story is content, and
// goes when the run is erased. Its maps and slices may be shared, and must not be changed.
type Summary struct {
	// ID is the trace's id, or the session's.
	ID string `json:"id"`
	run.Figures
	run.Story
	// TaskBytes is the length of the task, of which Task may be only the start.
	TaskBytes int `json:"task_bytes,omitzero"`
	// Traces holds the head of each trace as it was read, oldest first.
	Traces []ledger.Head `json:"traces"`
	// Faults is empty unless an event failed its check. Then none of the rest can be
	// relied on.
	Faults []ledger.Fault `json:"faults,omitempty"`
	// FirstStart is the run's start as it was first read, if that has changed since. It
	// keeps the run's place in the lists, so that paging skips and repeats none.
	FirstStart time.Time `json:"first_start,omitzero"`
}

func newSummary(id string, traces []ledger.Head, figures run.Figures, story run.Story) Summary {
	id = strings.ToValidUTF8(id[:min(len(id), event.MaxName)], "")
	s := Summary{ID: id, Figures: figures, Story: story, TaskBytes: len(story.Task), Traces: slices.Clip(traces)}
	parts := []*string{
		&s.Task, &s.Answer, &s.Error, &s.Joins, &s.Session, &s.User, &s.Project, &s.Branch, &s.Release,
	}
	for _, part := range parts {
		*part = clip(*part)
	}
	return s
}

func clip(part string) string {
	return strings.Clone(text.Clip(strings.ToValidUTF8(part, "\uFFFD"), MaxListedTask))
}

// keepPlace gives s the place in the lists that an earlier summary of the run had.
func (s *Summary) keepPlace(earlier *Summary) {
	s.FirstStart = time.Time{}
	if start := earlier.listedAt(); !start.Equal(s.Started) {
		s.FirstStart = start
	}
}

func (s *Summary) listedAt() time.Time { return cmp.Or(s.FirstStart, s.Started) }

// number returns the number of the run's first trace.
func (s *Summary) number() int64 { return s.Traces[0].Number }

// Names returns what a search for words looks at beside the run's content.
func (s Summary) Names() []string {
	names := append(append(s.TraceIDs(), s.ID), s.agents()...)
	return slices.AppendSeq(slices.AppendSeq(names, maps.Keys(s.Tools)), maps.Keys(s.Models))
}

// Status returns the outcome, or [Active] if there is none yet.
func (s Summary) Status() string { return cmp.Or(string(s.Outcome), Active) }

// Duration returns how long the run took: until now, if it is active.
func (s Summary) Duration() time.Duration {
	if s.Outcome == "" {
		return max(time.Since(s.Started), 0)
	}
	return max(s.Ended.Sub(s.Started), 0)
}

// Elapsed returns how long the run took or, if it is active, how long until its last step.
func (s Summary) Elapsed() time.Duration { return max(cmp.Or(s.Ended, s.Latest).Sub(s.Started), 0) }

// TraceIDs returns the ids of the run's traces.
func (s Summary) TraceIDs() []string {
	ids := make([]string, len(s.Traces))
	for i, head := range s.Traces {
		ids[i] = head.ID
	}
	return ids
}

// Sealed counts the run's events.
func (s Summary) Sealed() int64 { return countEvents(s.Traces) }

func countEvents(traces []ledger.Head) (events int64) {
	for _, head := range traces {
		events += head.LastSeq
	}
	return events
}

// NamedSenders returns the run's senders, less the one who wrote with no token.
func (s Summary) NamedSenders() []string {
	return slices.DeleteFunc(slices.Clone(s.Senders), func(name string) bool { return name == "" })
}

// Integrity returns the verdict on what has been read of the run. It says
// nothing about the rest.
func (s Summary) Integrity() string {
	if len(s.Faults) > 0 {
		return Tampered
	}
	return Verified
}

// Err returns a [*ledger.TamperError] if the run has faults.
func (s Summary) Err() error {
	if len(s.Faults) > 0 {
		return ledger.Tampered(s.Faults...)
	}
	return nil
}

// Recorded returns when the run's last event was stored.
func (s Summary) Recorded() time.Time {
	return slices.MaxFunc(s.Traces, func(a, b ledger.Head) int { return a.Recorded.Compare(b.Recorded) }).Recorded
}

// Erased reports whether content of the run has been erased.
func (s Summary) Erased() bool {
	return slices.ContainsFunc(s.Traces, func(h ledger.Head) bool { return h.ErasureSeq != 0 })
}

// HasContent reports whether anything was recorded after the latest erasure.
func (s Summary) HasContent() bool {
	return slices.ContainsFunc(s.Traces, func(h ledger.Head) bool { return h.ErasureSeq != h.LastSeq })
}
