package dialect

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Entry is the metadata of an event from a logged conversation. Import seals each
// message of a log as it came, and then the rest of the log's record.
type Entry struct {
	// Format is [ChatLog] or [ATIF].
	Format string `json:"logged"`
	// In is the id of the conversation: the span that its messages are read as lying in.
	In string `json:"in"`
	// Above is that of the conversation which a sub-agent's record belongs to.
	Above string `json:"above,omitzero"`
	// Length is, for a record, how many messages it had. A log that grows has several.
	Length int `json:"length,omitzero"`
	// Undated says that the entry has no time, and Dateless that none of the log has.
	Undated  bool `json:"undated,omitzero"`
	Dateless bool `json:"dateless,omitzero"`
	// Copies says that a trajectory begins with steps of an earlier file.
	Copies bool `json:"copies,omitzero"`
	// Resumes says that the conversation began as [loggedSpans].
	Resumes bool `json:"resumes,omitzero"`
}

// The formats of a log.
const (
	ChatLog = "chat"
	ATIF    = "atif"
)

// An entry's metadata has one more member, which is what came.
const (
	MessageMember = "message"
	RecordMember  = "record"
)

// SubAgent begins the id of a sub-agent's conversation.
const SubAgent = "sub-agent "

// logged reads an [Entry].
var logged = convention{owns: isLogged, finish: readLogged}

func isLogged(r *record) bool {
	return r.form == Sealed && r.Channel == event.Import && strings.HasPrefix(r.content.Metadata, `{"logged":`)
}

func readLogged(r *record, f *Facts) {
	*f = Facts{Dateless: r.get("dateless") != "", Report: Report{
		Step: Step{
			Kind: event.Note, Agent: r.Agent, Time: r.Time, Undated: r.get("undated") != "",
			ParentID: r.get("in"), Delegated: strings.HasPrefix(r.get("in"), SubAgent),
		},
		Source: f.Source, Reporter: "log", Logged: true, Continues: true,
	}}
	record, message := gjson.Parse(r.get(RecordMember)), gjson.Parse(r.get(MessageMember))
	atif := r.get("logged") == ATIF
	switch {
	case record.Exists():
		f.Kind, f.IsAgent, f.Timed, f.Duration = event.Span, true, true, r.Duration
		f.Name, f.SpanID, f.ParentID, f.Rank = f.Agent, f.ParentID, r.get("above"), int(number(r.get("length")))
		if !f.Delegated {
			f.Opens, f.Outcome = true, event.Ended // a log does not say whether the run succeeded
		}
		if atif {
			readTrajectory(r, f, record)
		} else {
			readChatRecord(r, f, record)
		}
	case atif:
		readTrajectoryStep(r, f, message)
	case !message.IsObject(): // it is no message, and is shown as it came
		f.Name, f.Text = MessageMember, r.get(MessageMember)
	default:
		readChatMessage(r, f, message)
	}
	for i := range f.More {
		f.More[i].Dateless = f.Dateless
	}
}

// readChatRecord reads what a chat log has beside its messages.
func readChatRecord(r *record, f *Facts, record gjson.Result) {
	request := cmp.Or(firstOf(record, "request.body", "request", "body").Raw, record.Raw)
	of := func(paths ...string) string {
		return cmp.Or(textOf(firstOf(gjson.Parse(request), paths...)), textOf(firstOf(record, paths...)))
	}
	f.Session = of("sessionId", "session_id", "conversationId", "conversation_id")
	f.User = of("userId", "user_id", "metadata.user_id", "user")
	f.Usage = chat.Usage(record.Get("usage").Raw)
	if r.whole() {
		f.Tools = r.pool.Tools(of("tools", "functions"))
		f.instruct(r.pool.Message(of("system", "instructions"), chat.System))
	}
}

