package comparison

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/verify"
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
}

// Save stores r. What quotes a run becomes an event of that run, and so is erased
// with it. The rest becomes a housekeeping trace with r's id.
func Save(ctx context.Context, st *catalog.Store, r *Result) error {
	summary := *r
	summary.Traces = slices.Clone(r.Traces)
	var drafts []event.Draft
	for i, t := range r.Traces {
		summary.Traces[i].Calls = nil
		s, err := st.Find(ctx, t.TraceID)
		if err != nil {
			return err
		}
		if !s.Erased() { // since it was read
			part, err := Draft(s.Traces[0].ID, partName, Part{r.Heading, t, r.Verdict})
			if err != nil {
				return err
			}
			part.Content.Text = text.Join(" ", r.ID, r.ChangeID, "("+t.Counts().String()+")")
			drafts = append(drafts, part)
		}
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
		record, err := st.Summary(traceID)
		if err != nil {
			yield(none, err)
			return
		}
		for _, head := range record.Traces {
			for e, err := range st.Records(head, 1) {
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

// Load returns the comparison with the given id, or with a start of it that no
// other id has.
func Load(ctx context.Context, st *catalog.Store, id string) (*Result, error) {
	s, err := st.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	for r, err := range Stored[*Result](st, s.ID, summaryName) {
		for i := 0; err == nil && i < len(r.Traces); i++ {
			var parts []Part
			parts, err = OfTrace(st, r.Traces[i].TraceID)
			if at := slices.IndexFunc(parts, func(p Part) bool { return p.ID == r.ID }); at >= 0 {
				r.Traces[i] = parts[at].Trace
			} else {
				r.Traces[i].Erased = true
			}
		}
		return r, err
	}
	return nil, fmt.Errorf("comparison %q %w", id, ledger.ErrNotFound)
}

// Site returns the call's place as Pramana's formats name it.
func (c Call) Site() (id string, ordinal int64) {
	return cmp.Or(c.EventID, "unrecorded"), int64(c.Number)
}

// Account returns the call's detail with its samples, for a format that has no
// place for those.
func (c Call) Account() string {
	if c.Control == "" {
		return c.Detail
	}
	return text.Join(" ", c.Detail, "("+c.Samples()+")")
}

// Sign writes r to w as a model_diff_comparison, signed with the store's key.
func Sign(w io.Writer, st *catalog.Store, r *Result) error {
	signed := verify.Comparison{
		ChangeID: r.ChangeID, Started: r.Started, Completed: r.Completed, ExcludeKeys: r.Ignore,
		Method: struct {
			ID      string  `json:"comparison_id"`
			Change  Change  `json:"change"`
			Verdict Verdict `json:"verdict"`
			Stopped string  `json:"stopped,omitzero"`
		}{r.ID, r.Change, r.Verdict, r.Stopped},
	}
	for _, t := range r.Traces {
		compared := verify.ComparedTrace{TraceID: t.TraceID}
		for _, c := range t.Calls {
			site, ordinal := c.Site()
			compared.Calls = append(compared.Calls, verify.ComparedCall{
				CallSiteID: site, Ordinal: ordinal, Classification: c.Class.Classification(), Consequent: c.Consequent,
				Label: c.Label, Detail: c.Account(), Model: c.Model, ControlVerdict: string(c.Control),
			})
		}
		signed.Traces = append(signed.Traces, compared)
	}
	for _, left := range r.Excluded {
		signed.Excluded = append(signed.Excluded, verify.ExcludedTrace(left))
	}
	_, err := st.SignComparison(w, signed)
	return err
}
