package reply

import (
	"iter"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// traceJSON is a run, or a page of one, with either its steps or an outline.
type traceJSON struct {
	firstFieldsJSON
	*stepsJSON
	moreFieldsJSON
	Outline    []string    `json:"outline,omitzero"`
	Integrity  string      `json:"integrity"`
	Faults     []faultJSON `json:"faults"`
	MoreFaults int         `json:"more_faults,omitzero"`
	NextCursor *string     `json:"next_cursor"`
	Note       string      `json:"note,omitzero"`
}

// headerJSON describes a run as a whole.
type headerJSON struct {
	firstFieldsJSON
	moreFieldsJSON
}

// firstFieldsJSON holds what trace-forge-mcp gives before the steps, in its order.
type firstFieldsJSON struct {
	TraceID    string         `json:"trace_id"`
	Agent      string         `json:"agent_id"`
	Task       string         `json:"task_description"`
	Metadata   jsontext.Value `json:"metadata"`
	Status     string         `json:"status"`
	StartedAt  *string        `json:"started_at"`
	EndedAt    *string        `json:"ended_at"`
	Outcome    *string        `json:"outcome"`
	Summary    *string        `json:"summary"`
	DurationMS *int64         `json:"total_duration_ms"`
	Events     int64          `json:"total_events"`
	Spans      int64          `json:"total_spans"`
	ToolCalls  int64          `json:"total_tool_calls"`
	Decisions  int64          `json:"total_decisions"`
	Tokens     int64          `json:"total_tokens"`
	Cost       float64        `json:"total_estimated_cost"`
}

type moreFieldsJSON struct {
	tokensJSON
	ModelCalls int64 `json:"total_model_calls"`
	Reviews    int64 `json:"total_reviews,omitzero"`
	Errors     int64 `json:"total_errors"`
	Denied     int64 `json:"total_denied"`
	Unpriced   int64 `json:"unpriced_calls,omitzero"`
	Guessed    int64 `json:"guessed_calls,omitzero"`

	Answer    string         `json:"final_answer,omitzero"`
	Session   *string        `json:"session_id"`
	User      *string        `json:"user_id"`
	Project   string         `json:"project,omitzero"`
	Branch    string         `json:"branch,omitzero"`
	Release   string         `json:"release,omitzero"`
	Error     string         `json:"error,omitzero"`
	Scores    []string       `json:"scores,omitempty"`
	Dir       string         `json:"working_directory,omitzero"`
	Channels  []string       `json:"channels"`
	Senders   []string       `json:"senders,omitempty"`
	Traces    []string       `json:"trace_ids,omitempty"`
	Ruling    *rulingJSON    `json:"review,omitzero"`
	Erased    bool           `json:"erased,omitzero"`
	Truncated map[string]int `json:"truncated,omitempty"`
}

// tokensJSON divides the tokens of a run, or of many.
type tokensJSON struct {
	InputTokens      int64 `json:"total_input_tokens,omitzero"`
	OutputTokens     int64 `json:"total_output_tokens,omitzero"`
	CacheReadTokens  int64 `json:"total_cache_read_tokens,omitzero"`
	CacheWriteTokens int64 `json:"total_cache_write_tokens,omitzero"`
}

// stepsJSON sorts steps into three lists, each in the order in which they happened.
type stepsJSON struct {
	Spans  stream[spanJSON]  `json:"spans"`
	Events stream[eventJSON] `json:"events"`
	// Lifecycle holds the steps that total_events leaves out, other than spans.
	Lifecycle stream[eventJSON] `json:"lifecycle"`
}

type faultJSON struct {
	Seq     int64  `json:"seq,omitzero"`
	EventID string `json:"event_id,omitzero"`
	Problem string `json:"problem"`
}

// maxFaults is how many faults are listed beside a verdict.
const maxFaults = 10

// idLength is the length of an event's id, unless someone has changed it.
const idLength = 36

func faultsJSON(faults []ledger.Fault) []faultJSON {
	var shown []faultJSON
	for _, f := range faults[:min(len(faults), maxFaults)] {
		shown = append(shown, faultJSON{f.Seq, text.Shorten(f.EventID, idLength), f.Problem})
	}
	return shown
}

// Trace returns the JSON of a run with the given steps of it, uncut. Their
// content is read as the JSON is written.
func Trace(r *query.Run, steps []query.Place) any {
	c := unclipped()
	whole := withVerdict(r, c.header(r))
	whole.stepsJSON = inLists(steps, isSpan, r.Entries, c.span, func(e *query.Entry) eventJSON { return c.listed(r, e) })
	return whole
}

// inLists puts each step in its lists: two of them, if it is both a span and a
// call. It gets steps from load, and gives them their shapes with span and listed.
func inLists[T any](steps []query.Place, inTree func(query.Place) bool,
	load func([]query.Place) iter.Seq2[T, error], span func(T) spanJSON, listed func(T) eventJSON,
) *stepsJSON {
	var spans, events, lifecycle []query.Place
	for _, step := range steps {
		if inTree(step) {
			spans = append(spans, step)
		}
		switch step.Kind {
		case event.Span:
		case event.Start, event.End, event.Erasure, event.Comparison:
			lifecycle = append(lifecycle, step)
		default:
			events = append(events, step)
		}
	}
	spans = spanTree(spans)
	return &stepsJSON{nested(spans, shaped(load(spans), span)), shaped(load(events), listed), shaped(load(lifecycle), listed)}
}

func isSpan(step query.Place) bool { return step.SpanID != "" || step.Kind == event.Span }

// listed returns a step's event without what the header or its span shows.
func (c *clipper) listed(r *query.Run, e *query.Entry) eventJSON {
	rest, sealed := *e, e.Sealed()
	id := e.Events[0].ID
	switch {
	case e.SpanID != "":
		sealed.Metadata = ""
	case e.Kind == event.Start && id == r.Start.ID:
		rest.Text, sealed.Metadata, sealed.Dir = "", "", ""
	case e.Kind == event.End && id == r.End.ID:
		rest.Text = ""
	}
	return c.event(&rest, sealed)
}

func withVerdict(r *query.Run, header headerJSON) traceJSON {
	return traceJSON{
		firstFieldsJSON: header.firstFieldsJSON, moreFieldsJSON: header.moreFieldsJSON,
		Integrity: r.Integrity(), Faults: faultsJSON(r.Faults), MoreFaults: max(len(r.Faults)-maxFaults, 0),
	}
}

func (c *clipper) header(r *query.Run) headerJSON {
	h := headerJSON{firstFieldsJSON{
		TraceID: c.text("trace_id", r.ID), Agent: c.text("agent_id", r.Agent), Task: c.text("task_description", r.Task),
		Metadata: c.object("metadata", r.Start.Content.Metadata), Status: c.text("status", r.Status()),
		StartedAt: recorded(r.Started, r.Undated), EndedAt: recorded(r.Ended, r.Undated),
		Outcome: orNull(c.text("outcome", string(r.Outcome))), Summary: orNull(c.text("summary", r.Conclusion())),
		DurationMS: durationOf(&r.Summary),
		Events:     r.Events(), Spans: r.Spans, ToolCalls: r.ToolCalls, Decisions: r.Decisions, Tokens: r.Tokens, Cost: r.USD(),
	}, moreFieldsJSON{
		tokensJSON: tokensJSON{r.InputTokens, r.OutputTokens, r.CacheReadTokens, r.CacheWriteTokens},
		ModelCalls: r.ModelCalls, Reviews: r.Reviews, Errors: r.Errors, Denied: r.Denied, Unpriced: r.Unpriced,
		Guessed: r.Guessed,
		Session: orNull(c.text("session_id", r.Session)), User: orNull(c.text("user_id", r.User)),
		Project: c.text("project", r.Project), Branch: c.text("branch", r.Branch),
		Dir:      c.text("working_directory", r.Start.Content.Dir),
		Channels: c.list("channels", asStrings(r.Channels)), Senders: c.list("senders", r.NamedSenders()),
		Release: c.text("release", r.Release), Error: c.text("error", r.Error), Scores: c.scores(r.Scores),
		Ruling: c.ruling(r.Ruling), Erased: r.Erased(),
	}}
	if c.lean && run.IsRaw(&r.Start.Event, &r.Start.Content) {
		h.Metadata = c.object("metadata", "")
		delete(c.cut, "metadata")
	}
	if r.Answer != r.Conclusion() {
		h.Answer = c.text("final_answer", r.Answer)
	}
	if len(r.Traces) != 1 || r.Traces[0].ID != r.ID {
		h.Traces = c.list("trace_ids", r.TraceIDs())
	}
	h.Truncated, c.cut = c.cut, nil
	return h
}

// recorded returns a time, or null if there is none or it was not recorded.
func recorded(t time.Time, undated bool) *string {
	if undated {
		return nil
	}
	return orNull(timestamp(t))
}

// durationOf returns a run's in milliseconds, or null if its times were not recorded.
func durationOf(s *catalog.Summary) *int64 {
	if s.Undated {
		return nil
	}
	return new(s.Duration().Milliseconds())
}
