package files

import (
	"cmp"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// A chat log is a list of messages in OpenAI's or Anthropic's form: by itself, in
// the body of a request, or in a record that may hold the response as well.

// messageLists are the members in which a record keeps its messages.
var messageLists = []string{"messages", "input", "history", "traj", "trajectory", "conversation", "conversations", "contents"}

func isMessage(v value) bool {
	return v.Get("role").Exists() && (v.Get("content").Exists() || get(v, "tool_calls", "function_call", "parts").Exists()) ||
		slices.Contains([]string{"function_call", "function_call_output", "reasoning"}, v.Get("type").Str)
}

// messagesOf returns the list of a chat log's messages, and the name of its member.
func messagesOf(log value) (messages value, member string) {
	for _, member := range append([]string{"@this"}, messageLists...) {
		if messages = log.Get(member); !messages.IsArray() {
			continue
		}
		for m := range messages.Values() {
			if isMessage(m) {
				return messages, member
			}
		}
	}
	return value{}, ""
}

// requestOf returns the part of a record that holds the messages.
func requestOf(record value) value {
	if _, member := messagesOf(record); member != "" {
		return record
	}
	return get(record, "request.body", "request", "body")
}

func isChatLog(v value) bool {
	_, member := messagesOf(requestOf(v))
	return member != "" && !v.Get("role").Exists()
}

func (t *translation) loneMessage(v value) {
	t.keep(v)
	if t.admits(len(t.messages) + 1) {
		t.messages = append(t.messages, v.Raw)
	}
}

func (t *translation) endConversation() {
	if messages := t.messages; messages != nil {
		t.messages = nil
		for _, m := range messages {
			t.kept -= len(m) + keptOverhead
		}
		t.chatLog(parse(jsonList(messages)))
	}
}

func (t *translation) chatLog(record value) {
	request := requestOf(record)
	logged, member := messagesOf(request)
	if !t.admits(int(logged.Get("#").Int())) {
		return
	}
	messages := list(logged)
	if response := get(record, "response.body", "response"); fromModel(response) {
		messages = append(messages, response)
	}
	times := make([]wire.Uint64, len(messages))
	for i, m := range messages {
		times[i], _ = parseTime(get(m, "timestamp", "extra.timestamp", "createdAt", "created"))
	}

	var as attributes
	as.add("session.id", get(record, "sessionId", "conversationId"))
	as.add("user.id", get(request, "userId", "metadata.user_id", "user"))
	as.add(dialect.LoggedUsage, record.Get("usage"))
	as.add("traceforge.record", without(request, member, "tools", "system", "response"))
	if request.Raw != record.Raw {
		as.add("traceforge.envelope", without(record, "request", "body", "response"))
	}
	c := t.converse(newTimeline(contentID(record), times), "chat-log", "", as)
	c.opening.add("gen_ai.tool.definitions", get(request, "tools", "functions"))
	c.opening.add("gen_ai.system_instructions", get(request, "system", "instructions"))

	for i := 0; i < len(messages); {
		items := replyAt(messages[i:])
		if len(items) == 0 {
			c.hear(messages[i].Raw)
			i++
			continue
		}
		m := messages[i+len(items)-1]
		var call attributes
		call.add("gen_ai.request.model", request.Get("model"))
		call.add("gen_ai.response.model", get(m, "model", "extra.response.model", "response_metadata.model_name"))
		call.add(dialect.LoggedUsage, get(m, "usage", "extra.response.usage", "extra.usage", "usage_metadata"))
		call.add("gen_ai.usage.cost", positive(get(m, "cost", "extra.cost")))
		c.reply(items, cmp.Or(times[i:i+len(items)]...), call)
		i += len(items)
	}
	c.end(slices.Max(times))
}

func fromModel(v value) bool {
	if !v.IsObject() || !isMessage(v) && !get(v, "choices", "output").IsArray() {
		return false
	}
	return chat.Reply(messagesIn(v.Raw)) != nil || v.Get("role").Str == string(chat.Assistant)
}

// replyAt returns the one reply of a model with which messages start, if any. It
// is one message or, in OpenAI's Responses, several items of which one has a role.
func replyAt(messages []value) (items []string) {
	spoken := false
	for _, m := range messages {
		whole := get(m, "role", "choices", "output").Exists()
		if !fromModel(m) || spoken && whole {
			break
		}
		items, spoken = append(items, m.Raw), spoken || whole
	}
	return items
}
