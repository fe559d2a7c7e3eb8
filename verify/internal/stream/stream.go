// Package stream reads one large JSON object in bounded memory, and spreads the
// work on the items of its largest members over the processors.
package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/verify/internal/canon"
)

// MaxValue is the limit in bytes on one value as it is written, with the
// punctuation and white space before it.
const MaxValue = 129 << 20

// ErrTooLarge reports a value over [MaxValue].
var ErrTooLarge = fmt.Errorf("over the limit of %d MiB on one value", MaxValue>>20)

// A Reader reads the members of a JSON object. Call [Reader.Next], and then
// one of [Reader.Value] and [Each], until Next returns [io.EOF].
//
// Its errors give a position in the text, and never quote it.
type Reader struct {
	src       *source
	dec       *jsontext.Decoder
	formatter canon.Formatter
}

// NewReader returns a Reader of the UTF-8 text in r.
func NewReader(r io.Reader) (*Reader, error) {
	src := &source{r: r, limit: MaxValue}
	s := &Reader{src: src, dec: jsontext.NewDecoder(src, canon.Lenient...)}
	switch token, err := s.dec.ReadToken(); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("it is empty")
	case err != nil:
		return nil, s.explain(err)
	case token.Kind() != '{':
		return nil, errors.New("it does not begin with a JSON object")
	}
	return s, nil
}

// Next returns the next member's name, and the kind of its value.
func (s *Reader) Next() (name string, kind jsontext.Kind, err error) {
	if s.peek() == '}' {
		return "", 0, s.finish()
	}
	item, err := s.Value()
	if err != nil {
		return "", 0, err
	}
	return canon.Value(item.Canonical).Text(), s.peek(), nil
}

// finish reads the closing brace, and returns [io.EOF] if nothing follows it.
func (s *Reader) finish() error {
	if _, err := s.dec.ReadToken(); err != nil {
		return s.explain(err)
	}
	end := s.position(s.dec.InputOffset())
	switch _, err := s.dec.ReadToken(); {
	case errors.Is(err, io.EOF):
		return io.EOF
	case err != nil && !errors.As(err, new(*jsontext.SyntacticError)):
		return s.explain(err)
	}
	return fmt.Errorf("more text follows the JSON object, which ends at %s", end)
}

// An Item is one value. Its slices are good until the Reader is next used, or
// the function that was given it returns.
type Item struct {
	Name      string           // within an object that [Each] reads
	Raw       []byte           // as written
	Canonical []byte           // only approximate, if Flaw is set
	Flaw      *canon.FormError // why it has no canonical form
}

// Value reads the current member's value whole.
func (s *Reader) Value() (Item, error) {
	raw, offset, err := s.raw()
	if err != nil {
		return Item{}, err
	}
	return format(&s.formatter, raw, offset)
}

func format(f *canon.Formatter, raw []byte, offset int64) (Item, error) {
	canonical, err := f.Format(raw)
	flaw, flawed := errors.AsType[*canon.FormError](err)
	if err != nil && !flawed {
		return Item{}, fmt.Errorf("the value at byte %d is %w", offset+1, err)
	}
	return Item{Raw: raw, Canonical: canonical, Flaw: flaw}, nil
}

// peek returns the next token's kind, and leaves any error for the next read.
func (s *Reader) peek() jsontext.Kind {
	s.src.limit = s.dec.InputOffset() + MaxValue
	return s.dec.PeekKind()
}

// raw reads a value or a name, and says where it began.
func (s *Reader) raw() (raw []byte, offset int64, err error) {
	s.src.limit = s.dec.InputOffset() + MaxValue
	if raw, err = s.dec.ReadValue(); err != nil {
		return nil, 0, s.explain(err)
	}
	return raw, s.dec.InputOffset() - int64(len(raw)), nil
}

// explain rewords a decoder's error, whose own text may quote the input.
func (s *Reader) explain(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, ErrTooLarge):
		return fmt.Errorf("the value after %s is %w", s.position(s.dec.InputOffset()), ErrTooLarge)
	case s.src.err != nil:
		return s.src.err
	case !ok:
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("it is cut off: the JSON stops short at %s", s.position(s.src.offset))
	case strings.Count(string(syntax.JSONPointer), "/") > canon.MaxDepth:
		return fmt.Errorf("the value at %s is %w", s.position(syntax.ByteOffset), canon.ErrTooDeep)
	case bytes.IndexByte(s.dec.UnreadBuffer(), 0) >= 0:
		return fmt.Errorf("it is not JSON at %s: it is binary, or UTF-16 with no byte order mark", s.position(syntax.ByteOffset))
	}
	return fmt.Errorf("it is not JSON at %s", s.position(syntax.ByteOffset))
}

// position describes an offset that the decoder has not yet passed.
func (s *Reader) position(offset int64) string {
	unread := s.dec.UnreadBuffer()
	beyond := unread[len(unread)-int(min(max(s.src.offset-offset, 0), int64(len(unread)))):]
	line := 1 + s.src.newlines - int64(bytes.Count(beyond, newline))
	return fmt.Sprintf("line %d (byte %d)", line, offset+1)
}

var newline = []byte{'\n'}

// A source counts what the decoder reads, and keeps it from buffering a value
// without end.
type source struct {
	r                       io.Reader
	offset, limit, newlines int64
	err                     error // from r, other than io.EOF
}

func (s *source) Read(p []byte) (int, error) {
	switch {
	case s.err != nil:
		return 0, s.err
	case s.offset >= s.limit:
		return 0, ErrTooLarge
	}
	n, err := s.r.Read(p[:min(int64(len(p)), s.limit-s.offset)])
	s.offset += int64(n)
	s.newlines += int64(bytes.Count(p[:n], newline))
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}
