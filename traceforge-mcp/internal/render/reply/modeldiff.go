package reply

import (
	"fmt"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
)

// findingsOnAPage is how many calls of a comparison one reply describes.
const findingsOnAPage = 8

type modelDiffJSON struct {
	ID          string            `json:"diff_id"`
	ChangeID    string            `json:"change_id,omitzero"`
	Change      string            `json:"change"`
	CompletedAt string            `json:"completed_at"`
	Verdict     string            `json:"verdict"`
	Headline    string            `json:"headline"`
	Counts      string            `json:"calls"`
	Traces      int               `json:"traces"`
	Excluded    int               `json:"traces_left_out,omitzero"`
	Erased      int               `json:"traces_erased_since,omitzero"`
	Cost        *comparison.Shift `json:"cost_usd,omitzero"`
	Latency     *comparison.Shift `json:"median_latency_ms,omitzero"`
	Caveats     []string          `json:"caveats,omitempty"`
	Findings    []findingJSON     `json:"findings"`
	Earlier     []string          `json:"earlier_diff_ids,omitempty"`
	pagingJSON
}

type findingJSON struct {
	TraceID    string           `json:"trace_id"`
	EventID    string           `json:"event_id,omitzero"`
	Class      comparison.Class `json:"class"`
	Consequent bool             `json:"follows_an_earlier_finding,omitzero"`
	Label      string           `json:"label,omitzero"`
	Detail     string           `json:"detail,omitzero"`
}

// findingsOf returns each call that is neither unchanged nor only reworded: the roots,
// then what follows them, then what could not be judged or told from noise.
func findingsOf(r *comparison.Result) []findingJSON {
	const maxDetail = 600
	var roots, following, others []findingJSON
	for _, trace := range r.Traces {
		for _, c := range trace.Calls {
			f := findingJSON{
				trace.TraceID, c.EventID, c.Class, c.Consequent,
				text.Shorten(c.Label, maxCell), text.Shorten(c.Account(), maxDetail),
			}
			switch {
			case c.Consequent:
				following = append(following, f)
			case c.Class.Stands():
				roots = append(roots, f)
			case c.Class != comparison.Unchanged && c.Class != comparison.Cosmetic:
				others = append(others, f)
			}
		}
	}
	return slices.Concat(roots, following, others)
}

// ModelDiff returns a stored comparison, with its findings from a cursor on, and the ids
// of some that came before it.
func ModelDiff(r *comparison.Result, earlier []string, cursor string) (Reply, error) {
	findings := findingsOf(r)
	first, err := readCursor(cursor, r.ID, int64(len(findings)))
	if err != nil {
		return Reply{}, err
	}
	c, rest := &clipper{limit: 1000}, findings[first:]
	shape := modelDiffJSON{
		ID: r.ID, ChangeID: c.text("", r.ChangeID), Change: c.text("", compact(r.Change)), CompletedAt: timestamp(r.Completed),
		Verdict: string(r.Verdict), Headline: c.text("", r.Headline()), Counts: r.Counts.String(),
		Traces: len(r.Traces), Excluded: len(r.Excluded), Erased: r.Erased(),
		Cost: r.CostUSD, Latency: r.LatencyMS, Earlier: earlier,
	}
	for _, note := range r.Notes {
		shape.Caveats = append(shape.Caveats, c.text("", note))
	}
	encoded, _ := fit(min(len(rest), findingsOnAPage), func(n int) string {
		shape.Findings, shape.pagingJSON = rest[:n], pagingJSON{}
		if n < len(rest) {
			shape.NextCursor = newCursor(r.ID, first+int64(n))
			shape.Note = fmt.Sprintf("%d more findings follow: call again with next_cursor as cursor.", len(rest)-n)
		}
		return byLines(shape)
	})
	return Reply{JSON: encoded}, nil
}
