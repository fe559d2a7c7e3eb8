package provider

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// Question is a request to a model that stands by itself and asks for no stream. Its
// methods leave it as it is, and keep every member that they have no reason to change.
type Question struct {
	API API
	// Model is the name by which the model is asked for.
	Model string
	Body  string
}

// Question returns what c asks, or says why that cannot be asked again. Where c left its
// history with the provider, it is written out from the exchanges of c's run.
func (c Call) Question(run []*Exchange) (Question, error) {
	q := Question{API: c.API, Model: c.Model(), Body: c.Request}
	if !gjson.Valid(q.Body) || !gjson.Parse(q.Body).IsObject() {
		return q, errors.New("the request was not recorded as a JSON object")
	}
	if isCompaction(c) {
		return q, errors.New("it has the provider shorten a history, which gives no answer to compare")
	}
	for _, name := range []string{"stream", "stream_options", "background", "n"} {
		q = q.set(name, "")
	}
	return shapes[q.API].standAlone(q, run)
}

// Write returns the question that asks a model by api. Each of its history's tool calls
// must be followed by the result that has its id. An error says what api has no place for.
func Write(api API, model string, history []chat.Message, tools []chat.ToolSpec, s Settings) (Question, error) {
	shape := shapes[api]
	var definitions []string
	for _, tool := range tools {
		if tool.BuiltIn {
			return Question{}, fmt.Errorf("it offers %q, a tool that is built into its provider", tool.Name)
		}
		definitions = append(definitions, shape.writeTool(tool))
	}
	if len(tools) == 0 {
		s.ToolChoice, s.Tool, s.OneCall = "", "", false
	}
	q, err := shape.writeRequest(model, history, s)
	if err != nil {
		return Question{}, err
	}
	for _, name := range passedOn {
		if place := shape.settings[name]; place != "" && s.Common[name] != "" && !q.get(place).Exists() {
			q = q.set(place, s.Common[name])
		}
	}
	if s.Limit > 0 {
		q = q.WithLimit(s.Limit)
	}
	if len(definitions) > 0 {
		q = q.offering(definitions)
	}
	return q, nil
}

func (q Question) get(path string) gjson.Result { return gjson.Get(q.Body, path) }

func (q Question) set(path, raw string) Question {
	q.Body = set(q.Body, path, raw)
	return q
}

// place returns the path of a setting, given its path or its name in chat completions.
func (q Question) place(name string) string {
	if name == "max_tokens" && q.API == Chat {
		return name // which is also a path there, beside max_completion_tokens
	}
	return cmp.Or(shapes[q.API].settings[name], name)
}

// Setting returns the JSON text of a setting, or "" if q lacks it. The name is a path
// with dots, or that of a common setting in chat completions.
func (q Question) Setting(name string) string {
	if value := q.get(q.place(name)); value.Type != gjson.Null {
		return value.Raw
	}
	return ""
}

// WithSetting returns q with another [Question.Setting], or without it if raw is empty.
func (q Question) WithSetting(name, raw string) Question { return q.set(q.place(name), raw) }

// WithModel returns q as it is put to another model.
func (q Question) WithModel(model string) Question {
	q.Model = model
	if !shapes[q.API].modelInPath {
		q = q.set("model", encode(model))
	}
	if q.API == Chat && Maker(model) == "openai" && q.Setting("max_tokens") != "" {
		q = q.WithLimit(q.Limit())
	}
	return q
}

// Limit returns the most tokens that the answer may have, or 0 if q sets no limit.
func (q Question) Limit() int64 {
	return cmp.Or(q.get("max_completion_tokens").Int(), q.get(q.place("max_tokens")).Int())
}

// MinLimit returns the lowest [Question.Limit] that the provider takes. A limit must be
// above any budget for thinking.
func (q Question) MinLimit() int64 {
	const lowest = 16 // of Responses
	return max(lowest, q.get(q.place("thinking")+".budget_tokens").Int()+1)
}

// WithLimit returns q with another [Question.Limit].
func (q Question) WithLimit(tokens int64) Question {
	if tokens == 0 {
		return q.WithSetting("max_tokens", "").set("max_completion_tokens", "")
	}
	// OpenAI's newer models refuse max_tokens, and many other servers know nothing else.
	if q.API == Chat && (Maker(q.Model) == "openai" || q.Setting("max_completion_tokens") != "") {
		return q.set("max_tokens", "").set("max_completion_tokens", encode(tokens))
	}
	return q.WithSetting("max_tokens", encode(tokens))
}

// Tier returns the level of service that q asks for, or "".
func (q Question) Tier() string {
	if q.get("speed").Str == "fast" {
		return "fast"
	}
	return q.get(q.place("service_tier")).Str
}

// System returns the instructions with which q starts.
func (q Question) System() string {
	request, _ := new(chat.Pool).Request(q.Body)
	var texts []string
	for _, m := range request.Messages {
		if m.Role != chat.System {
			break
		}
		texts = append(texts, m.Text())
	}
	return text.Join("\n\n", texts...)
}

