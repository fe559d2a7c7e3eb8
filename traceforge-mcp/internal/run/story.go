package run

import (
	"cmp"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// storyteller finds a run's [Story]. It holds only the best text so far from each
// kind of source, so that its memory does not grow with the run.
type storyteller struct {
	// These may be the task: what a start says, the first prompt, what went into
	// the first agent or top span, what the first model call was asked, and what
	// went into the first of the other spans. Where none has a request, the root
	// span's name says what the run was.
	started, prompt, agentInput, modelInput, spanInput, rootName claim
	// These may be the answer: an end's summary, and the like of the above.
	ended, agentOutput, reply, topOutput claim

	session, user, project, branch, joins claim
}

// claim is the best text that has been offered for one purpose.
type claim struct {
	text string
	key  claimKey
}

// claimKey is lower for the better offer.
type claimKey struct{ first, second int64 }

// offer takes the text, if it is any and is the best so far. It reads it only then.
func (c *claim) offer(key claimKey, read func() string) {
	order := cmp.Or(cmp.Compare(key.first, c.key.first), cmp.Compare(key.second, c.key.second))
	if c.text != "" && order > 0 {
		return
	}
	if text := read(); strings.TrimSpace(text) != "" && (c.text == "" || order < 0 || text < c.text) {
		c.text, c.key = strings.Clone(text), key
	}
}

func given(text string) func() string { return func() string { return text } }

// hasCallBefore reports whether a model was asked something by a user before t.
func (s *storyteller) hasCallBefore(t time.Time) bool {
	return s.modelInput.text != "" && s.modelInput.key.first < t.UnixNano()
}

func (s *storyteller) hear(f *dialect.Facts) {
	began := f.Time.UnixNano()
	// Of spans that began or ended together, the longest lies around the others.
	earliest, latest := claimKey{began, -int64(f.Duration)}, claimKey{-began - int64(f.Duration), -int64(f.Duration)}
	if !f.Timed {
		earliest, latest = claimKey{began, f.Seq}, claimKey{-began, -f.Seq}
	}
	best := claimKey{-int64(f.Rank), began}
	s.session.offer(best, given(f.Session))
	s.user.offer(best, given(f.User))
	s.project.offer(best, given(f.Project))
	s.branch.offer(best, given(f.Branch))
	s.joins.offer(best, given(f.Joins))

	if f.Form == dialect.Span && f.ParentID == "" && f.Joins == "" {
		s.rootName.offer(earliest, given(f.Name))
	}

	asked := func() string { return cmp.Or(f.Task, chat.Asked(f.Input)) }
	answered := func() string { return cmp.Or(f.Answer, chat.Answered(f.Output)) }
	switch {
	case f.Kind == event.Start:
		s.started.offer(earliest, given(f.Task))
	case f.Kind == event.End:
		s.ended.offer(latest, given(f.Answer))
	case f.Kind == event.Prompt && !f.Plumbing:
		s.prompt.offer(earliest, given(f.Text))
	case f.Kind == event.ModelCall:
		s.modelInput.offer(earliest, func() string { return chat.LastWords(f.Messages, chat.User) })
		s.reply.offer(latest, f.Reply.Text)
	case f.Kind != event.Span || !f.Timed:
		s.agentInput.offer(earliest, given(f.Task))
		s.agentOutput.offer(latest, given(f.Answer))
	case f.IsAgent:
		s.agentInput.offer(earliest, asked)
		s.agentOutput.offer(latest, answered)
	case f.Entry || f.ParentID == "" || f.ParentID == f.SpanID:
		s.agentInput.offer(earliest, asked)
		s.topOutput.offer(latest, answered)
	default:
		s.spanInput.offer(earliest, asked)
	}
}

func (s *storyteller) tell() Story {
	// An agent that began after the first call, or ended before the last, is a
	// helper of the one that the user spoke to.
	asked, answered := s.agentInput.text, s.agentOutput.text
	if s.modelInput.text != "" && s.modelInput.key.first < s.agentInput.key.first {
		asked = ""
	}
	if s.reply.text != "" && (s.reply.key.first < s.agentOutput.key.first || strings.Contains(answered, s.reply.text)) {
		answered = ""
	}
	return Story{
		Task:    cmp.Or(s.started.text, s.prompt.text, asked, s.modelInput.text, s.spanInput.text, s.rootName.text),
		Answer:  cmp.Or(s.ended.text, answered, s.reply.text, s.topOutput.text),
		Session: cmp.Or(s.joins.text, s.session.text), User: s.user.text, Project: s.project.text, Branch: s.branch.text,
	}
}
