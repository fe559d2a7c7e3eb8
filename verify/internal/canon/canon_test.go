package canon

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var forms = map[string]string{
	`1.20e1`: `12.0`, `12`: `12`, `1E5`: `100000.0`, `1e15`: `1000000000000000.0`, `1e16`: `1e+16`, `1.5e16`: `1.5e+16`,
	`0.0001`: `0.0001`, `0.00001`: `1e-05`, `-0`: `0`, `-0.0`: `-0.0`, `1e-400`: `0.0`,
	`123456789.123456789`: `123456789.12345679`, `-18446744073709551617`: `-18446744073709551617`,

	`"\u0008\u000C\u000a\u000d\u0009\u001F"`: `"\b\f\n\r\t\u001f"`,
	`"\/\u003c\u007f\u2028\ud83d\ude00"`:     "\"/<\x7f\u2028😀\"",
	`"\u0022\u005c\\u0041\\"`:                `"\"\\\\u0041\\"`,

	"\t [ true , false , null , [ ] , { } ]\r\n":  `[true,false,null,[],{}]`,
	`{"😀":1,"\uffff":2}`:                          "{\"\uffff\":2,\"😀\":1}",
	`{"a!":1,"a":2,"#":3,"\"":4,"\n":5,"":6}`:     `{"":6,"\n":5,"\"":4,"#":3,"a":2,"a!":1}`,
	`[{"b":{"d":1,"c":[{"f":1,"e":2}]},"a":0},7]`: `[{"a":0,"b":{"c":[{"e":2,"f":1}],"d":1}},7]`,
}

func TestFormat(t *testing.T) {
	var reused Formatter
	for in, want := range forms {
		got, err := reused.Format([]byte(in))
		require.NoError(t, err, in)
		assert.Equal(t, want, string(got), in)
	}
}

func TestFormatRefuses(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	_, err := Format([]byte(nested(MaxDepth)))
	require.NoError(t, err)
	for in, want := range map[string]string{
		nested(MaxDepth + 1):          "limit of 1000 levels",
		`{"a":[0,{"b/":1,"b\/":2}]}`:  `a name appears twice at "/a/1/b~1"`,
		`[1e400,{"a":1,"b":2,"a":3}]`: `a name appears twice at "/1/a"`,
		`{"a":-1e400}`:                `too large for a float64 at "/a"`,
		`"\ud800"`:                    "surrogate",
		`"\udc00\ud800"`:              "surrogate",
		"\"\xff\"":                    "not UTF-8",
		`NaN`:                         "not JSON",
		`1 2`:                         "not JSON",
		``:                            "not JSON",
	} {
		_, err := Format([]byte(in))
		assert.ErrorContains(t, err, want)
	}
}

func TestHasInteger(t *testing.T) {
	for v, want := range map[Value]bool{`12`: true, `[1.5,-3]`: true, `[12.0,1e-05,1.5e+16]`: false, `{"1":"\"2"}`: false} {
		assert.Equal(t, want, v.HasInteger(), v)
	}
}

// FuzzFormat checks that the canonical form is stable, and means to
// encoding/json what its input does.
func FuzzFormat(f *testing.F) {
	for in := range forms {
		f.Add([]byte(in))
	}
	f.Fuzz(func(t *testing.T, in []byte) {
		decode(Value(in)) // must not panic, whatever it is
		Value(in).HasInteger()
		out, err := Format(in)
		if err != nil {
			return
		}
		again, err := Format(bytes.Clone(out))
		require.NoError(t, err)
		require.Equal(t, string(out), string(again))
		var want any
		if json.Unmarshal(in, &want) == nil { // a long integer may overflow
			require.Equal(t, want, decode(Value(out)))
		}
		var names []string
		for name := range Value(out).Members() {
			names = append(names, name)
		}
		require.Equal(t, slices.Sorted(maps.Keys(maps.Collect(Value(out).Members()))), names)
	})
}

// decode takes v apart with its own methods, into encoding/json's types.
func decode(v Value) (decoded any) {
	switch v.Kind() {
	case '{':
		object := map[string]any{}
		for name, member := range v.Members() {
			object[name] = decode(member)
		}
		return object
	case '[':
		array := []any{}
		for element := range v.Elements() {
			array = append(array, decode(element))
		}
		return array
	case '"':
		return v.Text()
	}
	_ = json.Unmarshal([]byte(v), &decoded) // damage leaves nil
	return decoded
}
