package dialect

import (
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// unnamed lists, in lower case, what frameworks call an agent that has no name.
var unnamed = []string{
	"agent", "agent run", "agent workflow", "agentexecutor", "langgraph",
	"invoke_agent", "invoke_workflow", "runnablesequence",
}

// methods lists the methods after which instrumentors name an agent's span.
var methods = []string{
	"run", "arun", "run_sync", "run_stream", "invoke", "kickoff",
	"_execute_core", "on_messages", "on_messages_stream", "agent", "workflow",
}

// AgentIn returns the agent's name in that of its span, or "" if it has none.
func AgentIn(span string) string {
	if dot := strings.LastIndexByte(span, '.'); dot >= 0 && slices.Contains(methods, span[dot+1:]) {
		span = span[:dot]
	}
	for _, prefix := range []string{"invoke_workflow ", "invoke_agent ", "agent_run "} {
		span = strings.TrimPrefix(span, prefix)
	}
	if slices.Contains(unnamed, strings.ToLower(span)) || strings.HasPrefix(span, "ai.") {
		return ""
	}
	return strings.Trim(span, "[] ")
}

var toolName = lazy.Regexp(`^[\w./:-]{1,128}$`)

// IsToolName reports whether a model's API or MCP would allow a tool to have the name.
func IsToolName(name string) bool { return toolName().MatchString(name) }
