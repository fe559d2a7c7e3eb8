// Package sampling tells a change in what a model does from the model's own noise,
// by asking the old and the new set-up again. It knows nothing of models: an answer
// is the ways in which it departs from the record.
//
// What a departure suggests is a [Trait], which an answer has or lacks. Each trait is
// tested at its call, and once more over all the calls that show it. evidence.go has
// the test and its false-alarm rate. plan.go chooses what is worth asking, which
// decides the cost and what is found, and has no part in that rate.
package sampling

import (
	"math/rand/v2"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// SetUp is one of the two sides of a comparison.
type SetUp int

// The set-ups.
const (
	Old SetUp = iota
	New
)

// Aspect is one thing that an answer does. Equal aspects of different calls are pooled.
type Aspect struct {
	// Part names what must be there for the aspect to be seen, such as a call of a
	// tool, and Field the place in it.
	Part, Field string
}

// Choice is the aspect of which tools an answer calls. Every answer has it.
var Choice = Aspect{Part: "tools"}

// Value is what an answer has at an aspect. The zero Value is what the record has.
type Value struct {
	Text string
	// Prose says that another Text may mean the same.
	Prose bool
}

// Answer is how one answer departs from the record.
type Answer struct {
	Departures map[Aspect]Value
	// Lacks holds the parts of the record of which the answer shows nothing.
	Lacks []string
	// Requests counts what it took to get the answer and to read it.
	Requests int
}

// Batch is the sampling of all the calls of a comparison.
type Batch struct {
	// Calls holds those at which the new set-up's first answer departed.
	Calls []*Call
	// Spare is how many requests may be made before faint doubts are let go. A
	// likelier change is followed up whatever it takes.
	Spare int
	// Concurrency is the most calls that are asked at once. It must be positive.
	Concurrency int
	Random      *rand.Rand
	// Progress, if set, is told before each wave how many of Calls are settled.
	Progress func(settled int)

	pools map[Trait]*pool
	// openings counts the waves in which a test has begun.
	openings int
}

// Run asks in waves until each call is settled, and leaves the outcome in the calls.
func (b *Batch) Run() {
	b.pools = map[Trait]*pool{}
	for spent := 0; ; {
		b.review()
		wave := b.nextWave(b.Spare - spent)
		if len(wave) == 0 {
			break
		}
		if b.Progress != nil {
			b.Progress(len(b.Calls) - len(wave))
		}
		b.beginTests(wave)
		spent += b.ask(wave)
		for _, t := range wave {
			t.weigh()
		}
	}
	for _, p := range b.pools {
		p.nameACall()
	}
}

// turn is what one call is asked in a wave. One that asks both set-ups is a round.
type turn struct {
	call   *Call
	setUps []SetUp
	// suspects holds the traits that the turn is for, which are fixed before it is taken.
	suspects []*suspect
	// promise is the best of theirs.
	promise float64
}

func (t turn) isRound() bool { return len(t.setUps) == 2 }

// ask takes the turns of a wave, and returns how many requests they took.
func (b *Batch) ask(wave []turn) int {
	var requests atomic.Int64
	var turns errgroup.Group
	turns.SetLimit(b.Concurrency)
	for _, t := range wave {
		turns.Go(func() error {
			for _, setUp := range t.setUps {
				answer, err := t.call.ask(setUp)
				if err != nil {
					t.call.Err = err
					break
				}
				t.call.add(setUp, answer)
				requests.Add(int64(answer.Requests))
			}
			return nil
		})
	}
	_ = turns.Wait() // each leaves its failure in its call
	return int(requests.Load())
}

// review puts new suspects in their pools, and sees which suspects now stand.
func (b *Batch) review() {
	for _, c := range b.Calls {
		for _, s := range c.suspects {
			if s.pool == nil {
				b.join(s)
			}
			s.stands = s.stands || s.test.confirmed()
		}
	}
	for _, p := range b.pools {
		p.share()
	}
}

func (b *Batch) join(s *suspect) {
	if b.pools[s.Trait] == nil {
		b.pools[s.Trait] = new(pool)
	}
	s.pool = b.pools[s.Trait]
	s.pool.members = append(s.pool.members, s)
}
