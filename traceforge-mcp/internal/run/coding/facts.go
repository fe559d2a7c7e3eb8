package coding

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// Where the channels differ about a call, a hook is believed first, since it was
// sealed as the call happened. The agent could have changed its transcript since.
const (
	rankHearsay = iota // a hook that rewords what it reports
	rankTelemetry
	rankTranscript
	rankHook
)

// facts is what an event says, with the clue that [Settle] will need.
type facts struct {
	*dialect.Facts
	*clue
}

func newFacts(f *dialect.Facts) facts {
	c := new(clue)
	f.Coding = c
	return facts{f, c}
}

// inSession does what is the same for the spans and log records of all
// agents. It leaves a plain span or note, for the caller to make more of.
func (f facts) inSession(r *record, agent, session string) {
	f.Agent, f.Session, f.User, f.Rank, f.Housekeeping = agent, session, "", rankTelemetry, true
	f.Users, f.Sessions = nil, nil // its user.id is that of an installation
	if session != r.TraceID {
		f.Joins = session
	}
	if r.Form() == dialect.Log {
		// Its span is not always the one that the thing it reports lies in.
		f.Kind, f.Plumbing, f.Adds, f.ParentID, f.Status, f.Usage = event.Note, true, false, "", "", event.Usage{}
		f.Request, f.Reply = chat.Request{}, nil
	}
	person := []string{"user.email", "user.name"}
	f.tell(rankReported, dialect.Facts{User: cmp.Or(r.Get(person...), r.Resource(person...))})
	f.locate(r, r.Get("cwd"))
}

// another returns a further step that the event reports, to be filled in before
// the next is asked for.
func (f facts) another() facts {
	f.More = append(f.More, f.Note())
	return newFacts(&f.More[len(f.More)-1])
}

// next returns f if it is still a plain note, and otherwise a further step.
func (f facts) next() facts {
	if f.Kind == event.Note {
		return f
	}
	return f.another()
}

// prompted makes f a user's prompt or, in a sub-agent, the span of its work.
func (f facts) prompted(id, text string) {
	f.Text, f.Plumbing = text, false
	if f.ParentID == "" {
		f.Kind, f.Name, f.CallID = event.Prompt, "", id
		return
	}
	f.Kind, f.Name, f.SpanID, f.ParentID, f.Text, f.Input = event.Span, "subagent", f.ParentID, "", "", text
	f.Delegated = true
}

// asked makes f the request for a tool call.
func (f facts) asked(id, tool, arguments string) {
	f.Kind, f.Phase, f.Plumbing, f.Text = event.ToolCall, event.Request, false, ""
	f.CallID, f.Tool, f.Input = id, tool, arguments
}

// ended makes f the result of a tool call.
func (f facts) ended(id string, status event.Status, output string) {
	f.Kind, f.Phase, f.Plumbing, f.Text = event.ToolCall, event.Result, false, ""
	f.CallID, f.Status, f.Output = id, status, output
	if status.Failed() || status == event.Denied {
		f.Error = output
	}
}

// answered makes f a model call that succeeded.
func (f facts) answered(model string, usage event.Usage) {
	f.Kind, f.Status, f.Plumbing, f.Text, f.ModelName, f.Usage = event.ModelCall, event.OK, false, "", model, usage
}

// failed makes f a failure that the agent showed to its user.
func (f facts) failed(message string) { f.Status, f.Error, f.Plumbing = event.Error, message, false }

// took sets the duration from a number of milliseconds.
func (f facts) took(milliseconds string) {
	if ms, _ := strconv.ParseFloat(milliseconds, 64); ms > 0 && ms <= float64(event.MaxDuration.Milliseconds()) {
		f.Duration = time.Duration(math.Round(ms * float64(time.Millisecond)))
	}
}

// countTokens reads usage from the members whose names are given, each followed by
// a name that [chat.TokenCounter] knows.
func countTokens(get func(...string) string, apart bool, names ...string) event.Usage {
	t := chat.TokenCounter{Apart: apart}
	for i := 0; i < len(names); i += 2 {
		t.Add(names[i+1], get(names[i]))
	}
	return t.Usage()
}

// texts returns a string itself, or the texts in a list of blocks.
func texts(content gjson.Result) (all []string) {
	if !content.IsArray() {
		return []string{textOf(content)}
	}
	for block := range content.Values() {
		if text := block.Get("text").Str; text != "" && !block.Get("thought").Bool() {
			all = append(all, text)
		}
	}
	return all
}

func prose(content gjson.Result) string { return strings.Join(texts(content), "\n") }

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

func replyOf(parts ...chat.Part) *chat.Message {
	reply := &chat.Message{Role: chat.Assistant}
	for _, part := range parts {
		if part.Text != "" || part.Kind == chat.ToolCall {
			reply.Parts = append(reply.Parts, part)
		}
	}
	return reply
}

// first returns the first of the paths at which v has a value.
func first(v gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if found := v.Get(path); found.Type != gjson.Null {
			return found
		}
	}
	return gjson.Result{}
}

// textOf returns a string itself, null as "", and any other value as JSON.
func textOf(v gjson.Result) string {
	switch v.Type {
	case gjson.Null:
		return ""
	case gjson.String:
		return v.Str
	}
	return v.Raw
}
