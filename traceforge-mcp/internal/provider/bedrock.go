package provider

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"strconv"
	"strings"

	"github.com/aws/smithy-go/eventstream"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// converseShape is Amazon Bedrock's Converse.
var converseShape = shape{
	path:     lazy.Regexp(`/model/(?P<model>.+)/converse(?P<stream>-stream)?$`),
	endpoint: func(model string) string { return "/model/" + url.QueryEscape(model) + "/converse" },
	marks:    []string{"messages", "promptVariables"}, modelInPath: true,

	history: "messages", tools: "toolConfig.tools", reply: "output.message",
	settings: map[string]string{
		"max_tokens": "inferenceConfig.maxTokens", "temperature": "inferenceConfig.temperature",
		"top_p": "inferenceConfig.topP", "stop": "inferenceConfig.stopSequences",
		"top_k": "additionalModelRequestFields.top_k", "thinking": "additionalModelRequestFields.thinking",
		"tool_choice": "toolConfig.toolChoice", "service_tier": "serviceTier.type",
	},
	ending: "stopReason", cutOff: "max_tokens",

	framing: amazonFraming, add: addConverse, tidy: tidyConverse, stream: streamConverse,
	fail: func(out *events, r gjson.Result) {
		out.send(cmp.Or(r.Get("error.type").Str, "internalServerException"), without(r.Get("error"), "type").String())
	},

	writeRequest: writeConverse, writeTool: converseTool, writeResponse: converseResponse,
	isTool: func(tool gjson.Result) bool {
		return otherMember(tool, "toolSpec", "systemTool", "cachePoint") == ""
	},
	withSystem: converseWithSystem, withoutReasoning: converseWithoutReasoning,
	standAlone: converseAlone, foreign: foreignConverseBlock,
}

// amazonFraming is AWS's binary stream of events. An event is read as an object whose
// one member is named for its type, and an exception as the member "error".
func amazonFraming(Call) framing {
	return framing{mediaType: "application/vnd.amazon.eventstream", read: readAmazon, write: writeAmazon}
}

func readAmazon(stream io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		decoder := eventstream.NewDecoder()
		for {
			m, err := decoder.Decode(stream, nil)
			if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				return
			}
			if !yield(amazonEvent(m), err) {
				return
			}
		}
	}
}

func amazonEvent(m eventstream.Message) string {
	header := func(name string) string {
		if value := m.Headers.Get(name); value != nil {
			return value.String()
		}
		return ""
	}
	payload := without(gjson.ParseBytes(m.Payload), "p") // padding that hides an event's size
	if kind := header(":event-type"); kind != "" {
		return object(kind, payload.String()).String()
	}
	if message := header(":error-message"); message != "" {
		payload.with("message", encode(message))
	}
	payload.with("type", encode(cmp.Or(header(":exception-type"), header(":error-code"))))
	return object("error", payload.String()).String()
}

func writeAmazon(w io.Writer, _ int, kind, data string) {
	messageType := "event"
	if strings.HasSuffix(kind, "Exception") {
		messageType = "exception"
	}
	m := eventstream.Message{Payload: []byte(data)}
	m.Headers.Set(":"+messageType+"-type", eventstream.StringValue(kind))
	m.Headers.Set(":content-type", eventstream.StringValue("application/json"))
	m.Headers.Set(":message-type", eventstream.StringValue(messageType))
	_ = eventstream.NewEncoder().Encode(w, m)
}

func addConverse(response *node, event gjson.Result) (complete bool) {
	message := response.member("output").member("message")
	content := message.member("content").open(true)
	for kind, data := range members(event) {
		index := data.Get("contentBlockIndex").Int()
		switch kind {
		case "messageStart":
			message.updateMembers(data)
		case "contentBlockStart":
			content.item(index).open(false).updateMembers(data.Get("start"))
		case "contentBlockDelta":
			addConverseDelta(content.item(index), data.Get("delta"))
		case "messageStop", "metadata":
			response.updateMembers(data)
			complete = true
		}
	}
	return complete
}

