package run

import (
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
)

// settle lets a coding agent's dialect correct its reports in the light of each other.
func settle(reports []*report) {
	var all []coding.Report
	for _, p := range reports {
		if p.coding == nil {
			continue
		}
		u := coding.Report{
			Coding: p.coding, TraceID: p.Sources[0].TraceID, Channel: p.Sources[0].Channel, Time: p.Time,
			SpanID: p.SpanID, ParentID: p.ParentID,
			Kind: p.Kind, Name: p.Name, CallID: p.CallID, Status: p.Status, Outcome: p.outcome, Usage: p.Usage, Plumbing: p.Plumbing,
		}
		if b := p.bill; b != nil {
			u.Model, u.Cost, u.Stated = b.model, b.cost, b.stated
		}
		all = append(all, u)
	}
	coding.Settle(all)
	for _, p := range reports {
		if p.coding != nil {
			p.takeSettled(&all[0])
			all = all[1:]
		}
	}
}

func (p *report) takeSettled(u *coding.Report) {
	p.Name, p.CallID, p.Status, p.Usage, p.Plumbing = u.Name, u.CallID, u.Status, u.Usage, u.Plumbing
	p.outcome = u.Outcome
	if p.Kind = u.Kind; p.Kind != event.ModelCall {
		p.Model, p.talk = nil, nil
	} else if p.Name = u.Model; p.Model == nil {
		p.Model = new(ModelCall)
	}
	switch {
	case p.Kind != event.ModelCall && p.Usage.Total() == 0 && !u.Stated:
		p.bill = nil
		return
	case p.bill == nil:
		p.bill = new(bill)
	}
	p.bill.model, p.bill.cost, p.bill.stated = u.Model, u.Cost, u.Stated
}
