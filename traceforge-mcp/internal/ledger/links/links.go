// Package links holds what a write must know of a store: which traces there are, where
// each one ends, and what it has already. That follows from the sealed events alone, and
// is extended in the transaction that stores them.
package links

import (
	"encoding/binary"
	"iter"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/proven"
)

// The first byte of a key of an [Index]. A trace's entries lie together, so that a
// write touches few pages.
const (
	idKeys     = 'i' // trace id → trace number
	originKeys = 'o' // Origin, and the sender of any but the first → Line
	traceKeys  = 't' // trace number, part, name → see the parts below
	unreadKeys = 'u' // trace number → true
)

// The parts of a trace's entries.
const (
	callPart = 'c' // call id → call
	keyPart  = 'k' // key MAC → Seq
	spanPart = 'n' // span id → span
	headPart = 's' // → Head
)

func appendNumber(key []byte, n int64) []byte { return binary.BigEndian.AppendUint64(key, uint64(n)) }

// lastNumber returns the number with which a key ends.
func lastNumber(key []byte) int64 { return int64(binary.BigEndian.Uint64(key[len(key)-8:])) }

func idKey(id string) []byte { return append([]byte{idKeys}, id...) }

func originKey(name string) []byte { return append([]byte{originKeys}, name...) }

func traceKey(number int64, part byte, name string) []byte {
	key := appendNumber(append(make([]byte, 0, 10+len(name)), traceKeys), number)
	return append(append(key, part), name...)
}

func unreadKey(number int64) []byte { return appendNumber([]byte{unreadKeys}, number) }

// Head says where one trace stands.
type Head struct {
	ID string `json:"id"`
	// Number is the place of the trace's first event in the store's log.
	Number int64 `json:"number"`
	// Agent is sealed in the events that name none of their own.
	Agent string `json:"agent,omitzero"`
	// Final says that the trace has closed for good, with Outcome.
	Final   bool          `json:"final,omitzero"`
	Outcome event.Outcome `json:"outcome,omitzero"`

	// These are the Seq of the last event, of the first that opened the trace, of
	// the latest that closed it and of the latest erasure; zero where there is none.
	LastSeq    int64 `json:"last"`
	StartSeq   int64 `json:"start,omitzero"`
	EndSeq     int64 `json:"end,omitzero"`
	ErasureSeq int64 `json:"erasure,omitzero"`

	// Hash is that of the last event, and Recorded is when it was stored. A
	// comparison does not count for that, or a nightly one would keep a trace for ever.
	Hash     string    `json:"hash,omitzero"`
	Recorded time.Time `json:"recorded"`
	// Erased is when the latest erasure was stored.
	Erased time.Time `json:"erased,omitzero"`
}

// Follow moves the head on by one event.
func (h *Head) Follow(e *event.Event) {
	h.LastSeq, h.Hash = e.Seq, e.Hash
	if e.Kind != event.Comparison || e.Seq == 1 {
		h.Recorded = e.Recorded
	}
	opening := e.Opens() && h.StartSeq == 0
	if opening {
		h.StartSeq = e.Seq
	}
	if e.Agent != "" && (opening || h.Agent == "") {
		h.Agent = e.Agent
	}
	if e.Kind == event.Erasure {
		h.ErasureSeq, h.Erased = e.Seq, e.Recorded
	}
	if e.Outcome != "" && !h.Final {
		h.Final, h.Outcome, h.EndSeq = e.Final, e.Outcome, e.Seq
	}
}

// call holds the Seq of the first request and the first result with a call id.
type call struct {
	Request int64 `json:"request,omitzero"`
	Result  int64 `json:"result,omitzero"`
}

// span is the latest event that stands for a span.
type span struct {
	Seq int64 `json:"seq,omitzero"`
	// Open says that the event gave no duration, so the span may be sent again.
	Open   bool   `json:"open,omitzero"`
	Sender string `json:"sender,omitzero"`
}

// Line is the first event with an Origin.
type Line struct {
	Trace  int64  `json:"trace,omitzero"`
	Seq    int64  `json:"seq"`
	Sender string `json:"sender,omitzero"`
}

// Index finds a store's traces, and what is in them.
type Index struct {
	*proven.Table
	// swept is the number below which every trace has been read at least once.
	// The others are unread, and need no mark that says so.
	swept int64
	fresh map[int64]bool // the traces that began here, of which nothing is stored yet
}

// Open returns the index held in table. The traces with numbers from swept on
// have never been read.
func Open(table *proven.Table, swept int64) *Index {
	return &Index{Table: table, swept: swept, fresh: map[int64]bool{}}
}

// Head returns the head of the trace with the given id.
func (x *Index) Head(id string) (Head, bool) {
	number := proven.Lookup[*int64](x.Table, idKey(id))
	if number == nil {
		return Head{}, false
	}
	h := x.Numbered(*number)
	if h.ID != id {
		x.Corrupt(idKey(id))
	}
	return h, h.ID == id
}

// Numbered returns the head of the trace with the given number, or a zero one.
func (x *Index) Numbered(number int64) Head { return ofTrace[Head](x, number, headPart, "") }

// KeyedSeq returns the Seq of the trace's event with the given KeyMAC, or 0.
func (x *Index) KeyedSeq(number int64, mac string) int64 {
	if mac == "" {
		return 0
	}
	return ofTrace[int64](x, number, keyPart, mac)
}

