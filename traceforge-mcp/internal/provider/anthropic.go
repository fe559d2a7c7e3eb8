package provider

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// messagesShape is Anthropic's messages.
var messagesShape = shape{
	path:     lazy.Regexp(`/messages$`),
	endpoint: func(string) string { return "/messages" },
	marks:    []string{"model"},

	history: "messages", tools: "tools", reply: "content",
	settings: map[string]string{"stop": "stop_sequences", "effort": "output_config.effort"},
	ending:   "stop_reason", cutOff: "max_tokens",

	framing: serverSent, add: addMessages, tidy: tidyMessages, stream: streamMessages,
	fail: func(out *events, r gjson.Result) { out.sendTyped("error", object("error", r.Get("error").Raw)) },

	writeRequest: writeMessages, writeTool: anthropicTool, writeResponse: messagesResponse,
	isTool: func(tool gjson.Result) bool {
		return tool.Get("input_schema").Exists() || datedType().MatchString(tool.Get("type").Str)
	},
	withSystem:       func(q Question, system string) Question { return q.set("system", encode(system)) },
	withoutReasoning: messagesWithoutThinking, standAlone: messagesAlone, foreign: foreignBlock,
}

// datedType matches the types of Anthropic's own tools, such as web_search_20250305.
var datedType = lazy.Regexp(`_\d{8}$`)

// incomplete is the member that holds a block which the model left unfinished at the
// end. It is no part of the content, and a program must not run it.
const incomplete = "incomplete_content"

func addMessages(response *node, event gjson.Result) (complete bool) {
	index := event.Get("index").Int()
	block := func() *node { return response.member("content").item(index) }
	delta := event.Get("delta")
	switch event.Get("type").Str {
	case "message_start":
		response.updateMembers(event.Get("message"))
	case "content_block_start":
		block().set(event.Get("content_block").Raw)
		response.remove(incomplete)
		if event.Get("content_block.type").Str == "fallback" { // another model takes over
			response.member("model").update(event.Get("content_block.to.model"))
		}
	case "content_block_delta":
		for name, value := range members(delta) {
			switch {
			case name == "type":
			case name == "citation":
				block().member("citations").next().set(value.Raw)
			case value.Type == gjson.String:
				block().member(name).grow(value.Str)
			}
		}
	case "content_block_stop":
		if event.Get("incomplete").Bool() {
			response.with(incomplete, array(block().String()))
			response.member("content").remove(strconv.FormatInt(index, 10))
		}
	case "message_delta":
		response.updateMembers(delta)
		response.updateMembers(gjson.Parse(without(event, "type", "delta", "usage").String()))
		response.member("usage").updateMembers(event.Get("usage"))
	case "message_stop":
		return true
	}
	return false
}

func tidyMessages(response *node) {
	for _, block := range response.member("content").open(true).all() {
		parseInput(block)
		if pieces := block.children[unparsed]; pieces != nil && pieces.String() == `""` {
			block.remove(unparsed)
		}
	}
}

func streamMessages(out *events, response gjson.Result, _ bool) (finish func()) {
	start := without(response, "error", incomplete).with("content", "[]")
	start.with("stop_reason", "null").with("stop_sequence", "null")
	out.sendTyped("message_start", object("message", start.String()))
	content := response.Get("content").Array()
	for i, block := range content {
		streamBlock(out, strconv.Itoa(i), block)
		out.sendTyped("content_block_stop", object("index", strconv.Itoa(i)))
	}
	for _, block := range response.Get(incomplete).Array() {
		streamBlock(out, strconv.Itoa(len(content)), block)
		out.sendTyped("content_block_stop", object("index", strconv.Itoa(len(content)), "incomplete", "true"))
	}
	return func() {
		delta := without(response, "id", "type", "role", "model", "content", "usage", incomplete)
		usage := cmp.Or(response.Get("usage").Raw, `{"output_tokens":0}`)
		out.sendTyped("message_delta", object("delta", delta.String(), "usage", usage))
		out.sendTyped("message_stop", object())
	}
}

