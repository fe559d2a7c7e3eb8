package provider

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// chatShape is OpenAI's chat completions, which nearly every other server offers too.
// Azure may name a deployment in the path.
var chatShape = shape{
	path:     lazy.Regexp(`(?:/deployments/(?P<model>[^/]+))?/chat/completions$`),
	endpoint: func(string) string { return "/chat/completions" },
	marks:    []string{"messages"},

	history: "messages", tools: "tools", reply: "choices.0.message",
	settings: map[string]string{
		"temperature": "temperature", "top_p": "top_p", "stop": "stop", "seed": "seed",
		"frequency_penalty": "frequency_penalty", "presence_penalty": "presence_penalty",
		"reasoning_effort": "reasoning_effort",
	},
	ending: "choices.0.finish_reason", cutOff: "length",

	framing: serverSent, add: addChat, stream: streamChat, fail: failChat,

	writeRequest: writeChat, writeTool: chatTool, writeResponse: chatResponse,
	isTool: func(tool gjson.Result) bool {
		return tool.Get("type").Exists() && (tool.Get("function").Exists() || tool.Get("custom").Exists())
	},
	withSystem: chatWithSystem, withoutReasoning: chatWithoutReasoning,
	standAlone: func(q Question, _ []*Exchange) (Question, error) { return q, nil },
	foreign:    func(m gjson.Result) string { return otherType(m.Get("content"), "text", "refusal", "image_url") },
}

// chatDone is the last event of a stream of chat completions.
const chatDone = "[DONE]"

func addChat(response *node, chunk gjson.Result) (complete bool) {
	for name, value := range members(chunk) {
		if name != "choices" && name != "obfuscation" { // padding that hides a chunk's size
			response.member(name).update(value)
		}
	}
	response.with("object", `"chat.completion"`)
	for _, part := range chunk.Get("choices").Array() {
		choice := response.member("choices").item(part.Get("index").Int())
		for name, value := range members(part) {
			switch name {
			case "delta":
				addDelta(choice.member("message"), value, 0)
			case "logprobs":
				addDelta(choice.member(name), value, 0)
			default:
				choice.member(name).update(value)
			}
		}
		if role := choice.member("message").member("role"); role.raw == "" {
			role.set(`"assistant"`)
		}
		complete = complete || part.Get("finish_reason").Str != ""
	}
	return complete
}

// wholeStrings names the strings of a delta that come whole, and that some
// servers repeat in every chunk. All others come in pieces.
var wholeStrings = []string{"role", "id", "type", "name", "format"}

// addDelta adds a piece of a message to what has come of it so far.
func addDelta(n *node, delta gjson.Result, depth int) {
	const maxDepth = 16
	switch {
	case delta.Type == gjson.String && n.isArray && len(n.keys) > 0:
		addTextPart(n, delta.Str)
	case delta.Type == gjson.String:
		n.grow(delta.Str)
	case delta.IsObject() && depth < maxDepth:
		for name, value := range members(delta) {
			if slices.Contains(wholeStrings, name) {
				n.member(name).update(value)
			} else if name != "index" {
				addDelta(n.member(name), value, depth+1)
			}
		}
	case delta.IsArray() && depth < maxDepth:
		if n.text != nil {
			addTextPart(n, n.text.String())
		}
		n.open(true)
		for _, piece := range delta.Array() {
			addItem(n, piece, depth+1)
		}
	default:
		n.update(delta)
	}
}

// addTextPart adds words to content that comes now as a string and now as a list of
// parts, as Mistral's does.
func addTextPart(content *node, words string) {
	content.open(true)
	if words == "" {
		return
	}
	if len(content.keys) == 0 || content.last().children["text"] == nil {
		content.next().with("type", `"text"`)
	}
	content.last().member("text").grow(words)
}

// addItem adds a piece of an item to a list, such as that of the tool calls. Some servers
// give every call the index 0, and routers give one index to several types of reasoning.
func addItem(list *node, piece gjson.Result, depth int) {
	id, kind, function := piece.Get("id").Str, piece.Get("type").Str, piece.Get("function")
	opensCall := function.Get("name").Str != ""
	name := ""
	if opensCall {
		name = id
	} else if strings.HasPrefix(kind, "reasoning.") {
		name = kind
	}
	switch index := piece.Get("index"); {
	case index.Type == gjson.Number:
		addDelta(list.sharedItem(index.Int(), name), piece, depth)
	case function.Exists() && id == "" && !opensCall:
		addDelta(list.last(), piece, depth) // more of a tool call, from a server that numbers none
	default:
		list.next().set(piece.Raw)
	}
}

// chatChunk returns a chunk of a response that has some choices.
func chatChunk(response gjson.Result, choices ...string) *node {
	return without(response, "usage", "error").with("object", `"chat.completion.chunk"`).
		with("choices", array(choices...))
}

// lastOfChoice returns the chunk that ends the choice with the given number.
func lastOfChoice(response gjson.Result, i int, choice gjson.Result) *node {
	ending := object("index", strconv.Itoa(i), "delta", "{}", "finish_reason", choice.Get("finish_reason").Raw)
	return chatChunk(response, ending.String())
}

