package provider

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// geminiShape is Google's generateContent, of the Gemini API and of Vertex AI. A tuned
// model's name keeps its collection, as in endpoints/123.
var geminiShape = shape{
	path: lazy.Regexp(`/(?:models/)?(?P<model>(?:tunedModels/|endpoints/)?[^/]+)(?::|%3A)(?:g|(?P<stream>streamG))enerateContent$`),
	endpoint: func(model string) string {
		if !strings.Contains(model, "/") {
			model = "models/" + model
		}
		return "/" + (&url.URL{Path: model}).EscapedPath() + ":generateContent"
	},
	marks: []string{"contents"}, modelInPath: true, comparable: joinModelTurns,

	history: "contents", tools: "tools", reply: "candidates.0.content",
	settings: map[string]string{
		"max_tokens": "generationConfig.maxOutputTokens", "temperature": "generationConfig.temperature",
		"top_p": "generationConfig.topP", "top_k": "generationConfig.topK", "stop": "generationConfig.stopSequences",
		"seed": "generationConfig.seed", "thinking": "generationConfig.thinkingConfig",
		"frequency_penalty": "generationConfig.frequencyPenalty", "presence_penalty": "generationConfig.presencePenalty",
		"tool_choice": "toolConfig.functionCallingConfig", "service_tier": "serviceTier",
	},
	ending: "[candidates.0.finishReason,promptFeedback.blockReason].0", cutOff: "MAX_TOKENS",

	framing: geminiFraming, add: addGemini, stream: streamGemini,
	fail: func(out *events, r gjson.Result) { out.send("", object("error", r.Get("error").Raw).String()) },

	writeRequest: writeGemini, writeTool: geminiTool, writeResponse: geminiResponse,
	isTool: func(tool gjson.Result) bool {
		return !tool.Get("name").Exists() && !tool.Get("type").Exists() && !tool.Get("toolSpec").Exists()
	},
	joinTools:        joinFunctions,
	withSystem:       geminiWithSystem,
	withoutReasoning: geminiWithoutSignatures, standAlone: geminiAlone, foreign: foreignPart,
}

// geminiFraming is a JSON array that is sent item by item, unless the call asks for
// server-sent events.
func geminiFraming(c Call) framing {
	if strings.Contains(c.Path, "alt=sse") {
		return serverSent(c)
	}
	return framing{mediaType: "application/json", opening: "[", read: readArray, write: writeArray, end: "]"}
}

func readArray(stream io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		decoder := jsontext.NewDecoder(stream, rawjson.Lenient)
		_, err := decoder.ReadToken()
		for err == nil && decoder.PeekKind() == '{' {
			var item jsontext.Value
			item, err = decoder.ReadValue()
			if err == nil && !yield(string(item), nil) {
				return
			}
		}
	}
}

func writeArray(w io.Writer, number int, _, data string) {
	separator := ",\r\n"
	if number == 0 {
		separator = "["
	}
	_, _ = io.WriteString(w, separator+data)
}

func addGemini(response *node, chunk gjson.Result) (complete bool) {
	for name, value := range members(chunk) {
		if name != "candidates" {
			response.member(name).update(value)
		}
	}
	for _, piece := range chunk.Get("candidates").Array() {
		candidate := response.member("candidates").item(piece.Get("index").Int())
		for name, value := range members(piece) {
			switch {
			case name == "content":
				addContent(candidate.member(name), value)
			case value.IsObject():
				candidate.member(name).open(false).updateMembers(value)
			default:
				candidate.member(name).update(value)
			}
		}
		complete = complete || piece.Get("finishReason").Str != ""
	}
	return complete || chunk.Get("promptFeedback.blockReason").Exists()
}

// addContent adds the parts of a piece of a turn to that turn. Text joins the text before
// it, unless one of the two is a thought or has a signature.
func addContent(content *node, piece gjson.Result) {
	if role := piece.Get("role"); role.Exists() {
		content.member("role").update(role)
	}
	parts := content.member("parts").open(true)
	for _, part := range piece.Get("parts").Array() {
		words := part.Get("text")
		if without(part, "text", "thought").String() != "{}" || words.Type != gjson.String {
			parts.next().set(part.Raw)
			continue
		}
		if words.Str == "" {
			continue
		}
		isThought := part.Get("thought").Bool()
		if len(parts.keys) == 0 || !isGrowing(parts.last(), isThought) {
			next := parts.next().with("text", `""`)
			if isThought {
				next.with("thought", "true")
			}
		}
		parts.last().member("text").grow(words.Str)
	}
}

