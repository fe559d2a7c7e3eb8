package run

import (
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// turnParts has those of a model call's messages from which other steps are inferred.
type turnParts struct {
	// sent is the history's latest turn, and said is the reply.
	sent, said []messagePart
	replied    bool
	reply      fingerprint // of said
	reporter   string      // of said
}

// messagePart is a part of a message, without its text.
type messagePart struct {
	Tool, CallID string
	// place and print are those of its text.
	place              place
	print              fingerprint
	is                 partClass
	failed, structured bool
}

// partClass says what a messagePart is.
type partClass uint8

const (
	otherInput partClass = iota
	userText
	toolResult
	// The rest are the model's own.
	otherOutput
	modelText
	toolCall
)

func classOf(role chat.Role, kind chat.PartKind) partClass {
	switch {
	case kind == chat.ToolResult:
		return toolResult
	case role == chat.User && kind == chat.Text:
		return userText
	case role != chat.Assistant:
		return otherInput
	case kind == chat.Text:
		return modelText
	case kind == chat.ToolCall:
		return toolCall
	}
	return otherOutput
}

// partsOf returns the parts of a model call's latest turn, and of its reply.
func partsOf(f *dialect.Facts) (sent, said []rolePart) {
	add := func(role chat.Role, parts ...chat.Part) {
		for _, part := range parts {
			sent = append(sent, rolePart{role, part})
		}
	}
	acted := false // the model's last words asked for a tool, as ReAct has it do
	for _, m := range chat.LatestTurn(f.Messages) {
		switch text := m.Text(); {
		case m.Role == chat.User && acted && strings.HasPrefix(text, "Observation:"):
			add(chat.Tool, chat.Part{Kind: chat.Text})
		case m.Role == chat.User && text != "": // one prompt, whatever its parts
			add(chat.Tool, m.Of(chat.ToolResult)...)
			add(m.Role, chat.Part{Kind: chat.Text, Text: text})
		case m.Role != chat.System:
			add(m.Role, m.Parts...)
			acted = acted || m.Role == chat.Assistant && dialect.Acts(m)
		}
	}
	if f.Reply != nil {
		for _, part := range f.Reply.Parts {
			said = append(said, rolePart{chat.Assistant, part})
		}
	}
	return sent, said
}

// rolePart is a part of a message, with the role of that.
type rolePart struct {
	role chat.Role
	chat.Part
}

// newTurnParts returns the turnParts of the report with the given number, or nil if it has none.
func (r *Reader) newTurnParts(number int32, sent, said []rolePart, replied bool) *turnParts {
	if len(sent) == 0 && !replied {
		return nil
	}
	all := make([]messagePart, len(sent)+len(said))
	for i, part := range slices.Concat(sent, said) {
		m := messagePart{Tool: r.name(part.Tool), CallID: r.name(part.CallID), is: classOf(part.role, part.Kind)}
		if part.Text != "" || i >= len(sent) {
			m.place = place{number, firstPart + field(i)}
		}
		switch part.Kind {
		case chat.ToolCall:
			m.print, m.structured = fingerprintOf(chat.Canonical(part.Text)), strings.HasPrefix(part.Text, "{")
		case chat.ToolResult:
			m.failed = part.Failed || dialect.SaysFailed(part.Text)
		case chat.Text, chat.Reasoning:
			m.print = fingerprintOf(part.Text)
		}
		all[i] = m
	}
	t := &turnParts{replied: replied, said: all[len(sent):]}
	if len(sent) > 0 {
		t.sent = slices.Clip(all[:len(sent)])
	}
	t.reply = fingerprintOfAll(t.said)
	return t
}

// fingerprintOfAll stands for the text and the tool calls of a message.
func fingerprintOfAll(message []messagePart) (all fingerprint) {
	for _, m := range message {
		if m.is == modelText || m.is == toolCall {
			all = all.and(fingerprintOf(m.Tool)).and(m.print)
		}
	}
	return all
}
