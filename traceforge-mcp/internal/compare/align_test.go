package compare

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func randomSteps(rnd *rand.Rand, n, variety int) []*step {
	steps := make([]*step, n)
	for i := range steps {
		exact := symbol(rnd.IntN(variety))
		steps[i] = &step{key: key{kind: exact % 2, name: exact % 6, exact: exact}}
	}
	return steps
}

// cheapest is the textbook table, with no band.
func cheapest(a, b []*step) int32 {
	above := make([]int32, len(b)+1)
	for j := range above {
		above[j] = int32(j) * costAlone
	}
	for _, x := range a {
		row := []int32{above[0] + costAlone}
		for j, y := range b {
			row = append(row, min(above[j]+pairCost(x.key, y.key), above[j+1]+costAlone, row[j]+costAlone))
		}
		above = row
	}
	return above[len(b)]
}

func TestAlignmentIsCheapestAndKeepsTheCommonStart(t *testing.T) {
	rnd := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		size, variety := 1<<rnd.IntN(8), 1<<rnd.IntN(9)
		some := func() []*step { return randomSteps(rnd, rnd.IntN(size+1), variety) }
		start, moved := some(), some() // moved far enough to leave the first band
		a, b := slices.Concat(start, some(), moved), slices.Concat(start, moved, some())

		pairs, err := align(a, b)
		require.NoError(t, err)
		var gotA, gotB []*step
		var cost int32
		for _, p := range pairs {
			if p.a != nil {
				gotA = append(gotA, p.a)
			}
			if p.b != nil {
				gotB = append(gotB, p.b)
			}
			if p.a != nil && p.b != nil {
				cost += pairCost(p.a.key, p.b.key)
			} else {
				cost += costAlone
			}
		}
		require.True(t, slices.Equal(a, gotA) && slices.Equal(b, gotB), "every step comes once, in order")
		require.Equal(t, cheapest(a, b), cost)
		for i := 0; i < min(len(a), len(b)) && a[i].key == b[i].key; i++ {
			require.True(t, pairs[i].a == a[i] && pairs[i].b == b[i], "step %d of the common start", i)
		}
	}
}

func TestLongRunsAlignOnlyIfTheyAreAlike(t *testing.T) {
	long := randomSteps(rand.New(rand.NewPCG(3, 4)), 5*maxUnlike, 1000)
	pairs, err := align(long, long[1:len(long)-1])
	require.NoError(t, err)
	assert.Len(t, pairs, len(long))

	_, err = align(long, long[:2*maxUnlike])
	assert.ErrorIs(t, err, ErrIncomparable)
}
