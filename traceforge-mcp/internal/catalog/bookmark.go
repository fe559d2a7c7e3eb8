package catalog

import (
	"bytes"
	"cmp"
	"compress/flate"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// bookmark is where the reading of a long run goes on from. It is content, and goes
// with the run's summary.
type bookmark struct {
	Mark *run.Bookmark
	// Erased is what the events that an erasure counted read as without their content.
	Erased *run.Figures
}

func (b bookmark) encode() ([]byte, error) {
	if b.Mark == nil {
		return nil, nil
	}
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestSpeed) // the level is valid
	if err := json.MarshalWrite(w, b, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, fmt.Errorf("save how far a run has been read: %w", err)
	}
	err := w.Close()
	return packed.Bytes(), err
}

func decodeBookmark(packed []byte) (b bookmark, err error) {
	err = json.UnmarshalRead(flate.NewReader(bytes.NewReader(packed)), &b, jsontext.AllowDuplicateNames(true))
	return b, err
}

// goOn reads a long run: from the earlier reading's bookmark if that will do, and
// otherwise from its start.
func (in *intake) goOn(traces []ledger.Head, earlier *reading, most int64) (told, error) {
	mayStartAgain := countEvents(traces) <= most
	seen, extends := earlier.extendedBy(traces)
	// Starting again gives the run a larger filter of words.
	if extends && (!earlier.words.Crowded() || !mayStartAgain) {
		if countEvents(traces)-earlier.Sealed() > most {
			return told{}, errLong
		}
		from, err := decodeBookmark(earlier.bookmark)
		if err != nil {
			return told{}, err
		}
		added, err := in.refsAfter(traces, seen)
		if err != nil {
			return told{}, err
		}
		if from.Mark.Takes(added) {
			in.texts = words.Into(bytes.Clone(earlier.words))
			return in.continueFrom(from, added, traces, seen)
		}
	}
	if !mayStartAgain {
		return told{}, errLong
	}
	all, err := in.refsAfter(traces, nil)
	if err != nil {
		return told{}, err
	}
	return in.continueFrom(bookmark{}, all, traces, nil)
}

// extendedBy reports whether r has a bookmark, and traces hold all of its events and no
// new erasure. It returns, by trace number, how many events r has seen.
func (r *reading) extendedBy(traces []ledger.Head) (seen map[int64]int64, ok bool) {
	if r == nil || r.bookmark == nil {
		return nil, false
	}
	now := byNumber(traces)
	seen = map[int64]int64{}
	for _, then := range r.Traces {
		if now[then.Number].LastSeq < then.LastSeq || now[then.Number].ErasureSeq != then.ErasureSeq {
			return nil, false
		}
		seen[then.Number] = then.LastSeq
	}
	for _, trace := range traces {
		if trace.ErasureSeq > seen[trace.Number] {
			return nil, false
		}
	}
	return seen, true
}

func byNumber(traces []ledger.Head) map[int64]ledger.Head {
	heads := make(map[int64]ledger.Head, len(traces))
	for _, trace := range traces {
		heads[trace.Number] = trace
	}
	return heads
}

// refsAfter returns a ref for each event that has not been seen.
func (in *intake) refsAfter(traces []ledger.Head, seen map[int64]int64) ([]run.Ref, error) {
	var stretches []ledger.Stretch
	events := int64(0)
	for _, trace := range traces {
		stretches = append(stretches, ledger.Stretch{Trace: trace, From: seen[trace.Number] + 1, To: trace.LastSeq})
		events += trace.LastSeq - seen[trace.Number]
	}
	refs := make([]run.Ref, 0, events)
	for stored, err := range in.store.SealedEvents(stretches) {
		if err = cmp.Or(err, in.ctx.Err()); err != nil {
			return nil, err
		}
		refs = append(refs, run.RefOf(stored.TraceNumber(), &stored.Event))
	}
	return refs, nil
}

func (in *intake) continueFrom(
	from bookmark, added []run.Ref, traces []ledger.Head, seen map[int64]int64,
) (now told, err error) {
	heads := byNumber(traces)
	load := func(refs []run.Ref, add func(run.Ref, *event.Event, *event.Content)) error {
		for stored, err := range in.store.Stretches(stretchesOf(refs, heads)) {
			if err = cmp.Or(err, in.ctx.Err()); err != nil {
				return err
			}
			add(refs[0], &stored.Event, in.take(stored, stored.Seq > seen[stored.TraceNumber()]))
			refs = refs[1:]
		}
		return nil
	}
	now.Erased = from.Erased
	now.Figures, now.Story, now.Mark, err = run.Continue(from.Mark, added, load)
	return now, err
}

// stretchesOf returns the fewest stretches that hold just the events of some sorted refs.
func stretchesOf(refs []run.Ref, heads map[int64]ledger.Head) (all []ledger.Stretch) {
	for len(refs) > 0 {
		n := 1
		for n < len(refs) && refs[n].Trace == refs[0].Trace && refs[n].Seq == refs[0].Seq+int64(n) {
			n++
		}
		all = append(all, ledger.Stretch{Trace: heads[refs[0].Trace], From: refs[0].Seq, To: refs[n-1].Seq})
		refs = refs[n:]
	}
	return all
}
