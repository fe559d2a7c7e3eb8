package coding

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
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
		return h.Get("prompt_id") != nil || h.transcriptIs(uuidPattern+".jsonl")
	},
	readHook: readClaudeHook,
	Transcript: &Format{
		Opens: func(first gjson.Result) bool {
			has := func(name string) bool { return first.Get(name).Exists() }
			return has("parentUuid") || has("type") && !has("traceId") && (has("sessionId") || has("leafUuid") || has("snapshot"))
		},
		Part: claudePart,
		Fork: claudeFork,
		BeginsTurn: func(line gjson.Result) bool {
			return strings.Contains(line.Raw, `"type":"user"`) && !strings.Contains(line.Raw, `"tool_result"`)
		},
		Subagents: func(path string, _ Origin) string {
			return filepath.Join(strings.TrimSuffix(path, filepath.Ext(path)), "subagents")
		},
		origin: claudeOrigin,
		read:   readClaudeLine,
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

var claudeParts = newParts("user assistant system cost-state",
	"attachment progress summary queue-operation file-* api-* agent-* mode permission-mode tag pr-link worktree-state "+
		"content-replacement attribution-snapshot speculation-accept atis-latch tools-used call-started marble-* bridge-*",
	"last-prompt api-request-blob custom-title ai-title")

func claudePart(line gjson.Result) Part {
	switch kind := line.Get("type").Str; {
	case strings.HasSuffix(kind, "-title"):
		return Repeat
	case kind == "attachment": // one kind is a prompt that was typed during a turn
		return ownIf(line.Get("attachment.type"), "queued_command")
	default:
		return claudeParts.of(kind)
	}
}

// isClaudeCopy tells a line that a fork has marked as one of the conversation that
// it was made from.
func isClaudeCopy(get func(...string) string) bool {
	origin := get("requestSessionId")
	return origin != "" && origin != get("sessionId") || get("forkedFrom") != ""
}

// claudeFork goes by the replies, since some forks mark only those.
func claudeFork() func(gjson.Result) Verdict {
	forked := false
	return func(line gjson.Result) Verdict {
		get := func(keys ...string) string { return textOf(line.Get(keys[0])) }
		switch {
		case isClaudeCopy(get), forked && line.Get("message.content.0.type").Str == "tool_result":
			forked = true
			return Copied
		case get("type") == "assistant" && get("message.model") != claudeSynthetic:
			return Fresh
		}
		return Undecided
	}
}

// claudeOrigin names a reply by the provider's ids, and any other line by its own id
// and its time. Behind a gateway there is no id of the request, and that of the message
// may come again. The name begins with what keeps a session's lines together in the index.
func claudeOrigin(r *record, f facts) string {
	const digits = 12
	switch id := r.Get("uuid"); {
	case f.Kind == event.ModelCall && f.RequestID != "" && len(f.RequestID) < event.MaxName/2:
		sum := sha256.Sum256([]byte(f.ResponseID))
		return f.RequestID + "/" + hex.EncodeToString(sum[:digits/4])
	case id != "" && !r.Time.IsZero():
		sum := sha256.Sum256([]byte(id + r.Get("message")))
		return fmt.Sprintf("%012x%x", r.Time.UnixMilli(), sum[:digits/2])
	}
	return ""
}

// claudeSynthetic is the model of a reply that Claude Code wrote itself.
const claudeSynthetic = "<synthetic>"

// readClaudeLine reads a line of Claude Code's transcript.
func readClaudeLine(r *record, f facts) {
	if branch := r.Get("gitBranch"); branch != "HEAD" {
		f.Branch = branch
	}
	if isClaudeCopy(r.Get) {
		f.role = claudeCopy
		return
	}
	message := gjson.Parse(r.Get("message"))
	kind := f.Name
	if claudeParts.of(kind) == Unknown {
		kind = strings.ToLower(strings.TrimSpace(cmp.Or(message.Get("role").Str, kind)))
		defer f.unread(r, "message", "usage", "content")
	}
	switch kind {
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
	response, content := chat.Bill(message.Raw), message.Get("content")
	if response.Model == claudeSynthetic {
		if f.Text = prose(content); r.Get("isApiErrorMessage") == "true" {
			f.failed(f.Text)
			if id := r.Get("requestId"); id != "" {
				f.Kind, f.Text, f.RequestID = event.ModelCall, "", id
			}
		}
		return
	}
	f.answered(response.Model, response.Usage)
	f.ResponseID, f.RequestID, f.Tier, f.Extras = response.ID, r.Get("requestId"), response.Tier, response.Extras
	f.call = strings.Clone(f.ResponseID)
	if r.Pool() == nil {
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
			failed, output := block.Get("is_error").Bool(), prose(block.Get("content"))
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
	case !isError && gjson.Get(r.Get("toolUseResult"), "stdout").Exists(): // a command that exited with 0
		return event.OK
	case !isError:
		return unlessItSaysFailed(output)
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

	settleClaudeReplies(all)
	opening := slices.IndexFunc(all, func(u Report) bool { return u.opens })
	measured := slices.ContainsFunc(all, func(u Report) bool { return u.Kind == event.ModelCall && u.Channel != event.Transcript })
	if opening >= 0 && forked.IsZero() && !measured {
		all[opening].Keep = true
		findSideCalls(all)
	}
}

// settleClaudeReplies gives all the lines of a reply the figures of the one with the
// most output. The others were written before the reply was over, perhaps by a model
// that then fell back to another.
func settleClaudeReplies(all []Report) {
	type reply struct {
		id    string
		best  *Report
		turns int
	}
	latest, replies, turns := map[string]*reply{}, map[*Report]*reply{}, 0
	for i := range all {
		u := &all[i]
		if u.Kind == event.Prompt && u.Channel == event.Transcript {
			turns++
		}
		if u.Kind != event.ModelCall || u.agent == nil || u.call == "" {
			continue
		}
		r := latest[u.call]
		switch {
		case r == nil:
			r = &reply{u.call, u, turns}
		case u.CallID == "" && isAnotherReply(r.best, u, turns != r.turns):
			r = &reply{u.call + "@" + strconv.FormatInt(u.Time.UnixMilli(), 10), u, turns}
		case u.Usage.Output >= r.best.Usage.Output:
			r.best = u
		}
		latest[u.call], replies[u] = r, r
	}
	for u, r := range replies {
		if u.ModelName != r.best.ModelName {
			u.ModelName, u.Tier, u.Usage, u.Extras = r.best.ModelName, r.best.Tier, r.best.Usage, r.best.Extras
		}
		u.ResponseID = r.id
	}
}

// isAnotherReply tells apart two lines that a gateway has given one message id.
func isAnotherReply(a, b *Report, prompted bool) bool {
	if a.Usage == b.Usage && a.Time.Equal(b.Time) {
		return false
	}
	return prompted || a.ParentID != b.ParentID ||
		a.ModelName == b.ModelName && a.Usage.Input > 0 && b.Usage.Input > 0 && a.Usage.Input != b.Usage.Input && a.Usage.Output > 1
}

// findSideCalls counts the calls that have no line, such as the one that compacts
// the conversation. They are what Claude Code's own totals have beyond the lines.
// A fork's totals include those of its origin, and telemetry has these calls itself.
func findSideCalls(all []Report) {
	type process struct{ start, model string }
	unseen, totals, calls := map[string]event.Usage{}, map[process]event.Usage{}, map[string]*Report{}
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
				usage.Reasoning, usage.WebSearches = max(usage.Reasoning, 0), max(usage.WebSearches, 0)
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
			if earlier := calls[u.ResponseID]; earlier != nil {
				for model, usage := range usageByModel(earlier) {
					unseen[model] = unseen[model].Plus(usage)
				}
			}
			for model, usage := range usageByModel(u) {
				unseen[model] = unseen[model].Minus(usage)
			}
			calls[u.ResponseID] = u
		}
	}
	account()
}

// usageByModel yields a call's own usage, and that of its extras.
func usageByModel(u *Report) iter.Seq2[string, event.Usage] {
	return func(yield func(string, event.Usage) bool) {
		more := yield(u.ModelName, u.Usage)
		for i := 0; more && i < len(u.Extras); i++ {
			more = yield(u.Extras[i].Model, u.Extras[i].Usage)
		}
	}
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
	f.answered(cmp.Or(f.ModelName, r.Get("model")), countTokens(r.Get, true,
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
