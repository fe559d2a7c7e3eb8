// Package rebuild makes the request that asks a recorded question again, of the
// same API or another, and the response that gives a recorded answer again.
//
// It only writes the providers' shapes. Package chat reads them.
package rebuild

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
)

// Question is a request to a model that stands by itself and asks for no stream.
// Its methods leave it as it is.
type Question struct {
	API     gateway.API
	members map[string]jsontext.Value
}

// Body returns the request's JSON.
func (q Question) Body() string { return string(encode(q.members)) }

// Model returns the name of the model that is asked.
func (q Question) Model() string { return rawjson.String(q.members["model"]) }

// set returns q with a member replaced, or without it if value is nil.
func (q Question) set(name string, value any) Question {
	q.members = maps.Clone(q.members)
	if q.members[name] = encode(value); q.members[name].Kind() == 'n' {
		delete(q.members, name)
	}
	return q
}

func (q Question) get(name string) gjson.Result { return gjson.ParseBytes(q.members[name]) }

// encode is for values of this package, none of which can fail.
func encode(v any) jsontext.Value {
	text, _ := json.Marshal(v, rawjson.Lenient, json.Deterministic(true), json.FormatNilSliceAsNull(true))
	return text
}

// items returns the items of an array, or the one value that is none.
func items(v gjson.Result) (list []jsontext.Value) {
	for _, item := range v.Array() {
		list = append(list, jsontext.Value(item.Raw))
	}
	return list
}

// FromWire returns the question in the body of a request. A request of OpenAI's
// Responses may leave its history with the provider: earlier then gives the
// exchange whose response has an id, or nil.
func FromWire(api gateway.API, body string, earlier func(responseID string) *gateway.Exchange) (Question, error) {
	q := Question{API: api}
	if json.Unmarshal([]byte(body), &q.members, rawjson.Lenient) != nil || q.members == nil {
		return q, errors.New("the request was not recorded as a JSON object")
	}
	for _, name := range []string{"stream", "stream_options", "background", "n"} {
		delete(q.members, name)
	}
	if q.get("conversation").Type != gjson.Null {
		return q, errors.New("its history is in a conversation that the provider keeps")
	}
	if len(q.get("mcp_servers").Array()) > 0 || q.get("tools").Get(`#(type=="mcp")`).Exists() {
		return q, errors.New("it has the provider call MCP tools, which would really run")
	}
	if api != gateway.Responses {
		return q, nil
	}
	history, seen := inputItems(q.get("input")), map[string]bool{}
	for id := q.get("previous_response_id").Str; id != ""; {
		x := earlier(id)
		if x == nil || seen[id] {
			return q, errors.New("it continues a response that is not in the trace")
		}
		history = slices.Concat(inputItems(gjson.Get(x.Request, "input")), items(gjson.Get(x.Response, "output")), history)
		seen[id], id = true, gjson.Get(x.Request, "previous_response_id").Str
	}
	if len(seen) > 0 {
		q = q.set("input", history).set("previous_response_id", nil)
	}
	return q, nil
}

func inputItems(input gjson.Result) []jsontext.Value {
	if input.Type == gjson.String {
		return []jsontext.Value{encode(message{Role: chat.User, Content: input.Str})}
	}
	return items(input)
}

// Change is what a question is asked with instead. An empty field changes nothing.
type Change struct {
	// Model may start with "openai:" or "anthropic:", to name the provider.
	Model  string
	System *string
	// Tools is a JSON array of tools, in any shape that package chat reads.
	Tools string
}

// With returns q as changed, for another provider if the model needs one.
func (q Question) With(c Change) (Question, error) {
	if c.Model != "" {
		api, model := route(c.Model, q)
		if api != q.API {
			request, _ := new(chat.Pool).Request(q.Body())
			var err error
			if q, err = Build(api, model, request); err != nil {
				return q, err
			}
		}
		if q = q.set("model", model); api == gateway.Chat && limitName(api, model) != "max_tokens" && q.get("max_tokens").Exists() {
			q = q.WithLimit(q.Limit())
		}
	}
	if c.System != nil {
		q = q.withSystem(*c.System)
	}
	if c.Tools != "" {
		q = q.withTools(c.Tools)
	}
	return q, nil
}