// Span returns the Seq of the trace's span with the given id, or 0, and whether
// that span was sent before it had ended. If sender is set, a span that another
// named sender stored under that id does not count.
func (x *Index) Span(number int64, id, sender string) (seq int64, open bool) {
	if id == "" {
		return 0, false
	}
	s := ofTrace[span](x, number, spanPart, x.spanName(number, id, sender))
	return s.Seq, s.Open
}

// spanName returns the name of a sender's entry for a span.
func (x *Index) spanName(number int64, id, sender string) string {
	if sender != "" {
		if first := ofTrace[span](x, number, spanPart, id).Sender; first != "" && first != sender {
			return id + "\xff" + sender // an id is UTF-8, and so holds no such byte
		}
	}
	return id
}

// Lines returns the first event that has e's Origin, and the first that e's own sender
// stored. Where there is none, its Seq is 0.
func (x *Index) Lines(e *event.Event) (first, own Line) {
	first = proven.Lookup[Line](x.Table, originKey(e.Origin))
	if first.Seq == 0 || first.Sender == e.Sender {
		return first, first
	}
	return first, proven.Lookup[Line](x.Table, originKey(e.Origin+"\xff"+e.Sender))
}

func (x *Index) addLine(number int64, e *event.Event) {
	line := Line{number, e.Seq, e.Sender}
	switch first, own := x.Lines(e); {
	case first.Seq == 0:
		proven.Set(x.Table, originKey(e.Origin), line)
	case own.Seq == 0:
		proven.Set(x.Table, originKey(e.Origin+"\xff"+e.Sender), line)
	}
}

// Partner returns the Seq of the other half of the call that e records, or 0.
func (x *Index) Partner(number int64, e *event.Event) int64 {
	if e.Phase == "" || e.CallID == "" {
		return 0
	}
	c := ofTrace[call](x, number, callPart, e.CallID)
	switch e.Seq {
	case c.Request:
		return c.Result
	case c.Result:
		return c.Request
	}
	return 0
}

// Unanswered returns the Seq of the trace's request with the given call id, if that has
// no result yet, and otherwise 0.
func (x *Index) Unanswered(number int64, callID string) int64 {
	if c := ofTrace[call](x, number, callPart, callID); c.Result == 0 {
		return c.Request
	}
	return 0
}

// ofTrace looks up one of a trace's entries.
func ofTrace[T any](x *Index, number int64, part byte, name string) (value T) {
	key := traceKey(number, part, name)
	if x.fresh[number] && !x.Edited(key) {
		return value
	}
	return proven.Lookup[T](x.Table, key)
}

// Add extends the links by e, the next event of the trace with the given number,
// and returns the trace's new head.
func (x *Index) Add(number int64, e *event.Event) Head {
	if e.Seq == 1 {
		x.fresh[number] = true
		proven.Set(x.Table, idKey(e.TraceID), &number)
		proven.Set(x.Table, traceKey(number, headPart, ""), Head{ID: e.TraceID, Number: number})
	}
	if e.KeyMAC != "" {
		proven.Set(x.Table, traceKey(number, keyPart, e.KeyMAC), e.Seq)
	}
	if e.Origin != "" {
		x.addLine(number, e)
	}
	if e.SpanID != "" {
		proven.Set(x.Table, traceKey(number, spanPart, x.spanName(number, e.SpanID, e.Sender)),
			span{e.Seq, e.Duration == 0, e.Sender})
	}
	if e.Phase != "" && e.CallID != "" && (e.Kind == event.ToolCall || e.Kind == event.ModelCall) {
		c := proven.Edit[call](x.Table, traceKey(number, callPart, e.CallID))
		half := &c.Request
		if e.Phase == event.Result {
			half = &c.Result
		}
		if *half == 0 {
			*half = e.Seq
		}
	}
	if number < x.swept {
		x.MarkRead(number, false)
	}
	h := proven.Edit[Head](x.Table, traceKey(number, headPart, ""))
	h.Follow(e)
	return *h
}

// MarkRead notes whether a trace has been read up to its last event.
func (x *Index) MarkRead(number int64, read bool) {
	switch key := unreadKey(number); {
	case read != proven.Lookup[bool](x.Table, key):
	case read:
		x.Remove(key)
	default:
		proven.Set(x.Table, key, true)
	}
}

// Unread yields in order, from a number on, the head of each trace that has
// events which have not been read.
func (x *Index) Unread(from int64) iter.Seq[Head] {
	return func(yield func(Head) bool) {
		for key := range x.Ascend([]byte{unreadKeys}, unreadKey(from)) {
			if number := lastNumber(key); number < x.swept && !yield(x.Numbered(number)) {
				return
			}
		}
		x.Heads(max(from, x.swept))(yield)
	}
}

// Heads yields the head of each trace in order, from a number on.
func (x *Index) Heads(from int64) iter.Seq[Head] {
	return func(yield func(Head) bool) {
		for number, more := from, true; more; {
			more = false
			// Seek past each trace's other entries, which may be very many.
			for key := range x.Ascend([]byte{traceKeys}, traceKey(number, 0, "")) {
				found := lastNumber(key[:9])
				number, more = found+1, yield(x.Numbered(found))
				break
			}
		}
	}
}
