package proxy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/agenttest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func TestCallThatAHookSeesTooIsCountedOnce(t *testing.T) {
	hook := func(name, tool, members string) string {
		return `{"session_id":"s","hook_event_name":"` + name + `","tool_name":"` + tool + `","tool_input":{"id":1}` + members + "}"
	}
	both, alone := []event.Channel{event.Hook, event.Proxy}, []event.Channel{event.Hook}
	const id = `,"tool_use_id":"t"`
	for name, c := range map[string]struct {
		before, after string
		runs          int
		channels      []event.Channel
	}{
		"with ids":     {hook("PreToolUse", "mcp__shop__search", id), hook("PostToolUse", "mcp__shop__search", id), 1, both},
		"without":      {hook("BeforeTool", "mcp_shop_search", ""), hook("AfterTool", "mcp_shop_search", ""), 1, both},
		"only after":   {hook("SessionStart", "", ""), hook("postToolUse", "MCP:search", id+`,"conversation_id":"s"`), 1, alone},
		"another tool": {hook("PreToolUse", "mcp__shop__research", id), hook("PostToolUse", "mcp__shop__research", id), 2, alone},
	} {
		st := storetest.New(t)
		s := newSession(&Proxy{Store: st, Command: []string{"shop"}, Warn: func(err error) { t.Error(err) }})
		agenttest.Hook(t, st, c.before)
		s.fromClient([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search","arguments":{"id": 1}}}`))
		s.fromServer([]byte(answer("1", `{"content":[]}`)))
		agenttest.Hook(t, st, c.after)
		s.close("exit status 0")

		listed := agenttest.Listed(t, st)
		require.Len(t, listed, c.runs, name)
		for _, id := range listed {
			assert.EqualValues(t, 1, agenttest.Read(t, st, id).ToolCalls, name)
		}
		assert.Equal(t, c.channels, agenttest.Read(t, st, "s").Channels, name)
	}
}
