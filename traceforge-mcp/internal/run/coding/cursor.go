package coding

import (
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

var cursor = Agent{
	ID:       Cursor,
	sentHook: func(h Hook) bool { return h.Get("cursor_version") != nil || h.Get("conversation_id") != nil },
	hookStatus: func(tool string, response gjson.Result) event.Status {
		if tool == "Shell" && exitCode(response).Int() != 0 {
			return event.Error
		}
		return event.OK
	},
}
