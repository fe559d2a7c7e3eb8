// Package spans turns stored events into OpenTelemetry spans, each with the hash
// that leads back to its evidence.
//
// A span that was received keeps its ids, name, times, resource and attributes. Any other
// event is one span, under the span that it was recorded in or else under the trace's
// root, with the agent as its service. A trace id that is a UUID loses its hyphens, and
// any other is hashed.
//
// The root is the trace's start, named "invoke_agent AGENT". It has no duration, since it
// is sent before the run is over, and the outcome is on the span "end". A trace that does
// not begin with a start gets a root that stands for no event and has no hash.
//
// The two halves of a call make one span. A request that has no result yet goes as
// "request TOOL", and the whole call follows with its result.
package spans

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

const (
	scopeName   = "traceforge-mcp"
	maxSpanName = 200 // bytes, of a name that is made from content
)

// Gap says why a span lacks some of its event's content.
type Gap string

// The reasons. An erasure needs no saying: the step shows it.
const (
	Whole    Gap = ""
	Clipped  Gap = "clipped"
	Withheld Gap = "withheld"
	erased   Gap = "erased"
)

// Of returns a span for each of st's events, which the caller has found sound, but
// one for the two halves of a call. That one goes with the later half. A request
// whose result has yet to come goes by itself, as the result may never come.
//
// Each span's content first passes through trim, which says what it has left out.
func Of(st *catalog.Store, events []*ledger.StoredEvent, trim func(*event.Content) Gap) (all []*wire.Span, err error) {
	b := batch{st, map[place]*ledger.StoredEvent{}, map[string]string{}}
	for _, r := range events {
		b.known[place{r.TraceID, r.Seq}] = r
	}
	for _, r := range events {
		step, due, err := b.step(r)
		if err != nil {
			return nil, err
		} else if !due {
			continue
		}
		spans, err := b.spans(&step, trim(&step.Content))
		if err != nil {
			return nil, err
		}
		all = append(all, spans...)
	}
	return all, nil
}

// spans returns a step's span, which lies under the trace's root unless it names a
// parent.
//
// A trace that was not received as spans needs a root. Its first step is that
// root if it is a start; otherwise a span that stands in comes before it.
func (b batch) spans(step *joint, gap Gap) ([]*wire.Span, error) {
	if wasSpan(&step.Event) {
		return []*wire.Span{span(step, "", gap)}, nil
	}
	root, known := b.roots[step.TraceID]
	if !known {
		var err error
		if root, err = rootID(b.store, step.TraceID); err != nil {
			return nil, err
		}
		b.roots[step.TraceID] = root
	}
	s := span(step, root, gap)
	switch {
	case step.Seq != 1 || isOTLP(&step.Event):
		return []*wire.Span{s}, nil
	case step.Kind == event.Start:
		s.SpanID, s.ParentID = root, ""
		return []*wire.Span{s}, nil
	}
	start := joint{}
	start.Kind, start.Agent, start.Time = event.Start, step.Agent, step.Time
	start.TraceID, start.StoreID = step.TraceID, step.StoreID
	standIn := span(&start, "", Whole)
	standIn.SpanID = root
	return []*wire.Span{standIn, s}, nil
}

func span(step *joint, root string, gap Gap) *wire.Span {
	if step.Erased && wasSpan(&step.Event) && !dialect.IsToolName(step.Tool) {
		step.Tool = "" // version 0.1.0 sealed a span's name as a tool's
	}
	last := &step.Event
	if step.result != nil {
		last = &step.result.Event
	}
	s := &wire.Span{
		TraceID: traceID(step.TraceID),
		SpanID:  spanID(cmp.Or(last.SpanID, last.ID)),
		Start:   wire.Uint64(step.Time.UnixNano()),
		End:     wire.Uint64(step.Time.Add(step.Duration).UnixNano()),
		Name:    spanName(step),
	}
	s.ParentID = root
	if step.ParentID != "" {
		s.ParentID = spanID(step.ParentID)
	}

	asReceived := wasSpan(&step.Event) && s.SetMetadata(step.Content.Metadata) == nil
	if asReceived {
		tidy(s)
	} else {
		describe(s, step)
	}
	w := writer{s}
	w.genAI(step, asReceived)
	if !asReceived {
		w.body(step)
	}
	w.prose(&step.Content)
	w.evidence(step, last)
	if step.Erased {
		gap = erased
	}
	w.text(ownContent, string(gap))
	return s
}

func spanName(step *joint) string {
	switch {
	case step.Content.Name != "" && wasSpan(&step.Event):
		return step.Content.Name
	case step.Phase == event.Request:
		return strings.TrimSpace("request " + cmp.Or(step.Tool, step.Model))
	case step.Kind == event.Start:
		return strings.TrimSpace(invokeAgent + " " + step.Agent)
	case step.Kind == event.ToolCall:
		return strings.TrimSpace(executeTool + " " + step.Tool)
	case step.Kind == event.ModelCall:
		return strings.TrimSpace(chat + " " + step.Model)
	}
	return cmp.Or(text.Shorten(step.Content.Name, maxSpanName), string(step.Kind))
}

