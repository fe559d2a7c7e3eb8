package dialect

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect/coding"
)

// readCodexLine reads a line of one of the files that Codex calls rollouts.
func readCodexLine(r *record, f *Facts) {
	payload := gjson.Parse(r.get("payload"))
	thread := strings.Clone(cmp.Or(r.ParentID, r.TraceID))
	f.Name = cmp.Or(payload.Get("type").Str, f.Name)
	switch f.Name {
	case "session_meta":
		if id, session := coding.CodexThread(payload); id != thread {
			f.Coding.role = codexCopy // and so is what follows, from the thread that this one was forked from
		} else if f.Branch = payload.Get("git.branch").Str; session != r.TraceID {
			f.Session, f.Joins = session, session
		}
	case "task_started", "turn_context":
		f.Coding.turn, f.Coding.model = strings.Clone(payload.Get("turn_id").Str), strings.Clone(payload.Get("model").Str)
	case "task_complete", "error":
		if failure := cmp.Or(payload.Get("error.message").Str, payload.Get("message").Str); failure != "" {
			f.failed(failure)
		} else if r.ParentID == "" {
			f.Answer = payload.Get("last_agent_message").Str
		}

	case "token_usage_record":
		f.answered(payload.Get("model").Str, chat.Usage(payload.Get("usage").Raw))
		f.ResponseID = payload.Get("response_id").Str
		f.CallID, f.Tier = f.ResponseID, payload.Get("service_tier").Str
	case "token_count": // all that older versions have
		if usage := chat.Usage(payload.Get("info.last_token_usage").Raw); usage.Input > 0 {
			f.answered("", usage)
			f.Coding.role, f.Coding.total = codexTotal, chat.Usage(payload.Get("info.total_token_usage").Raw)
		}
	case "item_completed":
		readCodexItem(payload.Get("item"), f)
	default:
		if r.get("type") == "response_item" {
			readCodexMessage(r, payload, f)
		}
	}
	f.Coding.thread = thread
	for _, more := range f.More {
		more.Coding.thread = thread
	}
}

// readCodexMessage reads one item of the conversation, as the Responses API has it.
func readCodexMessage(r *record, item gjson.Result, f *Facts) {
	piece := func(part chat.Part) {
		f.answered("", event.Usage{})
		f.Reply, f.Coding.role = replyOf(part), replyPiece
	}
	id := cmp.Or(item.Get("call_id").Str, item.Get("id").Str)
	switch kind, role := f.Name, item.Get("role").Str; {
	case role == "user":
		readCodexUser(item, f)
	case role == "assistant":
		piece(chat.Part{Kind: chat.Text, Text: prose(item.Get("content"))})
	case kind == "reasoning":
		piece(chat.Part{Kind: chat.Reasoning, Text: prose(item.Get("summary"))})
	case strings.HasSuffix(kind, "_output"):
		output := prose(item.Get("output"))
		f.ended(id, coding.CodexStatus(output), output)
	case strings.HasSuffix(kind, "_call"):
		tool := codexTool(item.Get("namespace").Str, cmp.Or(item.Get("name").Str, strings.TrimSuffix(kind, "_call")))
		arguments := cmp.Or(textOf(item.Get("arguments")), textOf(item.Get("input")), textOf(item.Get("action")))
		if r.pool != nil { // or else only the labels are wanted, which are the tool call's
			piece(chat.Part{Kind: chat.ToolCall, CallID: id, Tool: tool, Text: arguments})
		}
		call := f.next()
		if call.asked(id, tool, arguments); !item.Get("call_id").Exists() && item.Get("status").Str == "completed" {
			call.Phase, call.Status = "", event.OK // the provider ran it
		}
	}
}

// readCodexUser tells what the user typed from the context that is sent in their name.
func readCodexUser(item gjson.Result, f *Facts) {
	about := item.Get("internal_chat_message_metadata_passthrough")
	kinds := about.Get("content_item_kinds")
	typed := slices.DeleteFunc(texts(item.Get("content")), func(text string) bool {
		tag, _, _ := strings.Cut(strings.TrimPrefix(text, "<"), ">")
		wrapped := strings.HasPrefix(text, "<") && strings.HasSuffix(strings.TrimSpace(text), "</"+tag+">")
		return hasAnyPrefix(text, "<image", "</image>") || !kinds.Exists() && (wrapped || strings.HasPrefix(text, "# AGENTS.md instructions"))
	})
	if len(typed) > 0 && (!kinds.Exists() || strings.Contains(kinds.Raw, `"user.`)) {
		f.prompted(about.Get("turn_id").Str, strings.Join(typed, "\n"))
	}
}