// maker returns the company whose model a name is, if the name shows it.
func maker(model string) string {
	model = strings.ToLower(model)
	switch {
	case strings.HasPrefix(model, "claude"):
		return "anthropic"
	case strings.HasPrefix(model, "gpt-"), strings.HasPrefix(model, "chatgpt"), len(model) > 1 && model[0] == 'o' && '0' <= model[1] && model[1] <= '9':
		return "openai"
	}
	return ""
}

// APIFor returns the API by which to ask a model whose request was not seen on
// the wire. Nearly every server but Anthropic's offers chat completions.
func APIFor(provider, model string) gateway.API {
	if maker(model) == "anthropic" || strings.HasPrefix(strings.ToLower(provider), "anthropic") {
		return gateway.Messages
	}
	return gateway.Chat
}

// route returns the API by which to ask a model in place of q's, and the model's
// name there. It is q's own unless the name says otherwise.
func route(name string, q Question) (gateway.API, string) {
	provider, model := maker(name), name
	if provider == maker(q.Model()) {
		provider = "" // whoever served the one serves the other
	}
	for _, company := range []string{"openai", "anthropic"} {
		if rest, found := strings.CutPrefix(name, company+":"); found {
			provider, model = company, rest
		} else if rest, found := strings.CutPrefix(name, company+"/"); found && !strings.Contains(q.Model(), "/") {
			provider, model = company, rest // but a router's own names are written so
		}
	}
	switch {
	case provider == "anthropic":
		return gateway.Messages, model
	case provider == "openai" && q.API == gateway.Messages:
		return gateway.Chat, model
	}
	return q.API, model
}

// withSystem replaces the instructions with which q starts.
func (q Question) withSystem(system string) Question {
	afterInstructions := func(list []jsontext.Value) []jsontext.Value {
		for len(list) > 0 && slices.Contains([]string{"system", "developer"}, gjson.GetBytes(list[0], "role").Str) {
			list = list[1:]
		}
		return list
	}
	switch q.API {
	case gateway.Messages:
		return q.set("system", system)
	case gateway.Responses:
		return q.set("instructions", system).set("input", afterInstructions(inputItems(q.get("input"))))
	}
	role := chat.System
	if q.get("messages").Get("0.role").Str == "developer" {
		role = "developer"
	}
	return q.set("messages", slices.Insert(afterInstructions(items(q.get("messages"))), 0, encode(message{Role: role, Content: system})))
}

// withTools replaces the tools that q offers. One that has the shape of q's API
// already is sent as it is.
func (q Question) withTools(list string) Question {
	var tools []jsontext.Value
	for _, tool := range gjson.Parse(list).Array() {
		if native := map[gateway.API]bool{
			gateway.Chat:      tool.Get("type").Exists() && tool.Get("function").Exists(),
			gateway.Responses: tool.Get("type").Exists() && !tool.Get("function").Exists() && !tool.Get("input_schema").Exists(),
			gateway.Messages:  tool.Get("input_schema").Exists(),
		}[q.API]; native {
			tools = append(tools, jsontext.Value(tool.Raw))
		} else {
			tools = append(tools, toolsFor(q.API, new(chat.Pool).Tools(tool.Raw))...)
		}
	}
	if tools == nil {
		q = q.set("tool_choice", nil).set("parallel_tool_calls", nil)
	}
	return q.set("tools", tools).set("functions", nil)
}

// limitName returns the member that bounds the length of an answer.
func limitName(api gateway.API, model string) string {
	switch {
	case api == gateway.Responses:
		return "max_output_tokens"
	case api == gateway.Chat && maker(model) == "openai":
		return "max_completion_tokens" // the newer models refuse max_tokens
	}
	return "max_tokens"
}

// Limit returns the most tokens that the answer may have, or 0 if q sets no limit.
func (q Question) Limit() int64 {
	return cmp.Or(q.get("max_completion_tokens").Int(), q.get("max_output_tokens").Int(), q.get("max_tokens").Int())
}

// WithLimit returns q with another [Question.Limit].
func (q Question) WithLimit(tokens int64) Question {
	return q.set("max_tokens", nil).set("max_completion_tokens", nil).set(limitName(q.API, q.Model()), tokens)
}
