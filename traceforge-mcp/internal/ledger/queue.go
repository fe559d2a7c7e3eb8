package ledger

import (
	"cmp"
	"slices"
	"sync"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/cores"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/payload"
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
	// Trace is the trace's head just after the write.
	Trace Head
}

// Pending is a write that has been queued.
type Pending struct {
	draft   event.Draft
	payload *payload.Packed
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

// finish ends the wait. An error takes the place of the write's own result.
func (p *Pending) finish(err error) {
	p.err, p.draft, p.payload = cmp.Or(err, p.err), event.Draft{}, nil
	close(p.done)
}

// queue holds the writes that wait for the next commit.
type queue struct {
	sync.Mutex
	waiting  []*Pending
	draining bool
}

// Append stores d and returns once it is on disk.
func (l *Ledger) Append(d event.Draft) (Receipt, error) { return l.Enqueue(d)[0].Wait() }

// Enqueue starts to store drafts, after all that was queued before them, and
// returns without waiting. Whatever is queued at one time shares a commit, in
// which each write succeeds or fails alone. The caller bounds how much it has
// pending, and waits for all of it before the process exits.
func (l *Ledger) Enqueue(drafts ...event.Draft) []*Pending {
	all := make([]*Pending, 0, len(drafts))
	for part := range slices.Chunk(drafts, preparedAtOnce) {
		prepared := l.prepareAll(part)
		l.submit(prepared)
		all = append(all, prepared...)
	}
	return all
}

// preparedAtOnce splits a large batch, so that one part is committed while the
// next is prepared.
const preparedAtOnce = 256

func (l *Ledger) submit(prepared []*Pending) {
	l.queue.Lock()
	defer l.queue.Unlock()
	for _, p := range prepared {
		if p.err != nil {
			p.finish(p.err)
		} else {
			l.queue.waiting = append(l.queue.waiting, p)
		}
	}
	if !l.queue.draining {
		l.queue.draining = true
		go l.drain()
	}
}

// prepareAll does the part of each write that needs no lock, on every core if
// the drafts are many.
func (l *Ledger) prepareAll(drafts []event.Draft) []*Pending {
	const draftsPerCore = 16
	all, plain := make([]*Pending, len(drafts)), make([][]byte, len(drafts))
	cores.Each(len(all), draftsPerCore, func(i int) {
		all[i] = &Pending{draft: drafts[i], done: make(chan struct{})}
		plain[i], all[i].err = l.seal(&all[i].draft)
	})
	for i, p := range all {
		next := l.packer.Next
		if p.draft.Channel == event.Transcript {
			next = l.packer.NextLine
		}
		p.payload = next(p.draft.TraceID, plain[i])
		if p.draft.Root || p.draft.Final {
			l.packer.Forget(p.draft.TraceID)
		}
	}
	cores.Each(len(all), draftsPerCore, func(i int) { all[i].payload.Compress() })
	return all
}

// seal checks and filters a draft, and returns its payload.
func (l *Ledger) seal(d *event.Draft) (plain []byte, err error) {
	d.Content.Alternatives = slices.Clone(d.Content.Alternatives) // filters change them in place
	d.LastRead = ""
	if err := d.Normalize(); err != nil {
		return nil, err
	}
	for _, filter := range l.filters {
		if err := filter(d); err != nil {
			return nil, err
		}
	}
	plain, d.PayloadRef, err = d.Content.Seal()
	return plain, err
}

// drain commits until nothing is waiting. There is no timer: a lone write goes
// at once, and those that arrive during a commit make up the next.
func (l *Ledger) drain() {
	for {
		batch := l.queue.take()
		if batch == nil {
			return
		}
		err := l.change(func(x *indexed) error { return l.write(x, batch) })
		for _, p := range batch {
			p.finish(err)
		}
	}
}

func (q *queue) take() []*Pending {
	q.Lock()
	defer q.Unlock()
	n := 0
	for size := 0; n < min(len(q.waiting), maxCommitWrites) && size < maxCommitBytes; n++ {
		size += q.waiting[n].payload.Size()
	}
	if n == 0 {
		q.waiting, q.draining = nil, false
		return nil
	}
	batch := q.waiting[:n:n]
	q.waiting = q.waiting[n:]
	return batch
}
