package query

import (
	"iter"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// The steps of a long run get their content in batches, whose size adapts so
// that each holds about batchBytes.
const (
	firstBatch = 16
	maxBatch   = 512
	batchBytes = 2 << 20
)

// Entries yields the given steps of r with their content, in the order given.
// The content of a long run is read only as it is asked for, and not kept.
func (r *Run) Entries(places []Place) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		for rest, n := places, firstBatch; len(rest) > 0; {
			batch := rest[:min(n, len(rest))]
			entries, size, err := r.entries(batch)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, e := range entries {
				if !yield(e, nil) {
					return
				}
			}
			rest, n = rest[len(batch):], max(1, min(2*n, maxBatch, n*batchBytes/(size+1)))
		}
	}
}

// entries also returns how many bytes of content it had to read.
func (r *Run) entries(places []Place) (entries []*Entry, size int, err error) {
	events, contents := r.events, new(run.Contents)
	if events == nil {
		if events, size, err = r.readContent(places, contents); err != nil {
			return nil, 0, err
		}
	}
	for _, place := range places {
		e := &Entry{Step: *place.Step, Place: place, Ruling: r.rulings[place.Step], OfManySenders: len(r.Senders) > 1}
		if r.events == nil {
			e.Step = r.brief.Filled(r.indexes[place.Step], contents)
		}
		for _, source := range e.Sources {
			e.Events = append(e.Events, events[keyOf(source)])
		}
		if first := slices.IndexFunc(e.Events, e.Events[0].follows); first > 0 {
			e.Events[0], e.Events[first] = e.Events[first], e.Events[0]
		}
		if e.Agent != r.Agent {
			e.SubAgent = e.Agent
		}
		entries = append(entries, e)
	}
	return entries, size, nil
}

// readContent reads the events behind some steps of a long run, and gives contents
// those that hold any of the steps' content.
func (r *Run) readContent(places []Place, contents *run.Contents) (events map[eventKey]*Event, size int, err error) {
	var keys []eventKey
	for _, place := range places {
		for _, source := range slices.Concat(place.Sources, r.brief.Needs(r.indexes[place.Step])) {
			keys = append(keys, keyOf(source))
		}
	}
	events = map[eventKey]*Event{}
	for e, err := range r.read(stretches(keys)) {
		if err != nil {
			return nil, 0, err
		}
		events[e.key()], size = e, size+e.Content.Size()
		e.addTo(contents)
	}
	return events, size, nil
}
