package dialect

import (
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// llamaIndex is what OpenInference and OpenLLMetry record of LlamaIndex, which is
// each call of its methods.
var llamaIndex = convention{
	owns: func(r *record) bool {
		return r.form == Span && (strings.HasSuffix(r.scope, ".llama_index") || strings.HasSuffix(r.scope, ".llamaindex"))
	},
	names: names{arguments: {"tool.arguments"}},
	prepare: func(r *record) {
		switch {
		case r.said[tool] != "":
			r.said[kindOf] = toolCall
		case r.kind() == modelCall && strings.Contains(r.name(), "._prepare_chat_with_tools") &&
			r.tokens.Usage().Total() == 0:
			r.said[kindOf] = other // a method of every model, which only prepares a request
		}
		for _, event := range []string{r.said[input], r.said[output]} {
			if match := currentAgent().FindStringSubmatch(event); match != nil && r.kind() != toolCall {
				r.fallBack(agent, AgentIn(match[1]))
			}
		}
	},
}

// currentAgent finds the agent's name in a workflow's event, as JSON or as Python prints it.
var currentAgent = lazy.Regexp(`current_agent_name(?:='|": ?")([^'"\\]+)`)
