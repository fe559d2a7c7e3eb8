package coding

import (
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// MayBeMCP reports whether an agent's name for a tool may be that of an MCP server's.
// Copilot joins the server's name to the tool's with a hyphen, and the others begin
// with the protocol's.
func MayBeMCP(tool string) bool {
	return hasAnyPrefix(tool, "mcp_", "MCP:") || strings.Contains(tool, "-")
}

// CountedInSession returns the note which tells the proxy's trace that one of its
// calls is also in an agent's session, and is counted there.
func CountedInSession(traceID, callID, session string) event.Draft {
	return event.Draft{
		Event:   event.Event{TraceID: traceID, Kind: event.Note, Channel: event.Hook, CallID: callID},
		Content: event.Content{Name: "counted in session", Text: session},
	}
}

// readProxied reads a call that the proxy saw, or a [CountedInSession].
func readProxied(r *record) *dialect.Facts {
	f := r.Read()
	switch {
	case f.Kind == event.ToolCall && f.Channel == event.Proxy:
		newFacts(f)
	case f.Kind == event.Note && f.Channel == event.Hook && f.Tool == "":
		newFacts(f).role, f.Housekeeping = countedInSession, true
	}
	return f
}

// settleProxied withdraws the proxy's reports of the calls that a session counts.
func settleProxied(all []Report) {
	counted := map[string]bool{}
	for _, u := range all {
		if u.role == countedInSession {
			counted[u.CallID] = true
		}
	}
	for _, u := range all {
		if u.Channel == event.Proxy && counted[u.CallID] {
			u.drop()
		}
	}
}
