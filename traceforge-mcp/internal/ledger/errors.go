package ledger

import (
	"errors"
	"fmt"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/file"
)

var (
	// ErrNotFound is returned for a trace, span or event that is not there.
	ErrNotFound = errors.New("not found")
	// ErrBusy is returned when the lock was not to be had in [LockTimeout].
	// Nothing was written, and a retry may succeed.
	ErrBusy = file.ErrBusy
	// ErrHeader is returned when one of the file's two header pages is damaged.
	// Nothing is read or written until [Ledger.Salvage] has mended that.
	ErrHeader = file.ErrHeader

	errNoStore = file.ErrNone
)

const startAfresh = "keep the store's folder for inspection: run `traceforge-mcp audit`, then rename the folder, " +
	"and the next write starts a new store"

func notFound(kind, id string) error {
	return fmt.Errorf("%s %q %w", kind, id, ErrNotFound)
}

// TraceNotFound is the error for a trace that is absent, or hidden from the caller.
func TraceNotFound(id string) error {
	return hint.With(notFound("Trace", id), "search_traces, or `traceforge-mcp list`, gives the ids of recorded traces")
}

// EventNotFound is the same for an event.
func EventNotFound(id string) error {
	return hint.With(notFound("Event", id), "get_trace gives the ids of a trace's events")
}

func damaged(path string, cause any) error { return file.Damaged(path, cause) }

// Fault is one way in which the store differs from what was signed.
type Fault struct {
	TraceID string `json:"trace_id,omitempty"`
	Seq     int64  `json:"seq,omitempty"`
	EventID string `json:"event_id,omitempty"`
	Problem string `json:"problem"`
}

// String names the place, as far as it is known, and the problem.
func (f Fault) String() string {
	var b strings.Builder
	if f.TraceID != "" {
		fmt.Fprintf(&b, "trace %q: ", f.TraceID)
	}
	switch {
	case f.EventID != "":
		fmt.Fprintf(&b, "event %d (%q): ", f.Seq, f.EventID)
	case f.Seq != 0:
		fmt.Fprintf(&b, "event %d: ", f.Seq)
	}
	return b.String() + f.Problem
}

// TamperError reports that a check was made, and failed. An error of any
// other type says nothing about the store's integrity.
type TamperError struct {
	Faults []Fault // at least one
}

func (e *TamperError) Error() string {
	text := "the store has been tampered with: " + e.Faults[0].String()
	if more := len(e.Faults) - 1; more > 0 {
		text += fmt.Sprintf(" (and %d more)", more)
	}
	return text
}

// Tampered returns a [*TamperError] for faults, with a hint on what to do.
func Tampered(faults ...Fault) error {
	return hint.With(&TamperError{faults}, startAfresh)
}
