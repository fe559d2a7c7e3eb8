package chat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// partKinds gives the kind of part that each sender's type stands for.
var partKinds = map[string]PartKind{
	"text": Text, "input_text": Text, "output_text": Text, "refusal": Text, "summary_text": Text,

	"reasoning": Reasoning, "thinking": Reasoning, "redacted_thinking": Reasoning, "compaction": Reasoning,

	"tool_call": ToolCall, "tool-call": ToolCall, "tool_use": ToolCall, "function": ToolCall, "function_call": ToolCall,
	"custom": ToolCall, "custom_tool_call": ToolCall, "server_tool_use": ToolCall, "server_tool_call": ToolCall,
	"mcp_tool_use": ToolCall, "local_shell_call": ToolCall, "shell_call": ToolCall, "computer_call": ToolCall,
	"apply_patch_call": ToolCall, "web_search_call": ToolCall, "file_search_call": ToolCall, "mcp_call": ToolCall,
	"code_interpreter_call": ToolCall,

	"tool_call_response": ToolResult, "tool-result": ToolResult, "tool-error": ToolResult, "tool_result": ToolResult,
	"tool-return": ToolResult, "function_result": ToolResult, "function_call_output": ToolResult,
	"custom_tool_call_output": ToolResult, "server_tool_call_response": ToolResult, "mcp_tool_result": ToolResult,
	"local_shell_call_output": ToolResult, "shell_call_output": ToolResult, "computer_call_output": ToolResult,
	"apply_patch_call_output": ToolResult, "web_search_tool_result": ToolResult, "web_fetch_tool_result": ToolResult,
	"code_execution_tool_result": ToolResult, "bash_code_execution_tool_result": ToolResult,

	"image": Media, "image_url": Media, "input_image": Media, "audio": Media, "input_audio": Media, "video": Media,
	"file": Media, "input_file": Media, "document": Media, "blob": Media, "uri": Media, "binary": Media,
	"image-url": Media, "media": Media,
}

// partMembers does the same for Gemini and Bedrock, whose parts have no type
// but one member that is named for it.
var partMembers = map[string]PartKind{
	"functionCall": ToolCall, "function_call": ToolCall, "toolUse": ToolCall, "tool_call": ToolCall, "function": ToolCall,
	"functionResponse": ToolResult, "function_response": ToolResult, "toolResult": ToolResult,
	"inlineData": Media, "inline_data": Media, "fileData": Media, "file_data": Media, "image": Media, "document": Media,
	"video": Media, "reasoningContent": Reasoning, "citationsContent": Text, "guardContent": Text,
}

// appendParts reads a message's content: a string, a part or a list of either.
// What is no known part is kept as text.
func appendParts(parts []Part, content value, depth int) []Part {
	switch {
	case content.IsArray() && depth < maxDepth:
		for element := range content.Values() {
			parts = appendParts(parts, element, depth+1)
		}
		return parts
	case content.Type == gjson.Null:
		return parts
	}
	o := objectOf(content)
	if o.has("cachePoint") || o.text("type") == "fallback" { // marks between parts, which say nothing
		return parts
	}
	part, known := readPart(o, depth)
	if !known {
		part = Part{Kind: Text, Text: textOf(content)}
	}
	if part == (Part{Kind: part.Kind}) && part.Kind != Media {
		return parts
	}
	return append(parts, part)
}

func readPart(o object, depth int) (part Part, known bool) {
	if inner := o.object("message_content"); inner != nil { // OpenInference
		o = slices.Concat(inner, o)
	}
	kind := partKinds[o.text("type", "part_kind", "block_type")]
	for _, m := range o {
		if named := partMembers[m.key]; named != "" && (kind == "" || kind == named) && m.IsObject() {
			kind, o = named, slices.Concat(objectOf(m.value), o)
			break
		}
	}
	switch {
	case kind == ToolCall:
		return toolCall(o), true
	case kind == ToolResult:
		return toolResult(o, depth), true
	case kind == Media:
		return media(o), true
	case kind == Reasoning, o.get("thought").Bool():
		thought := o.get("thinking", "text", "reasoning", "reasoningText", "summary", "content")
		if o.has("reasoningText") { // Bedrock's, beside its signature
			thought = thought.Get("text")
		}
		return Part{Kind: Reasoning, Text: prose(thought, depth)}, true
	case kind == Text,
		o.get("text").Type == gjson.String && (len(o) == 1 || o.has("thoughtSignature", "thought_signature", "thought")):
		words := o.get("text", "content", "refusal")
		if o.has("citationsContent", "guardContent") { // which Bedrock wraps once more
			return Part{Kind: Text, Text: cmp.Or(words.Get("text").Str, prose(words, depth+1))}, true
		}
		return Part{Kind: Text, Text: textOf(words)}, true
	}
	return Part{}, false
}

