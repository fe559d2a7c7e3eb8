package files

import (
	"cmp"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
)

// A trace of Jaeger's is what its page downloads and its /api/traces returns.

func isJaegerTrace(v value) bool { return v.Get("spans.0.operationName").Exists() }

func (t *translation) jaegerTrace(trace value) {
	resources := map[string]wire.Attributes{}
	for id, process := range trace.Get("processes").All() {
		resources[id.Str] = jaegerResource(process)
	}
	for _, v := range list(trace.Get("spans")) {
		s := &wire.Span{
			TraceID: jaegerID(get(v, "traceID"), wire.TraceIDSize), SpanID: jaegerID(v.Get("spanID"), wire.SpanIDSize),
			ParentID: jaegerID(v.Get("parentSpanID"), wire.SpanIDSize), Name: v.Get("operationName").Str,
			Start: microseconds(v.Get("startTime")),
		}
		s.TraceID = cmp.Or(s.TraceID, jaegerID(trace.Get("traceID"), wire.TraceIDSize))
		s.End = s.Start + microseconds(v.Get("duration"))
		if s.Resource = resources[v.Get("processID").Str]; s.Resource == nil {
			s.Resource = jaegerResource(v.Get("process"))
		}
		jaegerReferences(s, list(v.Get("references")))
		s.Attributes = slices.DeleteFunc(jaegerTags(v.Get("tags")), func(a wire.Attribute) bool {
			return restoreField(s, a)
		})
		for _, log := range list(v.Get("logs")) {
			fields := jaegerTags(log.Get("fields"))
			e := wire.Event{Name: fields.Get("event"), Time: microseconds(log.Get("timestamp"))}
			e.Attributes = slices.DeleteFunc(fields, func(a wire.Attribute) bool { return a.Key == "event" })
			s.Events = append(s.Events, e)
		}
		t.emit(s)
	}
}

// jaegerID puts back the leading zeros that Jaeger leaves out.
func jaegerID(id value, size int) string {
	if id.Str == "" {
		return ""
	}
	return strings.Repeat("0", max(2*size-len(id.Str), 0)) + id.Str
}

func microseconds(v value) wire.Uint64 { return wire.Uint64(max(v.Int(), 0)) * 1e3 }

func jaegerTags(tags value) wire.Attributes {
	var as attributes
	for _, tag := range list(tags) {
		as.add(tag.Get("key").Str, tag.Get("value"))
	}
	return wire.Attributes(as)
}

func jaegerResource(process value) wire.Attributes {
	as := attributes(jaegerTags(process.Get("tags")))
	as.add("service.name", process.Get("serviceName"))
	return wire.Attributes(as)
}

// jaegerReferences takes the first reference within the trace for the parent,
// preferring one that says so. The others are links.
func jaegerReferences(s *wire.Span, references []value) {
	slices.SortStableFunc(references, func(a, b value) int { // CHILD_OF sorts before FOLLOWS_FROM
		return cmp.Compare(a.Get("refType").Str, b.Get("refType").Str)
	})
	for _, r := range references {
		link := wire.Link{
			TraceID: jaegerID(r.Get("traceID"), wire.TraceIDSize), SpanID: jaegerID(r.Get("spanID"), wire.SpanIDSize),
		}
		if link.TraceID == s.TraceID && (s.ParentID == "" || s.ParentID == link.SpanID) {
			s.ParentID = link.SpanID
		} else {
			s.Links = append(s.Links, link)
		}
	}
}

// restoreField reports whether a tag stands for a field of an OTLP span, and if
// so sets that field.
func restoreField(s *wire.Span, tag wire.Attribute) bool {
	lower := strings.ToLower(tag.Value[:min(len(tag.Value), 16)])
	switch tag.Key {
	case "span.kind":
		s.Kind = spanKinds[lower]
	case "otel.status_code":
		s.Status.Code = max(s.Status.Code, statusCodes[lower])
	case "error":
		if lower != "true" {
			return false
		}
		s.Status.Code = wire.StatusError
	case "otel.status_description":
		s.Status.Message = tag.Value
	case "otel.scope.name", "otel.library.name":
		s.Scope.Name = tag.Value
	case "otel.scope.version", "otel.library.version":
		s.Scope.Version = tag.Value
	default:
		return false
	}
	return true
}
