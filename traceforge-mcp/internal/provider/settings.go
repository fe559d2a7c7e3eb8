package provider

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// Settings holds those parameters of a request that mean the same to every API.
type Settings struct {
	// Limit is the most tokens that the answer may have, or 0.
	Limit int64
	// Common holds the JSON text of each setting in [passedOn] that is set.
	Common map[string]string
	// ToolChoice is "required", "none" or empty. Tool names the one tool that must be called.
	ToolChoice, Tool string
	// OneCall forbids several tool calls in one answer.
	OneCall bool
	// JSON says that the answer must be JSON, and Schema what it must fit, if that is given.
	JSON   bool
	Schema string
	// Kept names a part of the request that only the provider has, if there is one.
	Kept string
}

// passedOn holds the settings whose value is the same wherever an API has a place for them.
var passedOn = []string{
	"temperature", "top_p", "stop", "seed", "frequency_penalty", "presence_penalty", "reasoning_effort",
}

// parameters holds a request's parameters by their names in lower case and without
// punctuation, which is as far as the providers and frameworks agree.
type parameters map[string]gjson.Result

var punctuation = strings.NewReplacer("_", "", ".", "")

func (p parameters) first(names ...string) gjson.Result {
	for _, name := range names {
		if value, found := p[punctuation.Replace(name)]; found {
			return value
		}
	}
	return gjson.Result{}
}

// ReadSettings reads a JSON object of parameters, under any API's or framework's names.
func ReadSettings(object string) Settings {
	p, all := parameters{}, gjson.Parse(object)
	for _, group := range []string{"config", "generationConfig", "generation_config", "inferenceConfig", "@this"} {
		for name, value := range members(all.Get(group)) {
			if value.Type == gjson.String && gjson.Valid(value.Str) && !strings.HasPrefix(name, "stop") {
				value = gjson.Parse(value.Str) // an attribute may hold a number or an object as text
			}
			if value.Type != gjson.Null {
				p[strings.ToLower(punctuation.Replace(name))] = value
			}
		}
	}

	limit := p.first("max_completion_tokens", "max_output_tokens", "max_tokens").Int()
	s := Settings{Limit: max(0, limit), Common: map[string]string{}}
	for _, name := range passedOn {
		s.Common[name] = p.first(name).Raw
	}
	s.Common["reasoning_effort"] = cmp.Or(s.Common["reasoning_effort"], p.first("reasoning").Get("effort").Raw)
	s.Common["stop"] = ""
	if stop := items(p.first("stop", "stop_sequences")); stop != nil {
		s.Common["stop"] = array(stop...)
	}
	s.readToolChoice(p)
	s.readFormat(p)
	switch {
	case p.first("previous_response_id").Exists():
		s.Kept = "an earlier response"
	case p.first("conversation").Exists(), p.first("thread").Get("previous_message_id").Exists():
		s.Kept = "a conversation"
	case p.first("cached_content").Exists():
		s.Kept = "cached content"
	case p.first("prompt").Get("id").Exists():
		s.Kept = "a stored prompt"
	}
	return s
}

// Whole returns an error if a part of the request is only with the provider.
func (s Settings) Whole() error {
	if s.Kept != "" {
		return errKept(s.Kept)
	}
	return nil
}

func (s *Settings) readToolChoice(p parameters) {
	choice := p.first("tool_choice")
	gemini, bedrock := p.first("tool_config").Get("functionCallingConfig"), p.first("tool_config").Get("toolChoice")
	mode := strings.ToLower(cmp.Or(choice.Str, choice.Get("type").Str,
		gemini.Get("mode").Str, bedrock.Get("@keys.0").Str))
	s.Tool = cmp.Or(choice.Get("function.name").Str, choice.Get("name").Str, bedrock.Get("tool.name").Str)
	if allowed := gemini.Get("allowedFunctionNames").Array(); len(allowed) == 1 && mode == "any" {
		s.Tool = allowed[0].Str
	}
	switch {
	case s.Tool != "" || mode == "required" || mode == "any":
		s.ToolChoice = "required"
	case mode == "none":
		s.ToolChoice = mode
	}
	s.OneCall = p.first("parallel_tool_calls").Type == gjson.False || choice.Get("disable_parallel_tool_use").Bool()
}

func (s *Settings) readFormat(p parameters) {
	for _, schema := range []gjson.Result{
		p.first("response_format").Get("json_schema.schema"),
		p.first("text").Get("format.schema"),
		p.first("output_config").Get("format.schema"),
		p.first("output_format").Get("schema"),
		p.first("response_json_schema", "response_schema"),
		gjson.Parse(p.first("output_config").Get("textFormat.structure.jsonSchema.schema").Str),
	} {
		if schema.IsObject() {
			s.JSON, s.Schema = true, jsonSchema(schema.Raw)
			return
		}
	}
	format := cmp.Or(p.first("response_format").Get("type").Str, p.first("text").Get("format.type").Str)
	s.JSON = format == "json_object" || p.first("response_mime_type").Str == "application/json"
}

var capitalType = lazy.Regexp(`"type"\s*:\s*"(OBJECT|ARRAY|STRING|NUMBER|INTEGER|BOOLEAN|NULL)"`)

// jsonSchema returns a schema that every API takes. Gemini's own have their types in
// capitals, and a tool may have been recorded with none.
func jsonSchema(schema string) string {
	if !gjson.Valid(schema) || !gjson.Parse(schema).IsObject() {
		return `{"type":"object","properties":{}}`
	}
	return capitalType().ReplaceAllStringFunc(schema, strings.ToLower)
}
