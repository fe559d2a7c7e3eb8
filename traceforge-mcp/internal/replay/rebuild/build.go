package rebuild

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
)

// message is a message of any of the APIs. Its content is a string or blocks.
type message struct {
	Role       chat.Role `json:"role"`
	Content    any       `json:"content"`
	ToolCalls  []block   `json:"tool_calls,omitempty"`
	ToolCallID string    `json:"tool_call_id,omitzero"`
}

// block is any of the typed objects that the APIs are made of.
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
	IsError     bool           `json:"is_error,omitzero"`
	URL         string         `json:"url,omitzero"`
	MediaType   string         `json:"media_type,omitzero"`
	Data        string         `json:"data,omitzero"`
	Input       jsontext.Value `json:"input,omitzero"`
	Parameters  jsontext.Value `json:"parameters,omitzero"`
	InputSchema jsontext.Value `json:"input_schema,omitzero"`
	Schema      jsontext.Value `json:"schema,omitzero"`
	Annotations jsontext.Value `json:"annotations,omitzero"`
	Strict      jsontext.Value `json:"strict,omitzero"`
	Function    *block         `json:"function,omitzero"`
	ImageURL    *block         `json:"image_url,omitzero"`
	Source      *block         `json:"source,omitzero"`
	JSONSchema  *block         `json:"json_schema,omitzero"`
	Format      *block         `json:"format,omitzero"`
}

// Build returns the question that asks a model r, by chat completions or by
// Anthropic's messages. An error says what the record lacks for that.
func Build(api gateway.API, model string, r chat.Request) (Question, error) {
	q := Question{API: api, members: map[string]jsontext.Value{"model": encode(model)}}
	history, err := whole(r.Messages)
	switch {
	case err != nil:
		return q, err
	case model == "":
		return q, errors.New("the name of its model was not recorded")
	case api == gateway.Messages:
		q, err = q.withAnthropicMessages(history)
	default:
		q = q.set("messages", chatMessages(history))
	}
	return readSettings(r.Settings).applyTo(q.set("tools", toolsFor(api, r.Tools))), err
}

