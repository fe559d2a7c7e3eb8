package files

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// A chat log is a list of messages in OpenAI's or Anthropic's form: by itself, in
// the body of a request, or in a record that may hold the response as well.

// messageLists are the members in which a record keeps its messages.
var messageLists = []string{
	"messages", "input", "history", "traj", "trajectory", "conversation", "conversations", "contents",
}

func isMessage(v value) bool {
	return v.Get("role").Exists() &&
		(v.Get("content").Exists() || get(v, "tool_calls", "function_call", "parts").Exists()) ||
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

// requestOf returns the part of a record that holds the messages, and the path to it.
func requestOf(record value) (request value, path []string) {
	if _, member := messagesOf(record); member != "" {
		return record, nil
	}
	for _, path := range []string{"request.body", "request", "body"} {
		if request := record.Get(path); request.Type != gjson.Null {
			return request, strings.Split(path, ".")
		}
	}
	return value{}, nil
}

func isChatLog(v value) bool {
	request, _ := requestOf(v)
	_, member := messagesOf(request)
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
		t.chatLog(parse("[" + strings.Join(messages, ",") + "]"))
	}
}

func (t *translation) chatLog(record value) {
	const agent = "chat-log"
	request, path := requestOf(record)
	logged, member := messagesOf(request)
	if !t.admits(int(logged.Get("#").Int())) {
		return
	}
	c := &conversation{whole: record}
	c.record = entry{
		Entry: dialect.Entry{Format: dialect.ChatLog, In: topConversation}, isRecord: true, agent: agent, raw: "{}",
	}
	messages := list(logged)
	if member != "@this" {
		path = append(path, member)
		c.member, c.record.raw = strings.Join(path, "."), withoutPath(record, path).Raw
	}
	c.identity, c.named = identityOf(record, request)

	model := request.Get("model").Str
	add := func(items []value, isReply bool, listed int) {
		e := entry{Entry: c.record.Entry, raw: items[0].Raw, isReply: isReply, agent: agent, model: model, listed: listed}
		var raws []string
		for _, item := range items {
			at, _ := parseTime(get(item, "timestamp", "extra.timestamp", "createdAt", "created"))
			e.start, raws = cmp.Or(e.start, at), append(raws, item.Raw)
		}
		if len(items) > 1 {
			e.raw = `{"output":[` + strings.Join(raws, ",") + "]}"
		}
		c.entries = append(c.entries, e)
	}
	for i := 0; i < len(messages); {
		n := replyLength(messages[i:])
		add(messages[i:i+max(n, 1)], n > 0, i+max(n, 1))
		i += max(n, 1)
	}
	for _, path := range []string{"response.body", "response"} {
		if response := record.Get(path); fromModel(response) {
			add([]value{response}, true, len(messages))
			c.record.raw = withoutPath(parse(c.record.raw), strings.Split(path, ".")).Raw
			break
		}
	}
	t.put(c)
}

// idMember matches the name of a member that is an id, and conversationMember that of
// one which is the conversation's own.
var (
	idMember           = lazy.Regexp(`^(id|uuid|user|system|instructions|model)$|_id$|[a-z]Id$`)
	conversationMember = lazy.Regexp(`^(session|conversation|thread|chat)(_id|Id)$`)
)

// identityOf returns, as JSON, the members of a chat log that stay the same as it grows.
func identityOf(record, request value) (identity string, named bool) {
	var lists []value
	for _, object := range []value{record, request, request.Get("metadata")} {
		ids := slices.DeleteFunc(members(object), func(a wire.Attribute) bool { return !idMember().MatchString(a.Key) })
		named = named || slices.ContainsFunc(ids, func(a wire.Attribute) bool {
			return conversationMember().MatchString(a.Key)
		})
		lists = append(lists, gjson.ParseBytes(wire.Attributes(ids).AppendObject(nil)))
	}
	return jsonList(dialect.ChatLog, lists...), named
}

func fromModel(v value) bool {
	if !v.IsObject() || !isMessage(v) && !get(v, "choices", "output").IsArray() {
		return false
	}
	messages := (*chat.Pool)(nil).Messages(v.Raw, chat.User)
	return len(messages) > 0 && messages[len(messages)-1].Role == chat.Assistant
}

// replyLength returns how many of the first messages are one reply of a model. It is
// one message or, in OpenAI's Responses, several items of which one has a role.
func replyLength(messages []value) int {
	spoken := false
	for i, m := range messages {
		whole := get(m, "role", "choices", "output").Exists()
		if spoken && whole || !fromModel(m) {
			return i
		}
		spoken = spoken || whole
	}
	return len(messages)
}
