package files

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// LangSmith's runs come whole from its API, perhaps with their children inside, or
// in the two parts in which its SDK sends them: a post and then a patch. All become
// spans as LangSmith's own exporter to OpenTelemetry writes them.

func isLangSmithRun(v value) bool {
	return runID(v) != "" && get(v, "run_type", "dotted_order").Exists() || v.Get("operation").Str == "patch"
}

func runID(v value) string { return get(v, "id", "run_id").Str }

func (t *translation) langSmithRun(v value) {
	id := runID(v)
	_, begun := t.runs[id]
	if !begun && v.Get("run_type").Exists() && get(v, "end_time").Exists() && !v.Get("operation").Exists() {
		t.run(v, "", "")
		return
	}
	t.keep(v)
	if t.runs == nil {
		t.runs = map[string][]value{}
	}
	if t.runs[id] = append(t.runs[id], v); len(t.runs[id]) == 1 {
		t.order = append(t.order, id)
	}
}

// endRuns joins the parts of each run. A patch is believed before a post.
func (t *translation) endRuns() {
	for _, id := range t.order {
		parts := t.runs[id]
		slices.Reverse(parts)
		slices.SortStableFunc(parts, func(a, b value) int {
			return cmp.Compare(a.Get("operation").Str, b.Get("operation").Str)
		})
		var whole attributes
		for _, part := range parts {
			for _, a := range members(part) {
				if !slices.ContainsFunc(whole, func(b wire.Attribute) bool { return a.Key == b.Key }) && a.Value != "{}" {
					whole = append(whole, a)
				}
			}
		}
		t.run(gjson.ParseBytes(wire.Attributes(whole).AppendObject(nil)), "", "")
	}
}

// run emits a run and those inside it, which may leave their trace and parent unsaid.
func (t *translation) run(v value, traceID, parentID string) {
	id, kind := runID(v), v.Get("run_type").Str
	top, _, _ := strings.Cut(v.Get("dotted_order").Str, ".") // a time, then Z, then an id
	_, topID, _ := strings.Cut(top, "Z")
	parentID = cmp.Or(v.Get("parent_run_id").Str, parentID)
	traceID = cmp.Or(v.Get("trace_id").Str, traceID, topID, parentID, id)
	s := &wire.Span{
		TraceID: asID(traceID, wire.TraceIDSize), SpanID: asID(id, wire.SpanIDSize),
		ParentID: asID(parentID, wire.SpanIDSize),
		Name:     v.Get("name").Str, Start: t.timeOf(v.Get("start_time")), End: t.timeOf(v.Get("end_time")),
	}
	if failure := v.Get("error").Str; failure != "" {
		s.Status = wire.Status{Code: wire.StatusError, Message: failure}
	}

	inputs, outputs, parameters := v.Get("inputs"), v.Get("outputs"), v.Get("extra.invocation_params")
	var as attributes
	as.text("langsmith.span.kind", kind)
	switch kind {
	case "llm":
		as.text("gen_ai.response.model", new(chat.Pool).Response(outputs.Raw).Model)
		as.add("gen_ai.request.model", get(v, "extra.metadata.ls_model_name",
			"extra.invocation_params.model", "extra.invocation_params.model_name"))
		as.add("gen_ai.tool.definitions", parameters.Get("tools"))
		as.add("llm.invocation_parameters", without(parameters, "tools"))
	case "tool":
		as.add("gen_ai.tool.call.id", v.Get("extra.tool_call_id"))
		if len(members(inputs)) == 1 && inputs.Get("input").Exists() { // which only wraps the arguments
			inputs = inputs.Get("input")
		}
	}
	as.add("gen_ai.prompt", inputs)
	as.add("gen_ai.completion", outputs)
	for _, count := range []string{"prompt_tokens", "completion_tokens", "total_tokens"} {
		as.add("gen_ai.usage."+count, positive(get(v, count, "token_usage."+count)))
	}
	as.under("gen_ai.usage.prompt.", v.Get("prompt_token_details"))
	as.add("gen_ai.usage.cost", positive(get(v, "total_cost", "costs.total_cost")))
	as.under("langsmith.metadata.", get(v, "extra.metadata", "metadata", "custom_metadata"))
	as.add("langsmith.export", without(v, "inputs", "outputs", "extra", "child_runs"))
	as.add("langsmith.export.extra", without(v.Get("extra"), "metadata", "invocation_params"))
	s.Attributes = wire.Attributes(as)

	for _, child := range list(v.Get("child_runs")) {
		t.run(child, traceID, id)
	}
	t.emit(s)
}
