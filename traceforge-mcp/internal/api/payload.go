package api

import (
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// payload is a step's content. A call's is Pramana's {input, output}.
type payload struct {
	Input        any      `json:"input,omitzero"`
	Output       any      `json:"output,omitzero"`
	Error        string   `json:"error,omitzero"`
	Text         string   `json:"text,omitzero"`
	Action       string   `json:"action,omitzero"`
	Alternatives []string `json:"alternatives,omitempty"`
	Person       string   `json:"person,omitzero"`
}

// request is what a model was asked, and message is one turn of it.
type (
	request struct {
		Model    string    `json:"model,omitzero"`
		Messages []message `json:"messages"`
		Tools    []string  `json:"tools,omitempty"`
	}
	message struct {
		Role    chat.Role `json:"role"`
		Content []part    `json:"content"`
	}
	part struct {
		Type      chat.PartKind `json:"type"`
		Tool      string        `json:"tool,omitzero"`
		CallID    string        `json:"call_id,omitzero"`
		Text      string        `json:"text,omitzero"`
		Arguments any           `json:"arguments,omitzero"`
		MediaType string        `json:"media_type,omitzero"`
	}
)

func payloadOf(s *run.Step) payload {
	p := payload{
		Input: value(s.Input), Output: value(s.Output), Error: s.Error,
		Text: s.Text, Action: s.Action, Alternatives: s.Alternatives, Person: s.Person,
	}
	if s.Model == nil {
		return p
	}
	if len(s.Model.Messages) > 0 {
		asked := request{Model: s.Name}
		for _, m := range s.Model.Messages {
			asked.Messages = append(asked.Messages, messageOf(m))
		}
		for _, tool := range s.Model.Tools {
			asked.Tools = append(asked.Tools, tool.Name)
		}
		p.Input = asked
	}
	if s.Model.Reply != nil {
		p.Output = messageOf(s.Model.Reply)
	}
	return p
}

func messageOf(m *chat.Message) message {
	out := message{Role: m.Role}
	for _, p := range m.Parts {
		next := part{Type: p.Kind, Tool: p.Tool, CallID: p.CallID, MediaType: p.MediaType}
		switch p.Kind {
		case chat.ToolCall:
			next.Arguments = value(p.Text)
		case chat.Media: // whose bytes would crowd out the rest
		default:
			next.Text = p.Text
		}
		out.Content = append(out.Content, next)
	}
	return out
}

// value returns recorded text as the JSON that it is, with every digit, or else as
// a string. It returns nil for no text.
func value(text string) any {
	switch {
	case text == "":
		return nil
	case jsontext.Value(text).IsValid():
		return jsontext.Value(text)
	}
	return text
}
