package chat

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// maxDepth is how many wrappers may lie around a message or a part. It keeps
// the time to read any text in proportion to its length.
const maxDepth = 8

type value = gjson.Result

// object is the members of a JSON object that are not null. It is empty for any
// other value.
type object []member

type member struct {
	key string
	value
}

func objectOf(v value) object {
	if !v.IsObject() {
		return nil
	}
	o := make(object, 0, 6)
	for key, v := range v.All() {
		if v.Type != gjson.Null {
			o = append(o, member{key.Str, v})
		}
	}
	return o
}

// get returns the value of the first of the keys that o has.
func (o object) get(keys ...string) value {
	for _, key := range keys {
		for i := range o {
			if o[i].key == key {
				return o[i].value
			}
		}
	}
	return value{}
}

func (o object) has(keys ...string) bool      { return o.get(keys...).Exists() }
func (o object) text(keys ...string) string   { return textOf(o.get(keys...)) }
func (o object) object(keys ...string) object { return objectOf(o.get(keys...)) }

// textOf returns a string itself, and any other value as JSON text.
func textOf(v value) string {
	if v.Type == gjson.String {
		return v.Str
	}
	return v.Raw
}

// parse reads text as a JSON object or array, or as Python's way of printing
// one. Any other text is a string. Of JSON that was cut off, it reads what is there.
func parse(text string) value {
	trimmed := strings.TrimSpace(text)
	if !opens(trimmed) {
		return value{Type: gjson.String, Str: text}
	}
	if converted, ok := fromPython(trimmed); ok {
		trimmed = converted
	}
	return gjson.Parse(trimmed)
}

// opens reports whether text begins as an object does, or as an array of
// objects, arrays or strings. Prose such as "[1] See below" does not.
func opens(text string) bool {
	rest := strings.TrimLeft(text, "[ \t\r\n")
	if inner, isObject := strings.CutPrefix(rest, "{"); isObject {
		inner = strings.TrimLeft(inner, " \t\r\n")
		return inner != "" && strings.ContainsRune(`"'}`, rune(inner[0]))
	}
	return strings.HasPrefix(text, "[") && rest != "" && strings.ContainsRune(`"'](`, rune(rest[0]))
}

// JSON returns text as JSON if it is Python's way of printing a dictionary or a
// list, and otherwise as it is.
func JSON(text string) string {
	if converted, ok := fromPython(text); ok {
		return converted
	}
	return text
}

// Canonical returns the one spelling of a JSON value, whatever its spacing and
// the order of its members. Any other text is returned as it is.
func Canonical(text string) string {
	v := jsontext.Value(text)
	if v.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil {
		return text
	}
	return string(v)
}

// IsJSON reports whether text is one JSON value.
func IsJSON(text string) bool { return jsontext.Value(text).IsValid() }
