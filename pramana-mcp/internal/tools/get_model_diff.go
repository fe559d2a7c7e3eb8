package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/api"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/comparison"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/fit"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/search"
)

// maxFinding is the size past which a finding is shortened, in bytes.
const maxFinding = 8000

const readingThis = "Read root_findings first: consequent_findings follow from them and are not separate changes. " +
	"A root's control_verdict says what a rerun of the old model did there: confirmed (it held steady, or " +
	"failed too), noise (it also departed, on another model), reproduced (it also departed), flaky (the error " +
	"did not recur), inconclusive or not_run. standing_findings counts behavioural and halted roots that are " +
	"not noise; errors are in errored_roots. This says what changed, not whether that is good."

var getModelDiffTool = newTool("get_model_diff", "See what changed",
	"Show what changed in one comparison (diff_id) or in a whole change (change_id): counts, then root "+
		"findings with their control verdicts, then the consequent, cosmetic and other findings, kept apart. "+
		"It reports what changed, never whether that is good.",
	mcp.WithString("diff_id", mcp.Description("One comparison's id, from list_model_diffs. Give this or change_id.")),
	mcp.WithString("change_id", mcp.Description("A change's id, to cover all its comparisons but the controls.")),
	mcp.WithString("trace_id", mcp.Description("Look in this trace only. Faster, and it reaches a trace of any age.")),
	withSearchArgs("comparisons made", "The baselines are opened too. Unused with trace_id."),
)

type getModelDiffArgs struct {
	searchArgs
	DiffID   string `json:"diff_id"`
	ChangeID string `json:"change_id"`
	TraceID  string `json:"trace_id"`
}

// diffPosition counts what earlier pages gave: first findings, then the bytes of
// those that were shortened.
type diffPosition struct {
	Findings uint32 `json:"f"`
	Bytes    uint32 `json:"b,omitzero"`
	TraceID  string `json:"t,omitempty"` // where diff_id was found
	Edition  uint32 `json:"e"`           // a checksum of the runs that were counted
}

type getModelDiffReply struct {
	DiffID       string  `json:"diff_id,omitempty"`
	TraceID      string  `json:"trace_id,omitempty"`
	ChangeID     *string `json:"change_id"`
	IsControlRun bool    `json:"is_control_run"`
	*changeScope
	counts
	Roots         []jsontext.Value `json:"root_findings"`
	Consequent    []jsontext.Value `json:"consequent_findings"`
	Cosmetic      []jsontext.Value `json:"cosmetic_findings"`
	Other         []jsontext.Value `json:"other_findings"`
	Part          *fit.Part        `json:"part,omitzero"`
	ControlDiffID string           `json:"control_diff_id,omitempty"`
	ReadingThis   string           `json:"reading_this"`
	footer
}

type finding struct {
	TraceID        string             `json:"trace_id,omitempty"`
	DiffID         string             `json:"diff_id,omitempty"`
	AgentID        string             `json:"agent_id,omitempty"`
	CallSiteID     string             `json:"call_site_id,omitempty"`
	Ordinal        api.Int            `json:"call_site_ordinal"`
	Classification string             `json:"classification,omitempty"`
	Bucket         comparison.Bucket  `json:"bucket"`
	Label          string             `json:"label,omitempty"`
	Detail         string             `json:"detail,omitempty"`
	Model          string             `json:"model,omitempty"`
	ControlVerdict comparison.Verdict `json:"control_verdict,omitempty"`
}

// section returns the index of the finding's list in a reply.
func (f finding) section() int {
	switch {
	case f.Bucket.IsRoot():
		return 0
	case f.Bucket == comparison.Consequent:
		return 1
	case f.Bucket == comparison.Cosmetic:
		return 2
	}
	return 3
}

func getModelDiff(ctx context.Context, c *call, args getModelDiffArgs) (any, error) {
	if args.DiffID == "" && args.ChangeID == "" {
		return nil, errors.New("give diff_id for one comparison, or change_id for a whole change; list_model_diffs gives both")
	}
	at, err := positionOf[diffPosition](c)
	if err != nil {
		return nil, err
	}
	query := search.ComparisonQuery{
		ID: args.DiffID, ChangeID: args.ChangeID, TraceID: cmp.Or(args.TraceID, at.TraceID), Progress: c.progress,
	}
	if query.Created, query.MaxOpen, err = args.read(c); err != nil {
		return nil, err
	}
	diffs, err := fetchOnce(c, func() ([]comparison.Comparison, []string, error) { return findDiffs(ctx, c.api, query) })
	if err != nil {
		return nil, err
	}
	edition := editionOf(diffs)
	if c.position != nil && edition != at.Edition {
		return nil, errors.New("the comparisons that can be read have changed since that cursor was made; " +
			"leave cursor out to start again")
	}

	var reply *getModelDiffReply
	if args.DiffID != "" {
		reply = describeDiff(c, diffs[0])
	} else {
		reply = describeChange(c, comparison.Change{ID: args.ChangeID, Comparisons: diffs})
	}
	at.Edition, at.TraceID = edition, reply.TraceID
	reply.fill(c, findingsOf(diffs, args.DiffID == ""), at)
	return reply, nil
}

