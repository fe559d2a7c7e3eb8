package run

import (
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// Texts sorts what one event holds, for a search.
type Texts struct {
	// Said is what was said and done: prompts, replies, and calls with their results.
	Said []string
	// Instructions is what a model was given beside that: its system prompt, the
	// definitions of its tools, and the reminders that a coding agent slips in.
	Instructions []string
	// Rest is all that a program chose to attach, such as an order's number. It may
	// repeat either of the above. It is empty for a coding agent's own bookkeeping.
	Rest []string
}

// TextsOf reads an event that still has its content.
func TextsOf(e *event.Event, c *event.Content) (t Texts) {
	all := factsOf(e, c, new(chat.Pool))
	for _, f := range all {
		t.add(f)
	}
	if all[0].Coding != nil {
		t.Said = append(t.Said, c.Dir)
		return t
	}
	if all[0].Form != dialect.Sealed && all[0].Kind != event.ModelCall {
		t.Instructions = append(t.Instructions, dialect.Decode(e, c, nil).Instructions()...)
	}
	for _, field := range c.Fields() {
		t.Rest = append(t.Rest, *field)
	}
	return t
}

// IsRaw reports whether an event's metadata is the record that its steps were read from,
// such as a span's attributes or a line of a transcript, and so repeats them.
func IsRaw(e *event.Event, c *event.Content) bool {
	switch e.Channel {
	case event.MCP, event.CLI:
		return false
	case event.Import:
		f := dialect.Read(e, c, nil)
		return f.Form != dialect.Sealed || f.Logged
	}
	return true
}

func (t *Texts) add(f *dialect.Facts) {
	t.Said = append(t.Said, f.Error, f.Action, f.Person, f.CallID, f.Session, f.User, f.Project, f.Branch)
	t.Said = append(t.Said, f.Alternatives...)
	switch {
	case f.Kind == event.Note && f.Name == string(chat.System):
		t.Instructions = append(t.Instructions, f.Text)
	case f.Kind != event.Note || !f.Plumbing:
		t.Said = append(t.Said, f.Text, f.Task, f.Answer)
	}
	// What goes into any other span may be a whole request to a model.
	if f.Kind == event.ToolCall || f.Coding != nil && f.Delegated {
		t.Said = append(t.Said, f.Input, f.Output, f.Requested)
	}
	for _, m := range f.Messages {
		t.addMessage(m)
	}
	if f.Reply != nil {
		t.addMessage(f.Reply)
	}
	for _, tool := range f.Tools {
		t.Instructions = append(t.Instructions, tool.Name, tool.Description, tool.Parameters)
	}
}

func (t *Texts) addMessage(m *chat.Message) {
	for _, part := range m.Parts {
		isReminder := m.Role == chat.User && part.Kind == chat.Text && strings.HasPrefix(part.Text, "<system-reminder>")
		if m.Role == chat.System || isReminder {
			t.Instructions = append(t.Instructions, part.Text)
		} else {
			t.Said = append(t.Said, part.Text, part.Tool)
		}
	}
}
