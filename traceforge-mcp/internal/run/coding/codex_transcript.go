package coding

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

var (
	codexParts = newParts("session_meta turn_context response_item token_usage_record",
		"world_state compacted inter_*", "")
	// Those events that are not listed only show the user what a response_item says.
	codexEvents = []string{"task_started", "token_count", "task_complete", "turn_aborted", "error"}
)

func codexPart(line gjson.Result) Part {
	kind, inner := line.Get("type").Str, line.Get("payload.type")
	switch {
	case kind == "event_msg" && inner.Str == "item_completed":
		return ownIf(line.Get("payload.item.type"), "CommandExecution", "FileChange", "McpToolCall")
	case kind == "event_msg":
		return ownIf(inner, codexEvents...)
	case kind == "response_item" && !isCodexItem(inner.Str):
		return Unknown
	default:
		return codexParts.of(kind)
	}
}

// isCodexItem reports whether kind is a known one of the Responses API's items.
func isCodexItem(kind string) bool {
	return strings.HasSuffix(kind, "_call") || strings.HasSuffix(kind, "_output") ||
		strings.Contains(kind, "compaction") ||
		kind == "message" || kind == "reasoning" || kind == "ghost_snapshot"
}

// copyTime is how long Codex takes at most to copy a thread into a fork.
const copyTime = 2 * time.Second

// endsCopy reports whether a line with the given turn id, if any, and written so long
// after the copy began, is the thread's own. Codex marks no end of a copy, but its ids
// are UUIDs of version 7, which sort by their time.
func endsCopy(thread, turn string, after time.Duration) bool {
	return len(turn) == len(thread) && turn > thread || after > copyTime
}

// codexFork leaves, of a copy, the lines that hold no conversation and that
// [codexThread] needs: where it begins, and the running totals.
func codexFork() func(gjson.Result) Verdict {
	var thread string
	var forked time.Time
	return func(line gjson.Result) Verdict {
		at, id := line.Get("timestamp").Time(), line.Get("payload.id").Str
		switch isMeta := line.Get("type").Str == "session_meta"; {
		case isMeta && thread == "":
			thread = id
			return Needed
		case isMeta && id != thread:
			forked = at
			return Needed
		case forked.IsZero() || endsCopy(thread, line.Get("payload.turn_id").Str, at.Sub(forked)):
			return Fresh
		case line.Get("payload.type").Str == "token_count":
			return Needed
		}
		return Copied
	}
}

// readCodexLine reads a line of one of the files that Codex calls rollouts.
func readCodexLine(r *record, f facts) {
	payload := gjson.Parse(r.Get("payload"))
	thread := strings.Clone(cmp.Or(r.ParentID, r.TraceID))
	f.Name = cmp.Or(payload.Get("type").Str, f.Name)
	switch f.Name {
	case "session_meta":
		id, session := codexIDs(payload)
		if id != thread {
			f.role = codexCopy // and so is what follows, from the thread that this one was forked from
			break
		}
		f.Branch = payload.Get("git.branch").Str
		f.tell(rankRemote, dialect.Facts{Project: ProjectAt(payload.Get("git.repository_url").Str)})
		if session != r.TraceID {
			f.Session, f.Joins = session, session
		}
	case "task_started", "turn_context":
		f.turn, f.model = strings.Clone(payload.Get("turn_id").Str), strings.Clone(payload.Get("model").Str)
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
			f.role, f.total = codexTotal, chat.Usage(payload.Get("info.total_token_usage").Raw)
		}
	case "item_completed":
		readCodexItem(payload.Get("item"), f)
	default:
		switch kind := r.Get("type"); {
		case kind == "response_item" && isCodexItem(f.Name):
			readCodexMessage(r, payload, f)
		case kind == "response_item" || kind != "event_msg" && codexParts.of(kind) == Unknown:
			readCodexMessage(r, payload, f)
			f.unread(r, "payload")
		}
	}
	f.thread = thread
	for _, more := range f.More {
		if c, ok := more.Coding.(*clue); ok {
			c.thread = thread
		}
	}
}

// readCodexMessage reads one item of the conversation, as the Responses API has it.
func readCodexMessage(r *record, item gjson.Result, f facts) {
	piece := func(part chat.Part) {
		f.answered("", event.Usage{})
		f.Reply, f.role = replyOf(part), replyPiece
	}
	id := cmp.Or(item.Get("call_id").Str, item.Get("id").Str)
	kind, role := f.Name, strings.ToLower(strings.TrimSpace(item.Get("role").Str))
	switch {
	case role == "user":
		readCodexUser(item, f)
	case role == "assistant":
		piece(chat.Part{Kind: chat.Text, Text: prose(item.Get("content"))})
	case kind == "reasoning":
		piece(chat.Part{Kind: chat.Reasoning, Text: prose(item.Get("summary"))})
	case strings.HasSuffix(kind, "_output"):
		output := prose(item.Get("output"))
		f.ended(id, codexStatus(output), output)
	case strings.HasSuffix(kind, "_call"):
		tool := codexTool(item.Get("namespace").Str, cmp.Or(item.Get("name").Str, strings.TrimSuffix(kind, "_call")))
		arguments := cmp.Or(textOf(item.Get("arguments")), textOf(item.Get("input")), textOf(item.Get("action")))
		if r.Pool() != nil { // or else only the labels are wanted, which are the tool call's
			piece(chat.Part{Kind: chat.ToolCall, CallID: id, Tool: tool, Text: arguments})
			f.total = chat.Searches(item)
		}
		call := f.next()
		call.asked(id, tool, arguments)
		if !item.Get("call_id").Exists() && item.Get("status").Str == "completed" {
			call.Phase, call.Status = "", event.OK // the provider ran it
		}
	}
}

// readCodexUser tells what the user typed from the context that is sent in their name.
func readCodexUser(item gjson.Result, f facts) {
	about := item.Get("internal_chat_message_metadata_passthrough")
	kinds := about.Get("content_item_kinds")
	typed := slices.DeleteFunc(texts(item.Get("content")), func(text string) bool {
		tag, _, _ := strings.Cut(strings.TrimPrefix(text, "<"), ">")
		wrapped := strings.HasPrefix(text, "<") && strings.HasSuffix(strings.TrimSpace(text), "</"+tag+">")
		return hasAnyPrefix(text, "<image", "</image>") ||
			!kinds.Exists() && (wrapped || strings.HasPrefix(text, "# AGENTS.md instructions"))
	})
	if len(typed) > 0 && (!kinds.Exists() || strings.Contains(kinds.Raw, `"user.`)) {
		f.prompted(about.Get("turn_id").Str, strings.Join(typed, "\n"))
	}
}

var codexItemStatuses = map[string]event.Status{"completed": event.OK, "failed": event.Error, "declined": event.Denied}

// readCodexItem reads the end of a tool's work. That may come after the model was
// answered, and is all there is of a call that the model made from a script.
func readCodexItem(item gjson.Result, f facts) {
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
	f.Rank, f.Reporter = rankTelemetry, "transcript item"
}
