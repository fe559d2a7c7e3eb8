package run

import (
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// group joins the reports of one step. They form a tree whose root leads them.
type group struct {
	// place is the report's in chronological order.
	place int
	// copyOf is set on a span that was sent more than once, to the copy that counts.
	copyOf *report
	leader *report
	// reporters has a bit for each reporter. A leader's has those of its whole group.
	reporters uint64
	// answered marks a request whose result has been found.
	answered bool
}

// lead returns the leader of p's group, which is its earliest report.
func (p *report) lead() *report {
	for p.leader != nil {
		if p.leader.leader != nil {
			p.leader = p.leader.leader
		}
		p = p.leader
	}
	return p
}

func join(a, b *report) {
	a, b = a.lead(), b.lead()
	if a.place > b.place {
		a, b = b, a
	}
	if a != b {
		b.leader = a
		a.reporters |= b.reporters
	}
}

// strangers reports whether no reporter has seen the steps of both a and b, so
// that they could be one step.
func strangers(a, b *report) bool { return a.lead().reporters&b.lead().reporters == 0 }

// match groups the reports that are of one step. The surest evidence goes first.
func match(t *tree, reports []*report) {
	bits := map[string]int{}
	var calls, logged []*report
	for _, p := range reports {
		if _, known := bits[p.Reporter]; !known {
			bits[p.Reporter] = len(bits)
		}
		p.reporters = 1 << (bits[p.Reporter] % 64)
	}
	for _, p := range reports {
		switch {
		case p.copyOf != nil:
			join(p, p.copyOf)
		case p.Logged:
			logged = append(logged, p)
		case p.isCall() || p.Kind == event.Prompt:
			calls = append(calls, p)
		}
	}
	matchLogged(logged)
	calls = matchAdditions(calls)
	matchIDs(calls)
	matchHalves(calls)
	several := slices.ContainsFunc(calls, func(p *report) bool { return p.Reporter != calls[0].Reporter })
	if several {
		matchSideBySide(calls)
	}
	matchNested(t, calls)
	if several {
		matchLikenesses(calls)
	}
}

// matchLogged joins each result in a logged conversation to its request: the first
// that is still open among those of the latest reply to have its id, or else its
// name. A log has each message once, so an id that comes again is another call's.
func matchLogged(logged []*report) {
	type key struct{ conversation, id, name string }
	open := map[key][]*report{}
	for _, p := range logged {
		byID, byName, byPlace := key{p.ParentID, p.CallID, ""}, key{p.ParentID, "", p.Name}, key{conversation: p.ParentID}
		if p.request() {
			for _, k := range slices.Compact([]key{byID, byName, byPlace}) {
				if len(open[k]) > 0 && open[k][0].Seq != p.Seq {
					open[k] = nil // an earlier reply's, which were never answered
				}
				open[k] = append(open[k], p)
			}
		}
		if !p.result() {
			continue
		}
		keys := []key{byID, byName}
		if p.CallID == "" {
			keys = keys[1:]
		}
		for _, k := range keys { // with no name, byName is byPlace
			for len(open[k]) > 0 && open[k][0].answered {
				open[k] = open[k][1:]
			}
			if len(open[k]) > 0 && !differ(open[k][0].CallID, p.CallID) {
				open[k][0].answered = true
				join(p, open[k][0])
				break
			}
		}
	}
}

// matchAdditions joins what only adds to a call to the span that it lies in. The
// messages that lie in none are a call from one reply to the next. It returns
// the reports that are left to match.
func matchAdditions(calls []*report) []*report {
	pending := map[string]*report{} // by the parent's id
	return slices.DeleteFunc(calls, func(p *report) bool {
		switch {
		case !p.Adds:
			return false
		case p.parent != nil && p.parent.Kind == p.Kind:
			join(p, p.parent)
			return p.Piece
		case p.Piece:
			if first := pending[p.ParentID]; first != nil {
				join(p, first)
			}
			pending[p.ParentID] = p
			if p.turn != nil && p.turn.replied {
				delete(pending, p.ParentID)
				return false
			}
			return true
		case p.CallID == "" && p.likeness == 0:
			p.demote()
			return true
		}
		return false
	})
}

// demote makes a report of a call that was none the report of a plain span or note.
func (p *report) demote() {
	p.Kind, p.Plumbing, p.turn = event.Span, true, nil
	if p.SpanID == "" {
		p.Kind = event.Note
	}
}

// matchIDs joins the reports that give their call the same id.
func matchIDs(calls []*report) {
	type key struct {
		kind         event.Kind
		id, reporter string
	}
	latest := map[key]*report{}
	for _, p := range calls {
		for _, id := range []string{p.CallID, p.ResponseID} {
			if id == "" {
				continue
			}
			anyone, own := key{p.Kind, id, ""}, key{p.Kind, id, p.Reporter}
			if other := latest[anyone]; other != nil && !reuses(p, latest[own], other) {
				join(p, other)
			}
			latest[anyone] = p
			asked := latest[own]
			switch {
			case p.Timed || p.request():
				latest[own] = p
			case p.result() && asked != nil:
				asked.answered = true
			}
		}
	}
}

// reuses reports whether p is a new call under the id of other, since its reporter
// has seen an earlier call of that group. Some models and gateways repeat ids.
func reuses(p, earlier, other *report) bool {
	switch {
	case earlier == nil || earlier.lead() != other.lead():
		return false
	case !p.Timed: // a request that says the same may be a copy
		return p.request() && earlier.answered && (differ(p.Name, earlier.Name) || differ(p.arguments, earlier.arguments))
	case !earlier.Timed:
		return false
	}
	// A gateway sees each call once.
	return !overlap(earlier, p) || p.Channel == event.Gateway || p.call != earlier && differ(p.likeness, earlier.likeness)
}

// overlap reports whether b, which began no sooner than a, began while a ran.
func overlap(a, b *report) bool { return b.Time.Before(a.end()) || b.Time.Equal(a.Time) }

// matchHalves joins each result that has no id to the latest request like it.
func matchHalves(calls []*report) {
	type key struct {
		reporter string
		likeness fingerprint
	}
	waiting := map[key][]*report{}
	for _, p := range calls {
		if p.Timed || p.CallID != "" || !p.request() && !p.result() {
			continue
		}
		// A result that leaves out the arguments is like the name alone.
		exact, byName := key{p.Reporter, p.likeness}, key{p.Reporter, fingerprintOf(p.Name).and(0)}
		if p.request() {
			waiting[exact] = append(waiting[exact], p)
			waiting[byName] = append(waiting[byName], p)
			continue
		}
		for len(waiting[exact]) > 0 {
			last := len(waiting[exact]) - 1
			request := waiting[exact][last]
			waiting[exact] = waiting[exact][:last]
			if !request.answered {
				request.answered = true
				join(p, request)
				break
			}
		}
	}
}

// matchLikenesses joins the nth step of one likeness that a reporter saw to the
// nth that another saw. It is for reporters whose clocks say too little.
func matchLikenesses(calls []*report) {
	type key struct {
		kind     event.Kind
		likeness fingerprint
	}
	type cursor struct {
		key
		reporter string
	}
	seen, next := map[key][]*report{}, map[cursor]int{}
	for _, p := range calls {
		if p.likeness == 0 || p.Kind == event.Span {
			continue
		}
		k := key{p.Kind, p.likeness}
		c := cursor{k, p.Reporter}
		i := next[c]
		for ; i < len(seen[k]); i++ {
			q := seen[k][i]
			if q.lead() == p.lead() || strangers(p, q) && (!p.Timed || !q.Timed) && !conflict(p, q) {
				join(p, q)
				break
			}
		}
		next[c] = i + 1
		if i == len(seen[k]) {
			seen[k] = append(seen[k], p)
		}
	}
}

// conflict reports whether ids show that a and b are different calls. A proxy's
// ids are its own, and say nothing of another reporter's.
func conflict(a, b *report) bool {
	if a.Kind == event.ModelCall {
		return differ(a.ResponseID, b.ResponseID)
	}
	return differ(a.CallID, b.CallID) && a.Channel != event.Proxy && b.Channel != event.Proxy
}
