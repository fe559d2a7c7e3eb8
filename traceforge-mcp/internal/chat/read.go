package chat

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// roles gives the role for each sender's name of one, in lower case.
var roles = map[string]Role{
	"system": System, "developer": System, "systemmessage": System,
	"user": User, "human": User, "humanmessage": User, "usermessage": User,
	"assistant": Assistant, "ai": Assistant, "model": Assistant, "chatbot": Assistant, "aimessage": Assistant,
	"aimessagechunk": Assistant, "assistantmessage": Assistant, "tool-call": Assistant,
	"tool": Tool, "function": Tool, "toolmessage": Tool, "tool-response": Tool,
}

// holders are the members under which a request, a response or a framework's
// state keeps its messages.
var holders = []string{
	"messages", "contents", "choices", "candidates", "generations", "message", "delta", "chat_history",
	"input", "output", "prompt", "prompts", "update",
}

// Pool reads messages, and reads each only once: every call to a model repeats
// the conversation so far. The zero Pool is ready to use, and a nil one
// remembers nothing. A Pool is not safe for concurrent use.
type Pool struct {
	// Brief makes the pool remember nothing, and pass over a request's
	// instructions, tools and settings.
	Brief bool
	// Latest lets it leave out the part of a history before its [LatestTurn].
	Latest bool

	read  map[poolKey]*Message
	tools map[poolKey][]ToolSpec
}

// poolKey stands for the text of a message, which would be costly to hold.
type poolKey struct {
	role Role
	hash [2]uint64
}

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func keyOf(text string, role Role) poolKey {
	return poolKey{role, [2]uint64{maphash.String(seeds[0], text), maphash.String(seeds[1], text)}}
}

// Messages reads a conversation in any shape that is known here: that of OpenAI
// (chat completions and Responses), Anthropic, Gemini, Bedrock, LangChain, the
// Vercel AI SDK, OpenInference or OpenTelemetry. The text may be a list of
// messages, one message, or an object that holds them. What names no role has
// the one given, and plain text is one message of that role.
//
// Text that makes no sense gives no messages, and never an error.
func (p *Pool) Messages(text string, role Role) []*Message {
	return p.appendMessages(nil, parse(text), role, 0)
}

// History reads the messages that a model was sent, as [Pool.Messages] does.
func (p *Pool) History(text string) []*Message { return p.appendHistory(nil, parse(text), 0) }

func (p *Pool) appendHistory(list []*Message, v value, depth int) []*Message {
	if p == nil || !p.Latest || !v.IsArray() || isPair(v) {
		return p.appendMessages(list, v, User, depth)
	}
	var backward []*Message
	spoke := false
	for _, element := range slices.Backward(v.Array()) {
		for _, m := range slices.Backward(p.appendMessages(nil, element, User, depth+1)) {
			if spoke && m.Role != Assistant {
				slices.Reverse(backward)
				return backward
			}
			backward, spoke = append(backward, m), m.Role == Assistant
		}
	}
	slices.Reverse(backward)
	return append(list, backward...)
}

// LatestTurn returns the end of a history: what the model said last, and all that
// it has been told since.
func LatestTurn(history []*Message) []*Message {
	start := len(history)
	for start > 0 && history[start-1].Role != Assistant {
		start--
	}
	for start > 0 && history[start-1].Role == Assistant {
		start--
	}
	return history[start:]
}

// Message reads the content of one message, whose role is known.
func (p *Pool) Message(content string, role Role) *Message {
	return p.remember(content, role+":", func() *Message {
		v := parse(content)
		if _, known := readPart(objectOf(v.Get("0")), 0); !known || !v.IsArray() {
			v = value{Type: gjson.String, Str: content}
		}
		return newMessage(role, appendParts(nil, v, 0))
	})
}

func (p *Pool) appendMessages(list []*Message, v value, role Role, depth int) []*Message {
	if depth > maxDepth || v.Type != gjson.String && v.Type != gjson.JSON {
		return list
	}
	if v.IsArray() && !isPair(v) {
		for element := range v.Values() {
			list = p.appendMessages(list, element, role, depth+1)
		}
		return list
	}
	var holder object
	m := p.remember(textOf(v), role, func() *Message {
		holder = objectOf(v)
		return readMessage(v, holder, role)
	})
	if m != nil {
		return append(list, m)
	}
	for _, key := range holders {
		held := holder.get(key)
		switch key {
		case "choices", "candidates":
			held = held.Get("0") // the others are alternatives to it
		case "input", "prompt", "prompts":
			if role == Assistant {
				continue
			}
		}
		if more := p.appendMessages(list, held, role, depth+1); len(more) > len(list) {
			return more
		}
	}
	return list
}

// remember returns what read gives for text, calling it only if the text is new.
func (p *Pool) remember(text string, role Role, read func() *Message) *Message {
	if text == "" {
		return nil
	}
	if p == nil || p.Brief {
		return read()
	}
	key := keyOf(text, role)
	m := p.read[key]
	if m != nil {
		return m
	}
	if m = read(); m == nil {
		return nil
	}
	for i := range m.Parts { // each may be a small slice of a long history
		part := &m.Parts[i]
		part.Text, part.Tool, part.CallID = strings.Clone(part.Text), strings.Clone(part.Tool), strings.Clone(part.CallID)
		part.MediaType = strings.Clone(part.MediaType)
	}
	if p.read == nil {
		p.read = map[poolKey]*Message{}
	}
	p.read[key] = m
	return m
}