// readChatMessage reads one message, or one reply that is a list of items.
func readChatMessage(r *record, f *Facts, v gjson.Result) {
	messages := r.pool.Messages(v.Raw, "")
	if len(messages) > 0 && messages[len(messages)-1].Role == chat.Assistant ||
		firstOf(v, "choices", "output").IsArray() {
		response := r.pool.Response(v.Raw)
		last := cmp.Or(v.Get("output.@reverse.0").Raw, "{}")
		of := func(paths ...string) string { return textOf(firstIn(v, gjson.Parse(last), paths)) }
		f.replied(cmp.Or(response.Reply, &chat.Message{Role: chat.Assistant}))
		f.ModelName = cmp.Or(of("model", "extra.response.model", "response_metadata.model_name"), r.Model)
		f.Usage, f.Extras, f.Tier = response.Usage, response.Extras, response.Tier
		if f.Usage.Total() == 0 {
			f.Usage = chat.Usage(of("usage", "extra.response.usage", "extra.usage", "usage_metadata"))
		}
		f.statePositive(cmp.Or(of("cost", "extra.cost"), response.Cost))
		return
	}

	f.Name, f.Text = cmp.Or(strings.TrimSpace(v.Get("role").String()), "message"), textOf(v)
	if len(messages) != 1 {
		return
	}
	m := *messages[0]
	f.Text = m.Text()
	results := m.Of(chat.ToolResult)
	switch {
	case m.Role == chat.System:
		f.Name, f.Plumbing = string(m.Role), true
	case m.Role == chat.Tool && len(results) > 0:
		f.returned(results[0])
		f.allReturned(results[1:])
	case m.Role == chat.User:
		// The results that come with a prompt are before it.
		prompt := f
		if len(results) > 0 {
			f.allReturned(results[1:])
			f.More = append(f.More, f.Note())
			prompt = &f.More[len(f.More)-1]
			f.returned(results[0])
		}
		prompt.prompted(m.Text(), r.get("resumes") != "")
	default: // a role that no provider has, under whose name it is shown
		m.Role = chat.User
	}
	f.Messages = []*chat.Message{&m}
}

// prompted makes f what the user said or, in a sub-agent, what that was told to do.
func (f *Facts) prompted(text string, inferred bool) {
	f.Kind, f.Name, f.Text, f.Plumbing, f.Inferred = event.Prompt, "", text, false, inferred
	if f.Delegated {
		f.Kind, f.Name = event.Note, "instruction"
	}
}

// replied makes f a model call, and adds the tool calls in its reply.
func (f *Facts) replied(reply *chat.Message) {
	f.Kind, f.Status, f.Reply = event.ModelCall, event.OK, reply
	f.requested(reply)
	f.allReturned(reply.Of(chat.ToolResult)) // of tools that the provider ran
}

// requested adds the request for each tool call in a message.
func (f *Facts) requested(m *chat.Message) {
	for _, call := range m.Of(chat.ToolCall) {
		step := f.Note()
		step.Kind, step.Phase, step.Plumbing = event.ToolCall, event.Request, false
		step.Tool, step.CallID, step.Input = call.Tool, call.CallID, call.Text
		f.More = append(f.More, step)
	}
}

// returned makes f the result of a tool call.
func (f *Facts) returned(result chat.Part) {
	f.Kind, f.Phase, f.Plumbing, f.Name, f.Text = event.ToolCall, event.Result, false, "", ""
	f.Tool, f.CallID, f.Output, f.Status = result.Tool, result.CallID, result.Text, event.OK
	if result.Failed || SaysFailed(result.Text) {
		f.Status, f.Error = event.Error, result.Text
	}
}

func (f *Facts) allReturned(results []chat.Part) {
	for _, result := range results {
		step := f.Note()
		step.returned(result)
		f.More = append(f.More, step)
	}
}

// statePositive is [Facts.state] for a log, which has zero for a cost that it does not know.
func (f *Facts) statePositive(usd string) {
	if gjson.Parse(usd).Float() > 0 {
		f.state(usd)
	}
}

// firstOf returns the first of the paths at which v has a value.
func firstOf(v gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if found := v.Get(path); found.Type != gjson.Null {
			return found
		}
	}
	return gjson.Result{}
}

// firstIn is [firstOf] for v, and then for other.
func firstIn(v, other gjson.Result, paths []string) gjson.Result {
	if found := firstOf(v, paths...); found.Exists() {
		return found
	}
	return firstOf(other, paths...)
}
