package files

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// A log seldom has an id, and two runs may share one, so it is known by its messages.
// Its trace is named by the digest of its shortest beginning, from the first reply
// on, that no other conversation has taken. A log that has grown finds the same
// trace, and adds to it only what is new.

// logs stores conversations.
type logs struct {
	// store is nil if conversations are only to be counted.
	store  *catalog.Store
	sender string
	// traces has what is known of those that have been looked at, or written to.
	traces map[string]*logTrace
	// file is the number of the one that is being read, from 1.
	file          int
	conversations int
	// moved is called as the file is read, and may stop that.
	moved func() error
	// wasEmpty says that the store held nothing when the import began.
	wasEmpty bool
	counts   otlp.Imported
	err      error

	queued      []*ledger.Pending
	queuedBytes int
}

// logTrace is a trace that holds a conversation.
type logTrace struct {
	id string
	// length counts its entries. It is -1 until they have been counted.
	length int
	// finished says that it ends with a record, as it does unless an import was stopped.
	finished bool
	// spans counts those of them that format 2's first release stored as spans.
	spans int
	// These are set once this import has written to it: the file, and the digests of
	// its entries and of its record.
	file          int
	whole, record digest
}

func newLogs(st *catalog.Store, sender string) *logs {
	size, err := st.SignedSize()
	return &logs{store: st, sender: sender, traces: map[string]*logTrace{}, file: 1, wasEmpty: err == nil && size == 0}
}

// No more than this is on its way to the disk at once.
const (
	maxQueued      = 2048
	maxQueuedBytes = 4 << 20
)

// put stores what is new of c.
func (l *logs) put(c *conversation) error {
	if l.store == nil {
		l.conversations++
		return nil
	}
	c.schedule(time.Now())
	c.record.Length = len(c.entries)
	digests := c.digests()
	n := len(c.entries)
	record := digests[n].then(c.record.raw)
	trace, isNew, err := l.traceOf(c, digests, record)
	if err != nil {
		return err
	}
	l.conversations++
	l.counts.FirstTrace = cmp.Or(l.counts.FirstTrace, trace.id)
	if !isNew {
		l.counts.Duplicates += int64(n + 1)
		return nil
	}

	l.counts.Duplicates += int64(trace.length)
	var drafts []event.Draft
	for i, e := range slices.Concat(c.entries[trace.length:], []entry{c.record}) {
		key := record
		if at := trace.length + i; at < n {
			key = digests[at+1]
		}
		drafts = append(drafts, trace.adopt(e).draft(trace.id, key))
		l.queuedBytes += len(e.raw)
		if len(drafts) == maxQueued/4 || l.queuedBytes > maxQueuedBytes || key == record {
			l.enqueue(drafts)
			drafts = nil
		}
	}
	trace.length, trace.finished, trace.file, trace.whole, trace.record = n, true, l.file, digests[n], record
	return l.err
}

func (l *logs) enqueue(drafts []event.Draft) {
	for i := range drafts {
		drafts[i].Sender = l.sender
	}
	l.queued = append(l.queued, l.store.Enqueue(drafts...)...)
	if len(l.queued) > maxQueued || l.queuedBytes > maxQueuedBytes {
		l.flush()
	}
}

// flush waits until all is on disk.
func (l *logs) flush() {
	for _, write := range l.queued {
		switch receipt, err := write.Wait(); {
		case errors.Is(err, event.ErrInvalid):
			l.counts.Rejected, l.counts.Reason = l.counts.Rejected+1, cmp.Or(l.counts.Reason, err)
		case err != nil:
			l.err = cmp.Or(l.err, err)
		case receipt.Duplicate:
			l.counts.Duplicates++
		default:
			l.counts.Stored++
		}
	}
	l.queued, l.queuedBytes = nil, 0
}

// endFile returns what became of the conversations since the last call.
func (l *logs) endFile() (counts otlp.Imported, err error) {
	l.flush()
	counts, err = l.counts, l.err
	l.counts, l.err, l.file = otlp.Imported{}, nil, l.file+1
	return counts, err
}

// traceOf returns the trace that c belongs in, and whether c has anything to add to it.
func (l *logs) traceOf(c *conversation, digests []digest, record digest) (_ *logTrace, isNew bool, err error) {
	n := len(c.entries)
	reply := slices.IndexFunc(c.entries, func(e entry) bool { return e.isReply })
	names := append(slices.Clone(digests[reply+1:]), record)
	if reply < 0 {
		names = names[n:]
	}
	var taken []*logTrace
	free := record
	for _, name := range names {
		trace, err := l.look(name.String())
		if err != nil {
			return nil, false, err
		} else if trace == nil {
			free = name
			break
		}
		taken = append(taken, trace)
	}
	// It may also have been imported before its first reply, or by an earlier release.
	if reply > 0 {
		trace, err := l.look(digests[reply].String())
		if err != nil {
			return nil, false, err
		} else if trace != nil {
			taken = append(taken, trace)
		}
	}
	old, whole, err := l.storedAsSpans(c)
	if err != nil || whole {
		return old, false, err
	} else if old != nil {
		taken = append(taken, old)
	}

	for _, trace := range taken {
		if same, err := l.holds(trace, c.record, record, trace.record); err != nil || same {
			return trace, false, err
		}
	}
	for _, trace := range taken {
		// One file does not hold two versions of a log, unless it says so.
		if trace.file == l.file && !c.named {
			continue
		}
		if related, isNew, err := l.relate(trace, c, digests); err != nil || related {
			return trace, isNew, err
		}
	}
	l.traces[free.String()] = &logTrace{id: free.String()}
	return l.traces[free.String()], true, nil
}

// look returns the trace with the given id, or nil if there is none.
func (l *logs) look(id string) (*logTrace, error) {
	if l.traces[id] == nil && !l.wasEmpty {
		_, err := l.store.Head(id)
		if errors.Is(err, ledger.ErrNotFound) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		l.traces[id] = &logTrace{id: id, length: -1}
	}
	return l.traces[id], nil
}

// holds reports whether a trace has the entry with the given digest. latest is that of
// its like which this import has written.
func (l *logs) holds(trace *logTrace, e entry, key, latest digest) (bool, error) {
	if key == latest {
		return true, nil
	}
	return l.store.Has(e.draft(trace.id, key))
}

// relate reports whether a trace holds an earlier or a later version of c, and whether
// c has anything to add to it.
func (l *logs) relate(trace *logTrace, c *conversation, digests []digest) (related, isNew bool, err error) {
	if err := l.count(trace); err != nil {
		return false, false, err
	}
	n := len(c.entries)
	shared := min(trace.length, n)
	if trace.length == n && trace.finished {
		return false, false, nil // the same messages in another record are another run
	}
	if shared > trace.spans {
		if trace.length > n {
			l.flush()
		}
		related, err = l.holds(trace, c.entries[shared-1], digests[shared], trace.whole)
		return related, trace.length <= n, err
	}
	return true, trace.length <= n, nil
}

// count sets the length of a trace, if that is not known.
func (l *logs) count(trace *logTrace) error {
	if trace.length >= 0 {
		return nil
	}
	head, err := l.store.Head(trace.id)
	if err != nil {
		return err
	}
	trace.length, trace.finished = trace.spans, trace.spans > 0
	for r, err := range l.store.TraceEvents(head, 1) {
		if err != nil {
			return err
		}
		if r.Channel == event.Import && r.SpanID == "" {
			trace.finished = r.Root
			if !r.Root {
				trace.length++
			}
		}
	}
	return nil
}
