// Package modeltest is a scripted model, for tests and the demo. It serves every API
// that package provider knows, streamed or not.
package modeltest

import (
	"crypto/rand"
	"io"
	"net/http"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// Question is what the model is asked.
type Question struct {
	chat.Request
	API         provider.API
	Model, Body string
}

// Turn returns how many tool results the model has been given.
func (q Question) Turn() (n int) {
	for _, m := range q.Messages {
		n += len(m.Of(chat.ToolResult))
	}
	return n
}

// System returns the system prompt.
func (q Question) System() string { return chat.LastWords(q.Messages, chat.System) }

// Script gives the parts of the reply to a question. It must be safe for concurrent use.
type Script func(Question) []chat.Part

// Say returns a reply of words.
func Say(words string) []chat.Part { return []chat.Part{{Kind: chat.Text, Text: words}} }

// Call returns a reply that calls a tool. The call gets a random id.
func Call(tool, arguments string) []chat.Part {
	return []chat.Part{{Kind: chat.ToolCall, Tool: tool, Text: arguments}}
}

// Usage is what every answer reports.
var Usage = event.Usage{Input: 200, Output: 20}

func (s Script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	call, isCall := provider.Recognize(r, nil)
	if !isCall {
		provider.Refuse(w, http.StatusNotFound, "the scripted model has no such path")
		return
	}
	call.Request = string(body)
	q := Question{API: call.API, Model: call.Model(), Body: call.Request}
	q.Request, _ = new(chat.Pool).Request(q.Body)
	reply := &chat.Message{Role: chat.Assistant, Parts: s(q)}
	response, err := provider.Answer{Model: q.Model, Reply: reply, Usage: Usage, Tag: rand.Text()}.Response(q.API)
	if err != nil {
		provider.Refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	provider.Exchange{Call: provider.Call{API: q.API}, Status: http.StatusOK, Response: response}.Answer(w, call)
}

// Environment returns the variables that send a program's model calls to the server at url.
func Environment(url string) []string {
	return []string{
		"OPENAI_BASE_URL=" + url + "/v1", "OPENAI_API_KEY=scripted-model-key-1",
		"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=scripted-model-key-2",
	}
}
