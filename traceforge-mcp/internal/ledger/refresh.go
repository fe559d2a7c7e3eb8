package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/index"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/proven"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// One round of reading takes so much at most, and is saved by itself. So long
// work can be stopped at any time, and goes on from there.
const (
	roundTraces = 256
	roundEvents = 16_384
)

// OnLongWork has the store report to a progress bar whenever a read must first
// wait for more than a moment's work on the index. It must be called before the
// store is used.
func (s *Ledger) OnLongWork(start func() (update Progress, finish func())) { s.longWork = start }

// Refresh brings the summaries, lists and totals up to date with every write that
// was acknowledged before the call. Each read that needs them does so by itself.
func (s *Ledger) Refresh(ctx context.Context) error {
	return s.refresh(ctx, func(Head) bool { return false })
}

// RefreshAhead saves the next read most of that wait, and is for a writer that has
// an idle moment. It leaves out very long traces, since reading one takes memory
// in proportion to its length.
func (s *Ledger) RefreshAhead(ctx context.Context) error { return s.refresh(ctx, veryLong) }

func veryLong(trace Head) bool { return trace.LastSeq > roundEvents }

// refresh reads the traces that need it, but for those that it is to pass over.
func (s *Ledger) refresh(ctx context.Context, passOver func(Head) bool) error {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	var update Progress
	finish := func() {}
	defer func() { finish() }()
	progress := func(done, total int64) {
		if update == nil && s.longWork != nil {
			update, finish = s.longWork()
		}
		if update != nil {
			update(done, total)
		}
	}

	for r := (round{end: math.MaxInt64, passOver: passOver}); ; {
		if err := cmp.Or(ctx.Err(), s.viewIndex(r.choose)); err != nil {
			return err
		}
		var err error
		switch {
		case r.unlinked:
			err = s.linkAll(ctx, progress)
		case r.outdated:
			err = s.advance((*indexed).forgetRecords)
		case len(r.unread) == 0:
			return nil
		default:
			if r.from > 0 {
				progress(r.from, r.end)
			}
			err = s.readRound(&r)
		}
		if err != nil && !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// errOvertaken says that a record changed while it was being read.
var errOvertaken = errors.New("the trace was erased while it was being read; try again")

// round is some of the traces that need reading.
type round struct {
	from, end int64 // the numbers of the traces that are still to be looked at
	stamp     string
	unread    []Head
	// passedOver has the numbers of the traces that passOver has left unread.
	passOver   func(Head) bool
	passedOver []int64
	// Other work comes first if the index lacks events, or is of an older reading.
	unlinked, outdated bool
}

func (r *round) choose(x *indexed) error {
	if x.Reading > run.Version {
		return hint.With(
			fmt.Errorf("the store was last read by version %d of the reading; this build has %d", x.Reading, run.Version), upgrade)
	}
	r.end, r.stamp, r.unread, r.passedOver = min(r.end, x.logSize()), x.Stamp, nil, nil
	if r.unlinked, r.outdated = !x.linked(), x.outdated(); r.unlinked || r.outdated {
		r.from = 0
		return nil
	}
	events := int64(0)
	for head := range x.links.Unread(min(r.from, x.Swept)) {
		if head.Number >= r.end || len(r.unread) == roundTraces || events >= roundEvents {
			break
		}
		if r.passOver(head) {
			r.passedOver = append(r.passedOver, head.Number)
		} else {
			r.unread, events = append(r.unread, head), events+head.LastSeq
		}
	}
	return nil
}

// fresh reports whether the records are up to date.
func (x *indexed) fresh() bool {
	for range x.links.Unread(0) {
		return false
	}
	return x.Reading <= run.Version && x.linked() && !x.outdated()
}

// outdated reports whether the records were made by an older reading.
func (x *indexed) outdated() bool { return x.Reading < run.Version && x.Swept > 0 }

// forgetRecords empties the records, so that every trace is read anew.
func (x *indexed) forgetRecords() error {
	if x.Reading >= run.Version {
		return nil // another process was first
	}
	x.Records, x.Swept, x.Stamp = proven.Root{}, 0, rand.Text()
	if x.attach(); x.key == nil {
		return nil
	}
	return x.drop(recordsBucket)
}

// readRound reads a round's traces, and saves the records that they belong to.
func (s *Ledger) readRound(r *round) error {
	alone, err := s.summarizeEach(r.unread)
	if err != nil {
		return err
	}
	var old []Summary
	var members map[string][]Head
	err = s.viewIndex(func(x *indexed) error {
		old, members = regroup(x.records, alone)
		return r.check(x)
	})
	if err != nil {
		return err
	}

	var summaries []Summary
	faulty := map[int64]bool{}
	for _, summary := range alone {
		if faulty[summary.Number()] = len(summary.Faults) > 0; len(members[summary.ID]) == 1 {
			summaries = append(summaries, summary)
			delete(members, summary.ID)
		}
	}
	for id, traces := range members {
		summary, err := s.summarize(id, traces)
		if err != nil {
			return err
		}
		for _, head := range traces {
			faulty[head.Number] = len(summary.Faults) > 0
		}
		summaries = append(summaries, summary)
	}

	next := r.unread[len(r.unread)-1].Number + 1
	err = s.advance(func(x *indexed) error {
		if err := r.check(x); err != nil {
			return err
		}
		for _, number := range r.passedOver {
			x.links.MarkRead(number, false)
		}
		for _, summary := range old {
			x.records.Remove(summary)
		}
		for _, summary := range summaries {
			x.records.Add(summary)
			for _, head := range summary.Traces {
				// One that failed a check is read again each time, as it may be mended.
				x.links.MarkRead(head.Number, !faulty[head.Number] && x.links.Numbered(head.Number).LastSeq == head.LastSeq)
			}
		}
		x.Reading, x.Swept, x.Stamp = run.Version, max(x.Swept, next), rand.Text()
		return nil
	})
	if err == nil {
		r.from = next
	}
	return err
}

func (r *round) check(x *indexed) error {
	if x.Stamp != r.stamp || !x.linked() {
		return errOvertaken
	}
	return nil
}

// regroup takes the summaries of traces, each read alone and under the id of the
// record that it now belongs to. It returns the records that this changes, as
// they are held, and by record id the traces that are to make up the new ones.
func regroup(records *index.Records, alone []Summary) (old []Summary, members map[string][]Head) {
	members = map[string][]Head{}
	moved := map[int64]bool{}
	for _, summary := range alone {
		members[summary.ID], moved[summary.Number()] = append(members[summary.ID], summary.Traces[0]), true
	}
	seen := map[string]bool{}
	take := func(held Summary, found bool) {
		if !found || seen[held.ID] {
			return
		}
		old, seen[held.ID] = append(old, held), true
		for _, head := range held.Traces {
			if !moved[head.Number] {
				members[held.ID] = append(members[held.ID], head)
			}
		}
	}
	for _, summary := range alone {
		take(records.Holding(summary.Traces[0].ID))
		take(records.Named(summary.ID))
	}
	for _, traces := range members {
		slices.SortFunc(traces, func(a, b Head) int { return cmp.Compare(a.Number, b.Number) })
	}
	return old, members
}

// viewRecords runs f on the index, once that is up to date.
func (s *Ledger) viewRecords(ctx context.Context, f func(*indexed) error) error {
	stale := false
	err := s.viewIndex(func(x *indexed) error {
		if stale = !x.fresh(); stale {
			return nil
		}
		return f(x)
	})
	if err != nil || !stale {
		return err
	}
	if err := s.Refresh(ctx); err != nil {
		return err
	}
	return s.viewIndex(f)
}

// viewLinks runs f on the index, once that knows of every event.
func (s *Ledger) viewLinks(f func(*indexed) error) error {
	for {
		linked := true
		err := s.viewIndex(func(x *indexed) error {
			if linked = x.linked(); !linked {
				return nil
			}
			return f(x)
		})
		if err != nil || linked {
			return err
		}
		if err := s.linkAll(context.Background(), func(_, _ int64) {}); err != nil {
			return err
		}
	}
}
