package dialect

import (
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// langfuse is the convention of Langfuse's SDKs.
var langfuse = convention{
	kinds: map[string]map[string]kind{"langfuse.observation.type": {
		"generation": modelCall, "embedding": modelCall, "tool": toolCall, "agent": agentRun,
	}},
	names: names{
		top:         {"langfuse.internal.as_root", "langfuse.internal.is_app_root"},
		session:     {"langfuse.session.id"},
		user:        {"langfuse.user.id"},
		model:       {"langfuse.observation.model.name"},
		usageObject: {"langfuse.observation.usage_details"},
		cost:        {"langfuse.observation.cost_details>total"},
		settings:    {"langfuse.observation.model.parameters"},
		tier:        {"langfuse.observation.model.parameters>service_tier"},
		input:       {"langfuse.observation.input", "langfuse.trace.input"},
		output:      {"langfuse.observation.output", "langfuse.trace.output"},
		errorText:   {"langfuse.observation.status_message"},
	},
	prepare: func(r *record) {
		if r.get("langfuse.observation.level") == "ERROR" {
			r.statusCode = statusError
		}
		// Langfuse's own figures do not overlap, and its costs add up in the same way.
		r.tokens.Apart = gjson.Get(r.said[usageObject], "input").Exists()
		details := gjson.Parse(r.get("langfuse.observation.cost_details"))
		if r.said[cost] == "" && details.Get("*").Type == gjson.Number {
			sum := 0.0
			for part := range details.Values() {
				sum += part.Num
			}
			r.said[cost] = strconv.FormatFloat(sum, 'g', -1, 64)
		}
	},
	finish: func(r *record, f *Facts) {
		// Its handler for LangChain lists the tools on offer among the messages.
		f.Tools = slices.Clip(f.Tools)
		f.Messages = slices.DeleteFunc(f.Messages, func(m *chat.Message) bool {
			if m.Role != chat.Tool || len(m.Parts) != 1 || m.Parts[0].CallID != "" {
				return false
			}
			offered := r.pool.Tools(m.Parts[0].Text)
			if len(offered) != 1 || offered[0].Parameters == "" {
				return false
			}
			f.Tools = append(f.Tools, offered[0])
			return true
		})
	},
}
