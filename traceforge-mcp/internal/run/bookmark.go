package run

import (
	"cmp"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// A long run is read through a window that moves over its events in the order of
// their times, since the reports of one step lie close together in that order.
//
// Each time the window moves, its reports are read twice: all of them, and then only
// those that stay. The difference is added to the sums. Whatever the reports that stay
// are wrongly read as for want of the others, they will be read as again, so it cancels.

// sizes are the window's, in events.
type sizes struct {
	// behind is the least that stay in the window when it moves, and ahead is how
	// many lie beyond it. Among those, a late event can still take its place.
	behind, ahead int
}

var window = sizes{behind: 256, ahead: 256}

// Ref names an event of a run, and places it in time.
type Ref struct {
	// Trace is any number that tells the run's traces apart.
	Trace, Seq int64
	// Time and Duration are in nanoseconds.
	Time, Duration int64
}

// RefOf returns the ref of an event, which needs none of its content.
func RefOf(trace int64, e *event.Event) Ref {
	return Ref{Trace: trace, Seq: e.Seq, Time: e.Time.UnixNano(), Duration: int64(e.Duration)}
}

// byTime puts the longer of two spans that began together first, as it lies around the other.
func byTime(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(b.Duration, a.Duration), byPlace(a, b))
}

func byPlace(a, b Ref) int { return cmp.Or(cmp.Compare(a.Trace, b.Trace), cmp.Compare(a.Seq, b.Seq)) }

// Loader calls add for each of the events, which it finds by Trace and Seq and is given
// in that order. The
// content is nil if it was erased.
type Loader func(refs []Ref, add func(Ref, *event.Event, *event.Content)) error

// Bookmark is how far a long run has been read. It is meant to be stored as JSON, and
// only this package reads its fields. It holds content, and is void after an erasure
// or under another [Version].
type Bookmark struct {
	// Horizon is the latest event that the window has taken in. Kept lists those that
	// are still in it, and Ahead those beyond it.
	Horizon     Ref
	Kept, Ahead []Ref
	// The rest is what has been made of the events up to the horizon.
	Overview  overview
	Subtotals []Subtotal
	Repeats   savedRepeats
	Passed    []passedCalls
	Left      leftReports
	Spread    int64
}

// Takes reports whether the reading can go on from b with the added events. It cannot
// if one of them lies among those that have been summed up, as a late root span does.
func (b *Bookmark) Takes(added []Ref) bool {
	return b != nil && !slices.ContainsFunc(added, func(ref Ref) bool { return byTime(ref, b.Horizon) < 0 })
}

// Continue returns the figures and the story of a run, given a bookmark that
// [Bookmark.Takes] the events added since, or nil and all of its events. The result
// depends on the events alone, and not on how many calls it took to read them.
//
// It loads each added event once, and a few hundred earlier ones again. The new
// bookmark is nil if the run is so short that it is best read from its start.
func Continue(from *Bookmark, added []Ref, load Loader) (Figures, Story, *Bookmark, error) {
	return window.read(from, added, load)
}

func (size sizes) read(from *Bookmark, added []Ref, load Loader) (Figures, Story, *Bookmark, error) {
	from = cmp.Or(from, new(Bookmark))
	w := &moving{
		Reader: NewReader(Brief), load: load, sums: sums{}, repeats: from.Repeats.restore(),
		passed: from.Passed, left: slices.Clip(from.Left), spread: from.Spread,
	}
	w.overview = from.Overview.clone()
	w.sums.addAll(+1, from.Subtotals)
	var err error
	if w.events, err = w.fetch(from.Kept); err != nil {
		return Figures{}, Story{}, nil, err
	}

	ahead, horizon := slices.Concat(from.Ahead, added), from.Horizon
	slices.SortFunc(ahead, byTime)
	for {
		stride := max(len(w.events), size.behind)
		if len(ahead) < stride+size.ahead {
			break
		}
		if err := w.take(ahead[:stride]); err != nil {
			return Figures{}, Story{}, nil, err
		}
		horizon, ahead = ahead[stride-1], ahead[stride:]
		w.move(size.behind)
	}

	var mark *Bookmark
	if len(w.sums) > 0 {
		mark = &Bookmark{
			Horizon: horizon, Kept: w.refs(), Ahead: slices.Clone(ahead), Overview: w.overview.clone(),
			Subtotals: w.sums.sorted(), Repeats: w.repeats.save(), Passed: w.passed, Left: w.left, Spread: w.spread,
		}
	}
	if err := w.take(ahead); err != nil {
		return Figures{}, Story{}, nil, err
	}
	f := Figures{Spread: w.spread}
	w.count(+1, w.overview.read(w.copies(), &f))
	return f, w.overview.finish(&f, w.sums, w.repeats), mark, nil
}

