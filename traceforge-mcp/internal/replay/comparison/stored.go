package comparison

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// Agent is the agent of the housekeeping trace that each comparison has.
const Agent = "model-diff"

// The names of the events that hold a comparison.
const (
	partName    = "comparison"
	summaryName = "comparison summary"
)

// Part is what one run holds of a comparison.
type Part struct {
	Heading
	Trace
	// Verdict is that of the whole batch.
	Verdict Verdict `json:"verdict"`
	// Share is the run's share of what the user typed. See [typed].
	Share string `json:"share,omitzero"`
}

// Save stores r. What quotes a run becomes an event of that run, and so is erased
// with it. The rest becomes a housekeeping trace with r's id.
func Save(ctx context.Context, st *catalog.Store, r *Result) error {
	summary := *r
	summary.Traces, summary.Volatile = nil, nil
	shares := summary.takeTyped().split(len(r.Traces))
	var drafts []event.Draft
	for i, t := range r.Traces {
		summary.Traces = append(summary.Traces, Trace{TraceID: t.TraceID})
		s, err := st.Find(ctx, t.TraceID)
		if err != nil {
			return err
		}
		if s.Erased() { // since it was read
			continue
		}
		part, err := Draft(s.Traces[0].ID, partName, Part{summary.Heading, t, r.Verdict, shares[i]})
		if err != nil {
			return err
		}
		part.Content.Text = text.Join(" ", r.ID, r.ChangeID, "("+t.Counts().String()+")")
		drafts = append(drafts, part)
	}
	own, err := Draft(r.ID, summaryName, summary)
	if err != nil {
		return err
	}
	own.Agent, own.Root, own.Outcome, own.Content.Text = Agent, true, event.Ended, r.Headline()
	var failure error
	for _, pending := range st.Enqueue(append(drafts, own)...) {
		_, err := pending.Wait()
		failure = cmp.Or(failure, err)
	}
	return failure
}

// Draft returns a comparison's event that holds v under a name.
func Draft(traceID, name string, v any) (event.Draft, error) {
	encoded, err := json.Marshal(v, rawjson.Lenient)
	return event.Draft{
		Event:   event.Event{TraceID: traceID, Kind: event.Comparison, Channel: event.CLI},
		Content: event.Content{Name: name, Output: string(encoded)},
	}, err
}

// Stored yields, oldest first, what the events of a run hold under a name. Any
// event that fails its check gives a [*ledger.TamperError].
func Stored[T any](st *catalog.Store, traceID, name string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		summary, err := st.Summary(traceID)
		if err != nil {
			yield(none, err)
			return
		}
		for _, head := range summary.Traces {
			for e, err := range st.TraceEvents(head, 1) {
				var v T
				switch {
				case err != nil:
				case len(e.Faults) > 0:
					err = ledger.Tampered(e.Faults...)
				case e.Kind != event.Comparison || e.Content.Name != name:
					continue
				default:
					err = json.Unmarshal([]byte(e.Content.Output), &v, rawjson.Lenient)
				}
				if !yield(v, err) || err != nil {
					return
				}
			}
		}
	}
}

// OfTrace returns the comparisons of the run with the given id, newest first.
// The caller has found that run, and so may read it.
func OfTrace(st *catalog.Store, traceID string) (parts []Part, err error) {
	for part, err := range Stored[Part](st, traceID, partName) {
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	slices.Reverse(parts)
	return parts, nil
}

// List yields the stored comparisons, newest first, without their Calls.
func List(ctx context.Context, st *catalog.Store) iter.Seq2[*Result, error] {
	return func(yield func(*Result, error) bool) {
		var filter catalog.Filter
		filter.Agent, filter.All = Agent, true
		for s, err := range st.Summaries(ctx, filter) {
			if err != nil {
				yield(nil, err)
				return
			}
			for r, err := range Stored[*Result](st, s.ID, summaryName) {
				if !yield(r, err) || err != nil {
					return
				}
			}
		}
	}
}

// OfRun returns the headings of a run's comparisons, newest first. Unlike [OfTrace] it
// reads none of the run.
func OfRun(ctx context.Context, st *catalog.Store, id string) (headings []Heading, err error) {
	for r, err := range List(ctx, st) {
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(r.Traces, func(t Trace) bool { return t.TraceID == id }) {
			headings = append(headings, r.Heading)
		}
	}
	return headings, nil
}

// Load returns the comparison with the given id, or with a start of it that no
// other id has.
func Load(ctx context.Context, st *catalog.Store, id string) (*Result, error) {
	s, err := st.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	for r, err := range Stored[*Result](st, s.ID, summaryName) {
		if err != nil {
			return nil, err
		}
		return r, r.gatherParts(st)
	}
	return nil, fmt.Errorf("comparison %q %w", id, ledger.ErrNotFound)
}

// IsID reports whether id names a comparison.
func IsID(ctx context.Context, st *catalog.Store, id string) bool {
	s, err := st.Find(ctx, id)
	return err == nil && s.Housekeeping && s.Agent == Agent
}

// gatherParts adds to a summary what its runs hold.
func (r *Result) gatherParts(st *catalog.Store) error {
	shares := make([]string, len(r.Traces))
	for i, t := range r.Traces {
		parts, err := OfTrace(st, t.TraceID)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(parts, func(p Part) bool { return p.ID == r.ID })
		if at < 0 {
			r.Traces[i] = Trace{TraceID: t.TraceID, Erased: true}
			continue
		}
		r.Traces[i], shares[i] = parts[at].Trace, parts[at].Share
	}
	if r.Erased() > 0 {
		r.takeTyped() // which version 0.1.0 kept in the summary
	} else {
		r.putTyped(shares)
	}
	r.GatherVolatile()
	return nil
}
