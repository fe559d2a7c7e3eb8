package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
)

// eachMember reads an object. It calls read with each name, to consume the
// value. Null is an empty object.
func eachMember(dec *jsontext.Decoder, read func(name string) error) error {
	return each(dec, '{', '}', func() error {
		name, err := dec.ReadToken()
		if err != nil {
			return err
		}
		return read(name.String())
	})
}

// eachElement is [eachMember] for an array.
func eachElement(dec *jsontext.Decoder, read func() error) error { return each(dec, '[', ']', read) }

func each(dec *jsontext.Decoder, begin, end jsontext.Kind, read func() error) error {
	switch token, err := dec.ReadToken(); {
	case err != nil || token.Kind() == 'n':
		return err
	case token.Kind() != begin:
		return fmt.Errorf("found %s in place of %s", describe(token.Kind()), describe(begin))
	}
	for dec.PeekKind() != end {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

func describe(kind jsontext.Kind) string {
	switch kind {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return "a string"
	case '0':
		return "a number"
	}
	return kind.String()
}

// meter counts the lines that a decoder reads, and bounds what it can take in
// for one value.
type meter struct {
	r     io.Reader
	lines int
	err   error // of the last read
	// These are since the last value began. Each part of OTLP is an object or null.
	taken, parts int
}

// begin gives the next value its own allowance.
func (m *meter) begin() { m.taken, m.parts = 0, 0 }

func (m *meter) Read(p []byte) (n int, err error) {
	n, m.err = m.read(p)
	return n, m.err
}

func (m *meter) read(p []byte) (int, error) {
	const step = 64 << 10 // so that reading ahead cannot use up the allowance
	if m.taken > MaxMessage {
		return 0, fmt.Errorf("a span or value is over the limit of %d MiB", MaxMessage>>20)
	}
	if rawjson.Crowded(m.parts, m.taken) {
		return 0, fmt.Errorf("a span or value is too large: %w", rawjson.ErrCrowded)
	}
	n, err := m.r.Read(p[:min(len(p), step)])
	m.parts += bytes.Count(p[:n], []byte{'{'}) + bytes.Count(p[:n], []byte("null"))
	m.taken, m.lines = m.taken+n, m.lines+bytes.Count(p[:n], []byte{'\n'})
	return n, err
}

// locate says where in its input dec met err, and what is wrong there.
func (m *meter) locate(dec *jsontext.Decoder, err error) error {
	unread, pointer := dec.UnreadBuffer(), dec.StackPointer()
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		unread = unread[min(max(bad.ByteOffset-dec.InputOffset(), 0), int64(len(unread))):]
		err = fmt.Errorf("not valid JSON: %w", bad.Err)
	} else if bad, ok := errors.AsType[*json.SemanticError](err); ok {
		pointer, err = bad.JSONPointer, bad.Err
		if err == nil {
			err = fmt.Errorf("%s does not belong here", describe(bad.JSONKind))
		}
	}
	if m.err != nil && errors.Is(err, m.err) {
		err = m.err // without the decoder's own words around it
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the JSON is cut short")
	}
	line := m.lines + 1 - bytes.Count(unread, []byte{'\n'})
	if pointer == "" {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return fmt.Errorf("line %d, at %.200s: %w", line, pointer, err)
}
