package coding

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

var copilot = Agent{
	ID: Copilot,
	sentHook: func(h Hook) bool {
		// Under Claude Code's names for events, it differs by its time and by its file.
		timed := h.Get("timestamp") != nil && h.Get("transcript_path") == nil && !hasAnyPrefix(h.Name(), "Before", "After", "PreCompress")
		return h.Get("sessionId") != nil || h.transcriptIs("events.jsonl") || timed
	},
	hookStatus: func(_ string, response gjson.Result) event.Status {
		return cmp.Or(hookStatuses[first(response, "resultType", "result_type").Str], event.OK)
	},
}

// copilotEvents names Copilot's events, which carry no name, by their members.
// The first that fits counts.
var copilotEvents = [][]string{
	{"postToolUse", "toolResult"},
	{"postToolUseFailure", "toolName", "error"},
	{"preToolUse", "toolName", "toolArgs"},
	{"userPromptTransformed", "transformedPrompt"},
	{"userPromptSubmitted", "prompt"},
	{"subagentStop", "agentName", "stopReason"},
	{"subagentStart", "agentName"},
	{"agentStop", "stopReason"},
	{"errorOccurred", "error"},
	{"preCompact", "trigger"},
	{"sessionStart", "source"},
	{"sessionEnd", "reason"},
	{"unnamed", "sessionId"},
}

func copilotEventName(h Hook) string {
	lacks := func(member string) bool { return h.Get(member) == nil }
	if lacks("sessionId") {
		return ""
	}
	fits := slices.IndexFunc(copilotEvents, func(known []string) bool { return !slices.ContainsFunc(known[1:], lacks) })
	return copilotEvents[fits][0]
}
