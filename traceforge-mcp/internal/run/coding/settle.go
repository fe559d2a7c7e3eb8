package coding

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// clue is what a coding agent's event says that only [Settle] can make use of.
// It is kept in a brief reading too, so it holds no content.
type clue struct {
	// agent is set on the first report of each event.
	agent *Agent
	role  role
	// opens marks the first line of a transcript.
	opens bool
	// vagueness is higher for a prompt that is harder to tell from its other reports.
	vagueness int
	// thread is the id of a thread of Codex, and turn that of one of its turns or
	// of a process of Claude Code. model is the model that the event names.
	thread, turn, model string
	// total is the usage so far, or the fees that a piece of a reply adds to its call.
	total event.Usage
	// arguments is a hash of those of a tool call of Gemini CLI, or zero.
	arguments uint32
	// call is the id of a reply of Claude Code or Copilot.
	call string
}

// role says why a report needs others to be understood.
type role int

const (
	plain role = iota
	// guess is a tool call whose status was read from its output alone.
	guess
	// These mark a line that was written before, here or in another session. Each
	// agent leaves other lines of the copy unmarked.
	claudeCopy
	codexCopy
	geminiCopy
	// These have the usage of all the calls so far.
	claudeTotal
	codexTotal
	copilotTotal
	// countedInSession is a [CountedInSession].
	countedInSession
	// replyPiece is a part of a reply whose call a later line reports.
	replyPiece
	// geminiTool is a report of a tool call that may lack its id or its arguments.
	geminiTool
	// geminiSpan is the span of a model call, which may lack its usage.
	geminiSpan
)

// Report is a report with its clue, and its place among all.
type Report struct {
	*dialect.Report
	*clue
	place int
}

// Adopt makes p, which stands for model calls that have been read before, one of the
// reports that [Settle] is given.
func Adopt(p *dialect.Report) { p.Coding = &clue{call: p.ResponseID} }

// Settle corrects what the events of a coding agent's session say, where that
// takes several of them to know. They are in the order of their times.
//
// Of a long session it is given a few hundred at a time. Those that it marks to Keep
// come again with the next, and so do the sums of the earlier model calls.
func Settle(reports []*dialect.Report) {
	if len(reports) == 0 {
		return
	}
	all := make([]Report, len(reports))
	for i, p := range reports {
		all[i] = Report{p, p.Coding.(*clue), i}
	}
	for _, a := range agents {
		if a.settle != nil && slices.ContainsFunc(all, func(u Report) bool { return u.agent == a }) {
			a.settle(all)
		}
	}
	settlePrompts(all)
	settleGuesses(all)
	settleProxied(all)

	// Only a hook says when a session is over. Without one, it is over for now.
	all = slices.DeleteFunc(all, func(u Report) bool { return u.Channel == event.Proxy })
	if len(all) > 0 && !slices.ContainsFunc(all, func(u Report) bool { return u.Channel == event.Hook }) {
		all[len(all)-1].Outcome = event.Ended
	}
}

// drop makes u a report that counts for nothing.
func (u *Report) drop() {
	u.Kind, u.Plumbing, u.CallID, u.Status, u.Usage, u.Extras = event.Note, true, "", "", event.Usage{}, nil
	if u.SpanID != "" {
		u.Kind = event.Span
	}
}

// madeUpID joins the reports of a call that has no id. u is one of them.
func madeUpID(u *Report) string { return "call-" + strconv.Itoa(u.place) }

// settlePrompts leaves one report from each channel for each of the user's prompts.
func settlePrompts(all []Report) {
	var prompts []*Report
	for i := range all {
		if all[i].Kind == event.Prompt {
			prompts = append(prompts, &all[i])
		}
	}
	if len(prompts) == 0 {
		return
	}
	clearest := slices.MinFunc(prompts, func(a, b *Report) int { return a.vagueness - b.vagueness })
	prompts[0].Keep, clearest.Keep = true, true
	type key struct {
		channel event.Channel
		id      string
	}
	seen, thread := map[key]time.Time{}, ""
	for _, u := range prompts {
		thread, u.Plumbing = cmp.Or(thread, u.thread), false
		earlier, again := seen[key{u.Channel, u.CallID}]
		seen[key{u.Channel, u.CallID}] = u.Time
		switch {
		case u.vagueness > clearest.vagueness, u.thread != "" && u.thread != thread: // the latter is a sub-agent's
			u.drop()
		case again && u.Channel == event.Transcript && earlier.Equal(u.Time): // from a copy of the file that is spelt otherwise
			u.drop()
		case again:
			u.CallID = "" // it was typed during the turn that has this id
		}
	}
}

// settleGuesses withdraws a guess at a call's status where another report knows it.
func settleGuesses(all []Report) {
	known := map[string]bool{}
	for _, u := range all {
		if u.Kind == event.ToolCall && u.Status != "" && u.role != guess {
			known[u.CallID] = true
		}
	}
	for i := range all {
		if u := &all[i]; u.role == guess && known[u.CallID] {
			u.Status = ""
		}
	}
}
