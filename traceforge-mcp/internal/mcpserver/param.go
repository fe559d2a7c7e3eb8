package mcpserver

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// param is one argument of a tool: its schema, and how to read it into the
// variable that it is bound to.
type param struct {
	name, description string
	typ               string // in JSON Schema
	required          bool
	enum              []string
	bounded           bool
	min, max          float64
	// set is given a value that is not null. For any type but string, JSON that
	// was sent inside a string has been taken out of it.
	set func(jsontext.Value) error
}

type schemaJSON struct {
	Type        string      `json:"type"`
	Description string      `json:"description,omitempty"`
	Enum        []string    `json:"enum,omitempty"`
	Minimum     *float64    `json:"minimum,omitempty"`
	Maximum     *float64    `json:"maximum,omitempty"`
	Items       *schemaJSON `json:"items,omitempty"`
	Free        bool        `json:"additionalProperties,omitempty"`
}

func (p param) schema() schemaJSON {
	s := schemaJSON{Type: p.typ, Description: p.description, Enum: p.enum, Free: p.typ == "object"}
	if p.bounded {
		s.Minimum, s.Maximum = &p.min, &p.max
	}
	if p.typ == "array" {
		s.Items = &schemaJSON{Type: "string"}
	}
	return s
}

func required(p param) param {
	p.required = true
	return p
}

// prose is a string that is kept exactly.
func prose(name string, to *string, description string) param {
	return param{name: name, description: description, typ: "string", set: func(v jsontext.Value) (err error) {
		*to, err = unquote(v)
		return err
	}}
}

// word is a string without the white space around it: an id, a name or a date.
func word(name string, to *string, description string) param {
	return param{name: name, description: description, typ: "string", set: func(v jsontext.Value) error {
		s, err := unquote(v)
		*to = strings.TrimSpace(s)
		return err
	}}
}

// words is a string of words with commas between, for which a model may send an array.
func words(name string, to *string, description string) param {
	p := word(name, to, description)
	set := p.set
	p.set = func(v jsontext.Value) error {
		var all []string
		if json.Unmarshal(unwrap(v), &all, rawjson.Lenient) != nil {
			return set(v)
		}
		*to = strings.Join(all, ",")
		return nil
	}
	return p
}

// filled makes a string parameter required, and refuses a blank one.
func filled(p param) param {
	set := p.set
	p.set = func(v jsontext.Value) error {
		if s, err := unquote(v); err == nil && strings.TrimSpace(s) == "" {
			return errors.New("must not be empty")
		}
		return set(v)
	}
	return required(p)
}

// choice is one of a few words, in any case.
func choice[T ~string](name string, to *T, description string, choices ...T) param {
	enum := make([]string, len(choices))
	for i, c := range choices {
		enum[i] = string(c)
	}
	return param{name: name, description: description, typ: "string", enum: enum, set: func(v jsontext.Value) error {
		s, _ := unquote(v)
		if s = strings.ToLower(strings.TrimSpace(s)); !slices.Contains(enum, s) {
			return mustBe("one of "+strings.Join(enum, ", "), v)
		}
		*to = T(s)
		return nil
	}}
}

// object is a JSON object, kept as its text.
func object(name string, to *string, description string) param {
	return param{name: name, description: description, typ: "object", set: func(v jsontext.Value) error {
		if v.Kind() != '{' {
			return mustBe("an object", v)
		}
		*to = string(v)
		return nil
	}}
}

// list is an array of strings.
func list(name string, to *[]string, description string) param {
	return param{name: name, description: description, typ: "array", set: func(v jsontext.Value) error {
		if v.Kind() != '[' || json.Unmarshal(v, to, rawjson.Lenient) != nil {
			return mustBe("an array of strings", v)
		}
		return nil
	}}
}

// integer is a whole number from least to most, however it is written.
func integer(name string, to *int64, least, most float64, description string) param {
	return param{name: name, description: description, typ: "integer", bounded: true, min: least, max: most,
		set: func(v jsontext.Value) error {
			n, ok := number(v, least, most)
			if !ok || n != math.Trunc(n) {
				return mustBe(fmt.Sprintf("a whole number from %.0f to %.0f", least, most), v)
			}
			*to = int64(n)
			return nil
		}}
}

// digits is a whole number, kept as its digits for another reader.
func digits(name string, to *string, description string) param {
	return param{name: name, description: description, typ: "integer", set: func(v jsontext.Value) error {
		n, ok := number(v, 0, math.MaxInt32)
		if !ok || n != math.Trunc(n) {
			return mustBe("a whole number", v)
		}
		*to = strconv.Itoa(int(n))
		return nil
	}}
}

// flag is true or false.
func flag(name string, to *bool, description string) param {
	return param{name: name, description: description, typ: "boolean", set: func(v jsontext.Value) error {
		if v.Kind() != 't' && v.Kind() != 'f' {
			return mustBe("true or false", v)
		}
		*to = v.Kind() == 't'
		return nil
	}}
}

// share is a number from 0 to 1, kept as its digits.
func share(name string, to *string, description string) param {
	return param{name: name, description: description, typ: "number", bounded: true, max: 1, set: func(v jsontext.Value) error {
		if _, ok := number(v, 0, 1); !ok {
			return mustBe("a number from 0 to 1", v)
		}
		*to = string(v)
		return nil
	}}
}

// milliseconds is a duration, kept to the nanosecond.
func milliseconds(name string, to *time.Duration, description string) param {
	most := float64(event.MaxDuration.Milliseconds())
	return param{name: name, description: description, typ: "number", bounded: true, max: most,
		set: func(v jsontext.Value) error {
			n, ok := number(v, 0, most)
			if !ok {
				return mustBe("a number of milliseconds, from 0 to 10 years' worth", v)
			}
			*to = time.Duration(math.Round(n * float64(time.Millisecond)))
			return nil
		}}
}

func number(v jsontext.Value, least, most float64) (float64, bool) {
	n, err := strconv.ParseFloat(string(v), 64)
	return n, v.Kind() == '0' && err == nil && n >= least && n <= most
}

// unquote returns a JSON string's text, with U+FFFD for what is not Unicode.
func unquote(v jsontext.Value) (string, error) {
	if v.Kind() != '"' {
		return "", mustBe("a string", v)
	}
	return rawjson.String(v), nil
}

// mustBe says what was wanted. It quotes only a short value, as a long one may
// hold a secret.
func mustBe(want string, got jsontext.Value) error {
	const longest = 20
	if len(got) > longest {
		return errors.New("must be " + want)
	}
	return fmt.Errorf("must be %s, not %s", want, got)
}
