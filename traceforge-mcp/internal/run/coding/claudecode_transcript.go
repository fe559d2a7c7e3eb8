package coding

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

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
	id := r.Get("uuid")
	switch {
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
		f.Text = prose(content)
		if r.Get("isApiErrorMessage") == "true" {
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
	harness := r.Get("isMeta") == "true" || r.Get("isCompactSummary") == "true" ||
		r.Get("isSidechain") == "true" && f.ParentID == ""
	if text == "" || harness {
		f.Text = prose(content)
		return
	}
	// A fork gives its own id to the prompts that it copies. They are not its task.
	f.prompted(r.Get("promptId"), text)
	if f.Kind == event.Prompt {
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
	return hasAnyPrefix(text, "<task-notification>", "<system-reminder>",
		"<ide_", "<command-name>", "<local-command-", "<bash-",
		"[Request interrupted by user")
}

func tagged(text, tag string) string {
	_, text, _ = strings.Cut(text, "<"+tag+">")
	text, _, _ = strings.Cut(text, "</"+tag+">")
	return text
}
