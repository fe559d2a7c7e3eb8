package transcript

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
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
	// file is the origin that the first line gave, and origin that of the last.
	file, origin coding.Origin
	// start is the offset from which the last draft can be read again, if it is resumable.
	start     int64
	resumable bool

	queued []string // lines that were read ahead
	// copied is set until it is known that the rest of the file is no copy of another.
	copied func(line gjson.Result) coding.Verdict
	// whole says that the next event is the first of the file, and placed that an
	// event has said where the session ran.
	whole, placed bool

	time    time.Time
	damaged sink.DraftCounts
	unknown map[string]int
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
	e := &events{
		lines: l, agent: agent.ID, format: agent.Transcript,
		queued: []string{first}, whole: true, unknown: map[string]int{},
	}
	if e.format.Origin != nil {
		e.file = e.format.Origin(gjson.Parse(first), path, workplace.FirstLine)
		e.origin = e.file
	}
	if e.format.Unpack != nil {
		e.queued = e.format.Unpack(first)
	}
	if e.format.Fork != nil {
		e.copied = e.format.Fork()
	}
	return e, nil
}

// resumedAt returns the events of the same file from the start of an earlier one.
func (e *events) resumedAt(l *lines) *events {
	return &events{
		lines: l, agent: e.agent, format: e.format, file: e.file, origin: e.file, placed: true, unknown: e.unknown,
	}
}

// next returns the next draft, or [io.EOF]. Riders that no event follows yet are
// left for a later reading.
func (e *events) next() (event.Draft, error) {
	var riders []string
	start, size := e.offset, 0
	resumable := len(e.queued) == 0 && e.copied == nil
	for {
		object, err := e.ownLine()
		if err != nil {
			return event.Draft{}, err
		}
		line := gjson.Parse(object)
		part := e.partOf(line)
		if part == coding.Repeat {
			continue
		}
		size += len(object)
		if part != coding.Rider || size > maxRiders {
			e.note(line)
			if e.origin.Session != "" && (part != coding.Unknown || !e.time.IsZero()) {
				e.start, e.resumable = start, resumable
				return e.draft(object, riders), nil
			}
		}
		if size > maxRiders && e.origin.Session == "" {
			return event.Draft{}, ErrUnknown // so much has named no session
		}
		riders = append(riders, object)
	}
}

// damagedPrefix begins the object that holds a line which is none.
const damagedPrefix = `{"damaged":`

func (e *events) partOf(line gjson.Result) coding.Part {
	if strings.HasPrefix(line.Raw, damagedPrefix) {
		return coding.Rider
	}
	const mostKinds, longestKind = 20, 60
	part := e.format.Part(line)
	if part == coding.Unknown {
		kind := text.Shorten(coding.TypeOf(line), longestKind)
		if e.unknown[kind] > 0 || len(e.unknown) < mostKinds {
			e.unknown[strings.Clone(kind)]++
		}
	}
	return part
}

// ownLine returns the next line that the session has not copied from another.
func (e *events) ownLine() (string, error) {
	var undecided []string
	for size := 0; e.copied != nil; {
		object, err := e.line()
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		verdict := coding.Fresh
		if err == nil {
			undecided, size = append(undecided, object), size+len(object)
			verdict = e.copied(gjson.Parse(object))
		}
		switch {
		case verdict == coding.Copied:
			undecided, size, e.whole = nil, 0, false
		case verdict == coding.Needed:
			return object, nil
		case verdict == coding.Fresh || size > event.MaxContent:
			e.queued, e.copied = append(undecided, e.queued...), nil
			if err != nil { // what is written after this has not been judged
				e.lines = newLines(strings.NewReader(""), e.offset)
			}
		}
	}
	return e.line()
}

// line returns the next line as a JSON object.
func (e *events) line() (string, error) {
	if len(e.queued) > 0 {
		object := e.queued[0]
		e.queued = e.queued[1:]
		return object, nil
	}
	for {
		offset := e.offset
		object, err := e.lines.next()
		if !errors.Is(err, errDamaged) && !errors.Is(err, errTooLong) && !errors.Is(err, errCrowded) {
			return object, err
		}
		e.damaged.Add(sink.DraftCounts{Refused: 1, Cause: fmt.Errorf("at byte %d: %w", offset, err)})
		if errors.Is(err, errDamaged) {
			quoted, _ := jsontext.AppendQuote(nil, object) // half a character becomes U+FFFD
			return damagedPrefix + string(quoted) + "}", nil
		}
	}
}

// note keeps a line's time and origin, which hold until a line has others.
func (e *events) note(line gjson.Result) {
	e.origin.Subagent = e.file.Subagent
	line.ForEach(func(name, value gjson.Result) bool {
		switch {
		case name.Str == "timestamp" || name.Str == "startTime":
			if t, err := time.Parse(time.RFC3339, value.Str); err == nil && event.ValidTime(t) {
				e.time = t
			}
		case name.Str == "agentId":
			e.origin.Subagent = strings.Clone(value.Str)
		case e.format.Origin != nil:
		case name.Str == "sessionId" && value.Str != "" && value.Str != e.origin.Session:
			e.origin.Session = strings.Clone(value.Str)
		case name.Str == "cwd":
			e.origin.Dir = value.Str
		}
		return true
	})
}

func (e *events) draft(line string, riders []string) event.Draft {
	d := sink.Raw(event.Transcript, e.origin.Session, line)
	d.Key, d.Time, d.ParentID = sink.Key(&d), e.time, e.origin.Subagent
	d.Agent, d.Harness = e.agent, e.agent
	if e.origin.Subagent != "" && e.format.IsLink != nil && e.format.IsLink(gjson.Parse(line), e.origin) {
		d.TraceID = e.origin.Subagent
	}
	var extra []string
	// The first event may prove to be a copy, and then is not stored.
	if e.origin.Subagent == "" && (!e.placed || e.format.BeginsTurn != nil && e.format.BeginsTurn(gjson.Parse(line))) {
		place := workplace.Of(e.origin.Dir)
		place.Branch, place.Midway = "", !e.whole // today's branch is not the one that the session had
		extra, d.Content.Dir = append(extra, place.Member()), e.origin.Dir
		e.whole, e.placed = false, true
	}
	if len(riders) > 0 {
		extra = append(extra, `"before":[`+strings.Join(riders, ",")+"]")
	}
	if extra != nil {
		d.Content.Extra = "{" + strings.Join(extra, ",") + "}"
	}
	return d
}
