package comparison

import (
	"cmp"
	"io"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/verify"
)

// Site returns the call's place as Pramana's formats name it.
func (c Call) Site() (id string, ordinal int64) {
	return cmp.Or(c.EventID, "unrecorded"), int64(c.Number)
}

// Account returns the call's detail with its samples and the judge's reason, for a
// format that has no place for those.
func (c Call) Account() string {
	account := c.Detail
	if c.Control != "" {
		account = text.Join(" ", account, "("+c.Samples()+")")
	}
	return text.Join("; the judge: ", account, c.Why)
}

// method is what a signed result says beyond Pramana's format.
type method struct {
	ID       string   `json:"comparison_id"`
	Change   Change   `json:"change"`
	Judge    string   `json:"judge"`
	Verdict  Verdict  `json:"verdict"`
	Headline string   `json:"headline"`
	Stopped  string   `json:"stopped,omitzero"`
	NotAsked int      `json:"not_asked,omitzero"`
	Volatile []string `json:"volatile,omitempty"`
	Adapted  []string `json:"adapted,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	// Calls holds each that is not simply unchanged, with its whole answers.
	Calls []signedCall `json:"calls"`
}

type signedCall struct {
	TraceID string `json:"trace_id"`
	Call
}

// Sign writes r to w as a model_diff_comparison, signed with the store's key. A stored
// result always gives the same bytes, until one of its runs is erased. That run is then
// among those left out, and the verdict is still the one that was reached.
func Sign(w io.Writer, st *catalog.Store, r *Result) error {
	how := &method{
		ID: r.ID, Change: r.Change, Judge: cmp.Or(r.Judge, NoJudge),
		Verdict: r.Verdict, Headline: r.Headline(), Stopped: r.Stopped,
		NotAsked: r.NotAsked, Volatile: r.Volatile, Adapted: r.Adapted, Notes: r.Notes,
	}
	signed := verify.Comparison{
		ChangeID: r.ChangeID, Started: r.Started, Completed: r.Completed, ExcludeKeys: r.Ignore, Method: how,
	}
	for _, t := range r.Traces {
		if t.Erased {
			const reason = "it was compared, and has been erased since"
			signed.Excluded = append(signed.Excluded, verify.ExcludedTrace{TraceID: t.TraceID, Reason: reason})
			continue
		}
		compared := verify.ComparedTrace{TraceID: t.TraceID}
		for _, c := range t.Calls {
			site, ordinal := c.Site()
			compared.Calls = append(compared.Calls, verify.ComparedCall{
				CallSiteID: site, Ordinal: ordinal, Classification: c.Class.Classification(), Consequent: c.Consequent,
				Label: c.Label, Detail: c.Account(), Model: c.Model, ControlVerdict: string(c.Control),
			})
			if c.Class != Unchanged || c.Asked != "" {
				how.Calls = append(how.Calls, signedCall{t.TraceID, c})
			}
		}
		signed.Traces = append(signed.Traces, compared)
	}
	for _, left := range r.Excluded {
		signed.Excluded = append(signed.Excluded, verify.ExcludedTrace(left))
	}
	_, err := st.SignComparison(w, signed)
	return err
}
