package files

import (
	"cmp"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
)

// MLflow saves a trace as {"info": …, "data": {"spans": […]}}. A span's attributes are
// those that it sends over OTLP. Version 3 of its schema has OTLP's ids in base64, and
// version 2 has them in hex, in a "context".

// mlflowTraceIn returns the trace that v is or, as a row of its search, holds as text.
func mlflowTraceIn(v value) value {
	if inner := v.Get("trace"); strings.Contains(inner.Str, `"spans"`) {
		return decoded(inner)
	}
	return v
}

func isMLflowTrace(v value) bool {
	v = mlflowTraceIn(v)
	return v.Get("info").IsObject() && v.Get("data.spans").IsArray()
}

func (t *translation) mlflowTrace(v value) {
	v = mlflowTraceIn(v)
	info := v.Get("info")
	for _, span := range list(v.Get("data.spans")) {
		s := &wire.Span{
			TraceID:  mlflowID(get(span, "context.trace_id", "trace_id"), wire.TraceIDSize),
			SpanID:   mlflowID(get(span, "context.span_id", "span_id"), wire.SpanIDSize),
			ParentID: mlflowID(get(span, "parent_span_id", "parent_id"), wire.SpanIDSize),
			Name:     span.Get("name").Str,
			Start:    t.nanoseconds(get(span, "start_time_unix_nano", "start_time")),
			End:      t.nanoseconds(get(span, "end_time_unix_nano", "end_time")),
		}
		code := strings.TrimPrefix(strings.ToLower(get(span, "status.code", "status_code").Str), "status_code_")
		s.Status = wire.Status{Code: statusCodes[code], Message: get(span, "status.message", "status_message").Str}
		for _, e := range list(span.Get("events")) {
			at := t.nanoseconds(get(e, "time_unix_nano", "timestamp"))
			s.Events = append(s.Events, wire.Event{
				Name: e.Get("name").Str, Time: at, Attributes: wire.Attributes(members(e.Get("attributes"))),
			})
		}

		as := members(decoded(span.Get("attributes")))
		if s.ParentID == "" { // the trace's own facts go on its top span
			metadata := get(info, "trace_metadata", "request_metadata")
			as.add("mlflow.trace.session", metadata.Get(`mlflow\.trace\.session`))
			as.add("mlflow.trace.user", metadata.Get(`mlflow\.trace\.user`))
			as.add("mlflow.export", info)
		}
		s.Attributes = wire.Attributes(as)
		t.emit(s)
	}
}

// mlflowID reads an id in base64 or in hex, which may have a prefix.
func mlflowID(v value, size int) string {
	id := strings.TrimPrefix(strings.TrimPrefix(v.Str, "0x"), "tr-")
	parsed, _ := wire.ParseID(id, size) // any other is hashed
	return cmp.Or(parsed, asID(id, size))
}

// nanoseconds reads a time that counts them, as a number or as a string.
func (t *translation) nanoseconds(v value) wire.Uint64 {
	if v.Uint() == 0 {
		return t.timeOf(v)
	}
	return wire.Uint64(v.Uint())
}
