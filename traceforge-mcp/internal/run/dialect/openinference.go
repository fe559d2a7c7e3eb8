package dialect

import (
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// openInference is the convention of Arize's instrumentors.
var openInference = convention{
	kinds: map[string]map[string]kind{"openinference.span.kind": {
		"llm": modelCall, "embedding": modelCall, "tool": toolCall, "agent": agentRun,
	}},
	names: names{
		agent:      {"agent.name"},
		model:      {"llm.response.model_name", "llm.model_name", "llm.request.model_name", "embedding.model_name"},
		askedModel: {"llm.request.model_name", "llm.invocation_parameters>model"},
		provider:   {"llm.provider", "llm.system"},
		tier:       {"llm.invocation_parameters>service_tier"},
		cost:       {"llm.cost.total"},
		settings:   {"llm.invocation_parameters"},
		tool:       {"tool.name"},
		callID:     {"tool.id", "tool_call.id"},
		input:      {"input.value"},
		output:     {"output.value"},
	},
	usage: []string{"llm.token_count."},
	prepare: func(r *record) {
		for _, f := range []field{input, output} {
			if r.said[f] == "__REDACTED__" { // which stands for what the sender hid
				r.said[f] = ""
			}
		}
		// OpenAI's Agents SDK has a span for each hand-off, which the instrumentor marks as
		// a tool's. The model's own call of a transfer tool is the step, and this its effect.
		handsOff := r.name() == "handoff" || strings.HasPrefix(r.name(), "handoff to ")
		if handsOff && r.said[kindOf] == toolCall && r.said[tool] == "" {
			r.said[kindOf] = other
		}
	},
	finish: func(r *record, f *Facts) {
		if f.Kind != event.ModelCall {
			return
		}
		readFlattened(r, f, "llm.input_messages.", "llm.output_messages.")
		if r.whole() && f.Tools == nil {
			f.Tools = r.pool.Tools(r.list("llm.tools."))
		}
	},
}
