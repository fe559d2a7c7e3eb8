package sampling

import "math"

// account is one explanation of a suspect: how often each set-up has the trait.
type account struct {
	rates  [2]float64
	weight float64
}

// The accounts in which something has changed, and those in which it is noise. The
// weights of each list add up to 1.
var (
	changes = []account{
		{[2]float64{0.002, 0.97}, 0.25},
		{[2]float64{0.002, 0.25}, 0.35},
		{[2]float64{0.12, 0.5}, 0.1},
		{[2]float64{0.3, 0.97}, 0.2},
		{[2]float64{0.55, 0.97}, 0.1},
	}
	noises = []account{
		{[2]float64{0.002, 0.002}, 0.35},
		{[2]float64{0.04, 0.04}, 0.15},
		{[2]float64{0.15, 0.15}, 0.1},
		{[2]float64{0.3, 0.3}, 0.2},
		{[2]float64{0.6, 0.6}, 0.1},
		{[2]float64{0.97, 0.97}, 0.1},
	}
)

// likelihood returns the chance of some answers under the accounts, less the one
// answer that raised the suspicion. It also returns the chance that each set-up's next
// answer has the trait.
func likelihood(accounts []account, tallies [2]TraitCount) (chance float64, next [2]float64) {
	tallies[New] = TraitCount{tallies[New].Had - 1, tallies[New].Seen - 1}
	for _, a := range accounts {
		p := a.weight
		for setUp, t := range tallies {
			p *= math.Pow(a.rates[setUp], float64(t.Had)) * math.Pow(1-a.rates[setUp], float64(t.Seen-t.Had))
		}
		chance += p
		next[Old], next[New] = next[Old]+p*a.rates[Old], next[New]+p*a.rates[New]
	}
	return chance, [2]float64{next[Old] / chance, next[New] / chance}
}

// odds returns how much better a change explains some answers than noise does.
func odds(tallies [2]TraitCount) float64 {
	change, _ := likelihood(changes, tallies)
	noise, _ := likelihood(noises, tallies)
	return change / noise
}

// worthAsking returns both set-ups while a change is the likelier, since only a round
// can confirm it. Otherwise it returns the one whose answer would best clear the doubt.
func (s *suspect) worthAsking() []SetUp {
	if s.odds > 0.99 || s.tallies[Old].Seen == 0 {
		return []SetUp{Old, New}
	}
	_, change := likelihood(changes, s.tallies)
	_, noise := likelihood(noises, s.tallies)
	if divergence(noise[Old], change[Old]) > divergence(noise[New], change[New]) {
		return []SetUp{Old}
	}
	return []SetUp{New}
}

// divergence is Kullback and Leibler's, between two chances.
func divergence(p, q float64) float64 {
	return p*math.Log(p/q) + (1-p)*math.Log((1-p)/(1-q))
}
