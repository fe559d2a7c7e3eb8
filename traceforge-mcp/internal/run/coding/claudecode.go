package coding

import (
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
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
			return has("parentUuid") ||
				has("type") && !has("traceId") && (has("sessionId") || has("leafUuid") || has("snapshot"))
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

var claudeWordings = []wording{
	says(event.Cancelled, `\[Request interrupted`, `Interrupted by user`,
		`<tool_use_error>(?:Cancelled|Sibling tool call errored)`),
	says(event.Denied,
		`Permission to use `, `Permission (?:for this \w+(?: use)? )?(?:was |has been )?denied`,
		`Claude requested permissions? to `,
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
