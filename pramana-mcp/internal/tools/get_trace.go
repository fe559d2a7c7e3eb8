package tools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/api"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/fit"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/timeline"
)

// The shares of one reply, in bytes.
const (
	maxStructure   = 6000 // one event, without its payload
	maxPayload     = 12_000
	maxDivergences = 8000
	maxGaps        = 4000
)

var getTraceTool = newTool("get_trace", "Read a recorded run",
	"Read one recorded run: its events in the order they happened, each with its payload (a call's input "+
		"and output), the calls at which a replay diverged, and any gaps in the record. Long content is "+
		"shortened and marked; event_id gets one event in full.",
	mcp.WithString("trace_id", mcp.Required(), mcp.Description("The run's id, from list_traces.")),
	mcp.WithString("event_id", mcp.Description("Return only this event, in full, in parts if it is long.")),
)

type getTraceArgs struct {
	TraceID string `json:"trace_id"`
	EventID string `json:"event_id"`
}

// tracePosition counts what earlier pages gave.
type tracePosition struct {
	Events      uint32 `json:"e,omitzero"`
	Divergences uint32 `json:"d,omitzero"`
	Gaps        uint32 `json:"g,omitzero"`
	Bytes       uint32 `json:"b,omitzero"` // of one event
}

type getTraceReply struct {
	TraceID         string           `json:"trace_id"`
	EventCount      int              `json:"event_count"`
	DivergenceCount *int             `json:"divergence_count,omitzero"` // nil if unknown
	Divergences     []jsontext.Value `json:"divergences,omitzero"`
	UnrecordedCalls int              `json:"unrecorded_calls"`
	Gaps            []jsontext.Value `json:"gaps"`
	Events          []jsontext.Value `json:"events"`
	Truncated       string           `json:"truncated,omitempty"`
	footer
}

type getEventReply struct {
	TraceID string         `json:"trace_id"`
	EventID string         `json:"event_id"`
	Event   jsontext.Value `json:"event,omitzero"`
	Part    *fit.Part      `json:"part,omitzero"`
	footer
}

func getTrace(ctx context.Context, c *call, args getTraceArgs) (any, error) {
	at, err := positionOf[tracePosition](c)
	if err != nil {
		return nil, err
	}
	t, err := fetchOnce(c, func() (*trace, []string, error) { return fetchTrace(ctx, c.api, args.TraceID) })
	if err != nil {
		return nil, err
	}
	if args.EventID != "" {
		return t.event(c, args.EventID, at)
	}
	return t.overview(c, at), nil
}

// trace is all that the API holds on one run.
type trace struct {
	id             string
	events         []api.Record[api.Event] // in recorded order
	payloads       map[string]jsontext.Value
	payloadsErr    error // nil for an auditor, who is meant to get none
	divergences    []api.Record[api.CallSite]
	divergencesErr error
	diverged       map[api.CallSite]bool
}

// fetchTrace needs only the events. Its notes say what else it could not get.
func fetchTrace(ctx context.Context, client *api.Client, id string) (_ *trace, notes []string, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := &trace{id: id, diverged: map[api.CallSite]bool{}}
	var others sync.WaitGroup
	others.Go(func() { t.payloads, t.payloadsErr = client.Payloads(ctx, id) })
	others.Go(func() { t.divergences, t.divergencesErr = client.Divergences(ctx, id) })
	events, err := client.Events(ctx, id)
	if errors.Is(err, api.ErrNotFound) || (err == nil && len(events) == 0) {
		err = unknownTrace(id)
	}
	if err != nil {
		return nil, nil, err
	}
	others.Wait()

	var whole bool
	if t.events, whole = timeline.Order(events); !whole {
		notes = append(notes, "The events do not form one chain from the run's start, so some may be missing. "+
			"The pieces are ordered by time.")
	}
	for _, divergence := range t.divergences {
		t.diverged[divergence.Fields] = true
	}
	if t.divergencesErr != nil {
		notes = append(notes, fmt.Sprintf("Whether a replay diverged is unknown: %v.", t.divergencesErr))
	}
	if note := t.explainMissingContent(ctx, client); note != "" {
		notes = append(notes, note)
	}
	return t, notes, nil
}

// explainMissingContent returns "" if every payload is there.
func (t *trace) explainMissingContent(ctx context.Context, client *api.Client) string {
	missing := 0
	for _, event := range t.events {
		if event.Fields.PayloadRef != "" && t.payloads[event.Fields.EventID] == nil {
			missing++
		}
	}
	if missing == 0 {
		return ""
	}
	if len(t.payloads) == 0 {
		if who, err := client.Whoami(ctx); err == nil && who.IsAuditor() {
			t.payloadsErr = nil
			return "There are no payloads because this is an auditor's key, which sees a run's structure " +
				"and not its content. An engineer's or admin's key sees both."
		}
	}
	if t.payloadsErr != nil {
		return fmt.Sprintf("The payloads could not be read, so this is the structure only: %v.", t.payloadsErr)
	}
	return fmt.Sprintf("The API gave no payload for %d of the events that refer to one.", missing)
}

