package chat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// instructions are the members in which a request has its system instructions.
var instructions = []string{"system", "instructions", "systemInstruction", "system_instruction"}

// notSettings are the other members of a request that a [Request] has a place for.
var notSettings = slices.Concat(holders, instructions, []string{"model", "tools", "functions", "toolConfig"})

// Request reads the body of a request to a model, and returns the name of the
// model too. It takes whatever [Pool.Messages] takes.
func (p *Pool) Request(body string) (r Request, model string) {
	v := parse(body)
	o := objectOf(v)
	if !o.has(holders...) {
		return Request{Messages: p.appendHistory(nil, v, 0)}, ""
	}
	if p == nil {
		return Request{}, o.text("model")
	}
	if p.Brief {
		return Request{Messages: p.appendHistory(nil, o.get(holders...), 1)}, o.text("model")
	}
	config := slices.Concat(o, o.object("config")) // Gemini's SDK
	if system := config.get(instructions...); system.IsObject() {
		r.Messages = []*Message{p.Message(system.Get("parts").Raw, System)}
	} else if system.Raw != "[]" {
		r.Messages = []*Message{p.Message(textOf(system), System)}
	}
	r.Messages = slices.DeleteFunc(r.Messages, func(m *Message) bool { return m == nil })
	r.Messages = p.appendHistory(r.Messages, o.get(holders...), 1)
	r.Tools = p.Tools(config.text("tools", "functions", "toolConfig"))
	r.Settings = settings(o)
	return r, o.text("model")
}

// Settings returns a JSON object of a request's parameters, less its model, its
// messages and its tools. It is empty if there are no others.
func Settings(parameters string) string { return settings(objectOf(parse(parameters))) }

func settings(o object) string {
	var members []string
	for _, m := range o {
		if m.key == "config" && m.IsObject() {
			rest := slices.DeleteFunc(objectOf(m.value), func(m member) bool { return m.key == "config" })
			m.Raw = cmp.Or(settings(rest), "{}")
		}
		if !slices.Contains(notSettings, m.key) {
			members = append(members, string(gjson.AppendJSONString(nil, m.key))+":"+m.Raw)
		}
	}
	if members == nil {
		return ""
	}
	return "{" + strings.Join(members, ",") + "}"
}

// Tools reads a list of the tools that a model was offered.
func (p *Pool) Tools(text string) []ToolSpec {
	if p == nil || text == "" {
		return appendTools(nil, parse(text), 0)
	}
	key := keyOf(text, "")
	tools, known := p.tools[key]
	if !known {
		if tools = appendTools(nil, parse(strings.Clone(text)), 0); p.tools == nil {
			p.tools = map[poolKey][]ToolSpec{}
		}
		p.tools[key] = tools
	}
	return tools
}

func appendTools(tools []ToolSpec, v value, depth int) []ToolSpec {
	if v.Type == gjson.String {
		v = parse(v.Str)
	}
	o := objectOf(v)
	inner := o.get("function", "functionDeclarations",
		"function_declarations", "toolSpec", "tools", "tool", "json_schema")
	switch {
	case depth > maxDepth:
	case v.IsArray():
		for element := range v.Values() {
			tools = appendTools(tools, element, depth+1)
		}
	case inner.Exists() && !o.has("name"):
		return appendTools(tools, inner, depth+1)
	case o.has("name", "type"):
		schema := o.get("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
		if bedrock := objectOf(schema); len(bedrock) == 1 && bedrock.has("json") {
			schema = bedrock[0].value
		}
		kind := o.text("type")
		return append(tools, ToolSpec{
			Name: o.text("name", "type"), Description: o.text("description"), Parameters: textOf(schema),
			BuiltIn: !schema.Exists() && kind != "" && kind != "function" && kind != "tool",
		})
	case o.has("systemTool"): // Bedrock's
		return append(tools, ToolSpec{Name: o.object("systemTool").text("name"), BuiltIn: true})
	case len(o) == 1 && o[0].IsObject() && o[0].key != "cachePoint" && o[0].key != "functionCallingConfig": // Gemini's
		return append(tools, ToolSpec{Name: o[0].key, BuiltIn: true})
	}
	return tools
}

// Response is what a provider answered. A field is empty if the body lacks it.
type Response struct {
	ID, Model string
	// FellBack says that Model answered in place of the one that was asked.
	FellBack bool
	// Tier is the level of service that the provider charged for.
	Tier  string
	Reply *Message
	Usage event.Usage
	// Extras is the work that was billed beside Usage.
	Extras []event.Extra
	// Cost is the price in US dollars that a gateway stated, as a number's text.
	Cost string
	// Error is the provider's account of why there is no reply.
	Error string
}

// Response reads the body of a model's response, which was assembled first if it
// came as a stream. It takes whatever [Pool.Messages] takes.
func (p *Pool) Response(body string) Response {
	v := parse(body)
	r := Response{Reply: Reply(p.appendMessages(nil, v, Assistant, 0))}
	o := objectOf(v)
	if o.has("generations") { // LangChain keeps the provider's answer in two places
		message := unwrap(objectOf(o.get("generations").Get("0.0.message")))
		o = slices.Concat(o.object("llm_output", "llmOutput"), message.object("response_metadata"), message)
	}
	usage := o.get("usage_metadata", "usageMetadata", "usage", "token_usage", "tokenUsage")
	if !usage.Exists() {
		usage = o.get("x_groq").Get("usage")
	}
	if usage.Exists() || o.has("object", "choices") {
		r.ID = o.text("responseId", "response_id", "id")
	}
	r.Model = o.text("model", "modelVersion", "model_version", "model_name")
	r.readBill(o, usage)
	r.Cost = usage.Get("cost").Raw
	failure := o.get("error")
	if r.Reply == nil {
		r.Error = cmp.Or(failure.Get("message").Str, textOf(failure))
	}
	return r
}
