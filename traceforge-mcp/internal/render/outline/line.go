// Package outline describes each step of a run in one line of text. A person
// reads these lines in `show`, and a model in get_trace.
package outline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
)

// The most bytes that a line shows of a name, of a call's arguments or result,
// and of what someone said. A tool's or a model's name is never longer.
const (
	nameWidth  = event.MaxName
	valueWidth = 160
	proseWidth = 400
)

// maxIndent is the deepest level of a tree that is shown by indenting.
const maxIndent = 20

// Indent returns what goes before a line at the given depth of a tree.
func Indent(depth int) string {
	if depth > maxIndent {
		return fmt.Sprintf("%s(depth %d) ", Indent(maxIndent), depth)
	}
	return strings.Repeat("  ", depth)
}

// Line describes a step in one line that is safe to print:
//
//	tool_call [mcp, ERROR] issue_refund {"amount":12.0} -> card expired (1.2s)
//
// The marks come before any recorded text, which therefore cannot imitate them.
func Line(e *query.Entry) string {
	line := text.Join(" ", Name(e.Kind), "["+text.Join(", ", marks(e)...)+"]", gist(e))
	if measures := text.Join(", ", measures(e)...); measures != "" {
		line += " (" + measures + ")"
	}
	return line
}

// ID returns what follows a line to name its event.
func ID(e *query.Entry) string { return "  event_id=" + Name(e.Events[0].ID) }

// Quote returns about width bytes of recorded text, fit to stand in a line
// beside other text.
func Quote(s string, width int) string { return text.Isolate(text.Brief(s, width)) }

// Name is [Quote] for a name or an id, which it does not cut.
func Name[S ~string](s S) string { return Quote(string(s), nameWidth) }

// Ruling describes a ruling, with how far it can be trusted.
func Ruling(r *query.Ruling) string {
	switch {
	case r == nil:
		return ""
	case r.Reported:
		return "reported as " + Name(r.Verdict) + " by the model"
	}
	return Name(r.Verdict) + " by a person"
}

func marks(e *query.Entry) []string {
	var channels []string
	for _, channel := range e.Channels() {
		channels = append(channels, Name(channel))
	}
	marks := []string{text.Join("+", channels...)}
	add := func(applies bool, mark string) {
		if applies {
			marks = append(marks, mark)
		}
	}
	add(len(e.Faults()) > 0, "TAMPERED")
	add(e.Inferred && e.IsCall(), "inferred")
	add(e.Kind != event.Review, status(e))
	add(e.Requested != "", "arguments changed")
	add(e.Ruling != nil, Ruling(e.Ruling))
	add(e.Late(), "late")
	add(e.Erased(), "content erased")
	add(e.Redactions() > 0 && !e.Inferred, fmt.Sprintf("%d redacted", e.Redactions()))
	return marks
}

// status marks every call that is not known to have succeeded.
func status(e *query.Entry) string {
	switch {
	case e.Status == event.OK:
		return ""
	case e.Status.Failed(), e.Status == event.Denied:
		return strings.ToUpper(Name(e.Status))
	case e.Unfinished():
		return "no result seen"
	case e.Status == "" && e.IsCall():
		return "outcome unknown"
	}
	return Name(e.Status)
}

func gist(e *query.Entry) string {
	name, prose := Name(e.Name), Quote(e.Text, proseWidth)
	switch e.Kind {
	case event.ToolCall:
		call := text.Join(", requested as ", text.Join(" ", name, value(e.Input, valueWidth)), value(e.Requested, valueWidth))
		return text.Join(" -> ", call, result(e, value(e.Output, valueWidth)))
	case event.ModelCall:
		return text.Join(" -> ", name, result(e, cmp.Or(said(e), value(e.Output, proseWidth), prose)))
	case event.Prompt:
		return prose
	case event.Decision:
		return text.Join(": ", Quote(e.Action, valueWidth), prose)
	case event.Review:
		verdict := text.Join(" by ", Name(e.Status), Name(e.Person))
		return text.Join(": ", text.Join(" on event ", verdict, Name(e.Target)), prose)
	case event.End:
		return text.Join(": ", Name(e.Events[0].Outcome), prose)
	}
	return text.Join(" -> ", text.Join(": ", name, prose), value(e.Error, proseWidth))
}

// result returns what came of a call. The account of a failure comes first, so
// that no amount of output can hide it.
func result(e *query.Entry, output string) string {
	failure := value(e.Error, proseWidth)
	if failure != "" && (strings.Contains(failure, strings.TrimSuffix(output, "…")) || strings.Contains(output, failure)) {
		return slices.MaxFunc([]string{failure, output}, func(a, b string) int { return len(a) - len(b) })
	}
	return text.Join("; output: ", failure, output)
}

// said returns a model's words, and the tools that it asked for.
func said(e *query.Entry) string {
	if e.Model == nil || e.Model.Reply == nil {
		return ""
	}
	var words, tools []string
	for _, part := range e.Model.Reply.Parts {
		switch part.Kind {
		case chat.Text:
			words = append(words, part.Text)
		case chat.ToolCall:
			tools = append(tools, part.Tool)
		}
	}
	asked := ""
	if len(tools) > 0 {
		asked = "asks for " + Quote(strings.Join(tools, ", "), valueWidth)
	}
	return text.Join(" | ", value(strings.Join(words, " "), proseWidth), asked)
}

func measures(e *query.Entry) (parts []string) {
	if e.SubAgent != "" && e.Kind != event.Span {
		parts = append(parts, "by "+Name(e.SubAgent))
	}
	if e.Confidence != "" {
		parts = append(parts, "confidence "+Quote(e.Confidence, valueWidth))
	}
	if n := len(e.Alternatives); n > 0 {
		parts = append(parts, text.Count(n, "alternative"))
	}
	if e.Duration > 0 {
		parts = append(parts, text.Duration(e.Duration))
	}
	if tokens := e.Usage.Total(); tokens > 0 {
		parts = append(parts, text.Count(tokens, "token"))
	}
	switch repeated := e.Repeated().Total(); {
	case e.Guessed:
		parts = append(parts, "~"+text.Dollars(e.Cost.USD(), 0)+" (a guess)")
	case e.HasCost():
		parts = append(parts, text.Dollars(e.Cost.USD(), 0))
	case e.Unpriced():
		parts = append(parts, "unpriced")
	case repeated > 0:
		parts = append(parts, text.Count(repeated, "token"), "counted below")
	}
	return parts
}

// value is [Quote] for what may be JSON.
func value(s string, width int) string { return Quote(text.Unescape(text.Shorten(s, maxValue)), width) }

// maxValue is how much of a value is looked at for the start of it.
const maxValue = 4096
