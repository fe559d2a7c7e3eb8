package rebuild

import (
	"cmp"
	"fmt"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
)

// Answer returns the body of a response in which api gives a reply. Its ids end
// in tag, unless they were recorded.
func Answer(api gateway.API, model string, reply *chat.Message, usage event.Usage, tag string) (string, error) {
	m := &chat.Message{Role: chat.Assistant, Parts: slices.Concat(reply.Of(chat.Text), reply.Of(chat.ToolCall))}
	calls := m.Parts[len(reply.Of(chat.Text)):]
	for i := range calls {
		calls[i].CallID = cmp.Or(calls[i].CallID, fmt.Sprintf("call_%s_%d", tag, i))
	}
	ending := func(said, called string) string {
		if len(calls) > 0 {
			return called
		}
		return said
	}
	in, out := usage.Input, usage.Output

	switch api {
	case gateway.Messages:
		blocks, err := anthropicBlocks(m)
		return fmt.Sprintf(`{"id":%s,"type":"message","role":"assistant","model":%s,"content":%s,"stop_reason":%q,"stop_sequence":null,`+
			`"usage":{"input_tokens":%d,"output_tokens":%d}}`,
			encode("msg_"+tag), encode(model), encode(append([]block{}, blocks...)), ending("end_turn", "tool_use"), in, out), err
	case gateway.Responses:
		output := []block{}
		if said := m.Text(); said != "" {
			output = append(output, block{Type: "message", ID: "msg_" + tag, Role: chat.Assistant, Status: "completed",
				Content: []block{{Type: "output_text", Text: said, Annotations: []byte("[]")}}})
		}
		for _, call := range calls {
			output = append(output, block{Type: "function_call", ID: "fc_" + call.CallID, CallID: call.CallID, Status: "completed",
				Name: call.Tool, Arguments: cmp.Or(call.Text, "{}")})
		}
		return fmt.Sprintf(`{"id":%s,"object":"response","created_at":0,"model":%s,"status":"completed","output":%s,`+
			`"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d,`+
			`"input_tokens_details":{"cached_tokens":0},"output_tokens_details":{"reasoning_tokens":0}}}`,
			encode("resp_"+tag), encode(model), encode(output), in, out, in+out), nil
	}
	return fmt.Sprintf(`{"id":%s,"object":"chat.completion","created":0,"model":%s,"choices":[{"index":0,"message":%s,"finish_reason":%q}],`+
		`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`,
		encode("chatcmpl-"+tag), encode(model), encode(chatMessage(m)), ending("stop", "tool_calls"), in, out, in+out), nil
}
