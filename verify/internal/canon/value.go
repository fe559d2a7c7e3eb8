package canon

import (
	"iter"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Value is JSON in canonical form. The empty Value stands for an absent one.
//
// Its methods take it apart without copying. Given a Value of another kind, or
// damaged text, they return what they can and never panic.
type Value string

// Quote returns s as a JSON string.
func Quote(s string) Value { return Value(AppendString(nil, s)) }

// Kind returns the kind of v, or [jsontext.KindInvalid] if v is absent.
func (v Value) Kind() jsontext.Kind {
	return jsontext.Value(v[:min(len(v), 1)]).Kind()
}

// Text returns the contents of a string, and "" for any other value.
func (v Value) Text() string {
	if len(v) < 2 || v[0] != '"' {
		return ""
	}
	if strings.IndexByte(string(v), '\\') < 0 {
		return string(v[1 : len(v)-1])
	}
	text, _ := jsontext.AppendUnquote(nil, v) // damage yields what precedes it
	return string(text)
}

// Int returns an integer, whether written as a number or within a string.
func (v Value) Int() (n int64, ok bool) {
	n, err := strconv.ParseInt(strings.Trim(string(v), `"`), 10, 64)
	if err != nil {
		return 0, false
	}
	return n, true
}

// Members yields an object's names and values, in the order written.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if !strings.HasPrefix(string(v), `{"`) {
			return
		}
		for rest := v[1:]; rest != ""; {
			var name, value Value
			name, rest = rest.cut()
			value, rest = rest.cut()
			if !yield(name.Text(), value) {
				return
			}
		}
	}
}

// Get returns the named member of an object.
func (v Value) Get(name string) Value {
	for n, value := range v.Members() {
		if n == name {
			return value
		}
	}
	return ""
}

// Elements yields an array's values.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() != '[' || v == "[]" {
			return
		}
		for rest := v[1:]; rest != ""; {
			var value Value
			if value, rest = rest.cut(); !yield(value) {
				return
			}
		}
	}
}

// HasInteger reports whether v holds, at any depth, a number with neither a
// fraction nor an exponent.
func (v Value) HasInteger() bool {
	for i := 0; i < len(v); i++ {
		switch c := v[i]; {
		case c == '"':
			i = v.closingQuote(i)
		case '0' <= c && c <= '9':
			rest := strings.TrimLeft(string(v[i:]), "0123456789")
			if rest == "" || rest[0] != '.' && rest[0] != 'e' {
				return true
			}
			i = len(v) - len(strings.TrimLeft(rest, "0123456789.e+-"))
		}
	}
	return false
}

// cut splits v around the delimiter that follows its first value.
func (v Value) cut() (first, rest Value) {
	depth := 0
	for i := 0; i < len(v); i++ {
		switch c := v[i]; c {
		case '"':
			i = v.closingQuote(i)
		case '{', '[':
			depth++
		case '}', ']', ',', ':':
			if depth == 0 {
				return v[:i], v[i+1:]
			}
			if c == '}' || c == ']' {
				depth--
			}
		}
	}
	return v, ""
}

// closingQuote returns where the string that opens at i closes, or len(v).
func (v Value) closingQuote(i int) int {
	for {
		n := strings.IndexByte(string(v[i+1:]), '"')
		if n < 0 {
			return len(v)
		}
		i += 1 + n
		slashes := 0
		for v[i-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return i
		}
	}
}

// AppendMember adds a member to the object being written at the end of dst.
// The caller writes the braces, and gives the members in order.
func AppendMember(dst []byte, name string, value Value) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(append(AppendString(dst, name), ':'), value...)
}
