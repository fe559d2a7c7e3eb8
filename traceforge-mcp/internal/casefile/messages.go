package casefile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
)

// maxMessages is how many messages the requests of a case may hold in all.
const maxMessages = 10_000_000

// roles are those whose message is written as "ROLE: CONTENT".
var roles = []string{"instructions", "system", "developer", "user", "assistant", "tool"}

// reserved are the other names that the list of messages gives a meaning to.
var reserved = []string{"call", "conversation", "repeat", "raw"}

// stretch names messages of a conversation. All three count from 1, and To is included.
type stretch struct {
	Conversation int `json:"conversation"`
	From         int `json:"from"`
	To           int `json:"to"`
}

// conversation is a list of messages that grows from call to call.
type conversation struct {
	number int
	// items is the conversation as it is written.
	items []JSON
	// sent numbers the messages that the last request held. The reply to it follows.
	sent  []int
	reply []JSON
	last  *details
}

// messageWriter lays calls out as conversations.
type messageWriter struct {
	conversations []*conversation
	// numbers gives each distinct message a number, and places is where it was last written.
	numbers map[string]int
	places  map[int]stretch
}

// writeMessages returns the list of messages, and notes in own how replies were sent back.
func writeMessages(calls []Call, own []details) []JSON {
	w := &messageWriter{numbers: map[string]int{}, places: map[int]stretch{}}
	for i, call := range calls {
		w.add(call, &own[i])
	}
	var items []JSON
	for _, c := range w.conversations {
		if c.number > 1 {
			items = append(items, object(member{"conversation", marshal(c.number)}))
		}
		items = append(items, c.items...)
	}
	return items
}

func (w *messageWriter) add(call Call, own *details) {
	history := make([]int, len(call.History))
	for i, message := range call.History {
		history[i] = w.number(message)
	}
	c := w.continued(call.History, history)
	if c == nil {
		c = &conversation{number: len(w.conversations) + 1}
		w.conversations = append(w.conversations, c)
	}

	next := len(c.sent)
	for i, message := range c.reply {
		if patch := patchFor(message, call.History[next]); patch != nil {
			c.last.SentBack = append(c.last.SentBack, slices.Repeat([]JSON{JSON("{}")}, i-len(c.last.SentBack))...)
			c.last.SentBack = append(c.last.SentBack, patch)
		}
		next++
	}
	for next < len(history) {
		item, length := shorten(call.History[next], 0), 1
		if s, found := w.repeated(history[next:], c); found {
			item, length = object(member{"repeat", marshal(s)}), s.To-s.From+1
		}
		c.items, next = append(c.items, item), next+length
	}
	for i, number := range history {
		w.places[number] = stretch{c.number, i + 1, i + 1}
	}

	c.sent, c.reply, c.last = history, call.Reply, own
	for _, message := range call.Reply {
		c.items = append(c.items, shorten(message, own.Call))
	}
	if len(call.Reply) == 0 {
		c.items = append(c.items, object(member{"call", marshal(own.Call)}))
	}
}

func (w *messageWriter) number(message JSON) int {
	number, known := w.numbers[string(message)]
	if known {
		return number
	}
	key := string(canonical(message))
	if number, known = w.numbers[key]; !known {
		number = len(w.numbers)
	}
	w.numbers[key], w.numbers[string(message)] = number, number
	return number
}

// continued returns the newest conversation that a request starts with, or nil.
func (w *messageWriter) continued(messages []JSON, numbers []int) *conversation {
	for _, c := range slices.Backward(w.conversations) {
		start, end := len(c.sent), len(c.sent)+len(c.reply)
		if end <= len(numbers) && slices.Equal(c.sent, numbers[:start]) && slices.EqualFunc(c.reply, messages[start:end], sameKind) {
			return c
		}
	}
	return nil
}

// sameKind reports whether one message may be the other, as a program sends it back.
func sameKind(a, b JSON) bool {
	x, y := rawjson.Members(a), rawjson.Members(b)
	if role := x.Text("role"); role != "" {
		return role == y.Text("role")
	}
	return x.Text("type") != "" && x.Text("type") == y.Text("type")
}

// repeated returns the stretch of an earlier conversation with which some messages
// start, if that is more than one. A single one reads better as an alias.
func (w *messageWriter) repeated(numbers []int, in *conversation) (s stretch, found bool) {
	s, found = w.places[numbers[0]]
	if !found || s.Conversation >= in.number {
		return s, false
	}
	earlier := w.conversations[s.Conversation-1].sent[s.From-1:]
	length := 1
	for length < min(len(earlier), len(numbers)) && earlier[length] == numbers[length] {
		length++
	}
	s.To = s.From + length - 1
	return s, length > 1
}