// isGrowing reports whether addContent has made a part from plain text, or from a thought.
func isGrowing(part *node, isThought bool) bool {
	return part.children["text"] != nil && (part.children["thought"] != nil) == isThought
}

// joinModelTurns joins what the model said in a row. Google's SDK puts each chunk of a
// stream into a chat's history as a turn of its own.
func joinModelTurns(request string) string {
	contents := gjson.Get(request, "contents")
	if !contents.IsArray() {
		return request
	}
	joined, inTurn := new(node).open(true), false
	for _, content := range contents.Array() {
		if content.Get("role").Str != "model" {
			joined.next().set(content.Raw)
			inTurn = false
			continue
		}
		if !inTurn {
			joined.next()
		}
		addContent(joined.last(), content)
		inTurn = true
	}
	return set(request, "contents", joined.String())
}

// streamGemini sends each part in a chunk of its own, and the last with all else that is
// known of its candidate.
func streamGemini(out *events, response gjson.Result, _ bool) (finish func()) {
	chunk := func(candidate *node, parts ...string) string {
		content := object("role", `"model"`, "parts", array(parts...))
		candidate.with("content", content.String())
		return without(response, "error").with("candidates", array(candidate.String())).String()
	}
	var closing []string
	for i, candidate := range response.Get("candidates").Array() {
		parts := items(candidate.Get("content.parts"))
		early := len(parts)
		if candidate.Get("finishReason").Exists() {
			early = max(early-1, 0)
		}
		for _, part := range parts[:early] {
			out.send("", chunk(object("index", strconv.Itoa(i)), part))
		}
		closing = append(closing, chunk(copyOf(candidate), parts[early:]...))
	}
	if closing == nil {
		closing = []string{response.Raw}
	}
	return func() {
		for _, data := range closing {
			out.send("", data)
		}
	}
}

type geminiContent struct {
	Role  chat.Role    `json:"role,omitzero"`
	Parts []geminiPart `json:"parts"`
}

type geminiPart struct {
	Text             string          `json:"text,omitzero"`
	InlineData       *geminiMedia    `json:"inlineData,omitzero"`
	FunctionCall     *geminiFunction `json:"functionCall,omitzero"`
	FunctionResponse *geminiFunction `json:"functionResponse,omitzero"`
	ThoughtSignature string          `json:"thoughtSignature,omitzero"`
}

type geminiMedia struct {
	MimeType string `json:"mimeType"`
	Data     string `json:"data"`
}

// geminiFunction is the definition of a function, a call of it or its result.
type geminiFunction struct {
	ID          string         `json:"id,omitzero"`
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Parameters  jsontext.Value `json:"parametersJsonSchema,omitzero"`
	Args        jsontext.Value `json:"args,omitzero"`
	Response    jsontext.Value `json:"response,omitzero"`
}

// noSignature is what Google gives for a call that Gemini did not make. Its newer models
// refuse a history whose calls have no signature at all.
const noSignature = "skip_thought_signature_validator"

func writeGemini(model string, history []chat.Message, s Settings) (Question, error) {
	system, turns, err := turnsOf(history, geminiHistoryPart)
	if err != nil {
		return Question{}, err
	}
	var contents []geminiContent
	for _, t := range turns {
		contents = append(contents, geminiContent{Role: t.role("model"), Parts: t.blocks})
	}
	q := Question{API: Gemini, Model: model, Body: object("contents", encode(contents)).String()}
	if system != "" {
		q = geminiWithSystem(q, system)
	}
	if s.JSON {
		q = q.set("generationConfig.responseMimeType", `"application/json"`)
		q = q.set("generationConfig.responseJsonSchema", s.Schema)
	}
	if mode := map[string]string{"required": "ANY", "none": "NONE"}[s.ToolChoice]; mode != "" {
		q = q.set("toolConfig.functionCallingConfig.mode", encode(mode))
	}
	if s.Tool != "" {
		q = q.set("toolConfig.functionCallingConfig.allowedFunctionNames", array(encode(s.Tool)))
	}
	return q, nil
}

// geminiHistoryPart gives a call no id, since Vertex AI refuses one.
func geminiHistoryPart(part chat.Part) (geminiPart, error) {
	part.CallID = ""
	written, err := writeGeminiPart(part)
	if part.Kind == chat.ToolCall {
		written.ThoughtSignature = noSignature
	}
	return written, err
}

