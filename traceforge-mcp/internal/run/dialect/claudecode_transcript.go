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

// readClaudeLine reads a line of Claude Code's transcript.
func readClaudeLine(r *record, f *Facts) {
	if branch := r.get("gitBranch"); branch != "HEAD" {
		f.Branch = branch
	}
	// A fork begins with a copy of the conversation that it was made from.
	if origin := r.get("requestSessionId"); origin != "" && origin != r.get("sessionId") || r.get("forkedFrom") != "" {
		f.Coding.role = claudeCopy
		return
	}
	message := gjson.Parse(r.get("message"))
	switch r.get("type") {
	case "assistant":
		readClaudeReply(r, f, message)
	case "user":
		readClaudeUser(r, f, message.Get("content"))
	case "attachment":
		if typed := gjson.Parse(r.get("attachment")); typed.Get("commandMode").Str == "prompt" {
			f.prompted("", prose(typed.Get("prompt")))
		}
	case "system":
		f.Name, f.Text = cmp.Or(r.get("subtype"), f.Name), r.get("content")
	case "cost-state":
		for model, usage := range gjson.Parse(r.get("modelUsage")).All() {
			name, _, _ := strings.Cut(model.Str, "[") // a context size, as in [1m]
			total := f.another()
			total.Name = f.Name
			*total.Coding = Coding{role: claudeTotal, model: strings.Clone(name), turn: strings.Clone(r.get("startTime")), total: chat.Usage(usage.Raw)}
		}
	}
}

// readClaudeReply reads one block of a reply. Each has a line, with all of the usage.
func readClaudeReply(r *record, f *Facts, message gjson.Result) {
	model, content, usage := message.Get("model").Str, message.Get("content"), message.Get("usage")
	if model == "<synthetic>" { // Claude Code wrote it itself
		if f.Text = prose(content); r.get("isApiErrorMessage") == "true" {
			f.failed(f.Text)
			if id := r.get("requestId"); id != "" {
				f.Kind, f.Text, f.RequestID = event.ModelCall, "", id
			}
		}
		return
	}
	f.answered(model, chat.Usage(usage.Raw))
	f.ResponseID, f.RequestID, f.Tier = message.Get("id").Str, r.get("requestId"), usage.Get("service_tier").Str
	if f.Coding.call = strings.Clone(f.ResponseID); r.pool == nil {
		return
	}
	f.Reply = r.pool.Message(textOf(content), chat.Assistant)
	for block := range content.Values() {
		if block.Get("type").Str == "tool_use" {
			f.another().asked(block.Get("id").Str, block.Get("name").Str, block.Get("input").Raw)
		}
	}
}

func readClaudeUser(r *record, f *Facts, content gjson.Result) {
	for _, block := range content.Array() {
		if block.IsObject() && block.Get("type").Str == "tool_result" {
			failed, output := block.Get("is_error").Bool(), ""
			if failed || r.pool != nil { // or else only the labels are wanted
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
	harness := r.get("isMeta") == "true" || r.get("isCompactSummary") == "true" || r.get("isSidechain") == "true" && f.ParentID == ""
	if text == "" || harness {
		f.Text = prose(content)
		return
	}
	// A fork gives its own id to the prompts that it copies. They are not its task.
	if f.prompted(r.get("promptId"), text); f.Kind == event.Prompt {
		f.Plumbing = cmp.Or(r.get("turnPromptId"), f.CallID) != f.CallID
	}
}

func claudeResultStatus(r *record, isError bool, output string) event.Status {
	decision := gjson.Parse(r.get("permissionDecision"))
	switch {
	case !isError:
		return event.OK
	case r.get("toolCallEnded") == "stopped_during_run", decision.Get("source").Str == "user_abort":
		return event.Cancelled
	case decision.Get("decision").Str == "reject":
		return event.Denied
	case r.get("toolDenialKind") != "":
		if coding.ClaudeStatus(output, "") == event.Cancelled {
			return event.Cancelled
		}
		return event.Denied
	}
	return coding.ClaudeStatus(output, event.Error)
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

func settleClaudeCode(all []Unsettled) {
	// Only the replies in a fork's copy are marked. All that is older is a copy too.
	var forked time.Time
	for _, u := range all {
		if u.role == claudeCopy {
			forked = u.Time
		}
	}
	for i := 0; i < len(all) && !all[i].Time.After(forked); i++ {
		if all[i].Channel == event.Transcript {
			all[i].drop()
		}
	}

	whole := slices.ContainsFunc(all, func(u Unsettled) bool { return u.opens })
	measured := slices.ContainsFunc(all, func(u Unsettled) bool { return u.Kind == event.ModelCall && u.Channel != event.Transcript })
	if whole && forked.IsZero() && !measured {
		findSideCalls(all)
	}
}

// findSideCalls counts the calls that have no line, such as the one that compacts
// the conversation. They are what Claude Code's own totals have beyond the lines.
// A fork's totals include those of its origin, and telemetry has these calls itself.
func findSideCalls(all []Unsettled) {
	type process struct{ start, model string }
	unseen, totals, calls := map[string]event.Usage{}, map[process]event.Usage{}, map[string]event.Usage{}
	var latest []*Unsettled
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
				u.Kind, u.Model, u.Status, u.Usage, u.Plumbing = event.ModelCall, u.model, event.OK, usage, false
				delete(unseen, u.model)
			}
		}
		latest = nil
	}
	for i := range all {
		switch u := &all[i]; {
		case u.role == claudeTotal:
			p := process{u.turn, u.model}
			unseen[u.model], totals[p], latest = changed(unseen[u.model], u.total, totals[p]), u.total, append(latest, u)
		case u.Kind == event.Prompt && u.Channel == event.Transcript:
			account()
		case u.Kind == event.ModelCall && u.Usage.Total() > 0:
			unseen[u.Model], calls[u.call] = changed(unseen[u.Model], calls[u.call], u.Usage), u.Usage
		}
	}
	account()
}

// changed returns u + plus - minus.
func changed(u, plus, minus event.Usage) event.Usage {
	return event.Usage{
		Input: u.Input + plus.Input - minus.Input, Output: u.Output + plus.Output - minus.Output,
		CacheRead: u.CacheRead + plus.CacheRead - minus.CacheRead, CacheWrite: u.CacheWrite + plus.CacheWrite - minus.CacheWrite,
		CacheWriteHour: u.CacheWriteHour + plus.CacheWriteHour - minus.CacheWriteHour, Reasoning: u.Reasoning + plus.Reasoning - minus.Reasoning,
	}
}
