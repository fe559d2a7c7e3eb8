package sampling

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// bySetUp gives each set-up a model of its own.
func bySetUp(old, changed model) model { return sometimes(0, 1, changed, old) }

func sampleOne(t *testing.T, m model) *Call {
	calls, _ := sample(rand.New(rand.NewPCG(5, 1)), []model{m})
	require.Len(t, calls, 1)
	return calls[0]
}

// The bound on false alarms rests on these two.
func TestABetIsFairAndTheGoalsAddUpToAlpha(t *testing.T) {
	var won, lost test
	won.begin(20)
	for _, inNew := range []bool{true, true, false, true} {
		before := won.total()
		lost = won
		won.bet(inNew)
		lost.bet(!inNew)
		assert.InDelta(t, before, (won.total()+lost.total())/2, 1e-12)
	}
	chance := 0.0
	for wave := 1; wave < 10_000; wave++ {
		chance += float64(wave%7+1) / goal(wave%7+1, wave)
	}
	assert.InDelta(t, alpha, chance, 1e-4)
	assert.Less(t, chance, alpha)
}

// Asked in a fixed order, the new set-up would get every stray.
func TestAServerThatStraysOnEveryOtherRequestIsNoChange(t *testing.T) {
	requests := 0
	o := simulate(6, 100, []model{func(r *rand.Rand, setUp SetUp) Answer {
		requests++
		if requests%2 == 1 {
			return departing(amount, "249")
		}
		return steady(r, setUp)
	}})
	assert.LessOrEqual(t, o.found, alpha)
}

func TestAVolatileArgumentHidesNothingBesideIt(t *testing.T) {
	id := Aspect{"refund", "id"}
	c := sampleOne(t, func(r *rand.Rand, setUp SetUp) Answer {
		a := departing(id, fmt.Sprint(r.Int()))
		if setUp == New {
			a.Departures[amount] = Value{Text: "249"}
		}
		return a
	})
	require.Len(t, c.Findings(), 1)
	assert.Equal(t, amount, c.Findings()[0].Aspect)
	assert.Equal(t, []Aspect{id}, c.Varying())
}

func TestWhatTheOldSetUpHoldsSteadyNeedNotBeTheRecord(t *testing.T) {
	drifted := always(departing(amount, "65"))
	random := func(r *rand.Rand, _ SetUp) Answer { return departing(amount, fmt.Sprint(r.Int())) }
	assert.Len(t, sampleOne(t, bySetUp(drifted, always(departing(amount, "249")))).Findings(), 1)
	assert.Len(t, sampleOne(t, bySetUp(drifted, random)).Findings(), 1)
	assert.Empty(t, sampleOne(t, drifted).Findings())
	assert.Equal(t, 8.0, simulate(7, 1, slices.Repeat([]model{bySetUp(drifted, random)}, 8)).findings)
}

func TestAChoiceThatNeitherSetUpRepeats(t *testing.T) {
	other := always(calling("think", "refund"))
	assert.True(t, sampleOne(t, other).Unrepeated())
	asked := 0
	assert.False(t, sampleOne(t, func(r *rand.Rand, setUp SetUp) Answer {
		asked++
		if asked == triesToRepeat {
			return steady(r, setUp)
		}
		return other(r, setUp)
	}).Unrepeated())
}

func TestManyCallsConfirmAChangeTogether(t *testing.T) {
	models := make([]model, 20)
	for i := range models {
		models[i] = bySetUp(steady, always(departing(amount, "249")))
	}
	calls, requests := sample(rand.New(rand.NewPCG(5, 1)), models)
	assert.Equal(t, 60, requests)
	for _, c := range calls {
		require.Len(t, c.Findings(), 1)
		assert.Equal(t, [2]TraitCount{Old: {0, 20}, New: {40, 40}}, c.Findings()[0].Pooled)
	}
}

func TestAFailureEndsTheAskingOfItsCall(t *testing.T) {
	failure := errors.New("no answer")
	c := NewCall(departing(amount, "249"), func(SetUp) (Answer, error) { return Answer{}, failure })
	b := Batch{Calls: []*Call{c}, Concurrency: 1, Random: rand.New(rand.NewPCG(5, 1))}
	b.Run()
	assert.Equal(t, failure, c.Err)
	assert.Empty(t, c.Findings())
}
