package files

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
)

// The console exporter of OpenTelemetry's Python SDK prints each span as a JSON
// object, among whatever else the program prints.

// consoleStart matches the start of such a span.
var consoleStart = lazy.Regexp(`\{\s*"name":\s*"(?:[^"\\\n]|\\.)*",\s*"context":\s*\{\s*"trace_id":\s*"0x`)

// printedValues yields the spans in a program's output, and passes over the rest.
func printedValues(r io.Reader, yield func(value, error) bool) {
	rest, err := io.ReadAll(r)
	if err != nil {
		err = fmt.Errorf("read the console's output: %w", err)
	}
	var damaged error
	for number := 1; err == nil; number++ {
		at := consoleStart().FindIndex(rest)
		if at == nil {
			break
		}
		// Another thread may have printed into a span. Those after it are still good.
		raw, bad := jsontext.NewDecoder(bytes.NewBuffer(rest[at[0]:]), lenient...).ReadValue()
		if bad != nil {
			rest = rest[at[1]:]
			damaged = cmp.Or(damaged, fmt.Errorf("its span %d is cut short, or has other text in it", number))
			continue
		}
		rest = rest[at[0]+len(raw):]
		if crowded := rawjson.CheckParts(raw); crowded != nil {
			err = fmt.Errorf("its span %d is too large: %w", number, crowded)
		} else if !yield(compact(raw), nil) {
			return
		}
	}
	if err = cmp.Or(err, damaged); err != nil {
		yield(value{}, err)
	}
}

func isConsoleSpan(v value) bool {
	return v.Get("context.span_id").Exists() && v.Get("start_time").Exists()
}

func (t *translation) consoleSpan(v value) {
	id := func(v value) string { return strings.TrimPrefix(v.Str, "0x") }
	attributesOf := func(v value) wire.Attributes { return wire.Attributes(members(v.Get("attributes"))) }
	s := &wire.Span{
		TraceID: id(v.Get("context.trace_id")), SpanID: id(v.Get("context.span_id")), ParentID: id(v.Get("parent_id")),
		Name: v.Get("name").Str, Start: t.timeOf(v.Get("start_time")), End: t.timeOf(v.Get("end_time")),
	}
	s.Kind = spanKinds[strings.TrimPrefix(strings.ToLower(v.Get("kind").Str), "spankind.")]
	s.Status = wire.Status{
		Code: statusCodes[strings.ToLower(v.Get("status.status_code").Str)], Message: v.Get("status.description").Str,
	}
	s.Attributes, s.Resource = attributesOf(v), wire.Attributes(members(get(v, "resource.attributes", "resource")))
	for _, e := range list(v.Get("events")) {
		s.Events = append(s.Events, wire.Event{
			Name: e.Get("name").Str, Time: t.timeOf(e.Get("timestamp")), Attributes: attributesOf(e),
		})
	}
	for _, l := range list(v.Get("links")) {
		s.Links = append(s.Links, wire.Link{
			TraceID: id(l.Get("context.trace_id")), SpanID: id(l.Get("context.span_id")), Attributes: attributesOf(l),
		})
	}
	t.emit(s)
}
