// Package modeldiff asks a changed set-up the questions of recorded runs, and tells
// a change in what the model does from the model's own noise. docs/change/model-diff.md
// describes it.
package modeldiff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/meaning"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/rebuild"
)

// Options describe a comparison.
type Options struct {
	// Load reads a run.
	Load func(ctx context.Context, id string) (*replay.Recording, error)
	// Store holds the runs, and keeps the result and the answers that were paid for. If it
	// is nil, nothing is kept.
	Store *catalog.Store
	// Heading names the change and the judge. Its id and times are filled in.
	Heading comparison.Heading
	Change  Change
	// Play, if set, runs the changed program on a run, with a lenient player.
	Play func(context.Context, *replay.Recording) (*replay.Playback, error)
	// Player has the providers, what to ignore and how to redact, also where no
	// program is run.
	Player replay.Player
	Money
	// Concurrency is the most requests in flight. It must be positive.
	Concurrency int
	// Fresh leaves unused the answers that an unfinished comparison kept.
	Fresh bool
}

// Plan is a comparison that has sent nothing yet.
type Plan struct {
	Options
	// Calls counts the recorded calls that the change touches, and NotAsked the others.
	Calls, NotAsked int
	// Estimate is that of asking each call once, and Judging of a verdict on each answer
	// that has prose.
	Estimate, Judging Estimate
	// Traces holds the ids of the runs to compare, and Excluded the others.
	Traces   []string
	Excluded []comparison.Excluded

	// lacking says that a run is excluded whose calls were meant to be judged.
	lacking bool
	// prompts and models count the calls that have each, and replaced and edited say which
	// parts of the change have found a call.
	prompts, models map[string]int
	replaced        map[rebuild.Replacement]bool
	edited          bool
}

// Prepare reads the runs with the given ids, and estimates what comparing them takes.
// named says that the user asked for each of them, and not for what a filter finds.
// A change that does not fit the runs' prompts gives a [*PromptsError].
func Prepare(ctx context.Context, o Options, ids []string, named bool) (*Plan, error) {
	o.Heading.Judge = cmp.Or(o.Heading.Judge, comparison.RecordedJudge)
	p := &Plan{Options: o, prompts: map[string]int{}, models: map[string]int{}, replaced: map[rebuild.Replacement]bool{}}
	seen := map[string]bool{}
	for _, id := range ids {
		r, err := o.Load(ctx, id)
		_, tampered := errors.AsType[*ledger.TamperError](err)
		switch {
		case tampered:
			p.exclude(id, "it fails its check: "+err.Error(), true)
		case errors.Is(err, replay.ErrErased):
			p.exclude(id, replay.ErrErased.Error(), named)
		case err != nil:
			return nil, err
		case seen[r.ID]:
		case len(answered(r)) == 0:
			p.exclude(r.ID, "it has no model call that was answered", named)
		default:
			seen[r.ID] = true
			if err := p.add(id, r); err != nil {
				return nil, err
			}
		}
	}
	return p, p.checkFit()
}

func answered(r *replay.Recording) []*replay.Call {
	return slices.DeleteFunc(slices.Clone(r.Calls), (*replay.Call).Failed)
}

func (p *Plan) exclude(id, reason string, lacking bool) {
	p.Excluded = append(p.Excluded, comparison.Excluded{TraceID: id, Reason: text.Shorten(reason, 300)})
	p.lacking = p.lacking || lacking
}

func (p *Plan) add(id string, r *replay.Recording) error {
	tools, before := inferredTools(r), p.Calls
	for _, call := range answered(r) {
		q, err := p.questions(r, call, tools, nil)
		p.survey(q, !errors.Is(err, errUntouched))
		if errors.Is(err, errUntouched) {
			p.NotAsked++
			continue
		}
		p.Calls++
		if err != nil {
			continue
		}
		if err := p.estimate(q); err != nil {
			return err
		}
	}
	if p.Calls == before && r.Lost == 0 {
		p.exclude(r.ID, "the change touches none of its calls", false)
	} else {
		p.Traces = append(p.Traces, id)
	}
	return nil
}

func (p *Plan) estimate(q questions) error {
	if err := cmp.Or(p.Estimate.Add(p.Money, q.new, q.likely(q.new)), p.Estimate.MayAsk(p.Money, q.old)); err != nil {
		return err
	}
	if !p.hasJudge() {
		return nil
	}
	said := wholeText(q.Model.Reply)
	judge, likely, err := p.judgeQuestion(q, meaning.Question(said, said))
	switch {
	case err != nil:
		return fmt.Errorf("--judge: %w", err)
	case compare.HasProse(q.Model.Reply):
		return p.Judging.Add(p.Money, judge, likely)
	}
	return p.Judging.MayAsk(p.Money, judge)
}

// survey notes the prompt and the model of a call, if it could be rebuilt.
func (p *Plan) survey(q questions, touched bool) {
	if q.old.Body() == "" {
		return
	}
	p.edited = p.edited || q.edited
	p.models[q.old.Model()]++
	if touched || p.Change.Edit != nil {
		p.prompts[strings.Join(strings.Fields(p.Player.Ignore.From(q.old.System())), " ")]++
	}
	for _, r := range p.Change.Models {
		p.replaced[r] = p.replaced[r] || r.Old == "" || r.Replaces(q.old)
	}
}

// checkFit refuses a change that is meant for calls which the runs lack, or that would
// put one prompt in the place of several.
func (p *Plan) checkFit() error {
	if len(p.models) == 0 {
		return nil
	}
	for _, r := range p.Change.Models {
		if !p.replaced[r] && p.Play == nil {
			return hint.With(fmt.Errorf("--model %s=%s: no selected call was made to %q", r.Old, r.New, r.Old),
				"the calls were made to "+strings.Join(slices.Sorted(maps.Keys(p.models)), ", "))
		}
	}
	switch {
	case p.Change.System != nil && len(p.prompts) > 1:
		return hint.With(p.promptsError(fmt.Sprintf("--system would replace %d different prompts by one", len(p.prompts))),
			"give the prompt or template that you edited as --system-was FILE, and only its calls are asked")
	case p.Change.Edit != nil && !p.edited && p.Play == nil:
		return hint.With(p.promptsError("no selected call has a prompt that was made from --system-was"),
			"give the template as it was when the runs were recorded, with a {placeholder} for each value")
	}
	return nil
}

// PromptsError says why a change does not fit the system prompts of the runs.
type PromptsError struct {
	problem string
	// Prompts holds them, the commonest first.
	Prompts []Prompt
}

// Prompt is a system prompt on one line, and how many calls have it.
type Prompt struct {
	Text  string
	Calls int
}

func (e *PromptsError) Error() string { return e.problem }

func (p *Plan) promptsError(problem string) error {
	e := &PromptsError{problem: problem}
	for _, prompt := range slices.Sorted(maps.Keys(p.prompts)) {
		e.Prompts = append(e.Prompts, Prompt{prompt, p.prompts[prompt]})
	}
	slices.SortStableFunc(e.Prompts, func(a, b Prompt) int { return b.Calls - a.Calls })
	return e
}
