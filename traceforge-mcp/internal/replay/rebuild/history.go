package rebuild

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// callID matches the ids of tool calls that every provider takes.
var callID = lazy.Regexp(`^[\w-]{1,40}$`)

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
				if !isImage(part) || m.Role != chat.User {
					return nil, errors.New("it holds media that were not recorded, or that are no image from the user")
				}
			case chat.ToolCall:
				call := openCall{part.CallID, part.CallID, part.Tool}
				calls++
				if !callID().MatchString(call.id) {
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
				part.CallID, part.Tool = open[i].id, open[i].tool
				open = slices.Delete(open, i, i+1)
			}
			parts = append(parts, part)
		}
		last := len(history) - 1
		switch {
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

// isImage reports whether a part is an image that can be sent again.
func isImage(part chat.Part) bool {
	if inline, found := strings.CutPrefix(part.Text, "data:"); found {
		mediaType, data, _ := strings.Cut(inline, ";base64,")
		return strings.HasPrefix(mediaType, "image/") && data != ""
	}
	return strings.HasPrefix(part.Text, "http") && strings.HasPrefix(cmp.Or(part.MediaType, "image/"), "image/")
}

// schemas gives the JSON Schema of each kind of value.
var schemas = map[jsontext.Kind]string{
	'"': `{"type":"string"}`, '0': `{"type":"number"}`, 't': `{"type":"boolean"}`, 'f': `{"type":"boolean"}`,
	'{': `{"type":"object"}`, '[': `{"type":"array","items":{}}`,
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
			if schema := schemas[jsontext.Value(value.Raw).Kind()]; schema != "" {
				properties[call.Tool][name] = jsontext.Value(schema)
			}
		}
	}
	for _, name := range names {
		list, _ := json.Marshal(properties[name], rawjson.Lenient, json.Deterministic(true))
		specs = append(specs, chat.ToolSpec{Name: name, Parameters: `{"type":"object","properties":` + string(list) + "}"})
	}
	return specs
}
