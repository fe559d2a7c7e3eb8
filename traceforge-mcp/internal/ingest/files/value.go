package files

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
)

// value is a part of a file. Other people's exports differ from version to
// version, so each is looked into by name, and what is missing is empty.
type value = gjson.Result

func parse(json string) value { return gjson.Parse(json) }

// get returns the first of the paths that is set in v. Each is tried as it is
// written, and in snake_case.
func get(v value, paths ...string) value {
	for _, path := range paths {
		if found := v.Get(path); found.Type != gjson.Null {
			return found
		} else if snake := snakeCase(path); snake != path && v.Get(snake).Type != gjson.Null {
			return v.Get(snake)
		}
	}
	return value{}
}

func snakeCase(name string) string {
	var b strings.Builder
	for _, r := range name {
		if unicode.IsUpper(r) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

// list returns the elements of an array, and none for any other value. It leaves out
// numbers, which no format lists and [rawjson.CheckParts] does not count.
func list(v value) (elements []value) {
	if !v.IsArray() {
		return nil
	}
	for element := range v.Values() {
		if element.Type != gjson.Number {
			elements = append(elements, element)
		}
	}
	return elements
}

// members returns the members of an object, and none for any other value.
func members(v value) (as attributes) {
	if v.IsObject() {
		for key, member := range v.All() {
			as.add(key.Str, member)
		}
	}
	return as
}

// without returns an object less some of its members.
func without(v value, names ...string) value {
	kept := slices.DeleteFunc(members(v), func(a wire.Attribute) bool { return slices.Contains(names, a.Key) })
	return gjson.ParseBytes(wire.Attributes(kept).AppendObject(nil))
}

// withoutPath returns an object less the member at the end of a path. The others are
// as they came.
func withoutPath(v value, path []string) value {
	var kept []string
	for key, member := range v.All() {
		if key.Str == path[0] && len(path) == 1 {
			continue
		} else if key.Str == path[0] {
			member = withoutPath(member, path[1:])
		}
		kept = append(kept, key.Raw+":"+member.Raw)
	}
	return parse("{" + strings.Join(kept, ",") + "}")
}

// decoded returns the value that a string holds as JSON, or else v itself.
func decoded(v value) value {
	holdsJSON := v.Type == gjson.String && strings.ContainsAny(v.Str[:min(1, len(v.Str))], `{["`) && gjson.Valid(v.Str)
	if holdsJSON && rawjson.CheckParts([]byte(v.Str)) == nil {
		return decoded(compact(jsontext.Value(v.Str)))
	}
	return v
}

// attributes gathers those of a span.
type attributes wire.Attributes

// add leaves out what is null or missing.
func (as *attributes) add(key string, v value) {
	if v.Type == gjson.String {
		*as = append(*as, wire.Attribute{Key: key, Value: v.Str})
	} else if v.Type != gjson.Null {
		*as = append(*as, wire.Attribute{Key: key, Value: v.Raw, JSON: true})
	}
}

// text leaves out what is empty.
func (as *attributes) text(key, s string) {
	if s != "" {
		*as = append(*as, wire.Attribute{Key: key, Value: s})
	}
}

// under adds each member of an object, with a prefix before its name.
func (as *attributes) under(prefix string, object value) {
	for _, a := range members(object) {
		a.Key = prefix + a.Key
		*as = append(*as, a)
	}
}

// positive returns a number that is above zero, and otherwise nothing. Exports
// write zero for a figure that they do not know.
func positive(v value) value {
	if v.Float() > 0 {
		return v
	}
	return value{}
}

// asID returns a foreign id as one of so many bytes in hex: itself if it is one
// but for its dashes, and otherwise a hash of it.
func asID(foreign string, size int) string {
	if foreign == "" {
		return ""
	}
	raw, err := hex.DecodeString(strings.ReplaceAll(foreign, "-", ""))
	if err == nil && len(raw) == size && slices.Max(raw) > 0 {
		return hex.EncodeToString(raw)
	}
	sum := sha256.Sum256([]byte(foreign))
	return hex.EncodeToString(sum[:size])
}

// timeOf reads a time that its format defines, and stops the translation at one
// that it cannot read, since times decide which reports are one call.
func (t *translation) timeOf(v value) wire.Uint64 {
	at, ok := parseTime(v)
	if !ok {
		t.unreadable("a time", v, "ISO 8601, as in 2026-09-22T10:00:00Z")
	}
	return at
}

// parseTime reads a time in ISO 8601, which is in UTC if it names no zone, or a
// number of seconds or milliseconds since 1970. A time that is not given is zero.
func parseTime(v value) (at wire.Uint64, ok bool) {
	const (
		lastSecond      = 9e9 // in the year 2255
		lastMillisecond = 1e3 * lastSecond
	)
	switch n := v.Num; {
	case n > 0 && n < lastSecond:
		return wire.Uint64(n*1e6) * 1e3, true
	case n > 0 && n < lastMillisecond:
		return wire.Uint64(n*1e3) * 1e3, true
	}
	for _, zone := range []string{"Z07:00", "Z0700", ""} {
		t, err := time.Parse("2006-01-02T15:04:05.999999999"+zone, strings.Replace(v.Str, " ", "T", 1))
		switch {
		case err != nil:
		case t.Unix() <= 0: // which is how some programs write no time
			return 0, true
		case t.Unix() < lastSecond:
			return wire.Uint64(t.UnixNano()), true
		}
	}
	return 0, v.Str == "" && v.Num == 0
}

// spanKinds gives OTLP's number for each name of a kind, in lower case.
var spanKinds = map[string]wire.Kind{"internal": 1, "server": 2, "client": 3, "producer": 4, "consumer": 5}

// statusCodes does the same for a status.
var statusCodes = map[string]wire.StatusCode{"ok": 1, "error": wire.StatusError}
