package reply

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// noResult is the status of a call that was seen to start and not to finish.
const noResult = "no result seen"

// eventJSON is a step of any kind. Of its embedded pointers, those of its kind
// are set.
type eventJSON struct {
	EventID string  `json:"event_id"`
	Type    string  `json:"type"`
	TraceID string  `json:"trace_id"`
	SpanID  *string `json:"span_id"`
	*toolCallJSON
	*measuresJSON
	*decisionJSON
	*reviewJSON
	LoggedAt *string `json:"logged_at"`

	Name     string         `json:"name,omitzero"`
	Text     string         `json:"text,omitzero"`
	Model    string         `json:"model,omitzero"`
	Provider string         `json:"provider,omitzero"`
	Input    jsontext.Value `json:"input,omitzero"`
	Output   string         `json:"output,omitzero"`
	AsksFor  []string       `json:"asks_for,omitempty"`
	Outcome  string         `json:"outcome,omitzero"`
	Dir      string         `json:"working_directory,omitzero"`
	Metadata jsontext.Value `json:"metadata,omitzero"`
	marksJSON
}

type toolCallJSON struct {
	Tool      string         `json:"tool_name"`
	Args      jsontext.Value `json:"args"`
	Result    string         `json:"result_preview"`
	Requested jsontext.Value `json:"requested_args,omitzero"`
	CallID    string         `json:"call_id,omitzero"`
}

type measuresJSON struct {
	Tokens     *int64   `json:"tokens_used"`
	Cost       *float64 `json:"estimated_cost"`
	DurationMS *float64 `json:"duration_ms"`
	Status     *string  `json:"status"`

	Error            string `json:"error,omitzero"`
	InputTokens      int64  `json:"input_tokens,omitzero"`
	OutputTokens     int64  `json:"output_tokens,omitzero"`
	CacheReadTokens  int64  `json:"cache_read_tokens,omitzero"`
	CacheWriteTokens int64  `json:"cache_write_tokens,omitzero"`
	Unpriced         bool   `json:"unpriced,omitzero"`
	Guessed          bool   `json:"cost_guessed,omitzero"`
	CountedBelow     bool   `json:"usage_counted_below,omitzero"`
}

type decisionJSON struct {
	Reasoning    string         `json:"reasoning"`
	Alternatives []string       `json:"alternatives_considered"`
	Action       string         `json:"chosen_action"`
	Confidence   jsontext.Value `json:"confidence"`
}

type reviewJSON struct {
	Reviewer string  `json:"reviewer"`
	Verdict  string  `json:"verdict"`
	Reason   string  `json:"reason"`
	Target   *string `json:"reviewed_event_id"`
}

// rulingJSON is the review of a run or a step that stands.
type rulingJSON struct {
	Verdict  string `json:"verdict"`
	Reported bool   `json:"reported_by_model"`
	EventID  string `json:"event_id"`
	Reviewer string `json:"reviewer"`
	Reason   string `json:"reason"`
	OfStep   bool   `json:"of_step,omitzero"`
}

// marksJSON says where a step came from, and how far to trust what is shown.
type marksJSON struct {
	Extra      jsontext.Value `json:"extra_arguments,omitzero"`
	Seq        int64          `json:"seq"`
	Channel    string         `json:"channel"`
	Channels   []string       `json:"channels,omitempty"`
	Sources    []string       `json:"source_events,omitempty"`
	Inferred   bool           `json:"inferred,omitzero"`
	SubAgent   string         `json:"sub_agent,omitzero"`
	Sender     string         `json:"sender,omitzero"`
	Ruling     *rulingJSON    `json:"review,omitzero"`
	Late       bool           `json:"late,omitzero"`
	Erased     bool           `json:"erased,omitzero"`
	Redactions int64          `json:"redactions,omitzero"`
	Integrity  string         `json:"integrity,omitzero"`
	Faults     []faultJSON    `json:"faults,omitempty"`
	Truncated  map[string]int `json:"truncated,omitempty"`
}

