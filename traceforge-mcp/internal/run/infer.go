package run

import (
	"cmp"
	"math"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// ask is a tool call as a model's messages show it.
type ask struct {
	messagePart
	turn int
	// by is the model call in whose reply it is or, if early is set, in whose history.
	by    *report
	early bool
	// result is nil until a model is given it, in the call shownTo.
	result  *messagePart
	shownTo *report
	matched bool
}

// inference follows the conversation through a run's model calls.
type inference struct {
	asks  []*ask
	turns int
	// open has the asks that await their result, and known all: by id, and else by tool.
	open  map[string][]*ask
	known map[string]bool
	// latest has the latest ask of each tool.
	latest map[string]*ask
	// prompted has the prompts that were seen, by the reply that they answer.
	prompted map[fingerprint]map[fingerprint]bool
	// before and after have the inferred steps around each model call.
	before, after map[*report][]*report
}

// infer adds the prompts and the tool calls that only a model's messages show,
// and completes the tool calls that were reported.
func infer(steps []*report) []*report {
	n := inference{
		open: map[string][]*ask{}, known: map[string]bool{}, latest: map[string]*ask{},
		prompted: map[fingerprint]map[fingerprint]bool{},
		before:   map[*report][]*report{}, after: map[*report][]*report{},
	}
	hasPrompts := slices.ContainsFunc(steps, func(p *report) bool { return p.Kind == event.Prompt && !p.Inferred })
	// Without an agent around it, the first call's history is that of other traces.
	ownHistory := slices.ContainsFunc(steps, func(p *report) bool { return p.IsAgent })
	for _, p := range steps {
		if p.Kind != event.ModelCall {
			continue
		}
		if p.turn != nil {
			n.readHistory(p, ownHistory, !hasPrompts && !p.inTool)
			n.readReply(p)
		}
		ownHistory = true
	}
	tools := slices.DeleteFunc(slices.Clone(steps), func(p *report) bool { return p.Kind != event.ToolCall })
	n.matchAsks(tools)
	n.groupParallel(tools)
	for _, a := range n.asks {
		a.by.reach(a.shownTo)
		if a.result == nil && (!a.matched || a.by.turn.sent != nil) {
			a.by.awaited = true
		}
		if !a.matched {
			n.addToolCall(a)
		}
	}

	all := make([]*report, 0, len(steps))
	for _, p := range steps {
		slices.SortStableFunc(n.before[p], func(a, b *report) int { return cmp.Compare(b.Kind, a.Kind) }) // prompts last
		all = append(append(append(all, n.before[p]...), p), n.after[p]...)
	}
	return all
}

func (m *messagePart) key() string { return cmp.Or(m.CallID, m.Tool) }

// readHistory reads what a model was told since it last spoke.
func (n *inference) readHistory(call *report, own, withPrompts bool) {
	sent := call.turn.sent
	end := len(sent)
	for end > 0 && sent[end-1].is < otherOutput {
		end--
	}
	start := end
	for start > 0 && sent[start-1].is >= otherOutput {
		start--
	}
	last, since := sent[start:end], sent[end:]

	calls := slices.DeleteFunc(slices.Clone(last), func(m messagePart) bool { return m.is != toolCall })
	if own && len(since) > 0 && since[0].is == toolResult {
		n.recall(calls, call)
	}
	answered, results := fingerprintOfAll(last), 0
	for _, m := range since {
		switch {
		case m.is == toolResult:
			if m.key() == "" && results < len(calls) { // so only its place says whose it is
				m.CallID, m.Tool = calls[results].CallID, calls[results].Tool
			}
			n.answer(&m, call)
			results++
		case m.is == userText && withPrompts && !n.prompted[answered][m.print]:
			if n.prompted[answered] == nil {
				n.prompted[answered] = map[fingerprint]bool{}
			}
			n.prompted[answered][m.print] = true
			prompt := inferred(event.Prompt, call)
			prompt.origin.texts[textField] = m.place
			n.before[call] = append(n.before[call], prompt)
		}
	}
}

// recall reads the tool calls of a reply as a later history repeats them. The
// record of the reply itself may lack their ids, some of them, or all.
func (n *inference) recall(calls []messagePart, by *report) {
	n.turns++
	turn, unknown := n.turns, []messagePart(nil)
	for _, m := range calls {
		nameless := n.open[m.Tool]
		same := func(a *ask) bool { return a.print == m.print }
		i := slices.IndexFunc(nameless[:min(len(nameless), maxParallel)], same)
		switch {
		case n.known[m.key()]:
		case i >= 0:
			a := nameless[i]
			a.CallID, turn = m.CallID, a.turn
			nameless[i] = nameless[0]
			n.open[m.Tool], n.open[m.CallID], n.known[m.CallID] = nameless[1:], []*ask{a}, true
		case n.latest[m.Tool] != nil && same(n.latest[m.Tool]) && n.latest[m.Tool].result == nil:
			// The framework has given the call an id of its own, or dropped it.
			n.open[m.key()] = append(n.open[m.key()], n.latest[m.Tool])
			delete(n.latest, m.Tool)
		default:
			unknown = append(unknown, m)
		}
	}
	for _, m := range unknown {
		n.add(&ask{messagePart: m, turn: turn, by: by, early: true})
	}
}

func (n *inference) readReply(call *report) {
	if call.turn.reply != 0 {
		delete(n.prompted, call.turn.reply) // the same words may now be said again
	}
	n.turns++
	for i, m := range call.turn.said {
		switch m.is {
		case toolCall:
			n.add(&ask{messagePart: m, turn: n.turns, by: call})
		case toolResult: // of a tool that the provider ran
			n.answer(&call.turn.said[i], call)
		}
	}
}

func (n *inference) add(a *ask) {
	open := n.open[a.key()]
	if len(open) > 0 && open[0].turn != a.turn {
		open = nil // they were never answered
	}
	n.asks, n.open[a.key()], n.known[a.key()] = append(n.asks, a), append(open, a), true
	n.latest[a.Tool] = a
}

func (n *inference) answer(result *messagePart, call *report) {
	for _, key := range []string{result.CallID, result.Tool} {
		if open := n.open[key]; len(open) > 0 {
			open[0].result, open[0].shownTo, n.open[key] = result, call, open[1:]
			return
		}
	}
}

// matchAsks finds the reported call for each ask, by ever weaker evidence.
func (n *inference) matchAsks(tools []*report) {
	type key struct {
		id, name  string
		arguments fingerprint
	}
	if len(n.asks) == 0 {
		return
	}
	uses := map[string]int{}
	for _, a := range n.asks {
		uses[a.CallID]++
	}
	noArguments := key{arguments: fingerprintOf("{}")}
	for _, keyOf := range []func(key) key{
		func(k key) key { return k },
		func(k key) key { return key{id: k.id} },
		func(k key) key { return key{name: k.name, arguments: k.arguments} },
		func(k key) key { return key{name: k.name} },
		func(k key) key { return key{arguments: k.arguments} },
	} {
		waiting := map[key][]*report{}
		for _, p := range tools {
			if k := keyOf(key{p.CallID, p.Name, p.arguments}); p.Turn == 0 && k != (key{}) && k != noArguments {
				waiting[k] = append(waiting[k], p)
			}
		}
		for _, a := range n.asks {
			k := keyOf(key{a.CallID, a.Tool, a.print})
			calls := waiting[k]
			if a.matched || len(calls) == 0 {
				continue
			}
			sure := k.id != "" && uses[k.id] == 1 // whatever the clocks say
			for !sure && len(calls) > 0 && a.follows(calls[0]) {
				calls = calls[1:]
			}
			if len(calls) > 0 && (sure || !a.precedes(calls[0])) {
				a.matched = true
				calls[0].complete(a)
				calls[0].reach(a.by)
				calls[0].reach(a.shownTo)
				calls = calls[1:]
			}
			waiting[k] = calls
		}
	}
}

// follows reports whether the ask was made after a call began.
func (a *ask) follows(call *report) bool {
	return !a.early && a.by.Timed && call.Time.Before(a.by.Time)
}

// precedes reports whether the ask had been answered before a call began.
func (a *ask) precedes(call *report) bool {
	return a.shownTo != nil && a.shownTo.Timed && call.Timed && call.Time.After(a.shownTo.end())
}

// complete adds to a tool call what the model's messages show of it.
func (p *report) complete(a *ask) {
	p.Turn, p.Name, p.CallID = a.turn, cmp.Or(p.Name, a.Tool), cmp.Or(p.CallID, a.CallID)
	p.nameFromContent = p.nameFromContent && p.Name != a.Tool
	texts := &p.origin.texts
	switch {
	case p.arguments == 0, p.Form != dialect.Sealed && a.structured && !p.structured:
		texts[inputField], p.arguments = a.place, a.print
	case p.structured && a.structured && p.arguments != a.print:
		texts[requestedField] = cmp.Or(texts[requestedField], a.place)
	}
	if a.result == nil {
		return
	}
	texts[outputField] = cmp.Or(texts[outputField], a.result.place)
	if a.result.failed && (p.Status == "" || p.Status == event.OK) && a.shownTo.standing <= p.standing {
		p.Status, texts[errorField] = event.Error, a.result.place
	} else if p.Inferred || p.Timed {
		p.Status = cmp.Or(p.Status, event.OK)
	}
}

// groupParallel gives one turn to tool calls that ran at the same time, where no
// message shows that they were asked for together.
func (n *inference) groupParallel(tools []*report) {
	longest := map[*report]*report{} // in each call or agent
	for _, p := range tools {
		if p.Turn != 0 || !p.Timed {
			continue
		}
		other := longest[p.call]
		if other != nil && overlap(other, p) {
			if other.Turn == 0 {
				n.turns++
				other.Turn = n.turns
			}
			p.Turn = other.Turn
		}
		if other == nil || p.end().After(other.end()) {
			longest[p.call] = p
		}
	}
}

func (n *inference) addToolCall(a *ask) {
	p := inferred(event.ToolCall, a.by)
	p.standing = math.MaxInt // so that any sender may give its result
	p.complete(a)
	if a.shownTo != nil && a.shownTo != a.by {
		p.Sources = append(p.Sources, a.shownTo.chiefSources()...)
	}
	if a.early {
		n.before[a.by] = append(n.before[a.by], p)
	} else {
		p.Time, n.after[a.by] = a.by.end(), append(n.after[a.by], p)
	}
}

// chiefSources returns the most telling of p's events. A call whose messages came
// in a log record each may have thousands, and as many steps inferred from it.
func (p *report) chiefSources() []Source { return slices.Clip(p.Sources[:min(len(p.Sources), 4)]) }

// inferred returns a step that was seen in the messages of a model call.
func inferred(kind event.Kind, call *report) *report {
	p := new(report)
	p.Step = Step{
		Kind: kind, Inferred: true, Agent: call.Agent, Sender: call.Sender, Delegated: call.Delegated,
		Time: call.Time, Undated: call.Undated, ParentID: call.ParentID, Sources: call.chiefSources(),
	}
	p.agentFromContent, p.dateless = call.agentFromContent, call.dateless
	return p
}
