package ledger

import (
	"cmp"
	"runtime"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/index"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Read reads the record's traces, as far as its summary counts them, and checks
// every event on the way. If there are faults, the run is whatever the file now
// holds, and must not be shown as sound. Only the first hundred are returned.
func (s *Ledger) Read(record Summary, detail run.Detail) (*run.Run, []Fault, error) {
	r := &reading{all: run.NewReader(detail)}
	if err := s.readTogether(r, record.Traces); err != nil {
		return nil, nil, err
	}
	return r.finish(), r.faults, nil
}

func (s *Ledger) readTogether(r *reading, traces []Head) error {
	if err := s.findErasures(r, traces); err != nil {
		return err
	}
	for record, err := range s.records(traces, 1) {
		if err != nil {
			return err
		}
		r.add(record)
	}
	return nil
}

// summarize reads traces as the one record with the given id.
func (s *Ledger) summarize(id string, traces []Head) (Summary, error) {
	r := newSummarizing()
	if err := s.readTogether(r, traces); err != nil {
		return Summary{}, err
	}
	return r.summary(id, traces), nil
}

// summarizeEach reads each trace alone, on every core. A summary has the id of the
// record that its trace belongs to.
func (s *Ledger) summarizeEach(traces []Head) ([]Summary, error) {
	summaries := make([]Summary, len(traces))
	var group errgroup.Group
	size := (len(traces)-1)/runtime.GOMAXPROCS(0) + 1
	for first := 0; first < len(traces); first += size {
		group.Go(func() error {
			i := first
			var r *reading
			for record, err := range s.records(traces[first:min(first+size, len(traces))], 1) {
				if err == nil && r == nil {
					r = newSummarizing()
					err = s.findErasures(r, traces[i:i+1])
				}
				if err != nil {
					return err
				}
				if r.add(record); record.Seq == traces[i].LastSeq {
					summaries[i] = r.summary(cmp.Or(r.record, r.all.Joins(), traces[i].ID), []Head{traces[i]})
					r, i = nil, i+1
				}
			}
			return nil
		})
	}
	return summaries, group.Wait()
}

// lastRead is what an erasure seals, so that it outlives the content.
type lastRead struct {
	// Record is the id of the session that the trace belongs to, if any.
	Record string `json:"record,omitzero"`
	// Figures are those of the whole record, and only its first trace has them.
	// They count this trace's events up to the Seq Through.
	Figures *run.Figures `json:"figures,omitzero"`
	Through int64        `json:"through"`
}

// reading is a record that is being read.
type reading struct {
	all    *run.Reader
	faults []Fault
	texts  *words.Collector // if it is read for its summary

	// If the record has been erased, these are what the erasures sealed, and a
	// reader of the events that those figures do not count.
	record  string
	sealed  []*run.Figures
	through map[int64]int64 // by trace number
	later   *run.Reader
	resumed bool // the run itself went on afterwards
}

func newSummarizing() *reading {
	return &reading{all: run.NewReader(run.Brief), texts: new(words.Collector)}
}

// findErasures tells r what the latest erasure of each trace has sealed.
func (s *Ledger) findErasures(r *reading, traces []Head) error {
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
			continue // a format 1 erasure, after which each event speaks for itself
		}
		if r.later == nil {
			r.later, r.through = run.NewReader(run.Brief), map[int64]int64{}
		}
		if r.record, r.through[head.Number] = last.Record, last.Through; last.Figures != nil {
			r.sealed = append(r.sealed, last.Figures)
		}
	}
	return nil
}

func (r *reading) add(record *Record) {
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
	if r.later != nil && record.Seq > r.through[record.key.trace] && record.Kind != event.Erasure {
		r.later.Add(&record.Event, content)
		r.resumed = r.resumed || !record.Oversight()
	}
}

// finish returns the run. The figures of an erased one are those last read, with
// what has been recorded since.
func (r *reading) finish() *run.Run {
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

func (r *reading) summary(id string, traces []Head) Summary {
	return index.Summarize(strings.ToValidUTF8(id[:min(len(id), event.MaxName)], ""), slices.Clip(traces), r.finish(), r.texts)
}
