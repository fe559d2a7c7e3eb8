package coding

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

var claudeCode = Agent{
	ID: ClaudeCode,
	sentHook: func(h Hook) bool {
		const uuid = "????????-????-????-????-????????????"
		return h.Get("prompt_id") != nil || h.transcriptIs(uuid+".jsonl")
	},
	readHook: readClaudeHook,
	Transcript: &Format{
		Opens: func(first gjson.Result) bool {
			has := func(name string) bool { return first.Get(name).Exists() }
			return has("parentUuid") || has("type") && !has("traceId") && (has("sessionId") || has("leafUuid") || has("snapshot"))
		},
		Part: claudePart,
		Subagents: func(path string, _ Origin) string {
			return filepath.Join(strings.TrimSuffix(path, filepath.Ext(path)), "subagents")
		},
		read: readClaudeLine,
	},
	sentTelemetry: isClaudeTelemetry,
	readTelemetry: readClaudeTelemetry,
	settle:        settleClaudeCode,
}

func readClaudeHook(r *record, f facts) {
	switch {
	case f.Kind == event.Prompt && isClaudeNotice(f.Text):
		f.Kind, f.Name, f.CallID, f.Plumbing = event.Note, r.Get("hook_event_name"), "", true
	case strings.EqualFold(f.Name, "PostToolBatch"):
		readBatch(gjson.Parse(r.Get("tool_calls")), f)
	}
}

func claudePart(line gjson.Result) Part {
	kind := line.Get("type")
	if kind.Str == "last-prompt" || kind.Str == "api-request-blob" || strings.HasSuffix(kind.Str, "-title") {
		return Repeat
	}
	if kind.Str == "attachment" { // one kind is a prompt that was typed during a turn
		return ownIf(line.Get("attachment.type"), "queued_command")
	}
	return ownIf(kind, "user", "assistant", "system", "cost-state")
}

// readClaudeLine reads a line of Claude Code's transcript.
func readClaudeLine(r *record, f facts) {
	if branch := r.Get("gitBranch"); branch != "HEAD" {
		f.Branch = branch
	}
	// A fork begins with a copy of the conversation that it was made from.
	if origin := r.Get("requestSessionId"); origin != "" && origin != r.Get("sessionId") || r.Get("forkedFrom") != "" {
		f.role = claudeCopy
		return
	}
	message := gjson.Parse(r.Get("message"))
	switch r.Get("type") {
	case "assistant":
		readClaudeReply(r, f, message)
	case "user":
		readClaudeUser(r, f, message.Get("content"))
	case "attachment":
		if typed := gjson.Parse(r.Get("attachment")); typed.Get("commandMode").Str == "prompt" {
			f.prompted("", prose(typed.Get("prompt")))
		}
	case "system":
		f.Name, f.Text = cmp.Or(r.Get("subtype"), f.Name), r.Get("content")
	case "cost-state":
		for model, usage := range gjson.Parse(r.Get("modelUsage")).All() {
			name, _, _ := strings.Cut(model.Str, "[") // a context size, as in [1m]
			total := f.another()
			total.Name = f.Name
			total.role, total.total = claudeTotal, chat.Usage(usage.Raw)
			total.model, total.turn = strings.Clone(name), strings.Clone(r.Get("startTime"))
		}
	}
}

// readClaudeReply reads one block of a reply. Each has a line, with all of the usage.
func readClaudeReply(r *record, f facts, message gjson.Result) {
	model, content, usage := message.Get("model").Str, message.Get("content"), message.Get("usage")
	if model == "<synthetic>" { // Claude Code wrote it itself
		if f.Text = prose(content); r.Get("isApiErrorMessage") == "true" {
			f.failed(f.Text)
			if id := r.Get("requestId"); id != "" {
				f.Kind, f.Text, f.RequestID = event.ModelCall, "", id
			}
		}
		return
	}
	f.answered(model, chat.Usage(usage.Raw))
	f.ResponseID, f.RequestID, f.Tier = message.Get("id").Str, r.Get("requestId"), usage.Get("service_tier").Str
	if f.call = strings.Clone(f.ResponseID); r.Pool() == nil {
		return
	}
	f.Reply = r.Pool().Message(textOf(content), chat.Assistant)
	for block := range content.Values() {
		if block.Get("type").Str == "tool_use" {
			f.another().asked(block.Get("id").Str, block.Get("name").Str, block.Get("input").Raw)
		}
	}
}

