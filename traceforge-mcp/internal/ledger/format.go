package ledger

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"strconv"

	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/shorthand"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/tree"
)

// formatVersion names the layout.
const formatVersion = 3

var (
	metaBucket     = []byte("meta")     // the three keys below
	eventsBucket   = []byte("events")   // eventKey → leaf index, the sealed event in shorthand
	payloadsBucket = []byte("payloads") // eventKey → packed payload, until it is erased
	logBucket      = []byte("log")      // leaf index → eventKey, the tree hashes that the leaf completes
	linksBucket    = []byte("links")    // the nodes of the map that holds a links.Index
	derivedBucket  = []byte("records")  // the nodes of the [Derived] table

	formatKey     = []byte("format")
	checkpointKey = []byte("checkpoint")
	stateKey      = []byte("state")
)

const (
	numberSize   = 8
	eventKeySize = 2 * numberSize
)

// eventKey places an event, so that one trace is one range of keys.
type eventKey struct {
	trace int64 // the leaf index of the trace's first event
	seq   int64
}

func (k eventKey) bytes() []byte {
	return binary.BigEndian.AppendUint64(numberBytes(k.trace), uint64(k.seq))
}

func readEventKey(b []byte) eventKey {
	if len(b) < eventKeySize {
		return eventKey{-1, -1}
	}
	return eventKey{readNumber(b), readNumber(b[numberSize:])}
}

func numberBytes(n int64) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 0, eventKeySize), uint64(n))
}

// readNumber returns the number that b starts with, or -1 if b is too short.
func readNumber(b []byte) int64 {
	if len(b) < numberSize {
		return -1
	}
	return int64(binary.BigEndian.Uint64(b))
}

// joinEvent returns a value of the events bucket.
func joinEvent(leaf int64, sealed []byte) []byte {
	value := binary.BigEndian.AppendUint64(make([]byte, 0, numberSize+len(sealed)/2), uint64(leaf))
	return shorthand.Append(value, sealed)
}

// splitEvent takes such a value apart, into new memory.
func splitEvent(value []byte) (leaf int64, sealed []byte) {
	return readNumber(value), shorthand.Expand(value[min(numberSize, len(value)):])
}

// tx is a transaction on a store. The bytes that it returns die with it.
type tx struct {
	meta, events, payloads, log *bbolt.Bucket
	tree                        tree.Stored
	// These get from the buckets above, and are quickest with keys that come in order.
	nextEvent, nextPayload follower
}

// initialize lays an empty store out.
func initialize(b *bbolt.Tx, checkpoint []byte) error {
	for _, name := range [][]byte{metaBucket, eventsBucket, payloadsBucket, logBucket} {
		if _, err := b.CreateBucket(name); err != nil {
			return err
		}
	}
	return putAll(
		put{b.Bucket(metaBucket), formatKey, []byte(strconv.Itoa(formatVersion))},
		put{b.Bucket(metaBucket), checkpointKey, checkpoint},
	)
}

func newTx(b *bbolt.Tx) (*tx, error) {
	path := b.DB().Path()
	t := &tx{
		meta: b.Bucket(metaBucket), events: b.Bucket(eventsBucket), payloads: b.Bucket(payloadsBucket),
		log: b.Bucket(logBucket),
	}
	switch format := t.format(); {
	case format > formatVersion:
		return nil, hint.With(
			fmt.Errorf("%s is in store format %d; this build reads up to %d", path, format, formatVersion),
			"upgrade traceforge-mcp, then restart the client that launched it")
	case format < 1 || t.events == nil || t.payloads == nil || t.log == nil:
		return nil, damaged(path, "it lacks a part that every store has")
	}
	t.tree = func(leaf int64) []byte {
		entry := t.log.Get(numberBytes(leaf))
		return entry[min(eventKeySize, len(entry)):]
	}
	t.nextEvent.Bucket, t.nextPayload.Bucket = t.events, t.payloads
	for _, appended := range []*bbolt.Bucket{t.events, t.payloads, t.log} {
		appended.FillPercent = 1
	}
	return t, nil
}

// format returns the number of the store's format, or 0.
func (t *tx) format() int {
	if t.meta == nil {
		return 0
	}
	n, _ := strconv.Atoi(string(t.meta.Get(formatKey)))
	return n
}

// logSize returns how many leaves the stored log has, signed or not.
func (t *tx) logSize() int64 {
	last, _ := t.log.Cursor().Last()
	return readNumber(last) + 1
}

// lastSeq returns the Seq of the last event that is stored for a trace, or 0.
func (t *tx) lastSeq(trace int64) int64 {
	for key := range (kv{t.events}).Descend(numberBytes(trace), numberBytes(trace+1)) {
		return readEventKey(key).seq
	}
	return 0
}

type put struct {
	bucket     *bbolt.Bucket
	key, value []byte
}

func putAll(puts ...put) error {
	for _, p := range puts {
		if err := p.bucket.Put(p.key, p.value); err != nil {
			return err
		}
	}
	return nil
}

// follower is a bucket that looks for a key just after the last one that it found,
// before it searches from the top.
type follower struct {
	*bbolt.Bucket
	cursor *bbolt.Cursor
}

func (f *follower) Get(key []byte) []byte {
	if f.Writable() { // a change would put the cursor out of date
		return f.Bucket.Get(key)
	}
	if f.cursor == nil {
		f.cursor = f.Cursor()
	} else if found, value := f.cursor.Next(); bytes.Equal(found, key) {
		return value
	}
	if found, value := f.cursor.Seek(key); bytes.Equal(found, key) {
		return value
	}
	return nil
}

// kv gives a bucket the iterators of a proven.Map.
type kv struct{ *bbolt.Bucket }

func (b kv) Ascend(prefix, start []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		c := b.Cursor()
		for k, v := c.Seek(start); k != nil && bytes.HasPrefix(k, prefix) && yield(k, v); {
			k, v = c.Next()
		}
	}
}

func (b kv) Descend(prefix, end []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		c := b.Cursor()
		first := c.Prev
		if after, _ := c.Seek(end); after == nil {
			first = c.Last
		}
		for k, v := first(); k != nil && bytes.HasPrefix(k, prefix) && yield(k, v); {
			k, v = c.Prev()
		}
	}
}
