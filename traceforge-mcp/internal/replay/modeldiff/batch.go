package modeldiff

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/ask"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
)

// ErrInterrupted says that a comparison was given up, with its answers kept.
var ErrInterrupted = errors.New("interrupted")

// maxOutages is how many calls in a row the new set-up may fail to answer before
// the rest are given up.
const maxOutages = 8

// firstWait is the pause before a failed request is tried again.
var firstWait = 500 * time.Millisecond

// batch is a comparison while it runs.
type batch struct {
	*Plan
	client *ask.Client
	purse  *purse
	// interrupted ends when the user gives up. stop only ends the asking.
	interrupted context.Context
	stop        context.CancelCauseFunc
	trials      errgroup.Group

	outages, reused atomic.Int64
	progress        ledger.Progress
	kept            []*kept
	inferred        int

	mu               sync.Mutex
	done             int64
	cost             comparison.Shift
	oldTook, newTook []time.Duration
}

// Run carries the plan out, and stores its result. If ctx ends first, it returns
// [ErrInterrupted]. With another error it may still return a result, which was
// paid for but could not be stored.
func (p *Plan) Run(ctx context.Context, progress ledger.Progress) (*comparison.Result, error) {
	r := &comparison.Result{Heading: p.Heading, Excluded: p.Excluded}
	r.ID, r.Started = "mdr_"+strings.ToLower(rand.Text()[:16]), time.Now().UTC()
	asking, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	b := &batch{
		Plan: p, purse: newPurse(p.price, p.MaxCost), interrupted: ctx, stop: stop, progress: progress,
		client: &ask.Client{FirstWait: firstWait},
	}
	b.trials.SetLimit(p.Concurrency)

	var err error
	for _, id := range p.Traces {
		var trace comparison.Trace
		if trace, err = b.start(asking, id); cmp.Or(err, ctx.Err()) != nil {
			stop(err)
			break
		}
		r.Traces = append(r.Traces, trace)
	}
	_ = b.trials.Wait() // each leaves its failure in its result
	if ctx.Err() != nil {
		err = ErrInterrupted
	} else if err == nil {
		b.conclude(r, context.Cause(asking))
	}

	ctx = context.WithoutCancel(ctx)
	finished := err == nil && r.Counts.Errored == 0
	for _, k := range b.kept {
		if failure := k.save(ctx, p.Store, finished); failure != nil && err != nil {
			return nil, fmt.Errorf("%v, and the answers so far could not be kept: %w", err, failure) //nolint:errorlint // they were not kept
		} else if failure != nil {
			return r, fmt.Errorf("the result was not stored: %w", failure)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := comparison.Save(ctx, p.Store, r); err != nil {
		return r, fmt.Errorf("the result was not stored: %w", err)
	}
	return r, nil
}

// start sets the trials of one run going. They fill in the calls that it returns.
func (b *batch) start(ctx context.Context, id string) (trace comparison.Trace, err error) {
	r, err := replay.Load(b.interrupted, b.Store, id)
	if err != nil {
		return trace, err
	}
	change, _ := json.Marshal(b.Heading.Change, rawjson.Lenient)
	k, err := loadKept(b.Store, id, b.Player.Redact(string(change)))
	if err != nil {
		return trace, err
	}
	b.kept = append(b.kept, k)

	answered := slices.DeleteFunc(slices.Clone(r.Calls), (*replay.Call).Failed)
	trace = comparison.Trace{TraceID: id, Agent: r.Agent, Calls: make([]comparison.Call, len(answered))}
	var played *replay.Performance
	if b.Program != nil && ctx.Err() == nil {
		player := b.Player
		player.Lenient = true
		if played, err = player.Play(r, b.Program(r)); err != nil {
			return trace, err
		}
		trace.Calls = append(trace.Calls, offPath(r, played, len(answered)+1)...)
	}
	if r.Lost > 0 {
		trace.Calls = append(trace.Calls, comparison.Call{
			Number: len(trace.Calls) + 1, Class: comparison.NotRebuilt, Detail: text.Count(r.Lost, "model call") + " of the run could not be recorded",
		})
	}

	tools := inferredTools(r)
	for i, call := range answered {
		c := &trace.Calls[i]
		c.Number, c.EventID, c.RecordedModel = i+1, call.Sources[0].EventID, call.Name
		t := &trial{batch: b, kept: k, result: c}
		if played != nil {
			asked, found := played.Asked[call]
			if !found {
				c.Class, c.Detail = comparison.NotCalled, fmt.Sprintf("the program ended, with exit code %d, and had not made this call", played.ExitCode)
				b.advance()
				continue
			}
			if t.asked = &asked; len(asked.Changes) > 0 {
				c.Asked = asked.Changes[0].String()
			}
		}
		if t.questions, err = b.questions(r, call, tools, t.asked); err != nil {
			c.Class, c.Detail = comparison.NotRebuilt, text.Shorten(err.Error(), 300)
			b.advance()
			continue
		}
		if t.questions.inferred {
			b.inferred++
		}
		b.trials.Go(func() error {
			t.judge(ctx)
			b.advance()
			return nil
		})
	}
	return trace, nil
}

// offPath returns a call, with the given number, for how a changed program left its
// recorded path, if it did so other than by leaving out a model call.
func offPath(r *replay.Recording, played *replay.Performance, number int) []comparison.Call {
	c := comparison.Call{Number: number, Label: "program"}
	skipped := slices.IndexFunc(played.Unasked, func(m replay.Missed) bool { return m.Call == nil })
	switch {
	case played.Refused > 0:
		d := played.Departures[0]
		if c.Class, c.Detail, c.Changes = comparison.Halted, d.String(), d.Changes; len(d.Changes) > 0 {
			c.Detail += fmt.Sprintf(" (%s)", d.Changes[0])
		}
		if !d.Acts {
			c.Class = comparison.NotRebuilt
		}
	case played.ExitCode != 0 && played.ExitCode != r.ExitCode:
		c.Class, c.Detail = comparison.Errored, fmt.Sprintf("it failed with exit code %d", played.ExitCode)
	case skipped >= 0:
		c.Class, c.Detail = comparison.NotCalled, "it did not make "+played.Unasked[skipped].Name
	default:
		return nil
	}
	return []comparison.Call{c}
}

func (b *batch) advance() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.done++
	b.progress(b.done, int64(b.Calls))
}

// noteOutage takes the outcome of first asking the new set-up a call.
func (b *batch) noteOutage(err error) {
	if err == nil {
		b.outages.Store(0)
	} else if errors.Is(err, ask.ErrOutage) && b.outages.Add(1) >= maxOutages {
		b.stop(fmt.Errorf("%d calls in a row got no answer", maxOutages))
	}
}

// measure sets the new set-up's first answer to a call beside the recorded one.
func (b *batch) measure(recorded *replay.Call, s sample) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if recorded.Priced && s.priced {
		b.cost.Recorded, b.cost.New, b.cost.Calls = b.cost.Recorded+float64(recorded.Cost), b.cost.New+float64(s.cost), b.cost.Calls+1
	}
	if recorded.Duration > 0 {
		b.oldTook, b.newTook = append(b.oldTook, recorded.Duration), append(b.newTook, s.took)
	}
}

