package run

import (
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// talk is the part of a model call's messages from which other steps are inferred.
type talk struct {
	// sent is the history's latest turn, and said is the reply.
	sent, said []mention
	replied    bool
	reply      fingerprint // of said
	witness    string      // of said
}

// mention is a part of a message.
type mention struct {
	Tool, CallID string
	// place and print are those of its text.
	place              place
	print              fingerprint
	is                 mentioned
	failed, structured bool
}

// mentioned says what a mention is.
type mentioned uint8

const (
	otherInput mentioned = iota
	userText
	toolResult
	// The rest are the model's own.
	otherOutput
	modelText
	toolCall
)

func mentionedAs(role chat.Role, kind chat.PartKind) mentioned {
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
func partsOf(f *dialect.Facts) (sent, said []spoken) {
	add := func(role chat.Role, parts ...chat.Part) {
		for _, part := range parts {
			sent = append(sent, spoken{role, part})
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
			said = append(said, spoken{chat.Assistant, part})
		}
	}
	return sent, said
}

// spoken is a part of a message, with the role of that.
type spoken struct {
	role chat.Role
	chat.Part
}

// newTalk returns the talk of the report with the given number, or nil if it has none.
func (r *Reader) newTalk(number int32, sent, said []spoken, replied bool) *talk {
	if len(sent) == 0 && !replied {
		return nil
	}
	all := make([]mention, len(sent)+len(said))
	for i, part := range slices.Concat(sent, said) {
		m := mention{Tool: r.name(part.Tool), CallID: r.name(part.CallID), is: mentionedAs(part.role, part.Kind)}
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
	t := &talk{replied: replied, said: all[len(sent):]}
	if len(sent) > 0 {
		t.sent = slices.Clip(all[:len(sent)])
	}
	t.reply = fingerprintOfAll(t.said)
	return t
}

// fingerprintOfAll stands for the text and the tool calls of a message.
func fingerprintOfAll(message []mention) (all fingerprint) {
	for _, m := range message {
		if m.is == modelText || m.is == toolCall {
			all = all.and(fingerprintOf(m.Tool)).and(m.print)
		}
	}
	return all
}
