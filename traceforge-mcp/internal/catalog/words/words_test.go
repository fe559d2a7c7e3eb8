package words

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/norm"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

func parse(t testing.TB, text string) Query {
	q, err := Parse(text)
	require.NoError(t, err)
	return q
}

func sealed(t testing.TB, content event.Content) []byte {
	payload, _, err := content.Seal()
	require.NoError(t, err)
	return payload
}

// asPython returns text as a JSON string in ASCII, with its slashes escaped too.
func asPython(text string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(strconv.Quote(text), "/", `\/`))) {
		if unit < 0x80 {
			b.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

func TestAWordIsFoundInAnyFormAndAtAnyDepth(t *testing.T) {
	for text, query := range map[string]string{
		"주간 회의록.txt":           "회의록",
		"ein SMÖRGÅSBORD":      "Smörgås",
		"申请退货 😀!":              "退货 😀",
		"ΟΔΟΣ, İSTANBUL":       "οδος istanbul",
		"one\nloan LN-4471":    "loan ln-4471",
		`C:\new\table\`:        `new c:\new\table\`,
		`say "yes" to a/b.txt`: `"yes" a/b.txt`,
	} {
		for _, stored := range []norm.Form{norm.NFC, norm.NFD} {
			output := stored.String(text)
			for depth := range 10 {
				payload := sealed(t, event.Content{Output: output})
				assert.Empty(t, parse(t, norm.NFC.String(query)).NotIn(payload), "%s at depth %d", query, depth)
				assert.Empty(t, parse(t, norm.NFD.String(query)).NotIn(payload), "%s at depth %d", query, depth)
				output = `{"a":` + asPython(output)
			}
		}
	}
}

func TestOnlyContentMatches(t *testing.T) {
	payload := sealed(t, event.Content{Text: "café 한국", Input: `{'say': 'don\'t'}`})
	q := parse(t, "salt input cafe 하 café don't")
	assert.Equal(t, parse(t, "salt input cafe 하"), q.NotIn(payload))
	assert.Len(t, q, 6, "the query is unchanged")
}

func TestPlainStrings(t *testing.T) {
	q := parse(t, "Issue_Refund 3B3BB6F5 missing")
	assert.Equal(t, parse(t, "missing"), q.NotInText("issue_refund", "", "3b3bb6f5366513e2"))
}

func TestEveryByteIsLoweredInEveryPlace(t *testing.T) {
	for c := range 256 {
		for at := range 9 {
			text := bytes.Repeat([]byte{'Z'}, 9)
			want := bytes.ToLower(text)
			text[at], want[at] = byte(c), byte(c)
			if 'A' <= c && c <= 'Z' {
				want[at] += 'a' - 'A'
			}
			got, ascii := appendLower(nil, text)
			require.Equal(t, want, got)
			require.Equal(t, c < 0x80, ascii)
		}
	}
}

func TestFoldKeepsWhatIsNoEscape(t *testing.T) {
	assert.Equal(t, `É \ud83d \u12 \users\`, string(Fold([]byte("É "), []byte(`\ud83d \\u12 \Users\\`))))
}

func BenchmarkFold(b *testing.B) {
	for name, line := range map[string]string{
		"ASCII":   `{\"role\":\"user\",\"content\":\"The flight HAT170 leaves at 10:45, and the basic fare has no bags.\"},`,
		"accents": `{\"role\":\"user\",\"content\":\"The flight HAT170 leaves at 10:45 – and the café has no seats.\"},`,
	} {
		b.Run(name, func(b *testing.B) {
			text := bytes.Repeat([]byte(line), 500)
			var folded []byte
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				folded = Fold(folded[:0], text)
			}
		})
	}
}
