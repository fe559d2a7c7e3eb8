package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/index"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Summary describes a record. It comes from the index, whose every entry is checked
// against a signature.
type Summary = index.Summary

// Head says where one trace stands, and comes from the index too.
type Head = index.Head

func traceNotFound(id string) error {
	return hint.With(notFound("Trace", id), "search_traces, or `traceforge-mcp list`, gives the ids of recorded traces")
}

// Head returns the head of the trace with just the given id. It reads no event,
// and so costs the same for any trace. If the store has a fault that may hide the
// trace's last events, it gives a [*TamperError].
func (s *Ledger) Head(traceID string) (head Head, err error) {
	err = s.viewLinks(func(x *indexed) error {
		if head, _ = x.links.Head(traceID); x.flaw != nil {
			return Tampered(*x.flaw)
		}
		return nil
	})
	if err == nil && head.LastSeq == 0 {
		err = traceNotFound(traceID)
	}
	return head, err
}

// Summary returns the summary of the record that has the given id, or that holds
// the trace that has it. An id in another letter case will do, if only one fits.
func (s *Ledger) Summary(id string) (Summary, error) {
	if record, ok := s.outOfTurn(id); ok {
		return record, nil
	}
	return s.find(id, false)
}

// outOfTurn reads one trace while very many others are still unread, as after a
// large import, so that showing or erasing it need not wait for them. It does so
// for a short trace of no session, since only all traces tell what a session holds.
func (s *Ledger) outOfTurn(id string) (Summary, bool) {
	var head Head
	err := s.viewIndex(func(x *indexed) error {
		if x.linked() && x.flaw == nil && x.Reading <= run.Version && x.logSize()-x.Swept > roundEvents {
			if held, _ := x.records.Find(id); len(held.Traces) <= 1 {
				head, _ = x.links.Head(id)
			}
		}
		return nil
	})
	if err != nil || head.LastSeq == 0 || head.LastSeq > maxSlice {
		return Summary{}, false
	}
	r := newSummarizing()
	if s.readTogether(r, []Head{head}) != nil || r.record != "" || r.all.Joins() != "" {
		return Summary{}, false
	}
	record := r.summary(id, []Head{head})
	// A session's own trace joins no other, but others may join it.
	return record, record.Session != id && !slices.Contains(record.Channels, event.Hook) && !slices.Contains(record.Channels, event.Transcript)
}

// Resolve returns the id of the one record that [Ledger.Summary] finds by prefix,
// or else that has an id which starts with it.
func (s *Ledger) Resolve(prefix string) (string, error) {
	record, err := s.find(prefix, true)
	return record.ID, err
}

func (s *Ledger) find(id string, byPrefix bool) (record Summary, err error) {
	found := false
	err = s.viewRecords(context.Background(), func(x *indexed) error {
		if record, found = x.records.Find(id); found || id == "" {
			return nil
		}
		first, number := "", int64(0)
		for other, n := range x.records.IDs(id) { // those that differ only in case come first
			if !strings.EqualFold(other, id) && (!byPrefix || strings.EqualFold(first, id)) {
				break
			}
			if first != "" && n != number {
				return hint.With(fmt.Errorf("%q %w, such as %q and %q", id, ErrAmbiguous, first, other), "give more of the id")
			}
			first, number = other, n
		}
		if record, found = x.records.Find(first); !found && x.flaw != nil {
			return Tampered(*x.flaw) // so it may have been there
		}
		return nil
	})
	if err == nil && !found {
		err = traceNotFound(id)
	}
	return record, err
}

// IDs returns the ids of records and traces that start with prefix, in any letter
// case, at most limit of them.
func (s *Ledger) IDs(prefix string, limit int) (ids []string, err error) {
	err = s.viewRecords(context.Background(), func(x *indexed) error {
		for id := range x.records.IDs(prefix) {
			if len(ids) == limit {
				break
			}
			ids = append(ids, id)
		}
		return nil
	})
	return ids, err
}

// Stats returns the totals of the whole store.
func (s *Ledger) Stats() (stats index.Stats, err error) {
	err = s.viewRecords(context.Background(), func(x *indexed) error {
		stats = x.records.Stats()
		return nil
	})
	return stats, err
}
