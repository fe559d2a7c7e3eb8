package dialect

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// vercel is the convention of the Vercel AI SDK up to version 6. Later versions
// follow [genAI].
var vercel = convention{
	kinds: map[string]map[string]kind{"ai.operationId": {
		"ai.generatetext": agentRun, "ai.generatetext.dogenerate": modelCall,
		"ai.streamtext": agentRun, "ai.streamtext.dostream": modelCall,
		"ai.generateobject": agentRun, "ai.generateobject.dogenerate": modelCall,
		"ai.streamobject": agentRun, "ai.streamobject.dostream": modelCall,
		"ai.embed.doembed": modelCall, "ai.embedmany.doembed": modelCall,
		"ai.toolcall": toolCall,
	}},
	names: names{
		agent:      {"ai.telemetry.functionId"},
		session:    {"ai.telemetry.metadata.sessionId", "ai.settings.context.sessionId"},
		user:       {"ai.telemetry.metadata.userId", "ai.settings.context.userId"},
		model:      {"ai.response.model", "ai.model.id"},
		provider:   {"ai.model.provider"},
		responseID: {"ai.response.id"},
		tier:       {"ai.response.providerMetadata>openai.serviceTier"},
		cost:       {"ai.response.providerMetadata>gateway.cost", "ai.response.providerMetadata>openrouter.usage.cost"},
		history:    {"ai.prompt.messages"},
		tools:      {"ai.prompt.tools"},
		tool:       {"ai.toolCall.name"},
		callID:     {"ai.toolCall.id"},
		arguments:  {"ai.toolCall.args", "ai.toolCall.input"},
		result:     {"ai.toolCall.result", "ai.toolCall.output"},
		input:      {"ai.prompt"},
	},
	usage: []string{"ai.usage."},
	prepare: func(r *record) {
		r.tokens.Add("input", r.get("ai.usage.tokens")) // of an embedding
		anthropic := gjson.Get(r.get("ai.response.providerMetadata"), "anthropic.usage")
		if anthropic.IsObject() && r.said[kindOf] == modelCall {
			r.tokens = chat.TokenCounter{} // older versions leave out the writes to the cache
			r.said[usageObject] = anthropic.Raw
		}
	},
	finish: func(r *record, f *Facts) {
		text := r.get("ai.response.text", "ai.response.object", "ai.result.text")
		switch {
		case f.IsAgent:
			f.Name, f.Output, f.Answer = cmp.Or(f.Agent, f.Name), cmp.Or(f.Output, text), cmp.Or(f.Answer, text)
		case f.Kind == event.ModelCall && f.Reply == nil && r.pool != nil:
			var calls []*chat.Message
			if list := r.get("ai.response.toolCalls", "ai.result.toolCalls"); list != "" {
				calls = r.pool.Messages(`{"role":"assistant","tool_calls":`+list+`}`, chat.Assistant)
			}
			if prose := r.pool.Message(text, chat.Assistant); prose != nil {
				calls = slices.Insert(calls, 0, prose)
			}
			f.Reply = chat.Reply(calls)
		}
	},
}
