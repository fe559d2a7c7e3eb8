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

var codex = Agent{
	ID: Codex,
	sentHook: func(h Hook) bool {
		return h.Get("turn_id") != nil || h.transcriptIs("rollout-*") || h.transcriptIn(".codex/sessions")
	},
	hookStatus: shellStatus, // it has no event for a failure
	readHook: func(_ *record, f facts) {
		if f.Kind == event.ToolCall {
			f.Rank = rankHearsay // it renames the shell's tool, and leaves out arguments
		}
	},
	Transcript: &Format{
		Opens: func(first gjson.Result) bool { return first.Get("type").Str == "session_meta" },
		Origin: func(first gjson.Result, _ string, _ func(string) string) Origin {
			thread, session := codexIDs(first.Get("payload"))
			o := Origin{Session: session, Dir: first.Get("payload.cwd").Str}
			if session != thread {
				o.Subagent = thread
			}
			return o
		},
		Part: codexPart,
		Fork: codexFork,
		IsLink: func(line gjson.Result, o Origin) bool {
			return line.Get("type").Str == "session_meta" && line.Get("payload.id").Str == o.Subagent
		},
		wrote: func(r *record) bool { return r.Get("payload") != "" },
		read:  readCodexLine,
	},
	sentTelemetry: isCodexTelemetry,
	readTelemetry: readCodexTelemetry,
	settle:        settleCodex,
}

var (
	codexParts = newParts("session_meta turn_context response_item token_usage_record", "world_state compacted inter_*", "")
	// Those events that are not listed only show the user what a response_item says.
	codexEvents = []string{"task_started", "token_count", "task_complete", "turn_aborted", "error"}
)

