package catalog

import (
	"cmp"
	"context"
	"runtime"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// reading is all that the catalog keeps of a run.
type reading struct {
	Summary
	words words.Filter
}

// Read reads the run's traces, as far as its summary counts them, and checks
// every event on the way. If there are faults, the run is whatever the file now
// holds, and must not be shown as sound. Only the first hundred are returned.
func (s *Store) Read(summary Summary, detail run.Detail) (*run.Run, []ledger.Fault, error) {
	r := &reader{all: run.NewReader(detail)}
	if err := s.readTogether(context.Background(), r, summary.Traces); err != nil {
		return nil, nil, err
	}
	return r.finish(), r.faults, nil
}

func (s *Store) readTogether(ctx context.Context, r *reader, traces []ledger.Head) error {
	if err := s.findErasures(r, traces); err != nil {
		return err
	}
	for record, err := range s.RecordsOf(traces, 1) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		r.add(record)
	}
	return nil
}

// read reads traces as one run. If id is empty, they are one trace, and the reading has
// the id of the run that it belongs to. It gives errLong if that takes more than most events.
func (s *Store) read(ctx context.Context, id string, traces []ledger.Head, _ *reading, most int64) (*reading, error) {
	if countEvents(traces) > most {
		return nil, errLong
	}
	r := newSummarizing()
	if err := s.readTogether(ctx, r, traces); err != nil {
		return nil, err
	}
	return r.reading(id, traces), nil
}

func isShort(trace ledger.Head) bool { return trace.LastSeq <= roundEvents }

// readEach reads each of some short traces alone, on every core.
func (s *Store) readEach(traces []ledger.Head) ([]*reading, error) {
	readings := make([]*reading, len(traces))
	var group errgroup.Group
	size := (len(traces)-1)/runtime.GOMAXPROCS(0) + 1
	for first := 0; first < len(traces); first += size {
		group.Go(func() error {
			i := first
			var r *reader
			for record, err := range s.RecordsOf(traces[first:min(first+size, len(traces))], 1) {
				if err == nil && r == nil {
					r = newSummarizing()
					err = s.findErasures(r, traces[i:i+1])
				}
				if err != nil {
					return err
				}
				r.add(record)
				if record.Seq == traces[i].LastSeq {
					readings[i] = r.reading("", []ledger.Head{traces[i]})
					r, i = nil, i+1
				}
			}
			return nil
		})
	}
	return readings, group.Wait()
}

// reader is a run that is being read.
type reader struct {
	all    *run.Reader
	faults []ledger.Fault
	texts  *words.Collector // if it is read for its summary

	// If the record has been erased, these are what the erasures sealed, and a
	// reader of the events that those figures do not count.
	record  string
	sealed  []*run.Figures
	through map[string]int64 // by trace id
	later   *run.Reader
	resumed bool // the run itself went on afterwards
}

func newSummarizing() *reader {
	return &reader{all: run.NewReader(run.Brief), texts: new(words.Collector)}
}

// findErasures tells r what the latest erasure of each trace has sealed.
func (s *Store) findErasures(r *reader, traces []ledger.Head) error {
	for _, head := range traces {
		if head.ErasureSeq == 0 {
			continue
		}
		erasure, err := s.Record(head, head.ErasureSeq)
		if err != nil {
			return err
		}
		var last lastRead
		if json.Unmarshal([]byte(erasure.LastRead), &last) != nil {
			continue // it sealed no figures, so each event speaks for itself
		}
		if r.later == nil {
			r.later, r.through = run.NewReader(run.Brief), map[string]int64{}
		}
		if r.record, r.through[head.ID] = last.Record, last.Through; last.Figures != nil {
			r.sealed = append(r.sealed, last.Figures)
		}
	}
	return nil
}

func (r *reader) add(record *ledger.Record) {
	r.faults = append(r.faults, record.Faults[:min(len(record.Faults), maxFaults-len(r.faults))]...)
	content := &record.Content
	if record.Erased {
		content = nil
	}
	if len(r.faults) > 0 {
		r.texts = nil
	} else if r.texts != nil && record.Kind != event.Comparison {
		for _, field := range record.Content.Fields() {
			r.texts.Add(*field)
		}
	}
	r.all.Add(&record.Event, content)
	if r.later != nil && record.Seq > r.through[record.TraceID] && record.Kind != event.Erasure {
		r.later.Add(&record.Event, content)
		r.resumed = r.resumed || !record.Oversight()
	}
}

// finish returns the run. The figures of an erased one are those last read, with
// what has been recorded since.
func (r *reader) finish() *run.Run {
	read := r.all.Run()
	if len(r.sealed) == 0 {
		return read
	}
	figures := *r.sealed[0]
	for _, more := range append(r.sealed[1:], &r.later.Run().Figures) {
		figures.Add(+1, more.Counts)
		figures.Models, figures.Tools = addEach(figures.Models, more.Models), addEach(figures.Tools, more.Tools)
	}
	figures.Channels, figures.Senders = read.Channels, read.Senders
	if r.resumed {
		figures.Outcome, figures.Ended = read.Outcome, read.Ended
	}
	read.Figures = figures
	return read
}

func addEach(sums, more map[string]run.Counts) map[string]run.Counts {
	if sums == nil {
		return more
	}
	for name, counts := range more {
		counts.Add(+1, sums[name])
		sums[name] = counts
	}
	return sums
}

func (r *reader) reading(id string, traces []ledger.Head) *reading {
	id = cmp.Or(id, r.record, r.all.Joins(), traces[0].ID)
	read := r.finish()
	made := &reading{Summary: newSummary(id, traces, read.Figures, read.Story), words: words.Anything}
	if r.texts == nil {
		made.Faults = r.faults
		return made
	}
	for _, name := range made.Names() {
		r.texts.Add(name)
	}
	made.words = r.texts.Filter()
	return made
}
