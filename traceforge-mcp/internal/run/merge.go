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
	followers := map[*report][]*report{}
	var steps []*report
	for _, p := range reports {
		if leader := p.lead(); leader == p {
			steps = append(steps, p)
		} else {
			followers[leader] = append(followers[leader], p)
		}
	}
	for leader, others := range followers {
		leader.absorb(others)
	}
	completeHistories(steps)
	return steps
}

// completeHistories gives a call that holds only its latest turn all before it.
func completeHistories(steps []*report) {
	previous := map[*report]*ModelCall{} // by parent
	for _, p := range steps {
		if !p.continues || p.Model == nil {
			continue
		}
		if before := previous[p.parent]; before != nil {
			p.Model.Messages = append(before.Messages, p.Model.Messages...) // the calls share one array
			if before.Messages = slices.Clip(before.Messages); p.Model.Tools == nil {
				p.Model.Tools = before.Tools
			}
		}
		previous[p.parent] = p.Model
	}
}

// gravity orders the statuses that stand, whichever witness reports them. A
// refusal often looks like a failure, and a failure like a success.
var gravity = map[event.Status]int{event.Error: 1, event.TimedOut: 2, event.Cancelled: 3, event.Denied: 4}

// absorb makes p the whole step, of which the others are later reports.
func (p *report) absorb(others []*report) {
	first := *p
	all := append([]*report{&first}, others...)
	pieces := gather(all)
	began, ended := p.Time, all[len(all)-1].Time
	slices.SortStableFunc(all, func(a, b *report) int { return cmp.Compare(b.worth(), a.worth()) })

	best := all[0]
	p.outline, p.content, p.bill, p.talk = best.outline, best.content, nil, nil
	p.arguments, p.structured, p.timed, p.isAgent, p.summary = best.arguments, best.structured, best.timed, best.isAgent, best.summary
	if p.Sources, p.Time = nil, began; best.Model != nil {
		p.Model = new(ModelCall)
	}
	for _, q := range all {
		p.Sources = append(p.Sources, q.Sources...)
		if q.copyOf == nil || !q.request {
			p.fillFrom(q)
		}
	}
	p.Sources = distinct(p.Sources)
	if pieces != nil && p.Model != nil {
		p.fillModel(pieces)
	}
	if p.Duration == 0 && first.request && !p.timed && p.Status != "" {
		p.Duration = ended.Sub(began)
	}
}

// worth is higher for the report that is to be believed before another.
func (p *report) worth() int {
	worth := p.rank * 8
	if !p.adds {
		worth += 4
	}
	if p.copyOf == nil && p.Kind != event.Span {
		worth += 2
	}
	if p.copyOf == nil && !p.request {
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

// fillFrom adds what q says to the step, where that is silent or says less.
func (p *report) fillFrom(q *report) {
	graver := p.Status == "" || gravity[q.Status] > gravity[p.Status]
	fuller := q.arguments != 0 && (p.arguments == 0 || q.structured && !p.structured)
	if p.content != nil {
		p.fillContent(q, graver, fuller)
	}
	if graver {
		p.Status = q.Status
	}
	if fuller {
		p.arguments, p.structured = q.arguments, q.structured
	}
	p.Name, p.Duration = cmp.Or(p.Name, q.Name), cmp.Or(p.Duration, q.Duration)
	p.SpanID, p.ParentID, p.CallID = cmp.Or(p.SpanID, q.SpanID), cmp.Or(p.ParentID, q.ParentID), cmp.Or(p.CallID, q.CallID)
	p.Usage, p.bill = chat.Fuller(p.Usage, q.Usage), p.bill.with(q.bill)
	if p.Model != nil && q.Model != nil && !q.piece {
		p.fillModel(q)
	}
}

// fillContent is told whether q has the graver status, and the fuller arguments.
func (p *report) fillContent(q *report, graver, fuller bool) {
	if graver {
		p.Error = cmp.Or(q.Error, p.Error)
	} else if gravity[q.Status] > 0 {
		p.Error = cmp.Or(p.Error, q.Error)
	}
	if fuller || p.Input == "" {
		p.Input = q.Input
	} else if q.request && q.witness == p.witness && differ(q.arguments, p.arguments) {
		p.Requested = cmp.Or(p.Requested, q.Input) // and the harness changed them
	}
	p.Text, p.Output, p.Requested = cmp.Or(p.Text, q.Text), cmp.Or(p.Output, q.Output), cmp.Or(p.Requested, q.Requested)
}

func (p *report) fillModel(q *report) {
	m, o := p.Model, q.Model
	m.Provider, m.ResponseID = cmp.Or(m.Provider, o.Provider), cmp.Or(m.ResponseID, o.ResponseID)
	if m.Settings = cmp.Or(m.Settings, o.Settings); m.Tools == nil {
		m.Tools = o.Tools
	}
	if q.talk == nil {
		return
	}
	if p.talk == nil {
		p.talk = new(talk)
	}
	if p.talk.sent == nil {
		p.talk.sent, m.Messages = q.talk.sent, o.Messages
	}
	switch {
	case !q.talk.replied:
	case !p.talk.replied || p.talk.witness != q.witness && len(q.talk.said) > len(p.talk.said):
		p.talk.replied, p.talk.witness, p.talk.said, m.Reply = true, q.witness, slices.Clip(q.talk.said), o.Reply
	case p.talk.witness == q.witness:
		p.extendReply(q)
	}
	p.talk.reply = fingerprintOfAll(p.talk.said)
}

// extendReply adds the parts of a reply that its witness wrote down one by one.
func (p *report) extendReply(q *report) {
	const maxParts = 1000
	for i, part := range q.talk.said {
		known := func(m mention) bool {
			return m.is == part.is && m.CallID == part.CallID && (m.CallID != "" || m.print == part.print)
		}
		if len(p.talk.said) >= maxParts || slices.ContainsFunc(p.talk.said, known) {
			continue
		}
		if p.talk.said = append(p.talk.said, part); p.Model.Reply != nil {
			p.Model.Reply = &chat.Message{Role: chat.Assistant, Parts: append(slices.Clip(p.Model.Reply.Parts), q.Model.Reply.Parts[i])}
		}
	}
}

// gather returns, as one report, the messages of a call that came in a record
// each. It returns nil if there are none.
func gather(reports []*report) *report {
	var whole *report
	for _, q := range reports {
		if !q.piece || q.talk == nil || q.Model == nil {
			continue
		}
		if whole == nil {
			whole = &report{outline: outline{Model: new(ModelCall)}, talk: new(talk)}
		}
		whole.talk.sent = append(whole.talk.sent, q.talk.sent...)
		if whole.Model.Messages = append(whole.Model.Messages, q.Model.Messages...); !whole.talk.replied {
			whole.talk.replied, whole.talk.said, whole.Model.Reply = q.talk.replied, q.talk.said, q.Model.Reply
		}
	}
	return whole
}
