package modeldiff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/ask"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
)

// Money holds the rules on spending.
type Money struct {
	// Price is the store's filter that puts a cost on usage.
	Price ledger.Filter
	// MaxCost is the most that may be spent, or 0 for no limit.
	MaxCost event.Cost
}

// cost returns what an answer to q costs, if that is known.
func (m Money) cost(q rebuild.Question, answer chat.Response) (event.Cost, bool) {
	d := event.Draft{Event: event.Event{
		Kind: event.ModelCall, Model: q.PricedAs(), Provider: q.Company(), Tier: cmp.Or(answer.Tier, q.Tier()),
		Usage: answer.Usage, Extras: answer.Extras,
	}}
	if m.Price(&d) != nil {
		return 0, false
	}
	return d.Cost, d.Priced
}

// Estimate is what some requests are likely to take.
type Estimate struct {
	Requests int
	// Cost leaves out the Unpriced requests.
	Cost     event.Cost
	Unpriced int
	// Hosts holds the providers that may be asked.
	Hosts []string
}

// Add counts one request with its likely usage. It fails as [Estimate.MayAsk] does.
func (e *Estimate) Add(m Money, q rebuild.Question, likely event.Usage) error {
	cost, priced := m.cost(q, chat.Response{Usage: likely})
	e.Requests, e.Cost = e.Requests+1, e.Cost+cost
	if !priced {
		e.Unpriced++
	}
	return e.MayAsk(m, q)
}

// Plus returns the estimate of the requests of both.
func (e *Estimate) Plus(other Estimate) Estimate {
	hosts := slices.Concat(e.Hosts, other.Hosts)
	slices.Sort(hosts)
	return Estimate{e.Requests + other.Requests, e.Cost + other.Cost, e.Unpriced + other.Unpriced, slices.Compact(hosts)}
}

// MayAsk notes where q would go. It fails if m has a maximum and q's price is not known.
func (e *Estimate) MayAsk(m Money, q rebuild.Question) error {
	if !slices.Contains(e.Hosts, q.Host()) {
		e.Hosts = append(e.Hosts, q.Host())
	}
	if _, priced := m.cost(q, chat.Response{Usage: event.Usage{Input: 1}}); !priced && m.MaxCost > 0 {
		return hint.With(fmt.Errorf("--max-cost cannot be kept, because the price of %q is not known", q.Model()),
			"give the price in prices.json in the store's folder, or leave --max-cost out")
	}
	return nil
}

const (
	// unlimitedAnswer is how many tokens are set aside for an answer that has no limit.
	unlimitedAnswer = 16384
	// usualLimit is a limit that every model takes.
	usualLimit = 4096
)

// firstWait is the pause before a failed request is tried again.
var firstWait = 500 * time.Millisecond

// ErrSpent says that no more may be spent.
var ErrSpent = errors.New("the next request could have passed --max-cost")

// Budget sends requests, from many goroutines at once, and keeps what they cost under
// a maximum. Before one is sent, the most that it could cost is set aside.
type Budget struct {
	money  Money
	client ask.Client

	mu          sync.Mutex
	settled     *sync.Cond
	spent       Spent
	left, aside event.Cost
	// overrun is the most by which a request has cost more than was set aside, as it
	// can with a server that ignores limits.
	overrun event.Cost
}

// Spent is what a budget has paid for.
type Spent struct {
	Requests int
	// Cost leaves out the Unpriced requests.
	Cost     event.Cost
	Unpriced int
}

// NewBudget returns a budget of which nothing is spent.
func NewBudget(m Money) *Budget {
	b := &Budget{money: m, left: m.MaxCost, client: ask.Client{FirstWait: firstWait}}
	b.settled = sync.NewCond(&b.mu)
	return b
}

// Spent returns what has been paid for so far.
func (b *Budget) Spent() Spent {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spent
}

// Ask is [ask.Client.Ask], for an answer that can be read. It returns [ErrSpent] if there
// is too little left for q's likely usage, or if the answer was cut short to fit.
func (b *Budget) Ask(ctx, interrupted context.Context, q rebuild.Question, likely event.Usage) (ask.Answer, error) {
	h, err := b.reserve(q, likely)
	if err != nil {
		return ask.Answer{}, err
	}
	answer, err := b.client.Ask(ctx, interrupted, h.question)
	if err != nil {
		b.release(h)
		return ask.Answer{}, err
	}
	reply, err := answer.Read()
	cost, priced := b.money.cost(q, reply.Response)
	b.settle(h, cost, priced)
	if err != nil {
		return ask.Answer{}, fmt.Errorf("%w from %s: %s", ask.ErrOutage, q.Host(), text.Brief(err.Error(), 200))
	}
	if h.lowered > 0 && (reply.CutOff || reply.Usage.Output >= h.lowered) {
		return ask.Answer{}, ErrSpent
	}
	return answer, nil
}

// hold is money that has been set aside for a request.
type hold struct {
	question rebuild.Question
	amount   event.Cost
	// lowered is the limit that question was given so as to fit, or 0.
	lowered int64
}

// reserve sets aside the most that q can cost, given its likely usage. If that is
// more than is left, it lowers q's limit, but not so far that a likely answer is cut.
func (b *Budget) reserve(q rebuild.Question, likely event.Usage) (hold, error) {
	if b.money.MaxCost == 0 {
		return hold{question: q}, nil
	}
	limit := cmp.Or(q.Limit(), unlimitedAnswer)
	least := min(limit, max(2*likely.Output, q.MinLimit(), 32))
	// Another model may split the same text into half as many tokens again.
	most := func(output int64) (event.Cost, bool) {
		return b.money.cost(q, chat.Response{Usage: event.Usage{Input: likely.Input * 3 / 2, Output: output}})
	}
	if _, priced := most(limit); !priced {
		return hold{}, fmt.Errorf("%w, as the price of %q is not known", ErrSpent, q.Model())
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	for output := limit; ; {
		amount, _ := most(output)
		amount += b.overrun
		waitsForFirst := b.spent.Requests == 0 && b.aside > 0 // which shows any overrun
		switch {
		case amount <= b.left-b.aside && !waitsForFirst:
			b.aside += amount
			if output < limit {
				return hold{q.WithLimit(output), amount, output}, nil
			}
			return hold{question: q, amount: amount}, nil
		case b.aside > 0:
			b.settled.Wait()
			output = limit
		case output == least:
			return hold{}, ErrSpent
		default:
			output = max(min(output/2, usualLimit), least)
		}
	}
}

// release gives back a hold whose request was not answered.
func (b *Budget) release(h hold) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.aside -= h.amount
	b.settled.Broadcast()
}

// settle pays for an answer. One whose cost is not known is taken, under a maximum,
// to have cost all that was set aside.
func (b *Budget) settle(h hold, cost event.Cost, priced bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent.Requests++
	if priced {
		b.spent.Cost += cost
	} else {
		b.spent.Unpriced++
		cost = h.amount
	}
	b.left -= cost
	b.overrun += max(cost-h.amount, 0)
	b.aside -= h.amount
	b.settled.Broadcast()
}
