package text

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestUnescapeLeavesNoEscapeOfJSON(t *testing.T) {
	for recorded, want := range map[string]string{
		`{"city":"\u6771\u4eac","n":1.50}`:    `{"city":"東京","n":1.50}`,
		`"one\ntwo"`:                          "one\ntwo",
		`{"result":"{\"name\":\"\\u00e5\"}"}`: `{"result":"{"name":"å"}"}`,
		`{"path":"C:\\new"}`:                  `{"path":"C:\new"}`,
		`{"cut":"\u00e5 and th…`:              `{"cut":"å and th…`,
		`C:\new is no "JSON\n"`:               `C:\new is no "JSON\n"`,
	} {
		assert.Equal(t, want, Unescape(recorded))
	}
}

func TestTextThatOnlyStartsAsJSONDoesIsLeftAlone(t *testing.T) {
	for _, recorded := range []string{
		`[INFO] copied "C:\temp\new"`, `[1] "C:\temp\new"`, `"C:\temp\new" was copied`, `"C:\temp\new" "D:\temp"`, `"C:\temp\new`,
		`{user} wrote "C:\temp\new"`, `["C:\temp\new"] is a list`, `{'path': "C:\temp\new"}`, `[12:00:01] "a\tb" and so…`,
	} {
		assert.Equal(t, recorded, Unescape(recorded))
		quoted := strconv.Quote(recorded)
		assert.Equal(t, recorded, Unescape(quoted))
		assert.Equal(t, `{"out":"`+recorded+`"}`, Unescape(`{"out":`+quoted+`}`))
	}
	assert.Equal(t, `"C:\temp\new"`, Prose(`"C:\temp\new"`))
	assert.Equal(t, `{"to":"å"} {"to":"ø"}`, Prose(`{"to":"\u00e5"} {"to":"\u00f8"}`)) //nolint:testifylint // it is two values
}

func TestOnlyColourCodesAreDropped(t *testing.T) {
	assert.Equal(t, "FAILED a \x1b[2J[31m", WithoutColour("\x1b[1;31mFAILED\x1b[0m \x1b[38:5:9m\x1b[Ka\x1b(B\x1b[m \x1b[2J[31m"))
}

func TestIsolateMarksOnlyRightToLeftText(t *testing.T) {
	assert.Equal(t, "返金 12", Isolate("返金 12"))
	assert.Equal(t, "\u2068החזר 12\u2069", Isolate("החזר 12"))
}
