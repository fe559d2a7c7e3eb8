package coding

import (
	"cmp"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// Hook is the JSON object that an agent hands to a hook. The agents name the
// same things differently, so each member is looked for under all its names.
type Hook struct{ rawjson.Object }

// Session returns the id of the session, or "".
func (h Hook) Session() string {
	session := h.First("session_id", "sessionId", "conversation_id")
	if session == h.First("agent_id", "agentId") { // Copilot gives a sub-agent a session of its own
		return cmp.Or(h.First("parent_agent_id", "parentAgentId"), session)
	}
	return session
}

// Transcript returns the path of the session's transcript, or "".
func (h Hook) Transcript() string { return h.First("transcript_path", "transcriptPath") }

// Sender returns the agent that sent the event.
func (h Hook) Sender() *Agent { return cmp.Or(h.marked(), &claudeCode) }

// Dir returns the agent's working directory, or "".
func (h Hook) Dir() string {
	return cmp.Or(h.Text("cwd"), gjson.GetBytes(h.Get("workspace_roots"), "0").Str)
}

// First returns the text of the first of the named members that has any.
func (h Hook) First(names ...string) string {
	for _, name := range names {
		if text := h.Text(name); text != "" {
			return text
		}
	}
	return ""
}

// Name returns the name of the event, or "".
func (h Hook) Name() string {
	return cmp.Or(h.First("hook_event_name", "hookName"), copilotEventName(h))
}

// marked returns the agent whose marks the event bears, or nil. Cursor and Copilot
// also run the hooks in Claude Code's settings, so the settings alone do not say.
func (h Hook) marked() *Agent {
	return findAgent(func(a *Agent) bool { return a.sentHook(h) })
}

func (h Hook) transcriptPath() string { return strings.ReplaceAll(h.Transcript(), `\`, "/") }

const uuidPattern = "????????-????-????-????-????????????"

// transcriptIs reports whether the name of the session's file fits a pattern. The
// folder around it may be named after the user's project, and so says nothing.
func (h Hook) transcriptIs(pattern string) bool {
	fits, _ := path.Match(pattern, path.Base(h.transcriptPath()))
	return fits
}

// transcriptIn reports whether the session's file lies under an agent's own folder.
func (h Hook) transcriptIn(folder string) bool {
	return strings.Contains(h.transcriptPath(), "/"+folder+"/")
}

// take removes the first of the named members that is there, and returns it.
func (h *Hook) take(names ...string) jsontext.Value {
	for _, name := range names {
		if value := h.Take(name); value != nil {
			return value
		}
	}
	return nil
}

// move puts the first of the named members that is a string into an empty field.
func (h *Hook) move(field *string, names ...string) {
	for _, name := range names {
		if *field == "" {
			*field = h.TakeText(name)
		}
	}
}

// labelled is the name of an event that its agent has labelled in full.
const labelled = "\x00"

// LabelHook turns a note whose metadata is a hook's input into the event that
// it reports. Members that get a place of their own leave the metadata. Doing
// it again changes nothing, so it also serves for notes that were sealed before
// their agent was known here.
func LabelHook(d *event.Draft) {
	h := Hook{rawjson.Members([]byte(d.Content.Metadata))}
	name, agent := cmp.Or(d.Content.Name, h.Name()), agentNamed(d.Harness)
	if agent == nil && d.Agent != ClaudeCode { // whose settings other agents read too
		agent = agentNamed(d.Agent)
	}
	agent = cmp.Or(agent, h.Sender())
	d.Harness = agent.ID
	if d.Agent == "" || d.Agent == ClaudeCode {
		d.Agent = agent.ID
	}
	meaning := strings.ToLower(name)
	if agent.labelHook != nil {
		meaning = agent.labelHook(&h, d, meaning)
	}
	h.Take("session_id") // it is the trace's id
	h.move(&d.Tool, "tool_name", "toolName")
	h.move(&d.Model, "model")
	h.move(&d.CallID, "tool_use_id")
	h.move(&d.ParentID, "agent_id", "subagent_id", "agentId")
	h.move(&d.Content.Dir, "cwd")
	d.Content.Dir = cmp.Or(d.Content.Dir, h.Dir())
	d.Content.Input = cmp.Or(d.Content.Input, string(h.take("tool_input")), rawjson.Text(h.take("toolArgs")))
	d.Content.Name = ""

	switch meaning {
	case labelled:
	case "sessionstart":
		d.Kind = event.Start
		h.move(&d.Content.Text, "session_title")
	case "userpromptsubmit", "userpromptsubmitted", "beforesubmitprompt", "beforeagent":
		d.Kind = event.Prompt
		h.move(&d.Content.Text, "prompt")
	case "pretooluse", "beforetool":
		d.Kind, d.Phase = event.ToolCall, event.Request
	case "posttooluse", "aftertool":
		output := rawjson.Text(h.take("tool_response", "tool_output", "toolResult", "tool_result", "result_json"))
		h.finish(d, agent.statusOf(d.Tool, output), output)
	case "posttoolusefailure":
		h.finish(d, h.statusOfFailure(), rawjson.Text(h.take("error", "error_message")))
	case "permissiondenied":
		h.finish(d, event.Denied, h.TakeText("reason"))
	case "sessionend":
		d.Kind, d.Outcome = event.End, event.Ended
		h.move(&d.Content.Text, "reason")
	case "stopfailure", "erroroccurred":
		d.Status, d.Content.Output = event.Error, cmp.Or(d.Content.Output, rawjson.Text(h.take("error")))
		fallthrough
	default:
		d.Content.Name = name
		h.move(&d.Content.Text, "last_assistant_message", "prompt_response", "response", "text")
	}
	d.Content.Metadata = h.JSON()
}

func (h Hook) finish(d *event.Draft, status event.Status, output string) {
	d.Kind, d.Phase, d.Status, d.Content.Output = event.ToolCall, event.Result, status, output
	ms, _ := strconv.ParseFloat(cmp.Or(rawjson.Text(h.Get("duration_ms")), rawjson.Text(h.Get("duration"))), 64)
	d.Duration = milliseconds(ms)
}

// milliseconds returns zero for a duration that no event could hold.
func milliseconds(ms float64) time.Duration {
	if ms > 0 && ms <= float64(event.MaxDuration.Milliseconds()) {
		return time.Duration(ms * float64(time.Millisecond))
	}
	return 0
}

// hookStatuses translates Cursor's failure_type and Copilot's resultType.
var hookStatuses = map[string]event.Status{
	"failure": event.Error, "timeout": event.TimedOut,
	"permission_denied": event.Denied, "denied": event.Denied, "rejected": event.Denied,
}

func (h Hook) statusOfFailure() event.Status {
	if string(h.Get("is_interrupt")) == "true" {
		return event.Cancelled
	}
	return cmp.Or(hookStatuses[h.Text("failure_type")], event.Error)
}

// statusOf says how a call went that the agent's hook reports as done.
func (a *Agent) statusOf(tool, output string) event.Status {
	var response gjson.Result
	if strings.HasPrefix(output, "{") {
		response = gjson.Parse(output)
	}
	switch {
	case response.Get("interrupted").Type == gjson.True:
		return event.Cancelled
	case response.Get("isError").Type == gjson.True:
		return event.Error
	case a.hookStatus != nil:
		if status := a.hookStatus(tool, response); status != event.OK {
			return status
		}
	}
	return unlessItSaysFailed(output)
}

// unlessItSaysFailed returns the status of a call that its agent takes for a success.
// Many tools have no other way to fail than by their result.
func unlessItSaysFailed(result string) event.Status {
	if dialect.SaysFailed(result) ||
		strings.Contains(result, `"text"`) && dialect.SaysFailed(chat.ReadResult(result).Text) {
		return event.Error
	}
	return event.OK
}

// shellStatus goes by the exit code if the tool is a shell. Without one, that a
// command ran proves nothing.
func shellStatus(tool string, response gjson.Result) event.Status {
	exit := first(response, "exit_code", "exitCode")
	switch {
	case tool != "Bash" && tool != "Shell":
	case exit.Type != gjson.Number:
		return ""
	case exit.Int() != 0:
		return event.Error
	}
	return event.OK
}

// readHook reads an event that an agent handed to a hook.
func readHook(r *record) (*Agent, facts) {
	h := Hook{rawjson.Members([]byte(r.Content().Metadata))}
	agent, d := agentNamed(r.Harness), event.Draft{Event: *r.Event, Content: *r.Content()}
	if agent == nil { // store formats 1 and 2 have only a guess at it, in the agent's id
		agent = cmp.Or(h.marked(), agentNamed(r.Agent), agentNamed(ClaudeCode))
		d.Harness = agent.ID
		if agentNamed(d.Agent) != nil {
			d.Agent = agent.ID
		}
	}
	hookName := strings.ToLower(h.Name())
	switch {
	case d.Kind == event.Note: // it may be one that was not known when it was sealed
		LabelHook(&d)
	case hookName == "posttooluse" || hookName == "aftertool" || hookName == "aftermcpexecution":
		d.Status = agent.statusOf(d.Tool, d.Content.Output)
	}
	r = dialect.Decode(&d.Event, &d.Content, r.Pool())
	f := newFacts(r.Read())
	f.Session, f.Rank, f.Timed = r.TraceID, rankHook, false

	name := strings.ToLower(f.Name)
	switch {
	case f.Kind == event.Prompt && f.ParentID != "":
		f.Kind, f.Name, f.Plumbing = event.Note, h.Name(), true
	case f.Kind == event.Prompt:
		f.CallID = r.Get("prompt_id", "turn_id")
	case name == "subagentstart" && f.ParentID != "": // sealed as a note, since one that is resumed starts again
		f.prompted("", "")
		f.Name = cmp.Or(r.Get("agent_type", "subagent_type", "agentType"), f.Name)
	case f.ParentID == "" && (name == "stop" || name == "afteragent" || name == "afteragentresponse"):
		f.Answer = f.Text
	}
	if agent.readHook != nil {
		agent.readHook(r, f)
	}
	f.tell(rankReported, dialect.Facts{User: r.Get("user_email")})
	f.locate(r, cmp.Or(r.Content().Dir, h.Dir()))
	return agent, f
}

// IsOwnTool reports whether tool is one of the recorder's own, whose calls are
// in the store already or only read it.
func IsOwnTool(tool string) bool {
	rest, isMCP := strings.CutPrefix(tool, "mcp__")
	server, name, _ := strings.Cut(rest, "__")
	server = strings.ToLower(server)
	ours := strings.Contains(server, "traceforge") ||
		strings.Contains(server, "trace-forge") || strings.Contains(server, "trace_forge")
	return isMCP && ours && (strings.Contains(name, "trace") || name == "get_event" || name == "health_check")
}
