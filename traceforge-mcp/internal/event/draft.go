package event

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// The limits of one event.
const (
	MaxName     = 1024     // bytes in an id, or the name of an agent, tool or model
	MaxContent  = 64 << 20 // bytes of content
	MaxTokens   = 10_000_000_000
	MaxExtras   = 32
	MaxCost     = Cost(1e6 * 1e9)
	MaxDuration = 10 * 365 * 24 * time.Hour
)

// Times are stored as nanoseconds since 1970, in 64 bits.
var (
	minTime = time.Unix(0, 0)
	maxTime = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
)

// ValidTime reports whether an event can have the time t.
func ValidTime(t time.Time) bool { return !t.Before(minTime) && t.Before(maxTime) }

// ErrInvalid marks a draft that can never be stored, so that a retry is futile.
var ErrInvalid = errors.New("invalid event")

// Draft is an event on its way into the store.
//
// A zero Time means now. A Start with no TraceID gets a new one, which is the
// same for the same Agent and Key.
type Draft struct {
	Event
	Content Content

	// Key, if set, makes the write idempotent: a draft with the trace, kind
	// and key of a stored event is not stored again. A SpanID does the same.
	Key string
	// Strict is for a caller who can correct a mistake. The trace (but for a
	// Start) and the parent span must then exist, and a repeated Key must come
	// with the same content.
	Strict bool

	// These two keep an erasure whole. Joins is the session that the trace belongs to, if
	// the content names one. Since, if set, returns the content less what it quotes from
	// before a time.
	Joins string
	Since func(Content, time.Time) Content `json:"-"`
}

// Normalize replaces what is not UTF-8 in d, and reports with [ErrInvalid]
// whatever puts d beyond the limits.
func (d *Draft) Normalize() error {
	type name struct {
		what  string
		value *string
	}
	names := append(make([]name, 0, 16), []name{ // a constant size stays on the stack
		{"trace id", &d.TraceID}, {"agent id", &d.Agent}, {"tool name", &d.Tool}, {"model name", &d.Model},
		{"span id", &d.SpanID}, {"parent span id", &d.ParentID}, {"call id", &d.CallID}, {"event id", &d.Target},
		{"provider name", &d.Provider}, {"service tier", &d.Tier}, {"sender name", &d.Sender}, {"origin", &d.Origin},
	}...)
	countsValid := d.Usage.Valid()
	for i := range d.Extras {
		names = append(names, name{"model name", &d.Extras[i].Model})
		countsValid = countsValid && d.Extras[i].Usage.Valid()
	}
	for _, name := range names {
		if !utf8.ValidString(*name.value) {
			*name.value = strings.ToValidUTF8(*name.value, "\uFFFD")
		}
		if n := len(*name.value); n > MaxName {
			return invalid("the %s is %d bytes long; the limit is %d", name.what, n, MaxName)
		}
	}
	size := 0
	for _, field := range d.Content.Fields() {
		if !utf8.ValidString(*field) { // which is many times quicker to find out
			*field = strings.ToValidUTF8(*field, "\uFFFD")
		}
		size += len(*field)
	}

	switch {
	case bundleKinds[d.Kind] == "":
		return invalid("unknown kind %q", d.Kind)
	case d.Channel == "":
		return invalid("no channel")
	case d.TraceID == "" && d.Kind != Start:
		return invalid("no trace id")
	case size > MaxContent:
		return invalid("the content is %d bytes long; the limit is %d MiB", size, MaxContent>>20)
	case len(d.Extras) > MaxExtras:
		return invalid("a call may be billed with %d extras at most", MaxExtras)
	case !countsValid:
		return invalid("a token count must be from 0 to %d", MaxTokens)
	case d.Cost < 0 || d.Cost > MaxCost:
		return invalid("a cost must be from 0 to %.0f USD", MaxCost.USD())
	case d.Duration < 0 || d.Duration > MaxDuration:
		return invalid("a duration must be from 0 to 10 years")
	case !d.Time.IsZero() && !ValidTime(d.Time):
		return invalid("the time %s is not between 1970 and 2200", d.Time.UTC().Format(time.RFC3339))
	}
	return nil
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
