package modeldiff

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/ask"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/sampling"
)

// ErrInterrupted says that a comparison was given up, with its answers kept.
var ErrInterrupted = errors.New("interrupted")

// maxOutages is how many calls in a row may get no answer before the rest are given up.
const maxOutages = 8

// batch is a comparison while it runs.
type batch struct {
	*Plan
	budget *Budget
	// interrupted ends when the user gives up. stop only ends the asking.
	interrupted context.Context
	stop        context.CancelCauseFunc
	trials      errgroup.Group
	progress    ledger.Progress
	kept        []*kept
	inferred    int

	outages, judgeRequests atomic.Int64

	mu sync.Mutex
	// departed holds the trials whose first answer departed, and done counts the other calls
	// that have had theirs.
	departed []*trial
	done     int
	// got counts all the answers, and reused those that had been kept.
	got, reused      int
	adapted          []string
	unkept           error
	cost             comparison.Shift
	oldTook, newTook []time.Duration
}

// Run carries the plan out, and stores its result. If ctx ends first, it returns
// [ErrInterrupted]. With another error it may still return a result, which was
// paid for but could not be stored.
func (p *Plan) Run(ctx context.Context, progress ledger.Progress) (*comparison.Result, error) {
	r := &comparison.Result{Heading: p.Heading, Excluded: p.Excluded, NotAsked: p.NotAsked}
	r.ID, r.Started = "mdr_"+strings.ToLower(rand.Text()[:16]), time.Now().UTC()
	asking, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	b := &batch{Plan: p, budget: NewBudget(p.Money), interrupted: ctx, stop: stop, progress: progress}
	b.trials.SetLimit(p.Concurrency)

	var err error
	for _, id := range p.Traces {
		var trace comparison.Trace
		trace, err = b.start(asking, id)
		if err != nil || ctx.Err() != nil {
			stop(err)
			break
		}
		r.Traces = append(r.Traces, trace)
	}
	_ = b.trials.Wait() // each leaves its failure in its result
	b.sampleDepartures()
	switch {
	case ctx.Err() != nil && b.unkept != nil:
		return nil, fmt.Errorf("interrupted, and the answers so far could not be kept: %w", b.unkept)
	case ctx.Err() != nil:
		return nil, ErrInterrupted
	case err != nil:
		return nil, err
	}
	b.conclude(r, context.Cause(asking))
	if err := b.save(context.WithoutCancel(ctx), r); err != nil {
		return r, fmt.Errorf("the result was not stored: %w", err)
	}
	return r, nil
}

// save stores r and, if it needs no second try, deletes the answers that were kept for one.
func (b *batch) save(ctx context.Context, r *comparison.Result) error {
	if b.Store == nil {
		return nil
	}
	if err := comparison.Save(ctx, b.Store, r); err != nil {
		return err
	}
	failure := dropExpired(b.Store)
	if r.Counts.Errored == 0 && r.Stopped == "" {
		for _, k := range b.kept {
			failure = errors.Join(failure, k.drop())
		}
	}
	if failure != nil {
		r.Notes = append(r.Notes,
			"The answers that were kept could not be deleted, so give the next comparison --fresh: "+failure.Error())
	}
	return nil
}

// start asks the first answers of one run. They, and the sampling after them, fill in the
// calls that it returns.
func (b *batch) start(ctx context.Context, id string) (comparison.Trace, error) {
	r, err := b.Load(b.interrupted, id)
	if err != nil {
		return comparison.Trace{}, err
	}
	k, err := b.openKept(r)
	if err != nil {
		return comparison.Trace{}, err
	}
	var played *replay.Playback
	var others []comparison.Call
	var notes []string
	if b.Play != nil && ctx.Err() == nil {
		played, err = b.Play(b.interrupted, r)
		if err != nil {
			return comparison.Trace{}, err
		}
		others, notes = offPath(played), played.Notes()
	}
	if r.Lost > 0 {
		lost := text.Count(r.Lost, "model call") + " of the run could not be recorded"
		others = append(others, comparison.Call{Class: comparison.NotRebuilt, Detail: lost})
	}

	recorded, tools := answered(r), inferredTools(r)
	calls := make([]comparison.Call, 0, len(recorded)+len(others)) // trials point into it, so it must not move
	for i, call := range recorded {
		c := comparison.Call{Number: i + 1, EventID: call.Sources[0].EventID, RecordedModel: call.Name}
		q, err := b.questions(r, call, tools, b.classByProgram(&c, r, call, played))
		if errors.Is(err, errUntouched) {
			continue
		}
		if err != nil && c.Class == "" {
			c.Class, c.Detail = comparison.NotRebuilt, text.Shorten(err.Error(), 300)
		}
		calls = append(calls, c)
		if c.Class != "" {
			b.advance(nil)
			continue
		}
		b.begin(ctx, &trial{batch: b, questions: q, kept: k, result: &calls[len(calls)-1]})
	}
	for i, c := range others {
		c.Number = len(recorded) + 1 + i
		calls = append(calls, c)
	}
	return comparison.Trace{TraceID: r.ID, Agent: r.Agent, Calls: calls, Notes: notes}, nil
}

