package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// genAI is OpenTelemetry's convention for generative AI, in all its generations.
// The first had messages in gen_ai.prompt and gen_ai.completion, the second in an
// event or a log record for each, and the third has them in gen_ai.input.messages
// and gen_ai.output.messages, on the span or on one event of details.
var genAI = convention{
	kinds: map[string]map[string]kind{"gen_ai.operation.name": {
		"chat": modelCall, "generate_content": modelCall, "text_completion": modelCall, "embeddings": modelCall,
		"chat.completions": modelCall, "completion": modelCall, "acompletion": modelCall, "responses": modelCall,
		"execute_tool": toolCall, "invoke_agent": agentRun, "invoke_workflow": agentRun,
	}},
	names: names{
		agent:      {"gen_ai.agent.name"},
		session:    {"session.id", "gen_ai.conversation.id"},
		user:       {"user.id", "enduser.id", "gen_ai.user.id", "gen_ai.request.user"},
		model:      {"gen_ai.response.model", "gen_ai.request.model"},
		askedModel: {"gen_ai.request.model"},
		host:       {"server.address", "gen_ai.openai.api_base", "net.peer.name"},
		provider:   {"gen_ai.provider.name", "gen_ai.system"},
		responseID: {"gen_ai.response.id"},
		tier: {
			"openai.response.service_tier", "gen_ai.openai.response.service_tier", "gen_ai.response.service_tier",
			"anthropic.response.service_tier", "gen_ai.usage.service_tier", "openai.request.service_tier",
			"gen_ai.openai.request.service_tier", "gen_ai.request.service_tier",
		},
		cost:         {"gen_ai.usage.cost", "gen_ai.usage.total_cost", "gen_ai.cost.total_cost"},
		instructions: {"gen_ai.system_instructions"},
		history:      {"gen_ai.input.messages"},
		reply:        {"gen_ai.output.messages"},
		tools:        {"gen_ai.tool.definitions"},
		tool:         {"gen_ai.tool.name"},
		callID:       {"gen_ai.tool.call.id", "gen_ai.tool.call_id"},
		arguments:    {"gen_ai.tool.call.arguments"},
		result:       {"gen_ai.tool.call.result"},
		input:        {"gen_ai.prompt"},
		output:       {"gen_ai.completion"},
		errorType:    {"error.type"},
		errorText:    {"error.message"},
	},
	usage:   []string{"gen_ai.usage."},
	owns:    func(r *record) bool { return r.form != Sealed },
	prepare: prepareGenAI,
	finish:  finishGenAI,
}

const (
	detailsEvent = "gen_ai.client.inference.operation.details"
	choiceEvent  = "gen_ai.choice"
)

// eventRoles gives the role of the message in each event of the second generation.
var eventRoles = map[string]chat.Role{
	"gen_ai.system.message": chat.System, "gen_ai.user.message": chat.User, "gen_ai.assistant.message": chat.Assistant,
	"gen_ai.tool.message": chat.Tool, choiceEvent: chat.Assistant,
}

func prepareGenAI(r *record) {
	said := &r.said
	switch {
	case r.form == Log && r.name() == detailsEvent:
		said[kindOf] = modelCall
	case r.form == Log:
		said[kindOf] = "" // any other record only mentions the operation
	case r.get("gen_ai.tool.status") == "error":
		said[errorType] = cmp.Or(said[errorType], "tool_error")
	}
	if said[kindOf] == agentRun {
		if named, found := strings.CutPrefix(r.name(), "invoke_agent "); found {
			r.fallBack(agent, named)
		}
		said[agent] = cmp.Or(said[agent], r.get("gen_ai.agent.id"))
	}

	var sent []string
	for _, e := range r.events {
		said[instructions] = cmp.Or(said[instructions], e.attributes.get("gen_ai.system_instructions"))
		said[history] = cmp.Or(said[history], e.attributes.get("gen_ai.input.messages", "gen_ai.prompt"))
		said[reply] = cmp.Or(said[reply], e.attributes.get("gen_ai.output.messages", "gen_ai.completion"))
		switch role := eventRoles[e.name]; {
		case role == "":
		case r.kind() == toolCall && e.name == choiceEvent:
			said[result] = cmp.Or(said[result], e.attributes.get("message"))
		case r.kind() == toolCall:
			said[arguments] = cmp.Or(said[arguments], e.attributes.get("content"))
		case e.name == choiceEvent:
			said[reply] = cmp.Or(said[reply], eventMessage(role, e.attributes))
		case r.pool != nil:
			sent = append(sent, eventMessage(role, e.attributes))
		}
	}
	if sent != nil && said[history] == "" {
		said[history] = "[" + strings.Join(sent, ",") + "]"
	}
}

// eventMessage returns, as JSON, the message whose members are an event's
// attributes or a log record's body.
func eventMessage(role chat.Role, members attributes) string {
	if whole := members.get("gen_ai.event.content"); whole != "" { // where an event can have no body
		members = attributesOf(gjson.Parse(whole))
	}
	inner := gjson.Parse(members.get("message", "content"))
	if inner.IsObject() && role != chat.Tool || inner.Get("parts").IsArray() {
		if nested := attributesOf(inner); nested.get("role", "content", "parts", "tool_calls") != "" {
			members = nested
		}
	}
	message := []byte(`{"role":"` + role + `"`)
	for _, a := range members {
		key := a.key
		if key == "message" {
			key = "content"
		}
		switch {
		case !slices.Contains([]string{"content", "parts", "tool_calls", "id", "tool_call_id", "name"}, key):
		case strings.HasPrefix(a.value, "[{") && strings.HasSuffix(a.value, "}]"):
			message = append(append(message, `,"`+key+`":`...), a.value...)
		default:
			message = gjson.AppendJSONString(append(message, `,"`+key+`":`...), a.value)
		}
	}
	return string(append(message, '}'))
}

func finishGenAI(r *record, f *Facts) {
	switch role := eventRoles[r.name()]; {
	case r.form == Log && role != "":
		f.Kind, f.Adds, f.Piece, f.Plumbing, f.Text = event.ModelCall, true, true, false, ""
		if r.pool == nil {
			return
		}
		members := append(attributesOf(gjson.Parse(r.body)), r.attributes...)
		messages := r.pool.Messages(eventMessage(role, members), role)
		if r.name() == choiceEvent {
			f.Reply = cmp.Or(chat.Reply(messages), &chat.Message{Role: role})
		} else {
			f.Messages = messages
		}
	case r.form == Log:
		f.Adds = r.name() == detailsEvent
	case f.Kind == event.ModelCall:
		readFlattened(r, f, "gen_ai.prompt.", "gen_ai.completion.")
		if r.whole() && (f.Settings == "" || r.get("gen_ai.request.previous_response.id") != "") {
			f.Settings = requestSettings(r)
		}
	}
}

// requestSettings gathers the parameters that have an attribute each.
func requestSettings(r *record) string {
	object := []byte{'{'}
	for _, a := range r.attributes.under("gen_ai.request.") {
		object = append(gjson.AppendJSONString(object, a.key), ':')
		if chat.IsJSON(a.value) {
			object = append(object, a.value...)
		} else {
			object = gjson.AppendJSONString(object, a.value)
		}
		object = append(object, ',')
	}
	return chat.Settings(strings.TrimSuffix(string(object), ",") + "}")
}
