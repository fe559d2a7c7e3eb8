package text

import (
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// maxQuoting is how many times over text may have been quoted as JSON and still
// be read.
const maxQuoting = 3

// jsonString matches a JSON string, or the start of one that was cut off.
var jsonString = lazy.Regexp(`(?s)"(?:[^"\\]|\\.)*"?`)

// Unescape returns JSON text as a person would read it: each string in it holds its own
// characters and line breaks instead of escapes, and a lone string loses its quotes. The
// result is for the eye, and may no longer be JSON. Text that is neither JSON nor the
// start of some that was cut off comes back as it is.
func Unescape(s string) string { return unescape(s, maxQuoting) }

// Prose is [Unescape] for what someone said, in which quotes are only quotes.
func Prose(s string) string { return unescapeInner(s, maxQuoting+1) }

// colourCode matches what a program prints to colour its output.
var colourCode = lazy.Regexp(`\x1b\[[0-9;:]*[mK]|\x1b\(B`)

// WithoutColour returns s without a terminal's codes for colour.
func WithoutColour(s string) string {
	if !strings.Contains(s, "\x1b") {
		return s
	}
	return colourCode().ReplaceAllString(s, "")
}

// isJSON reports whether s is a JSON string, array or object, the start of one, or a row of
// objects. The start of a string must end in the ellipsis that [Shorten] adds.
func isJSON(s string) bool {
	s, cut := strings.CutSuffix(s, "…")
	if s == "" || !strings.ContainsAny(s[:1], `{["`) {
		return false
	}
	dec := jsontext.NewDecoder(strings.NewReader(s), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	err := dec.SkipValue()
	for err == nil && s[0] == '{' && dec.PeekKind() == '{' {
		err = dec.SkipValue()
	}
	if err == nil {
		return strings.TrimSpace(s[dec.InputOffset():]) == ""
	}
	return errors.Is(err, io.ErrUnexpectedEOF) && (cut || s[0] != '"')
}

func unescape(s string, depth int) string {
	trimmed := strings.TrimSpace(s)
	if depth == 0 || !isJSON(trimmed) {
		return s
	}
	if lone, err := jsontext.AppendUnquote(nil, trimmed); err == nil {
		return unescapeInner(string(lone), depth)
	}
	if !strings.Contains(s, `\`) {
		return s
	}
	return jsonString().ReplaceAllStringFunc(s, func(quoted string) string {
		inner, err := jsontext.AppendUnquote(nil, quoted)
		if err == nil {
			return `"` + unescapeInner(string(inner), depth) + `"`
		}
		// Of a string that was cut off, the part before the cut is still readable.
		if strings.HasSuffix(quoted, "…") {
			return `"` + unescapeInner(strings.TrimSuffix(string(inner), "…"), depth) + "…"
		}
		return quoted
	})
}

// unescapeInner reads an object or an array that a string holds.
func unescapeInner(s string, depth int) string {
	if strings.HasPrefix(strings.TrimSpace(s), `"`) {
		return s
	}
	return unescape(s, depth-1)
}
