package coding

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// cursor reports a shell command or a call to an MCP server by events of their own,
// and again by those for any tool. The user may have hooked either, or both.
var cursor = Agent{
	ID:        Cursor,
	sentHook:  func(h Hook) bool { return h.Get("cursor_version") != nil || h.Get("conversation_id") != nil },
	labelHook: labelCursorHook,
	hookStatus: func(tool string, response gjson.Result) event.Status {
		return cmp.Or(shellStatus(tool, response), event.OK) // a failure has an event of its own
	},
	readHook: readCursorHook,
}

const cursorShell = "Shell"

func labelCursorHook(h *Hook, d *event.Draft, name string) string {
	switch name {
	case "beforeshellexecution", "aftershellexecution":
		d.Tool, d.Content.Input = cursorShell, `{"command":`+cmp.Or(string(h.Take("command")), "null")+"}"
	case "beforemcpexecution", "aftermcpexecution":
		d.Content.Input = cmp.Or(rawjson.Text(h.Take("tool_input")), d.Content.Input) // which is JSON in a string
	default:
		return name
	}
	if strings.HasPrefix(name, "before") {
		return "pretooluse"
	}
	if name == "aftershellexecution" {
		output := rawjson.Text(h.Take("output"))
		h.finish(d, shellStatus(cursorShell, gjson.Parse(h.JSON())), output)
		if d.Status == "" && dialect.SaysFailed(output) {
			d.Status = event.Error
		}
		return labelled
	}
	return "posttooluse"
}

func readCursorHook(r *record, f facts) {
	name := strings.ToLower(r.Get("hook_event_name"))
	switch {
	case f.Kind == event.ToolCall:
		if strings.HasSuffix(name, "execution") {
			f.Reporter, f.Rank = "hook for one kind of tool", rankHearsay
		}
		f.Likeness = strings.TrimPrefix(f.Tool, "MCP:") + chat.Canonical(f.Input)
		if f.Tool == cursorShell {
			f.Likeness = cursorShell + gjson.Get(f.Input, "command").Str
		}
	case name == "stop" || name == "afteragentresponse":
		readCursorTurn(r, f, name == "stop")
	}
}

// readCursorTurn reads the tokens of all the model calls in a turn, as one call. Both
// events that end the turn may have them.
func readCursorTurn(r *record, f facts, last bool) {
	usage := countTokens(r.Get, false,
		"input_tokens", "input", "output_tokens", "output",
		"cache_read_tokens", "cache_read", "cache_write_tokens", "cache_write")
	id := r.Get("generation_id")
	if usage.Total() > 0 && (last || id != "") {
		turn := f.another()
		turn.answered(r.Model, usage)
		turn.CallID, turn.Provider, turn.Tier = id, Cursor, event.Summed
	}
}