func readClaudeUser(r *record, f facts, content gjson.Result) {
	for _, block := range content.Array() {
		if block.IsObject() && block.Get("type").Str == "tool_result" {
			failed, output := block.Get("is_error").Bool(), ""
			if failed || r.Pool() != nil { // or else only the labels are wanted
				output = prose(block.Get("content"))
			}
			f.next().ended(block.Get("tool_use_id").Str, claudeResultStatus(r, failed, output), output)
		}
	}
	if f.Kind == event.ToolCall {
		return
	}
	text := strings.Join(slices.DeleteFunc(texts(content), isClaudeNotice), "\n")
	if strings.HasPrefix(text, "<command-message>") { // a skill, as in "/review 12"
		text = strings.TrimSpace(tagged(text, "command-name") + " " + tagged(text, "command-args"))
	}
	harness := r.Get("isMeta") == "true" || r.Get("isCompactSummary") == "true" || r.Get("isSidechain") == "true" && f.ParentID == ""
	if text == "" || harness {
		f.Text = prose(content)
		return
	}
	// A fork gives its own id to the prompts that it copies. They are not its task.
	if f.prompted(r.Get("promptId"), text); f.Kind == event.Prompt {
		f.Plumbing = cmp.Or(r.Get("turnPromptId"), f.CallID) != f.CallID
	}
}

func claudeResultStatus(r *record, isError bool, output string) event.Status {
	decision := gjson.Parse(r.Get("permissionDecision"))
	switch {
	case !isError:
		return event.OK
	case r.Get("toolCallEnded") == "stopped_during_run", decision.Get("source").Str == "user_abort":
		return event.Cancelled
	case decision.Get("decision").Str == "reject":
		return event.Denied
	case r.Get("toolDenialKind") != "":
		if claudeStatus(output, "") == event.Cancelled {
			return event.Cancelled
		}
		return event.Denied
	}
	return claudeStatus(output, event.Error)
}

// isClaudeNotice reports whether a text in the user's name is Claude Code's own, or
// a command that no model is asked.
func isClaudeNotice(text string) bool {
	return hasAnyPrefix(text, "<task-notification>", "<system-reminder>", "<ide_", "<command-name>", "<local-command-", "<bash-",
		"[Request interrupted by user")
}

func tagged(text, tag string) string {
	_, text, _ = strings.Cut(text, "<"+tag+">")
	text, _, _ = strings.Cut(text, "</"+tag+">")
	return text
}

func settleClaudeCode(all []Report) {
	// Only the replies in a fork's copy are marked. All that is older is a copy too.
	var forked time.Time
	for _, u := range slices.Backward(all) {
		if u.role == claudeCopy {
			forked, u.Keep = u.Time, true
			break
		}
	}
	for i := 0; i < len(all) && !all[i].Time.After(forked); i++ {
		if all[i].Channel == event.Transcript {
			all[i].drop()
		}
	}

	opening := slices.IndexFunc(all, func(u Report) bool { return u.opens })
	measured := slices.ContainsFunc(all, func(u Report) bool { return u.Kind == event.ModelCall && u.Channel != event.Transcript })
	if opening >= 0 && forked.IsZero() && !measured {
		all[opening].Keep = true
		findSideCalls(all)
	}
}

