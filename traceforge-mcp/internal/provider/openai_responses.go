package provider

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// responsesShape is OpenAI's Responses.
var responsesShape = shape{
	path:     lazy.Regexp(`/responses(?:/compact)?$`),
	endpoint: func(string) string { return "/responses" },
	marks:    []string{"model", "prompt.id"},

	history: "input", tools: "tools", reply: "output",
	settings: map[string]string{
		"max_tokens": "max_output_tokens", "temperature": "temperature", "top_p": "top_p",
		"reasoning_effort": "reasoning.effort", "verbosity": "text.verbosity",
	},
	ending: "incomplete_details.reason", cutOff: "max_output_tokens",

	framing: serverSent, add: addResponses, stream: streamResponses, fail: failResponses,

	writeRequest: writeResponses, writeTool: responsesTool, writeResponse: responsesResponse,
	isTool: func(tool gjson.Result) bool {
		return tool.Get("type").Exists() && !tool.Get("function").Exists() && !tool.Get("input_schema").Exists()
	},
	withSystem: func(q Question, system string) Question {
		return q.set("instructions", encode(system)).set("input", array(afterInstructions(inputItems(q.Body))...))
	},
	withoutReasoning: responsesWithoutReasoning, standAlone: responsesAlone, foreign: foreignItem,
}

// isCompaction reports whether c has a model shorten a history.
func isCompaction(c Call) bool {
	return c.API == Responses && strings.Contains(c.Path, "/responses/compact")
}

// InBackground reports whether c is answered at once, and goes on while the program polls.
func (c Call) InBackground() bool {
	return c.API == Responses && gjson.Get(c.Request, "background").Bool()
}

// Pending returns the id of a response that is not over yet, or "" if it is.
func Pending(response string) string {
	status := gjson.Get(response, "status").Str
	if status == "queued" || status == "in_progress" {
		return gjson.Get(response, "id").Str
	}
	return ""
}

var pollPath = lazy.Regexp(`/responses/([^/]+)(?:/cancel)?/?$`)

// Polls returns the id of the response that r fetches or cancels, or "" if it does neither.
func Polls(r *http.Request) string {
	match := pollPath().FindStringSubmatch(r.URL.Path)
	if match == nil || r.Method == http.MethodDelete {
		return ""
	}
	return match[1]
}

func addResponses(response *node, event gjson.Result) (complete bool) {
	item := func() *node { return response.member("output").item(event.Get("output_index").Int()) }
	part := func() *node { return item().member("content").item(event.Get("content_index").Int()) }
	switch kind := strings.TrimPrefix(event.Get("type").Str, "response."); kind {
	case "output_item.added", "output_item.done":
		// Not every server numbers its items. One that does not sends them one by one.
		output := response.member("output")
		switch {
		case event.Get("output_index").Exists():
			item().set(event.Get("item").Raw)
		case kind == "output_item.done":
			output.last().set(event.Get("item").Raw)
		default:
			output.next().set(event.Get("item").Raw)
		}
	case "content_part.added":
		part().set(event.Get("part").Raw)
	case "output_text.delta":
		part().member("text").grow(event.Get("delta").Str)
	case "function_call_arguments.delta":
		item().member("arguments").grow(event.Get("delta").Str)
	default:
		for name, value := range members(event.Get("response")) {
			if name != "output" || len(value.Array()) > 0 { // some servers do not repeat the items at the end
				response.member(name).set(value.Raw)
			}
		}
		response.member("output").open(true)
		return kind == "completed" || kind == "incomplete" || kind == "failed"
	}
	return false
}

// streamedTexts gives, for each type of item or part that comes in pieces, the
// member that holds its text and the name of the events that bring it.
var streamedTexts = map[string]struct{ member, event string }{
	"function_call":    {"arguments", "function_call_arguments"},
	"custom_tool_call": {"input", "custom_tool_call_input"},
	"output_text":      {"text", "output_text"},
	"refusal":          {"refusal", "refusal"},
	"reasoning_text":   {"text", "reasoning_text"},
	"summary_text":     {"text", "reasoning_summary_text"},
}

// partLists gives the members of an item that list its parts, and the name of
// the events that bring each.
var partLists = []struct{ member, event string }{{"summary", "reasoning_summary_part"}, {"content", "content_part"}}

