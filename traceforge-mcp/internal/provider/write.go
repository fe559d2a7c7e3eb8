package provider

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Answer is a model's answer, to be written as some API's response.
type Answer struct {
	Model string
	// Reply gives the words and the tool calls.
	Reply *chat.Message
	Usage event.Usage
	// Tag ends each id that has to be made up.
	Tag string
}

// Response returns the body of the response in which api gives a.
func (a Answer) Response(api API) (string, error) {
	calls := a.Reply.Of(chat.ToolCall)
	for i := range calls {
		calls[i].CallID = cmp.Or(calls[i].CallID, fmt.Sprintf("call_%s_%d", a.Tag, i))
	}
	a.Reply = &chat.Message{Role: chat.Assistant, Parts: slices.Concat(a.Reply.Of(chat.Text), calls)}
	return shapes[api].writeResponse(a)
}

// ending returns an API's word for why the answer ended.
func (a Answer) ending(said, called string) string {
	if a.Reply.Of(chat.ToolCall) != nil {
		return called
	}
	return said
}

// message is a message of OpenAI's or Anthropic's. Its content is a string or blocks.
type message struct {
	Role       chat.Role `json:"role"`
	Content    any       `json:"content"`
	ToolCalls  []block   `json:"tool_calls,omitempty"`
	ToolCallID string    `json:"tool_call_id,omitzero"`
}

// block is any of the typed objects that OpenAI's and Anthropic's APIs are made of.
type block struct {
	Type        string         `json:"type,omitzero"`
	ID          string         `json:"id,omitzero"`
	CallID      string         `json:"call_id,omitzero"`
	ToolUseID   string         `json:"tool_use_id,omitzero"`
	Role        chat.Role      `json:"role,omitzero"`
	Status      string         `json:"status,omitzero"`
	Name        string         `json:"name,omitzero"`
	Description string         `json:"description,omitzero"`
	Text        string         `json:"text,omitzero"`
	Arguments   string         `json:"arguments,omitzero"`
	Content     any            `json:"content,omitzero"`
	Output      *string        `json:"output,omitzero"`
	IsError     bool           `json:"is_error,omitzero"`
	OneCall     bool           `json:"disable_parallel_tool_use,omitzero"`
	URL         string         `json:"url,omitzero"`
	MediaType   string         `json:"media_type,omitzero"`
	Data        string         `json:"data,omitzero"`
	Input       jsontext.Value `json:"input,omitzero"`
	Parameters  jsontext.Value `json:"parameters,omitzero"`
	InputSchema jsontext.Value `json:"input_schema,omitzero"`
	Schema      jsontext.Value `json:"schema,omitzero"`
	Annotations jsontext.Value `json:"annotations,omitzero"`
	Strict      *bool          `json:"strict,omitzero"`
	ImageURL    any            `json:"image_url,omitzero"`
	Function    *block         `json:"function,omitzero"`
	Source      *block         `json:"source,omitzero"`
	JSONSchema  *block         `json:"json_schema,omitzero"`
}

// turn is what one side says before the other speaks, in the blocks of some API.
type turn[Block any] struct {
	fromModel bool
	blocks    []Block
}

// turnsOf returns a history's instructions, and the rest as turns that alternate between
// the user and the model. That is the form of Anthropic, Gemini and Bedrock.
func turnsOf[Block any](history []chat.Message, write func(chat.Part) (Block, error)) (string, []turn[Block], error) {
	var system []string
	var turns []turn[Block]
	for _, m := range history {
		if m.Role == chat.System {
			system = append(system, m.Text())
			continue
		}
		blocks, err := blocksOf(&m, write)
		if err != nil {
			return "", nil, err
		}
		fromModel := m.Role == chat.Assistant
		switch last := len(turns) - 1; {
		case last >= 0 && turns[last].fromModel == fromModel:
			turns[last].blocks = append(turns[last].blocks, blocks...)
		case len(blocks) > 0:
			turns = append(turns, turn[Block]{fromModel, blocks})
		}
	}
	return strings.Join(system, "\n\n"), turns, nil
}

// blocksOf writes the parts of a message, less any blank text, which providers refuse.
func blocksOf[Block any](m *chat.Message, write func(chat.Part) (Block, error)) ([]Block, error) {
	var blocks []Block
	for _, part := range m.Parts {
		if part.Kind == chat.Text && strings.TrimSpace(part.Text) == "" {
			continue
		}
		b, err := write(part)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, b)
	}
	return blocks, nil
}

// role returns the turn's role, given an API's word for the model's.
func (t turn[Block]) role(model chat.Role) chat.Role {
	if t.fromModel {
		return model
	}
	return chat.User
}

// parametersOf returns the schema of a tool's arguments.
func parametersOf(spec chat.ToolSpec) jsontext.Value {
	return jsontext.Value(jsonSchema(spec.Parameters))
}

// argumentsOf returns the arguments of a tool call, for an API that has them as an object.
func argumentsOf(call chat.Part) (jsontext.Value, error) {
	arguments := jsontext.Value(cmp.Or(call.Text, "{}"))
	if arguments.Kind() != '{' || !arguments.IsValid() {
		return nil, fmt.Errorf("the arguments of %q are no JSON object, which this API needs", call.Tool)
	}
	return arguments, nil
}

// inline returns the type and the base64 of media that are no link.
func inline(media chat.Part) (mediaType, data string, ok bool) {
	rest, isData := strings.CutPrefix(media.Text, "data:")
	mediaType, data, ok = strings.Cut(rest, ";base64,")
	return mediaType, data, isData && ok
}
