package coding

import (
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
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
		`(?:Script failed\n(?s:.*)Script error:\n)?\w+ failed.*\bRejected\(`,
		`(?:exec command|patch) rejected`, "`.*` rejected: ",
		`(?:Command|Tool call) blocked by \w+ hook`, `approval policy is `, `user (?:rejected|cancelled) MCP tool call`),
	says(event.Error,
		codexHeader+`(?:Process exited with code|Exit code:) -?[1-9]`,
		`Script failed\n`, `\w+ (?:verification )?failed(?: for .*)?: `,
		`unsupported (?:custom tool )?call: `, `failed to parse function arguments`,
		`tool call error: `, `execution error: `),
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