func streamChat(out *events, response gjson.Result, withUsage bool) (finish func()) {
	choices := response.Get("choices").Array()
	for i, choice := range choices {
		delta := copyOf(choice.Get("message"))
		for _, list := range []string{"tool_calls", "reasoning_details"} {
			for j := range choice.Get("message." + list).Array() {
				delta.member(list).item(int64(j)).with("index", strconv.Itoa(j))
			}
		}
		first := without(choice, "message").with("index", strconv.Itoa(i)).with("delta", delta.String())
		out.send("", chatChunk(response, first.with("finish_reason", "null").String()).String())
	}
	return func() {
		usage := response.Get("usage")
		withUsage = withUsage && usage.IsObject()
		for i, choice := range choices {
			last := lastOfChoice(response, i, choice)
			// A program that did not ask for the usage expects a choice in every chunk.
			if withUsage && !out.usageApart && i == len(choices)-1 {
				last.with("usage", usage.Raw)
			}
			out.send("", last.String())
		}
		if withUsage && out.usageApart {
			out.send("", chatChunk(response).with("usage", usage.Raw).String())
		}
		out.send("", chatDone)
	}
}

func failChat(out *events, response gjson.Result) {
	for i, choice := range response.Get("choices").Array() {
		if choice.Get("finish_reason").Str != "" {
			out.send("", lastOfChoice(response, i, choice).String())
		}
	}
	failure := object("error", response.Get("error").Raw)
	if usage := response.Get("usage"); usage.IsObject() {
		failure.with("usage", usage.Raw)
	}
	out.send("", failure.String())
}

func writeChat(model string, history []chat.Message, s Settings) (Question, error) {
	var messages []message
	for _, m := range history {
		for _, result := range m.Of(chat.ToolResult) {
			messages = append(messages, message{Role: chat.Tool, ToolCallID: result.CallID, Content: result.Text})
		}
		if said := chatMessage(&m); said.Content != nil || said.ToolCalls != nil {
			messages = append(messages, said)
		}
	}
	q := Question{API: Chat, Model: model, Body: object("model", encode(model), "messages", encode(messages)).String()}
	switch {
	case s.Schema != "":
		format := block{Type: "json_schema", JSONSchema: &block{Name: "answer", Schema: jsontext.Value(s.Schema)}}
		q = q.set("response_format", encode(format))
	case s.JSON:
		q = q.set("response_format", encode(block{Type: "json_object"}))
	}
	return withOpenAIToolChoice(q, s, block{Type: "function", Function: &block{Name: s.Tool}}), nil
}

// withOpenAIToolChoice sets the choice of tool, given how q's API names a single one.
func withOpenAIToolChoice(q Question, s Settings, single block) Question {
	if s.OneCall {
		q = q.set("parallel_tool_calls", "false")
	}
	switch {
	case s.Tool != "":
		return q.set("tool_choice", encode(single))
	case s.ToolChoice != "":
		return q.set("tool_choice", encode(s.ToolChoice))
	}
	return q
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
			blocks = append(blocks, block{Type: "image_url", ImageURL: block{URL: part.Text}})
		case chat.ToolCall:
			function := &block{Name: part.Tool, Arguments: cmp.Or(part.Text, "{}")}
			out.ToolCalls = append(out.ToolCalls, block{Type: "function", ID: part.CallID, Function: function})
		}
	}
	if m.Of(chat.Media) != nil {
		out.Content = blocks
	} else if blocks != nil {
		out.Content = m.Text()
	}
	return out
}

func chatTool(spec chat.ToolSpec) string {
	function := &block{Name: spec.Name, Description: spec.Description, Parameters: parametersOf(spec)}
	return encode(block{Type: "function", Function: function})
}

func chatResponse(a Answer) (string, error) {
	const form = `{"id":%s,"object":"chat.completion","created":0,"model":%s,` +
		`"choices":[{"index":0,"message":%s,"finish_reason":%q}],` +
		`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`
	return fmt.Sprintf(form, encode("chatcmpl-"+a.Tag), encode(a.Model), encode(chatMessage(a.Reply)),
		a.ending("stop", "tool_calls"), a.Usage.Input, a.Usage.Output, a.Usage.Input+a.Usage.Output), nil
}

func chatWithSystem(q Question, system string) Question {
	first := message{Role: chat.System, Content: system}
	if q.get("messages.0.role").Str == "developer" {
		first.Role = "developer"
	}
	return q.set("messages", array(slices.Insert(afterInstructions(items(q.get("messages"))), 0, encode(first))...))
}

// afterInstructions returns a list of OpenAI's less the instructions with which it
// starts. An item that is no message stays, whatever its role.
func afterInstructions(list []string) (rest []string) {
	for i, item := range list {
		role, kind := gjson.Get(item, "role").Str, gjson.Get(item, "type").Str
		if role != "system" && role != "developer" {
			return append(rest, list[i:]...)
		}
		if kind != "" && kind != "message" {
			rest = append(rest, item)
		}
	}
	return rest
}

// chatWithoutReasoning takes out the members in which routers pass on signed reasoning.
func chatWithoutReasoning(q Question) Question {
	messages := items(q.get("messages"))
	edited := make([]string, len(messages))
	for i, m := range messages {
		edited[i] = set(set(m, "reasoning_details", ""), "thinking_blocks", "")
	}
	if slices.Equal(edited, messages) {
		return q
	}
	return q.set("messages", array(edited...))
}

// otherType returns the type of the first block of some content that is none of known.
func otherType(content gjson.Result, known ...string) string {
	for _, b := range content.Array() {
		if kind := b.Get("type").Str; kind != "" && !slices.Contains(known, kind) {
			return kind
		}
	}
	return ""
}
