// Package comparison interprets Pramana's comparisons: which bucket each row
// falls in, which rows are causes, and what a control run says about them.
//
// It reports what changed, never whether the change is good.
package comparison

import (
	"maps"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/api"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/period"
)

// Bucket is the one group in which a row is counted.
type Bucket string

// The twelve buckets.
const (
	Behavioural  Bucket = "behavioural"
	Halted       Bucket = "halted"
	Errored      Bucket = "errored"
	Consequent   Bucket = "consequent"
	Superseded   Bucket = "superseded"
	Cosmetic     Bucket = "cosmetic"
	Unchanged    Bucket = "unchanged"
	Unstable     Bucket = "unstable"
	Reordered    Bucket = "reordered"
	NoRecording  Bucket = "no_recording"
	NotCalled    Bucket = "not_called"
	Unclassified Bucket = "unclassified"
)

var bucketByClassification = map[string]Bucket{
	"BEHAVIOURAL":  Behavioural,
	"HALTED":       Halted,
	"ERRORED":      Errored,
	"COSMETIC":     Cosmetic,
	"NO_CHANGE":    Unchanged,
	"UNSTABLE":     Unstable,
	"REORDERED":    Reordered,
	"NO_RECORDING": NoRecording,
	"NOT_CALLED":   NotCalled,
}

// IsRoot reports whether the bucket's rows are causes rather than effects.
func (b Bucket) IsRoot() bool {
	return b == Behavioural || b == Halted || b == Errored
}

func bucketOf(row api.Row) Bucket {
	switch {
	case row.IsConsequent && row.Superseded:
		return Superseded
	case row.IsConsequent:
		return Consequent
	}
	return classify(row)
}

// classify goes by a row's classification alone.
func classify(row api.Row) Bucket {
	if bucket, ok := bucketByClassification[row.Classification]; ok {
		return bucket
	}
	return Unclassified
}

// Verdict is what a control, a rerun of the old model, says about a root.
type Verdict string

// The verdicts.
const (
	NotRun       Verdict = "not_run"      // there is no control
	Inconclusive Verdict = "inconclusive" // the control says nothing about this call
	Confirmed    Verdict = "confirmed"    // the control held steady here, or failed as well
	Flaky        Verdict = "flaky"        // the control did not repeat the error
	Noise        Verdict = "noise"        // the old model departs from the record too
	Reproduced   Verdict = "reproduced"   // the control departs too, but not on another model
)

// Finding is a row that is not unchanged.
type Finding struct {
	api.Row
	Bucket  Bucket
	Verdict Verdict // empty unless this is a root, of a run that is not a control
}

// Comparison is one run, interpreted.
type Comparison struct {
	ID            string
	TraceID       string
	ChangeID      string
	ComparedModel string
	CreatedAt     string // as the API wrote it
	CreatedNanos  int64  // zero if CreatedAt is not a time
	IsControl     bool
	ControlOf     string // the run that this one is the control of
	ControlID     string // this run's control
	Findings      []Finding
	Tally         Tally
}

// Interpret reads all the runs of one trace, given newest first. Where a run has
// several controls, the newest counts.
func Interpret(traceID string, runs []api.Run) []Comparison {
	controls := map[string]*api.Run{}
	for i, run := range runs {
		if run.ControlOf != "" && controls[run.ControlOf] == nil {
			controls[run.ControlOf] = &runs[i]
		}
	}
	comparisons := make([]Comparison, len(runs))
	for i, run := range runs {
		comparisons[i] = interpret(traceID, run, controls[run.ID])
	}
	return comparisons
}

func interpret(traceID string, run api.Run, controlRun *api.Run) Comparison {
	c := Comparison{
		ID:            run.ID,
		TraceID:       traceID,
		ChangeID:      run.ChangeID,
		ComparedModel: run.ComparedModel,
		CreatedAt:     run.CreatedAt,
		IsControl:     run.IsControl || run.ControlOf != "",
		ControlOf:     run.ControlOf,
		Tally:         Tally{CallSites: len(run.Results), Buckets: map[Bucket]int{}},
	}
	if created, err := period.ParseTime(run.CreatedAt); err == nil {
		c.CreatedNanos = period.Nanos(created)
	}
	judge := func(api.Row) Verdict { return NotRun }
	if controlRun != nil {
		c.ControlID, judge = controlRun.ID, newControl(run, *controlRun).judge
	}

	for _, row := range run.Results {
		finding := Finding{Row: row, Bucket: bucketOf(row)}
		if finding.Bucket.IsRoot() && !c.IsControl {
			finding.Verdict = judge(row)
			if finding.Bucket != Errored && finding.Verdict != Noise {
				c.Tally.Standing++
			}
		}
		c.Tally.Buckets[finding.Bucket]++
		if finding.Bucket != Unchanged {
			c.Findings = append(c.Findings, finding)
		}
	}
	return c
}

// control judges the roots of one run.
type control struct {
	rows        map[api.CallSite]api.Row
	otherModels bool // both runs name their models, and these differ
}

func newControl(run, controlRun api.Run) control {
	ours, theirs := models(run), models(controlRun)
	c := control{
		rows:        map[api.CallSite]api.Row{},
		otherModels: len(ours) > 0 && len(theirs) > 0 && !maps.Equal(ours, theirs),
	}
	for _, row := range controlRun.Results {
		c.rows[row.CallSite] = row
	}
	return c
}

func models(run api.Run) map[string]bool {
	set := map[string]bool{}
	for _, row := range run.Results {
		if row.Model != "" {
			set[row.Model] = true
		}
	}
	return set
}

func (c control) judge(root api.Row) Verdict {
	row, ok := c.rows[root.CallSite]
	outcome := classify(row)
	departs := outcome == Behavioural || outcome == Halted
	switch {
	case !ok:
		return Inconclusive
	case classify(root) == Errored && outcome == Errored:
		return Confirmed
	case classify(root) == Errored:
		return Flaky
	case !row.Reached:
		return Inconclusive
	case outcome == Unchanged || outcome == Cosmetic:
		return Confirmed
	case departs && c.otherModels:
		return Noise
	case departs:
		return Reproduced
	}
	return Inconclusive
}
