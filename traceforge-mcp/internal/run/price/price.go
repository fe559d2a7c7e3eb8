// Package price puts a cost on an event's usage, from a dated table that the
// user's own file overrides. docs/read/cost.md describes both.
package price

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/settings"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Of returns what the built-in table charges for a call, going by e's model,
// provider, tier, usage, extras and time, and sets the cost of each extra. Provider
// and tier may be spelled as the sender did, or be empty. Of reports false if the
// cost is not known, which it is not for a call without usage.
func Of(e *event.Event) (cost event.Cost, known bool) { return list{}.bill(e, e.Time) }

// Guessed reports whether a list's price for u is only a guess, since u does not
// say how much of it was output.
func Guessed(u event.Usage) bool { return u.Unsplit > 0 }

// Filter returns the filter that prices drafts for the store in dir. It leaves
// alone a draft that is priced already, and one whose price it does not know.
func Filter(dir string) func(*event.Draft) error {
	load := settings.Watch(filepath.Join(dir, "prices.json"), userFile.list)
	return func(d *event.Draft) error {
		if d.Priced || d.Usage == (event.Usage{}) && len(d.Extras) == 0 {
			return nil
		}
		if d.Model == "" {
			if d.Usage == (event.Usage{Unsplit: d.Usage.Unsplit}) {
				d.Cost, d.Priced = event.Cost(d.Usage.Unsplit)*flatRate, true
			}
			return nil
		}
		own, err := load()
		if err != nil {
			return err
		}
		d.Cost, d.Priced = own.bill(&d.Event, cmp.Or(d.Time, time.Now()))
		return nil
	}
}

// flatRate is the guess at a token that comes with no model: 0.000003 USD.
const flatRate event.Cost = 3000

// bill is [Of] with l, the user's list, before the built-in table.
func (l list) bill(e *event.Event, at time.Time) (cost event.Cost, known bool) {
	if e.Model == "" || e.Usage == (event.Usage{}) && len(e.Extras) == 0 {
		return 0, false
	}
	tier, inUS := strings.CutSuffix(e.Tier, event.InUS)
	c := call{provider: e.Provider, model: e.Model, tier: tierOf(tier), inUS: inUS, usage: e.Usage, at: at}
	cost, known = l.charge(c)
	for i := 0; known && i < len(e.Extras); i++ {
		extra := &e.Extras[i]
		extra.Cost, known = l.charge(c.beside(extra))
		cost += extra.Cost
	}
	if known && cost <= event.MaxCost {
		return cost, true
	}
	for i := range e.Extras {
		e.Extras[i].Cost = 0
	}
	return 0, false
}

// call is the work of one model.
type call struct {
	provider, model, tier string
	inUS                  bool
	usage                 event.Usage
	at                    time.Time
}

// beside returns the call for extra work that was billed with c. The speed that
// c asked for, and its being free, do not extend to that work.
func (c call) beside(extra *event.Extra) call {
	if c.tier == event.Unbilled || c.tier == fast && extra.Model != c.model {
		c.tier = standard
	}
	c.model, c.usage = extra.Model, extra.Usage
	return c
}

// usSurcharge multiplies Anthropic's rates for a call that was kept in the United States.
const usSurcharge = 1.1

func (l list) charge(c call) (cost event.Cost, known bool) {
	size := c.usage.Input
	switch c.tier {
	case event.Unbilled:
		return 0, true
	case event.Fragment:
		return 0, false
	case event.Summed:
		c.tier, size = standard, 0
	}
	provider, builtIn := findBuiltIn(c.provider, c.model)
	usual, hasUsual := builtIn.at(standard, c.at, size)
	share := 1.0
	if c.inUS {
		share = usSurcharge
	}
	r, found := builtIn.at(c.tier, c.at, size)
	if own := findOwn(l, c.provider, c.model); own != nil {
		// The user's rates hold for every tier that has none of its own.
		if r, found = own.at(c.tier, c.at, size); !found {
			r, found = own.at(standard, c.at, size)
		}
	} else if tierShare, ruled := tierShares[provider][c.tier]; !found && ruled {
		r, found, share = usual, hasUsual, share*tierShare
	}
	if !found {
		return 0, false
	}
	r.WebSearches, r.FileSearches = cmp.Or(r.WebSearches, usual.WebSearches), cmp.Or(r.FileSearches, usual.FileSearches)
	return r.cost(c.usage, share)
}
