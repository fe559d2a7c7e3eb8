package run

import (
	"cmp"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// candidates finds one sender's [Story]. It holds only the best text so far from
// each kind of source, so that its memory does not grow with the run.
type candidates struct {
	// These may be the task: what a start says, the first prompt, what went into
	// the first agent or top span, what the first model call was asked, and what
	// went into the first of the other spans. Where none has a request, the root
	// span's name says what the run was.
	Started, Prompt, AgentInput, ModelInput, SpanInput, RootName candidate `json:",omitzero"`
	// These may be the answer: an end's summary, and the like of the above.
	Ended, AgentOutput, Reply, TopOutput candidate `json:",omitzero"`

	Error, Session, User, Project, Branch, Release, Joins candidate `json:",omitzero"`
}

// candidate is the best text that has been offered for one purpose.
type candidate struct {
	Text string
	Key  order
}

// order is lower for what comes first.
type order [2]int64

func (a order) compare(b order) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) }

// offer takes the text, if it is any and is the best so far. It reads it only then.
func (c *candidate) offer(key order, read func() string) {
	worse := key.compare(c.Key)
	if c.Text != "" && worse > 0 {
		return
	}
	text := read()
	if strings.TrimSpace(text) != "" && (c.Text == "" || worse < 0 || text < c.Text) {
		c.Text, c.Key = strings.Clone(strings.ToValidUTF8(text, "\uFFFD")), key
	}
}

func given(text string) func() string { return func() string { return text } }

// hasCallBefore reports whether a model was asked something by a user before t.
func (s *candidates) hasCallBefore(t time.Time) bool {
	return s.ModelInput.Text != "" && s.ModelInput.Key[0] < t.UnixNano()
}

func (s *candidates) add(f *dialect.Facts) {
	began := f.Time.UnixNano()
	// Of spans that began or ended together, the longest lies around the others.
	earliest, latest := order{began, -int64(f.Duration)}, order{-began - int64(f.Duration), -int64(f.Duration)}
	if !f.Timed {
		earliest, latest = order{began, f.Seq}, order{-began, -f.Seq}
	}
	best := order{-int64(f.Rank), began}
	s.Session.offer(best, given(f.Session))
	s.User.offer(best, given(f.User))
	s.Project.offer(best, given(f.Project))
	s.Branch.offer(best, given(f.Branch))
	s.Joins.offer(best, given(f.Joins))
	s.Release.offer(earliest, given(f.Release))

	top := f.Entry || f.ParentID == "" || f.ParentID == f.SpanID
	if f.Form == dialect.Span && f.ParentID == "" && f.Joins == "" {
		s.RootName.offer(earliest, given(f.Name))
	}
	if f.Form == dialect.Span && top || f.Kind == event.End {
		s.Error.offer(latest, given(f.Error))
	}

	asked := func() string { return cmp.Or(f.Task, chat.Asked(f.Input)) }
	answered := func() string { return cmp.Or(f.Answer, chat.Answered(f.Output)) }
	switch {
	case f.Delegated:
	case f.Kind == event.Start:
		s.Started.offer(earliest, given(f.Task))
	case f.Kind == event.End:
		s.Ended.offer(latest, given(f.Answer))
	case f.Kind == event.Prompt && !f.Plumbing && !f.Inferred:
		s.Prompt.offer(earliest, given(f.Text))
	case f.Kind == event.ModelCall:
		s.ModelInput.offer(earliest, func() string { return chat.LastWords(f.Messages, chat.User) })
		s.Reply.offer(latest, f.Reply.Text)
	case f.Logged:
		s.Prompt.offer(earliest, given(f.Task)) // one that was copied from an earlier log
	case f.Kind != event.Span || !f.Timed:
		s.AgentInput.offer(earliest, given(f.Task))
		s.AgentOutput.offer(latest, given(f.Answer))
	case f.IsAgent:
		s.AgentInput.offer(earliest, asked)
		s.AgentOutput.offer(latest, answered)
	case top:
		s.AgentInput.offer(earliest, asked)
		s.TopOutput.offer(latest, answered)
	default:
		s.SpanInput.offer(earliest, asked)
	}
}

// task returns the user's request, if the sender has one.
func (s *candidates) task() string {
	// An agent that began after the first call is a helper of the one that the user spoke to.
	asked := s.AgentInput.Text
	if s.ModelInput.Text != "" && s.ModelInput.Key[0] < s.AgentInput.Key[0] {
		asked = ""
	}
	return cmp.Or(s.Started.Text, s.Prompt.Text, asked, s.ModelInput.Text, s.SpanInput.Text)
}

// answer returns the agent's last word, if the sender has one.
func (s *candidates) answer() string {
	// So is one that ended before the last.
	answered := s.AgentOutput.Text
	if s.Reply.Text != "" && (s.Reply.Key[0] < s.AgentOutput.Key[0] || strings.Contains(answered, s.Reply.Text)) {
		answered = ""
	}
	return cmp.Or(s.Ended.Text, answered, s.Reply.Text, s.TopOutput.Text)
}
