package catalog

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// One round of reading takes so much at most, and is saved by itself. So long work can
// be stopped at any time, and goes on from there. A run with more events to read is
// long, and has a round of its own.
const (
	roundTraces = 256
	roundEvents = 16_384
)

var (
	errOvertaken    = errors.New("the run changed while it was being read")
	errLong         = errors.New("the run is too long for this round")
	errNewerProgram = hint.With(errors.New("a newer traceforge-mcp is reading this store"),
		"upgrade this one, then restart the client that launched it")
)

// catchUp reads the traces that need it.
func (v *view) catchUp() error {
	progress, finish := v.store.LongWork("Reading the traces")
	defer finish()
	long, err := v.readShort(progress)
	v.left = nil
	for _, trace := range long {
		if err != nil {
			break
		}
		if v.waits(trace) {
			progress(trace.Number, max(v.swept, trace.Number+trace.LastSeq))
			err = v.readLong(trace.Number)
		} else {
			v.left = append(v.left, trace)
		}
	}
	return err
}

// readShort reads the traces that need it, but for the long ones, which it returns.
func (v *view) readShort(progress ledger.Progress) (long []ledger.Head, err error) {
	v.store.readingShort.Lock()
	defer v.store.readingShort.Unlock()
	for from, end := int64(0), int64(math.MaxInt64); ; {
		r := round{view: v, most: roundEvents}
		err := v.look(func(x entries) {
			if x.Swept() < from { // the catalog has been emptied
				from, long = 0, nil
			}
			end = min(end, x.Size())
			r.choose(x, from, end)
		})
		if err != nil || len(r.unread) == 0 {
			return long, err
		}
		if from > 0 {
			progress(from, end)
		}
		if err := r.read(); err == nil {
			from, long = r.next(), append(long, r.long...)
		} else if !errors.Is(err, errOvertaken) {
			return nil, err
		}
	}
}

