package comparison

import (
	"maps"
	"slices"
)

// Tally counts the rows of one or more comparisons.
type Tally struct {
	CallSites int
	Buckets   map[Bucket]int // holds no zeros
	Standing  int            // behavioural and halted roots that are not noise
}

// Roots returns how many rows are roots.
func (t Tally) Roots() int {
	return t.Buckets[Behavioural] + t.Buckets[Halted] + t.Buckets[Errored]
}

// Change is the comparisons that share a change id, without their controls.
type Change struct {
	ID          string
	Comparisons []Comparison
}

// Changes groups comparisons by change id, keeping their order. Controls and
// comparisons with no change id are left out.
func Changes(comparisons []Comparison) []Change {
	var changes []Change
	index := map[string]int{}
	for _, c := range comparisons {
		if c.IsControl || c.ChangeID == "" {
			continue
		}
		i, ok := index[c.ChangeID]
		if !ok {
			i = len(changes)
			index[c.ChangeID] = i
			changes = append(changes, Change{ID: c.ChangeID})
		}
		changes[i].Comparisons = append(changes[i].Comparisons, c)
	}
	return changes
}

// Tally sums the change's comparisons.
func (c Change) Tally() Tally {
	sum := Tally{Buckets: map[Bucket]int{}}
	for _, each := range c.Comparisons {
		sum.CallSites += each.Tally.CallSites
		sum.Standing += each.Tally.Standing
		for bucket, n := range each.Tally.Buckets {
			sum.Buckets[bucket] += n
		}
	}
	return sum
}

// Traces returns how many traces were compared. It is less than the number of
// comparisons when a later batch reused the change id.
func (c Change) Traces() int {
	return len(c.distinct(func(each Comparison) string { return each.TraceID }))
}

// Models returns the compared models, sorted.
func (c Change) Models() []string {
	return c.distinct(func(each Comparison) string { return each.ComparedModel })
}

func (c Change) distinct(field func(Comparison) string) []string {
	set := map[string]bool{}
	for _, each := range c.Comparisons {
		set[field(each)] = true
	}
	delete(set, "")
	return slices.Sorted(maps.Keys(set))
}