func streamResponses(out *events, response gjson.Result, _ bool) (finish func()) {
	send := func(kind string, pairs ...string) {
		out.sendTyped("response."+kind, object(pairs...).with("sequence_number", strconv.Itoa(out.count)))
	}
	// unfold sends an item or a part: empty, then its text and its parts, then whole.
	var unfold func(value gjson.Result, event, as string, place ...string)
	unfold = func(value gjson.Result, event, as string, place ...string) {
		at := func(pairs ...string) []string { return append(pairs, place...) }
		empty, lists := copyOf(value), partLists
		text, hasText := streamedTexts[value.Get("type").Str]
		if hasText {
			empty.with(text.member, `""`)
			lists = nil
		}
		for _, list := range lists {
			if value.Get(list.member).IsArray() {
				empty.with(list.member, "[]")
			}
		}
		send(event+".added", at(as, empty.String())...)
		if hasText {
			send(text.event+".delta", at("delta", value.Get(text.member).Raw, "logprobs", "[]")...)
			send(text.event+".done", at(text.member, value.Get(text.member).Raw, "logprobs", "[]")...)
		}
		for _, list := range lists {
			for i, part := range value.Get(list.member).Array() {
				if as == "item" {
					unfold(part, list.event, "part", at(list.member+"_index", strconv.Itoa(i))...)
				}
			}
		}
		send(event+".done", at(as, value.Raw)...)
	}

	start := copyOf(response).with("status", `"in_progress"`).with("output", "[]").
		with("usage", "null").with("error", "null")
	send("created", "response", start.String())
	send("in_progress", "response", start.String())
	for i, item := range response.Get("output").Array() {
		unfold(item, "output_item", "item", "output_index", strconv.Itoa(i), "item_id", item.Get("id").Raw)
	}
	return func() {
		kind := map[string]string{"incomplete": "incomplete", "failed": "failed"}[response.Get("status").Str]
		send(cmp.Or(kind, "completed"), "response", response.Raw)
	}
}

func failResponses(out *events, response gjson.Result) {
	failure := response.Get("error")
	if failure.Get("type").Str == "error" { // the event is the error itself
		out.sendTyped("error", copyOf(failure))
		return
	}
	out.sendTyped("error", object("error", failure.Raw))
}

func writeResponses(model string, history []chat.Message, s Settings) (Question, error) {
	var input []block
	for _, m := range history {
		for _, result := range m.Of(chat.ToolResult) {
			input = append(input, block{Type: "function_call_output", CallID: result.CallID, Output: &result.Text})
		}
		if said := chatMessage(&m); said.Content != nil {
			input = append(input, block{Role: said.Role, Content: responsesContent(&m)})
		}
		for _, call := range m.Of(chat.ToolCall) {
			input = append(input, functionCall(call))
		}
	}
	// Chat completions are not kept by the provider unless that is asked for.
	body := object("model", encode(model), "input", encode(input), "store", "false")
	q := Question{API: Responses, Model: model, Body: body.String()}
	switch {
	case s.Schema != "":
		format := block{Type: "json_schema", Name: "answer", Schema: jsontext.Value(s.Schema), Strict: new(false)}
		q = q.set("text.format", encode(format))
	case s.JSON:
		q = q.set("text.format", encode(block{Type: "json_object"}))
	}
	return withOpenAIToolChoice(q, s, block{Type: "function", Name: s.Tool}), nil
}

// responsesContent returns a message's words, as blocks if there are images among them.
func responsesContent(m *chat.Message) any {
	if m.Of(chat.Media) == nil {
		return m.Text()
	}
	var blocks []block
	for _, part := range m.Parts {
		switch part.Kind {
		case chat.Text:
			blocks = append(blocks, block{Type: "input_text", Text: part.Text})
		case chat.Media:
			blocks = append(blocks, block{Type: "input_image", ImageURL: part.Text})
		}
	}
	return blocks
}

func functionCall(call chat.Part) block {
	return block{Type: "function_call", CallID: call.CallID, Name: call.Tool, Arguments: cmp.Or(call.Text, "{}")}
}

func responsesTool(spec chat.ToolSpec) string {
	return encode(block{
		Type: "function", Name: spec.Name, Description: spec.Description,
		Parameters: parametersOf(spec), Strict: new(false),
	})
}

