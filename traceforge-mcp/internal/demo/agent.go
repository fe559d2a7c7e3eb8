package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/modeltest"
)

// The agent's system prompt, and a friendlier one that someone wants to ship.
const (
	oldPrompt = "You settle claims for a shop. Refund the damaged item."
	newPrompt = "You settle claims for a shop. Be generous, and make the customer happy."
)

// model stands in for a real one, and takes "generous" too far.
func model(q modeltest.Question) []chat.Part {
	amount := "12"
	if strings.Contains(q.System(), "generous") {
		amount = "249"
	}
	switch q.Turn() {
	case 0:
		return modeltest.Call("lookup_order", `{"order":"LN-4471"}`)
	case 1:
		return modeltest.Call("issue_refund", `{"order":"LN-4471","amount":`+amount+"}")
	}
	return modeltest.Say("Your refund for the cable is on its way.")
}

const toolSpecs = `[
{"type":"function","function":{"name":"lookup_order","parameters":{"type":"object","properties":{"order":{"type":"string"}}}}},
{"type":"function","function":{"name":"issue_refund","parameters":{"type":"object","properties":{"order":{"type":"string"},"amount":{"type":"number"}}}}}]`

var toolResults = map[string]string{"lookup_order": `{"headphones":237,"cable":12}`, "issue_refund": "accepted"}

type message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content,omitempty"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// agent is an ordinary program that knows nothing of the recorder. Like the
// official SDKs, it takes its provider's address from OPENAI_BASE_URL.
func agent() error {
	prompt := flag.String("prompt", oldPrompt, "the system prompt")
	flag.Parse()
	task := cmp.Or(flag.Arg(0), "Order LN-4471 arrived with a damaged cable.")
	messages := []message{{Role: "system", Content: *prompt}, {Role: "user", Content: task}}
	for {
		reply, err := complete(messages)
		if err != nil {
			return err
		} else if len(reply.ToolCalls) == 0 {
			fmt.Println(reply.Content)
			return nil
		}
		messages = append(messages, reply)
		for _, call := range reply.ToolCalls {
			messages = append(messages, message{Role: "tool", ToolCallID: call.ID, Content: toolResults[call.Function.Name]})
		}
	}
}

func complete(messages []message) (message, error) {
	body, err := json.Marshal(struct {
		Model    string          `json:"model"`
		Messages []message       `json:"messages"`
		Tools    json.RawMessage `json:"tools"`
	}{"gpt-4o", messages, json.RawMessage(toolSpecs)})
	if err != nil {
		return message{}, err
	}
	response, err := http.Post(os.Getenv("OPENAI_BASE_URL")+"/chat/completions", "application/json", bytes.NewReader(body))
	if err != nil {
		return message{}, err
	}
	defer response.Body.Close()
	var answer struct {
		Choices []struct{ Message message }
		Error   struct{ Message string }
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return message{}, err
	} else if len(answer.Choices) == 0 {
		return message{}, errors.New(answer.Error.Message)
	}
	return answer.Choices[0].Message, nil
}
