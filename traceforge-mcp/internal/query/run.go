// Package query reads one run: its steps, their content and its reviews. The MCP
// tools, the commands and the viewer all ask through it, and it shows each caller
// only what they may see.
package query

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/verify"
)

// maxEvents is the most events that are read as one run.
const maxEvents = 1_000_000

// A run's events stay in memory if they are within both of these limits.
const (
	keptEvents = 4000
	keptBytes  = 16 << 20
)

// A long trace is read in parts of partEvents events, so that a page of it costs
// the same however long it is. A margin on either side of a part is read with
// it, since a call may be reported on both sides of the edge.
const (
	longTrace  = 2000
	partEvents = 500
)

// marginOf returns how many events a part's margins have: as many as lie between any
// two reports of one step.
func marginOf(s *catalog.Summary) int64 { return max(s.Spread, run.NearSpread) }

// Run is the reading of a run, or of one part of a long one, with the faults in
// the events that were read for it. It is not safe for concurrent use.
type Run struct {
	catalog.Summary
	// Start and End are the events that opened and closed the run. Each is zero
	// if there is none.
	Start, End Event
	// Steps holds every step, plumbing included, in the order in which they
	// happened.
	Steps []Place
	// Ruling is the review of the whole run that stands, among those that were read. A
	// step that stands rejected or stopped takes the place of an approval, or of none.
	Ruling *Ruling
	// Part counts from 0, and Parts is 1 unless only a part was read.
	Part, Parts int
	// Signed is what the verifier says of the bundle that the run was read from. It is
	// nil for a run of a store.
	Signed *verify.Summary

	store  *catalog.Store
	events map[eventKey]*Event // nil if they are too many to keep
	faulty map[eventKey]bool

	// all has every step that was read, those in the margins of a part too.
	all      []run.Step
	byEvent  stepsByEvent // made on first use
	rulings  map[*run.Step]*Ruling
	subjects map[*run.Step]*run.Step // of reviews

	// If events is nil, brief is the reading, and indexes has each step's place in it.
	brief   *run.Run
	indexes map[*run.Step]int
}

func newRun(st *catalog.Store, s catalog.Summary) *Run {
	s.Faults = nil // reading finds them again
	return &Run{Summary: s, store: st, faulty: map[eventKey]bool{}}
}

// Conclusion returns what was said when the run closed. A root span both opens
// and closes a run, and has no such text.
func (r *Run) Conclusion() string {
	if r.End.Kind != event.End {
		return ""
	}
	return r.End.Content.Text
}

// Vouchers returns the word of each witness and timestamp authority that covers
// all of the run, earliest first. It is the store's own account of them.
func (r *Run) Vouchers() ([]verify.Attestation, error) {
	if r.Signed != nil {
		return r.Signed.Attestations, nil
	}
	return r.store.Vouchers(r.Traces)
}

// Read checks every event of the run that [catalog.Store.Find] finds, and reads its steps. Its
// memory grows with the number of events, but not with their size.
func Read(ctx context.Context, st *catalog.Store, id string) (*Run, error) {
	s, err := st.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	return readPart(ctx, st, s, 0, 1)
}

// ReadPart is [Read] for one part of a long run, or the nearest part that there
// is. Each step of the run is in exactly one part.
func ReadPart(ctx context.Context, st *catalog.Store, id string, part int) (*Run, error) {
	s, err := st.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	return readPart(ctx, st, s, part, partsOf(&s))
}

// partsOf returns how many parts the run is read in. A run that came by several
// ways is never divided, as one way's report of a call may lie any distance from
// another's.
func partsOf(s *catalog.Summary) int {
	ways := slices.DeleteFunc(slices.Clone(s.Channels), func(c event.Channel) bool { return c == event.CLI })
	if s.Sealed() <= longTrace || len(s.Traces) > 1 || len(ways) > 1 || 4*marginOf(s) > s.Sealed() {
		return 1
	}
	return int((s.Sealed() + partEvents - 1) / partEvents)
}

func readPart(ctx context.Context, st *catalog.Store, s catalog.Summary, part, parts int) (*Run, error) {
	r, part := newRun(st, s), min(max(part, 0), parts-1)
	r.Part, r.Parts = part, parts
	events := r.read(wholeRun(&s))
	first, last := int64(part)*partEvents+1, int64(part+1)*partEvents
	if parts > 1 {
		events = r.readAround(stretch{s.Traces[0].ID, max(first-marginOf(&s), 1), min(last+marginOf(&s), s.Sealed())})
	} else if err := checkLength(&s); err != nil {
		return nil, err
	}
	reading, err := r.take(ctx, events)
	if err != nil {
		return nil, err
	}
	if err := r.readEnds(); err != nil {
		return nil, err
	}
	if len(r.Faults) == 0 {
		r.Faults = s.Faults // those behind the totals, which may lie in another part
	}

	r.setSteps(reading)
	if strings.HasPrefix(reading.Task, r.Task) && r.Task != "" {
		r.Task = reading.Task // of which the summary may hold only the start
	}
	if parts == 1 {
		r.Answer, r.Error = reading.Answer, reading.Error
	} else {
		r.Steps = slices.DeleteFunc(r.Steps, func(step Place) bool {
			seq := firstSeq(step.Step)
			return seq < first || seq > last
		})
	}
	return r, r.readRulings()
}

