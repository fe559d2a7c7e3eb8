package sampling

import (
	"cmp"
	"maps"
	"slices"
)

const (
	// maxAnswers is the most answers that one call is asked for.
	maxAnswers = 300
	// triesToRepeat is how many answers may lack the recorded choice of tools before
	// it is taken to be beyond both set-ups.
	triesToRepeat = 30
	// steadyAfter is how many equal answers make the old set-up steady.
	steadyAfter = 3
)

// Call is a recorded call at which the new set-up departed.
type Call struct {
	// Answers holds each set-up's answers, in order.
	Answers [2][]Answer
	// Err is the failure that ended the asking, if one did.
	Err error

	ask      func(SetUp) (Answer, error)
	spreads  map[Aspect]*spread
	suspects []*suspect
}

// NewCall returns a call with the new set-up's first answer. ask gets one more answer.
func NewCall(first Answer, ask func(SetUp) (Answer, error)) *Call {
	c := &Call{ask: ask, spreads: map[Aspect]*spread{}}
	c.add(New, first)
	return c
}

// Trait is something that an answer may have: a certain value at an aspect, or any
// value but that.
type Trait struct {
	Aspect
	Value  Value
	AnyBut bool
}

// In reports whether an answer has the trait, and whether it shows that at all.
func (t Trait) In(a Answer) (has, seen bool) {
	seen = !slices.Contains(a.Lacks, t.Part)
	return seen && (a.Departures[t.Aspect] == t.Value) != t.AnyBut, seen
}

// TraitCount counts the answers in which a trait could be seen, and those that had it.
type TraitCount struct{ Had, Seen int }

// suspect is a trait that the new set-up may have more often than the old, at one call.
type suspect struct {
	Trait
	tallies [2]TraitCount
	odds    float64
	test    test
	pool    *pool
	stands  bool
}

// spread counts the values that each set-up gave at an aspect.
type spread struct {
	seen   [2]int
	values [2]map[Value]int
	traits map[Trait]bool // those that are suspected
}

func (s *spread) add(setUp SetUp, aspect Aspect, a Answer) {
	if !slices.Contains(a.Lacks, aspect.Part) {
		s.seen[setUp]++
		s.values[setUp][a.Departures[aspect]]++
	}
}

func (s *spread) tally(setUp SetUp, t Trait) TraitCount {
	had := s.values[setUp][t.Value]
	if t.AnyBut {
		had = s.seen[setUp] - had
	}
	return TraitCount{had, s.seen[setUp]}
}

func (s *spread) distinctDepartures(setUp SetUp) int {
	return len(s.values[setUp]) - min(s.values[setUp][Value{}], 1)
}

// scattered reports whether both set-ups have been asked again, and neither has given
// the recorded value or any value twice.
func (s *spread) scattered() bool {
	return s.seen[Old] > 0 && s.seen[New] > 1 &&
		s.distinctDepartures(Old) == s.seen[Old] && s.distinctDepartures(New) == s.seen[New]
}

func (c *Call) asked() int { return len(c.Answers[Old]) + len(c.Answers[New]) }

// add takes an answer, and suspects what it gives reason to.
func (c *Call) add(setUp SetUp, a Answer) {
	for aspect := range a.Departures {
		if c.spreads[aspect] == nil {
			c.spreads[aspect] = c.spreadSoFar(aspect)
		}
	}
	c.Answers[setUp] = append(c.Answers[setUp], a)
	for _, aspect := range c.aspects() {
		c.spreads[aspect].add(setUp, aspect, a)
		c.suspectAt(aspect, a.Departures[aspect])
	}
	for _, s := range c.suspects {
		at := c.spreads[s.Aspect]
		s.tallies = [2]TraitCount{at.tally(Old, s.Trait), at.tally(New, s.Trait)}
		s.odds = odds(s.tallies)
	}
}

func (c *Call) spreadSoFar(aspect Aspect) *spread {
	s := &spread{values: [2]map[Value]int{{}, {}}, traits: map[Trait]bool{}}
	for setUp, answers := range c.Answers {
		for _, a := range answers {
			s.add(SetUp(setUp), aspect, a)
		}
	}
	return s
}

