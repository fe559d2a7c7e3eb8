package dialect

import (
	"cmp"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Record is an event with its metadata decoded, for a reader that knows the program
// which sent it better than any convention does.
type Record struct{ *record }

// Decode takes the arguments of [Read].
func Decode(e *event.Event, c *event.Content, pool *chat.Pool) *Record {
	if c == nil {
		c = new(event.Content)
	}
	r := decode(e, c)
	r.pool = pool
	return &Record{r}
}

// Get returns the first of the named attributes that is set: a string itself, and
// any other value as JSON. Those of a [Sealed] event are the members of its metadata.
func (r *Record) Get(keys ...string) string { return r.get(keys...) }

// Resource is [Record.Get] for the attributes of the sender's process.
func (r *Record) Resource(keys ...string) string { return r.resource.get(keys...) }

// OfEvent is [Record.Get] for the last event in a span that has the given name.
func (r *Record) OfEvent(name string, keys ...string) (value string) {
	for _, e := range r.events {
		if e.name == name {
			value = e.attributes.get(keys...)
		}
	}
	return value
}

// Name returns the name of the span, or of the log record's event.
func (r *Record) Name() string { return r.name() }

// Scope returns the name of the library that made the record.
func (r *Record) Scope() string { return r.scope }

// Form returns what the event was when it arrived.
func (r *Record) Form() Form { return r.form }

// Content returns the event's, which is empty if it was erased.
func (r *Record) Content() *event.Content { return r.content }

// Pool returns the one that reads messages, or nil if only the labels are wanted.
func (r *Record) Pool() *chat.Pool { return r.pool }

// Restored reports whether r is a span that a recorder made of an event which was none.
func (r *Record) Restored() bool {
	return r.scope == "traceforge-mcp" && r.get("traceforge.kind") != ""
}

// Known is what a program's own names say of a span or a log record.
type Known struct {
	// Kind is that of a call, or empty. It holds whatever the conventions say.
	Kind event.Kind
	// These hold where the conventions are silent.
	Model, Tool, CallID, Error string
	Failed                     bool
	// Usage lists the prefixes of the attributes that count tokens.
	Usage []string
}

// ReadAs is [Record.Read] with what is known besides.
func (r *Record) ReadAs(k Known) *Facts {
	speaking, said := r.consult(), &r.said
	switch k.Kind {
	case event.ModelCall:
		said[kindOf] = modelCall
	case event.ToolCall:
		said[kindOf] = toolCall
	default:
		said[kindOf] = other
	}
	said[model], said[tool] = cmp.Or(said[model], k.Model), cmp.Or(said[tool], k.Tool)
	said[callID], said[errorText] = cmp.Or(said[callID], k.CallID), cmp.Or(said[errorText], k.Error)
	if k.Failed {
		r.statusCode = statusError
	}
	r.count(k.Usage)
	return r.read(speaking)
}

// State takes the sender's own figure for the cost, in US dollars, if it is one.
func (f *Facts) State(usd string) { f.state(usd) }