// moving is the window.
type moving struct {
	*Reader
	load Loader
	// events is in the order of their times.
	events []loaded
	passed []passedCalls
	left   leftReports
	spread int64
	// sums and repeats are what the run has beyond the window.
	sums    sums
	repeats repeats
}

func (w *moving) count(sign int64, steps []*report) {
	w.sums.count(sign, steps)
	w.repeats.count(sign, steps)
}

// loaded is an event with its reports.
type loaded struct {
	Ref
	reports []*report
}

func (w *moving) refs() (refs []Ref) {
	for _, e := range w.events {
		refs = append(refs, e.Ref)
	}
	return refs
}

// fetch loads events, and returns them in the order of their times.
func (w *moving) fetch(refs []Ref) (events []loaded, err error) {
	if len(refs) == 0 {
		return nil, nil
	}
	err = w.load(slices.SortedFunc(slices.Values(refs), byPlace), func(ref Ref, e *event.Event, c *event.Content) {
		w.Add(e, c)
		events = append(events, loaded{RefOf(ref.Trace, e), w.reports})
		w.reports, w.addresses = nil, w.addresses[:0]
	})
	return inOrder(events), err
}

func inOrder(events []loaded) []loaded {
	slices.SortFunc(events, func(a, b loaded) int { return byTime(a.Ref, b.Ref) })
	return events
}

// take adds events to the window, and brings back those that they may need.
func (w *moving) take(refs []Ref) error {
	added, err := w.fetch(refs)
	if err != nil {
		return err
	}
	var needed []Ref
	needed, w.left = w.left.recall(added)
	held := slices.SortedFunc(slices.Values(w.refs()), byPlace)
	recalled, err := w.fetch(slices.DeleteFunc(needed, func(ref Ref) bool {
		_, found := slices.BinarySearchFunc(held, ref, byPlace)
		return found
	}))
	if len(recalled) > 0 { // which the sums count already
		w.count(+1, w.overview.read(w.copies(), new(Figures)))
		w.events = inOrder(append(w.events, recalled...))
		w.count(-1, w.overview.read(w.copies(), new(Figures)))
	}
	w.events = append(w.events, added...)
	return err
}

// copies returns the window's reports, in the order of their events, to be read.
func (w *moving) copies() []*report {
	n := len(w.passed)
	for _, e := range w.events {
		n += len(e.reports)
	}
	all, pointers := make([]report, 0, n), make([]*report, n)
	for _, e := range w.events {
		for _, p := range e.reports {
			all = append(all, *p)
		}
	}
	for i := range w.passed {
		all = append(all, w.passed[i].report(i))
	}
	for i := range all {
		pointers[i] = &all[i]
	}
	return pointers
}

// move leaves in the window its last events, and what later ones may need.
func (w *moving) move(behind int) {
	if len(w.events) <= behind {
		return
	}
	copies := w.copies()
	sorted := slices.Clone(copies)
	f := Figures{Spread: w.spread}
	steps := w.overview.read(sorted, &f)
	w.spread = f.Spread
	w.count(+1, steps)

	// Each event has its own stretch of the copies.
	own := make([][]*report, len(w.events))
	for i, e := range w.events {
		own[i], copies = copies[:len(e.reports)], copies[len(e.reports):]
	}
	recent := len(w.events) - behind
	keep(slices.Concat(own[recent:]...)...)
	keepNeeded(sorted, w.events[recent].Time)

	var staying, leaving []loaded
	var stay []*report
	var leave [][]*report
	for i, e := range w.events {
		if i >= recent || slices.ContainsFunc(own[i], func(p *report) bool { return p.kept }) {
			staying, stay = append(staying, e), append(stay, own[i]...)
		} else {
			leaving, leave = append(leaving, e), append(leave, own[i])
		}
	}
	for _, p := range stay {
		keep(p.lead())
	}
	w.events, w.passed, w.left = staying, condense(steps), w.left.leave(leaving, leave)
	w.count(-1, w.overview.read(w.copies(), new(Figures)))
	w.repeats.forgetRare()
	clear(w.names)
}
