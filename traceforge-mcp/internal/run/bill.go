package run

import (
	"cmp"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/price"
)

// labels is what a price list goes by, besides the usage and the time.
type labels struct {
	model, provider, tier string
	extras                []event.Extra
}

// bill is what the reports of a step say of its cost.
type bill struct {
	labels
	// cost is the sender's own figure, if stated is set.
	cost   event.Cost
	stated bool
	// covered says that a span around the step has its usage.
	covered bool
	// sealed has the costs that the step's events were given on arrival.
	sealed []quote
}

// quote is a call with the price that some list put on it.
type quote struct {
	labels
	usage event.Usage
	cost  event.Cost
	known bool
}

// newBill gives p its bill, if it is of a model call or says anything of a cost.
func (p *report) newBill() {
	if p.Kind == event.ModelCall || p.Usage.Total() > 0 || p.Stated || p.quoted != nil && p.Coding == nil {
		p.bill = &bill{labels: labels{p.ModelName, p.Provider, p.Tier, p.Extras}, cost: p.Cost, stated: p.Stated}
	}
	if p.bill != nil && p.quoted != nil {
		p.bill.sealed = []quote{*p.quoted}
	}
	p.Cost, p.Priced = 0, false
}

// with returns b, completed by another report's bill. Either may be nil.
func (b *bill) with(o *bill) *bill {
	if b == nil || o == nil {
		return cmp.Or(b, o)
	}
	b.model = cmp.Or(b.model, o.model)
	b.provider = cmp.Or(b.provider, o.provider)
	b.tier = price.FullerTier(b.tier, o.tier)
	if len(o.extras) > len(b.extras) {
		b.extras = o.extras
	}
	b.sealed = append(b.sealed, o.sealed...)
	if !b.stated {
		b.cost, b.stated = o.cost, o.stated
	}
	return b
}

// listed returns q at the prices of the built-in list.
func (q quote) listed(at time.Time) quote {
	q.extras = slices.Clone(q.extras)
	q.cost, q.known = price.Of(&event.Event{
		Model: q.model, Provider: q.provider, Tier: q.tier, Usage: q.usage, Extras: q.extras, Time: at,
	})
	return q
}

func (q quote) sameExtras(o quote) bool {
	return slices.EqualFunc(q.extras, o.extras, func(a, b event.Extra) bool {
		return a.Model == b.Model && a.Usage == b.Usage
	})
}

func (q quote) sameCall(o quote) bool {
	return q.model == o.model && q.provider == o.provider && q.tier == o.tier && q.usage == o.usage && q.sameExtras(o)
}

// quote returns the list price of the call. A sealed cost stands, as it may be
// from the user's own prices or from the list of its day, unless the call is now
// read as one that the list prices differently.
func (b *bill) quote(usage event.Usage, at time.Time) quote {
	now := quote{labels: b.labels, usage: usage}
	if i := slices.IndexFunc(b.sealed, now.sameCall); i >= 0 {
		return b.sealed[i]
	}
	now = now.listed(at)
	for _, sealed := range b.sealed {
		then := sealed.listed(at)
		if then.cost == now.cost && then.known == now.known &&
			sealed.usage.Total() == usage.Total() && sealed.sameExtras(now) {
			return sealed
		}
	}
	return now
}

// price sets the step's cost, and adds its extras to its usage. A cost that the
// sender stated wins over a list's.
func (p *report) price() {
	b := p.bill
	if !b.stated || len(b.extras) > 0 {
		q := b.quote(p.Usage, p.Time)
		p.Cost, p.Priced, b.extras = q.cost, q.known, q.extras
	}
	if b.stated {
		p.Cost, p.Priced = b.cost, true
	}
	p.Guessed = p.Priced && !b.stated && price.Guessed(p.Usage)
	for _, extra := range b.extras {
		p.Usage = p.Usage.Plus(extra.Usage)
	}
}

// byModel divides the counts of a step among the models that worked on it.
func (b *bill) byModel(c Counts, add func(model string, c Counts)) {
	for _, extra := range b.extras {
		part := Counts{Spend: spendOf(extra.Usage, min(extra.Cost, c.Cost))}
		add(extra.Model, part)
		c.Add(-1, part)
	}
	add(b.model, c)
}

func spendOf(u event.Usage, cost event.Cost) Spend {
	return Spend{
		Tokens: u.Total(), InputTokens: u.Input, OutputTokens: u.Output,
		CacheReadTokens: u.CacheRead, CacheWriteTokens: u.CacheWrite, Cost: cost,
	}
}