// findSideCalls counts the calls that have no line, such as the one that compacts
// the conversation. They are what Claude Code's own totals have beyond the lines.
// A fork's totals include those of its origin, and telemetry has these calls itself.
func findSideCalls(all []Report) {
	type process struct{ start, model string }
	unseen, totals, calls := map[string]event.Usage{}, map[process]event.Usage{}, map[string]event.Usage{}
	var latest []*Report
	last := map[process]*Report{}
	// A sub-agent's line may be later than the totals that count it, so they wait
	// for the next prompt.
	account := func() {
		for _, usage := range unseen {
			if min(usage.Input, usage.Output, usage.CacheRead, usage.CacheWrite, usage.CacheWriteHour) < 0 {
				return // the totals do not cover the lines, or name the models otherwise
			}
		}
		for _, u := range slices.Backward(latest) {
			if usage := unseen[u.model]; usage.Total() > 0 {
				usage.Reasoning = max(usage.Reasoning, 0)
				u.Kind, u.ModelName, u.Status, u.Usage, u.Plumbing = event.ModelCall, u.model, event.OK, usage, false
				delete(unseen, u.model)
			}
		}
		latest = nil
	}
	for i := range all {
		switch u := &all[i]; {
		case u.role == claudeTotal:
			p := process{u.turn, u.model}
			unseen[u.model], totals[p], latest = unseen[u.model].Plus(u.total).Minus(totals[p]), u.total, append(latest, u)
			if earlier := last[p]; earlier != nil {
				earlier.Keep = false
			}
			last[p], u.Keep = u, true
		case u.Kind == event.Prompt && u.Channel == event.Transcript:
			u.Keep = u.Keep || slices.ContainsFunc(latest, func(total *Report) bool { return total.Keep })
			account()
		case u.Kind == event.ModelCall && u.Usage.Total() > 0:
			unseen[u.ModelName], calls[u.call] = unseen[u.ModelName].Plus(calls[u.call]).Minus(u.Usage), u.Usage
		}
	}
	account()
}

// isClaudeTelemetry tells Claude Code's spans and log records. Each tells of most
// calls, under the ids that its other channels use.
func isClaudeTelemetry(r *record) bool {
	return strings.HasPrefix(r.Scope(), "com.anthropic.claude_code") || strings.HasPrefix(r.Name(), "claude_code.")
}

var claudeSpans = map[string]event.Kind{"claude_code.tool": event.ToolCall, "claude_code.llm_request": event.ModelCall}

const claudeRedacted = "<REDACTED>"

func readClaudeTelemetry(r *record) facts {
	f := newFacts(r.ReadAs(dialect.Known{
		Kind: claudeSpans[r.Name()], Model: r.Get("model"), Tool: r.Get("tool_name"), CallID: r.Get("tool_use_id"),
		Error: r.Get("error"), Failed: r.Get("success") == "false",
	}))
	f.inSession(r, cmp.Or(f.Service, ClaudeCode), cmp.Or(r.Get("session.id"), r.Resource("session.id")))
	id := r.Get("tool_use_id")
	switch strings.TrimPrefix(r.Name(), "claude_code.") {
	case "interaction":
		if text := r.Get("user_prompt"); text != "" {
			prompt := f.another()
			prompt.ParentID = ""
			readClaudePrompt(prompt, "", text)
			prompt.vagueness = 2 // a command such as /clear has this span too
		}
	case "user_prompt":
		if r.Get("command_source") != "builtin" {
			readClaudePrompt(f, r.Get("prompt.id"), r.Get("prompt"))
		}

	case "llm_request", "api_request", "api_error":
		readClaudeCall(r, f)
	case "assistant_response":
		if text := r.Get("response"); text != claudeRedacted && r.Get("agent_id") == "" && r.Get("query_source") != "compact" {
			f.Answer = text
		}

	case "tool": // it never fails: the spans inside it say how the call ended
		if f.Status == event.OK {
			f.Status = ""
		}
		f.Output = cmp.Or(r.OfEvent("tool.output", "output", "content", "diff"), f.Output)
	case "tool.execution":
		addVerdict(r, f, f.Status)
		f.Status, f.Error = "", "" // they are the call's
	case "tool.blocked_on_user":
		if refusal := claudeRefusal(r); refusal != "" {
			addVerdict(r, f, refusal)
		}
	case "tool_decision":
		if refusal := claudeRefusal(r); refusal != "" {
			f.asked(id, r.Get("tool_name"), r.Get("tool_parameters"))
			f.ended(id, refusal, "")
		} else if id != "" {
			f.asked(id, r.Get("tool_name"), "")
		}
	case "tool_result":
		f.asked(id, r.Get("tool_name"), r.Get("tool_input"))
		f.ended(id, event.OK, "")
		if r.Get("success") == "false" {
			f.Status, f.Error = cmp.Or(claudeRefusal(r), event.Error), r.Get("error", "error_type")
		}
		f.took(r.Get("duration_ms"))
	}
	return f
}