// callID matches the ids of tool calls that every provider takes.
var callID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w-]{1,40}$`) })

// whole returns a history as providers demand it: without reasoning, which only
// its author takes back, with one message to a model's turn, and with each tool
// call and its result tied by an id.
func whole(messages []*chat.Message) (history []chat.Message, err error) {
	type openCall struct{ recordedID, id, tool string }
	var open []openCall
	calls, asked := 0, false
	for _, m := range messages {
		if len(open) > 0 && m.Role == chat.Assistant && history[len(history)-1].Role != chat.Assistant {
			break
		}
		var parts []chat.Part
		for _, part := range m.Parts {
			switch part.Kind {
			case chat.Reasoning:
				continue
			case chat.Media:
				if _, _, ok := image(part); !ok || m.Role != chat.User {
					return nil, errors.New("it holds media that were not recorded, or that are no image from the user")
				}
			case chat.ToolCall:
				call := openCall{part.CallID, part.CallID, part.Tool}
				if calls++; !callID().MatchString(call.id) {
					call.id = fmt.Sprintf("call_%d", calls)
				}
				open, part.CallID = append(open, call), call.id
			case chat.ToolResult:
				i := slices.IndexFunc(open, func(c openCall) bool {
					if c.recordedID != "" && part.CallID != "" {
						return c.recordedID == part.CallID
					}
					return part.Tool == "" || part.Tool == c.tool
				})
				if i < 0 || m.Role == chat.Assistant {
					return nil, errors.New("its history has a tool's result without the call")
				}
				part.CallID = open[i].id
				open = slices.Delete(open, i, i+1)
			}
			parts = append(parts, part)
		}
		switch last := len(history) - 1; {
		case len(parts) == 0:
		case m.Role == chat.Assistant && last >= 0 && history[last].Role == chat.Assistant:
			history[last].Parts = append(history[last].Parts, parts...)
		default:
			history, asked = append(history, chat.Message{Role: m.Role, Parts: parts}), asked || m.Role != chat.System
		}
	}
	switch {
	case len(open) > 0:
		return nil, fmt.Errorf("its history has a call of %q without the result", open[0].tool)
	case !asked:
		return nil, errors.New("its messages were not recorded")
	}
	return history, nil
}

// image reports whether a part is an image that can be sent again, and returns its
// type and its base64 if it is no link.
func image(part chat.Part) (mediaType, data string, ok bool) {
	if inline, found := strings.CutPrefix(part.Text, "data:"); found {
		mediaType, data, _ = strings.Cut(inline, ";base64,")
		return mediaType, data, strings.HasPrefix(mediaType, "image/") && data != ""
	}
	return "", "", strings.HasPrefix(part.Text, "http") && strings.HasPrefix(cmp.Or(part.MediaType, "image/"), "image/")
}

func chatMessages(history []chat.Message) (list []message) {
	for _, m := range history {
		for _, result := range m.Of(chat.ToolResult) {
			list = append(list, message{Role: chat.Tool, ToolCallID: result.CallID, Content: result.Text})
		}
		if said := chatMessage(&m); said.Content != nil || said.ToolCalls != nil {
			list = append(list, said)
		}
	}
	return list
}

// chatMessage leaves out the results of tools, each of which is a message.
func chatMessage(m *chat.Message) message {
	out := message{Role: m.Role}
	if m.Role == chat.Tool {
		out.Role = chat.User
	}
	var blocks []block
	for _, part := range m.Parts {
		switch part.Kind {
		case chat.Text:
			blocks = append(blocks, block{Type: "text", Text: part.Text})
		case chat.Media:
			blocks = append(blocks, block{Type: "image_url", ImageURL: &block{URL: part.Text}})
		case chat.ToolCall:
			out.ToolCalls = append(out.ToolCalls, block{Type: "function", ID: part.CallID, Function: &block{Name: part.Tool, Arguments: cmp.Or(part.Text, "{}")}})
		}
	}
	if m.Of(chat.Media) != nil {
		out.Content = blocks
	} else if blocks != nil {
		out.Content = m.Text()
	}
	return out
}

func (q Question) withAnthropicMessages(history []chat.Message) (Question, error) {
	var system []string
	var list []message
	for _, m := range history {
		blocks, err := anthropicBlocks(&m)
		if err != nil {
			return q, err
		}
		role := chat.User
		if m.Role == chat.Assistant {
			role = m.Role
		}
		switch last := len(list) - 1; {
		case m.Role == chat.System:
			system = append(system, m.Text())
		case last >= 0 && list[last].Role == role:
			list[last].Content = append(list[last].Content.([]block), blocks...)
		case blocks != nil:
			list = append(list, message{Role: role, Content: blocks})
		}
	}
	if system != nil {
		q = q.set("system", strings.Join(system, "\n\n"))
	}
	return q.set("messages", list), nil
}

func anthropicBlocks(m *chat.Message) (blocks []block, err error) {
	for _, part := range m.Parts {
		switch part.Kind {
		case chat.Text:
			if strings.TrimSpace(part.Text) != "" { // Anthropic refuses a blank one
				blocks = append(blocks, block{Type: "text", Text: part.Text})
			}
		case chat.Media:
			source := &block{Type: "url", URL: part.Text}
			if mediaType, data, _ := image(part); data != "" {
				source = &block{Type: "base64", MediaType: mediaType, Data: data}
			}
			blocks = append(blocks, block{Type: "image", Source: source})
		case chat.ToolCall:
			input := jsontext.Value(cmp.Or(part.Text, "{}"))
			if input.Kind() != '{' || !input.IsValid() {
				return nil, fmt.Errorf("the arguments of %q are no JSON object, which Anthropic needs", part.Tool)
			}
			blocks = append(blocks, block{Type: "tool_use", ID: part.CallID, Name: part.Tool, Input: input})
		case chat.ToolResult:
			blocks = append(blocks, block{Type: "tool_result", ToolUseID: part.CallID, Content: part.Text, IsError: part.Failed})
		}
	}
	return blocks, nil
}

func toolsFor(api gateway.API, specs []chat.ToolSpec) (tools []jsontext.Value) {
	for _, spec := range specs {
		schema := jsontext.Value(spec.Parameters)
		if schema.Kind() != '{' || !schema.IsValid() {
			schema = jsontext.Value(`{"type":"object","properties":{}}`)
		}
		tool := block{Name: spec.Name, Description: spec.Description}
		switch api {
		case gateway.Messages:
			tool.InputSchema = schema
		case gateway.Responses:
			tool.Type, tool.Parameters, tool.Strict = "function", schema, jsontext.Value("false")
		default:
			tool = block{Type: "function", Function: &block{Name: spec.Name, Description: spec.Description, Parameters: schema}}
		}
		tools = append(tools, encode(tool))
	}
	return tools
}

// InferTools describes tools by the calls that were made of them, for a record
// that lacks their definitions.
func InferTools(calls []chat.Part) (specs []chat.ToolSpec) {
	var names []string
	properties := map[string]map[string]jsontext.Value{}
	for _, call := range calls {
		if properties[call.Tool] == nil {
			names, properties[call.Tool] = append(names, call.Tool), map[string]jsontext.Value{}
		}
		for name, value := range gjson.Parse(call.Text).Map() {
			if schema := map[jsontext.Kind]string{
				'"': `{"type":"string"}`, '0': `{"type":"number"}`, 't': `{"type":"boolean"}`, 'f': `{"type":"boolean"}`,
				'{': `{"type":"object"}`, '[': `{"type":"array","items":{}}`,
			}[jsontext.Value(value.Raw).Kind()]; schema != "" {
				properties[call.Tool][name] = jsontext.Value(schema)
			}
		}
	}
	for _, name := range names {
		specs = append(specs, chat.ToolSpec{Name: name, Parameters: `{"type":"object","properties":` + string(encode(properties[name])) + "}"})
	}
	return specs
}
