// Package modeldiff asks a changed set-up the questions of recorded runs, and tells
// a change in what the model does from the model's own noise. docs/change/model-diff.md
// describes it.
package modeldiff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
)

// Options describe a comparison.
type Options struct {
	Store *catalog.Store
	// Heading names the change. Its id and times are filled in.
	Heading comparison.Heading
	Change  rebuild.Change
	// Program, if set, returns the changed program's command for a run.
	Program func(*replay.Recording) *exec.Cmd
	// Player has the providers, what to ignore and how to redact, also where no
	// program is run.
	Player replay.Player
	// Price is the store's filter that puts a cost on usage.
	Price ledger.Filter
	// MaxCost is the most that may be spent, or 0 for no limit.
	MaxCost event.Cost
	// Concurrency is the most requests in flight. It must be positive.
	Concurrency int
	// Fresh leaves unused the answers that an unfinished comparison kept.
	Fresh bool
}

// Plan is a comparison that has sent nothing yet.
type Plan struct {
	Options
	// Calls counts the recorded calls, and Requests those that can be asked again.
	Calls, Requests int
	// Cost is the likely cost of asking each once, less the Unpriced ones.
	Cost     event.Cost
	Unpriced int
	// Hosts holds the providers that either set-up would be asked at.
	Hosts []string
	// Traces holds the ids of the runs to compare, and Excluded the others.
	Traces   []string
	Excluded []comparison.Excluded

	// lacking says that a run is excluded whose calls were meant to be judged.
	lacking bool
}

// Prepare reads the runs with the given ids, and estimates what comparing them takes.
// named says that the user asked for each of them, and not for what a filter finds.
func Prepare(ctx context.Context, o Options, ids []string, named bool) (*Plan, error) {
	p, seen := &Plan{Options: o}, map[string]bool{}
	for _, id := range ids {
		r, err := replay.Load(ctx, o.Store, id)
		_, tampered := errors.AsType[*ledger.TamperError](err)
		switch {
		case tampered:
			p.exclude(id, "it fails its check: "+err.Error(), true)
		case errors.Is(err, replay.ErrErased):
			p.exclude(id, replay.ErrErased.Error(), named)
		case err != nil:
			return nil, err
		case seen[r.ID]:
		case !slices.ContainsFunc(r.Calls, func(c *replay.Call) bool { return !c.Failed() }):
			p.exclude(r.ID, "it has no model call that was answered", named)
		default:
			if err := p.estimate(r); err != nil {
				return nil, err
			}
			p.Traces, seen[r.ID] = append(p.Traces, r.ID), true
		}
	}
	return p, nil
}

func (p *Plan) exclude(id, reason string, lacking bool) {
	p.Excluded, p.lacking = append(p.Excluded, comparison.Excluded{TraceID: id, Reason: text.Shorten(reason, 300)}), p.lacking || lacking
}

func (p *Plan) estimate(r *replay.Recording) error {
	tools := inferredTools(r)
	for _, call := range r.Calls {
		if call.Failed() {
			continue
		}
		p.Calls++
		q, err := p.questions(r, call, tools, nil)
		if err != nil {
			continue
		}
		p.Requests++
		cost, priced := p.price(q.new, q.likely(q.new))
		if p.Cost += cost; !priced {
			p.Unpriced++
		}
		for _, asked := range []rebuild.Question{q.new, q.old} {
			if !slices.Contains(p.Hosts, asked.Host()) {
				p.Hosts = append(p.Hosts, asked.Host())
			}
			if _, priced := p.price(asked, event.Usage{Input: 1}); !priced && p.MaxCost > 0 {
				return hint.With(fmt.Errorf("--max-cost cannot be kept, because the price of %q is not known", asked.Model()),
					"give the price in prices.json in the store's folder, or leave --max-cost out")
			}
		}
	}
	return nil
}

func (o *Options) price(q rebuild.Question, usage event.Usage) (event.Cost, bool) {
	d := event.Draft{Event: event.Event{Kind: event.ModelCall, Model: q.PricedAs(), Provider: q.Company(), Usage: usage}}
	if o.Price(&d) != nil {
		return 0, false
	}
	return d.Cost, d.Priced
}

// questions is one recorded call, as each set-up is asked it.
type questions struct {
	*replay.Call
	old, new rebuild.Question
	// inferred says that the tools on offer were worked out from their calls.
	inferred bool
}

// questions returns what to ask for a call, or says why it cannot be rebuilt. asked
// is what a changed program sent in its place, if one was run.
func (o *Options) questions(r *replay.Recording, call *replay.Call, tools []chat.ToolSpec, asked *replay.Asked) (q questions, err error) {
	if q.Call = call; call.Wire != nil {
		if call.Wire.Missing != "" {
			return q, errors.New(call.Wire.Missing)
		}
		q.old, err = rebuild.FromWire(o.Player.Providers, call.Wire.Call, call.Name, r.Exchanges())
	} else {
		request := call.Model.Request
		if q.inferred = len(request.Tools) == 0 && len(tools) > 0; q.inferred {
			request.Tools = tools
		}
		q.old, err = rebuild.FromTelemetry(o.Player.Providers, rebuild.Origin{Provider: call.Model.Provider, Model: call.Name}, request)
	}
	if err != nil {
		return q, err
	} else if call.Model.Reply == nil {
		return q, errors.New("its answer was not recorded")
	}
	if q.new = q.old; asked != nil {
		if q.new, err = rebuild.FromWire(o.Player.Providers, asked.Call, "", r.Exchanges()); err != nil {
			return q, err
		}
		q.new = q.new.AsProgram(asked.Host, asked.Header)
	}
	q.new, err = q.new.With(o.Change)
	return q, err
}

// inferredTools describes the tools that a run's models called, if no call of the run
// recorded which were on offer.
func inferredTools(r *replay.Recording) []chat.ToolSpec {
	var called []chat.Part
	for _, call := range r.Calls {
		if call.Wire != nil || len(call.Model.Tools) > 0 {
			return nil
		}
		called = append(called, call.Model.Reply.Of(chat.ToolCall)...)
	}
	return rebuild.InferTools(called)
}

// bytesPerToken is a low figure for English and JSON, so that a guess errs upwards.
const bytesPerToken = 3

// likely returns the usage to expect from asking one of the two questions.
func (q questions) likely(asked rebuild.Question) event.Usage {
	recorded, size := len(q.old.Body()), len(asked.Body())
	said := 0
	for _, part := range q.Model.Reply.Parts {
		said += len(part.Tool) + len(part.Text)
	}
	return event.Usage{
		Input:  cmp.Or(q.Usage.Input, int64(recorded/bytesPerToken)) + int64(max(size-recorded, 0)/bytesPerToken),
		Output: cmp.Or(q.Usage.Output, int64(said/bytesPerToken+1)),
	}
}
