package coding

import (
	"cmp"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// isClaudeTelemetry tells Claude Code's spans and log records. Each tells of most
// calls, under the ids that its other channels use.
func isClaudeTelemetry(r *record) bool {
	return strings.HasPrefix(r.Scope(), "com.anthropic.claude_code") || strings.HasPrefix(r.Name(), "claude_code.")
}

var claudeSpans = map[string]event.Kind{"claude_code.tool": event.ToolCall, "claude_code.llm_request": event.ModelCall}

const claudeRedacted = "<REDACTED>"

func readClaudeTelemetry(r *record) facts {
	f := newFacts(r.ReadAs(dialect.Known{
		Kind: claudeSpans[r.Name()], Model: r.Get("model"), Tool: r.Get("tool_name"), CallID: r.Get("tool_use_id"),
		Error: r.Get("error"), Failed: r.Get("success") == "false",
	}))
	f.inSession(r, cmp.Or(f.Service, ClaudeCode), cmp.Or(r.Get("session.id"), r.Resource("session.id")))
	id := r.Get("tool_use_id")
	switch strings.TrimPrefix(r.Name(), "claude_code.") {
	case "interaction":
		if text := r.Get("user_prompt"); text != "" {
			prompt := f.another()
			prompt.ParentID = ""
			readClaudePrompt(prompt, "", text)
			prompt.vagueness = 2 // a command such as /clear has this span too
		}
	case "user_prompt":
		if r.Get("command_source") != "builtin" {
			readClaudePrompt(f, r.Get("prompt.id"), r.Get("prompt"))
		}

	case "llm_request", "api_request", "api_error":
		readClaudeCall(r, f)
	case "assistant_response":
		text := r.Get("response")
		if text != claudeRedacted && r.Get("agent_id") == "" && r.Get("query_source") != "compact" {
			f.Answer = text
		}

	case "tool": // it never fails: the spans inside it say how the call ended
		if f.Status == event.OK {
			f.Status = ""
		}
		f.Output = cmp.Or(r.OfEvent("tool.output", "output", "content", "diff"), f.Output)
	case "tool.execution":
		addVerdict(r, f, f.Status)
		f.Status, f.Error = "", "" // they are the call's
	case "tool.blocked_on_user":
		if refusal := claudeRefusal(r); refusal != "" {
			addVerdict(r, f, refusal)
		}
	case "tool_decision":
		if refusal := claudeRefusal(r); refusal != "" {
			f.asked(id, r.Get("tool_name"), r.Get("tool_parameters"))
			f.ended(id, refusal, "")
		} else if id != "" {
			f.asked(id, r.Get("tool_name"), "")
		}
	case "tool_result":
		f.asked(id, r.Get("tool_name"), r.Get("tool_input"))
		f.ended(id, event.OK, "")
		if r.Get("success") == "false" {
			f.Status, f.Error = cmp.Or(claudeRefusal(r), event.Error), r.Get("error", "error_type")
		}
		f.took(r.Get("duration_ms"))
	}
	return f
}

func readClaudePrompt(f facts, id, text string) {
	switch {
	case text == claudeRedacted || text == "":
		f.prompted(id, "")
		f.vagueness = 1
	case !isClaudeNotice(text):
		f.prompted(id, text)
	}
}

func readClaudeCall(r *record, f facts) {
	status, given := f.Status, f.Usage
	f.answered(cmp.Or(f.ModelName, r.Get("model")), countTokens(r.Get, true,
		"input_tokens", "input", "output_tokens", "output", "cache_read_tokens", "cache_read",
		"cache_creation_tokens", "cache_write", "cache_creation_1h_tokens", "cache_write_1h"))
	if f.Usage.Total() == 0 {
		f.Usage = given
	}
	f.RequestID, f.Status = r.Get("request_id"), cmp.Or(status, event.OK)
	f.State(r.Get("cost_usd"))
	if r.Get("speed") == "fast" {
		f.Tier = "fast"
	}
	if strings.HasSuffix(r.Name(), "api_error") {
		f.failed(r.Get("error"))
	}
	if r.Form() == dialect.Log {
		f.took(r.Get("duration_ms"))
	}
}

// addVerdict gives a status to the tool call whose span lies around that of f.
func addVerdict(r *record, f facts, status event.Status) {
	verdict := f.another()
	verdict.ended(r.Get("tool_use_id"), status, "")
	verdict.Tool, verdict.Error, verdict.Adds = r.Get("tool_name"), f.Error, true
}

// claudeRefusal returns the status of a call that was not let run, or "".
func claudeRefusal(r *record) event.Status {
	switch {
	case r.Get("decision", "decision_type") != "reject":
		return ""
	case r.Get("source", "decision_source") == "user_abort":
		return event.Cancelled
	}
	return event.Denied
}
