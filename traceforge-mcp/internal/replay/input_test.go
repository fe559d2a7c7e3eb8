package replay

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// turn returns a prompt and its call, whose messages are each given as "ROLE: TEXT".
func turn(messages ...string) []run.Step {
	call := new(run.ModelCall)
	for _, m := range messages {
		role, words, _ := strings.Cut(m, ": ")
		call.Messages = append(call.Messages, &chat.Message{Role: chat.Role(role), Parts: []chat.Part{{Kind: chat.Text, Text: words}}})
	}
	return []run.Step{{Kind: event.Prompt, Text: chat.LastWords(call.Messages, chat.User)}, {Kind: event.ModelCall, Model: call}}
}

func TestATurnCountsOnceHoweverManyAgentsHearIt(t *testing.T) {
	var r Recording
	for _, steps := range [][]run.Step{
		turn("system: Route.", "user: yes"),
		turn("system: Help.", "user: Hello", "assistant: A refund?", "user: The customer says: yes"),
		turn("system: Route.", "user: yes"),
		turn("system: Help.", "user: The customer says: yes", "assistant: Sure?", "user: The customer says: yes"),
	} {
		r.Steps = append(r.Steps, steps...)
	}
	r.readTurns()
	assert.Equal(t, []string{"yes", "yes"}, r.Turns)
	assert.Equal(t, []casefile.Turn{{Role: "user", Content: "Hello"}, {Role: "assistant", Content: "A refund?"}}, r.History)
}
