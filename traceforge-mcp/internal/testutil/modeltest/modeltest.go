// Package modeltest is a scripted model, for tests and the demo. It serves OpenAI's
// chat completions and Responses and Anthropic's messages, streamed or not.
package modeltest

import (
	"crypto/rand"
	"io"
	"net/http"
	"path"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
)

// Question is what the model is asked.
type Question struct {
	chat.Request
	API         gateway.API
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
	q := Question{Body: string(body)}
	if q.API = map[string]gateway.API{"completions": gateway.Chat, "responses": gateway.Responses, "messages": gateway.Messages}[path.Base(r.URL.Path)]; q.API == "" {
		gateway.Refuse(w, http.StatusNotFound, "the scripted model has no such path")
		return
	}
	q.Request, q.Model = new(chat.Pool).Request(q.Body)
	response, err := rebuild.Answer(q.API, q.Model, &chat.Message{Role: chat.Assistant, Parts: s(q)}, Usage, rand.Text())
	if err != nil {
		gateway.Refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	gateway.Exchange{API: q.API, Status: http.StatusOK, Response: response}.Answer(w, q.Body)
}

// Environment returns the variables that send a program's model calls to the server at url.
func Environment(url string) []string {
	return []string{
		"OPENAI_BASE_URL=" + url + "/v1", "OPENAI_API_KEY=scripted-model-key-1",
		"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=scripted-model-key-2",
	}
}