// readLong reads one trace, however long its run is.
func (v *view) readLong(number int64) error {
	v.store.readingLong.Lock()
	defer v.store.readingLong.Unlock()
	for {
		r, want := round{view: v, most: math.MaxInt64}, v.swept
		err := v.look(func(x entries) { r.choose(x, number, number+1) })
		if v.swept <= number { // the catalog has been emptied, which the next transaction finds
			v.swept = want
			return err
		}
		if err == nil && len(r.unread) > 0 {
			err = r.read()
		}
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// look runs f on the catalog as it stands.
func (v *view) look(f func(entries)) error {
	if err := v.ctx.Err(); err != nil {
		return err
	}
	return v.store.derived.View(func(tx *ledger.Tx) error {
		if tx.Stored > version && v.yields {
			return errNewerProgram
		}
		v.swept = tx.Swept()
		f(entries{tx})
		return nil
	})
}

// round reads some traces, with no lock held, and saves the runs that they belong to.
type round struct {
	*view
	most   int64 // events to read for one run
	unread []ledger.Head
	// held has, by trace number, the run that each of those was last read as part of.
	held map[int64]*reading
	// long has those that were left unread.
	long []ledger.Head
}

func (r *round) choose(x entries, from, end int64) {
	r.held = map[int64]*reading{}
	events := int64(0)
	for head := range x.Unread(from) {
		if head.Number >= end || len(r.unread) == roundTraces || events >= roundEvents {
			break
		}
		r.unread, events = append(r.unread, head), events+head.LastSeq
		if head.Number < x.Swept() && r.held[head.Number] == nil {
			r.hold(x.reading(head.ID, traceName))
		}
	}
}

func (r *round) hold(held *reading) {
	if held == nil {
		return
	}
	for _, trace := range held.Traces {
		r.held[trace.Number] = held
	}
}

func (r *round) next() int64 { return r.unread[len(r.unread)-1].Number + 1 }

// A change is one run that a round makes anew.
type change struct {
	id     string
	unread []ledger.Head
	// alone is the reading of the last of those by itself, if one was needed.
	alone *reading
	// earlier is the run that is held under id, if there is one.
	earlier *reading
	made    *reading
}

func (r *round) read() error {
	changes, err := r.group()
	if err != nil {
		return err
	}
	swept := r.swept
	err = r.look(func(x entries) {
		for _, c := range changes {
			c.earlier = x.reading(c.id, runName)
		}
	})
	if err == nil && r.swept < swept {
		err = errOvertaken
	}
	if err != nil {
		return err
	}
	moved := map[int64]bool{}
	for _, c := range changes {
		for _, trace := range c.unread {
			moved[trace.Number] = true
		}
	}
	for _, c := range changes {
		c.made, err = r.make(c, moved)
		if errors.Is(err, errLong) {
			r.long = append(r.long, c.unread...)
		} else if err != nil {
			return err
		}
	}
	return r.save(slices.DeleteFunc(changes, func(c *change) bool { return c.made == nil }))
}

// group sorts the unread traces into runs. One that has joined others stays with them,
// and any other is read by itself to find out where it belongs.
func (r *round) group() ([]*change, error) {
	changes := map[string]*change{}
	join := func(id string, trace ledger.Head, alone *reading) {
		c := cmp.Or(changes[id], &change{id: id})
		c.unread, c.alone, changes[id] = append(c.unread, trace), alone, c
	}
	var short []ledger.Head
	for _, trace := range r.unread {
		held := r.held[trace.Number]
		switch {
		case held != nil && len(held.Traces) > 1:
			join(held.ID, trace, nil)
		case isShort(trace):
			short = append(short, trace)
		default:
			alone, err := r.store.read(r.ctx, "", []ledger.Head{trace}, held, r.most)
			switch {
			case errors.Is(err, errLong):
				r.long = append(r.long, trace)
			case err != nil:
				return nil, err
			default:
				join(alone.ID, trace, alone)
			}
		}
	}
	readings, err := r.store.readEach(r.ctx, short, false)
	if err != nil {
		return nil, err
	}
	for i, alone := range readings {
		join(alone.ID, short[i], alone)
	}
	return slices.Collect(maps.Values(changes)), nil
}

// make reads a change's run: its unread traces, and those that it held and that have
// not moved to another.
func (r *round) make(c *change, moved map[int64]bool) (*reading, error) {
	traces := slices.Clone(c.unread)
	if c.earlier != nil {
		for _, trace := range c.earlier.Traces {
			if !moved[trace.Number] {
				traces = append(traces, trace)
			}
		}
	}
	if len(traces) == 1 && c.alone != nil {
		return c.alone, nil
	}
	slices.SortFunc(traces, func(a, b ledger.Head) int { return cmp.Compare(a.Number, b.Number) })
	return r.store.read(r.ctx, c.id, traces, c.earlier, r.most)
}

// save puts the changes in the catalog, unless another reader or an erasure was first.
func (r *round) save(changes []*change) error {
	next := r.next()
	if len(changes) == 0 && next <= r.swept {
		return nil
	}
	replaced := 0
	err := r.store.derived.Update(func(tx *ledger.Tx) error {
		x := entries{tx}
		if x.Swept() < r.swept || slices.ContainsFunc(changes, func(c *change) bool { return r.overtaken(x, c) }) {
			return errOvertaken
		}
		for _, old := range r.replaced(changes) {
			x.remove(&old.Summary)
		}
		for _, c := range changes {
			if before := cmp.Or(c.earlier, r.held[c.made.number()]); before != nil {
				c.made.keepPlace(&before.Summary)
			}
			x.add(c.made)
			for _, trace := range c.unread {
				// One that failed a check is read again each time, as it may be mended.
				x.MarkRead(trace.Number, len(c.made.Faults) == 0 && x.Head(trace.Number).LastSeq == trace.LastSeq)
			}
		}
		for _, trace := range r.long {
			x.MarkRead(trace.Number, false)
		}
		x.Sweep(next)
		replaced = x.Stored
		return nil
	})
	if err == nil {
		r.sayReplaced(replaced)
	}
	return err
}

// overtaken reports whether the catalog has changed under c, or its run been erased.
func (r *round) overtaken(x entries, c *change) bool {
	for _, trace := range c.unread {
		if x.Head(trace.Number).ErasureSeq != trace.ErasureSeq || !x.holds(trace.ID, traceName, r.held[trace.Number]) {
			return true
		}
	}
	return !x.holds(c.id, runName, c.earlier)
}

// replaced returns, by number, the runs whose place the changes take.
func (r *round) replaced(changes []*change) map[int64]*reading {
	old := map[int64]*reading{}
	for _, c := range changes {
		if c.earlier != nil {
			old[c.earlier.number()] = c.earlier
		}
		for _, trace := range c.unread {
			if held := r.held[trace.Number]; held != nil {
				old[held.number()] = held
			}
		}
	}
	return old
}

// sayReplaced tells the user that a catalog of another version has been dropped. Two
// versions must not go on dropping each other's, so the older does that only once.
func (v *view) sayReplaced(stored int) {
	switch {
	case stored > version:
		v.yields = true
		v.store.Notify("a newer traceforge-mcp has read this store, so this one reads every trace again; " +
			"upgrade it, then restart the client that launched it")
	case stored > 0 && stored < version:
		v.store.Notify("upgrading the store's lists and totals: this version reads every trace again, once")
	}
}
