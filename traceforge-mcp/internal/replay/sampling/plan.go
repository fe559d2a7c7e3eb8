package sampling

import (
	"cmp"
	"slices"
)

// The least promise at which a suspect is followed up: whatever it takes, and while the
// batch has requests to spare or the suspect's pool is on its way to being confirmed.
const (
	likely = 0.04
	faint  = 0.004
)

// SpareFor returns the [Batch.Spare] that keeps an unchanged batch of so many calls
// under three requests a call, given how many its first answers took. A small batch
// gets more.
func SpareFor(calls, requests int) int {
	const least = 120
	return max(calls*26/10, least) - requests
}

// nextWave returns the turns that must be taken. If there are none, it returns the
// most promising of those that may be, within the spare requests.
func (b *Batch) nextWave(spare int) []turn {
	old := b.oldHabits()
	wave := b.plan(old, func(s *suspect) bool {
		return old.promise(s) >= likely || s.pool.promising() && s.odds >= faint
	})
	if len(wave) > 0 || spare <= 0 {
		return wave
	}
	const narrowest = 8
	wave = b.plan(old, func(s *suspect) bool { return s.odds >= faint })
	slices.SortStableFunc(wave, func(a, b turn) int { return cmp.Compare(b.promise, a.promise) })
	return wave[:min(len(wave), max(len(wave)/2, narrowest), spare)]
}

// plan returns a turn for each call that has a suspect to pursue, or whose choice of
// tools has yet to be repeated.
func (b *Batch) plan(old habits, pursue func(*suspect) bool) (wave []turn) {
	for _, c := range b.Calls {
		if c.Err != nil || c.asked() >= maxAnswers {
			continue
		}
		t := turn{call: c}
		for _, s := range c.suspects {
			found := c.standsAt(s.Aspect) || c.standsAt(Choice)
			if !found && pursue(s) && !old.settles(c, s.Aspect) {
				t.suspects, t.promise = append(t.suspects, s), max(t.promise, old.promise(s))
				t.setUps = append(t.setUps, s.worthAsking()...)
			}
		}
		if c.Unrepeated() && c.asked() < triesToRepeat {
			t.setUps = append(t.setUps, Old, New)
		}
		slices.Sort(t.setUps)
		t.setUps = slices.Compact(t.setUps)
		if t.isRound() && b.Random.IntN(2) == 0 {
			slices.Reverse(t.setUps)
		}
		if len(t.setUps) > 0 {
			wave = append(wave, t)
		}
	}
	return wave
}

// habits sums up how the old set-up departs, over all the calls.
type habits struct {
	// calls counts the calls at which it has given each value.
	calls map[Trait]int
	// oneOffs counts, for each part of an answer, the values that it gave at one call alone.
	oneOffs map[string]int
	// seen counts its answers at each aspect, and departed those that lack the recorded value.
	seen, departed map[Aspect]int
	// later counts those that were not a call's first, and novel those of them whose value
	// neither the record nor an earlier one has.
	later, novel map[Aspect]int
	// probes holds the first few calls at which each aspect is scattered.
	probes map[Aspect][]*Call
}

func (b *Batch) oldHabits() habits {
	h := habits{
		calls: map[Trait]int{}, oneOffs: map[string]int{}, probes: map[Aspect][]*Call{},
		seen: map[Aspect]int{}, departed: map[Aspect]int{}, later: map[Aspect]int{}, novel: map[Aspect]int{},
	}
	for _, c := range b.Calls {
		for aspect, at := range c.spreads {
			h.seen[aspect] += at.seen[Old]
			h.departed[aspect] += at.seen[Old] - at.values[Old][Value{}]
			h.later[aspect] += max(at.seen[Old]-1, 0)
			h.novel[aspect] += max(at.distinctDepartures(Old)-1, 0)
			if at.scattered() && c.Err == nil && len(h.probes[aspect]) < answersToShowVolatile {
				h.probes[aspect] = append(h.probes[aspect], c)
			}
			for value := range at.values[Old] {
				if value.Text != "" {
					h.calls[Trait{Aspect: aspect, Value: value}]++
				}
			}
		}
	}
	for trait, calls := range h.calls {
		if calls == 1 {
			h.oneOffs[trait.Part]++
		}
	}
	return h
}

// promise returns a suspect's odds, lowered as far as the old set-up does the like at
// other calls. Nothing lowers those of a trait that the new set-up has always had.
func (h habits) promise(s *suspect) float64 {
	const often, usualShare = 3, 0.1
	switch changed := s.tallies[New]; {
	case changed.Had == changed.Seen:
		return s.odds
	case s.AnyBut && float64(h.departed[s.Aspect]) > usualShare*float64(h.seen[s.Aspect]):
		return s.odds / 500
	case h.calls[s.Trait] > 0:
		return s.odds / 50
	case !s.AnyBut && changed.Had == 1 && len(s.pool.members) == 1 && h.oneOffs[s.Part] >= often:
		return s.odds / 20
	}
	return s.odds
}

// answersToShowVolatile is how many of the old set-up's later answers it takes to show that
// it gives a new value nearly every time, as with a random id.
const answersToShowVolatile = 3

// settles reports whether a call need not be asked about an aspect, because that has had
// a new value every time and is volatile. A few of the calls are asked to find that out.
func (h habits) settles(c *Call, aspect Aspect) bool {
	const leastShare = 0.9
	switch {
	case !c.spreads[aspect].scattered():
		return false
	case h.later[aspect] < answersToShowVolatile:
		return !slices.Contains(h.probes[aspect], c)
	}
	return float64(h.novel[aspect]) >= leastShare*float64(h.later[aspect])
}
