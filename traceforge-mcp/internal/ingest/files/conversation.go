package files

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// conversation makes spans of a list of messages: one for the agent, and in it one
// for each reply of the model. The reading infers the tool calls from those.
//
// Each model call holds only what was said since the call before it, so the spans
// grow with the conversation and not with its square.
type conversation struct {
	*translation
	*timeline
	agent *wire.Span
	// unsent has the messages, as JSON, that no model call holds in its history yet.
	unsent []string
	// opening has what only the first model call says: its tools and instructions.
	opening attributes
	task    string
}

// timeline numbers a trace's spans and keeps them in order, where the file gives
// times for only some of them or for none.
type timeline struct {
	traceID string
	spans   int
	now     wire.Uint64
}

// newTimeline starts at the first of the times that is known, or else now.
func newTimeline(traceID string, times []wire.Uint64) *timeline {
	return &timeline{traceID: traceID, now: cmp.Or(cmp.Or(times...), wire.Uint64(time.Now().UnixNano())) - 1}
}

func (l *timeline) span(name, parentID string, at wire.Uint64, as attributes) *wire.Span {
	l.spans, l.now = l.spans+1, max(at, l.now+1)
	as.text(dialect.Logged, "true")
	s := &wire.Span{TraceID: l.traceID, SpanID: asID(strconv.Itoa(l.spans), wire.SpanIDSize), ParentID: parentID, Name: name, Start: l.now, End: l.now}
	s.Attributes = wire.Attributes(as)
	return s
}

// converse starts the conversation of an agent, whose span has the given attributes.
func (t *translation) converse(l *timeline, name, parentID string, as attributes) *conversation {
	as.text("gen_ai.operation.name", "invoke_agent")
	as.text("gen_ai.agent.name", name)
	return &conversation{translation: t, timeline: l, agent: l.span("invoke_agent "+name, parentID, 0, as)}
}

func messagesIn(raw string) []*chat.Message { return (*chat.Pool)(nil).Messages(raw, chat.User) }

// hear adds a message that is not a reply of the model.
func (c *conversation) hear(raw string) {
	if c.unsent = append(c.unsent, raw); c.task == "" && chat.LastWords(messagesIn(raw), chat.User) != "" {
		c.task = raw
	}
}

// reply adds a model call that answered with the given messages.
func (c *conversation) reply(messages []string, at wire.Uint64, as attributes) {
	as.text("gen_ai.operation.name", "chat")
	as.text("gen_ai.input.messages", jsonList(c.unsent))
	as.text("gen_ai.output.messages", jsonList(messages))
	c.emit(c.span("chat", c.agent.SpanID, at, append(as, c.opening...)))
	c.unsent, c.opening = messages, nil
}

// tool adds a tool call that the model's messages do not show whole.
func (c *conversation) tool(call, result chat.Part) {
	var as attributes
	as.text("gen_ai.operation.name", "execute_tool")
	as.text("gen_ai.tool.name", call.Tool)
	as.text("gen_ai.tool.call.id", call.CallID)
	as.text("gen_ai.tool.call.arguments", call.Text)
	as.text("gen_ai.tool.call.result", result.Text)
	s := c.span("execute_tool "+call.Tool, c.agent.SpanID, 0, as)
	if result.Failed {
		s.Status = wire.Status{Code: wire.StatusError, Message: result.Text}
	}
	c.emit(s)
}

// ran adds each tool call that has its result among the given messages.
func (c *conversation) ran(messages []string) {
	var calls []chat.Part
	for _, m := range messagesIn(jsonList(messages)) {
		calls = append(calls, m.Of(chat.ToolCall)...)
		for _, result := range m.Of(chat.ToolResult) {
			for i, call := range calls {
				if call.CallID == result.CallID || result.CallID == "" {
					c.tool(call, result)
					calls = append(calls[:i], calls[i+1:]...)
					break
				}
			}
		}
	}
}

// end closes the agent's span. It keeps what was said after the last model call.
func (c *conversation) end(at wire.Uint64) {
	c.ran(c.unsent)
	as := append(attributes(c.agent.Attributes), c.opening...)
	as.text("gen_ai.input.messages", c.task)
	as.text("traceforge.last_messages", jsonList(c.unsent))
	c.now = max(c.now+1, at)
	c.agent.Attributes, c.agent.End = wire.Attributes(as), c.now
	c.emit(c.agent)
}

func jsonList(elements []string) string { return "[" + strings.Join(elements, ",") + "]" }