// findDiffs returns the one comparison asked for, or those of the change.
func findDiffs(ctx context.Context, client *api.Client, query search.ComparisonQuery) (diffs []comparison.Comparison, notes []string, err error) {
	diffs, notes, err = search.Comparisons(ctx, client, query)
	if query.TraceID != "" && errors.Is(err, api.ErrNotFound) {
		err = unknownTrace(query.TraceID)
	}
	if err != nil {
		return nil, nil, err
	}

	sought := "comparison"
	if query.ID == "" {
		diffs = slices.DeleteFunc(diffs, func(diff comparison.Comparison) bool { return diff.IsControl })
	} else {
		diffs, sought = diffs[:min(1, len(diffs))], fmt.Sprintf("comparison %q", query.ID)
	}
	if query.ChangeID != "" {
		sought += fmt.Sprintf(" of the change %q", query.ChangeID)
	}
	if len(diffs) == 0 {
		return nil, nil, fmt.Errorf("found no %s; list_model_diffs gives the ids. %s", sought, strings.Join(notes, " "))
	}
	return diffs, notes, nil
}

func editionOf(diffs []comparison.Comparison) uint32 {
	sum := crc32.NewIEEE()
	for _, diff := range diffs {
		fmt.Fprintln(sum, diff.ID, len(diff.Findings))
	}
	return sum.Sum32()
}

func describeDiff(c *call, diff comparison.Comparison) *getModelDiffReply {
	reply := &getModelDiffReply{
		DiffID:        diff.ID,
		TraceID:       diff.TraceID,
		IsControlRun:  diff.IsControl,
		counts:        countsOf(diff.Tally),
		ControlDiffID: diff.ControlID,
		ReadingThis:   readingThis,
	}
	if diff.ChangeID != "" {
		reply.ChangeID = &diff.ChangeID
	}
	if diff.IsControl {
		reply.StandingFindings = nil
		c.notef("This is a control, a rerun of the old model, so its roots have no verdicts. It checks %s.",
			cmp.Or(diff.ControlOf, "another comparison"))
	}
	return reply
}

func describeChange(c *call, change comparison.Change) *getModelDiffReply {
	scope := scopeOf(change)
	if scope.Traces < scope.Comparisons {
		c.notef("Some traces were compared more than once under this change id, and every comparison is counted. " +
			"To see one batch, give since or until.")
	}
	return &getModelDiffReply{ChangeID: &change.ID, changeScope: scope, counts: countsOf(change.Tally()), ReadingThis: readingThis}
}

// findingsOf returns every finding, in the order of a reply's lists.
func findingsOf(diffs []comparison.Comparison, nameTraces bool) []finding {
	var all []finding
	for _, diff := range diffs {
		for _, f := range diff.Findings {
			next := finding{
				AgentID: f.AgentID, CallSiteID: f.ID, Ordinal: f.Ordinal, Classification: f.Classification,
				Bucket: f.Bucket, Label: f.Label, Detail: f.Detail, Model: f.Model, ControlVerdict: f.Verdict,
			}
			if nameTraces {
				next.TraceID, next.DiffID = diff.TraceID, diff.ID
			}
			all = append(all, next)
		}
	}
	slices.SortStableFunc(all, func(a, b finding) int { return cmp.Compare(a.section(), b.section()) })
	return all
}

// fill adds the findings that fit. Once all have been listed, later pages give
// the whole text of those that had to be shortened.
func (r *getModelDiffReply) fill(c *call, findings []finding, at diffPosition) {
	long := slices.DeleteFunc(slices.Clone(findings), func(f finding) bool { return len(fit.JSON(f)) <= maxFinding })
	rest := from(findings, at.Findings)
	page := c.page(r)
	more := len(long) > 0

	if len(rest) == 0 && more {
		c.notef("Every finding has been listed. Join the text of each part, in order, to get a JSON array " +
			"of the shortened ones in full.")
		r.Part = new(page.Part(fit.JSON(long), int(at.Bytes)))
		at.Bytes, more = uint32(r.Part.End()), r.Part.End() < r.Part.TotalBytes
	} else {
		rows := fit.Take(page, rest, fit.MaxReply, bounded[finding](maxFinding))
		lists := [...]*[]jsontext.Value{&r.Roots, &r.Consequent, &r.Cosmetic, &r.Other}
		for i, row := range rows {
			list := lists[rest[i].section()]
			*list = append(*list, row)
		}
		if len(rows) < len(findings) {
			c.notef("This reply has findings %d to %d of %d, roots first. The counts cover them all.",
				at.Findings+1, int(at.Findings)+len(rows), len(findings))
		}
		if more {
			c.notef(`Long findings (%d) are cut where "…" shows. They come in full after the last finding.`, len(long))
		}
		at.Findings, more = at.Findings+uint32(len(rows)), more || len(rows) < len(rest)
	}

	r.footer = c.last()
	if more {
		r.footer = c.more(at)
	}
}
