package verify

import "time"

// The types of evidence, as their artifact_type member names them.
const (
	TypeRun        = "production_run"
	TypeComparison = "model_diff_comparison"
	TypePeriod     = "period_statement" // the statement of a folder
)

// A Summary says what a valid bundle or folder attests. Exactly one of Run,
// Comparison and Period is set.
//
// Notes are safe to print. Every other string is as the bundle gave it, and
// must be escaped for wherever it is shown.
type Summary struct {
	ArtifactType string `json:"artifact_type"`
	TenantID     string `json:"tenant_id"`
	// KeyFingerprint is the [Fingerprint] of the key that it was checked with.
	KeyFingerprint string             `json:"key_fingerprint"`
	Run            *RunSummary        `json:"run,omitempty"`
	Comparison     *ComparisonSummary `json:"comparison,omitempty"`
	Period         *PeriodSummary     `json:"period,omitempty"`
	// Traces lists the ids of the traces that a run's events were recorded in,
	// unless that is just the bundle's own trace id.
	Traces []string `json:"traces,omitempty"`
	// Attestations holds the word of each of [Required.Attesters], in their order.
	Attestations []Attestation `json:"attestations,omitempty"`
	// Unsigned names the top-level members that the signature does not cover.
	Unsigned []string `json:"unsigned_members,omitempty"`
	// Notes are sentences that qualify the result. Show them with it. If a run
	// has gaps, the first note says so.
	Notes []string `json:"notes,omitempty"`
}

// A RunSummary describes the recorded run in a [TypeRun] bundle.
type RunSummary struct {
	TraceID    string `json:"trace_id"`
	Events     int64  `json:"events"`
	Payloads   int64  `json:"payloads"`
	MerkleRoot string `json:"merkle_root"`
	// Agents, Senders and Channels list, sorted, whose events these are, with whose
	// token they were sent and by which way they came. Past 100, the last is "…".
	Agents   []string `json:"agents,omitempty"`
	Senders  []string `json:"senders,omitempty"`
	Channels []string `json:"channels,omitempty"`
	// From and To are the earliest and the latest time at which an event says that
	// it occurred. They are zero if no event has a time.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// RecordedFrom and RecordedTo are when the first and the last event were sealed, by
	// the signer's clock. They are zero if no event says. Nothing protected an
	// event until then.
	RecordedFrom time.Time `json:"recorded_from,omitzero"`
	RecordedTo   time.Time `json:"recorded_to,omitzero"`
	// Slice is set if the first event of a trace follows one that is not in the bundle.
	Slice bool `json:"slice"`
	// Gaps is the least number of calls that the run says went unrecorded.
	Gaps int64 `json:"gaps"`
	// Outcome says how the run ended. It is empty if the run has not ended, or
	// was resumed since.
	Outcome string `json:"outcome,omitempty"`
	// Logged is the bundle's furthest proof of inclusion in its signer's log,
	// if it has one. It rests on the signer's word alone.
	Logged *Inclusion `json:"logged,omitempty"`
	// Saved is the proof against the checkpoint given to [BundleAt].
	Saved *Inclusion `json:"saved_checkpoint,omitempty"`
}

// An Inclusion says that a bundle's events 1 to Events were fixed by the time
// that the signer's log had LogSize entries. In a bundle that joins several
// traces, Events counts the events that were fixed, wherever they lie.
type Inclusion struct {
	Events  int64 `json:"events"`
	LogSize int64 `json:"log_size"`
}

// A ComparisonSummary describes a [TypeComparison] bundle, which attests how
// two models compared and never what an agent did in production.
type ComparisonSummary struct {
	ChangeID    string `json:"change_id"`
	ContentHash string `json:"content_hash"`
	SignedAt    string `json:"signed_at,omitempty"`
	// CallSites is the sum of Counts.
	CallSites int64 `json:"call_sites"`
	// Counts holds the buckets that are not empty, in the file's order.
	Counts []Count `json:"counts"`
	// Findings are ordered by trace id, and then as in the file.
	Findings []Finding `json:"findings"`
}

// A Count is the number of call sites that a comparison put in one bucket.
type Count struct {
	Bucket string `json:"bucket"`
	Count  int64  `json:"count"`
}

// A Finding is one difference that a comparison found.
type Finding struct {
	TraceID        string `json:"trace_id"`
	Classification string `json:"classification"`
	Label          string `json:"label"`
	Detail         string `json:"detail"`
}
