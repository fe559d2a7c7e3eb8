package sampling

import "slices"

// The test, and why a batch with no real change has a finding at most 5% of the time.
//
//  1. A round asks both set-ups, in an order that a coin decides. The traits that it
//     tests were chosen before it, from earlier answers.
//  2. If nothing has changed, the two requests are alike. So when just one of the two
//     answers has a trait, it is the new set-up's with a chance of one half, however
//     noisy the model or the judge is.
//  3. A test starts with 1, and in such a round multiplies that by 1+stake if it was
//     the new set-up's, and by 1-stake if not. That is a fair bet, at one call or over
//     many. By Ville's inequality it ever reaches 1/p with a chance of at most p.
//  4. The n tests that begin in the w-th wave to begin any each get p = alpha/(n·w·(w+1)).
//     Over all waves these add up to less than alpha.
const alpha = 0.05

// stakes holds one for an old set-up that is steady, and one for a noisy one. A test
// starts with half on each.
var stakes = [...]float64{0.9, 0.5}

// test is the bet on one trait. The zero test has not begun.
type test struct {
	wealth [len(stakes)]float64
	goal   float64
	won    bool
}

func (t *test) begun() bool     { return t.goal > 0 }
func (t *test) confirmed() bool { return t.won }

func (t *test) begin(goal float64) {
	t.goal = goal
	for i := range t.wealth {
		t.wealth[i] = 1 / float64(len(stakes))
	}
}

func (t *test) total() float64 { return t.wealth[0] + t.wealth[1] }

// bet takes a round in which just one set-up's answer had the trait.
func (t *test) bet(inNew bool) {
	for i, stake := range stakes {
		if !inNew {
			stake = -stake
		}
		t.wealth[i] *= 1 + stake
	}
	t.won = t.won || t.begun() && t.total() >= t.goal
}

func goal(tests, wave int) float64 { return float64(tests*wave*(wave+1)) / alpha }

// beginTests gives a goal to each test that a wave's rounds are the first of.
func (b *Batch) beginTests(wave []turn) {
	beginning := map[*test]bool{}
	for _, t := range wave {
		if !t.isRound() {
			continue
		}
		for _, s := range t.suspects {
			if !s.test.begun() {
				beginning[&s.test] = true
			}
			if !s.pool.test.begun() && len(s.pool.members) > 1 {
				beginning[&s.pool.test] = true
			}
		}
	}
	if len(beginning) > 0 {
		b.openings++
	}
	for t := range beginning {
		t.begin(goal(len(beginning), b.openings))
	}
}

// weigh settles the bets of a turn that has been taken.
func (t turn) weigh() {
	if !t.isRound() || t.call.Err != nil {
		return
	}
	old, changed := t.call.Answers[Old], t.call.Answers[New]
	for _, s := range t.suspects {
		inOld, seenInOld := s.In(old[len(old)-1])
		inNew, seenInNew := s.In(changed[len(changed)-1])
		if seenInOld && seenInNew && inOld != inNew {
			s.test.bet(inNew)
			s.pool.test.bet(inNew)
		}
	}
}

// pool is one trait at all the calls that show it.
type pool struct {
	members []*suspect
	test    test
}

// promising reports whether the pool's test is on its way to being confirmed.
func (p *pool) promising() bool { return !p.test.confirmed() && p.test.total() >= 5 }

func (p *pool) tallies() (sum [2]TraitCount) {
	for _, s := range p.members {
		for setUp, t := range s.tallies {
			sum[setUp] = TraitCount{sum[setUp].Had + t.Had, sum[setUp].Seen + t.Seen}
		}
	}
	return sum
}

// share lets a confirmed trait stand at each call whose own answers bear it out. If
// the old set-up has the trait too, some of the calls are in the pool by chance, and
// each needs its own test.
func (p *pool) share() {
	const rare, borneOut = 0.05, 10
	if !p.test.confirmed() {
		return
	}
	if old := p.tallies()[Old]; float64(old.Had) > rare*float64(old.Seen) {
		return
	}
	for _, s := range p.members {
		onlyInNew := s.tallies[Old].Seen > 0 && s.tallies[Old].Had == 0
		s.stands = s.stands || onlyInNew && (!s.AnyBut || s.odds >= borneOut)
	}
}

// nameACall lets a confirmed trait that stands at no call stand at its likeliest.
func (p *pool) nameACall() {
	if p.test.confirmed() && !slices.ContainsFunc(p.members, func(s *suspect) bool { return s.stands }) {
		slices.MaxFunc(p.members, byOdds).stands = true
	}
}
