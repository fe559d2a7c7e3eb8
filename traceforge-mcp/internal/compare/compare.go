// Package compare finds where two recorded runs part ways.
//
// It aligns their steps, and sorts each difference by whose it is: the agent
// acted differently, was told something different, or only used other words.
// It never judges which run is better. docs/read/compare.md has the rules.
package compare

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// ErrIncomparable marks an error about runs that are sound, but were erased or
// are too large.
var ErrIncomparable = errors.New("cannot compare")

// Stored compares the runs of st that a and b name, as [query.Find] takes them.
// What ignore names is left out, as [ParseIgnore] reads it.
//
// Both runs are checked in full. One that fails gives a [*ledger.TamperError],
// and one that was erased gives [ErrIncomparable]: neither is ever taken for
// a run without changes.
func Stored(ctx context.Context, st *catalog.Store, a, b string, ignore []string) (*Result, error) {
	ig, err := ParseIgnore(ignore)
	if err != nil {
		return nil, err
	}
	var ids [2]string
	var runs [2]*run.Run
	for i, id := range []string{a, b} {
		summary, read, err := query.Whole(ctx, st, id)
		if _, tampered := errors.AsType[*ledger.TamperError](err); tampered {
			return nil, hint.With(err, "nothing was compared; `traceforge-mcp audit` checks the whole store")
		}
		if err != nil {
			return nil, err
		}
		if summary.Erased() {
			return nil, fmt.Errorf("%w: the content of trace %q was erased", ErrIncomparable, summary.ID)
		}
		ids[i], runs[i] = summary.ID, read
	}
	result, err := Runs(runs[0], runs[1], ig)
	if err == nil {
		result.A.TraceID, result.B.TraceID = ids[0], ids[1]
	}
	return result, err
}

// Runs is [Stored] for runs that have been read whole. The result lacks their ids.
func Runs(a, b *run.Run, ignore Ignore) (*Result, error) {
	c := newComparer(ignore)
	sideA, sideB := c.read(a), c.read(b)
	pairs, err := alignRuns(inLikeOrder(sideA.steps, sideB.steps))
	if err != nil {
		return nil, err
	}
	result := &Result{A: describe(a), B: describe(b)}
	for _, p := range append(pairs, pair{sideA.outcome, sideB.outcome}) {
		result.add(rowOf(p))
	}
	result.Headline, result.Comparable = verdict(result, pairs)
	result.Notes = notes(result, sideA, sideB)
	return result, nil
}

func describe(r *run.Run) Run {
	return Run{Agent: r.Agent, Task: text.Shorten(r.Task, maxText), Status: status(r)}
}

// verdict returns a result's headline, and whether it has a verdict at all.
func verdict(r *Result, pairs []pair) (headline string, reached bool) {
	if r.Root != nil {
		return fmt.Sprintf("A behavioural change at step %d.", r.Root.Step), true
	}
	// Where no action was recorded, any would lie in the models' replies.
	decides, lacking := (*step).acts, "arguments"
	if !slices.ContainsFunc(pairs, func(p pair) bool { return p.a != nil && p.a.acts() }) {
		decides, lacking = func(s *step) bool { return s.Kind == event.ModelCall }, "replies"
	}
	all, unseen := 0, 0
	for _, p := range pairs {
		if p.a != nil && p.b != nil && decides(p.a) {
			all++
			if p.a.unseen || p.b.unseen {
				unseen++
			}
		}
	}
	switch {
	case unseen == 0:
		return "No behavioural change.", true
	case unseen < all:
		return fmt.Sprintf("Could not compare %d of %d calls, whose %s were not recorded. The rest behave alike.",
			unseen, all, lacking), false
	}
	return fmt.Sprintf("Could not compare: the calls' %s were not recorded.", lacking), false
}

func notes(result *Result, a, b *side) []string {
	var notes []string
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	note(result.Root != nil, `"Follows" means later in the run, not proven cause.`)
	note(result.Counts.World > 0, `"World" means that a tool answered the same call differently, or a prompt differs: `+
		`the world changed, not the agent.`)
	note(result.Counts.Cosmetic > 0,
		`"Cosmetic" means other words. Whether they say the same was not judged; model-diff does that.`)
	note(!sameWords(a.Task, b.Task), "The runs were given different tasks.")
	note(len(a.models) > 0 && len(b.models) > 0 && !maps.Equal(a.models, b.models),
		"The runs used different models: %s in A, %s in B.", a.modelNames(), b.modelNames())
	note(!slices.ContainsFunc(a.steps, (*step).acts) && !slices.ContainsFunc(b.steps, (*step).acts),
		"Neither run recorded a tool call or a decision, so only the outcome can show a change in behaviour.")
	for i, r := range []*side{a, b} {
		side := "AB"[i]
		note(r.Outcome == "", "Run %c has not ended, so more steps may come.", side)
		note(r.withoutArguments > 0,
			"Run %c recorded no arguments for %d of its tool calls, so a change in them cannot be seen.",
			side, r.withoutArguments)
		note(r.redacted, "Run %c had secrets redacted, so a change in them cannot be seen.", side)
	}
	return notes
}

func (r *side) modelNames() string {
	return text.Shorten(strings.Join(slices.Sorted(maps.Keys(r.models)), " and "), maxText)
}
