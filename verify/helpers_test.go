package verify_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"agent-evidence.example/mcp.git/verify"
	"agent-evidence.example/mcp.git/verify/internal/sample"
)

func check(bundle string) (*verify.Summary, error) {
	return verify.Bundle(strings.NewReader(bundle), sample.PublicKey)
}

func faults(t *testing.T, err error) []string {
	t.Helper()
	var tampered *verify.TamperError
	require.ErrorAs(t, err, &tampered)
	return tampered.Faults
}

func readFile(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(data)
}

// numbered returns a trace of n events, each with a payload of its own.
func numbered(n int) *sample.Trace {
	steps := make([]sample.Step, n)
	for i := range steps {
		steps[i] = sample.Step{Kind: "TOOL_EXEC", Payload: `{"n":` + strconv.Itoa(i) + `}`}
	}
	return sample.Record("t", "", steps...)
}

// asSaved returns text in the forms that editors and shells give a file.
func asSaved(t *testing.T, text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		require.NoError(t, err)
		return encoded
	}
	return map[string]string{
		"clean":            text,
		"byte order mark":  "\ufeff" + text,
		"CRLF":             crlf,
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"blank lines":      "\n\n" + strings.ReplaceAll(text, "\n", "\n\n"),
		"indented":         "\t" + strings.ReplaceAll(text, "\n", " \n\t"),
		"no final newline": strings.TrimSpace(text),
	}
}

// flip returns text with one bit changed.
func flip(text string, bit int) string {
	data := []byte(text)
	data[bit/8] ^= 1 << (bit % 8)
	return string(data)
}
