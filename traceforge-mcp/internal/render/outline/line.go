// Package outline decides what must be said of each step of a run, for the terminal, the
// viewer and the report alike. It also puts that in one line of text, which a person
// reads in `show` and a model in get_trace.
package outline

import (
	"cmp"
	"fmt"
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

func marks(e *query.Entry) []string {
	var channels []string
	for _, channel := range e.Channels() {
		channels = append(channels, Name(channel))
	}
	words := []string{text.Join("+", channels...)}
	for _, mark := range Marks(e) {
		if mark.Loud {
			mark.Text = strings.ToUpper(mark.Text)
		}
		words = append(words, mark.Text)
	}
	return words
}

func gist(e *query.Entry) string {
	name, prose := Name(e.Name), Quote(e.Text, proseWidth)
	if x := Exchange(e); x != nil {
		request := text.Join(" ", Name(x.Method), Quote(x.URL, proseWidth), value(x.Request, valueWidth))
		if x.Base64 {
			x.Response = "(not text)"
		}
		return request + " -> " + text.Join(": ", Answered(x),
			Quote(cmp.Or(x.Error, x.Missing), valueWidth), value(x.Response, valueWidth))
	}
	if e.Score != nil {
		return text.Join(": ", "score "+Name(Score(*e.Score)), prose, Failure(e.Error, proseWidth))
	}
	failure, output := Result(e)
	failure = Failure(failure, proseWidth)
	switch e.Kind {
	case event.ToolCall:
		call := text.Join(", requested as ", text.Join(" ", name, value(e.Input, valueWidth)), value(e.Requested, valueWidth))
		return text.Join(" -> ", call, result(failure, value(output, valueWidth)))
	case event.ModelCall:
		return text.Join(" -> ", name, result(failure, cmp.Or(said(e), value(output, proseWidth), prose)))
	case event.Prompt:
		return prose
	case event.Decision:
		return text.Join(": ", Quote(e.Action, valueWidth), prose)
	case event.Review:
		verdict := text.Join(" by ", Name(e.Status), Name(e.Person))
		return text.Join(": ", text.Join(" on event ", verdict, Name(text.Join("/", e.Target, e.CallID))), prose)
	case event.End:
		return text.Join(": ", Name(e.Events[0].Outcome), prose)
	}
	return text.Join(" -> ", text.Join(": ", name, prose), failure)
}

// result joins the account of a failure and the output, unless one of them has it all.
func result(failure, output string) string {
	if strings.Contains(output, failure) {
		return output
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
	return text.Join(" | ", Quote(text.Prose(text.Shorten(strings.Join(words, " "), maxValue)), proseWidth), asked)
}

func measures(e *query.Entry) (parts []string) {
	parts = Origin(e)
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
	repeated := e.Repeated().Total()
	switch {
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
func value(s string, width int) string {
	return Quote(text.WithoutColour(text.Unescape(text.Shorten(s, maxValue))), width)
}

// maxValue is how much of a value is looked at for the start of it.
const maxValue = 4096
