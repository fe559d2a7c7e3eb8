package fit

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestShorten(t *testing.T) {
	letters := strings.Repeat("a", 1999)
	for name, test := range map[string]struct {
		value string
		size  int
		want  string
	}{
		"digits and repeats stay": {`{"n":12345678901234567890,"n":100.10}`, 100, `{"n":12345678901234567890,"n":100.10}`},
		"an emoji at the cut":     {`"` + letters + `🍵🍵"`, 3000, `"` + letters + `🍵… [1 more characters]"`},
		"a long array":            {"[" + strings.Repeat("1,", 999) + "1]", 30, `[1,1,1,"… [997 more items]"]`},
		"a wide object":           {"{" + strings.Repeat(`"a":1,`, 999) + `"a":1}`, 250, "{" + strings.Repeat(`"a":1,`, 30) + `"…":"[970 more members]"}`},
		"a huge number":           {strings.Repeat("9", 500), 100, `{"…":"[500 bytes left out]"}`},
		"deep nesting": {
			strings.Repeat("[", 70) + strings.Repeat("]", 70), 1000,
			strings.Repeat("[", 64) + `"… [12 bytes nested deeper]"` + strings.Repeat("]", 64),
		},
	} {
		short, cut := Shorten(jsontext.Value(test.value), test.size)
		assert.Equal(t, test.want, string(short), name)
		assert.Equal(t, test.want != test.value, cut, name)
	}
}

func TestWithinCutsOnlyWhatDoesNotFit(t *testing.T) {
	text := strings.Repeat("a", 3000)
	assert.Equal(t, JSON(text), Within(text, 3002))
	assert.Contains(t, string(Within(text, 3001)), "… [1000 more characters]")
}

func FuzzShorten(f *testing.F) {
	f.Add(`{"a":[1,2,{"b":"\ud83d急"}],"c":null,"d":[[],{}]}`, uint8(0))
	f.Add(`["`+strings.Repeat("\\u0000", 100)+`",1,2,3,4,5,6,7,8,9,10,11]`, uint8(200))
	f.Fuzz(func(t *testing.T, text string, extra uint8) {
		if !jsontext.Value(text).IsValid(options) {
			return
		}
		size := 50 + int(extra)
		short, _ := Shorten(jsontext.Value(text), size)
		assert.LessOrEqual(t, len(short), size)
		assert.True(t, short.IsValid(jsontext.AllowDuplicateNames(true)), "%s", short)
	})
}

func TestPartsJoinUpAtEverySize(t *testing.T) {
	text := []byte(strings.Repeat("a\"急\x01🍵\\", 20))
	for room := 60; room < 200; room++ {
		var joined []byte
		for len(joined) < len(text) {
			part := (&Page{room: room}).Part(text, len(joined))
			require.NotEmpty(t, part.Text)
			require.True(t, utf8.ValidString(part.Text))
			require.LessOrEqual(t, len(JSON(part)), room)
			joined = append(joined, part.Text...)
		}
		require.Equal(t, text, joined)
	}
}

func TestTakeKeepsToThePageAndTheShare(t *testing.T) {
	render := func(n int) jsontext.Value { return JSON(n) }
	items := []int{100, 101, 102, 103, 104}
	page := &Page{room: 20}
	assert.Len(t, Take(page, items, 9, render), 2)
	assert.Len(t, Take(page, items, 99, render), 3)
	assert.Len(t, Take(page, items, 99, render), 1, "paging must advance")
}

func TestMerge(t *testing.T) {
	extra := struct {
		Time string `json:"time"`
	}{"ours"}
	assert.Equal(t, jsontext.Value(`{"z":1.50,"a":[],"time":"ours"}`), Merge([]byte(`{"z":1.50,"time":0,"a":[]}`), extra))
	assert.Equal(t, jsontext.Value(`{"time":"ours"}`), Merge([]byte(`null`), extra))
}
