package coding

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// isCodexTelemetry tells Codex's log records, which tell of all calls, and its
// spans. Those are of the program's own functions, and few of them are calls.
func isCodexTelemetry(r *record) bool {
	service, language := r.Resource("service.name"), r.Resource("telemetry.sdk.language")
	return strings.HasPrefix(r.Scope(), "codex_otel") || strings.HasPrefix(r.Get("target"), "codex_") ||
		r.Form() == dialect.Log && strings.HasPrefix(r.Name(), "codex.") ||
		strings.HasPrefix(service, "codex") && service == r.Scope() && cmp.Or(language, "rust") == "rust"
}

func readCodexTelemetry(r *record) facts {
	f := newFacts(r.ReadAs(dialect.Known{Usage: []string{"codex.usage.", "codex.turn.token_usage."}}))
	thread := r.Get("conversation.id")
	if id := r.Get("thread.id"); thread == "" && strings.Contains(id, "-") { // or else it is the system's number for a thread
		thread = id
	}
	if r.TraceID == "" { // a log record that is about to be sealed, and names its thread in no usual way
		f.TraceID = r.Get("thread_id")
	}
	f.inSession(r, Codex, thread)
	f.model = strings.Clone(r.Get("model"))
	id, tool := r.Get("call_id"), codexTool(r.Get("tool_namespace"), r.Get("tool_name"))

	switch name := r.Name(); {
	case name == "session_task.turn":
		f.ModelName, f.Summary = r.Get("model"), true
	case r.Form() == dialect.Span && f.Usage.Total() > 0:
		f.answered("", f.Usage)
	case r.Form() == dialect.Span && id != "" && name == r.Get("tool_name"):
		f.asked(id, tool, "")
		f.Phase, f.Status = r.Phase, ""
		if r.Get("aborted") == "true" {
			f.Status = event.Cancelled
		}

	case name == "codex.user_prompt":
		f.prompted("", r.Get("prompt"))
		if f.Text == "[REDACTED]" {
			f.Text, f.vagueness = "", 1
		}
		f.thread = strings.Clone(thread)
	case r.Form() == dialect.Log && r.Get("input_token_count") != "":
		f.answered(r.Get("model"), countTokens(r.Get, false,
			"input_token_count", "input", "output_token_count", "output", "cached_token_count", "cache_read",
			"cache_write_token_count", "cache_write", "reasoning_token_count", "reasoning"))
	case name == "codex.tool_decision" && id != "":
		f.asked(id, tool, "")
		refusal := map[string]event.Status{"denied": event.Denied, "abort": event.Cancelled}[r.Get("decision")]
		if refusal != "" {
			f.ended(id, refusal, "")
		}
	case name == "codex.tool_result":
		readCodexResult(r, f, id, tool)
	}
	return f
}

func readCodexResult(r *record, f facts, id, tool string) {
	output := r.Get("output")
	status := codexStatus(output)
	if status == event.OK && r.Get("success") == "false" {
		status = event.Error
	}
	f.asked(id, tool, r.Get("arguments"))
	f.ended(id, status, output)
	f.took(r.Get("duration_ms"))

	// A sub-agent's records name only its own thread, and so lie in a trace of that
	// name. This record goes there too, to join that trace to the session.
	if child := gjson.Get(output, "agent_id").Str; tool == "spawn_agent" && child != "" && len(child) <= event.MaxName {
		f.TraceID = child
	}
}
