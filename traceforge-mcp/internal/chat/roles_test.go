package chat_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

func TestAnUnknownRoleLosesNoCall(t *testing.T) {
	for message, want := range map[string]chat.Role{
		`{"role":" assistant ","content":"Hi"}`:                     chat.Assistant,
		`{"role":"bot","tool_calls":[{"function":{"name":"f"}}]}`:   chat.Assistant,
		`{"role":"bot","content":[{"type":"tool_use","name":"f"}]}`: chat.Assistant,
		`{"role":"ipython","tool_call_id":"a","content":"1"}`:       chat.Tool,
		`{"role":"customer","content":"Hi","tool_calls":[]}`:        chat.User,
	} {
		read := new(chat.Pool).Messages(message, chat.User)
		require.Len(t, read, 1, message)
		assert.Equal(t, want, read[0].Role, message)
		assert.Len(t, read[0].Parts, 1, message)
	}
}

func TestATotalSaysWhatTheThinkingWas(t *testing.T) {
	for usage, want := range map[string]event.Usage{
		`{"prompt_tokens":10,"completion_tokens":5,"total_tokens":40}`:                      {Input: 10, Output: 30, Reasoning: 25},
		`{"prompt_tokens":10,"completion_tokens":5,"total_tokens":15}`:                      {Input: 10, Output: 5},
		`{"prompt_tokens":10,"completion_tokens":5,"total_tokens":15,"reasoning_tokens":6}`: {Input: 10, Output: 5, Reasoning: 5},
		`{"inputTokens":10,"outputTokens":5,"totalTokens":40,"cacheReadInputTokens":25}`:    {Input: 35, Output: 5, CacheRead: 25},
	} {
		assert.Equal(t, want, chat.Usage(usage), usage)
	}
}
