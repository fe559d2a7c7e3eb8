package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// ErrBadReview is returned for a review that lacks a verdict, a person or a reason.
var ErrBadReview = errors.New("a review needs")

// Verdicts returns what a reviewer can rule.
func Verdicts() []event.Status {
	return []event.Status{event.Approved, event.Rejected, event.Overridden, event.Stopped}
}

// WriteReview records a person's ruling. In d, TraceID names the run as for
// [catalog.Store.Find], and Target is the [Run.StepID] of the step that is ruled on, if any.
// Status is the verdict, and the content has the Person and the reason as its Text.
//
// A run that fails a check gives a [*ledger.TamperError]: the ruling would be on
// something other than what happened.
func WriteReview(ctx context.Context, st *catalog.Store, d event.Draft) (ledger.Receipt, error) {
	who := caller.Of(ctx)
	if !who.May(caller.Review) {
		return ledger.Receipt{}, fmt.Errorf("a token with the role %q may not %s", who.Role, caller.Review)
	}
	d.Kind, d.Sender, d.Strict = event.Review, who.Name, true
	d.Status = event.Status(strings.ToLower(strings.TrimSpace(string(d.Status))))
	step := parseStepID(d.Target)
	d.Target, d.CallID = step.event, step.part
	d.Content.Person = cmp.Or(strings.TrimSpace(d.Content.Person), who.Name)
	switch {
	case !slices.Contains(Verdicts(), d.Status):
		return ledger.Receipt{}, fmt.Errorf("%w a verdict: approved, rejected, overridden or stopped", ErrBadReview)
	case d.Content.Person == "":
		return ledger.Receipt{}, fmt.Errorf("%w the name of its reviewer", ErrBadReview)
	case strings.TrimSpace(d.Content.Text) == "":
		return ledger.Receipt{}, fmt.Errorf("%w a reason", ErrBadReview)
	case who.Name != "" && d.Content.Person != who.Name: // a token cannot speak as another
		d.Content.Person = fmt.Sprintf("%s (for %s)", who.Name, d.Content.Person)
	}

	s, err := st.Find(ctx, d.TraceID)
	if err != nil {
		return ledger.Receipt{}, err
	}
	if d.TraceID, err = traceToReview(st, &s, d.Target); err != nil {
		return ledger.Receipt{}, err
	}
	if err := checkPart(ctx, st, s, step); err != nil {
		return ledger.Receipt{}, err
	}
	for stored, err := range st.EventsOf(s.Traces, 1) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return ledger.Receipt{}, err
		}
		if len(stored.Faults) > 0 {
			return ledger.Receipt{}, ledger.Tampered(stored.Faults...)
		}
	}
	return st.Append(d)
}

// checkPart returns an error if id has a part that names no step of the run.
func checkPart(ctx context.Context, st *catalog.Store, s catalog.Summary, id stepID) error {
	if id.part == "" {
		return nil
	}
	r, err := readPart(ctx, st, s, 0, 1)
	if err != nil {
		return err
	}
	index := indexSteps(r.all, func(eventID string) bool { return eventID == id.event })
	if id.event == "" || index.find(id, r.all) == nil {
		return cmp.Or(r.Err(), fmt.Errorf("step %q %w", id, ledger.ErrNotFound))
	}
	return nil
}

// traceToReview returns the id of the trace that takes a review. A session has several,
// and a review goes in the same one as its event.
func traceToReview(st *catalog.Store, s *catalog.Summary, target string) (string, error) {
	if target == "" {
		return s.Traces[ownTrace(s)].ID, nil
	}
	trace, _, err := st.FindEvent(target)
	if err == nil && !slices.Contains(s.TraceIDs(), trace.ID) {
		err = ledger.EventNotFound(target)
	}
	return trace.ID, err
}
