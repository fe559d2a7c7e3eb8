package standin

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Account is what a stand-in serves. The zero value is an empty account; fill it
// with [Account.Add], or decode it from JSON.
type Account struct {
	Traces    []TraceRow         `json:"traces"`
	ByTrace   map[string]Replies `json:"by_trace"`
	Baselines []Baseline         `json:"baselines"`
}

// TraceRow is an entry in the list of traces.
type TraceRow struct {
	ID         string         `json:"trace_id"`
	EventCount int            `json:"event_count"`
	AgentCount int            `json:"agent_count"`
	StartNanos int64          `json:"started_at_ns"`
	EndNanos   int64          `json:"ended_at_ns"`
	Diverged   bool           `json:"diverged"`
	Others     jsontext.Value `json:",embed"` //nolint:staticcheck // it knows only encoding/json's options
}

// Replies holds the bodies of one trace's routes.
type Replies struct {
	Trace       jsontext.Value `json:"trace"`
	Payloads    jsontext.Value `json:"payloads"`
	ModelDiffs  jsontext.Value `json:"model_diffs"`
	Divergences jsontext.Value `json:"divergences"`
}

// Baseline names a trace.
type Baseline struct {
	Name    string `json:"name"`
	TraceID string `json:"trace_id"`
}

// Trace describes a recorded run. Its events are named ID-e0, ID-e1 and so on.
type Trace struct {
	ID    string
	Start time.Time
	Steps []Step // in recorded order
	Runs  []Run  // newest first
}

// Step describes one event.
type Step struct {
	Agent    string // "booking-agent" if empty
	Kind     string // "TOOL_EXEC" if empty
	Attrs    map[string]string
	Payload  string // JSON text; none if empty
	Diverged bool   // a replay departed from the record here
}

// Run is a comparison.
type Run struct {
	ID        string `json:"run_id"`
	CreatedAt string `json:"created_at"`
	ChangeID  string `json:"change_id"`
	Model     string `json:"compared_model"`
	IsControl bool   `json:"is_control"`
	ControlOf string `json:"control_of_run_id"`
	Rows      []Row  `json:"results"`
}

// Row is what a comparison found at one call.
type Row struct {
	Site           string `json:"call_site_id"`
	Ordinal        int    `json:"call_site_ordinal"`
	Classification string `json:"classification"`
	Label          string `json:"label"`
	Detail         string `json:"detail"`
	Model          string `json:"model"`
	Consequent     bool   `json:"is_consequent"`
	Superseded     bool   `json:"superseded"`
	Reached        bool   `json:"reached"`
}

type event struct {
	ID         string            `json:"event_id"`
	AgentID    string            `json:"agent_id"`
	Site       string            `json:"call_site_id"`
	Ordinal    int               `json:"call_site_ordinal,string"`
	Seq        int               `json:"logical_seq,string"`
	Kind       string            `json:"kind"`
	PayloadRef string            `json:"payload_ref"`
	WallNanos  int64             `json:"ts_wall_ns,string"`
	Attrs      map[string]string `json:"attrs"`
	PrevHash   string            `json:"prev_hash"`
	ThisHash   string            `json:"this_hash"`
}

type divergence struct {
	AgentID string `json:"agent_id"`
	Site    string `json:"call_site_id"`
	Ordinal int    `json:"call_site_ordinal"`
	Replay  string `json:"replay_run_id"`
}

// Add records a trace. Its hashes link its events, and are not of their content.
func (a *Account) Add(trace Trace) {
	var (
		events      []event
		divergences []divergence
		payloads    = map[string]jsontext.Value{}
		seqs        = map[string]int{}
		previous    string
		start       = trace.Start.UnixNano()
	)
	for i, step := range trace.Steps {
		e := event{
			ID:        fmt.Sprintf("%s-e%d", trace.ID, i),
			AgentID:   cmp.Or(step.Agent, "booking-agent"),
			Site:      "site-" + strconv.Itoa(i),
			Kind:      cmp.Or(step.Kind, "TOOL_EXEC"),
			WallNanos: start + int64(i)*int64(time.Millisecond),
			Attrs:     step.Attrs,
			PrevHash:  previous,
		}
		seqs[e.AgentID]++
		e.Seq, e.ThisHash = seqs[e.AgentID], hash(e.ID)
		if step.Payload != "" {
			e.PayloadRef, payloads[e.ID] = hash(step.Payload), jsontext.Value(step.Payload)
		}
		if step.Diverged {
			divergences = append(divergences, divergence{AgentID: e.AgentID, Site: e.Site, Replay: "rpl_1"})
		}
		events, previous = append(events, e), e.ThisHash
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.Seq, b.Seq) })

	a.Traces = append(a.Traces, TraceRow{
		ID: trace.ID, EventCount: len(events), AgentCount: len(seqs), Diverged: len(divergences) > 0,
		StartNanos: start, EndNanos: start + int64(len(events))*int64(time.Millisecond),
	})
	if a.ByTrace == nil {
		a.ByTrace = map[string]Replies{}
	}
	a.ByTrace[trace.ID] = Replies{
		Trace: encode(struct {
			TraceID string  `json:"trace_id"`
			Events  []event `json:"events"`
		}{trace.ID, events}),
		Payloads:    encode(payloads),
		ModelDiffs:  encode(trace.Runs),
		Divergences: encode(divergences),
	}
}

func hash(text string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}

// encode passes payloads on as they were written, however odd.
func encode(v any) jsontext.Value {
	encoded, err := json.Marshal(v, json.Deterministic(true),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	if err != nil {
		panic(err)
	}
	return encoded
}
