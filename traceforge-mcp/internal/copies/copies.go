// Package copies finds the other runs that hold a run's words, so that an erasure can
// take them along.
//
// Few do. A fork's copy of a conversation and the command line of a comparison are no
// longer stored, but version 0.1.0 stored both.
package copies

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
)

// Found is what other runs hold of some runs.
type Found struct {
	// Runs hold a copy, and are to be erased too.
	Runs []catalog.Summary
	// Left has a sentence for each run that holds a part of them, but is no copy.
	Left []string
}

type finder struct {
	Found
	store *catalog.Store
	taken map[string]bool // by id: the runs that were given, and those found
}

// Of returns what other runs hold of the given ones.
func Of(ctx context.Context, st *catalog.Store, runs []catalog.Summary) (Found, error) {
	f := &finder{store: st, taken: map[string]bool{}}
	for _, run := range runs {
		f.taken[run.ID] = true
	}
	var left []remainder
	for _, run := range runs {
		earlier, err := f.forks(ctx, run)
		if err != nil {
			return Found{}, fmt.Errorf("look for forks of %q: %w", run.ID, err)
		}
		left = append(left, earlier...)
	}
	compared, err := f.comparisons(ctx, runs)
	if err != nil {
		return Found{}, fmt.Errorf("look for comparisons: %w", err)
	}
	for _, r := range append(left, compared...) {
		if !f.taken[r.holder] {
			f.Left = append(f.Left, fmt.Sprintf("The trace %q holds %s, and is not erased.", r.holder, r.what))
		}
	}
	return f.Found, nil
}

// remainder is something that stays in another run.
type remainder struct{ holder, what string }

func (f *finder) take(run catalog.Summary) {
	if !f.taken[run.ID] {
		f.taken[run.ID], f.Runs = true, append(f.Runs, run)
	}
}

// comparisons takes each comparison of the runs whose command line quotes a task.
func (f *finder) comparisons(ctx context.Context, runs []catalog.Summary) (left []remainder, err error) {
	tasks := map[string]string{}
	for _, run := range runs {
		tasks[run.ID] = run.Task
	}
	for r, err := range comparison.List(ctx, f.store) {
		if err != nil {
			return nil, err
		}
		quoted := func(t comparison.Trace) bool { return quotes(r.Change.Command, tasks[t.TraceID]) }
		if !slices.ContainsFunc(r.Traces, quoted) {
			continue
		}
		summary, err := f.store.Summary(r.ID)
		if err != nil {
			return nil, err
		}
		f.take(summary)
		for _, t := range r.Traces {
			left = append(left, remainder{t.TraceID, "the command line of comparison " + r.ID})
		}
	}
	return left, nil
}

// quotes reports whether an argument of a command has a word of a task.
func quotes(command []string, task string) bool {
	const shortest = 4
	arguments := strings.Join(command[min(1, len(command)):], " ")
	return slices.ContainsFunc(strings.Fields(task), func(word string) bool {
		return len(word) >= shortest && strings.Contains(arguments, word)
	})
}
