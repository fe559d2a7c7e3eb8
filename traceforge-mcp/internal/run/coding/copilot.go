package coding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

var copilot = Agent{
	ID: Copilot,
	sentHook: func(h Hook) bool {
		// Under Claude Code's names for events, it differs by its time and by its file.
		timed := h.Get("timestamp") != nil && h.Get("transcript_path") == nil &&
			!hasAnyPrefix(h.Name(), "Before", "After", "PreCompress")
		return h.Get("sessionId") != nil || h.transcriptIs("events.jsonl") || timed
	},
	FailureBlocks: true,
	WritesLate:    true,
	hookStatus: func(_ string, response gjson.Result) event.Status {
		output := first(response, "textResultForLlm", "text_result_for_llm").Str
		return cmp.Or(hookStatuses[first(response, "resultType", "result_type").Str], copilotStatus(output))
	},
	readHook: readCopilotHook,
	Transcript: &Format{
		Opens: func(first gjson.Result) bool {
			return first.Get("type").Str == "session.start" && first.Get("data.sessionId").Exists()
		},
		Origin: func(first gjson.Result, _ string, _ func(string) string) Origin {
			return Origin{Session: first.Get("data.sessionId").Str, Dir: first.Get("data.context.cwd").Str}
		},
		Part:   func(line gjson.Result) Part { return copilotParts.of(line.Get("type").Str) },
		origin: copilotOrigin,
		wrote:  func(r *record) bool { return r.Get("data") != "" && r.Get("id") != "" && r.Get("sessionId") == "" },
		read:   readCopilotLine,
	},
	settle: settleCopilot,
}

// copilotEvents names Copilot's events, which carry no name, by their members.
// The first that fits counts.
var copilotEvents = [][]string{
	{"postToolUse", "toolResult"},
	{"postToolUseFailure", "toolName", "error"},
	{"preToolUse", "toolName", "toolArgs"},
	{"userPromptTransformed", "transformedPrompt"},
	{"userPromptSubmitted", "prompt"},
	{"subagentStop", "agentName", "stopReason"},
	{"subagentStart", "agentName"},
	{"agentStop", "stopReason"},
	{"errorOccurred", "error"},
	{"preCompact", "trigger"},
	{"sessionStart", "source"},
	{"sessionEnd", "reason"},
	{"unnamed", "sessionId"},
}

func copilotEventName(h Hook) string {
	lacks := func(member string) bool { return h.Get(member) == nil }
	if lacks("sessionId") {
		return ""
	}
	fits := slices.IndexFunc(copilotEvents, func(known []string) bool { return !slices.ContainsFunc(known[1:], lacks) })
	return copilotEvents[fits][0]
}

func readCopilotHook(r *record, f facts) {
	if r.Get("sessionId") == "" { // it came by Claude Code's settings, perhaps as well as by Copilot's
		f.Reporter, f.Rank = "hook of Claude Code", rankHearsay
	}
	if f.Kind == event.ToolCall {
		f.likenCopilotCall()
	}
}

// likenCopilotCall leaves out the tool's name, which Copilot translates for Claude
// Code's hooks. Its hooks give no id.
func (f facts) likenCopilotCall() {
	if arguments := chat.Canonical(f.Input); len(arguments) > len("{}") {
		f.Likeness = arguments
	}
}

// copilotExit matches the line that Copilot puts after a command's output.
var copilotExit = lazy.Regexp(`(?:^|\n)<[^<>\n]*(?:completed|exited) with exit code (-?\d+)>\s*$`)

// copilotStatus says how a call ended that Copilot takes for a success, as it does
// any command that ran.
func copilotStatus(output string) event.Status {
	const searched = 256
	if !strings.Contains(output, "exit code") {
		return unlessItSaysFailed(output)
	}
	switch exit := copilotExit().FindStringSubmatch(output[max(0, len(output)-searched):]); {
	case exit == nil:
		return unlessItSaysFailed(output)
	case exit[1] != "0":
		return event.Error
	}
	return event.OK
}

var copilotParts = newParts(
	"session.start session.resume session.model_change session.usage_record session.shutdown session.error "+
		"user.message assistant.message tool.execution_start tool.execution_complete subagent.started abort",
	"session.* assistant.turn_start assistant.turn_end assistant.reasoning assistant.intent system.* hook.* permission.* "+
		"subagent.* skill.* tool.user_requested external_*",
	"hook.start session.title_changed")

// copilotOrigin names a line by its id, which a fork keeps. A fork's first line is its own.
func copilotOrigin(r *record, f facts) string {
	if id := r.Get("id"); len(id) == len(uuidPattern) && f.Name != "session.start" && !r.Time.IsZero() {
		return fmt.Sprintf("%012x%s", r.Time.UnixMilli(), id)
	}
	return ""
}