func readClaudePrompt(f facts, id, text string) {
	switch {
	case text == claudeRedacted || text == "":
		f.prompted(id, "")
		f.vagueness = 1
	case !isClaudeNotice(text):
		f.prompted(id, text)
	}
}

func readClaudeCall(r *record, f facts) {
	status, given := f.Status, f.Usage
	f.answered(cmp.Or(f.ModelName, r.Get("model")), tally(r.Get, true,
		"input_tokens", "input", "output_tokens", "output", "cache_read_tokens", "cache_read",
		"cache_creation_tokens", "cache_write", "cache_creation_1h_tokens", "cache_write_1h"))
	if f.Usage.Total() == 0 {
		f.Usage = given
	}
	f.RequestID, f.Status = r.Get("request_id"), cmp.Or(status, event.OK)
	f.State(r.Get("cost_usd"))
	if r.Get("speed") == "fast" {
		f.Tier = "fast"
	}
	if strings.HasSuffix(r.Name(), "api_error") {
		f.failed(r.Get("error"))
	}
	if r.Form() == dialect.Log {
		f.took(r.Get("duration_ms"))
	}
}

// addVerdict gives a status to the tool call whose span lies around that of f.
func addVerdict(r *record, f facts, status event.Status) {
	verdict := f.another()
	verdict.ended(r.Get("tool_use_id"), status, "")
	verdict.Tool, verdict.Error, verdict.Adds = r.Get("tool_name"), f.Error, true
}

// claudeRefusal returns the status of a call that was not let run, or "".
func claudeRefusal(r *record) event.Status {
	switch {
	case r.Get("decision", "decision_type") != "reject":
		return ""
	case r.Get("source", "decision_source") == "user_abort":
		return event.Cancelled
	}
	return event.Denied
}

var claudeWordings = []wording{
	says(event.Cancelled, `\[Request interrupted`, `Interrupted by user`, `<tool_use_error>(?:Cancelled|Sibling tool call errored)`),
	says(event.Denied,
		`Permission to use `, `Permission (?:for this \w+(?: use)? )?(?:was |has been )?denied`, `Claude requested permissions? to `,
		`The user doesn't want to (?:proceed|take this action)`, `PreToolUse:\S+ hook `, `Hook \S+ denied`,
		`This (?:Bash )?command .*requires? approval`, `.{0,200} was blocked\. For security`,
		`<tool_use_error>.*denied by your permission settings`),
	says(event.Error, `<tool_use_error>`, `Exit code [1-9]`),
}

// claudeStatus says how a call ended, from the text that Claude Code gave the
// model. A tool could print any of these texts, so it is the weakest evidence.
func claudeStatus(text string, otherwise event.Status) event.Status {
	return statusIn(text, claudeWordings, otherwise)
}

// readBatch reads Claude Code's list of the calls of one reply, which alone among
// its hooks has those that were invalid or refused. It does not say how they ended.
func readBatch(calls gjson.Result, f facts) {
	for call := range calls.Values() {
		id, tool := call.Get("tool_use_id").Str, call.Get("tool_name").Str
		if id == "" || IsOwnTool(tool) {
			continue
		}
		output := chat.ReadResult(textOf(call.Get("tool_response"))).Text
		step := f.another()
		step.asked(id, tool, call.Get("tool_input").Raw)
		step.ended(id, claudeStatus(output, ""), output)
		step.Rank, step.Error, step.role = rankHearsay, "", guess
	}
}
