package index

import (
	"fmt"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
)

const StartAfresh = "keep the store's folder for inspection: run `traceforge-mcp audit`, then rename the folder, " +
	"and the next write starts a new store"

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

// Tamper returns a [*TamperError] for faults, with a hint on what to do.
func Tamper(faults ...Fault) error {
	return hint.With(&TamperError{faults}, StartAfresh)
}
