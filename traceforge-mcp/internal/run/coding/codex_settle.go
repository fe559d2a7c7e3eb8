package coding

import (
	"cmp"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// codexThread is what the lines so far say of one thread.
type codexThread struct {
	model string
	// named and totalled are the last lines to give the model and the total.
	named, totalled *Report
	// forked is when a copy of another thread began, if that is not over.
	forked time.Time
	// total is the last running total, and recorded says that the call which the
	// next one counts has had a line of its own.
	total    event.Usage
	recorded bool
	// call is the id of this turn's last model call, and pieces await the next.
	call   string
	pieces []*Report
	usage  *Report // the line with the usage of that call
}

func settleCodex(all []Report) {
	threads := map[string]*codexThread{}
	type span struct{ trace, id string }
	models := map[span]string{}
	for i := range all {
		u := &all[i]
		if u.SpanID != "" { // a call's span names no model, but one around it does
			models[span{u.TraceID, u.SpanID}] = cmp.Or(u.model, models[span{u.TraceID, u.ParentID}])
			if u.Kind == event.ModelCall {
				u.ModelName = cmp.Or(u.ModelName, models[span{u.TraceID, u.SpanID}])
			}
		}
		if u.Channel != event.Transcript || u.thread == "" {
			continue
		}
		if threads[u.thread] == nil {
			threads[u.thread] = new(codexThread)
		}
		threads[u.thread].read(u)
	}
	for _, t := range threads {
		t.endCall()
		for _, u := range []*Report{t.named, t.totalled} {
			if u != nil {
				u.Keep = true
			}
		}
	}
}

func (t *codexThread) read(u *Report) {
	if u.model != "" {
		t.model, t.named = u.model, u
	}
	switch {
	case u.role == codexCopy:
		t.forked = u.Time
	case endsCopy(u.thread, u.turn, u.Time.Sub(t.forked)):
		t.forked = time.Time{}
	}
	if u.role == codexTotal {
		if t.recorded || u.total == t.total {
			u.drop()
		}
		t.total, t.totalled, t.recorded = u.total, u, t.recorded && u.total == t.total
	}

	switch {
	case !t.forked.IsZero():
		u.drop()
	case u.role == replyPiece:
		t.pieces = append(t.pieces, u)
	case u.Kind == event.ModelCall:
		u.ModelName, u.CallID = cmp.Or(u.ModelName, t.model), cmp.Or(u.CallID, madeUpID(u))
		t.call, t.usage, t.recorded = u.CallID, u, u.role == plain
		t.endCall()
	case u.Name == "turn_context":
		t.endCall()
		t.call, t.usage = "", nil
	}
}

// endCall gives the pieces to the last call. If the turn has none, they are one
// whose usage never came.
func (t *codexThread) endCall() {
	for _, piece := range t.pieces {
		if t.usage != nil {
			t.usage.Usage = t.usage.Usage.Plus(piece.total)
		}
		piece.CallID = cmp.Or(t.call, madeUpID(t.pieces[0]))
	}
	if t.call == "" && t.pieces != nil {
		t.pieces[0].ModelName = t.model
	}
	t.pieces = nil
}
