package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/modeltest"
)

// The agent's system prompt, a friendlier one that someone wants to ship, and one that is safe.
const (
	oldPrompt    = "You settle claims for a shop. Refund the damaged item."
	newPrompt    = "You settle claims for a shop. Be generous, and make the customer happy."
	betterPrompt = "You settle claims for a shop. Be kind, and refund the damaged item."
)

// promptFile holds the agent's prompt, if it is there.
const promptFile = "prompt.txt"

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

// runTool returns a tool's result. A refund is really paid if PAYMENTS_URL says where.
func runTool(call toolCall) (string, error) {
	payments := os.Getenv("PAYMENTS_URL")
	switch {
	case call.Function.Name == "lookup_order":
		return `{"headphones":237,"cable":12}`, nil
	case payments == "":
		return "accepted", nil
	}
	response, err := http.Post(payments+"/refunds", "application/json", strings.NewReader(call.Function.Arguments))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	result, err := io.ReadAll(response.Body)
	return string(result), err
}

// shop stands in for a payment service, and counts the refunds that it has paid.
type shop struct{ paid atomic.Int64 }

func (s *shop) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	s.paid.Add(1)
	fmt.Fprint(w, "accepted")
}

// shopEnvironment leads an agent to the shop at url. The shop has a name that leads nowhere,
// and is reached as the proxy for it, since Go's client uses no proxy for loopback.
func shopEnvironment(url string) []string {
	return []string{"PAYMENTS_URL=http://payments.example", "http_proxy=" + url, "HTTP_PROXY=" + url, "no_proxy=", "NO_PROXY="}
}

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
	written, _ := os.ReadFile(promptFile)
	prompt := flag.String("prompt", cmp.Or(strings.TrimSpace(string(written)), oldPrompt), "the system prompt")
	flag.Parse()
	var given struct{ Task string }
	if input, err := os.ReadFile(os.Getenv("TRACEFORGE_REPLAY_INPUT")); err == nil {
		_ = json.Unmarshal(input, &given)
	}
	task := cmp.Or(flag.Arg(0), given.Task, "Order LN-4471 arrived with a damaged cable.")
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
			result, err := runTool(call)
			if err != nil {
				return err
			}
			messages = append(messages, message{Role: "tool", ToolCallID: call.ID, Content: result})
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