func (c *Call) aspects() []Aspect {
	return slices.SortedFunc(maps.Keys(c.spreads), func(a, b Aspect) int {
		return cmp.Or(cmp.Compare(a.Part, b.Part), cmp.Compare(a.Field, b.Field))
	})
}

// suspectAt adds the traits at an aspect that the new set-up had in its first answer,
// or has had twice since: any departure, the latest value, and anything but a value
// that the old set-up holds steady.
func (c *Call) suspectAt(aspect Aspect, latest Value) {
	at := c.spreads[aspect]
	traits := []Trait{{Aspect: aspect, AnyBut: true}}
	if latest.Text != "" && !latest.Prose {
		traits = append(traits, Trait{Aspect: aspect, Value: latest})
	}
	if len(at.values[Old]) == 1 && at.seen[Old] >= steadyAfter {
		for steady := range at.values[Old] {
			traits = append(traits, Trait{Aspect: aspect, Value: steady, AnyBut: true})
		}
	}
	for _, t := range traits {
		if !at.traits[t] && at.tally(New, t).Had >= min(c.asked(), 2) {
			at.traits[t] = true
			c.suspects = append(c.suspects, &suspect{Trait: t})
		}
	}
}

func (c *Call) standsAt(aspect Aspect) bool {
	return slices.ContainsFunc(c.suspects, func(s *suspect) bool { return s.stands && s.Aspect == aspect })
}

// Finding is a trait and the answers that bear on it.
type Finding struct {
	Trait
	// Here counts each set-up's answers at the call.
	Here [2]TraitCount
	// Pooled counts them at all the Calls that show the trait, if it was confirmed over
	// those and not by this call alone.
	Pooled [2]TraitCount
	Calls  int
}

// Findings returns the changes that stand at the call, one for each aspect.
func (c *Call) Findings() (found []Finding) {
	for _, s := range c.suspects {
		sameAspect := func(f Finding) bool { return f.Aspect == s.Aspect }
		if !s.stands || slices.ContainsFunc(found, sameAspect) {
			continue
		}
		f := Finding{Trait: s.Trait, Here: s.tallies}
		if !s.test.confirmed() {
			f.Pooled, f.Calls = s.pool.tallies(), len(s.pool.members)
		}
		found = append(found, f)
	}
	return found
}

// Likeliest returns the departure that came nearest to being a finding.
func (c *Call) Likeliest() Finding {
	departures := slices.DeleteFunc(slices.Clone(c.suspects), func(s *suspect) bool { return !s.AnyBut })
	s := slices.MaxFunc(departures, byOdds)
	return Finding{Trait: s.Trait, Here: s.tallies}
}

func byOdds(a, b *suspect) int { return cmp.Compare(a.odds, b.odds) }

// Varying returns the aspects at which both set-ups departed, and no change stands.
func (c *Call) Varying() []Aspect {
	return slices.DeleteFunc(c.aspects(), func(aspect Aspect) bool {
		at := c.spreads[aspect]
		return at.distinctDepartures(Old) == 0 || at.distinctDepartures(New) == 0 || c.standsAt(aspect)
	})
}

// Repeated reports whether any answer had what the record has at an aspect.
func (c *Call) Repeated(aspect Aspect) bool {
	at := c.spreads[aspect]
	return at == nil || at.values[Old][Value{}]+at.values[New][Value{}] > 0
}

// Unrepeated reports whether no answer made the recorded choice of tools, and no
// change in that choice stands.
func (c *Call) Unrepeated() bool { return !c.Repeated(Choice) && !c.standsAt(Choice) }

// Undecided reports whether the call was asked as often as any is, with a change
// still likelier than not.
func (c *Call) Undecided() bool {
	return c.asked() >= maxAnswers && slices.ContainsFunc(c.suspects, func(s *suspect) bool { return s.odds >= 1 })
}
