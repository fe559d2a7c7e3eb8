package otlp

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/cores"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

var errStray = errors.New("a log record that names no trace and no session is part of no run, and is not kept")

// sessionKeys are the attributes that place a log record which has no trace id.
var sessionKeys = []string{"session.id", "gen_ai.conversation.id", "conversation.id"}

// translator makes the one event that records each record of a request or a file.
type translator struct {
	channel event.Channel
	sender  string

	// about has the trace of each evaluation that names none.
	about map[*wire.Log]string

	// seen counts the log records of the current list that are of one moment, by
	// their hash.
	moment time.Time
	seen   map[[sha256.Size]byte]int
	// sessions has, by trace id, the coding agent's session that the trace belongs to.
	sessions map[string]string
}

// translate returns the events of records, in the room of drafts. It adds to counts
// the records that cannot be stored.
func (t *translator) translate(drafts []event.Draft, records []wire.Record, counts *RecordCounts) []event.Draft {
	const recordsPerCore = 8
	drafts = slices.Grow(drafts[:0], len(records))[:len(records)]
	errs := make([]error, len(records))
	cores.Each(len(records), recordsPerCore, func(i int) { drafts[i], errs[i] = t.draft(records[i]) })
	kept := 0
	for i, err := range errs {
		switch {
		case errors.Is(err, errStray):
			counts.Stray++
		case err != nil:
			counts.reject(err)
		default:
			if l, isLog := records[i].(*wire.Log); isLog {
				drafts[i].Key = t.key(&drafts[i], l.Position)
			}
			drafts[kept] = drafts[i]
			kept++
		}
	}
	clear(drafts[kept:])
	t.shareSessions(drafts[:kept])
	return drafts[:kept]
}

// shareSessions gives each draft the session that another of its trace has named, so
// that none of the trace is stored if that session has been erased.
func (t *translator) shareSessions(drafts []event.Draft) {
	const maxRemembered = 4096
	for i := range drafts {
		if d := &drafts[i]; d.Joins != "" && t.sessions[d.TraceID] == "" {
			if t.sessions == nil || len(t.sessions) == maxRemembered {
				t.sessions = map[string]string{}
			}
			t.sessions[d.TraceID] = strings.Clone(d.Joins)
		}
	}
	for i := range drafts {
		drafts[i].Joins = cmp.Or(drafts[i].Joins, t.sessions[drafts[i].TraceID])
	}
}

// draft returns r's event, less its key. An error is [errStray] or an [event.ErrInvalid].
func (t *translator) draft(r wire.Record) (d event.Draft, err error) {
	spanID := ""
	switch r := r.(type) {
	case *wire.Span:
		spanID = cmp.Or(r.SpanID, "with no id")
		d, err = SpanDraft(r, t.channel)
	case *wire.Log:
		d, err = t.note(r)
	}
	if err != nil {
		return event.Draft{}, about(spanID, err)
	}
	d.Sender = t.sender
	return d, nil
}

// about says which record err concerns. It names a span by its id, since its
// name may hold a secret.
func about(spanID string, err error) error {
	if spanID == "" {
		return fmt.Errorf("a log record: %w", err)
	}
	return fmt.Errorf("span %.40q: %w", spanID, err)
}

// note returns the event of a log record, which lies in its span. A record with
// no trace id goes to the trace that is named after its session.
func (t *translator) note(l *wire.Log) (d event.Draft, err error) {
	traceID, badTrace := wire.ParseID(l.TraceID, wire.TraceIDSize)
	spanID, badSpan := wire.ParseID(l.SpanID, wire.SpanIDSize)
	metadata, badContent := l.Metadata()
	if err := cmp.Or(badTrace, badSpan, badContent); err != nil {
		return d, fmt.Errorf("%w: %w", event.ErrInvalid, err)
	}
	d.TraceID = cmp.Or(traceID, t.about[l], session(l.Attributes), session(l.Resource))
	d.Kind, d.Channel, d.ParentID, d.Time = event.Note, t.channel, spanID, timeOf(cmp.Or(l.Time, l.Observed))
	d.Agent = text.Clip(l.Resource.Get("service.name"), event.MaxName)
	d.Content.Name, d.Content.Metadata = l.Name(), metadata
	run.Label(&d)
	if d.TraceID == "" { // its sender's own convention may name one
		return d, errStray
	}
	return d, nil
}

func session(attributes wire.Attributes) string {
	for _, key := range sessionKeys {
		if id := attributes.Get(key); id != "" && id != "null" {
			return id
		}
	}
	return ""
}

// key makes a log record that is sent again the same event. A record has no id,
// so its key is a hash of all that it says. Two that say the same in one list
// are a real repeat, such as a user's second "yes" in a history that is logged
// within one millisecond, so the key also counts those.
func (t *translator) key(d *event.Draft, position int) string {
	if t.seen == nil || position == 0 || !d.Time.Equal(t.moment) {
		t.moment, t.seen = d.Time, map[[sha256.Size]byte]int{}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", d.ParentID, d.Time.UnixNano(), d.Content.Metadata))
	t.seen[sum]++
	return fmt.Sprintf("%x %d", sum, t.seen[sum])
}

// timeOf returns the zero time, which means now, for a record that gives none.
func timeOf(nanoseconds wire.Uint64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(min(nanoseconds, math.MaxInt64)))
}
