package dialect

import (
	"cmp"
	"math"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect/coding"
)

// codingAgents lists the conventions of coding agents: one for the hooks of all,
// and for each of three its transcript and its telemetry.
var codingAgents = []*convention{&hooks, &transcripts, &claudeCode, &codex, &geminiCLI}

// Where the channels differ about a call, a hook is believed first, since it was
// sealed as the call happened. The agent could have changed its transcript since.
const (
	rankHearsay = iota // a hook that rewords what it reports
	rankTelemetry
	rankTranscript
	rankHook
)

// transcripts is the convention of a line of an agent's own file. Its labels were
// sealed by [LabelLine], perhaps an older one, and so are set aside.
var transcripts = convention{
	owns: func(r *record) bool { return r.Channel == event.Transcript && r.content.Metadata != "" },
	finish: func(r *record, f *Facts) {
		*f = Facts{
			Event: event.Event{
				TraceID: r.TraceID, Seq: r.Seq, Kind: event.Note, Channel: r.Channel, Time: r.Time, Agent: r.Agent, ParentID: r.ParentID,
			},
			Name: r.get("type"), Session: r.TraceID, Witness: string(r.Channel), Rank: rankTranscript,
			Plumbing: true, Housekeeping: true, Coding: new(Coding),
		}
		switch {
		case r.get("payload") != "":
			readCodexLine(r, f)
		case r.get("projectHash") != "", r.get("id") != "" && r.get("sessionId") == "":
			readGeminiLine(r, f)
		default:
			readClaudeLine(r, f)
		}
		f.place(r, r.content.Dir)
	},
}

// LabelLine seals in d, a line of a transcript, what that line says by itself. The
// lines of one call share a CallID, and each may repeat the call's usage.
func LabelLine(d *event.Draft) {
	f := Read(&d.Event, &d.Content, nil)
	if f.Coding == nil || f.Coding.role != plain || f.Kind == event.Span {
		return // it takes other lines to know what this one is
	}
	d.Kind, d.Phase, d.Status, d.Usage = f.Kind, f.Phase, f.Status, f.Usage
	d.Tool, d.Model, d.Tier, d.CallID = f.Tool, f.Model, f.Tier, cmp.Or(f.ResponseID, f.CallID)
}

// readCodingTelemetry does what is the same for the spans and log records of all
// agents. It leaves a plain span or note, for the caller to make more of.
func readCodingTelemetry(r *record, f *Facts, agent, session string) {
	f.Agent, f.Session, f.User, f.Rank, f.Coding = agent, session, "", rankTelemetry, new(Coding)
	if f.Housekeeping = true; session != r.TraceID {
		f.Joins = session
	}
	if r.form == Log {
		// Its span is not always the one that the thing it reports lies in.
		f.Kind, f.Plumbing, f.Adds, f.ParentID, f.Status, f.Usage = event.Note, true, false, "", "", event.Usage{}
		f.Request, f.Reply = chat.Request{}, nil
	}
	person := []string{"user.email", "user.name"}
	f.tell(Facts{User: cmp.Or(r.get(person...), r.resource.get(person...)), Rank: rankReported})
	f.place(r, r.get("cwd"))
}

// The ranks of what names a session's person or project.
const (
	rankGuessed = iota // the login name, or the working directory
	rankSender
	rankReported
	rankChosen
)

// place tells what an event shows of the session's person, project and branch.
func (f *Facts) place(r *record, dir string) {
	place, found := coding.PlaceIn(r.content.Extra)
	f.Coding.opens = found && r.Channel == event.Transcript
	if dir != "" {
		dir = path.Base(strings.ReplaceAll(dir, `\`, "/"))
	}
	f.tell(Facts{User: place.Login, Project: dir, Rank: rankGuessed})
	if r.Sender != string(caller.Admin) { // the server's own token, which is no one person's
		f.tell(Facts{User: r.Sender, Rank: rankSender})
	}
	f.tell(Facts{User: place.User, Project: place.Project, Branch: place.Branch, Rank: rankChosen})
}

// tell adds facts about the session, which are no step.
func (f *Facts) tell(about Facts) {
	if about.User != "" || about.Project != "" || about.Branch != "" {
		f.More = append(f.More, about)
	}
}

// another returns a further step that the event reports, to be filled in before
// the next is asked for.
func (f *Facts) another() *Facts {
	f.More = append(f.More, Facts{
		Event: event.Event{TraceID: f.TraceID, Seq: f.Seq, Kind: event.Note, Channel: f.Channel, Time: f.Time, Agent: f.Agent, ParentID: f.ParentID},
		Form:  f.Form, Witness: f.Witness, Rank: f.Rank, Plumbing: true, Coding: new(Coding),
	})
	return &f.More[len(f.More)-1]
}

// next returns f if it is still a plain note, and otherwise a further step.
func (f *Facts) next() *Facts {
	if f.Kind == event.Note {
		return f
	}
	return f.another()
}

// prompted makes f a user's prompt or, in a sub-agent, the span of its work.
func (f *Facts) prompted(id, text string) {
	if f.Text, f.Plumbing = text, false; f.ParentID == "" {
		f.Kind, f.Name, f.CallID = event.Prompt, "", id
		return
	}
	f.Kind, f.Name, f.SpanID, f.ParentID, f.Text, f.Input = event.Span, "subagent", f.ParentID, "", "", text
}

// asked makes f the request for a tool call.
func (f *Facts) asked(id, tool, arguments string) {
	f.Kind, f.Phase, f.Plumbing, f.Text = event.ToolCall, event.Request, false, ""
	f.CallID, f.Tool, f.Input = id, tool, arguments
}

// ended makes f the result of a tool call.
func (f *Facts) ended(id string, status event.Status, output string) {
	f.Kind, f.Phase, f.Plumbing, f.Text = event.ToolCall, event.Result, false, ""
	if f.CallID, f.Status, f.Output = id, status, output; status.Failed() || status == event.Denied {
		f.Error = output
	}
}

// answered makes f a model call that succeeded.
func (f *Facts) answered(model string, usage event.Usage) {
	f.Kind, f.Status, f.Plumbing, f.Text, f.Model, f.Usage = event.ModelCall, event.OK, false, "", model, usage
}

// failed makes f a failure that the agent showed to its user.
func (f *Facts) failed(message string) { f.Status, f.Error, f.Plumbing = event.Error, message, false }

// took sets the duration from a number of milliseconds.
func (f *Facts) took(milliseconds string) {
	if ms, _ := strconv.ParseFloat(milliseconds, 64); ms > 0 && ms <= float64(event.MaxDuration.Milliseconds()) {
		f.Duration = time.Duration(math.Round(ms * float64(time.Millisecond)))
	}
}

// tallyOf reads usage from the attributes whose names are given, each followed by
// a name that [chat.Tally] knows.
func (r *record) tallyOf(apart bool, names ...string) event.Usage {
	t := chat.Tally{Apart: apart}
	for i := 0; i < len(names); i += 2 {
		t.Add(names[i+1], r.get(names[i]))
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