func readCopilotLine(r *record, f facts) {
	data := gjson.Parse(r.Get("data"))
	id := data.Get("toolCallId").Str
	switch f.Name {
	case "session.start", "session.resume":
		f.model, f.Branch = strings.Clone(data.Get("selectedModel").Str), data.Get("context.branch").Str
		f.tell(rankRemote, dialect.Facts{Project: ProjectAt(data.Get("context.repository").Str)})
	case "session.model_change", "subagent.started":
		f.model = strings.Clone(first(data, "newModel", "model").Str)
	case "session.error":
		f.failed(data.Get("message").Str)
	case "user.message":
		if text := data.Get("content").Str; text != "" { // or else Copilot urges the model on
			f.prompted("", text)
		}

	case "session.usage_record":
		usage := data.Get("usage")
		f.answeredInCopilot(usage, copilotUsage(usage))
		f.took(textOf(usage.Get("duration")))
	case "assistant.message":
		readCopilotReply(data, f)
	case "session.shutdown":
		for model, metrics := range data.Get("modelMetrics").All() {
			total := f.another()
			total.Name, total.role = f.Name, copilotTotal
			total.model, total.total = strings.Clone(model.Str), copilotUsage(metrics.Get("usage"))
		}

	case "tool.execution_start":
		f.asked(id, data.Get("toolName").Str, textOf(data.Get("arguments")))
		f.likenCopilotCall()
	case "tool.execution_complete":
		output, failure := data.Get("result.content").Str, data.Get("error")
		exit := data.Get("shellExecution.exitCode")
		switch {
		case data.Get("success").Type == gjson.False:
			f.ended(id, cmp.Or(hookStatuses[failure.Get("code").Str], event.Error),
				cmp.Or(failure.Get("message").Str, output))
		case exit.Int() != 0:
			f.ended(id, event.Error, output)
		default:
			f.ended(id, copilotStatus(output), output)
		}
	default:
		if copilotParts.of(f.Name) == Unknown {
			f.unread(r, "data")
		}
	}
}

func copilotUsage(counts gjson.Result) event.Usage {
	get := func(keys ...string) string { return textOf(counts.Get(keys[0])) }
	return countTokens(get, false, "inputTokens", "input", "outputTokens", "output",
		"cacheReadTokens", "cache_read", "cacheWriteTokens", "cache_write", "reasoningTokens", "reasoning")
}

func (f facts) answeredInCopilot(call gjson.Result, usage event.Usage) {
	f.answered(call.Get("model").Str, usage)
	f.ResponseID = first(call, "apiCallId", "messageId").Str
	f.call = strings.Clone(f.ResponseID)
}

// readCopilotReply reads a model's message. Older versions count its output there, and
// its input only in the totals.
func readCopilotReply(data gjson.Result, f facts) {
	f.answeredInCopilot(data, copilotUsage(data))
	parts := []chat.Part{
		{Kind: chat.Reasoning, Text: data.Get("reasoningText").Str}, {Kind: chat.Text, Text: data.Get("content").Str},
	}
	for call := range data.Get("toolRequests").Values() {
		parts = append(parts, chat.Part{
			Kind: chat.ToolCall, CallID: call.Get("toolCallId").Str,
			Tool: call.Get("name").Str, Text: textOf(call.Get("arguments")),
		})
	}
	f.Reply = replyOf(parts...)
}

// copilotSession is what the lines so far say of a session's model calls.
type copilotSession struct {
	// named has, by sub-agent, the last line that chose a model.
	named map[string]*Report
	calls map[string]event.Usage
	// counted has the usage of each model, and recent the part since its last total.
	counted, recent map[string]event.Usage
	// open lists the calls since the last totals.
	open []*Report
}

func settleCopilot(all []Report) {
	s := copilotSession{
		map[string]*Report{}, map[string]event.Usage{}, map[string]event.Usage{}, map[string]event.Usage{}, nil,
	}
	for i := range all {
		switch u := &all[i]; {
		case u.Channel != event.Transcript:
		case u.role == copilotTotal:
			s.total(u)
		case u.model != "":
			s.named[u.ParentID] = u
		case u.Kind == event.ModelCall:
			if named := cmp.Or(s.named[u.ParentID], s.named[""]); named != nil && named.model != "auto" {
				u.ModelName = cmp.Or(u.ModelName, named.model)
			}
			s.open = append(s.open, u)
		}
	}
	for _, u := range s.named {
		u.Keep = true
	}
	open := s.open
	s.count("")
	for _, u := range open {
		if s.calls[u.call].Input == 0 { // and no total has it yet
			u.Tier, u.Keep = event.Fragment, true
		}
	}
}

// count adds up the open calls. One that names no model is taken to be of the given one.
func (s *copilotSession) count(model string) {
	for _, u := range s.open {
		u.ModelName = cmp.Or(u.ModelName, model)
		fuller := chat.Fuller(s.calls[u.call], u.Usage)
		s.add(u.ModelName, fuller.Minus(s.calls[u.call]))
		if u.call != "" {
			s.calls[u.call] = fuller
		}
	}
	s.open = nil
}

func (s *copilotSession) add(model string, usage event.Usage) {
	s.counted[model], s.recent[model] = s.counted[model].Plus(usage), s.recent[model].Plus(usage)
}

// total gives u, the totals of one model, the usage that the calls lack. The totals
// go on over a resume, or in some versions start again.
func (s *copilotSession) total(u *Report) {
	s.count(u.model)
	for _, counted := range []event.Usage{s.counted[u.model], s.recent[u.model]} {
		rest := u.total.Minus(counted)
		if rest.Input < 0 || rest.Output < 0 {
			continue
		}
		rest.CacheRead = min(max(rest.CacheRead, 0), rest.Input)
		rest.CacheWrite = min(max(rest.CacheWrite, 0), rest.Input)
		rest.Reasoning = min(max(rest.Reasoning, 0), rest.Output)
		if rest.Total() > 0 {
			u.ModelName, u.Tier, u.Usage, u.Plumbing = u.model, event.Summed, rest, false
			s.add(u.model, rest)
		}
		break
	}
	u.Keep = true
	delete(s.recent, u.model)
}