func (b *batch) openKept(r *replay.Recording) (*kept, error) {
	if b.Store == nil {
		return nil, nil //nolint:nilnil // which holds nothing
	}
	k, err := openKept(b.Store, r, b.Heading.Change)
	if err == nil && b.Fresh {
		err = k.drop()
	}
	b.kept = append(b.kept, k)
	return k, err
}

// classByProgram returns what a changed program asked in a call's place, if one was run.
// It gives c its class if that needs no model.
func (b *batch) classByProgram(
	c *comparison.Call, r *replay.Recording, call *replay.Call, played *replay.Playback,
) *replay.Asked {
	if played == nil {
		return nil
	}
	asked, found := played.Asked[call]
	if !found {
		c.Class = comparison.NotCalled
		c.Detail = fmt.Sprintf("the program ended, with exit code %d, and had not made this call", played.ExitCode)
		return nil
	}
	if len(asked.Changes) > 0 {
		c.Asked = asked.Changes[0].String()
	}
	if tool, changes := b.changedResult(r, call, &asked); len(changes) > 0 {
		c.Class, c.Label, c.Changes = comparison.Behavioural, tool, changes
		c.Detail = "it gave another result: " + strings.TrimPrefix(changes[0].String(), "result: ")
	}
	return &asked
}

func (b *batch) begin(ctx context.Context, t *trial) {
	if t.inferredTools {
		b.inferred++
	}
	b.trials.Go(func() error {
		if t.begin(ctx) {
			b.advance(t)
		} else {
			b.advance(nil)
		}
		return nil
	})
}

// advance counts a call that is done, or takes a trial that departed.
func (b *batch) advance(departed *trial) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if departed != nil {
		b.departed = append(b.departed, departed)
		return
	}
	b.done++
	b.progress(int64(b.done), int64(b.Calls))
}

// sampleDepartures asks both set-ups again at the calls whose first answer departed.
func (b *batch) sampleDepartures() {
	// In this order, a comparison that goes on from kept answers asks what it would have.
	slices.SortFunc(b.departed, func(x, y *trial) int {
		return cmp.Or(cmp.Compare(x.result.EventID, y.result.EventID), x.result.Number-y.result.Number)
	})
	most := 0
	sampler := sampling.Batch{
		Spare: sampling.SpareFor(b.Calls, b.got), Concurrency: b.Concurrency,
		Random: mathrand.New(mathrand.NewPCG(mathrand.Uint64(), mathrand.Uint64())), //nolint:gosec // it tosses a coin
		Progress: func(settled int) {
			most = max(most, settled)
			b.progress(int64(b.done+most), int64(b.Calls))
		},
	}
	for _, t := range b.departed {
		sampler.Calls = append(sampler.Calls, t.sampled)
	}
	sampler.Run()
	for _, t := range b.departed {
		t.conclude()
	}
}

// noteOutage takes the outcome of first asking a call.
func (b *batch) noteOutage(err error) {
	if err == nil {
		b.outages.Store(0)
	} else if errors.Is(err, ask.ErrOutage) && b.outages.Add(1) >= maxOutages {
		b.stop(fmt.Errorf("%d calls in a row got no answer", maxOutages))
	}
}

func (b *batch) noteAnswer(q rebuild.Question, a ask.Answer, wasKept bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.got++
	if wasKept {
		b.reused++
	}
	for _, what := range a.Adapted {
		if adapted := q.Model() + ": " + what; !slices.Contains(b.adapted, adapted) {
			b.adapted = append(b.adapted, adapted)
		}
	}
}

// noteUnkept takes the outcome of keeping an answer.
func (b *batch) noteUnkept(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unkept = cmp.Or(b.unkept, err)
}
