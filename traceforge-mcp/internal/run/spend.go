package run

import (
	"cmp"
	"math/bits"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// countOnce prices the steps, and takes away the usage that a span only repeats.
// A span's usage counts only if nothing inside it has any.
func countOnce(t *tree, steps []*report) {
	// These say what lies inside each report, by its place.
	type contents struct {
		usage, stated bool
		model         string
	}
	inside := make([]contents, len(t.downward))
	for _, p := range slices.Backward(t.downward) {
		if p.parent == nil || p.standing > p.parent.standing { // a later sender takes nothing away
			continue
		}
		in, above := inside[p.place], &inside[p.parent.place]
		if step := p.lead(); step.bill != nil && step != p.parent.lead() {
			in = contents{
				in.usage || step.Usage.Total() > 0, in.stated || step.bill.stated, cmp.Or(step.bill.model, in.model),
			}
		}
		*above = contents{above.usage || in.usage, above.stated || in.stated, cmp.Or(above.model, in.model)}
	}

	measured := slices.ContainsFunc(steps, func(p *report) bool {
		return p.Kind == event.ModelCall && p.Usage.Total() > 0
	})
	// payer has, by place, the span whose figures stand for what lies inside it.
	payer := make([]*report, len(t.downward))
	shares := map[*report][]*report{}
	for _, p := range t.downward {
		if p.parent != nil {
			payer[p.place] = payer[p.parent.place]
		}
		step, in, above := p.lead(), inside[p.place], payer[p.place]
		if step != p || p.bill == nil {
			continue
		}
		switch wrapper := p.Kind != event.ModelCall; {
		case wrapper && p.Summary && measured, wrapper && p.Kind == event.Note && p.Erased:
			p.Usage, p.bill = event.Usage{}, nil
		case wrapper && (in.usage || in.stated):
			p.Usage = (event.Usage{})
			if p.bill.stated && p.bill.cost > 0 && !in.stated {
				payer[p.place] = p
			} else {
				p.bill = nil
			}
		default:
			if wrapper {
				p.bill.model, payer[p.place] = cmp.Or(p.bill.model, in.model), p
			}
			p.price()
			if above != nil && p.Usage.Total() > 0 {
				shares[above] = append(shares[above], p)
			} else if above != nil {
				p.bill.covered = above.Usage.Total() > 0 || above.bill.stated
			}
		}
	}
	for span, calls := range shares {
		if span.bill.stated && span.Usage.Total() == 0 {
			divide(span.bill.cost, calls)
		}
	}
}

// divide shares out the cost that was stated for several calls together: by
// their list prices if all have one, and otherwise by their tokens.
func divide(cost event.Cost, calls []*report) {
	weight := func(p *report) uint64 { return uint64(p.Cost) }
	if slices.ContainsFunc(calls, func(p *report) bool { return p.Cost == 0 }) {
		weight = func(p *report) uint64 { return uint64(p.Usage.Total()) }
	}
	var rest uint64
	for _, p := range calls {
		rest += weight(p)
	}
	for _, p := range calls {
		w := weight(p)
		hi, lo := bits.Mul64(uint64(cost), w)
		share, _ := bits.Div64(hi, lo, max(rest, w))
		p.Cost, p.Priced, p.Guessed = event.Cost(share), true, false
		cost, rest = cost-p.Cost, rest-w
	}
}