func addConverseDelta(block *node, delta gjson.Result) {
	for kind, value := range members(delta) {
		switch kind {
		case "text":
			block.member(kind).grow(value.Str)
		case "toolUse":
			block.member(kind).with("input", "{}").member(unparsed).grow(value.Get("input").Str)
		case "toolResult":
			for _, item := range value.Array() {
				block.member(kind).member("content").next().set(item.Raw)
			}
		case "citation":
			block.member("citationsContent").member("citations").next().set(value.Raw)
		case "reasoningContent":
			for name, piece := range members(value) {
				reasoning := block.member(kind)
				if name != "redactedContent" {
					reasoning = reasoning.member("reasoningText")
				}
				reasoning.member(name).grow(piece.Str)
			}
		default:
			block.member(kind).updateMembers(value)
		}
	}
}

func tidyConverse(response *node) {
	for _, block := range response.member("output").member("message").member("content").open(true).all() {
		if toolUse := block.children["toolUse"]; toolUse != nil {
			parseInput(toolUse)
		}
		if cited, words := block.children["citationsContent"], block.children["text"]; cited != nil && words != nil {
			cited.with("content", array(object("text", words.String()).String()))
			block.remove("text")
		}
	}
}

func streamConverse(out *events, response gjson.Result, _ bool) (finish func()) {
	out.send("messageStart", `{"role":"assistant"}`)
	for i, block := range response.Get("output.message.content").Array() {
		streamConverseBlock(out, strconv.Itoa(i), block)
		out.send("contentBlockStop", object("contentBlockIndex", strconv.Itoa(i)).String())
	}
	return func() {
		stop, metadata := object(), object()
		for name, value := range members(response) {
			switch name {
			case "output":
			case "stopReason", "additionalModelResponseFields":
				stop.with(name, value.Raw)
			default:
				metadata.with(name, value.Raw)
			}
		}
		out.send("messageStop", stop.String())
		out.send("metadata", metadata.String())
	}
}

func streamConverseBlock(out *events, index string, block gjson.Result) {
	start := func(kind string, value *node) {
		start := object(kind, value.String()).String()
		out.send("contentBlockStart", object("contentBlockIndex", index, "start", start).String())
	}
	delta := func(kind, raw string) {
		out.send("contentBlockDelta", object("contentBlockIndex", index, "delta", object(kind, raw).String()).String())
	}
	for kind, value := range members(block) {
		switch kind {
		case "toolUse":
			start(kind, without(value, "input", unparsed))
			if value.Get("input").Exists() {
				delta(kind, object("input", inputText(value)).String())
			}
		case "toolResult":
			start(kind, without(value, "content"))
			delta(kind, array(items(value.Get("content"))...))
		case "citationsContent":
			for _, words := range items(value.Get("content.#.text")) {
				delta("text", words)
			}
			for _, citation := range items(value.Get("citations")) {
				delta("citation", citation)
			}
		case "reasoningContent":
			for _, path := range []string{"reasoningText.text", "reasoningText.signature", "redactedContent"} {
				if piece := value.Get(path); piece.Exists() {
					delta(kind, object(strings.TrimPrefix(path, "reasoningText."), piece.Raw).String())
				}
			}
		case "image":
			start(kind, without(value, "source"))
			delta(kind, without(value, "format").String())
		default:
			delta(kind, value.Raw)
		}
	}
}

type converseMessage struct {
	Role    chat.Role       `json:"role"`
	Content []converseBlock `json:"content"`
}

type converseBlock struct {
	Text       string           `json:"text,omitzero"`
	Image      *converseImage   `json:"image,omitzero"`
	ToolUse    *converseToolUse `json:"toolUse,omitzero"`
	ToolResult *converseToolUse `json:"toolResult,omitzero"`
}

type converseImage struct {
	Format string `json:"format"`
	Source struct {
		Bytes string `json:"bytes"`
	} `json:"source"`
}

// converseToolUse is a call of a tool or its result.
type converseToolUse struct {
	ID      string          `json:"toolUseId"`
	Name    string          `json:"name,omitzero"`
	Input   jsontext.Value  `json:"input,omitzero"`
	Content []converseBlock `json:"content,omitzero"`
	Status  string          `json:"status,omitzero"`
}