type spanJSON struct {
	SpanID    string           `json:"span_id"`
	TraceID   string           `json:"trace_id"`
	Name      string           `json:"span_name"`
	ParentID  *string          `json:"parent_span_id"`
	Metadata  jsontext.Value   `json:"metadata"`
	CreatedAt *string          `json:"created_at"`
	Children  stream[spanJSON] `json:"children"`

	EventID string `json:"event_id"`
	*measuresJSON
	Input  jsontext.Value `json:"input,omitzero"`
	Output string         `json:"output,omitzero"`
	marksJSON
}

// event returns a step with the given part of what arrived with it.
func (c *clipper) event(s *query.Entry, sealed event.Content) eventJSON {
	first := s.Events[0]
	if c.omitsRecord(s) {
		sealed.Metadata = ""
	}
	e := eventJSON{
		EventID:  c.text("event_id", first.ID),
		Type:     c.text("type", string(s.Kind)),
		TraceID:  c.text("trace_id", first.TraceID),
		SpanID:   orNull(c.text("span_id", cmp.Or(s.SpanID, s.ParentID))),
		LoggedAt: recorded(s.Time, s.Undated),
	}
	// Each case takes the content that it has names of its own for.
	name, prose, input, output := cmp.Or(sealed.Name, s.Name), s.Text, s.Input, s.Output
	switch s.Kind {
	case event.ToolCall:
		e.toolCallJSON = &toolCallJSON{
			c.text("tool_name", s.Name), c.object("args", input), c.text("result_preview", cmp.Or(output, s.Error)),
			c.json("requested_args", s.Requested), c.text("call_id", s.CallID),
		}
		name, input, output = sealed.Name, "", ""
		e.Model = c.text("model", first.Model)
	case event.ModelCall:
		name, e.Model = sealed.Name, c.text("model", s.Name)
		if s.Model != nil {
			e.Provider = c.text("provider", s.Model.Provider)
			input, output, e.AsksFor = c.exchange(s.Model, input, output)
		}
	case event.Decision:
		e.decisionJSON = &decisionJSON{
			c.text("reasoning", prose), c.list("alternatives_considered", s.Alternatives),
			c.text("chosen_action", s.Action), c.json("confidence", s.Confidence),
		}
		prose = ""
	case event.Review:
		e.reviewJSON = &reviewJSON{
			c.text("reviewer", s.Person), c.text("verdict", string(s.Status)),
			c.text("reason", prose), orNull(c.text("reviewed_event_id", s.Target)),
		}
		prose = ""
	}
	if !s.Inferred {
		e.Outcome = c.text("outcome", string(first.Outcome))
	}
	if s.IsCall() && c.omitsRecord(s) {
		name = "" // its span's, which is made of the tool's or the model's
	}
	e.measuresJSON = c.measures(s)
	e.Name, e.Text, e.Dir = c.text("name", name), c.text("text", prose), c.text("working_directory", sealed.Dir)
	e.Input, e.Output = c.json("input", input), c.text("output", output)
	e.Metadata = c.json("metadata", sealed.Metadata)
	e.marksJSON = c.marks(s)
	return e
}

// omitsRecord reports whether to leave out the record that a step was read from.
func (c *clipper) omitsRecord(s *query.Entry) bool {
	return c.lean && run.IsRaw(&s.Events[0].Event, &s.Events[0].Content)
}

// exchange returns what to show of a model call, given what was recorded of it as plain
// text. Its history and the calls that it asks for are steps of their own, so a lean shape
// only names the tools.
func (c *clipper) exchange(m *run.ModelCall, input, output string) (_, _ string, asksFor []string) {
	if !c.lean {
		return cmp.Or(messages(m.Messages...), input), cmp.Or(answer(m.Reply), output), nil
	}
	if len(m.Messages) > 0 {
		input = ""
	}
	if m.Reply == nil {
		return input, output, nil
	}
	for _, part := range m.Reply.Of(chat.ToolCall) {
		asksFor = append(asksFor, part.Tool)
	}
	return input, m.Reply.Text(), c.list("asks_for", asksFor)
}

