package verify

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"agent-evidence.example/mcp.git/verify/internal/merkle"
	"agent-evidence.example/mcp.git/verify/internal/stream"
)

// A heldTrace is one trace of a folder's bundles, on its way through the listing.
type heldTrace struct {
	origin
	run    *PeriodRun
	leaves []tlog.Hash

	matched int  // how many of leaves the listing has shown, in order
	faulty  bool // it has been reported
}

func (t *heldTrace) String() string {
	return fmt.Sprintf("trace %s of %s", quoteIfOdd(t.id), quoteIfOdd(t.run.File))
}

// A listing is what one pass over a folder's log leaves in memory.
type listing struct {
	tree merkle.Tree
	// roots has a key for each size of the log at which a checkpoint is to be checked.
	roots map[int64]tlog.Hash
	// held counts, at each of those sizes, the events that are in the bundles.
	held    map[int64]int64
	events  int64           // in the bundles so far
	missing map[digest]bool // the selected traces that no bundle holds

	checkpoints []Checkpoint // the statement's
	testimonies []testimony  // by attester
}

// checkListing goes through the signer's whole log. Each event must be in a
// bundle, or be shown to belong to no selected run, and all of them together must
// give the root of each checkpoint.
func (f *folderCheck) checkListing(required Required) {
	l := &f.listing
	l.roots, l.held, l.missing = map[int64]tlog.Hash{}, map[int64]int64{}, map[digest]bool{}
	for i, signed := range f.statement.Checkpoints {
		c, err := openCheckpoint(signed.Note, f.key)
		if err != nil || c.Origin != f.statement.TenantID {
			f.report.fault("checkpoint %d of the statement is not one of this log that the given key signed", i+1)
			return
		}
		l.checkpoints = append(l.checkpoints, c)
		l.roots[c.Size] = l.tree.Root()
	}
	if required.Saved != nil {
		l.roots[required.Saved.Size] = l.tree.Root()
	}

	err := f.read(ListingFile, f.readListing)
	if err != nil {
		f.failed(ListingFile, err)
		return
	}
	f.checkRoots(required)
	for _, trace := range slices.SortedFunc(maps.Values(f.traces), func(a, b *heldTrace) int { return cmp.Compare(a.id, b.id) }) {
		if trace.matched < len(trace.leaves) {
			f.faultOnce(trace, "its event %d is not in the log", trace.matched+1)
		}
	}
}

func (f *folderCheck) readListing(r io.Reader) error {
	s, err := stream.NewReader(decodeText(bufio.NewReaderSize(r, readSize)))
	if err != nil {
		return err
	}
	malformed := refusal("it is not an object with just an array of events")
	name, first, err := s.Next()
	if errors.Is(err, io.EOF) || err == nil && (name != "events" || first != '[') {
		return malformed
	}
	if err == nil {
		err = stream.Each(s, readEntry, f.addEntry)
	}
	if err != nil {
		return err
	}
	_, _, err = s.Next()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return cmp.Or(err, malformed)
}

// addEntry checks the log's next event.
func (f *folderCheck) addEntry(e entry) {
	l, selection := &f.listing, f.statement.Selection
	l.tree.Add(e.leaf)
	position := l.tree.Size()

	idHash := sha256.Sum256([]byte(e.traceID))
	trace := f.traces[idHash]
	switch {
	case e.err != nil:
		f.report.fault("entry %d of the log: %v", position, e.err)
	case !e.whole && !selection.rulesOut(&e):
		f.report.fault("entry %d of the log hides an event that occurred in the period", position)
	case trace != nil:
		f.follow(trace, &e)
	case selection.fits(&e) && !l.missing[idHash] && !f.someUnread:
		l.missing[idHash] = true
		f.report.fault("trace %s is missing: entry %d of the log shows that it belongs to the selection", quoteIfOdd(e.traceID), position)
	}
	if _, wanted := l.roots[position]; wanted {
		l.roots[position], l.held[position] = l.tree.Root(), l.events
	}
}

// follow checks that the log's next event of a trace is the bundle's next one.
func (f *folderCheck) follow(trace *heldTrace, e *entry) {
	run, selection := trace.run, f.statement.Selection
	run.Selected = run.Selected || selection.fits(e)
	run.Late = run.Late || selection.late(e)
	switch {
	case trace.matched == len(trace.leaves):
		f.faultOnce(trace, "its last events are missing: entry %d of the log is a later one", f.listing.tree.Size())
	case e.leaf == trace.leaves[trace.matched]:
		trace.matched++
		f.listing.events++
	case trace.matched > 0 || !trace.erased: // which alone excuses the events before it
		f.faultOnce(trace, "entry %d of the log is an event of it that the bundle lacks", f.listing.tree.Size())
	}
}

func (f *folderCheck) faultOnce(trace *heldTrace, format string, args ...any) {
	if !trace.faulty {
		f.report.fault("%v: %s", trace, fmt.Sprintf(format, args...))
	}
	trace.faulty = true
}

// checkRoots holds the listing against each checkpoint, and asks the required
// parties what they say of those.
func (f *folderCheck) checkRoots(required Required) {
	l := &f.listing
	size := l.tree.Size()
	if listed := l.checkpoints[0].Size; size != listed {
		f.report.fault("%s has %d entries, and the log that the statement signs has %d", ListingFile, size, listed)
		return
	}
	saved := required.Saved
	if saved != nil && saved.Origin == f.statement.TenantID && saved.Size <= size && saved.Root != l.roots[saved.Size] {
		f.report.fault("the listed log's first %d entries are not those of the saved checkpoint, "+
			"so one was changed or left out", saved.Size)
	}
	l.testimonies = make([]testimony, len(required.Attesters))
	for i, c := range l.checkpoints {
		if c.Size > size || c.Root != l.roots[c.Size] {
			f.report.fault("%s is not the log that the checkpoint of %d entries signs, so an entry was changed or left out", ListingFile, c.Size)
			continue
		}
		signed := f.statement.Checkpoints[i]
		for j, attester := range required.Attesters {
			attestation, err := attester.Attest([]byte(signed.Note), signed.Timestamps)
			if err == nil {
				l.testimonies[j].extend(attestation, l.held[c.Size])
			} else if !errors.Is(err, ErrNotAttested) {
				f.report.fault("checkpoint %d of the statement: %v", i+1, err)
			}
		}
	}
}
