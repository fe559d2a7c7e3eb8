package run

import (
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

// mention is a part of a message. A brief reading leaves out its Text.
type mention struct {
	Text, Tool, CallID string
	print              fingerprint // of the Text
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

func (r *Reader) newTalk(f *dialect.Facts) *talk {
	t := &talk{replied: f.Reply != nil}
	for _, m := range chat.LatestTurn(f.Messages) {
		switch {
		case m.Role == chat.User && strings.HasPrefix(m.Text(), "Observation:"): // ReAct's way to show a tool's result
			t.sent = r.mentions(t.sent, chat.Tool, chat.Part{Kind: chat.Text})
		case m.Role == chat.User && m.Text() != "": // one prompt, whatever its parts
			t.sent = r.mentions(t.sent, chat.Tool, m.Of(chat.ToolResult)...)
			t.sent = r.mentions(t.sent, m.Role, chat.Part{Kind: chat.Text, Text: m.Text()})
		case m.Role != chat.System:
			t.sent = r.mentions(t.sent, m.Role, m.Parts...)
		}
	}
	if t.replied {
		t.said = r.mentions(nil, chat.Assistant, f.Reply.Parts...)
		t.reply = fingerprintOfAll(t.said)
	} else if t.sent == nil {
		return nil
	}
	return t
}

func (r *Reader) mentions(list []mention, role chat.Role, parts ...chat.Part) []mention {
	for _, part := range parts {
		m := mention{Tool: r.name(part.Tool), CallID: r.name(part.CallID), is: mentionedAs(role, part.Kind), failed: part.Failed}
		switch part.Kind {
		case chat.ToolCall:
			m.print, m.structured = fingerprintOf(chat.Canonical(part.Text)), strings.HasPrefix(part.Text, "{")
		case chat.Text, chat.Reasoning:
			m.print = fingerprintOf(part.Text)
		}
		if r.detail == Whole {
			m.Text = part.Text
		}
		list = append(list, m)
	}
	return list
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
