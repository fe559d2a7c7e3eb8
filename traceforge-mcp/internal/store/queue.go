package store

import (
	"slices"
	"sync"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// One commit takes so much at most, to keep other processes' waits short.
const (
	maxCommitWrites = 1024
	maxCommitBytes  = 8 << 20
)

// Receipt acknowledges a write, which is on disk.
type Receipt struct {
	// Event is the event as stored: the earlier one, if Duplicate is set.
	Event event.Event
	// Duplicate says that the draft's Key or SpanID was there already, and
	// that nothing was stored.
	Duplicate bool
	// Trace is the trace's summary just after the write.
	Trace Summary
}

// Pending is a write that has been queued.
type Pending struct {
	draft   event.Draft
	payload []byte
	receipt Receipt
	err     error
	done    chan struct{}
}

// Wait blocks until the write is on disk, or has failed. An error that is
// [event.ErrInvalid] will come again on a retry.
func (p *Pending) Wait() (Receipt, error) {
	<-p.done
	if p.err != nil {
		return Receipt{}, p.err
	}
	return p.receipt, nil
}

// queue holds the writes that wait for the next commit.
type queue struct {
	sync.Mutex
	waiting  []*Pending
	draining bool
}

// Append stores d and returns once it is on disk.
func (s *Store) Append(d event.Draft) (Receipt, error) { return s.Enqueue(d)[0].Wait() }

// Enqueue starts to store drafts, after all that was queued before them, and
// returns without waiting. Whatever is queued at one time shares a commit, in
// which each write succeeds or fails alone. The caller bounds how much it has
// pending, and waits for all of it before the process exits.
func (s *Store) Enqueue(drafts ...event.Draft) []*Pending {
	all := make([]*Pending, len(drafts))
	ready := make([]*Pending, 0, len(drafts))
	for i, d := range drafts {
		all[i] = s.prepare(d)
		if all[i].err != nil {
			close(all[i].done)
		} else {
			ready = append(ready, all[i])
		}
	}

	s.queue.Lock()
	defer s.queue.Unlock()
	s.queue.waiting = append(s.queue.waiting, ready...)
	if !s.queue.draining {
		s.queue.draining = true
		go s.drain()
	}
	return all
}

// prepare does the part of a write that needs no lock.
func (s *Store) prepare(d event.Draft) *Pending {
	d.Content.Alternatives = slices.Clone(d.Content.Alternatives) // filters change them in place
	p := &Pending{draft: d, done: make(chan struct{})}
	if p.err = p.draft.Normalize(); p.err != nil {
		return p
	}
	for _, filter := range s.filters {
		if p.err = filter(&p.draft); p.err != nil {
			return p
		}
	}
	p.payload, p.draft.PayloadRef, p.err = p.draft.Content.Seal()
	return p
}

// drain commits until nothing is waiting. There is no timer: a lone write goes
// at once, and those that arrive during a commit make up the next.
func (s *Store) drain() {
	for {
		batch := s.queue.take()
		if batch == nil {
			return
		}
		err := s.update(func(t *tx) error { return s.write(t, batch) })
		for _, p := range batch {
			if err != nil {
				p.err = err
			}
			p.draft, p.payload = event.Draft{}, nil
			close(p.done)
		}
	}
}

func (q *queue) take() []*Pending {
	q.Lock()
	defer q.Unlock()
	n := 0
	for size := 0; n < min(len(q.waiting), maxCommitWrites) && size < maxCommitBytes; n++ {
		size += len(q.waiting[n].payload)
	}
	if n == 0 {
		q.waiting, q.draining = nil, false
		return nil
	}
	batch := q.waiting[:n:n]
	q.waiting = q.waiting[n:]
	return batch
}
