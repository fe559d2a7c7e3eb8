package tools

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/comparison"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/fit"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/search"
)

// maxChanges is the share of one reply that changes may take, in bytes.
const maxChanges = 10_000

var listModelDiffsTool = newTool("list_model_diffs", "List model comparisons",
	"List comparisons, newest first. A comparison reruns one recorded trace with another model, prompt or "+
		"code. changes sums up each change id, without controls. Pramana has no list for the whole account, "+
		"so this opens the newest traces and the baselines; notes says how far it went.",
	mcp.WithString("change_id", mcp.Description("Only the comparisons of this change.")),
	withSearchArgs("comparisons made", "The baselines are opened too."),
	withLimit,
)

type listModelDiffsArgs struct {
	searchArgs
	ChangeID string `json:"change_id"`
	Limit    int    `json:"limit"`
}

// diffListPosition holds the last comparison, and the number of changes, that
// earlier pages gave.
type diffListPosition struct {
	After   *search.Position `json:"after"`
	Changes uint32           `json:"changes"`
}

type listModelDiffsReply struct {
	ModelDiffs   []jsontext.Value `json:"model_diffs"`
	Count        int              `json:"count"`
	Total        int              `json:"total"`
	Changes      []jsontext.Value `json:"changes"`
	TotalChanges int              `json:"total_changes"`
	footer
}

// counts is how replies show a [comparison.Tally].
type counts struct {
	CallSitesCompared int                       `json:"call_sites_compared"`
	BucketCounts      map[comparison.Bucket]int `json:"bucket_counts"`
	RootCount         int                       `json:"root_count"`
	StandingFindings  *int                      `json:"standing_findings,omitzero"` // nil for a control
	ErroredRoots      int                       `json:"errored_roots"`
}

func countsOf(tally comparison.Tally) counts {
	return counts{tally.CallSites, tally.Buckets, tally.Roots(), &tally.Standing, tally.Buckets[comparison.Errored]}
}

func listModelDiffs(ctx context.Context, c *call, args listModelDiffsArgs) (any, error) {
	at, err := positionOf[diffListPosition](c)
	if err != nil {
		return nil, err
	}
	limit := c.clamp("limit", args.Limit, defaultLimit, maxLimit)
	query := search.ComparisonQuery{ChangeID: args.ChangeID, Progress: c.progress}
	if query.Created, query.MaxOpen, err = args.read(c); err != nil {
		return nil, err
	}
	found, err := fetchOnce(c, func() ([]comparison.Comparison, []string, error) {
		return search.Comparisons(ctx, c.api, query)
	})
	if err != nil {
		return nil, err
	}

	changes := comparison.Changes(found)
	reply := listModelDiffsReply{Total: len(found), TotalChanges: len(changes)}
	diffs := slices.DeleteFunc(slices.Clone(found), func(diff comparison.Comparison) bool {
		return at.After != nil && search.PositionOfComparison(diff).Compare(*at.After) <= 0
	})
	if at.Changes > 0 {
		c.notef("changes leaves out the %d that earlier replies gave.", at.Changes)
	}
	page := c.page(reply)
	reply.Changes = fit.Take(page, from(changes, at.Changes), maxChanges, changeRow)
	reply.ModelDiffs = fit.Take(page, diffs[:min(limit, len(diffs))], fit.MaxReply, diffRow)
	reply.Count = len(reply.ModelDiffs)

	at.Changes += uint32(len(reply.Changes))
	if reply.Count > 0 {
		at.After = new(search.PositionOfComparison(diffs[reply.Count-1]))
	}
	reply.footer = c.last()
	if reply.Count < len(diffs) || int(at.Changes) < len(changes) {
		reply.footer = c.more(at)
	}
	return reply, nil
}

func diffRow(diff comparison.Comparison) jsontext.Value {
	return fit.Within(struct {
		DiffID            string `json:"diff_id"`
		TraceID           string `json:"trace_id"`
		CreatedAt         string `json:"created_at,omitempty"`
		ChangeID          string `json:"change_id,omitempty"`
		ComparedModel     string `json:"compared_model,omitempty"`
		IsControl         bool   `json:"is_control"`
		ControlOf         string `json:"control_of_diff_id,omitempty"`
		CallSitesCompared int    `json:"call_sites_compared"`
	}{
		diff.ID, diff.TraceID, diff.CreatedAt, diff.ChangeID, diff.ComparedModel,
		diff.IsControl, diff.ControlOf, diff.Tally.CallSites,
	}, maxRow)
}

// changeScope says what a change covers.
type changeScope struct {
	Comparisons    int      `json:"comparisons"`
	Traces         int      `json:"traces"`
	ComparedModels []string `json:"compared_models"`
	FirstCreatedAt string   `json:"first_created_at"`
	LastCreatedAt  string   `json:"last_created_at"`
}

func scopeOf(change comparison.Change) *changeScope {
	newest, oldest := change.Comparisons[0], change.Comparisons[len(change.Comparisons)-1]
	return &changeScope{len(change.Comparisons), change.Traces(), change.Models(), oldest.CreatedAt, newest.CreatedAt}
}

func changeRow(change comparison.Change) jsontext.Value {
	return fit.Within(struct {
		ChangeID string `json:"change_id"`
		*changeScope
		counts
	}{change.ID, scopeOf(change), countsOf(change.Tally())}, maxRow)
}
