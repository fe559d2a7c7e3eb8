package files

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
)

var (
	errUnknown = errors.New("it is in no format that import reads")
	errNotJSON = errors.New("it is not valid JSON")
)

func withFormats(err error) error {
	return hint.With(err, "import reads OTLP; transcripts of coding agents; exports of Jaeger, Langfuse, "+
		"LangSmith and MLflow; ATIF; chat logs in OpenAI's or Anthropic's form; and the output of Python's console exporter")
}

// formats has a row for each kind of JSON value that becomes spans, or a conversation.
var formats = []struct {
	is    func(value) bool
	spans func(*translation, value)
}{
	{isTrajectory, (*translation).trajectory},
	{isMLflowTrace, (*translation).mlflowTrace},
	{isJaegerTrace, (*translation).jaegerTrace},
	{isConsoleSpan, (*translation).consoleSpan},
	{isLangfuseTrace, (*translation).langfuseTrace},
	{isObservation, (*translation).loneObservation},
	{isLangSmithRun, (*translation).langSmithRun},
	{isChatLog, (*translation).chatLog},
	{isMessage, (*translation).loneMessage},
	{isOTLP, (*translation).otlp},
}

// envelopes are the members in which an API or a script lists such values.
var envelopes = []string{
	"data", "traces", "observations", "runs", "post", "patch", "spans", "conversations", "trajectories",
}

// translation is one file on its way to spans.
type translation struct {
	yield   func(wire.Record, error) bool
	logs    *logs
	stopped bool // yield wants no more
	err     error
	// badValue names the first value that could not be read. No span is emitted
	// after it, so that the mended file imports as if for the first time.
	badValue error

	room room
	kept int // bytes in messages and runs

	// messages are those that stood alone, which together are one conversation.
	messages []string
	// runs are LangSmith's that come in parts, and order lists their ids.
	runs  map[string][]value
	order []string
}

func (t *translation) emit(spans ...*wire.Span) {
	for _, s := range spans {
		t.send(s)
	}
}

func (t *translation) send(r wire.Record) {
	if t.badValue == nil && !t.stopped {
		t.stopped = !t.yield(r, nil)
	}
}

// put stores a conversation.
func (t *translation) put(c *conversation) {
	if t.badValue == nil && !t.stopped {
		t.err = cmp.Or(t.err, t.logs.put(c))
	}
}

// refuse stops the translation.
func (t *translation) refuse(err error) { t.badValue = cmp.Or(t.badValue, err) }

func (t *translation) unreadable(what string, v value, want string) {
	t.refuse(fmt.Errorf("%s is %.60q, and must be %s", what, v.String(), want))
}

// translate yields the spans of a file of JSON values, or of a console's output.
// Its conversations go to logs.
func translate(r *bufio.Reader, room room, logs *logs) iter.Seq2[wire.Record, error] {
	return func(yield func(wire.Record, error) bool) {
		t := &translation{yield: yield, room: room, logs: logs}
		var known, unknown int
		var refusal error
		for v, err := range valuesOf(r, room) {
			t.err = err
			switch {
			case err != nil || v.Raw == "{}":
			case v.Raw == "[]":
				t.endConversation()
			case t.take(v):
				known++
			default:
				unknown, refusal = unknown+1, cmp.Or(refusal, refuseValue(v))
			}
			t.err = cmp.Or(t.err, logs.moved())
			if t.stopped || t.err != nil || t.badValue != nil {
				break
			}
		}
		if known > 0 && unknown > 0 {
			refusal = fmt.Errorf("%d of its %d records are in no format that import reads", unknown, known+unknown)
		}
		if t.badValue == nil {
			t.endConversation()
			t.endRuns()
		}
		if err := cmp.Or(t.badValue, t.err, refusal); err != nil && !t.stopped {
			yield(nil, err)
		}
	}
}

// take translates one value, and reports whether it knows its format.
func (t *translation) take(v value) (known bool) {
	for _, f := range formats {
		if f.is(v) {
			f.spans(t, v)
			return true
		}
	}
	for _, name := range envelopes {
		for _, element := range list(v.Get(name)) {
			known = t.take(element) || known
		}
	}
	return known
}

// lenient keeps what a strict reader would refuse: it may be evidence.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// valuesOf yields the JSON values of a file with no space in them, so that how the
// file was indented makes no difference.
func valuesOf(r *bufio.Reader, room room) iter.Seq2[value, error] {
	return func(yield func(value, error) bool) {
		head, _ := r.Peek(longHead)
		limited := &heldReader{Reader: r, room: room}
		if consoleStart().Match(head) {
			printedValues(limited, yield)
			return
		}
		start := bytes.TrimSpace(head)
		if len(start) > 0 && (start[0] != '{' && start[0] != '[' || nodeConsole().Match(head)) {
			yield(value{}, refuseText(head))
			return
		}
		dec := jsontext.NewDecoder(limited, lenient...)
		for number := 1; ; {
			limited.held = 0
			var raw jsontext.Value
			var err error
			if kind := dec.PeekKind(); kind == '[' && dec.StackDepth() == 0 || kind == ']' {
				_, err = dec.ReadToken()
			} else {
				raw, err = dec.ReadValue()
			}
			switch excess := cmp.Or(limited.err, rawjson.CheckParts(raw)); {
			case excess != nil:
				yield(value{}, fmt.Errorf("its record %d is too large: %w", number, excess))
				return
			case err == io.EOF: //nolint:errorlint // a wrapped EOF is a failure
				return
			case err != nil:
				yield(value{}, badJSON(number, err))
				return
			}
			// The end of a list is given as an empty one.
			if raw != nil {
				number++
			} else {
				raw = jsontext.Value("[]")
				if dec.StackDepth() > 0 {
					continue
				}
			}
			if !yield(compact(raw), nil) {
				return
			}
		}
	}
}

func compact(raw jsontext.Value) value {
	compacted, _ := jsontext.AppendFormat(nil, raw, lenient...) // it was just read as JSON
	return gjson.Parse(string(compacted))
}

func badJSON(number int, err error) error {
	bad, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok: // it is the reader's
		return cmp.Or(errors.Unwrap(err), err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: its record %d is cut short", errNotJSON, number)
	}
	return fmt.Errorf("%w: in its record %d, at byte %d of the text: %w", errNotJSON, number, bad.ByteOffset, bad.Err)
}

// parseHead returns the first object of a file that may be cut short.
func parseHead(head []byte) value { return gjson.ParseBytes(bytes.TrimLeft(head, "[ \t\r\n")) }

func isOTLP(v value) bool {
	if !v.IsObject() {
		return false
	}
	for key, member := range v.All() {
		switch strings.ToLower(strings.ReplaceAll(key.Str, "_", "")) {
		case "resourcespans", "resourcelogs", "resourcemetrics", "batches":
			return true
		case "trace", "result":
			if isOTLP(member) {
				return true
			}
		}
	}
	return false
}

// otlp takes a request that the start of its file did not show to be one.
func (t *translation) otlp(v value) {
	for record, err := range wire.FromJSONFile(strings.NewReader(v.Raw), strings.NewReader(v.Raw)) {
		t.err = err
		if err == nil {
			t.send(record)
		}
	}
}
