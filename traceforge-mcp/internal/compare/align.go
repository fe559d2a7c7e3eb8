package compare

import (
	"fmt"
	"math"
	"slices"
)

// maxUnlike is how long two runs may be if they differ throughout. The work
// goes by length times difference, so runs that are alike may be far longer.
const maxUnlike = 20_000

// A symbol stands for a text: equal texts have equal symbols.
type symbol int32

// key describes a step ever more closely: its kind, then its tool too, then
// also its arguments, action or words.
type key struct{ kind, name, exact symbol }

// The costs that an alignment minimises. Two steps of one kind are better
// paired than left alone, but not at the price of a closer pair.
const (
	costAlone    = 4
	costSameName = 5
	costSameKind = 7
	costNever    = math.MaxInt32 / 4
)

func pairCost(a, b key) int32 {
	switch {
	case a.exact == b.exact:
		return 0
	case a.name == b.name:
		return costSameName
	case a.kind == b.kind:
		return costSameKind
	default:
		return costNever
	}
}

// pair is two steps at the same place in their runs. One may be nil.
type pair struct{ a, b *step }

// alignRuns returns every step of both runs once, in order. What the agent did
// is aligned first, and words only in between, so that no wording can pull two
// calls apart.
func alignRuns(a, b []*step) ([]pair, error) {
	actions := func(steps []*step) []*step {
		return slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return !s.acts() })
	}
	anchors, err := align(actions(a), actions(b))
	if err != nil {
		return nil, err
	}
	var pairs []pair
	for _, anchor := range anchors {
		if anchor.a == nil || anchor.b == nil {
			continue
		}
		i, j := slices.Index(a, anchor.a), slices.Index(b, anchor.b)
		between, err := align(a[:i], b[:j])
		if err != nil {
			return nil, err
		}
		pairs = append(append(pairs, between...), anchor)
		a, b = a[i+1:], b[j+1:]
	}
	rest, err := align(a, b)
	return append(pairs, rest...), err
}

// align returns a cheapest alignment of a and b. Among equals it pairs steps
// as early as it can, so what a and b start with in common is always paired.
//
// This is Ukkonen's edit distance: search a band about the diagonal, and widen
// it until no path that leaves it could be cheaper.
func align(a, b []*step) ([]pair, error) {
	keysA, keysB := keys(a), keys(b)
	skew := max(len(a)-len(b), len(b)-len(a))
	for slack := 16; ; {
		band := newBand(len(a), len(b), slack)
		if band.cells() > maxUnlike*maxUnlike {
			return nil, fmt.Errorf("%w: runs of %d and %d steps differ too much to align; "+
				"runs that differ throughout may have up to %d steps each",
				ErrIncomparable, len(a), len(b), maxUnlike)
		}
		// To stray by n beyond the skew, a path leaves 2n more steps alone.
		enough := min((band.search(keysA, keysB)/costAlone-skew)/2, len(a), len(b))
		if enough <= slack {
			return band.follow(a, b), nil
		}
		slack = min(8*slack, enough)
	}
}

func keys(steps []*step) []key {
	keys := make([]key, len(steps))
	for i, s := range steps {
		keys[i] = s.key
	}
	return keys
}

// The moves from one cell of a band, which take two bits each.
const (
	takeBoth = iota
	takeA
	takeB
)

// band is the cells (i, j) of an n by m table with below ≤ j-i ≤ above. Each
// holds the best first move for aligning a[i:] with b[j:].
type band struct {
	n, m, below, above int
	moves              [][]byte
}

func newBand(n, m, slack int) *band {
	return &band{n: n, m: m, below: min(0, m-n) - slack, above: max(0, m-n) + slack}
}

// columns returns the range of j, from first up to end, in row i.
func (t *band) columns(i int) (first, end int) { return max(0, i+t.below), min(t.m, i+t.above+1) }

func (t *band) cells() (cells int64) {
	for i := range t.n {
		first, end := t.columns(i)
		cells += int64(end - first)
	}
	return cells
}

// search fills the band from its last cell back, and returns the cost of the
// best path within it.
func (t *band) search(a, b []key) int {
	t.moves = make([][]byte, t.n)
	costs := make([]int32, t.m+1) // of the row below, as it is overwritten with this one
	for j := range costs {
		costs[j] = int32(t.m-j) * costAlone
		if j < t.n+t.below {
			costs[j] = costNever
		}
	}
	for i := t.n - 1; i >= 0; i-- {
		first, end := t.columns(i)
		moves := make([]byte, (end-first+3)/4)
		diagonal, right := costs[end], int32(costNever)
		if end == t.m {
			right = int32(t.n-i) * costAlone
		}
		costs[end] = right
		for j := end - 1; j >= first; j-- {
			best, move := diagonal+pairCost(a[i], b[j]), byte(takeBoth)
			if diagonal = costs[j]; diagonal+costAlone < best {
				best, move = diagonal+costAlone, takeA
			}
			if right+costAlone < best {
				best, move = right+costAlone, takeB
			}
			costs[j], right = best, best
			cell := uint(j - first)
			moves[cell/4] |= move << (cell % 4 * 2)
		}
		t.moves[i] = moves
	}
	return int(costs[0])
}

func (t *band) move(i, j int) byte {
	switch {
	case i == t.n:
		return takeB
	case j == t.m:
		return takeA
	}
	first, _ := t.columns(i)
	cell := j - first
	return t.moves[i][cell/4] >> (cell % 4 * 2) & 3
}

// follow walks the best path from the first cell.
func (t *band) follow(a, b []*step) []pair {
	pairs := make([]pair, 0, max(t.n, t.m))
	for i, j := 0, 0; i < t.n || j < t.m; {
		var p pair
		move := t.move(i, j)
		if move != takeB {
			p.a, i = a[i], i+1
		}
		if move != takeA {
			p.b, j = b[j], j+1
		}
		pairs = append(pairs, p)
	}
	return pairs
}
