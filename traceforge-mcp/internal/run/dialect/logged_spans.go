package dialect

import (
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// loggedSpans reads the spans that import made of a logged conversation in format 2's
// first release: one for the agent, and one for each reply with only the latest turn
// of its history. Stores still hold them.
var loggedSpans = convention{
	names: names{usageObject: {"traceforge.usage"}},
	owns:  func(r *record) bool { return r.form == Span && r.get("traceforge.logged") != "" },
	finish: func(r *record, f *Facts) {
		f.Continues = true
		if !f.IsAgent {
			f.Duration = 0
			return
		}
		f.Status = "" // a log does not say whether the run succeeded
		end := f.Time.Add(f.Duration)
		if f.Duration < time.Millisecond { // it had no times, so each span was given the next nanosecond
			f.Undated, f.Dateless, f.Duration = true, true, 0
		}

		// What was said from the last reply on is only here.
		rest := f.Note()
		rest.Kind, rest.ParentID, rest.Time, rest.Dateless = event.Prompt, f.SpanID, end, f.Dateless
		rest.Inferred, rest.Plumbing, rest.Continues = true, false, true
		for _, m := range r.pool.Messages(r.get("traceforge.last_messages"), chat.User) {
			rest.Messages = append(rest.Messages, m)
			if m.Role == chat.User && m.Text() != "" {
				rest.Text = m.Text()
				f.More, rest.Messages = append(f.More, rest), nil
			}
		}
	},
}
