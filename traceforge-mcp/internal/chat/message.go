// Package chat holds the one form that a conversation with a model takes here,
// and reads the providers' and frameworks' own shapes into it.
package chat

// Role says who a message is from.
type Role string

// The roles. A developer's message is a system message.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// Message is one turn of a conversation.
type Message struct {
	Role  Role
	Parts []Part
}

// PartKind says what a part of a message holds.
type PartKind string

// The kinds of part.
const (
	Text       PartKind = "text"
	Reasoning  PartKind = "reasoning"
	ToolCall   PartKind = "tool_call"
	ToolResult PartKind = "tool_result"
	Media      PartKind = "media"
)

// Part is one piece of a message.
type Part struct {
	Kind PartKind
	// Text is the prose, a tool call's arguments (JSON text, where they are
	// JSON), a tool's result, or the URL of media, which may be a data URL.
	Text string
	// Tool and CallID belong to a tool call or its result, where they are known.
	Tool, CallID string
	// Failed marks a tool result that says it failed.
	Failed bool
	// MediaType is the MIME type of media, where it is known.
	MediaType string
}

// ToolSpec describes a tool that a model was offered.
type ToolSpec struct {
	Name, Description string
	// Parameters is the JSON Schema of the arguments, as JSON text.
	Parameters string
	// BuiltIn marks a tool that the provider defines, such as its search of the web.
	BuiltIn bool
}

// Request is what a model was asked.
type Request struct {
	// Messages is the whole history, with any system instructions first. Calls
	// of one run share the messages that they have in common, so a message must
	// not be changed.
	Messages []*Message
	Tools    []ToolSpec
	// Settings is a JSON object of the other parameters that were recorded,
	// such as the temperature, under the sender's own names.
	Settings string
}
