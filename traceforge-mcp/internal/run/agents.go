package run

import (
	"cmp"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// naming is a name that a report offers for the run's agent.
type naming struct {
	name        string
	fromContent bool
	by          *report
}

// The kinds of naming, the best attested first.
const (
	byStart = iota
	byAttribute
	byAgentSpan
	byService
	byDelegate
	bySealedEvent
	byTopSpan
	namings
)

// namingsOf returns the first naming of each kind, for each sender.
func namingsOf(reports []*report, senders int) [][namings]naming {
	all := make([][namings]naming, senders+1)
	for _, p := range reports {
		offer := func(kind int, name string, fromContent bool) {
			if first := &all[p.standing][kind]; first.name == "" && name != "" {
				*first = naming{name, fromContent, p}
				keep(p)
			}
		}
		switch telemetry := p.Form != dialect.Sealed; {
		case !telemetry && p.Opens:
			offer(byStart, p.Agent, false)
		case !telemetry:
			offer(bySealedEvent, p.Agent, false)
		case p.inTool:
			offer(byDelegate, p.Agent, p.agentFromContent)
		case p.Agent != "":
			offer(byAttribute, p.Agent, p.agentFromContent)
		case p.IsAgent:
			offer(byAgentSpan, dialect.AgentIn(p.Name), true)
		}
		offer(byService, p.Service, false)
		top := p.parent == nil || p.parent.standing > p.standing
		if top && p.Form != dialect.Sealed && p.Kind == event.Span && !p.Entry && (p.ParentID == "" || p.parent == nil) {
			offer(byTopSpan, p.Name, true)
		}
	}
	return all
}

// nameAgents names the run's agent: the first sender to have a name gives the best
// that it has. It then gives each report the agent that took its step, but leaves
// that empty where nothing shows it to be another than the run's.
func (f *Figures) nameAgents(t *tree, reports []*report, senders int) {
	all := namingsOf(reports, senders)
	var best naming
	for _, offered := range all {
		for _, n := range offered {
			best = cmp.Or(best, n)
			if !n.fromContent {
				f.DeclaredAgent = cmp.Or(f.DeclaredAgent, n.name)
			}
		}
	}
	f.Agent, f.AgentFromContent = best.name, best.fromContent
	if !best.fromContent {
		f.DeclaredAgent = ""
	}

	for _, p := range t.downward {
		// An outer span's name is not an agent's where attributes name the agents.
		if p.Agent == "" && p.IsAgent && (all[p.standing][byAttribute].name == "" || p.call != nil) {
			p.Agent = dialect.AgentIn(p.Name)
			p.agentFromContent = p.Agent != ""
		}
		if p.oversight() {
			p.Agent = ""
		}
		above := p.parent
		if above == nil || above.standing > p.standing && p.Service != "" { // which a later sender cannot rename
			continue
		}
		helps := p.Agent != "" && p.Agent != f.Agent && (p.inTool || above.Agent != "" && above.Agent != p.Agent)
		p.Delegated = p.Delegated || above.Delegated || helps || p.inTool && (p.IsAgent || p.Kind == event.ModelCall)
		if p.Agent == "" {
			p.Agent, p.agentFromContent = above.Agent, above.agentFromContent
		}
	}
}
