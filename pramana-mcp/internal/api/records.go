package api

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Int is an integer that the API may write as a number or as a string.
type Int int64

// UnmarshalJSON implements [json.Unmarshaler]. Null and "" are zero.
func (n *Int) UnmarshalJSON(data []byte) error {
	digits := strings.TrimSuffix(strings.Trim(string(data), `"`), ".0")
	if digits == "null" || digits == "" {
		*n = 0
		return nil
	}
	parsed, err := strconv.ParseInt(digits, 10, 64)
	*n = Int(parsed)
	return err
}

// Record is an object from the API: the fields that we read, and the object as
// it was sent, unknown members included.
type Record[T any] struct {
	Fields T
	JSON   jsontext.Value
}

// UnmarshalJSON implements [json.Unmarshaler].
func (r *Record[T]) UnmarshalJSON(data []byte) error {
	r.JSON = jsontext.Value(data).Clone()
	return json.Unmarshal(data, &r.Fields, lenient)
}

// Identity says whose key is in use.
type Identity struct {
	TenantID string `json:"tenant_id"`
	Role     string `json:"role"`
}

// IsAuditor reports whether the key sees the structure of runs, but no content.
func (who Identity) IsAuditor() bool { return who.Role == "auditor" }

// Whoami returns the key's tenant and role.
func (c *Client) Whoami(ctx context.Context) (Identity, error) {
	who, err := get[Identity](ctx, c, "/v1/whoami")
	if err == nil && who.TenantID == "" {
		err = errors.New("the API's reply names no tenant; " + urlAdvice)
	}
	return who, err
}

// CallSite identifies one call within a trace, across its replays.
type CallSite struct {
	AgentID string `json:"agent_id"`
	ID      string `json:"call_site_id"`
	Ordinal Int    `json:"call_site_ordinal"`
}

// Event is one recorded step, without its content.
type Event struct {
	CallSite
	EventID    string `json:"event_id"`
	Kind       string `json:"kind"`
	PayloadRef string `json:"payload_ref"`
	WallNanos  Int    `json:"ts_wall_ns"`
	PrevHash   string `json:"prev_hash"`
	ThisHash   string `json:"this_hash"`
	Attrs      struct {
		Reason         string `json:"reason"`
		UndeclaredGaps Int    `json:"undeclared_gaps"`
	} `json:"attrs"`
}

// Events returns a trace's events in the API's order, which is not the recorded
// one. For an unknown trace it returns none, or [ErrNotFound].
func (c *Client) Events(ctx context.Context, traceID string) ([]Record[Event], error) {
	reply, err := get[struct {
		Events []Record[Event] `json:"events"`
	}](ctx, c, tracePath(traceID))
	return reply.Events, err
}

// Payloads returns the content of a trace's events, by event id. An auditor's
// key gets none, or an error.
func (c *Client) Payloads(ctx context.Context, traceID string) (map[string]jsontext.Value, error) {
	return get[map[string]jsontext.Value](ctx, c, tracePath(traceID)+"/payloads")
}

// Divergences returns the calls at which a replay departed from a trace.
func (c *Client) Divergences(ctx context.Context, traceID string) ([]Record[CallSite], error) {
	return get[[]Record[CallSite]](ctx, c, tracePath(traceID)+"/divergences")
}

// Run is one comparison of a trace with a rerun of it.
type Run struct {
	ID            string `json:"run_id"`
	CreatedAt     string `json:"created_at"`
	ChangeID      string `json:"change_id"`
	ComparedModel string `json:"compared_model"`
	IsControl     bool   `json:"is_control"`
	ControlOf     string `json:"control_of_run_id"`
	Results       []Row  `json:"results"`
}

// Row is what a [Run] found at one call.
type Row struct {
	CallSite
	Classification string `json:"classification"`
	Label          string `json:"label"`
	Detail         string `json:"detail"`
	Model          string `json:"model"`
	IsConsequent   bool   `json:"is_consequent"`
	Superseded     bool   `json:"superseded"`
	Reached        bool   `json:"reached"`
}

// Runs returns every comparison of a trace, controls included, newest first.
func (c *Client) Runs(ctx context.Context, traceID string) ([]Run, error) {
	return get[[]Run](ctx, c, tracePath(traceID)+"/model-diffs")
}

// Baseline is a named trace that CI compares against.
type Baseline struct {
	TraceID string `json:"trace_id"`
}

// Baselines returns the account's baselines.
func (c *Client) Baselines(ctx context.Context) ([]Baseline, error) {
	return get[[]Baseline](ctx, c, "/v1/baselines")
}
