package files

import (
	"cmp"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
)

// Langfuse's page downloads {"trace": …, "observations": […]}. Its API and SDKs
// give the trace with its observations inside, and its batch exports give traces
// and observations one by one. All become spans as Langfuse's own SDK sends them.

func isLangfuseTrace(v value) bool {
	trace := cmp.Or(v.Get("trace").Raw, v.Raw)
	has := func(names ...string) bool { return get(parse(trace), names...).Exists() }
	return has("id") && has("timestamp") && !has("traceId", "role") &&
		has("observations", "projectId", "htmlPath", "bookmarked")
}

func isObservation(v value) bool {
	return get(v, "traceId").Exists() && get(v, "startTime").Exists() && v.Get("type").Exists() && v.Get("id").Exists()
}

func (t *translation) loneObservation(v value) { t.emit(t.observation(v, get(v, "traceId").Str)) }

// langfuseTrace makes a span of the trace itself, since its user, session and
// input may be on no observation, and its top observation may be missing.
func (t *translation) langfuseTrace(v value) {
	trace := parse(cmp.Or(v.Get("trace").Raw, v.Raw))
	id := trace.Get("id").Str
	root := &wire.Span{
		TraceID: asID(id, wire.TraceIDSize), SpanID: asID("trace "+id, wire.SpanIDSize),
		Name: cmp.Or(trace.Get("name").Str, "trace"), Start: t.timeOf(trace.Get("timestamp")),
	}
	metadata := decoded(trace.Get("metadata"))
	var as attributes
	as.add("langfuse.user.id", get(trace, "userId"))
	as.add("langfuse.session.id", get(trace, "sessionId"))
	as.add("langfuse.trace.input", decoded(trace.Get("input")))
	as.add("langfuse.trace.output", decoded(trace.Get("output")))
	as.under("langfuse.trace.metadata.", without(metadata, "resourceAttributes"))
	as.add("langfuse.export", without(trace, "input", "output", "metadata", "observations"))
	root.Attributes, root.Resource = wire.Attributes(as), wire.Attributes(members(metadata.Get("resourceAttributes")))

	// Where a download lists the observations twice, the outer list is the fuller.
	observations := list(v.Get("observations"))
	if len(observations) == 0 {
		observations = list(trace.Get("observations"))
	}
	var spans []*wire.Span
	present := map[string]bool{}
	for _, o := range slices.DeleteFunc(observations, func(o value) bool { return !o.IsObject() }) {
		s := t.observation(o, id)
		spans, present[s.SpanID] = append(spans, s), true
	}
	for _, s := range spans {
		if s.ParentID == "" && s.Status.Code == wire.StatusError {
			root.Status = s.Status
		}
		if !present[s.ParentID] {
			s.ParentID = root.SpanID
		}
		if s.Start != 0 {
			root.Start = min(cmp.Or(root.Start, s.Start), s.Start)
		}
		root.End = max(root.End, s.Start, s.End)
	}
	root.End = max(root.End, root.Start)
	t.emit(append(spans, root)...)
}

func (t *translation) observation(o value, traceID string) *wire.Span {
	s := &wire.Span{
		TraceID: asID(traceID, wire.TraceIDSize), SpanID: asID(o.Get("id").Str, wire.SpanIDSize),
		ParentID: asID(get(o, "parentObservationId").Str, wire.SpanIDSize), Name: o.Get("name").Str,
		Start: t.timeOf(get(o, "startTime")), End: t.timeOf(get(o, "endTime")),
	}
	kind := strings.ToLower(o.Get("type").Str)
	if kind == "event" {
		s.End = s.Start
	}
	if strings.EqualFold(o.Get("level").Str, "error") {
		s.Status = wire.Status{Code: wire.StatusError, Message: get(o, "statusMessage").Str}
	}

	// What came to Langfuse as a span has its attributes in the metadata. They may
	// know that a plain span was a tool call, and Langfuse's own are said anew below.
	metadata := decoded(o.Get("metadata"))
	as := slices.DeleteFunc(members(decoded(metadata.Get("attributes"))), func(a wire.Attribute) bool {
		return strings.HasPrefix(a.Key, "langfuse.observation.")
	})
	s.Resource, s.Scope.Name = wire.Attributes(members(metadata.Get("resourceAttributes"))), metadata.Get("scope.name").Str
	if kind != "span" {
		as.text("langfuse.observation.type", kind)
	}
	as.add("langfuse.observation.input", decoded(o.Get("input")))
	as.add("langfuse.observation.output", decoded(o.Get("output")))
	as.add("langfuse.observation.model.name", get(o, "model", "providedModelName"))
	as.add("langfuse.observation.model.parameters", decoded(get(o, "modelParameters")))
	as.add("langfuse.user.id", get(o, "userId"))
	as.add("langfuse.session.id", get(o, "sessionId"))
	if details := decoded(get(o, "usageDetails")); len(members(details)) > 0 {
		as.add("langfuse.observation.usage_details", details)
	} else if unit := get(o, "usage.unit", "unit").Str; unit == "" || unit == "TOKENS" {
		as.add("gen_ai.usage.input_tokens", positive(get(o, "usage.input", "promptTokens")))
		as.add("gen_ai.usage.output_tokens", positive(get(o, "usage.output", "completionTokens")))
		as.add("gen_ai.usage.total_tokens", positive(get(o, "usage.total", "totalTokens")))
	}
	as.add("gen_ai.usage.cost", positive(get(o, "costDetails.total", "calculatedTotalCost", "totalCost")))
	if metadata.IsObject() {
		as.under("langfuse.observation.metadata.", without(metadata, "attributes", "resourceAttributes"))
	} else {
		as.add("langfuse.observation.metadata", metadata)
	}
	as.add("langfuse.export", without(o, "input", "output", "metadata"))
	s.Attributes = wire.Attributes(as)
	return s
}