// shorten returns a message as the list has it, with the number of the call that it
// answers unless that is zero.
func shorten(message JSON, call int) JSON {
	members := membersOf(message)
	role, content := rawjson.String(members.get("role")), members.get("content")
	clashes := slices.ContainsFunc(members, func(m member) bool {
		return slices.Contains(roles, m.name) || slices.Contains(reserved, m.name)
	})
	switch {
	case clashes || members.get("role") == nil && members.get("type") == nil:
		members = memberList{{"raw", message}}
	case content != nil && slices.Contains(roles, role):
		members = slices.Insert(members.without("role", "content"), 0, member{role, content})
	}
	if call > 0 {
		members = append(members, member{"call", marshal(call)})
	}
	return object(members...)
}

// lengthen is the reverse of [shorten], for an item less its call.
func lengthen(item memberList) (JSON, error) {
	if raw := item.get("raw"); raw != nil && len(item) == 1 {
		return raw, nil
	}
	var message memberList
	for _, m := range item {
		switch {
		case slices.Contains(reserved, m.name):
			return nil, fmt.Errorf("%s must be an item of its own", m.name)
		case !slices.Contains(roles, m.name):
			message = append(message, m)
		case message.get("role") != nil || item.get("role") != nil || item.get("content") != nil:
			return nil, errors.New("a message has one role and one content; start each message with a dash")
		default:
			message = slices.Insert(message, 0, member{"role", marshal(m.name)}, member{"content", m.value})
		}
	}
	if message.get("role") == nil && message.get("type") == nil {
		return nil, errors.New("a message needs a role, as in `user: Hello`")
	}
	return object(message...), nil
}

// messageReader is the reverse of a [messageWriter].
type messageReader struct {
	own   map[int]details
	calls map[int]*Call
	// conversations holds each one's messages as they are sent, and the last is being read.
	conversations [][]JSON
	// answering is the call that the item before this one answered, or zero.
	answering int
	total     int
}

// readMessages returns the history and the reply of each call, by its number.
func readMessages(items []JSON, own map[int]details) (map[int]*Call, error) {
	r := &messageReader{own: own, calls: map[int]*Call{}, conversations: make([][]JSON, 1)}
	for i, item := range items {
		if err := r.read(membersOf(item)); err != nil {
			return nil, mistakeAt("messages", i, "%w", err)
		}
		if r.total > maxMessages {
			return nil, mistakeAt("messages", i, "the requests hold over %d messages in all, which is the limit", maxMessages)
		}
		endsConversation := i+1 == len(items) || membersOf(items[i+1]).get("conversation") != nil
		if endsConversation && r.answering == 0 {
			return nil, mistakeAt("messages", i,
				"no call holds this message: a conversation ends with an answer that has `call: N`")
		}
	}
	return r.calls, nil
}

func (r *messageReader) read(item memberList) error {
	before := r.answering
	r.answering = 0
	sent := &r.conversations[len(r.conversations)-1]
	switch {
	case len(item) == 1 && item[0].name == "conversation":
		r.conversations = append(r.conversations, nil)
		if string(item[0].value) != strconv.Itoa(len(r.conversations)) {
			return fmt.Errorf("this is conversation %d", len(r.conversations))
		}
		return nil
	case len(item) == 1 && item[0].name == "repeat":
		messages, err := r.repeat(item[0].value)
		*sent, r.total = append(*sent, messages...), r.total+len(messages)
		return err
	case item.get("call") == nil:
		message, err := lengthen(item)
		*sent = append(*sent, message)
		return err
	}

	number, err := strconv.Atoi(string(item.get("call")))
	switch {
	case err != nil || number < 1:
		return errors.New("call takes a number, from 1")
	case r.calls[number] == nil:
		r.calls[number], r.total = &Call{History: slices.Clip(*sent)}, r.total+len(*sent)
	case number != before:
		return fmt.Errorf("call %d is answered twice", number)
	}
	r.answering = number
	if len(item) == 1 {
		return nil
	}
	message, err := lengthen(item.without("call"))
	call, patches := r.calls[number], r.own[number].SentBack
	call.Reply = append(call.Reply, message)
	if i := len(call.Reply) - 1; i < len(patches) {
		message = patched(message, patches[i])
	}
	*sent = append(*sent, message)
	return err
}

func (r *messageReader) repeat(value JSON) ([]JSON, error) {
	var s stretch
	err := json.Unmarshal(value, &s, json.RejectUnknownMembers(true))
	if err != nil || s.Conversation < 1 || s.Conversation > len(r.conversations) {
		return nil, errors.New("repeat takes an earlier conversation, as in {conversation: 1, from: 2, to: 5}")
	}
	earlier := r.conversations[s.Conversation-1]
	if s.From < 1 || s.From > s.To || s.To > len(earlier) {
		return nil, fmt.Errorf("conversation %d has messages 1 to %d", s.Conversation, len(earlier))
	}
	return earlier[s.From-1 : s.To], nil
}
