package api

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/verify"
)

// kinds lists the steps that the API gives as events, each with the name that a
// bundle has for it. They are those that a run's figures count.
var kinds = map[event.Kind]string{
	event.ToolCall: "TOOL_EXEC", event.ModelCall: "LLM_CALL", event.Prompt: "PROMPT",
	event.Decision: "POLICY_DECISION", event.Review: "REVIEW", event.Note: "NOTE",
}

// A timeline is a run as the API's events: its start, each step once, and its end.
//
// Pramana has one event for each call, and we may have sealed several or none. So
// these events are made from the reading, and are chained afresh because clients
// order them by the chain. Each names the sealed events behind it.
type timeline struct {
	*query.Run
	tenant string
}

func (s server) timeline(r *http.Request) (t timeline, err error) {
	id, err := s.find(r)
	if err != nil {
		return t, err
	}
	if t.Run, err = query.Read(r.Context(), s.store, id); err != nil {
		return t, err
	}
	t.tenant, err = s.tenant()
	return t, cmp.Or(t.Err(), err)
}

func (s server) events(r *http.Request) (any, error) {
	t, err := s.timeline(r)
	if err != nil {
		return nil, err
	}
	return struct {
		TraceID string    `json:"trace_id"`
		Events  eventList `json:"events"`
	}{t.ID, eventList{t}}, nil
}

func (s server) payloads(r *http.Request) (any, error) {
	t, err := s.timeline(r)
	return payloadsByID{t}, err
}

// eventList and payloadsByID write a timeline as it is read, so that a long run's
// content is never all in memory.
type (
	eventList    struct{ timeline }
	payloadsByID struct{ timeline }
)

// MarshalJSONTo implements [json.MarshalerTo].
func (l eventList) MarshalJSONTo(out *jsontext.Encoder) error {
	seq, previous := 0, ""
	return l.writeBetween(out, jsontext.BeginArray, jsontext.EndArray, func(e verify.Event, payload jsontext.Value) error {
		seq++
		e.TenantID, e.TraceID, e.LogicalSeq, e.PrevHash = l.tenant, l.ID, strconv.Itoa(seq), previous
		e.CallSiteID, e.CallSiteOrdinal = e.EventID, "0"
		maps.DeleteFunc(e.Attrs, func(_, value string) bool { return value == "" })
		if payload != nil {
			_, ref, _ := verify.SealPayload(payload)
			e.PayloadRef = cmp.Or(ref, verify.PayloadRef(payload)) // not all JSON has a canonical form
		}
		sealed, err := e.Seal()
		previous = e.ThisHash
		if err != nil {
			return err
		}
		return out.WriteValue(sealed)
	})
}

// MarshalJSONTo implements [json.MarshalerTo].
func (p payloadsByID) MarshalJSONTo(out *jsontext.Encoder) error {
	return p.writeBetween(out, jsontext.BeginObject, jsontext.EndObject, func(e verify.Event, payload jsontext.Value) error {
		if payload == nil {
			return nil
		}
		return cmp.Or(out.WriteToken(jsontext.String(e.EventID)), out.WriteValue(payload))
	})
}

// writeBetween has write write each event, between two tokens.
func (t timeline) writeBetween(
	out *jsontext.Encoder, begin, end jsontext.Token, write func(verify.Event, jsontext.Value) error,
) error {
	if err := cmp.Or(out.WriteToken(begin), t.each(write)); err != nil {
		return err
	}
	return out.WriteToken(end)
}

// each visits the events in order, with their payloads. One with no content has none.
func (t timeline) each(visit func(verify.Event, jsontext.Value) error) error {
	emit := func(e verify.Event, p payload) error {
		encoded, err := json.Marshal(p, rawjson.Lenient)
		if err != nil {
			return err
		} else if string(encoded) == "{}" {
			encoded = nil
		}
		return visit(e, encoded)
	}
	start := verify.Event{EventID: "start", Kind: "TRACE_START", AgentID: t.Agent, TSWallNS: decimal(t.Started.UnixNano())}
	if err := emit(start, payload{Text: t.Task}); err != nil {
		return err
	}
	steps := slices.DeleteFunc(slices.Clone(t.Steps), func(p query.Place) bool { return kinds[p.Kind] == "" })
	taken := map[string]int{}
	for step, err := range t.Entries(steps) {
		if err = cmp.Or(err, t.Err()); err != nil {
			return err
		}
		e := eventOf(step)
		e.AgentID = cmp.Or(step.Agent, t.Agent)
		// The steps that were found inside an event leave its own id to its own step.
		if step.Inferred {
			e.EventID += "." + string(step.Kind)
		}
		taken[e.EventID]++
		if taken[e.EventID] > 1 {
			e.EventID += fmt.Sprint(".", taken[e.EventID])
		}
		if err := emit(e, payloadOf(&step.Step)); err != nil {
			return err
		}
	}
	if t.Outcome == "" {
		return nil
	}
	end := verify.Event{
		EventID: "end", Kind: "TRACE_END", AgentID: t.Agent, TSWallNS: decimal(t.Ended.UnixNano()),
		Attrs: map[string]string{"outcome": string(t.Outcome)},
	}
	return emit(end, payload{Text: cmp.Or(t.Conclusion(), t.Answer)})
}

// eventOf returns what a step itself says of its event, under Pramana's names where
// it has any. What is not known is left empty.
func eventOf(step *query.Entry) verify.Event {
	var sealed []string
	for _, source := range step.Sources {
		sealed = append(sealed, source.EventID)
	}
	attrs := map[string]string{
		"sealed_events": strings.Join(sealed, " "), "channel": string(step.Sources[0].Channel), "status": string(step.Status),
	}
	name := strings.ToValidUTF8(step.Name, "\uFFFD")
	switch step.Kind {
	case event.ToolCall:
		attrs["tool"] = name
	case event.ModelCall:
		attrs["model"] = name
	default:
		attrs["name"] = name
	}
	figures := map[string]int64{
		"latency_ms": step.Duration.Milliseconds(), "tokens_in": step.Usage.Input, "tokens_out": step.Usage.Output,
	}
	for name, n := range figures {
		if n > 0 {
			attrs[name] = decimal(n)
		}
	}
	for name, set := range map[string]bool{"inferred": step.Inferred, "erased": step.Erased()} {
		if set {
			attrs[name] = "true"
		}
	}
	if step.HasCost() {
		attrs["cost_usd"] = strconv.FormatFloat(step.Cost.USD(), 'f', 6, 64)
	}
	return verify.Event{EventID: sealed[0], Kind: kinds[step.Kind], TSWallNS: decimal(step.Time.UnixNano()), Attrs: attrs}
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }
