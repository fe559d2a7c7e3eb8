package modeldiff

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/ask"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
)

// trial is the judging of one call.
type trial struct {
	*batch
	questions
	kept *kept
	// asked is a changed program's request, if one was run.
	asked  *replay.Asked
	result *comparison.Call
}

// sample is one answer, and how it differs from the recorded one.
type sample struct {
	compare.Difference
	reply  *chat.Message
	took   time.Duration
	cost   event.Cost
	priced bool
}

func (s sample) departs() bool { return s.Class == compare.Behavioural }

// judge asks the new set-up, and both again if it departs from the record.
func (t *trial) judge(ctx context.Context) {
	c := t.result
	c.Model = t.new.Model()
	first, err := t.ask(ctx, "new", t.new, 0)
	if t.noteOutage(err); err != nil {
		c.Class, c.Detail = comparison.Errored, err.Error()
		return
	}
	t.measure(t.Call, first)
	if !first.departs() {
		if c.Class = comparison.Unchanged; first.Class != "" {
			c.Class = comparison.Cosmetic
			t.describe(first)
		}
		return
	}

	departures := []sample{first}
	err = confirm(c, t.Calls, func() (bool, error) {
		s, err := t.ask(ctx, "new", t.new, c.New.Asked)
		if s.departs() {
			departures = append(departures, s)
		}
		return s.departs(), err
	}, func() (bool, error) {
		s, err := t.ask(ctx, "old", t.old, c.Old.Asked)
		if err != nil {
			err = fmt.Errorf("the old set-up: %w", err)
		}
		return s.departs(), err
	})
	switch t.describe(commonest(departures)); {
	case err != nil:
		c.Class, c.Detail = comparison.Errored, fmt.Sprintf("%s, which could not be confirmed (%v)", c.Detail, err)
	case c.Control == comparison.Confirmed:
		c.Class = comparison.Behavioural
	default:
		c.Class = comparison.Unstable
	}
}

// commonest returns the first of the samples whose difference recurs most, so that
// a finding is not described by a stray.
func commonest(samples []sample) sample {
	count := func(s sample) (n int) {
		for _, other := range samples {
			if other.Label == s.Label && slices.Equal(other.Changes, s.Changes) {
				n++
			}
		}
		return n
	}
	return slices.MaxFunc(samples, func(a, b sample) int { return count(a) - count(b) })
}

func (t *trial) describe(s sample) {
	c := t.result
	c.Label, c.Detail, c.Changes = s.Label, s.Changes[0].String(), s.Changes
	c.RecordedOutput, c.NewOutput = compare.Outline(t.Model.Reply), compare.Outline(s.reply)
}

// ask returns a set-up's nth answer, which an unfinished comparison may have kept.
func (t *trial) ask(ctx context.Context, setUp string, q rebuild.Question, n int) (sample, error) {
	key := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, setUp, n, t.result.Number, q.Endpoint(), q.Body())))
	if a, found := t.kept.earlier[key]; found && !t.Fresh {
		t.reused.Add(1)
		s, _, err := t.read(q, a)
		return s, err
	}
	if ctx.Err() != nil {
		return sample{}, notAsked(ctx)
	}
	h, err := t.purse.reserve(q, t.likely(q))
	if err != nil {
		t.stop(err)
		return sample{}, notAsked(ctx)
	}
	a, err := t.client.Ask(ctx, t.interrupted, h.question)
	if err != nil {
		t.purse.release(h)
		return sample{}, err
	}
	a.Body = t.Player.Redact(a.Body)
	s, usage, err := t.read(q, a)
	if t.purse.settle(h, s.cost, s.priced); h.lowered > 0 && usage.Output >= h.lowered {
		t.stop(errSpent) // the answer was cut short to fit, and so shows nothing
		return sample{}, notAsked(ctx)
	}
	if err == nil {
		t.kept.add(key, a)
	}
	return s, err
}

func notAsked(ctx context.Context) error {
	return fmt.Errorf("%w: %w", errNotAsked, context.Cause(ctx))
}

var errNotAsked = errors.New("not asked")

// read compares an answer with the record. With an error it still gives its cost.
func (t *trial) read(q rebuild.Question, a ask.Answer) (s sample, _ event.Usage, err error) {
	response, err := a.Read()
	s.reply, s.took = response.Reply, time.Duration(a.Nanos)
	s.cost, s.priced = t.price(q, response.Usage)
	if err != nil {
		return s, response.Usage, fmt.Errorf("%w from %s: %s", ask.ErrOutage, q.Host(), text.Brief(err.Error(), 200))
	}
	ignore := t.Player.Ignore
	s.Difference = compare.Replies(without(ignore, t.Model.Reply), without(ignore, s.reply), ignore.Keys)
	return s, response.Usage, nil
}

// without returns a reply less what ignore's patterns match.
func without(ignore replay.Ignore, reply *chat.Message) *chat.Message {
	less := &chat.Message{Role: chat.Assistant, Parts: slices.Concat(reply.Of(chat.Text), reply.Of(chat.ToolCall))}
	for i := range less.Parts {
		less.Parts[i].Text = ignore.Text(less.Parts[i].Text)
	}
	return less
}