func writeGeminiPart(part chat.Part) (geminiPart, error) {
	switch part.Kind {
	case chat.Media:
		mediaType, data, ok := inline(part)
		if !ok {
			return geminiPart{}, errors.New("it holds a link to an image, which Gemini does not fetch")
		}
		return geminiPart{InlineData: &geminiMedia{mediaType, data}}, nil
	case chat.ToolCall:
		args, err := argumentsOf(part)
		return geminiPart{FunctionCall: &geminiFunction{ID: part.CallID, Name: part.Tool, Args: args}}, err
	case chat.ToolResult:
		result := jsontext.Value(part.Text)
		if part.Failed {
			result = jsontext.Value(object("error", encode(part.Text)).String())
		} else if result.Kind() != '{' || !result.IsValid() {
			result = jsontext.Value(object("output", encode(part.Text)).String())
		}
		return geminiPart{FunctionResponse: &geminiFunction{Name: part.Tool, Response: result}}, nil
	}
	return geminiPart{Text: part.Text}, nil
}

func geminiTool(spec chat.ToolSpec) string {
	function := geminiFunction{Name: spec.Name, Description: spec.Description, Parameters: parametersOf(spec)}
	return object("functionDeclarations", array(encode(function))).String()
}

// joinFunctions puts all functions into one tool, since Vertex AI refuses several such.
func joinFunctions(tools []string) []string {
	var functions, others []string
	for _, tool := range tools {
		if gjson.Get(tool, "@keys").Raw == `["functionDeclarations"]` {
			functions = append(functions, items(gjson.Get(tool, "functionDeclarations"))...)
		} else {
			others = append(others, tool)
		}
	}
	if functions == nil {
		return others
	}
	return append(others, object("functionDeclarations", array(functions...)).String())
}

func geminiResponse(a Answer) (string, error) {
	parts, err := blocksOf(a.Reply, writeGeminiPart)
	const form = `{"responseId":%s,"modelVersion":%s,"candidates":[{"index":0,"content":%s,"finishReason":"STOP"}],` +
		`"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}}`
	return fmt.Sprintf(form, encode(a.Tag), encode(a.Model), encode(geminiContent{Role: "model", Parts: parts}),
		a.Usage.Input, a.Usage.Output, a.Usage.Input+a.Usage.Output), err
}

func geminiWithSystem(q Question, system string) Question {
	return q.set("systemInstruction", encode(geminiContent{Parts: []geminiPart{{Text: system}}}))
}

func geminiWithoutSignatures(q Question) Question {
	return q.withBlocks("contents", "parts", func(part gjson.Result) string {
		signature := ""
		if part.Get("functionCall").Exists() || part.Get("function_call").Exists() {
			signature = encode(noSignature)
		}
		return set(set(part.Raw, "thought_signature", ""), "thoughtSignature", signature)
	})
}

// geminiNames gives the one spelling of the members that are read or changed here.
// Google takes each with underscores too.
var geminiNames = [][2]string{
	{"system_instruction", "systemInstruction"}, {"cached_content", "cachedContent"},
	{"tool_config", "toolConfig"}, {"toolConfig.function_calling_config", "toolConfig.functionCallingConfig"},
	{"generation_config", "generationConfig"},
	{"generationConfig.max_output_tokens", "generationConfig.maxOutputTokens"},
	{"generationConfig.thinking_config", "generationConfig.thinkingConfig"},
}

func geminiAlone(q Question, _ []*Exchange) (Question, error) {
	for _, names := range geminiNames {
		if value := q.get(names[0]); value.Exists() {
			q = q.set(names[0], "").set(names[1], value.Raw)
		}
	}
	if q.get("cachedContent").Str != "" {
		return q, errKept("cached content")
	}
	return q.set("generationConfig.candidateCount", ""), nil
}

func foreignPart(content gjson.Result) string {
	return cmp.Or(
		otherMember(content.Get("parts"), "text", "thought", "thoughtSignature", "thought_signature", "inlineData",
			"inline_data", "functionCall", "function_call", "functionResponse", "function_response"),
		otherMember(content.Get("parts.#.functionResponse"), "id", "name", "response"),
	)
}

// otherMember returns the first member of any of some blocks that is none of known.
func otherMember(blocks gjson.Result, known ...string) string {
	for _, b := range blocks.Array() {
		for name := range members(b) {
			if !slices.Contains(known, name) {
				return name
			}
		}
	}
	return ""
}
