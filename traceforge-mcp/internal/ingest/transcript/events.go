package transcript

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/sink"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/workplace"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
)

// maxRiders is the size at which bookkeeping lines become an event by themselves.
const maxRiders = 1 << 20

// events turns the lines of one transcript into raw drafts.
type events struct {
	*lines
	agent  string
	format *coding.Format
	origin coding.Origin
	// start is the offset from which the last draft can be read again.
	start int64

	queued  []string // lines that were read ahead
	time    time.Time
	placed  bool
	damaged sink.Tally
}

// newEvents reads the first line of the transcript at path, which may be "".
func newEvents(l *lines, path string) (*events, error) {
	first, err := l.next()
	if err != nil && !errors.Is(err, errDamaged) {
		return nil, err
	}
	agent := coding.Author(first)
	if agent == nil || err != nil {
		return nil, ErrUnknown
	}
	e := &events{lines: l, agent: agent.ID, format: agent.Transcript, queued: []string{first}}
	if e.format.Origin != nil {
		e.origin = e.format.Origin(gjson.Parse(first), path, workplace.FirstLine)
	}
	if e.format.Unpack != nil {
		e.queued = e.format.Unpack(first)
	}
	return e, nil
}

// next returns the next draft, or [io.EOF]. Riders that no event follows yet are
// left for a later reading.
func (e *events) next() (event.Draft, error) {
	var riders []string
	start, size := e.offset, 0
	if len(e.queued) > 0 {
		start = 0
	}
	for {
		text, err := e.line()
		line, part := gjson.Parse(text), coding.Rider
		switch {
		case errors.Is(err, errTooLong):
			continue
		case errors.Is(err, errDamaged):
			quoted, _ := jsontext.AppendQuote(nil, text) // half a character becomes U+FFFD
			text, line = `{"damaged":`+string(quoted)+"}", gjson.Result{}
		case err != nil:
			return event.Draft{}, err
		default:
			part = e.format.Part(line)
		}
		if part == coding.Repeat {
			continue
		}
		if size += len(text); part == coding.Own || size > maxRiders {
			if e.note(line); e.origin.Session != "" {
				e.start = start
				return e.draft(text, riders), nil
			}
		}
		if size > maxRiders {
			return event.Draft{}, ErrUnknown // so much has named no session
		}
		riders = append(riders, text)
	}
}

func (e *events) line() (string, error) {
	if len(e.queued) > 0 {
		text := e.queued[0]
		e.queued = e.queued[1:]
		return text, nil
	}
	offset := e.offset
	text, err := e.lines.next()
	if errors.Is(err, errDamaged) || errors.Is(err, errTooLong) {
		e.damaged.Add(sink.Tally{Refused: 1, Cause: fmt.Errorf("at byte %d: %w", offset, err)})
	}
	return text, err
}

// note keeps a line's time and origin, which hold until a line has others.
func (e *events) note(line gjson.Result) {
	if e.format.Origin == nil {
		e.origin.Subagent = ""
	}
	line.ForEach(func(name, value gjson.Result) bool {
		switch {
		case name.Str == "timestamp" || name.Str == "startTime":
			if t, err := time.Parse(time.RFC3339, value.Str); err == nil && event.ValidTime(t) {
				e.time = t
			}
		case e.format.Origin != nil:
		case name.Str == "sessionId":
			e.origin.Session = cmp.Or(strings.Clone(value.Str), e.origin.Session)
		case name.Str == "agentId":
			e.origin.Subagent = strings.Clone(value.Str)
		case name.Str == "cwd":
			e.origin.Dir = value.Str
		}
		return true
	})
}

func (e *events) draft(line string, riders []string) event.Draft {
	d := sink.Raw(event.Transcript, e.origin.Session, line)
	d.Key, d.Time, d.Agent, d.ParentID = sink.Key(&d), e.time, e.agent, e.origin.Subagent
	d.Harness = e.agent
	if e.origin.Subagent != "" && e.format.IsLink != nil && e.format.IsLink(gjson.Parse(line), e.origin) {
		d.TraceID = e.origin.Subagent
	}
	var extra []string
	if !e.placed && e.origin.Subagent == "" {
		place := workplace.Of(e.origin.Dir)
		place.Branch = "" // today's is not the one that the session had
		extra, d.Content.Dir, e.placed = append(extra, place.Member()), e.origin.Dir, true
	}
	if len(riders) > 0 {
		extra = append(extra, `"before":[`+strings.Join(riders, ",")+"]")
	}
	if extra != nil {
		d.Content.Extra = "{" + strings.Join(extra, ",") + "}"
	}
	return d
}