// WithSystem returns q with another [Question.System].
func (q Question) WithSystem(system string) Question { return shapes[q.API].withSystem(q, system) }

// WithTools returns q with other tools, given as a JSON array in any form that package
// chat reads. One that has the form of q's API already is sent as it is.
func (q Question) WithTools(list string) (Question, error) {
	shape := shapes[q.API]
	var tools []string
	for _, tool := range gjson.Parse(list).Array() {
		if shape.isTool(tool) {
			tools = append(tools, tool.Raw)
			continue
		}
		for _, spec := range new(chat.Pool).Tools(tool.Raw) {
			if spec.BuiltIn {
				return q, fmt.Errorf("%q is a tool that is built into another provider", spec.Name)
			}
			tools = append(tools, shape.writeTool(spec))
		}
	}
	q = q.set("functions", "")
	if tools == nil {
		container, _, _ := strings.Cut(shape.tools, ".")
		return q.WithSetting("tool_choice", "").set("parallel_tool_calls", "").set(container, ""), nil
	}
	return q.offering(tools), nil
}

// offering returns q with tools that are in its API's form.
func (q Question) offering(tools []string) Question {
	shape := shapes[q.API]
	if shape.joinTools != nil {
		tools = shape.joinTools(tools)
	}
	return q.set(shape.tools, array(tools...))
}

// WithoutReasoning returns q without the earlier reasoning in its history. That is
// signed, for one model and for all that came before it.
func (q Question) WithoutReasoning() Question { return shapes[q.API].withoutReasoning(q) }

// CallsMCP reports whether q lets the provider call a tool on an MCP server, which
// would really run.
func (q Question) CallsMCP() bool {
	body := gjson.Parse(q.Body)
	return offersMCP(body) || slices.ContainsFunc(body.Get(shapes[q.API].history).Array(), offersMCP)
}

// offersMCP looks into a request, an item of its history or a tool. Each may list tools.
func offersMCP(v gjson.Result) bool {
	if kind := v.Get("type").Str; kind == "mcp" || kind == "mcp_toolset" {
		return true
	}
	servers := len(v.Get("mcp_servers").Array()) + len(v.Get("mcpServers").Array())
	return servers > 0 || slices.ContainsFunc(v.Get("tools").Array(), offersMCP)
}

// Conversation returns what q asks in the form that [Write] takes from, so that it can
// be put by another API. It is an error if something of the history would be lost.
func (q Question) Conversation() (chat.Request, error) {
	shape := shapes[q.API]
	for _, item := range q.get(shape.history).Array() {
		if what := shape.foreign(item); what != "" {
			return chat.Request{}, fmt.Errorf("its history holds %q, which another API has no place for", what)
		}
	}
	request, _ := new(chat.Pool).Request(q.Body)
	request.Settings = q.Body
	return request, nil
}

// Reply is what a model answered to a question.
type Reply struct {
	chat.Response
	// CutOff says that the answer ended at the limit on its tokens.
	CutOff bool
}

// Read reads a response of api. It is an error if that holds no answer, and the reply
// then still has any usage. An answer may be empty, as when a filter has blocked it.
func Read(api API, body string) (Reply, error) {
	shape, response := shapes[api], gjson.Parse(body)
	if !gjson.Valid(body) {
		return Reply{}, fmt.Errorf("it sent %s", body)
	}
	ending := response.Get(shape.ending).Str
	r := Reply{Response: new(chat.Pool).Response(body), CutOff: ending == shape.cutOff}
	if failure := Failure(body); failure != "" {
		return r, errors.New(failure)
	}
	if response.Get(shape.reply).Type != gjson.JSON && ending == "" {
		return r, fmt.Errorf("it sent %s", body)
	}
	return r, nil
}

// errKept is the reason why a request that refers to something at the provider's cannot
// be asked again.
func errKept(what string) error {
	return fmt.Errorf("it refers to %s, which the provider keeps and the trace lacks", what)
}

// withBlocks returns q with each block of its messages' content replaced by what edit
// returns for it, or left out if that is empty. A message that is left with none goes too.
func (q Question) withBlocks(history, content string, edit func(block gjson.Result) string) Question {
	var messages []string
	changed := false
	for _, message := range q.get(history).Array() {
		blocks := message.Get(content)
		var kept []string
		for _, block := range blocks.Array() {
			if edited := edit(block); edited != "" {
				kept = append(kept, edited)
			}
		}
		if !blocks.IsArray() || slices.Equal(kept, items(blocks)) {
			messages = append(messages, message.Raw)
			continue
		}
		changed = true
		if kept != nil {
			messages = append(messages, set(message.Raw, content, array(kept...)))
		}
	}
	if !changed {
		return q
	}
	return q.set(history, array(messages...))
}