func toolCall(o object) Part {
	call := slices.Concat(o.object("function", "custom", "server_tool_call"), o)
	return Part{
		Kind:   ToolCall,
		Tool:   cmp.Or(call.text("name", "toolName", "tool_name"), strings.TrimSuffix(o.text("type"), "_call")),
		CallID: o.text("call_id", "toolCallId", "toolUseId", "tool_call_id", "id"),
		Text:   JSON(call.text("arguments", "args", "input", "tool_kwargs", "action", "operation", "queries", "code")),
	}
}

func toolResult(o object, depth int) Part {
	result := o.get("response", "result", "output", "content", "contents", "parts", "server_tool_call_response", "error")
	part := Part{
		Kind:   ToolResult,
		Tool:   o.text("name", "toolName", "tool_name"),
		CallID: o.text("tool_call_id", "call_id", "tool_use_id", "toolCallId", "toolUseId", "id"),
		Failed: flagged(o) || o.text("status") == "error" || o.text("type") == "tool-error",
	}
	// The Vercel AI SDK wraps a result as {"type": "error-text", "value": ...}.
	if wrapper := objectOf(result); len(wrapper) == 2 && wrapper.has("type") && wrapper.has("value") {
		result, part.Failed = wrapper.get("value"), part.Failed || strings.HasPrefix(wrapper.text("type"), "error")
	}
	if data := result.Get("0.json"); data.Exists() && result.IsArray() && result.Get("#").Int() == 1 { // Bedrock's
		result = data
	}
	part.Text = prose(result, depth)
	part.Failed = part.Failed || saysFailed(part.Text)
	return part
}

// flagged reports whether o has the flag with which MCP and Anthropic mark a failure.
func flagged(o object) bool { return o.get("isError", "is_error").Type == gjson.True }

func saysFailed(result string) bool {
	return (strings.Contains(result, "isError") || strings.Contains(result, "is_error")) &&
		flagged(objectOf(parse(result)))
}

// prose returns the text of content that is only text, and any other as JSON.
func prose(content value, depth int) string {
	if content.Type != gjson.JSON || depth >= maxDepth {
		return textOf(content)
	}
	blocks := []value{content}
	if content.IsArray() {
		blocks = content.Array()
	}
	var texts []string
	for _, block := range blocks {
		part, _ := readPart(objectOf(block), maxDepth)
		if part.Kind != Text {
			return content.Raw
		}
		texts = append(texts, part.Text)
	}
	return strings.Join(texts, "\n")
}

func media(o object) Part {
	o = slices.Concat(o.object("source", "image_url", "input_audio", "file", "image"), o)
	part := Part{Kind: Media, MediaType: o.text("media_type", "mime_type", "mimeType", "mediaType")}
	if o.has("image") && o.has("format") && part.MediaType == "" { // Bedrock's
		part.MediaType = "image/" + o.text("format")
	}
	if part.Text = o.text("url", "uri", "image_url", "file_url", "fileUri", "file_uri", "file_id"); part.Text != "" {
		return part
	}
	part.Text = o.text("data", "base64", "content", "file_data", "bytes", "image")
	if part.Text != "" && !strings.Contains(part.Text, ":") { // which base64 never has, and a URL always
		part.Text = "data:" + part.MediaType + ";base64," + part.Text
	}
	return part
}

// Arguments returns a tool's arguments, as JSON where they have that form, and
// without the wrapper in which an instrumentor recorded the function's call.
func Arguments(text string) string {
	if text = JSON(text); !strings.Contains(text, `"kwargs"`) && !strings.Contains(text, `"input_str"`) {
		return text
	}
	o := objectOf(parse(text))
	positional, named := o.get("args").Array(), o.get("kwargs")
	switch {
	case o.has("input_str"): // LangChain's callback
		return JSON(o.text("inputs", "input_str"))
	case !named.IsObject() || len(o) > 1 && !o.get("args").IsArray():
	case len(positional) == 0:
		return named.Raw
	case len(positional) == 1 && positional[0].IsObject() && len(objectOf(named)) == 0:
		return positional[0].Raw
	}
	return text
}

// ReadResult reads what a tool returned, without the message or the blocks of
// text in which a framework wrapped it.
func ReadResult(text string) Part {
	v := parse(text)
	o := objectOf(v)
	if o.has("output") && (len(o) == 1 || len(o) == 2 && o.has("kwargs")) { // LangSmith and OpenLLMetry
		v = o.get("output")
		o = objectOf(v)
	}
	switch o = unwrap(o); {
	case o.has("tool_call_id") || roleOf(o) == Tool:
		return toolResult(o, 0)
	case o.has("tool_name") && o.has("raw_input", "tool_output"): // LlamaIndex
		o = slices.Concat(o.object("tool_output"), o)
		text = prose(o.get("blocks", "content"), 0)
	case v.Type == gjson.String || v.IsArray() && v.Get("0").IsObject():
		text = prose(v, 0)
	case len(o) == 0 && v.Type != gjson.JSON:
		text = v.Raw
	}
	return Part{Kind: ToolResult, Text: text, Failed: flagged(o)}
}