// setSteps gives r the steps of a reading of its events.
func (r *Run) setSteps(reading *run.Run) {
	r.all, r.Steps = reading.Steps, make([]Place, len(reading.Steps))
	if r.events == nil {
		r.brief, r.indexes = reading, make(map[*run.Step]int, len(reading.Steps))
	}
	for i := range reading.Steps {
		r.Steps[i].Step = &reading.Steps[i]
		if r.events == nil {
			r.indexes[&reading.Steps[i]] = i
		}
	}
	r.rule()
}

// readAround yields the events of a stretch, and then the other half of each
// call that has only one half in it.
func (r *Run) readAround(s stretch) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		var outside []eventKey
		for e, err := range r.read([]stretch{s}) {
			if !yield(e, err) || err != nil {
				return
			}
			if e.partner > 0 && e.partner <= r.Sealed() && (e.partner < s.first || e.partner > s.last) {
				outside = append(outside, eventKey{s.trace, e.partner})
			}
		}
		r.read(stretches(outside))(yield)
	}
}

func checkLength(s *catalog.Summary) error {
	if s.Sealed() <= maxEvents {
		return nil
	}
	return hint.With(fmt.Errorf("trace %q has over %d events, too many to read at once", s.ID, maxEvents),
		"`traceforge-mcp export` writes it as a bundle")
}

// firstSeq returns the place in its trace of the first event to tell of a step.
func firstSeq(s *run.Step) int64 {
	first := s.Sources[0].Seq
	for _, source := range s.Sources {
		first = min(first, source.Seq)
	}
	return first
}

// take reads events whole and keeps them, unless they prove too many. Then it
// goes on with a brief reading.
func (r *Run) take(ctx context.Context, events iter.Seq2[*Event, error]) (*run.Run, error) {
	r.events = map[eventKey]*Event{}
	var reader *run.Reader
	start := func(detail run.Detail) {
		reader = run.NewReader(detail)
		for _, e := range r.events {
			e.addTo(reader)
		}
	}
	size := 0
	for e, err := range events {
		if err != nil {
			return nil, err
		} else if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if reader != nil {
			e.addTo(reader)
			continue
		}
		r.events[e.key()], size = e, size+e.Content.Size()
		if len(r.events) > keptEvents || size > keptBytes {
			start(run.Brief)
			r.events = nil
		}
	}
	if reader == nil {
		start(run.Whole)
	}
	return reader.Run(), nil
}

// note takes in the faults of an event, once.
func (r *Run) note(e *Event) {
	if len(e.Faults) > 0 && !r.faulty[e.key()] {
		r.faulty[e.key()], r.Faults = true, append(r.Faults, e.Faults...)
	}
}

// Whole returns the reading of a run with all its content in memory. A run that
// fails a check gives a [*ledger.TamperError].
func Whole(ctx context.Context, st *catalog.Store, id string) (catalog.Summary, *run.Run, error) {
	s, err := st.Find(ctx, id)
	if err != nil {
		return catalog.Summary{}, nil, err
	}
	if err := checkLength(&s); err != nil {
		return catalog.Summary{}, nil, err
	}
	r, reader := newRun(st, s), run.NewReader(run.Whole)
	for e, err := range r.read(wholeRun(&s)) {
		if err != nil {
			return catalog.Summary{}, nil, err
		}
		e.addTo(reader)
	}
	return s, reader.Run(), r.Err()
}

// ReadEvent returns the step that the event with the given id belongs to, and
// the run that it is in. If inRun is not empty, it must name that run.
func ReadEvent(ctx context.Context, st *catalog.Store, inRun, id string) (*Run, *Entry, error) {
	s, traceID, seq, err := st.RunOfEvent(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	key := eventKey{traceID, seq}
	if inRun != "" {
		if named, err := st.Find(ctx, inRun); err != nil || named.ID != s.ID {
			return nil, nil, hint.With(fmt.Errorf("event %q is not in trace %q, but in %q", id, inRun, s.ID),
				"leave trace_id out: an event's id is enough")
		}
	}
	// The step is in the part that holds its first event, which may be an earlier one.
	for part := min(int((key.seq-1)/partEvents), partsOf(&s)-1); part >= 0; part-- {
		r, err := readPart(ctx, st, s, part, partsOf(&s))
		if err != nil {
			return nil, nil, err
		}
		if i := slices.IndexFunc(r.Steps, func(step Place) bool {
			return !step.Inferred && slices.ContainsFunc(step.Sources, func(from run.Source) bool {
				return keyOf(from) == key
			})
		}); i >= 0 {
			for e, err := range r.Entries(r.Steps[i : i+1]) {
				return r, e, err
			}
		}
	}
	return nil, nil, ledger.EventNotFound(id)
}
