package index

import (
	"iter"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// The first byte of a key of [Links]. A trace's entries lie together, so that a
// write touches few pages. The index of a format 1 store has the same keys, and
// its values read as these do.
const (
	idKeys     = 'i' // trace id → trace number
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

func idKey(id string) []byte { return append([]byte{idKeys}, id...) }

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

// follow moves the head on by one event.
func (h *Head) follow(e *event.Event) {
	if h.LastSeq, h.Hash = e.Seq, e.Hash; e.Kind != event.Comparison || e.Seq == 1 {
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

// Links finds a store's traces, and what is in them.
type Links struct {
	table
	// swept is the number below which every trace has been read at least once.
	// The others are unread, and need no mark that says so.
	swept int64
	fresh map[int64]bool // the traces that began here, of which nothing is stored yet
}

// NewLinks returns the links held in kv. The traces with numbers from swept on
// have never been read.
func NewLinks(kv KV, swept int64) *Links {
	return &Links{table: newTable(kv), swept: swept, fresh: map[int64]bool{}}
}

// Head returns the head of the trace with the given id.
func (x *Links) Head(id string) (Head, bool) {
	number := lookup[*int64](&x.table, idKey(id))
	if number == nil {
		return Head{}, false
	}
	h := x.Numbered(*number)
	if h.ID != id {
		x.corrupt(idKey(id))
	}
	return h, h.ID == id
}

// Numbered returns the head of the trace with the given number, or a zero one.
func (x *Links) Numbered(number int64) Head { return ofTrace[Head](x, number, headPart, "") }

// KeyedSeq returns the Seq of the trace's event with the given KeyMAC, or 0.
func (x *Links) KeyedSeq(number int64, mac string) int64 {
	if mac == "" {
		return 0
	}
	return ofTrace[int64](x, number, keyPart, mac)
}

// Span returns the Seq of the trace's span with the given id, or 0, and whether
// that span was sent before it had ended. If sender is set, a span that another
// named sender stored under that id does not count.
func (x *Links) Span(number int64, id, sender string) (seq int64, open bool) {
	if id == "" {
		return 0, false
	}
	s := ofTrace[span](x, number, spanPart, x.spanName(number, id, sender))
	return s.Seq, s.Open
}

// spanName returns the name of a sender's entry for a span.
func (x *Links) spanName(number int64, id, sender string) string {
	if sender != "" {
		if first := ofTrace[span](x, number, spanPart, id).Sender; first != "" && first != sender {
			return id + "\xff" + sender // an id is UTF-8, and so holds no such byte
		}
	}
	return id
}

// Partner returns the Seq of the other half of the call that e records, or 0.
func (x *Links) Partner(number int64, e *event.Event) int64 {
	if e.Phase == "" || e.CallID == "" {
		return 0
	}
	switch c := ofTrace[call](x, number, callPart, e.CallID); e.Seq {
	case c.Request:
		return c.Result
	case c.Result:
		return c.Request
	}
	return 0
}

// ofTrace looks up one of a trace's entries.
func ofTrace[T any](x *Links, number int64, part byte, name string) (value T) {
	key := traceKey(number, part, name)
	if x.fresh[number] && x.edited[string(key)] == nil {
		return value
	}
	return lookup[T](&x.table, key)
}

// Add extends the links by e, the next event of the trace with the given number,
// and returns the trace's new head.
func (x *Links) Add(number int64, e *event.Event) Head {
	if e.Seq == 1 {
		x.fresh[number] = true
		put(&x.table, idKey(e.TraceID), &number)
		put(&x.table, traceKey(number, headPart, ""), Head{ID: e.TraceID, Number: number})
	}
	if e.KeyMAC != "" {
		put(&x.table, traceKey(number, keyPart, e.KeyMAC), e.Seq)
	}
	if e.SpanID != "" {
		put(&x.table, traceKey(number, spanPart, x.spanName(number, e.SpanID, e.Sender)), span{e.Seq, e.Duration == 0, e.Sender})
	}
	if e.Phase != "" && e.CallID != "" && (e.Kind == event.ToolCall || e.Kind == event.ModelCall) {
		c := edit[call](&x.table, traceKey(number, callPart, e.CallID))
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
	h := edit[Head](&x.table, traceKey(number, headPart, ""))
	h.follow(e)
	return *h
}

// MarkRead notes whether a trace has been read up to its last event.
func (x *Links) MarkRead(number int64, read bool) {
	switch key := unreadKey(number); {
	case read != lookup[bool](&x.table, key):
	case read:
		x.remove(key)
	default:
		put(&x.table, key, true)
	}
}

// Unread yields in order, from a number on, the head of each trace that has
// events which have not been read.
func (x *Links) Unread(from int64) iter.Seq[Head] {
	return func(yield func(Head) bool) {
		for key := range x.kv.Ascend([]byte{unreadKeys}, unreadKey(from)) {
			if number := lastNumber(key); number < x.swept && !yield(x.Numbered(number)) {
				return
			}
		}
		x.Heads(max(from, x.swept))(yield)
	}
}

// Heads yields the head of each trace in order, from a number on.
func (x *Links) Heads(from int64) iter.Seq[Head] {
	return func(yield func(Head) bool) {
		for number, more := from, true; more; {
			more = false
			// Seek past each trace's other entries, which may be very many.
			for key := range x.kv.Ascend([]byte{traceKeys}, traceKey(number, 0, "")) {
				found := lastNumber(key[:9])
				number, more = found+1, yield(x.Numbered(found))
				break
			}
		}
	}
}
