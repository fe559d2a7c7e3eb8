package fit

import (
	"bytes"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// maxDepth is well within the nesting that clients' parsers accept.
const maxDepth = 64

// limits says how much of each string, array and object to keep.
type limits struct {
	chars, items, members int
}

// steps are tried in turn. Each keeps enough members for any record's own fields.
var steps = []limits{
	{chars: 2000, items: math.MaxInt, members: math.MaxInt},
	{chars: 500, items: 50, members: 100},
	{chars: 200, items: 10, members: 30},
	{chars: 60, items: 3, members: 30},
}

// Shorten returns value, which must be well-formed, in at most size bytes, and
// whether anything was left out. Strings are cut at 2,000 characters, or sooner
// if need be, and then arrays and objects lose their tails. Each cut is marked
// where it was made, with "…".
func Shorten(value jsontext.Value, size int) (short jsontext.Value, cut bool) {
	for _, step := range steps {
		if short, cut, ok := step.apply(value, size); ok {
			return short, cut
		}
	}
	return fmt.Appendf(nil, `{"…":"[%d bytes left out]"}`, len(value)), true
}

// fits reports whether value is at most size bytes, and not too deeply nested.
func fits(value jsontext.Value, size int) bool {
	_, cut, ok := limits{math.MaxInt, math.MaxInt, math.MaxInt}.apply(value, size)
	return ok && !cut
}

// Within returns v's JSON, whole if it fits in size bytes and else shortened.
func Within(v any, size int) jsontext.Value {
	value := JSON(v)
	if !fits(value, size) {
		value, _ = Shorten(value, size)
	}
	return value
}

func (l limits) apply(value jsontext.Value, size int) (short jsontext.Value, cut, ok bool) {
	s := shortener{limits: l, in: newReader(value), size: size}
	s.copyValue(0)
	return s.out, s.cut, len(s.out) <= size
}

// shortener copies a value within limits, giving up once it is past size.
type shortener struct {
	limits
	in   reader
	size int
	out  []byte
	cut  bool
}

func (s *shortener) copyValue(depth int) {
	switch kind := s.in.PeekKind(); {
	case kind == jsontext.KindString:
		s.copyString()
	case kind != jsontext.KindBeginArray && kind != jsontext.KindBeginObject:
		s.out = append(s.out, s.in.value()...)
	case depth == maxDepth:
		s.mark(`"… [%d bytes nested deeper]"`, len(s.in.value()))
	case kind == jsontext.KindBeginArray:
		s.copyElements(s.items, `"… [%d more items]"`, 1, func() { s.copyValue(depth + 1) })
	default:
		s.copyElements(s.members, `"…":"[%d more members]"`, 2, func() {
			s.copyString()
			s.out = append(s.out, ':')
			s.copyValue(depth + 1)
		})
	}
}

// copyElements copies an array or object, whose elements are width values each.
func (s *shortener) copyElements(keep int, marker string, width int, copyElement func()) {
	s.out = append(s.out, byte(s.in.token().Kind()))
	for n := 0; s.in.more(); n++ {
		if n > 0 {
			s.out = append(s.out, ',')
		}
		if n == keep {
			s.mark(marker, s.in.skipRest()/width)
			break
		}
		if copyElement(); len(s.out) > s.size {
			return
		}
	}
	s.out = append(s.out, byte(s.in.token().Kind()))
}

func (s *shortener) copyString() {
	text := s.in.token().String()
	if extra := utf8.RuneCountInString(text) - s.chars; extra > 0 {
		s.cut = true
		text = fmt.Sprintf("%.*s… [%d more characters]", s.chars, text, extra)
	}
	s.out = append(s.out, JSON(text)...)
}

func (s *shortener) mark(format string, n int) {
	s.cut = true
	s.out = fmt.Appendf(s.out, format, n)
}

// reader walks JSON that is known to be well-formed, so reads cannot fail.
type reader struct {
	*jsontext.Decoder
}

func newReader(value jsontext.Value) reader {
	return reader{jsontext.NewDecoder(bytes.NewBuffer(value), options)}
}

func (r reader) token() jsontext.Token {
	token, _ := r.ReadToken()
	return token
}

func (r reader) value() jsontext.Value {
	value, _ := r.ReadValue()
	return value
}

// more reports whether the open array or object has another element.
func (r reader) more() bool {
	kind := r.PeekKind()
	return kind != jsontext.KindEndArray && kind != jsontext.KindEndObject && kind != jsontext.KindInvalid
}

// skipRest skips to the end of the open array or object, and counts the values.
func (r reader) skipRest() (values int) {
	for ; r.more(); values++ {
		r.value()
	}
	return values
}
