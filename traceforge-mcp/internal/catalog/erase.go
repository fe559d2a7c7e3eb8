package catalog

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/cores"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Erase removes the content of a run's events from the file's bytes, and records that
// as an event of each of its traces. Events, chains and the log stay.
//
// A run that fails a check gives a [*ledger.TamperError] and is left as it is.
func (s *Store) Erase(ctx context.Context, id, reason string, progress ledger.Progress) error {
	summary, err := s.Summary(id)
	if err == nil {
		_, err = s.erase(ctx, []Summary{summary}, reason, progress, false)
	}
	return err
}

// Expired returns the runs that hold content, and in which nothing has been recorded
// since cutoff. They may be very many, so each keeps only its id, its agent and its traces.
func (s *Store) Expired(ctx context.Context, cutoff time.Time) (expired []Summary, err error) {
	v := s.newView(ctx, everyTrace)
	for before := expiryKey(cutoff, 0); before != nil && err == nil; {
		end := before
		before = nil
		err = cmp.Or(ctx.Err(), v.run(func(x entries) error {
			for key := range x.Table.Descend([]byte{expiryKeys}, end) {
				summary, _ := x.numbered(lastNumber(key))
				brief := Summary{ID: summary.ID, Traces: slices.Clone(summary.Traces)}
				brief.Agent = summary.Agent
				expired = append(expired, brief)
				if len(expired)%sliceRuns == 0 {
					before = slices.Clone(key)
					break
				}
			}
			return nil
		}))
	}
	return expired, err
}

// Prune erases runs that [Store.Expired] returned. One that has been written
// to since is spared. It returns those that it erased, even with an error.
func (s *Store) Prune(
	ctx context.Context, expired []Summary, reason string, progress ledger.Progress,
) ([]Summary, error) {
	return s.erase(ctx, expired, reason, progress, true)
}

// erase erases runs, but for those in use if spare is set.
func (s *Store) erase(
	ctx context.Context, runs []Summary, reason string, progress ledger.Progress, spare bool,
) ([]Summary, error) {
	job := erasing{store: s, reason: reason, spare: spare}
	err := s.derived.Erasing(func(eraser ledger.Eraser) (err error) {
		job.eraser = eraser
		if job.exports, err = s.FindExports(idsOf(runs)); err != nil {
			return err
		}
		for done := 0; done < len(runs); {
			part := firstRound(runs[done:])
			if err := job.round(ctx, part); err != nil {
				return err
			}
			done += len(part)
			if progress != nil {
				progress(int64(done), int64(len(runs)))
			}
		}
		return nil
	})
	return job.erased, err
}

// idsOf returns the ids of runs and of their traces.
func idsOf(runs []Summary) (ids []string) {
	for _, summary := range runs {
		ids = append(append(ids, summary.ID), summary.TraceIDs()...)
	}
	return ids
}

// erasing is an erasure of some runs that is under way.
type erasing struct {
	store   *Store
	eraser  ledger.Eraser
	exports ledger.Exports
	reason  string
	spare   bool

	erased   []Summary
	madeRoom bool
}

// round checks some runs, and erases them.
func (e *erasing) round(ctx context.Context, runs []Summary) error {
	erasures, errs := make([][]ledger.Erasure, len(runs)), make([]error, len(runs))
	cores.Each(len(runs), 1, func(i int) { erasures[i], errs[i] = e.store.prepareErasure(ctx, runs[i], e.reason) })
	if err := cmp.Or(cmp.Or(errs...), ctx.Err()); err != nil {
		return err
	}
	return e.commit(runs, erasures)
}

// commit erases runs in one transaction or, on a full disk, in several.
func (e *erasing) commit(runs []Summary, erasures [][]ledger.Erasure) error {
	var erased []Summary
	err := e.eraser.Erase(func(tx *ledger.Tx) (chosen []ledger.Erasure) {
		x := entries{tx}
		erased = nil
		for i, summary := range runs {
			if !e.spare || !x.inUse(summary) {
				x.forget(summary)
				chosen, erased = append(chosen, erasures[i]...), append(erased, summary)
			}
		}
		return chosen
	})
	switch {
	case err == nil:
		e.erased = append(e.erased, erased...)
		return e.exports.Remove(idsOf(erased))
	case !errors.Is(err, ledger.ErrNoRoom):
		return err
	case len(runs) > 1:
		half := len(runs) / 2
		if err := e.commit(runs[:half], erasures[:half]); err != nil {
			return err
		}
		return e.commit(runs[half:], erasures[half:])
	case !e.madeRoom && e.eraser.MakeRoom() == nil:
		e.madeRoom = true
		return e.commit(runs, erasures)
	}
	return err
}

// firstRound returns as many of runs as one transaction erases.
func firstRound(runs []Summary) []Summary {
	n := 0
	for events := int64(0); n < min(len(runs), roundTraces) && events < roundEvents; n++ {
		events += runs[n].Sealed()
	}
	return runs[:n]
}

// inUse reports whether a run has events that its summary does not count.
func (x entries) inUse(summary Summary) bool {
	held, _ := x.named(summary.ID, runName)
	return len(held.Traces) > len(summary.Traces) ||
		slices.ContainsFunc(summary.Traces, func(h ledger.Head) bool { return x.Head(h.Number).LastSeq != h.LastSeq })
}

// forget takes out what is held of a run, which quotes it. The next read makes that
// again from what is left.
func (x entries) forget(summary Summary) {
	for _, trace := range summary.Traces {
		held, found := x.named(trace.ID, traceName)
		if !found {
			continue
		}
		x.remove(&held)
		for _, member := range held.Traces {
			x.MarkRead(member.Number, false)
		}
	}
}

// lastRead is what an erasure seals, so that it outlives the content.
type lastRead struct {
	// Session is the id of the session that the trace belongs to, if any.
	Session string `json:"record,omitzero"`
	// Figures are those of the whole run, and only its first trace has them.
	// They count this trace's events up to the Seq Through.
	Figures *run.Figures `json:"figures,omitzero"`
	Through int64        `json:"through"`
}

// prepareErasure checks a run, since erasing it would hide what was done to it, and
// returns the erasure of each of its traces.
func (s *Store) prepareErasure(
	ctx context.Context, summary Summary, reason string,
) (erasures []ledger.Erasure, err error) {
	in := &intake{store: s, ctx: ctx} // which collects no words
	read, err := in.read(summary.ID, summary.Traces, nil, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	if err := read.Err(); err != nil {
		return nil, err
	}
	last := lastRead{Figures: new(read.Lasting())}
	if len(summary.Traces) > 1 || summary.ID != summary.Traces[0].ID {
		last.Session = summary.ID
	}
	for _, trace := range summary.Traces {
		last.Through = trace.LastSeq
		sealed, err := json.Marshal(last, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		erasure, err := s.NewErasure(trace, reason, string(sealed))
		if err != nil {
			return nil, err
		}
		erasures, last.Figures = append(erasures, erasure), nil
	}
	return erasures, nil
}
