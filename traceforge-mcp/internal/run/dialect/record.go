package dialect

import (
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Form says what an event was when it arrived.
type Form int

// The forms.
const (
	// Sealed is an event whose own fields say what it means, as a hook's do. So
	// is any event whose content was erased.
	Sealed Form = iota
	Span        // of OpenTelemetry
	Log         // a log record of OpenTelemetry
)

// record is an event with its metadata decoded.
type record struct {
	*event.Event
	content *event.Content
	form    Form

	// attributes are a span's or a log record's. For any other event they are
	// the members of its metadata.
	attributes attributes
	resource   attributes
	scope      string // the name of the library that made the record
	events     []spanEvent
	body       string // of a log record: a string itself, or any other value as JSON

	// These are the span's own, as OTLP numbers them.
	spanKind, flags, statusCode int64
	statusMessage               string
	// dropped says that the sender's limits have cost the span some attributes.
	dropped bool

	// said holds the value of each field, from the conventions' tables.
	said [fields]string
	// standIn is the value of a field, if it was taken from content.
	standIn string
	// sessions and users have all that the tables found, the best among them.
	sessions, users []string
	// declaredBy is the attribute that gave the record its kind.
	declaredBy string
	// tokens has the counts of tokens that the tables found.
	tokens chat.TokenCounter
	// modelAskedFor says that the model's name is from a request's body, and
	// gives way to that in the response.
	modelAskedFor bool
	// pool reads messages. It is nil if only the labels are wanted.
	pool *chat.Pool
}

// What OTLP's numbers mean.
const (
	statusError  = 2
	serverSpan   = 2
	consumerSpan = 5
	remoteParent = 0x200
)

type spanEvent struct {
	name       string
	attributes attributes
}

func (r *record) get(keys ...string) string { return r.attributes.get(keys...) }

// name returns the name of the span, or of the log record's event.
func (r *record) name() string { return r.content.Name }

// fallBack gives a field that no attribute has a name that was taken from content.
func (r *record) fallBack(f field, name string) {
	if r.said[f] == "" && name != "" {
		r.said[f], r.standIn = name, name
	}
}

// storedAsNow reports whether the event came with no time, and so has that of its storing.
func (r *record) storedAsNow() bool { return r.Time.Equal(r.Recorded) }

func decode(e *event.Event, c *event.Content) *record {
	r := &record{Event: e, content: c, form: formOf(e, c)}
	if r.form == Sealed {
		r.attributes = attributesOf(gjson.Parse(c.Metadata))
		return r
	}
	metadata := cursor{c.Metadata}
	metadata.members(func(key string) {
		switch key {
		case "attributes":
			r.attributes = metadata.attributes()
		case "resource":
			r.resource = metadata.attributes()
		case "scope":
			r.scope = metadata.attributes().get("name")
		case "body":
			r.body = metadata.text()
		case "kind":
			r.spanKind = number(metadata.text())
		case "flags":
			r.flags = number(metadata.text())
		case "droppedAttributesCount":
			r.dropped = number(metadata.text()) > 0
		case "status":
			status := metadata.attributes()
			r.statusCode, r.statusMessage = number(status.get("code")), status.get("message")
		case "events":
			for e := range gjson.Parse(metadata.text()).Values() {
				r.events = append(r.events, spanEvent{e.Get("name").Str, attributesOf(e.Get("attributes"))})
			}
		default:
			metadata.text()
		}
	})
	return r
}

func number(text string) int64 { return gjson.Parse(text).Int() }

func formOf(e *event.Event, c *event.Content) Form {
	switch {
	case c.Metadata == "":
		return Sealed
	case wasSpan(e):
		return Span
	case isOTLP(e) && e.Kind == event.Note && strings.HasPrefix(c.Metadata, `{"log":true`):
		return Log
	}
	return Sealed
}

func isOTLP(e *event.Event) bool { return e.Channel == event.OTLP || e.Channel == event.Import }

func wasSpan(e *event.Event) bool {
	// The lengths of OTLP's ids in hex. Those of a migrated database are longer.
	const traceID, spanID = 32, 16
	return isOTLP(e) && len(e.SpanID) == spanID && len(e.TraceID) == traceID
}