func (t *trace) overview(c *call, at tracePosition) getTraceReply {
	gaps := timeline.Gaps(t.events)
	reply := getTraceReply{TraceID: t.id, EventCount: len(t.events)}
	for _, gap := range gaps {
		reply.UnrecordedCalls += gap.Calls
	}
	if len(gaps) > 0 {
		c.notef("The record is incomplete: calls ran unrecorded (at least %d). See gaps.", reply.UnrecordedCalls)
	}

	page := c.page(reply)
	if t.divergencesErr == nil {
		reply.DivergenceCount = new(len(t.divergences))
		reply.Divergences = fit.Take(page, from(t.divergences, at.Divergences), maxDivergences, t.divergenceRow)
	}
	reply.Gaps = fit.Take(page, from(gaps, at.Gaps), maxGaps, gapRow)
	events := from(t.events, at.Events)
	var cuts []bool // may have one more than the events that were taken
	reply.Events = fit.Take(page, events, fit.MaxReply, func(event api.Record[api.Event]) jsontext.Value {
		row, cut := t.shortEvent(event)
		cuts = append(cuts, cut)
		return row
	})
	if slices.Contains(cuts[:len(reply.Events)], true) {
		c.notef(`Events marked "shortened" were cut where "…" shows. Pass one's event_id to get it in full.`)
	}

	next := tracePosition{
		Events:      at.Events + uint32(len(reply.Events)),
		Divergences: at.Divergences + uint32(len(reply.Divergences)),
		Gaps:        at.Gaps + uint32(len(reply.Gaps)),
	}
	if len(reply.Events) < len(events) {
		reply.Truncated = fmt.Sprintf("This reply has events %d to %d of %d.", at.Events+1, next.Events, len(t.events))
	}
	reply.footer = c.last()
	if reply.Truncated != "" || int(next.Divergences) < len(t.divergences) || int(next.Gaps) < len(gaps) {
		reply.footer = c.more(next)
	}
	return reply
}

func (t *trace) event(c *call, id string, at tracePosition) (any, error) {
	i := slices.IndexFunc(t.events, func(event api.Record[api.Event]) bool { return event.Fields.EventID == id })
	if i < 0 {
		return nil, fmt.Errorf("trace %q has no event %q; call get_trace without event_id to see its events", t.id, id)
	}
	event := t.events[i]
	if t.payloadsErr != nil && event.Fields.PayloadRef != "" {
		return nil, fmt.Errorf("the event's payload could not be read: %w", t.payloadsErr)
	}
	whole := t.eventRow(event.Fields, event.JSON, t.payloads[id], false)

	reply := getEventReply{TraceID: t.id, EventID: id}
	page := c.page(reply)
	if at.Bytes == 0 && page.Holds(whole) {
		reply.Event, reply.footer = whole, c.last()
		return reply, nil
	}
	c.notef("This event comes in parts. Join the text of each, in order, to get its JSON.")
	reply.Part, reply.footer = new(page.Part(whole, int(at.Bytes))), c.last()
	if end := reply.Part.End(); end < len(whole) {
		reply.footer = c.more(tracePosition{Bytes: uint32(end)})
	}
	return reply, nil
}

func (t *trace) shortEvent(event api.Record[api.Event]) (row jsontext.Value, cut bool) {
	structure, cut := fit.Shorten(event.JSON, maxStructure)
	payload := t.payloads[event.Fields.EventID]
	if payload != nil {
		var payloadCut bool
		payload, payloadCut = fit.Shorten(payload, maxPayload)
		cut = cut || payloadCut
	}
	return t.eventRow(event.Fields, structure, payload, cut), cut
}

func (t *trace) eventRow(event api.Event, structure, payload jsontext.Value, cut bool) jsontext.Value {
	return fit.Merge(structure, struct {
		Time      string         `json:"time,omitempty"`
		Diverged  bool           `json:"diverged,omitzero"`
		Shortened bool           `json:"shortened,omitzero"`
		Payload   jsontext.Value `json:"payload,omitzero"`
	}{readable(event.WallNanos), t.diverged[event.CallSite], cut, payload})
}

func (t *trace) divergenceRow(divergence api.Record[api.CallSite]) jsontext.Value {
	var place struct {
		EventID string `json:"event_id,omitempty"`
	}
	if i := slices.IndexFunc(t.events, func(event api.Record[api.Event]) bool {
		return event.Fields.CallSite == divergence.Fields
	}); i >= 0 {
		place.EventID = t.events[i].Fields.EventID
	}
	row, _ := fit.Shorten(divergence.JSON, maxRow)
	return fit.Merge(row, place)
}

func gapRow(gap timeline.Gap) jsontext.Value {
	return fit.Within(struct {
		EventID string `json:"event_id"`
		AgentID string `json:"agent_id"`
		Reason  string `json:"reason,omitempty"`
		Calls   int    `json:"calls"`
	}{gap.Event.EventID, gap.Event.AgentID, gap.Event.Attrs.Reason, gap.Calls}, maxRow)
}