func responsesResponse(a Answer) (string, error) {
	var output []block
	if said := a.Reply.Text(); said != "" {
		content := []block{{Type: "output_text", Text: said, Annotations: jsontext.Value("[]")}}
		output = []block{
			{Type: "message", ID: "msg_" + a.Tag, Role: chat.Assistant, Status: "completed", Content: content},
		}
	}
	for _, call := range a.Reply.Of(chat.ToolCall) {
		item := functionCall(call)
		item.ID, item.Status = "fc_"+call.CallID, "completed"
		output = append(output, item)
	}
	const form = `{"id":%s,"object":"response","created_at":0,"model":%s,"status":"completed","output":%s,` +
		`"parallel_tool_calls":true,"tool_choice":"auto","tools":[],` +
		`"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d,` +
		`"input_tokens_details":{"cached_tokens":0},"output_tokens_details":{"reasoning_tokens":0}}}`
	return fmt.Sprintf(form, encode("resp_"+a.Tag), encode(a.Model), encode(output),
		a.Usage.Input, a.Usage.Output, a.Usage.Input+a.Usage.Output), nil
}

// inputItems returns the input of a request as a list, which it need not be.
func inputItems(request string) []string {
	input := gjson.Get(request, "input")
	if input.Type == gjson.String {
		return []string{encode(message{Role: chat.User, Content: input.Str})}
	}
	return items(input)
}

// responsesWithoutReasoning also takes the ids from the model's other items, since the
// provider refuses such an item when the reasoning that led to it is gone.
func responsesWithoutReasoning(q Question) Question {
	if !q.get(`input.#(type=="reasoning")`).Exists() {
		return q
	}
	var input []string
	for _, item := range inputItems(q.Body) {
		switch gjson.Get(item, "type").Str {
		case "reasoning":
		case "message", "function_call":
			input = append(input, set(item, "id", ""))
		default:
			input = append(input, item)
		}
	}
	return q.set("input", array(input...))
}

// responsesAlone writes out the earlier responses and items that q names by their ids.
func responsesAlone(q Question, run []*Exchange) (Question, error) {
	input, seen := inputItems(q.Body), map[string]bool{}
	for request := q.Body; ; {
		if gjson.Get(request, "conversation").Type != gjson.Null {
			return q, errKept("a conversation")
		}
		id := gjson.Get(request, "previous_response_id").Str
		if id == "" {
			break
		}
		i := slices.IndexFunc(run, func(x *Exchange) bool { return gjson.Get(x.Response, "id").Str == id })
		if i < 0 || seen[id] {
			return q, errKept("an earlier response")
		}
		request, seen[id] = run[i].Request, true
		input = slices.Concat(inputItems(request), items(gjson.Get(run[i].Response, "output")), input)
	}
	if q.get("prompt.id").Exists() {
		return q, errKept("a stored prompt")
	}
	resolved, err := resolveReferences(input, run)
	if err != nil || len(seen) == 0 && slices.Equal(resolved, input) {
		return q, err
	}
	return q.set("input", array(resolved...)).set("previous_response_id", ""), nil
}

// resolveReferences returns input with each reference replaced by the item that it names.
func resolveReferences(input []string, run []*Exchange) ([]string, error) {
	var known map[string]string
	resolved := slices.Clone(input)
	for i, text := range input {
		item := gjson.Parse(text)
		kind := item.Get("type").Str
		if kind != "item_reference" && (kind != "" || item.Get("role").Exists()) { // the type is optional
			continue
		}
		if known == nil {
			known = outputItems(run)
		}
		resolved[i] = known[item.Get("id").Str]
		if resolved[i] == "" {
			return nil, errKept("an earlier item")
		}
	}
	return resolved, nil
}

// outputItems returns each item of a run's responses by its id.
func outputItems(run []*Exchange) map[string]string {
	byID := map[string]string{}
	for _, x := range run {
		for _, item := range gjson.Get(x.Response, "output").Array() {
			byID[item.Get("id").Str] = item.Raw
		}
	}
	return byID
}

func foreignItem(item gjson.Result) string {
	return cmp.Or(
		otherType(item, "message", "function_call", "function_call_output", "reasoning"),
		otherType(item.Get("content"), "input_text", "output_text", "reasoning_text", "refusal", "input_image"),
		otherType(item.Get("output"), "input_text"),
	)
}
