package dialect

import (
	"cmp"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// readSealed reads an event whose own fields say what it means.
func readSealed(r *record, f *Facts) {
	c := r.content
	f.Text, f.Input, f.Output = c.Text, c.Input, c.Output
	f.Action, f.Alternatives, f.Confidence, f.Person = c.Action, c.Alternatives, c.Confidence, c.Person
	f.Session, f.User, f.Project, f.Branch = r.said[session], r.said[user], r.said[project], r.said[branch]
	f.Sessions, f.Users = r.sessions, r.users
	passedByProxy := f.Kind == event.ToolCall && f.Channel == event.Proxy && f.Status == event.OK
	if passedByProxy && SaysFailed(chat.ReadResult(c.Output).Text) {
		f.Status = event.Error
	}
	if wasSpan(r.Event) && !IsToolName(f.Tool) { // version 1 sealed a span's name as a tool's
		f.Tool = ""
	}
	if f.Status.Failed() || f.Status == event.Denied {
		f.Error = c.Output
	}
	switch f.Kind {
	case event.Start:
		f.Plumbing, f.Task = true, c.Text
		f.Session, f.User = cmp.Or(f.Session, r.get("session_id")), cmp.Or(f.User, r.get("user_id"))
	case event.End:
		f.Plumbing = true
		if f.Final {
			f.Answer = c.Text
		}
	case event.Span:
		f.Plumbing = f.Timed
	case event.Note:
		f.Plumbing = !f.Status.Failed() && f.Channel != event.Gateway // a tool's HTTP exchange
	case event.Comparison:
		f.Housekeeping, f.Plumbing = true, true
	case event.ModelCall:
		f.Input, f.Output = "", ""
		readRequest(r, f, c.Input)
		readResponse(r, f, c.Output)
		if f.Status.Failed() {
			f.Error = cmp.Or(r.get("error"), f.Error) // a gateway's own account
		}
	}
}
