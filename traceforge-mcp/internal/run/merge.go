package run

import (
	"cmp"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// merge returns one report for each step, in chronological order.
func merge(t *tree, reports []*report) []*report {
	match(t, reports)
	for _, p := range reports {
		if p.Kind == event.ModelCall {
			p.origin.call = p.ownMessages()
		}
	}
	linkHistories(reports)

	followers := map[*report][]*report{}
	var steps []*report
	for _, p := range reports {
		if leader := p.lead(); leader == p {
			steps = append(steps, p)
		} else {
			followers[leader] = append(followers[leader], p)
		}
	}
	for _, p := range steps {
		if others := followers[p]; others != nil {
			p.absorb(others)
		} else {
			p.Sources = []Source{p.Source}
		}
		if call := p.origin.call; call != nil && p.turn != nil {
			call.replied = p.turn.replied
			for _, part := range p.turn.said {
				call.said = append(call.said, part.place)
			}
		}
	}
	return steps
}

// ownMessages returns the origin of a model call that has no other report than p.
func (p *report) ownMessages() *callOrigin {
	return &callOrigin{history: []place{{p.origin.report, messagesField}}, asked: []int32{p.origin.report}}
}

// linkHistories gives each model call of a logged conversation all that came before it.
func linkHistories(reports []*report) {
	type conversation struct {
		last *callOrigin
		// since has what the next call is sent, beyond what the last was.
		since []place
	}
	all := map[string]conversation{} // by the id of its span
	for _, p := range reports {
		id := p.ParentID
		if p.IsAgent {
			id = p.SpanID
		}
		c, call := all[id], p.origin.call
		switch {
		case !p.Continues || p.copyOf != nil:
		case call == nil:
			c.since = append(c.since, place{p.origin.report, messagesField})
			all[id] = c
		case p.Logged:
			call.previous, call.history = c.last, c.since
			if c.last == nil && len(c.since) > 0 {
				call.asked = append(call.asked, c.since[0].report) // the log's own record has its tools
			}
			all[id] = conversation{call, []place{{p.origin.report, replyField}}}
		default: // a span, which has its latest turn itself
			call.previous = c.last
			all[id] = conversation{call, nil}
		}
	}
}

// gravity orders the statuses that stand, whichever reporter reports them. A
// refusal often looks like a failure, and a failure like a success.
var gravity = map[event.Status]int{event.Error: 1, event.TimedOut: 2, event.Cancelled: 3, event.Denied: 4}

// absorb makes p the whole step, of which the others are later reports.
func (p *report) absorb(others []*report) {
	first := *p
	all := append([]*report{&first}, others...)
	pieces := gather(all)
	ended := all[len(all)-1].Time
	slices.SortStableFunc(all, func(a, b *report) int {
		return cmp.Or(cmp.Compare(a.standing, b.standing), cmp.Compare(b.worth(), a.worth()))
	})

	best := all[0]
	p.Report, p.traits, p.counted, p.origin = best.Report, best.traits, best.counted, best.origin
	p.Time, p.spans, p.bill, p.turn = first.Time, 0, nil, nil
	if call := best.origin.call; call != nil {
		p.origin.call = &callOrigin{previous: call.previous}
	}
	for _, q := range all {
		p.Sources, p.spans = append(p.Sources, q.Source), p.spans+q.spans
		if q.copyOf == nil || !q.request() {
			p.fillFrom(q)
		}
	}
	p.Sources = distinct(p.Sources)
	linked := len(all) == 2 && !p.Timed && !p.Logged && best.CallID != "" &&
		best.CallID == all[1].CallID && differ(best.Phase, all[1].Phase)
	if !linked {
		p.spread = spreadOf(all)
	}
	if p.origin.call != nil && pieces != nil {
		p.fillMessages(pieces)
	}
	if p.Kind == event.ModelCall && p.bill == nil {
		p.bill = best.bill
	}
	if p.Duration == 0 && first.request() && !p.Timed && p.Status != "" && !first.Undated && !p.Undated {
		p.Duration = ended.Sub(p.Time)
	}
}

// spreadOf returns how far apart the reports lie that are in the first one's trace.
func spreadOf(reports []*report) int64 {
	first, last := reports[0].Seq, reports[0].Seq
	for _, q := range reports {
		if q.TraceID == reports[0].TraceID {
			first, last = min(first, q.Seq), max(last, q.Seq)
		}
	}
	return last - first
}

// worth is higher for the report that is to be believed before another of its sender's.
func (p *report) worth() int {
	worth := p.Rank * 8
	if !p.Adds {
		worth += 4
	}
	if p.copyOf == nil && p.Kind != event.Span {
		worth += 2
	}
	if p.copyOf == nil && !p.request() {
		worth++
	}
	return worth
}

// distinct leaves each event in once, though it may report a step several times.
func distinct(sources []Source) []Source {
	seen := make(map[Source]bool, len(sources))
	return slices.DeleteFunc(sources, func(s Source) bool {
		again := seen[s]
		seen[s] = true
		return again
	})
}

// fillFrom adds what q says to the step, where that is silent or says less. A later
// sender's report only ever fills a silence.
func (p *report) fillFrom(q *report) {
	own := q.standing == p.standing
	graver := p.Status == "" || own && gravity[q.Status] > gravity[p.Status]
	fuller := q.arguments != 0 && (p.arguments == 0 || own && q.structured && !p.structured)
	p.fillTexts(q, graver, fuller)
	if graver {
		p.Status = q.Status
	}
	if fuller {
		p.arguments, p.structured = q.arguments, q.structured
	}
	if p.Name == "" || p.Name == q.Name && !q.nameFromContent {
		p.Name, p.nameFromContent = q.Name, q.nameFromContent
	}
	p.Duration, p.Delegated = cmp.Or(p.Duration, q.Duration), p.Delegated || own && q.Delegated
	p.SpanID = cmp.Or(p.SpanID, q.SpanID)
	p.ParentID = cmp.Or(p.ParentID, q.ParentID)
	p.CallID = cmp.Or(p.CallID, q.CallID)
	p.Provider, p.ResponseID = cmp.Or(p.Provider, q.Provider), cmp.Or(p.ResponseID, q.ResponseID)
	if own || p.bill == nil || p.Usage.Total() == 0 && !p.bill.stated {
		p.Usage, p.bill = chat.Fuller(p.Usage, q.Usage), p.bill.with(q.bill)
	}
	if p.origin.call != nil && q.origin.call != nil && !q.Piece {
		p.fillMessages(q)
	}
}

// fillTexts is told whether q has the graver status, and the fuller arguments.
func (p *report) fillTexts(q *report, graver, fuller bool) {
	own, other := &p.origin.texts, &q.origin.texts
	if graver {
		own[errorField] = cmp.Or(other[errorField], own[errorField])
	} else if gravity[q.Status] > 0 && gravity[p.Status] > 0 {
		own[errorField] = cmp.Or(own[errorField], other[errorField])
	}
	if fuller || own[inputField] == (place{}) {
		own[inputField] = other[inputField]
	} else if q.request() && q.Reporter == p.Reporter && q.standing == p.standing && differ(q.arguments, p.arguments) {
		own[requestedField] = cmp.Or(own[requestedField], other[inputField]) // and the harness changed them
	}
	for _, f := range []field{textField, outputField, requestedField} {
		own[f] = cmp.Or(own[f], other[f])
	}
}

func (p *report) fillMessages(q *report) {
	call := p.origin.call
	call.asked = append(call.asked, q.origin.call.asked...)
	if q.turn == nil {
		return
	}
	if p.turn == nil {
		p.turn = new(turnParts)
	}
	if p.turn.sent == nil {
		p.turn.sent, call.history = q.turn.sent, q.origin.call.history
	}
	switch {
	case !q.turn.replied, p.turn.replied && q.standing > p.standing:
	case !p.turn.replied || p.turn.reporter != q.Reporter && len(q.turn.said) > len(p.turn.said):
		p.turn.replied, p.turn.reporter, p.turn.said = true, q.Reporter, slices.Clip(q.turn.said)
	case p.turn.reporter == q.Reporter:
		p.turn.extendReply(q.turn.said)
	}
	p.turn.reply = fingerprintOfAll(p.turn.said)
}

// extendReply adds the parts of a reply that its reporter wrote down one by one.
func (t *turnParts) extendReply(parts []messagePart) {
	const maxParts = 1000
	for _, part := range parts {
		known := func(m messagePart) bool {
			return m.is == part.is && m.CallID == part.CallID && (m.CallID != "" || m.print == part.print)
		}
		if len(t.said) < maxParts && !slices.ContainsFunc(t.said, known) {
			t.said = append(t.said, part)
		}
	}
}

// gather returns, as one report, the messages of a call that came in a record
// each. It returns nil if there are none.
func gather(reports []*report) *report {
	var whole *report
	for _, q := range reports {
		if !q.Piece || q.origin.call == nil {
			continue
		}
		if whole == nil {
			whole = &report{origin: origin{call: new(callOrigin)}, turn: new(turnParts)}
			whole.standing = q.standing
		}
		whole.origin.call.history = append(whole.origin.call.history, q.origin.call.history...)
		if q.turn == nil {
			continue
		}
		whole.turn.sent = append(whole.turn.sent, q.turn.sent...)
		if !whole.turn.replied {
			whole.turn.replied, whole.turn.said = q.turn.replied, q.turn.said
		}
	}
	return whole
}
