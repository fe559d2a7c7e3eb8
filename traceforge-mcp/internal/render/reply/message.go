package reply

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// messageJSON is one turn of a conversation, in the same shape whichever
// framework recorded it.
type messageJSON struct {
	Role  chat.Role  `json:"role"`
	Parts []partJSON `json:"parts"`
}

type partJSON struct {
	Type      chat.PartKind  `json:"type"`
	CallID    string         `json:"id,omitzero"`
	Tool      string         `json:"name,omitzero"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Content   string         `json:"content,omitzero"`
	Failed    bool           `json:"failed,omitzero"`
	MediaType string         `json:"mime_type,omitzero"`
}

// messages returns a conversation as JSON text, or "" if it is empty.
func messages(conversation ...*chat.Message) string {
	if len(conversation) == 0 {
		return ""
	}
	shapes := make([]messageJSON, len(conversation))
	for i, m := range conversation {
		shapes[i].Role = m.Role
		for _, p := range m.Parts {
			part := partJSON{
				Type: p.Kind, CallID: p.CallID, Tool: p.Tool, Content: p.Text, Failed: p.Failed, MediaType: p.MediaType,
			}
			if p.Kind == chat.ToolCall {
				part.Arguments, part.Content = unclipped().json("", p.Text), ""
			}
			shapes[i].Parts = append(shapes[i].Parts, part)
		}
	}
	return compact(shapes)
}

// answer returns a model's reply: as its text if that is all it has, or else as
// the JSON text of the message.
func answer(reply *chat.Message) string {
	if reply == nil {
		return ""
	}
	if slices.ContainsFunc(reply.Parts, func(p chat.Part) bool { return p.Kind != chat.Text }) {
		return messages(reply)
	}
	texts := make([]string, len(reply.Parts))
	for i, p := range reply.Parts {
		texts[i] = p.Text
	}
	return strings.Join(texts, "\n")
}