func writeConverse(model string, history []chat.Message, s Settings) (Question, error) {
	system, turns, err := turnsOf(history, writeConverseBlock)
	if err != nil {
		return Question{}, err
	}
	var messages []converseMessage
	for _, t := range turns {
		messages = append(messages, converseMessage{t.role(chat.Assistant), t.blocks})
	}
	q := Question{API: Converse, Model: model, Body: object("messages", encode(messages)).String()}
	if system != "" {
		q = converseWithSystem(q, system)
	}
	if s.Schema != "" {
		q = q.set("outputConfig.textFormat.type", `"json_schema"`)
		schema := object("name", `"answer"`, "schema", encode(s.Schema))
		q = q.set("outputConfig.textFormat.structure.jsonSchema", schema.String())
	}
	switch {
	case s.Tool != "":
		q = q.set("toolConfig.toolChoice.tool.name", encode(s.Tool))
	case s.ToolChoice == "required":
		q = q.set("toolConfig.toolChoice.any", "{}")
	case s.ToolChoice == "none":
		return q, errors.New("it offers tools and forbids their use, which Bedrock has no setting for")
	}
	return q, nil
}

func writeConverseBlock(part chat.Part) (converseBlock, error) {
	switch part.Kind {
	case chat.Media:
		mediaType, data, ok := inline(part)
		if !ok {
			return converseBlock{}, errors.New("it holds a link to an image, which Bedrock does not fetch")
		}
		image := &converseImage{Format: strings.TrimPrefix(mediaType, "image/")}
		image.Source.Bytes = data
		return converseBlock{Image: image}, nil
	case chat.ToolCall:
		input, err := argumentsOf(part)
		return converseBlock{ToolUse: &converseToolUse{ID: part.CallID, Name: part.Tool, Input: input}}, err
	case chat.ToolResult:
		result := &converseToolUse{ID: part.CallID, Content: []converseBlock{}}
		if part.Text != "" {
			result.Content = []converseBlock{{Text: part.Text}}
		}
		if part.Failed {
			result.Status = "error"
		}
		return converseBlock{ToolResult: result}, nil
	}
	return converseBlock{Text: part.Text}, nil
}

func converseTool(spec chat.ToolSpec) string {
	tool := object("name", encode(spec.Name), "inputSchema", object("json", jsonSchema(spec.Parameters)).String())
	if spec.Description != "" {
		tool.with("description", encode(spec.Description))
	}
	return object("toolSpec", tool.String()).String()
}

func converseResponse(a Answer) (string, error) {
	blocks, err := blocksOf(a.Reply, writeConverseBlock)
	const form = `{"output":{"message":%s},"stopReason":%q,"metrics":{"latencyMs":0},` +
		`"usage":{"inputTokens":%d,"outputTokens":%d,"totalTokens":%d}}`
	return fmt.Sprintf(form, encode(converseMessage{chat.Assistant, blocks}), a.ending("end_turn", "tool_use"),
		a.Usage.Input, a.Usage.Output, a.Usage.Input+a.Usage.Output), err
}

func converseWithSystem(q Question, system string) Question {
	return q.set("system", encode([]converseBlock{{Text: system}}))
}

func converseWithoutReasoning(q Question) Question {
	return q.withBlocks("messages", "content", func(b gjson.Result) string {
		if b.Get("reasoningContent").Exists() {
			return ""
		}
		return b.Raw
	})
}

func converseAlone(q Question, _ []*Exchange) (Question, error) {
	if strings.Contains(q.Model, ":prompt/") {
		return q, errKept("a stored prompt")
	}
	return q, nil
}

func foreignConverseBlock(m gjson.Result) string {
	content := m.Get("content")
	return cmp.Or(
		otherMember(content, "text", "image", "toolUse", "toolResult", "reasoningContent", "cachePoint"),
		otherMember(content.Get("#.toolResult.content|@flatten"), "text", "json"),
	)
}