// describe gives s what a received span brings with it.
func describe(s *wire.Span, step *joint) {
	s.Resource = wire.Attributes{{Key: serviceName, Value: cmp.Or(step.Agent, scopeName)}}
	s.Scope.Name, s.Kind = scopeName, wire.KindInternal
	if step.Kind == event.ModelCall {
		s.Kind = wire.KindClient
	}
	if step.Status.Failed() || step.Outcome == event.Failure || step.Outcome == event.Timeout {
		s.Status.Code = wire.StatusError
		s.Attributes = wire.Attributes{{Key: errorType, Value: cmp.Or(string(step.Status), string(step.Outcome))}}
	}
}

var contentKeys = []string{ownText, ownInput, ownOutput, ownExtra, ownDir, ownAction, ownAlternatives, ownConfidence}

// tidy makes a received span fit to send on. No backend may refuse it, and no
// sender may speak in the recorder's name. What an earlier recorder wrote as an
// event's content is this event's content too, and so also keeps its name.
func tidy(s *wire.Span) {
	for i, a := range s.Attributes {
		if rest, found := strings.CutPrefix(a.Key, own); found {
			s.Attributes[i].Key = ownUpstream + rest
			if slices.Contains(contentKeys, a.Key) {
				s.Attributes = append(s.Attributes, a)
			}
		}
	}
	if s.Kind > wire.LastKind {
		s.Kind = 0
	}
	if s.Status.Code > wire.StatusError {
		s.Status.Code = 0
	}
	for i := range s.Links {
		link := &s.Links[i]
		link.TraceID, _ = wire.ParseID(link.TraceID, wire.TraceIDSize) // an empty id is allowed there
		link.SpanID, _ = wire.ParseID(link.SpanID, wire.SpanIDSize)
	}
}

// writer adds attributes to a span, but none that is empty or that the span
// came with.
type writer struct{ span *wire.Span }

func (w writer) has(key string) bool {
	return slices.ContainsFunc(w.span.Attributes, func(a wire.Attribute) bool {
		return a.Key == key && a.Value != "" && (!a.JSON || a.Value != "null")
	})
}

func (w writer) add(a wire.Attribute) {
	if a.Value == "" || w.has(a.Key) {
		return
	}
	w.span.Attributes = append(slices.DeleteFunc(w.span.Attributes, func(b wire.Attribute) bool { return b.Key == a.Key }), a)
}

func (w writer) text(key, value string) { w.add(wire.Attribute{Key: key, Value: value}) }

func (w writer) json(key, value string) { w.add(wire.Attribute{Key: key, Value: value, JSON: true}) }

func (w writer) number(key string, n int64) {
	if n != 0 {
		w.json(key, strconv.FormatInt(n, 10))
	}
}

// genAI writes what the event holds under OpenTelemetry's own names.
func (w writer) genAI(step *joint, asReceived bool) {
	switch {
	case step.Phase == event.Request: // the operation is on the result's span, so that it counts once
	case step.Kind == event.Start:
		w.text(operationName, invokeAgent)
	case step.Kind == event.ToolCall:
		w.text(operationName, executeTool)
	case asReceived && step.Usage.Output == 0: // it may be an embedding
	case step.Kind == event.ModelCall:
		w.text(operationName, chat)
	}
	if step.Kind == event.ToolCall {
		w.text(toolName, step.Tool)
		w.text(toolCallID, step.CallID)
		w.text(toolArguments, step.Content.Input)
		w.text(toolResult, step.Content.Output)
	}
	w.text(requestModel, step.Model)
	w.number(inputTokens, step.Usage.Input)
	w.number(outputTokens, step.Usage.Output)
	w.number(cacheReadTokens, step.Usage.CacheRead)
	w.number(cacheWriteTokens, step.Usage.CacheWrite)
	w.number(totalTokens, step.Usage.Unsplit)
}

// body writes what a received span has among its attributes already.
func (w writer) body(step *joint) {
	w.text(agentName, step.Agent)
	w.text(ownMetadata, step.Content.Metadata)
	if step.Kind != event.ToolCall {
		w.text(ownInput, step.Content.Input)
		w.text(ownOutput, step.Content.Output)
	}
}

func (w writer) prose(c *event.Content) {
	w.text(ownText, c.Text)
	w.text(ownExtra, c.Extra)
	w.text(ownDir, c.Dir)
	w.text(ownAction, c.Action)
	w.text(ownConfidence, c.Confidence)
	w.text(ownPerson, c.Person)
	if list, err := json.Marshal(c.Alternatives); err == nil && len(c.Alternatives) > 0 {
		w.json(ownAlternatives, string(list))
	}
}

// evidence writes what leads back to the signed events, and the rest of them.
func (w writer) evidence(step *joint, last *event.Event) {
	identify := func(prefix string, e *event.Event) {
		w.text(prefix+"id", e.ID)
		w.number(prefix+"seq", e.Seq)
		w.text(prefix+"hash", e.Hash)
	}
	w.text(ownStore, step.StoreID)
	w.text(ownTrace, step.TraceID)
	identify(ownEvent, last)
	if step.result != nil {
		identify(ownRequest, &step.request.Event)
	}
	w.text(ownKind, string(step.Kind))
	w.text(ownChannel, string(step.Channel))
	w.text(ownSender, step.Sender)
	w.text(ownPhase, string(step.Phase))
	w.text(ownStatus, string(last.Status))
	w.text(ownOutcome, string(step.Outcome))
	w.text(ownTarget, step.Target)
	w.number(ownRedactions, step.Redactions)
	if step.Priced {
		w.json(ownCost, strconv.FormatFloat(float64(step.Cost)/1e9, 'f', 9, 64))
	}
	if step.Late {
		w.json(ownLate, "true")
	}
}
