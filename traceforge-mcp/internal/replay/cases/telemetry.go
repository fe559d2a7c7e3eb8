package cases

import (
	"cmp"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// telemetry takes the place of the API for a call that no gateway saw. Only what its
// sender reported is known of it, and its messages have the form of package chat.
const telemetry = "telemetry"

type reportedRequest struct {
	Provider string         `json:"provider,omitzero"`
	Model    string         `json:"model,omitzero"`
	Asked    string         `json:"asked_for,omitzero"`
	Partial  bool           `json:"only_new_messages,omitzero"`
	Settings casefile.JSON  `json:"settings,omitempty"`
	Tools    []reportedTool `json:"tools,omitempty"`
}

type reportedTool struct {
	Name        string        `json:"name"`
	Description string        `json:"description,omitzero"`
	Parameters  casefile.JSON `json:"parameters,omitzero"`
}

type reportedResponse struct {
	ID     string       `json:"id,omitzero"`
	Status event.Status `json:"status,omitzero"`
	Usage  struct {
		Input      int64 `json:"input,omitzero"`
		Output     int64 `json:"output,omitzero"`
		CacheRead  int64 `json:"cache_read,omitzero"`
		CacheWrite int64 `json:"cache_write,omitzero"`
		Reasoning  int64 `json:"reasoning,omitzero"`
	} `json:"usage,omitzero"`
}

type reportedPart struct {
	Kind      chat.PartKind `json:"type"`
	Tool      string        `json:"tool,omitzero"`
	CallID    string        `json:"id,omitzero"`
	Text      string        `json:"text"`
	Failed    bool          `json:"failed,omitzero"`
	MediaType string        `json:"media_type,omitzero"`
}

func splitReport(step *run.Step) casefile.Call {
	m := step.Model
	request := reportedRequest{
		Provider: m.Provider, Model: step.Name, Asked: m.Asked, Partial: m.Partial, Settings: asJSON(m.Settings),
	}
	for _, tool := range m.Tools {
		request.Tools = append(request.Tools, reportedTool{tool.Name, tool.Description, asJSON(tool.Parameters)})
	}
	response := reportedResponse{ID: m.ResponseID}
	if step.Status != event.OK {
		response.Status = step.Status
	}
	to, from := &response.Usage, step.Usage
	to.Input, to.Output, to.Reasoning = from.Input, from.Output, from.Reasoning
	to.CacheRead, to.CacheWrite = from.CacheRead, from.CacheWrite

	c := casefile.Call{
		Endpoint: casefile.Endpoint{API: telemetry, Host: m.Host}, Request: encode(request), Response: encode(response),
	}
	c.Error = step.Error
	for _, sent := range m.Messages {
		c.History = append(c.History, writeMessage(sent))
	}
	if m.Reply != nil {
		c.Reply = []casefile.JSON{writeMessage(m.Reply)}
	}
	return c
}

// joinReport is the reverse of [splitReport].
func joinReport(c casefile.Call) *run.Step {
	var request reportedRequest
	var response reportedResponse
	_ = json.Unmarshal(c.Request, &request) // a replay compares neither, and either may be left out
	_ = json.Unmarshal(c.Response, &response)

	m := &run.ModelCall{Provider: request.Provider, Host: c.Endpoint.Host, Asked: request.Asked, ResponseID: response.ID}
	m.Settings, m.Partial = string(request.Settings), request.Partial
	for _, tool := range request.Tools {
		m.Tools = append(m.Tools,
			chat.ToolSpec{Name: tool.Name, Description: tool.Description, Parameters: string(tool.Parameters)})
	}
	for _, sent := range c.History {
		m.Messages = append(m.Messages, readMessage(sent))
	}
	if len(c.Reply) > 0 {
		m.Reply = readMessage(c.Reply[0])
	}
	u := response.Usage
	return &run.Step{
		Kind: event.ModelCall, Name: request.Model, Status: cmp.Or(response.Status, event.OK), Error: c.Error, Model: m,
		Usage: event.Usage{
			Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Reasoning: u.Reasoning,
		},
		Sources: make([]run.Source, 1),
	}
}

func writeMessage(m *chat.Message) casefile.JSON {
	if len(m.Parts) == 1 && m.Parts[0] == (chat.Part{Kind: chat.Text, Text: m.Parts[0].Text}) {
		return encode(message{string(m.Role), encode(m.Parts[0].Text)})
	}
	parts := make([]reportedPart, len(m.Parts))
	for i, p := range m.Parts {
		parts[i] = reportedPart{p.Kind, p.Tool, p.CallID, p.Text, p.Failed, p.MediaType}
	}
	return encode(message{string(m.Role), encode(parts)})
}

// readMessage takes content that is no list of parts as text.
func readMessage(written casefile.JSON) *chat.Message {
	members := rawjson.Members(written)
	m := &chat.Message{Role: chat.Role(members.Text("role"))}
	var parts []reportedPart
	if json.Unmarshal(members.Get("content"), &parts) != nil {
		parts = []reportedPart{{Kind: chat.Text, Text: rawjson.Text(members.Get("content"))}}
	}
	for _, p := range parts {
		m.Parts = append(m.Parts, chat.Part{
			Kind: p.Kind, Text: p.Text, Tool: p.Tool, CallID: p.CallID, Failed: p.Failed, MediaType: p.MediaType,
		})
	}
	return m
}
