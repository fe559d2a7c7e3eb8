package otlp

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// SpanDraft returns the one event that records s, with all that s says as its
// metadata. A span without valid ids gives [event.ErrInvalid].
func SpanDraft(s *wire.Span, channel event.Channel) (d event.Draft, err error) {
	if d.TraceID, d.SpanID, d.ParentID, err = spanIDs(s); err != nil {
		return event.Draft{}, fmt.Errorf("%w: %w", event.ErrInvalid, err)
	}
	if d.Content.Metadata, err = s.Metadata(); err != nil {
		return event.Draft{}, fmt.Errorf("%w: %w", event.ErrInvalid, err)
	}
	d.Channel, d.Content.Name = channel, s.Name
	d.Time, d.Duration = spanTimes(s)
	if s.Start != 0 && s.End == 0 && s.Status.Code == 0 {
		d.Phase = event.Request // it was sent before it had ended
	}
	run.Label(&d)
	return d, nil
}

func spanIDs(s *wire.Span) (traceID, spanID, parentID string, err error) {
	parse := func(what, id string, size int, required bool) string {
		parsed, bad := wire.ParseID(id, size)
		if bad != nil {
			err = cmp.Or(err, fmt.Errorf("the %s id %w", what, bad))
		} else if parsed == "" && required {
			err = cmp.Or(err, fmt.Errorf("the %s id is missing or all zeros", what))
		}
		return parsed
	}
	traceID = parse("trace", s.TraceID, wire.TraceIDSize, true)
	spanID = parse("span", s.SpanID, wire.SpanIDSize, true)
	parentID = parse("parent span", s.ParentID, wire.SpanIDSize, false)
	return traceID, spanID, parentID, err
}

// spanTimes returns the zero time, which means now, for a span that gives none.
func spanTimes(s *wire.Span) (time.Time, time.Duration) {
	start := min(cmp.Or(s.Start, s.End), math.MaxInt64)
	if start == 0 {
		return time.Time{}, 0
	}
	return time.Unix(0, int64(start)), time.Duration(min(max(s.End, start), math.MaxInt64) - start)
}