// isPair reports whether v is LangChain's short form, ["user", "Hello"].
func isPair(v value) bool {
	return strings.HasPrefix(strings.TrimLeft(v.Raw, "[ \t\r\n"), `"`) &&
		roles[v.Get("0").Str] != "" && v.Get("#").Int() == 2
}

// readMessage returns nil if v, whose members are o, is not itself a message.
func readMessage(v value, o object, role Role) *Message {
	switch {
	case v.Type == gjson.String:
		return newMessage(role, appendParts(nil, v, 0))
	case v.IsArray():
		return newMessage(roles[v.Get("0").Str], appendParts(nil, v.Get("1"), 0))
	}
	o = unwrap(o)
	named := roleOf(o)
	if named == "" && o.get("message").IsObject() {
		return nil
	}
	content := o.get("parts", "contents", "blocks", "content")
	if named == "" {
		if part, known := readPart(o, 0); known && !o.has("parts", "tool_calls") { // an item of OpenAI's Responses
			if part.Kind == ToolCall || part.Kind == Reasoning {
				role = Assistant
			}
			return newMessage(role, []Part{part})
		}
		if inner := objectOf(content); inner.has("parts") { // a candidate of Gemini's
			return readMessage(value{}, inner, role)
		}
		if !o.has("parts", "content", "tool_calls", "function_call", "text") || o.has(holders...) {
			return nil
		}
	}
	role = cmp.Or(named, role)

	parts := appendParts(nil, content, 0)
	if parts == nil {
		parts = appendParts(nil, o.get("content", "text", "refusal"), 0)
	}
	if role == Tool && !slices.ContainsFunc(parts, is(ToolResult)) {
		return newMessage(role, []Part{toolResult(o, 0)})
	}
	if thought := o.text("reasoning_content"); thought != "" {
		parts = slices.Insert(parts, 0, Part{Kind: Reasoning, Text: thought})
	}
	return newMessage(role, appendCalls(parts, o))
}

// appendCalls adds the tool calls that a message lists beside its content,
// unless the content has them too.
func appendCalls(parts []Part, message object) []Part {
	if slices.ContainsFunc(parts, is(ToolCall)) {
		return parts
	}
	for _, o := range []object{message, message.object("additional_kwargs")} {
		before := len(parts)
		for _, call := range o.get("tool_calls", "toolCalls", "function_call").Array() {
			members := objectOf(call)
			if part := toolCall(slices.Concat(members.object("tool_call"), members)); part.Tool != "" {
				parts = append(parts, part)
			}
		}
		if len(parts) > before {
			break
		}
	}
	return parts
}

// unwrap opens the two forms in which LangChain serialises a message.
func unwrap(o object) object {
	switch {
	case o.has("lc") && o.has("kwargs"):
		return append(o.object("kwargs"), member{"type", o.get("id").Get("@reverse.0")})
	case len(o) == 2 && o.has("type") && o.get("data").IsObject():
		return append(o.object("data"), member{"type", o.get("type")})
	}
	return o
}

func roleOf(o object) Role {
	if o.has("role") {
		name := strings.ToLower(strings.TrimSpace(o.text("role")))
		return cmp.Or(roles[strings.TrimPrefix(name, "messagerole.")], roleShown(o))
	}
	if kind := strings.ToLower(o.text("type")); partKinds[kind] == "" {
		return roles[kind]
	}
	return ""
}

// roleShown returns the role that a message's members show it to have, or "". Only a
// model calls tools.
func roleShown(o object) Role {
	switch {
	case o.has("tool_call_id"):
		return Tool
	case o.get("tool_calls", "toolCalls", "function_call").Get("@keys.#").Int() > 0:
		return Assistant
	case slices.ContainsFunc(appendParts(nil, o.get("parts", "content"), 0), is(ToolCall)):
		return Assistant
	}
	return ""
}

// newMessage gives the role of a tool to a message that holds nothing but
// results, which some providers send as the user's.
func newMessage(role Role, parts []Part) *Message {
	if len(parts) > 0 && !slices.ContainsFunc(parts, func(p Part) bool { return p.Kind != ToolResult }) {
		role = Tool
	}
	return &Message{Role: role, Parts: parts}
}

func is(kind PartKind) func(Part) bool { return func(p Part) bool { return p.Kind == kind } }

// Text returns the prose of m, without its reasoning. It is empty if m is nil.
func (m *Message) Text() string {
	var texts []string
	for _, part := range m.Of(Text) {
		texts = append(texts, part.Text)
	}
	return strings.Join(texts, "\n")
}

// Of returns the parts of one kind. It is empty if m is nil.
func (m *Message) Of(kind PartKind) []Part {
	if m == nil {
		return nil
	}
	var parts []Part
	for _, part := range m.Parts {
		if part.Kind == kind {
			parts = append(parts, part)
		}
	}
	return parts
}

// Reply returns what a model said at the end of a conversation as one message,
// or nil if it said nothing. OpenAI's Responses give each part as an item.
func Reply(messages []*Message) *Message {
	start := len(messages)
	for start > 0 && messages[start-1].Role == Assistant {
		start--
	}
	reply := &Message{Role: Assistant}
	for _, m := range messages[start:] {
		reply.Parts = append(reply.Parts, m.Parts...)
	}
	if len(reply.Parts) == 0 {
		return nil
	}
	return reply
}