// span returns a step as a node of the tree. What a step of another kind says
// is in its event, and is not repeated here.
func (c *clipper) span(s *query.Entry) spanJSON {
	sealed, omits := s.Sealed(), c.omitsRecord(s)
	if omits {
		sealed.Metadata = ""
	}
	node := spanJSON{
		SpanID:    c.text("span_id", s.SpanID),
		TraceID:   c.text("trace_id", s.Events[0].TraceID),
		Name:      c.text("span_name", cmp.Or(sealed.Name, s.Name)),
		ParentID:  orNull(c.text("parent_span_id", s.ParentID)),
		Metadata:  c.object("metadata", sealed.Metadata),
		CreatedAt: recorded(s.Time, s.Undated),
		EventID:   c.text("event_id", s.Events[0].ID),
	}
	if s.Kind == event.Span {
		node.measuresJSON = c.measures(s)
	}
	if s.Kind == event.Span && (!omits || !s.Plumbing) {
		node.Input, node.Output = c.json("input", s.Input), c.text("output", cmp.Or(s.Output, s.Error))
	}
	node.marksJSON = c.marks(s)
	return node
}

// measures returns nil for a step that is no call and has nothing to measure.
func (c *clipper) measures(s *query.Entry) *measuresJSON {
	usage := cmp.Or(s.Usage, s.Repeated())
	if s.Kind == event.Review || !s.IsCall() && s.Duration == 0 && s.Status == "" && usage.Total() == 0 && s.Cost == 0 {
		return nil
	}
	m := &measuresJSON{
		Tokens: orNull(usage.Total()), Status: orNull(c.text("status", string(s.Status))), Error: c.text("error", s.Error),
		InputTokens: usage.Input, OutputTokens: usage.Output,
		CacheReadTokens: usage.CacheRead, CacheWriteTokens: usage.CacheWrite,
		Unpriced: s.Unpriced(), Guessed: s.Guessed, CountedBelow: usage != s.Usage,
	}
	if s.Unfinished() {
		m.Status = new(noResult)
	}
	if s.HasCost() {
		m.Cost = new(s.Cost.USD())
	}
	// A model must give the duration of a call that it reports, so its zero is known.
	if s.Duration > 0 || s.Kind == event.ToolCall && s.Events[0].Channel == event.MCP {
		m.DurationMS = new(float64(s.Duration) / float64(time.Millisecond))
	}
	return m
}

// marks comes last in a shape, to tell of all that was cut.
func (c *clipper) marks(s *query.Entry) marksJSON {
	first := s.Events[0]
	m := marksJSON{
		Seq: first.Seq, Channel: c.text("channel", string(first.Channel)),
		Channels: c.list("channels", asStrings(s.Channels())), Inferred: s.Inferred, Sender: c.text("sender", s.Sender),
		Ruling: c.ruling(s.Ruling), Late: s.Late(), Erased: s.Erased(),
		Redactions: s.Redactions(), Faults: faultsJSON(s.Faults()),
	}
	if !c.omitsRecord(s) {
		m.Extra = c.json("extra_arguments", s.Sealed().Extra)
	}
	if c.lean && len(m.Channels) == 1 {
		m.Channels = nil
	}
	m.SubAgent = c.text("sub_agent", s.SubAgent)
	var ids []string
	for _, from := range s.Events {
		ids = append(ids, from.ID)
	}
	if !c.lean && (len(ids) > 1 || s.Inferred) {
		m.Sources = c.list("source_events", ids)
	}
	if len(m.Faults) > 0 {
		m.Integrity = catalog.Tampered
	}
	m.Truncated, c.cut = c.cut, nil
	return m
}

func (c *clipper) ruling(r *query.Ruling) *rulingJSON {
	if r == nil {
		return nil
	}
	return &rulingJSON{
		c.text("verdict", string(r.Verdict)), r.Reported, c.text("event_id", r.Review.Sources[0].EventID),
		c.text("reviewer", r.Person), c.text("reason", r.Reason), r.OfStep,
	}
}

func asStrings[S ~string](names []S) []string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = string(name)
	}
	return all
}