func codexPart(line gjson.Result) Part {
	switch kind, inner := line.Get("type").Str, line.Get("payload.type"); {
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
	return strings.HasSuffix(kind, "_call") || strings.HasSuffix(kind, "_output") || strings.Contains(kind, "compaction") ||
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
	switch kind, role := f.Name, strings.ToLower(strings.TrimSpace(item.Get("role").Str)); {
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
		if call.asked(id, tool, arguments); !item.Get("call_id").Exists() && item.Get("status").Str == "completed" {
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
		return hasAnyPrefix(text, "<image", "</image>") || !kinds.Exists() && (wrapped || strings.HasPrefix(text, "# AGENTS.md instructions"))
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

// codexThread is what the lines so far say of one thread.
type codexThread struct {
	model string
	// named and totalled are the last lines to give the model and the total.
	named, totalled *Report
	// forked is when a copy of another thread began, if that is not over.
	forked time.Time
	// total is the last running total, and recorded says that the call which the
	// next one counts has had a line of its own.
	total    event.Usage
	recorded bool
	// call is the id of this turn's last model call, and pieces await the next.
	call   string
	pieces []*Report
	usage  *Report // the line with the usage of that call
}

func settleCodex(all []Report) {
	threads := map[string]*codexThread{}
	type span struct{ trace, id string }
	models := map[span]string{}
	for i := range all {
		u := &all[i]
		if u.SpanID != "" { // a call's span names no model, but one around it does
			models[span{u.TraceID, u.SpanID}] = cmp.Or(u.model, models[span{u.TraceID, u.ParentID}])
			if u.Kind == event.ModelCall {
				u.ModelName = cmp.Or(u.ModelName, models[span{u.TraceID, u.SpanID}])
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
		for _, u := range []*Report{t.named, t.totalled} {
			if u != nil {
				u.Keep = true
			}
		}
	}
}

func (t *codexThread) read(u *Report) {
	if u.model != "" {
		t.model, t.named = u.model, u
	}
	switch {
	case u.role == codexCopy:
		t.forked = u.Time
	case endsCopy(u.thread, u.turn, u.Time.Sub(t.forked)):
		t.forked = time.Time{}
	}
	if u.role == codexTotal {
		if t.recorded || u.total == t.total {
			u.drop()
		}
		t.total, t.totalled, t.recorded = u.total, u, t.recorded && u.total == t.total
	}

	switch {
	case !t.forked.IsZero():
		u.drop()
	case u.role == replyPiece:
		t.pieces = append(t.pieces, u)
	case u.Kind == event.ModelCall:
		u.ModelName, u.CallID = cmp.Or(u.ModelName, t.model), cmp.Or(u.CallID, madeUpID(u))
		t.call, t.usage, t.recorded = u.CallID, u, u.role == plain
		t.endCall()
	case u.Name == "turn_context":
		t.endCall()
		t.call, t.usage = "", nil
	}
}

// endCall gives the pieces to the last call. If the turn has none, they are one
// whose usage never came.
func (t *codexThread) endCall() {
	for _, piece := range t.pieces {
		if t.usage != nil {
			t.usage.Usage = t.usage.Usage.Plus(piece.total)
		}
		piece.CallID = cmp.Or(t.call, madeUpID(t.pieces[0]))
	}
	if t.call == "" && t.pieces != nil {
		t.pieces[0].ModelName = t.model
	}
	t.pieces = nil
}

// isCodexTelemetry tells Codex's log records, which tell of all calls, and its
// spans. Those are of the program's own functions, and few of them are calls.
func isCodexTelemetry(r *record) bool {
	service, language := r.Resource("service.name"), r.Resource("telemetry.sdk.language")
	return strings.HasPrefix(r.Scope(), "codex_otel") || strings.HasPrefix(r.Get("target"), "codex_") ||
		r.Form() == dialect.Log && strings.HasPrefix(r.Name(), "codex.") ||
		strings.HasPrefix(service, "codex") && service == r.Scope() && cmp.Or(language, "rust") == "rust"
}

func readCodexTelemetry(r *record) facts {
	f := newFacts(r.ReadAs(dialect.Known{Usage: []string{"codex.usage.", "codex.turn.token_usage."}}))
	thread := r.Get("conversation.id")
	if id := r.Get("thread.id"); thread == "" && strings.Contains(id, "-") { // or else it is the system's number for a thread
		thread = id
	}
	if r.TraceID == "" { // a log record that is about to be sealed, and names its thread in no usual way
		f.TraceID = r.Get("thread_id")
	}
	f.inSession(r, Codex, thread)
	f.model = strings.Clone(r.Get("model"))
	id, tool := r.Get("call_id"), codexTool(r.Get("tool_namespace"), r.Get("tool_name"))

	switch name := r.Name(); {
	case name == "session_task.turn":
		f.ModelName, f.Summary = r.Get("model"), true
	case r.Form() == dialect.Span && f.Usage.Total() > 0:
		f.answered("", f.Usage)
	case r.Form() == dialect.Span && id != "" && name == r.Get("tool_name"):
		f.asked(id, tool, "")
		if f.Phase, f.Status = r.Phase, ""; r.Get("aborted") == "true" {
			f.Status = event.Cancelled
		}

	case name == "codex.user_prompt":
		if f.prompted("", r.Get("prompt")); f.Text == "[REDACTED]" {
			f.Text, f.vagueness = "", 1
		}
		f.thread = strings.Clone(thread)
	case r.Form() == dialect.Log && r.Get("input_token_count") != "":
		f.answered(r.Get("model"), countTokens(r.Get, false,
			"input_token_count", "input", "output_token_count", "output", "cached_token_count", "cache_read",
			"cache_write_token_count", "cache_write", "reasoning_token_count", "reasoning"))
	case name == "codex.tool_decision" && id != "":
		f.asked(id, tool, "")
		if refusal := map[string]event.Status{"denied": event.Denied, "abort": event.Cancelled}[r.Get("decision")]; refusal != "" {
			f.ended(id, refusal, "")
		}
	case name == "codex.tool_result":
		readCodexResult(r, f, id, tool)
	}
	return f
}

func readCodexResult(r *record, f facts, id, tool string) {
	output := r.Get("output")
	status := codexStatus(output)
	if status == event.OK && r.Get("success") == "false" {
		status = event.Error
	}
	f.asked(id, tool, r.Get("arguments"))
	f.ended(id, status, output)
	f.took(r.Get("duration_ms"))

	// A sub-agent's records name only its own thread, and so lie in a trace of that
	// name. This record goes there too, to join that trace to the session.
	if child := gjson.Get(output, "agent_id").Str; tool == "spawn_agent" && child != "" && len(child) <= event.MaxName {
		f.TraceID = child
	}
}

// codexTool returns the name of a tool as Codex's hooks have it.
func codexTool(namespace, name string) string {
	if strings.HasPrefix(namespace, "mcp__") && !strings.HasPrefix(name, "mcp__") {
		return strings.TrimSuffix(namespace, "__") + "__" + name
	}
	return name
}

// codexHeader is the lines that Codex puts before a command's own output.
const codexHeader = `(?:(?:Chunk ID|Wall time).*\n)*`

var codexWordings = []wording{
	says(event.Cancelled, codexHeader+`aborted(?: by user|$)`),
	says(event.Denied,
		`(?:Script failed\n(?s:.*)Script error:\n)?\w+ failed.*\bRejected\(`, `(?:exec command|patch) rejected`, "`.*` rejected: ",
		`(?:Command|Tool call) blocked by \w+ hook`, `approval policy is `, `user (?:rejected|cancelled) MCP tool call`),
	says(event.Error,
		codexHeader+`(?:Process exited with code|Exit code:) -?[1-9]`, `Script failed\n`, `\w+ (?:verification )?failed(?: for .*)?: `,
		`unsupported (?:custom tool )?call: `, `failed to parse function arguments`, `tool call error: `, `execution error: `),
}

// codexStatus says how a call ended, from the text that Codex gave the model.
func codexStatus(output string) event.Status {
	if strings.HasPrefix(output, `{"output":`) && gjson.Get(output, "metadata.exit_code").Int() != 0 {
		return event.Error
	}
	if hasAnyPrefix(output, "Chunk ID", "Wall time", "Exit code", `{"output":`) { // a command, whose exit code decides
		return statusIn(output, codexWordings, event.OK)
	}
	return statusIn(output, codexWordings, unlessItSaysFailed(output))
}

// codexIDs returns the ids in the session_meta that opens a file of Codex. They
// are the same unless the file is a sub-agent's.
func codexIDs(meta gjson.Result) (thread, session string) {
	return meta.Get("id").Str, first(meta, "session_id", "source.subagent.thread_spawn.parent_thread_id", "id").Str
}
