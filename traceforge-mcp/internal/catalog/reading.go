package catalog

import (
	"cmp"
	"context"
	"math"
	"runtime"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// shortRun is the most events of a run that is read in one piece, and again from its
// start when it grows. A longer one goes on from its bookmark, in bounded memory.
const shortRun = 512

// reading is all that the catalog keeps of a run.
type reading struct {
	Summary
	words    words.Filter
	bookmark []byte // nil for a short run
}

// Read reads a run's steps, as far as its summary counts them, and checks every event
// on the way. If there are faults, the run is whatever the file now holds, and must not
// be shown as sound. Only the first hundred are returned.
func (s *Store) Read(summary Summary, detail run.Detail) (*run.Run, []ledger.Fault, error) {
	in := &intake{store: s, ctx: context.Background()}
	read, err := in.readWhole(summary.Traces, detail)
	if err == nil && summary.Erased() {
		read.Figures = summary.Figures
	}
	return read, in.faults, err
}

// Summarize reads one trace by itself. It waits for no other, and saves nothing.
func (s *Store) Summarize(ctx context.Context, trace ledger.Head) (Summary, error) {
	in := &intake{store: s, ctx: ctx}
	r, err := in.read(trace.ID, []ledger.Head{trace}, nil, math.MaxInt64)
	if err != nil {
		return Summary{}, err
	}
	return r.Summary, nil
}

// read reads traces as one run, going on from an earlier reading if it can. If id is
// empty they are one trace, and the reading has the id of the run that it belongs to.
// It gives errLong if that would take more than most events.
func (s *Store) read(
	ctx context.Context, id string, traces []ledger.Head, earlier *reading, most int64,
) (*reading, error) {
	in := &intake{store: s, ctx: ctx, texts: new(words.Collector)}
	return in.read(id, traces, earlier, most)
}

// intake takes in the events of one run.
type intake struct {
	store  *Store
	ctx    context.Context
	texts  *words.Collector // nil if no words are wanted
	faults []ledger.Fault
}

// take notes an event's faults and, if it is new, its words. It returns its content,
// or nil if that was erased.
func (in *intake) take(stored *ledger.StoredEvent, isNew bool) *event.Content {
	in.faults = append(in.faults, stored.Faults[:min(len(stored.Faults), maxFaults-len(in.faults))]...)
	if stored.Erased {
		return nil
	}
	if in.texts != nil && isNew && stored.Kind != event.Comparison {
		for _, field := range stored.Content.Fields() {
			in.texts.Add(*field)
		}
	}
	return &stored.Content
}

func (in *intake) readWhole(traces []ledger.Head, detail run.Detail) (*run.Run, error) {
	reader := run.NewReader(detail)
	for stored, err := range in.store.EventsOf(traces, 1) {
		if err = cmp.Or(err, in.ctx.Err()); err != nil {
			return nil, err
		}
		reader.Add(&stored.Event, in.take(stored, true))
	}
	return reader.Run(), nil
}

// told is what the reading makes of a run's events as they now are.
type told struct {
	run.Figures
	run.Story
	bookmark
}

func (in *intake) read(id string, traces []ledger.Head, earlier *reading, most int64) (*reading, error) {
	now, err := in.tell(traces, earlier, most)
	if err != nil {
		return nil, err
	}
	return in.finish(id, traces, now)
}

func (in *intake) tell(traces []ledger.Head, earlier *reading, most int64) (told, error) {
	if countEvents(traces) > shortRun {
		return in.goOn(traces, earlier, most)
	}
	read, err := in.readWhole(traces, run.Brief)
	if err != nil {
		return told{}, err
	}
	return told{Figures: read.Figures, Story: read.Story}, nil
}

func (in *intake) finish(id string, traces []ledger.Head, now told) (*reading, error) {
	session, err := in.afterErasure(traces, &now)
	if err != nil {
		return nil, err
	}
	r := &reading{Summary: newSummary(cmp.Or(id, session, now.Joins, traces[0].ID), traces, now.Figures, now.Story)}
	r.words, r.Faults = words.Anything, in.faults
	if len(in.faults) > 0 || in.texts == nil {
		return r, nil
	}
	for _, name := range r.Names() {
		in.texts.Add(name)
	}
	r.words = in.texts.Filter()
	r.bookmark, err = now.encode()
	return r, err
}

// afterErasure puts back in the figures of an erased run what its erasure sealed. It
// returns the id of the session that the run was erased with, if any.
func (in *intake) afterErasure(traces []ledger.Head, now *told) (session string, err error) {
	var sealed *run.Figures
	var counted []ledger.Head // the events that those figures count
	for _, trace := range traces {
		if trace.ErasureSeq == 0 {
			continue
		}
		erasure, err := in.store.Event(trace, trace.ErasureSeq)
		if err != nil {
			return "", err
		}
		var last lastRead
		if json.Unmarshal([]byte(erasure.LastRead), &last) != nil {
			continue // it sealed no figures, so each event speaks for itself
		}
		if sealed != nil && last.Figures != nil { // runs that were erased apart have been joined
			sealed.Subtotals = append(sealed.Subtotals, last.Figures.Subtotals...)
		}
		session, sealed = last.Session, cmp.Or(sealed, last.Figures)
		trace.LastSeq, trace.Hash = min(last.Through, trace.LastSeq), ""
		counted = append(counted, trace)
	}
	if sealed == nil {
		return session, nil
	}
	if now.Erased == nil {
		then := *now
		if countEvents(traces) > countEvents(counted)+int64(len(counted)) { // more than the erasures came since
			if then, err = (&intake{store: in.store, ctx: in.ctx}).tell(counted, nil, math.MaxInt64); err != nil {
				return "", err
			}
		}
		now.Erased = &then.Figures
	}
	now.Figures = run.AfterErasure(*sealed, *now.Erased, now.Figures)
	return session, nil
}

func isShort(trace ledger.Head) bool { return trace.LastSeq <= shortRun }

// readEach reads each of some short traces alone, on every core. Unless allWords is
// set, an imported transcript gets [words.Unmade].
func (s *Store) readEach(ctx context.Context, traces []ledger.Head, allWords bool) ([]*reading, error) {
	readings := make([]*reading, len(traces))
	var group errgroup.Group
	size := (len(traces)-1)/runtime.GOMAXPROCS(0) + 1
	for first := 0; first < len(traces); first += size {
		share := traces[first:min(first+size, len(traces))]
		group.Go(func() error { return s.readInTurn(ctx, share, readings[first:], allWords) })
	}
	return readings, group.Wait()
}

// readInTurn fills readings, one for each trace. The traces share their transactions.
func (s *Store) readInTurn(ctx context.Context, traces []ledger.Head, readings []*reading, allWords bool) error {
	var in *intake
	var reader *run.Reader
	for stored, err := range s.EventsOf(traces, 1) {
		if err != nil {
			return err
		}
		if stored.Seq == 1 {
			in, reader = &intake{store: s, ctx: ctx}, run.NewReader(run.Brief)
			if allWords || stored.Channel != event.Transcript {
				in.texts = new(words.Collector)
			}
		}
		reader.Add(&stored.Event, in.take(stored, true))
		if stored.Seq < traces[0].LastSeq {
			continue
		}
		read := reader.Run()
		readings[0], err = in.finish("", slices.Clone(traces[:1]), told{Figures: read.Figures, Story: read.Story})
		if err != nil {
			return err
		}
		if in.texts == nil && len(in.faults) == 0 {
			readings[0].words = words.Unmade
		}
		traces, readings = traces[1:], readings[1:]
	}
	return nil
}