var codexItemStatuses = map[string]event.Status{"completed": event.OK, "failed": event.Error, "declined": event.Denied}

// readCodexItem reads the end of a tool's work. That may come after the model was
// answered, and is all there is of a call that the model made from a script.
func readCodexItem(item gjson.Result, f *Facts) {
	status := codexItemStatuses[item.Get("status").Str]
	if status == "" || item.Get("source").Str == "user_shell" {
		return
	}
	id := item.Get("id").Str
	switch item.Get("type").Str {
	case "CommandExecution":
		f.asked(id, "exec_command", item.Get("command").Raw)
	case "FileChange":
		f.asked(id, "apply_patch", "")
	case "McpToolCall":
		f.asked(id, codexTool("mcp__"+item.Get("server").Str, item.Get("tool").Str), item.Get("arguments").Raw)
	default:
		return
	}
	f.ended(id, status, cmp.Or(item.Get("aggregated_output").Str, item.Get("stdout").Str))
	f.Rank, f.Witness = rankTelemetry, "transcript item"
}

// codexThread is what the lines so far say of one thread.
type codexThread struct {
	model string
	// forked is when a copy of another thread began, if that is not over.
	forked time.Time
	// total is the last running total, and recorded says that the call which the
	// next one counts has had a line of its own.
	total    event.Usage
	recorded bool
	// call is the id of this turn's last model call, and pieces await the next.
	call   string
	pieces []*Unsettled
}

// copyTime is how long Codex takes at most to copy a thread into a fork.
const copyTime = 2 * time.Second

func settleCodex(all []Unsettled) {
	threads := map[string]*codexThread{}
	type span struct{ trace, id string }
	models := map[span]string{}
	for i := range all {
		u := &all[i]
		if u.SpanID != "" { // a call's span names no model, but one around it does
			models[span{u.TraceID, u.SpanID}] = cmp.Or(u.model, models[span{u.TraceID, u.ParentID}])
			if u.Kind == event.ModelCall {
				u.Model = cmp.Or(u.Model, models[span{u.TraceID, u.SpanID}])
			}
		}
		if u.Channel != event.Transcript || u.thread == "" {
			continue
		}
		if threads[u.thread] == nil {
			threads[u.thread] = new(codexThread)
		}
		threads[u.thread].read(u)
	}
	for _, t := range threads {
		t.endCall()
	}
}

func (t *codexThread) read(u *Unsettled) {
	t.model = cmp.Or(u.model, t.model)
	switch {
	case u.role == codexCopy:
		t.forked = u.Time
	case len(u.turn) == len(u.thread) && u.turn > u.thread, u.Time.Sub(t.forked) > copyTime: // ids begin with their time
		t.forked = time.Time{}
	}
	if u.role == codexTotal {
		if t.recorded || u.total == t.total {
			u.drop()
		}
		t.total, t.recorded = u.total, t.recorded && u.total == t.total
	}

	switch {
	case !t.forked.IsZero():
		u.drop()
	case u.role == replyPiece:
		t.pieces = append(t.pieces, u)
	case u.Kind == event.ModelCall:
		u.Model, u.CallID = cmp.Or(u.Model, t.model), cmp.Or(u.CallID, madeUpID(u))
		t.call, t.recorded = u.CallID, u.role == plain
		t.endCall()
	case u.Name == "turn_context":
		t.endCall()
		t.call = ""
	}
}

// endCall gives the pieces to the last call. If the turn has none, they are one
// whose usage never came.
func (t *codexThread) endCall() {
	for _, piece := range t.pieces {
		piece.CallID = cmp.Or(t.call, madeUpID(t.pieces[0]))
	}
	if t.call == "" && t.pieces != nil {
		t.pieces[0].Model = t.model
	}
	t.pieces = nil
}
