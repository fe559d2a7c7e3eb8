package settings

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
)

type sample struct {
	Words []string `json:"words"`
	On    bool     `json:"on"`
}

func watched(t *testing.T) (save func(string), load func() (string, error), builds *int) {
	path, builds := filepath.Join(t.TempDir(), "sample.json"), new(int)
	save = func(text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
	return save, Watch(path, func(s sample) (string, error) {
		*builds++
		if len(s.Words) > 2 {
			return "", errors.New("too many words")
		}
		return strings.Join(s.Words, " "), nil
	}), builds
}

func TestFileAsUsersSaveIt(t *testing.T) {
	const clean = `{"words": ["é", "語"]}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, text := range []string{clean, "\uFEFF" + clean, utf16, "\r\n{\r\n\t\"Words\": [\"é\",\r\n\"語\"]}\r\n\r\n"} {
		save, load, _ := watched(t)
		save(text)
		got, err := load()
		require.NoError(t, err, "%q", text)
		assert.Equal(t, "é 語", got)
	}
}

func TestFaultNamesFileAndCause(t *testing.T) {
	for text, cause := range map[string]string{
		"{\n\"words\": [\"a\",]}":       "line 2: not valid JSON",
		`{"words": ["a"`:                "line 1: not valid JSON",
		"{\n\n\"wrods\": []}":           `line 3: there is no setting "wrods"`,
		`{"words": "a"}`:                `"/words" must be an array`,
		`{"on": "no"}`:                  `"/on" must be true or false`,
		`["a"]`:                         "must hold a JSON object",
		`{"words": ["a", "b", "c"]}`:    "too many words",
		strings.Repeat(" ", maxSize+10): "over the limit of 4 MiB",
	} {
		save, load, _ := watched(t)
		save(text)
		_, err := load()
		assert.ErrorContains(t, err, "sample.json: ")
		assert.ErrorContains(t, err, cause)
		assert.NotEmpty(t, hint.Of(err))
	}
}

func TestFollowsTheFile(t *testing.T) {
	save, load, builds := watched(t)
	is := func(want string) {
		t.Helper()
		got, err := load()
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	is("")
	save(`{"words": ["a"]}`)
	is("a")
	is("a")
	assert.Equal(t, 1, *builds, "an unchanged file is read once")

	save(`{"words": ["a" "b"]}`)
	_, err := load()
	require.Error(t, err)
	save(`{"words": ["a","b"]}`)
	is("a b")
	save("\n")
	is("")
}
