package dialect

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect/coding"
)

// hooks is the convention of the events that coding agents hand to a hook. Most of
// what they mean is in the labels that [coding.LabelHook] has sealed.
var hooks = convention{
	owns:   func(r *record) bool { return r.Channel == event.Hook && r.content.Metadata != "" },
	finish: readHook,
}

func readHook(r *record, f *Facts) {
	sender := coding.Hook{Object: rawjson.Members([]byte(r.content.Metadata))}.Agent()
	if f.Agent == coding.ClaudeCode { // as older versions called every agent that they did not know
		f.Agent = sender
	}
	if f.Kind == event.Note { // and they sealed its events as notes
		d := event.Draft{Event: f.Event, Content: *r.content}
		coding.LabelHook(&d)
		*f = Facts{Event: d.Event, Name: d.Content.Name, Witness: f.Witness}
		readSealed(&record{Event: &d.Event, content: &d.Content}, f)
	}
	f.Session, f.Rank, f.Timed, f.Coding = r.TraceID, rankHook, false, new(Coding)

	switch name := strings.ToLower(f.Name); {
	case f.Kind == event.Prompt && (f.ParentID != "" || isClaudeNotice(f.Text)):
		f.Kind, f.Name, f.Plumbing = event.Note, r.get("hook_event_name"), true
	case f.Kind == event.Prompt:
		f.CallID = r.get("prompt_id", "turn_id")
		f.Text, _, _ = strings.Cut(f.Text, geminiAttachments)
	case f.Kind == event.ToolCall && sender == coding.Codex:
		f.Rank = rankHearsay // it renames the shell's tool, and leaves out arguments
	case f.Kind == event.ToolCall && sender == coding.GeminiCLI:
		f.Coding = geminiToolReport(f.Input)
	case name == "subagentstart" && f.ParentID != "": // sealed as a note, since one that is resumed starts again
		f.prompted("", "")
		f.Name = cmp.Or(r.get("agent_type", "subagent_type"), f.Name)
	case name == "posttoolbatch":
		readBatch(gjson.Parse(r.get("tool_calls")), f)
	case name == "aftermodel":
		readGeminiChunk(gjson.Parse(r.get("llm_request")), gjson.Parse(r.get("llm_response")), f)
	case f.ParentID == "" && (name == "stop" || name == "afteragent" || name == "afteragentresponse"):
		f.Answer = f.Text
	}
	f.tell(Facts{User: r.get("user_email"), Rank: rankReported})
	f.place(r, cmp.Or(r.content.Dir, gjson.Get(r.get("workspace_roots"), "0").Str))
}

// readBatch reads Claude Code's list of the calls of one reply, which alone among
// its hooks has those that were invalid or refused. It does not say how they ended.
func readBatch(calls gjson.Result, f *Facts) {
	for call := range calls.Values() {
		id, tool := call.Get("tool_use_id").Str, call.Get("tool_name").Str
		if id == "" || coding.IsOwnTool(tool) {
			continue
		}
		output := chat.ReadResult(textOf(call.Get("tool_response"))).Text
		step := f.another()
		step.asked(id, tool, call.Get("tool_input").Raw)
		step.ended(id, coding.ClaudeStatus(output, ""), output)
		step.Rank, step.Error, step.Coding.role = rankHearsay, "", guess
	}
}