func medianMS(times []time.Duration) float64 {
	slices.Sort(times)
	return float64((times[(len(times)-1)/2]+times[len(times)/2]).Microseconds()/2) / 1000
}

// conclude works out all that follows from the calls.
func (b *batch) conclude(r *comparison.Result, stopped error) {
	unrepeatable := 0
	for _, trace := range r.Traces {
		rooted := false
		for i := range trace.Calls {
			c := &trace.Calls[i]
			c.Consequent, rooted = rooted && c.Class.Stands(), rooted || c.Class.Stands()
			if r.Counts.Add(*c); c.Class == comparison.Unstable && c.Control == comparison.Inconclusive {
				unrepeatable++
			}
		}
	}
	switch n := r.Counts; {
	case n.Roots() > 0:
		r.Verdict = comparison.Changed
	case n.Unjudged() > 0 || b.lacking || n.Calls == unrepeatable:
		r.Verdict = comparison.Incomplete
	default:
		r.Verdict = comparison.Passed
	}

	if r.Completed = time.Now().UTC(); stopped != nil {
		r.Stopped = stopped.Error()
	}
	r.Requests, r.Reused, r.SpentUSD, r.Unpriced = b.purse.requests, int(b.reused.Load()), b.purse.spent.USD(), b.purse.unpriced
	if c := b.cost; c.Calls > 0 {
		r.CostUSD = &comparison.Shift{Recorded: event.Cost(c.Recorded).USD(), New: event.Cost(c.New).USD(), Calls: c.Calls}
	}
	if len(b.oldTook) > 0 {
		r.LatencyMS = &comparison.Shift{Recorded: medianMS(b.oldTook), New: medianMS(b.newTook), Calls: len(b.oldTook)}
	}
	if unrepeatable > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("At %s neither set-up gave the recorded answer again, so a change there cannot be seen. "+
			"If an argument varies freely, leave it out with --ignore.", text.Count(unrepeatable, "call")))
	}
	if b.inferred > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("For %s the record lacks the tools' definitions, so those were inferred from the calls that were made.",
			text.Count(b.inferred, "call")))
	}
}
