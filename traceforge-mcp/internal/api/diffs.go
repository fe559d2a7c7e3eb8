package api

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
)

// diffRun is Pramana's record of comparing one trace with a rerun of it.
type diffRun struct {
	ID            string    `json:"run_id"`
	Created       time.Time `json:"created_at"`
	ChangeID      string    `json:"change_id"`
	ComparedModel string    `json:"compared_model"`
	IsControl     bool      `json:"is_control"`
	ControlOf     string    `json:"control_of_run_id"`
	ExcludeKeys   string    `json:"exclude_keys"`
	Results       []diffRow `json:"results"`
}

// diffRow is what a run found at one call.
type diffRow struct {
	AgentID        string `json:"agent_id"`
	CallSiteID     string `json:"call_site_id"`
	Ordinal        int64  `json:"call_site_ordinal"`
	Classification string `json:"classification"`
	Label          string `json:"label"`
	Detail         string `json:"detail"`
	Model          string `json:"model"`
	IsConsequent   bool   `json:"is_consequent"`
	Superseded     bool   `json:"superseded"`
	Reached        bool   `json:"reached"`
	RecordedOutput any    `json:"recorded_output"`
	NewOutput      any    `json:"new_output"`
}

func (s server) modelDiffs(r *http.Request) (any, error) {
	id, err := s.find(r)
	if err != nil {
		return nil, err
	}
	parts, err := comparison.OfTrace(s.store, id)
	runs := []diffRun{}
	for _, part := range parts {
		runs = append(runs, runsOf(part)...)
	}
	wanted := r.FormValue("run_id")
	return slices.DeleteFunc(runs, func(run diffRun) bool { return wanted != "" && run.ID != wanted }), err
}

// runsOf returns one trace's part of a comparison as Pramana keeps it: a run and,
// before it, a control if the old set-up was asked again.
func runsOf(part comparison.Part) []diffRun {
	// Pramana's id is for one trace, and only the change's id ties a batch together.
	trace := sha256.Sum256([]byte(part.TraceID))
	changed := diffRun{
		ID: fmt.Sprintf("%s_%x", part.ID, trace[:4]), Created: part.Completed.UTC(), ChangeID: cmp.Or(part.ChangeID, part.ID),
		ComparedModel: part.Change.Model, ExcludeKeys: strings.Join(part.Ignore, ","),
	}
	control := changed
	control.ID, control.IsControl, control.ControlOf, control.ComparedModel = changed.ID+"_control", true, changed.ID, ""
	for _, call := range part.Calls {
		row := diffRow{
			AgentID: part.Agent, Classification: call.Class.Classification(), Label: call.Label, Detail: call.Account(),
			Model: call.Model, IsConsequent: call.Consequent,
			RecordedOutput: value(call.RecordedOutput), NewOutput: value(call.NewOutput),
			Reached: call.Class != comparison.NotCalled && call.Class != comparison.NotRebuilt,
		}
		row.CallSiteID, row.Ordinal = call.Site()
		changed.Results = append(changed.Results, row)
		changed.ComparedModel = cmp.Or(changed.ComparedModel, call.Model)
		if call.Control != "" {
			control.Results = append(control.Results, controlRow(row, call))
			control.ComparedModel = cmp.Or(control.ComparedModel, call.RecordedModel)
		}
	}
	if control.Results == nil {
		return []diffRun{changed}
	}
	return []diffRun{control, changed}
}

// controlRow sums up the old set-up's samples as the single rerun that Pramana
// makes. A reader of Pramana's rows takes a steady control to confirm a finding, so
// the control of a confirmed one is steady even if a sample or two strayed.
func controlRow(row diffRow, call comparison.Call) diffRow {
	class := comparison.Unchanged
	if call.Control != comparison.Confirmed && call.Old.Departed > 0 {
		class = comparison.Behavioural
	}
	row.Classification, row.Model, row.Reached, row.NewOutput = class.Classification(), call.RecordedModel, call.Old.Asked > 0, nil
	row.Detail = fmt.Sprintf("the old set-up departed from the record in %d of %d samples", call.Old.Departed, call.Old.Asked)
	return row
}
