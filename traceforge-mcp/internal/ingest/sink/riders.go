package sink

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// ridersSince is the [event.Draft.Since] of a transcript's line. The lines of bookkeeping
// that ride in it may be much older, as a prompt that was queued is. It keeps those
// that say they are later, and that do not repeat the conversation, as a compaction does.
func ridersSince(c event.Content, since time.Time) event.Content {
	extra := rawjson.Members([]byte(c.Extra))
	before := extra.Take("before")
	if before == nil {
		return c
	}
	var members, kept []string
	if others := extra.JSON(); others != "" && others != "{}" {
		members = append(members, others[1:len(others)-1])
	}
	for rider := range gjson.ParseBytes(before).Values() {
		at, _ := time.Parse(time.RFC3339, rider.Get("timestamp").Str)
		if at.After(since) && !rider.Get("payload.replacement_history").Exists() {
			kept = append(kept, rider.Raw)
		}
	}
	members = append(members, `"before":[`+strings.Join(kept, ",")+"]")
	c.Extra = "{" + strings.Join(members, ",") + "}"
	return c
}
