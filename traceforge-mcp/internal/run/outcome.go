package run

import (
	"cmp"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// setTimes sets when the run began, and when and how it ended. The first sender
// to know how is believed.
//
// A start or an end that a harness reported decides. Otherwise the run is over
// once its top spans are, unless it is a session, which outlasts them. A span
// whose parent is missing is no top, as that may yet come, unless it is known to
// be in another process.
func (f *Figures) setTimes(reports []*report, senders int, session bool) {
	var first, last *report
	endings := make([]endings, senders+1)
	for _, p := range reports {
		if !p.oversight() {
			first, last = cmp.Or(first, p), p
			endings[p.standing].add(p, session)
			endings[p.standing].first = cmp.Or(endings[p.standing].first, p)
		}
	}
	if len(reports) == 0 {
		return
	}
	first, last = cmp.Or(first, reports[0]), cmp.Or(last, reports[0])
	f.Started, f.Latest, f.Undated = first.Time, last.Time, first.dateless
	keep(first, last)

	var decided ending
	for _, e := range endings {
		keep(e.first, e.final.by, e.reported.by, e.root.by, e.entry.by, e.restart, e.root.open, e.entry.open)
		// That a part of a run in another process went well says nothing of the whole.
		said := e.ending()
		partOnly := decided.by != nil && decided.part &&
			decided.outcome == event.Success && said.by != nil && said.by == decided.top
		if decided.by == nil || partOnly {
			decided = said
		}
	}
	if decided.by == nil {
		return
	}
	// Senders after that one add steps, but do not change how long the run took.
	f.Outcome, f.Started, f.Ended = decided.outcome, decided.by.Time, decided.by.end()
	for _, e := range endings[:decided.by.standing+1] {
		if e.first != nil && !e.first.Time.After(f.Started) {
			f.Started, f.Undated = e.first.Time, e.first.dateless
		}
	}
}

// endings gathers what one sender's reports say of the end of a run.
type endings struct {
	final, reported, root, entry ending
	first, restart               *report
}

func (e *endings) add(p *report, session bool) {
	switch {
	case p.Final:
		e.final = cmp.Or(e.final, ending{by: p, outcome: p.Outcome})
	case p.Outcome != "":
		e.reported.add(p, p.Outcome)
	case p.Kind == event.Start:
		e.restart = p
	case session || !p.Timed || p.SpanID == "" || p.copyOf != nil && p.copyOf.standing <= p.standing:
	case p.ParentID == "":
		e.root.add(p, outcomeOf(p.Status))
	case p.Entry && (p.parent == nil || p.parent.standing > p.standing):
		e.entry.add(p, outcomeOf(p.Status))
	case p.IsAgent && p.Status.Failed() && p.parent != nil && p.parent.standing > p.standing:
		e.entry.add(p, event.Failure) // which a later sender's span around it does not undo
	}
}

// ending returns how the sender says that the run ended, or the zero ending.
func (e *endings) ending() ending {
	if e.final.by != nil {
		return e.final
	}
	last := cmp.Or(e.reported, e.root, e.entry)
	if last.by == nil || last.open != nil || e.restart != nil && e.restart.Time.After(last.by.end()) {
		return ending{}
	}
	if last == e.entry {
		last.part, last.top = true, last.by
		for last.top.parent != nil {
			last.top = last.top.parent
		}
	}
	return last
}

// ending finds the last of several ends and, of those at one moment, the gravest.
type ending struct {
	by      *report
	outcome event.Outcome
	// open is one that is yet to come.
	open *report
	// part says that it is only the end of a span below top.
	part bool
	top  *report
}

var byGravity = []event.Outcome{event.Ended, event.Success, event.Partial, event.Timeout, event.Failure}

func (e *ending) add(p *report, outcome event.Outcome) {
	if p.request() && p.Outcome == "" {
		e.open = p
	}
	var at time.Time
	if e.by != nil {
		at = e.by.end()
	}
	if cmp.Or(p.end().Compare(at), slices.Index(byGravity, outcome)-slices.Index(byGravity, e.outcome)) > 0 {
		e.by, e.outcome = p, outcome
	}
}

// outcomeOf returns the outcome of a run whose top span ended so.
func outcomeOf(status event.Status) event.Outcome {
	switch {
	case status == event.OK:
		return event.Success
	case status.Failed():
		return event.Failure
	}
	return event.Ended
}