// streamBlock writes the start of a block and its deltas.
func streamBlock(out *events, index string, block gjson.Result) {
	empty := without(block, unparsed)
	var deltas []*node
	add := func(kind, name, raw string) { deltas = append(deltas, object("type", encode(kind), name, raw)) }
	for name, value := range members(block) {
		switch name {
		case "text", "thinking", "signature":
			empty.with(name, `""`)
			add(name+"_delta", name, value.Raw)
		case "input":
			empty.with(name, "{}")
			add("input_json_delta", unparsed, inputText(block))
		case "citations":
			for _, citation := range value.Array() {
				empty.with(name, "[]")
				add("citations_delta", "citation", citation.Raw)
			}
		}
	}
	out.sendTyped("content_block_start", object("index", index, "content_block", empty.String()))
	for _, delta := range deltas {
		out.sendTyped("content_block_delta", object("index", index, "delta", delta.String()))
	}
}

// DefaultLimit bounds an answer of Anthropic's, which demands a bound, where the
// recorded request had none. Thinking counts towards it.
const DefaultLimit = 16384

func writeMessages(model string, history []chat.Message, s Settings) (Question, error) {
	system, turns, err := turnsOf(history, anthropicBlock)
	if err != nil {
		return Question{}, err
	}
	var messages []message
	for _, t := range turns {
		messages = append(messages, message{Role: t.role(chat.Assistant), Content: t.blocks})
	}
	body := object("model", encode(model), "max_tokens", encode(DefaultLimit), "messages", encode(messages))
	if system != "" {
		body.with("system", encode(system))
	}
	// Anthropic takes a temperature up to 1 or else top_p, and not both.
	if temperature := s.Common["temperature"]; temperature != "" {
		body.with("temperature", encode(min(gjson.Parse(temperature).Float(), 1)))
	} else if s.Common["top_p"] != "" {
		body.with("top_p", s.Common["top_p"])
	}
	if s.Schema != "" {
		body.member("output_config").with("format", encode(block{Type: "json_schema", Schema: jsontext.Value(s.Schema)}))
	}
	switch {
	case s.Tool != "":
		body.with("tool_choice", encode(block{Type: "tool", Name: s.Tool, OneCall: s.OneCall}))
	case s.ToolChoice == "required":
		body.with("tool_choice", encode(block{Type: "any", OneCall: s.OneCall}))
	case s.ToolChoice == "none":
		body.with("tool_choice", encode(block{Type: "none"}))
	case s.OneCall:
		body.with("tool_choice", encode(block{Type: "auto", OneCall: true}))
	}
	return Question{API: Messages, Model: model, Body: body.String()}, nil
}

func anthropicBlock(part chat.Part) (block, error) {
	switch part.Kind {
	case chat.Media:
		if mediaType, data, ok := inline(part); ok {
			return block{Type: "image", Source: &block{Type: "base64", MediaType: mediaType, Data: data}}, nil
		}
		return block{Type: "image", Source: &block{Type: "url", URL: part.Text}}, nil
	case chat.ToolCall:
		input, err := argumentsOf(part)
		return block{Type: "tool_use", ID: part.CallID, Name: part.Tool, Input: input}, err
	case chat.ToolResult:
		return block{Type: "tool_result", ToolUseID: part.CallID, Content: part.Text, IsError: part.Failed}, nil
	}
	return block{Type: "text", Text: part.Text}, nil
}

func anthropicTool(spec chat.ToolSpec) string {
	return encode(block{Name: spec.Name, Description: spec.Description, InputSchema: parametersOf(spec)})
}

func messagesResponse(a Answer) (string, error) {
	blocks, err := blocksOf(a.Reply, anthropicBlock)
	const form = `{"id":%s,"type":"message","role":"assistant","model":%s,"content":%s,` +
		`"stop_reason":%q,"stop_sequence":null,"usage":{"input_tokens":%d,"output_tokens":%d}}`
	return fmt.Sprintf(form, encode("msg_"+a.Tag), encode(a.Model), encode(blocks),
		a.ending("end_turn", "tool_use"), a.Usage.Input, a.Usage.Output), err
}

func messagesWithoutThinking(q Question) Question {
	return q.withBlocks("messages", "content", func(b gjson.Result) string {
		if slices.Contains([]string{"thinking", "redacted_thinking"}, b.Get("type").Str) {
			return ""
		}
		return b.Raw
	})
}

func messagesAlone(q Question, _ []*Exchange) (Question, error) {
	if q.get("thread.previous_message_id").Exists() {
		return q, errKept("a thread")
	}
	return q.set("thread", ""), nil
}

func foreignBlock(m gjson.Result) string {
	content := m.Get("content")
	return cmp.Or(
		otherType(content, "text", "image", "tool_use", "tool_result", "thinking", "redacted_thinking"),
		otherType(content.Get("#.content|@flatten"), "text"), // within a tool's result
	)
}
