package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/cores"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Erase removes the content of a record's events from the file's bytes, and
// records that as an event of each of its traces. Events, chains and the log stay.
//
// A record that fails a check gives a [*TamperError] and is left as it is.
func (s *Ledger) Erase(ctx context.Context, id, reason string, progress Progress) error {
	record, err := s.Summary(id)
	if err == nil {
		_, err = s.erase(ctx, []Summary{record}, reason, progress, false)
	}
	return err
}

// Expired returns the records that hold content, and in which nothing has been
// recorded since cutoff. They may be very many, so each keeps only its id, its
// agent and its traces.
func (s *Ledger) Expired(ctx context.Context, cutoff time.Time) (expired []Summary, err error) {
	for number, more := int64(0), true; more && err == nil; {
		more = false
		err = cmp.Or(ctx.Err(), s.viewRecords(ctx, func(x *indexed) error {
			for record := range x.records.Expired(cutoff, number) {
				brief := Summary{ID: record.ID, Traces: slices.Clone(record.Traces)}
				brief.Agent = record.Agent
				expired, cutoff, number = append(expired, brief), record.Recorded(), record.Number()
				if more = len(expired)%maxSlice == 0; more {
					break
				}
			}
			return nil
		}))
	}
	return expired, err
}

// Prune erases records that [Ledger.Expired] returned. One that has been written
// to since is spared. It returns those that it erased, even with an error.
func (s *Ledger) Prune(ctx context.Context, expired []Summary, reason string, progress Progress) ([]Summary, error) {
	return s.erase(ctx, expired, reason, progress, true)
}

// erase erases records, but for those in use if spare is set.
func (s *Ledger) erase(ctx context.Context, records []Summary, reason string, progress Progress, spare bool) (erased []Summary, err error) {
	err = s.file.Erase(func() error {
		if err := s.removeOldStrays(); err != nil {
			return err
		}
		done := 0
		for done < len(records) {
			part := firstRound(records[done:])
			erasures, errs := make([][]*Pending, len(part)), make([]error, len(part))
			cores.Each(len(part), 1, func(i int) { erasures[i], errs[i] = s.prepareErasure(part[i], reason) })
			if err := cmp.Or(cmp.Or(errs...), ctx.Err()); err != nil {
				return err
			}
			var now []Summary
			err := s.change(func(x *indexed) error {
				for i, record := range part {
					if spare && x.inUse(record) {
						continue
					}
					if err := s.eraseIn(x, record, erasures[i]); err != nil {
						return err
					}
					now = append(now, record)
				}
				return nil
			})
			if err != nil {
				return err
			}
			if erased, done = append(erased, now...), done+len(part); progress != nil {
				progress(int64(done), int64(len(records)))
			}
		}
		return nil
	})
	return erased, err
}

// firstRound returns as many of records as one transaction erases.
func firstRound(records []Summary) []Summary {
	n := 0
	for events := int64(0); n < min(len(records), roundTraces) && events < roundEvents; n++ {
		for _, head := range records[n].Traces {
			events += head.LastSeq
		}
	}
	return records[:n]
}

// inUse reports whether a record has events that its summary does not count.
func (x *indexed) inUse(record Summary) bool {
	held, _ := x.records.Named(record.ID)
	return len(held.Traces) > len(record.Traces) ||
		slices.ContainsFunc(record.Traces, func(h Head) bool { return x.links.Numbered(h.Number).LastSeq != h.LastSeq })
}

// maxSealedNames is the most tools and models whose figures an erasure seals one
// by one. Past it, only the record's totals outlive its content.
const maxSealedNames = 256

// prepareErasure checks a record, since erasing it would hide what was done to
// it, and returns the erasure event for each of its traces.
func (s *Ledger) prepareErasure(record Summary, reason string) (erasures []*Pending, err error) {
	read, faults, err := s.Read(record, run.Brief)
	if err != nil {
		return nil, err
	} else if len(faults) > 0 {
		return nil, Tampered(faults...)
	}
	if len(read.Tools)+len(read.Models) > maxSealedNames {
		read.Tools, read.Models = nil, nil
	}
	last := lastRead{Figures: &read.Figures}
	if len(record.Traces) > 1 || record.ID != record.Traces[0].ID {
		last.Record = record.ID
	}
	for _, head := range record.Traces {
		last.Through = head.LastSeq
		sealed, err := json.Marshal(last, json.Deterministic(true))
		erasure := s.prepareAll([]event.Draft{{
			Event:   event.Event{TraceID: head.ID, Kind: event.Erasure, Channel: event.CLI},
			Content: event.Content{Text: reason},
			Strict:  true,
		}})[0]
		if err = cmp.Or(err, erasure.err); err != nil {
			return nil, err
		}
		erasure.draft.LastRead, last.Figures = string(sealed), nil
		erasures = append(erasures, erasure)
	}
	return erasures, nil
}

// eraseIn deletes a record's content, and its summary, which quotes it. The next
// read makes the summary again from what is left.
func (s *Ledger) eraseIn(x *indexed, record Summary, erasures []*Pending) error {
	for i, head := range record.Traces {
		if held, found := x.records.Holding(head.ID); found {
			x.records.Remove(held)
			for _, member := range held.Traces {
				x.links.MarkRead(member.Number, false)
			}
		}
		for seq := range x.links.Numbered(head.Number).LastSeq {
			if err := x.payloads.Delete(eventKey{head.Number, seq + 1}.bytes()); err != nil {
				return err
			}
		}
		if err := s.write(x, erasures[i:i+1]); cmp.Or(err, erasures[i].err) != nil {
			return cmp.Or(err, erasures[i].err)
		}
	}
	x.Stamp = rand.Text()
	return nil
}
