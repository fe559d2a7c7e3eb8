package redact

import (
	"encoding/base64"
	"encoding/hex"
	"html"
	"strconv"
	"strings"
)

// A secret may be written so that no rule knows it: among colour codes, in percent
// escapes, in base64 or in hex. Such text is decoded and searched again.

// maxDecodings is how many encodings, one inside the other, are undone.
const maxDecodings = 3

// findEncoded returns the edits for the secrets that show once text is decoded.
func (r *redactor) findEncoded(text string, decodings int) (edits []edit) {
	if decodings == maxDecodings || len(text) < minToken {
		return nil
	}
	if start, end := escapedLines(text); start < end {
		edits = shifted(r.findEscaped(text[start:end], decodings+1), start)
	}
	for start, end := nextLongRun(text, 0); start < end; start, end = nextLongRun(text, end) {
		if start > 0 && text[start-1] == '\\' { // the n of \n
			start++
		}
		for _, e := range encodings {
			if found, runEnd := r.findInRun(text, start, e, decodings+1); runEnd > start {
				edits, end = append(edits, found...), max(end, runEnd)
				break
			}
		}
	}
	return edits
}

// colourStarts are how a terminal's control sequence starts, and how programs print that.
var colourStarts = [...]string{"\x1b[", `\u001b[`, `\u001B[`, `\x1b[`, `\x1B[`, `\033[`, `\e[`}

// escapeStarts are the first bytes of the escapes that [readEscaped] knows.
const escapeStarts = "\x1b\\%&"

// readEscaped reads the escape that s starts with, if it has one that stands for
// ASCII or for nothing.
func readEscaped(s string) (plain string, width int) {
	code := func(from, to int) (string, int) {
		if len(s) < to || strings.Trim(s[from:to], hexDigits) != "" {
			return "", 0
		}
		n, err := strconv.ParseUint(s[from:to], 16, 7)
		if err != nil {
			return "", 0
		}
		return string(rune(n)), to
	}
	if len(s) < 3 {
		return "", 0
	}
	switch s[0] {
	case '%':
		return code(1, 3)
	case '&':
		width = strings.IndexByte(s[:min(len(s), len("&quot;"))], ';') + 1
		if plain = html.UnescapeString(s[:width]); len(plain) != 1 {
			return "", 0
		}
		return plain, width
	}
	for _, start := range colourStarts {
		if rest, ok := strings.CutPrefix(s, start); ok {
			return "", min(len(s)-len(strings.TrimLeft(rest, digits+";:?"))+1, len(s))
		}
	}
	switch s[:2] {
	case "\x1b(": // as tput ends a colour
		return "", 3
	case `\u`:
		return code(2, 6)
	case `\x`:
		return code(2, 4)
	}
	return "", 0
}

const hexDigits = digits + "abcdefABCDEF"

// escapedLines returns the range from the first line of text that has an escape to the last.
func escapedLines(text string) (start, end int) {
	start = len(text)
	for i := range len(escapeStarts) {
		for at := 0; ; at++ {
			n := strings.IndexByte(text[at:], escapeStarts[i])
			if n < 0 {
				break
			}
			at += n
			if _, width := readEscaped(text[at:]); width > 0 {
				start, end = min(start, at), max(end, at)
			}
		}
	}
	if start == len(text) {
		return 0, 0
	}
	if strings.Contains(text[start:], pemDashes) { // a key goes on for lines
		end = len(text)
	}
	return strings.LastIndexByte(text[:start], '\n') + 1, until(text, end, "\n")
}

// findEscaped searches text with its escapes undone.
func (r *redactor) findEscaped(text string, decodings int) []edit {
	next := func(at int) (plain string, width int) {
		if strings.IndexByte(escapeStarts, text[at]) >= 0 {
			plain, width = readEscaped(text[at:])
		}
		if width == 0 {
			return text[at : at+1], 1
		}
		return plain, width
	}
	decoded := make([]byte, 0, len(text))
	for at := 0; at < len(text); {
		plain, width := next(at)
		decoded, at = append(decoded, plain...), at+width
	}

	edits := r.findDecoded(string(decoded), decodings)
	at, written := 0, 0
	for i, e := range edits {
		for written < e.end {
			plain, width := next(at)
			if written == e.start {
				edits[i].start = at // which is past any colour code, the last time
			}
			at, written = at+width, written+len(plain)
		}
		edits[i].end = at
	}
	return edits
}

// findDecoded is [redactor.findInText] for text that was decoded. Its markers have no
// quotes, which would have to be encoded.
func (r *redactor) findDecoded(text string, decodings int) (edits []edit) {
	for _, e := range r.findAfter(text, decodings) {
		if e.start < e.end {
			edits = append(edits, edit{e.start, e.end, strings.Trim(e.with, `\"`)})
		}
	}
	return edits
}

// minRun is the length from which a run of letters and digits may be encoded text.
const minRun = 24

var inRun = func() (is [256]bool) {
	for c := range is {
		is[c] = isAlnum(byte(c)) || strings.IndexByte("+/-_", byte(c)) >= 0
	}
	return is
}()

// nextLongRun returns the next run of at least minRun bytes of base64, from from on.
// It looks at few of the bytes of other text.
func nextLongRun(text string, from int) (start, end int) {
	for start = from; start+minRun <= len(text); {
		at := start + minRun
		for at > start && inRun[text[at-1]] {
			at--
		}
		if at > start {
			start = at
			continue
		}
		for end = start + minRun; end < len(text) && inRun[text[end]]; {
			end++
		}
		return start, end
	}
	return len(text), len(text)
}

// An encoding writes each group of so many bytes as so many characters.
type encoding struct {
	bytes, characters int
	extra             string // the characters besides letters and digits
	first, last       byte   // of the characters that a group of printable ASCII starts with
	decode            func(dst, src []byte) ([]byte, error)
}

var encodings = [...]encoding{
	{1, 2, "", '0', '7', hex.AppendDecode},
	{3, 4, "+/", 'C', 'f', base64.RawStdEncoding.AppendDecode},
	{3, 4, "-_", 'C', 'f', base64.RawURLEncoding.AppendDecode},
}

// findInRun searches the run at start, which may be wrapped in lines, if it is text in
// the given encoding. It returns where that ends, or else start.
func (r *redactor) findInRun(text string, start int, e encoding, decodings int) (edits []edit, end int) {
	const sample, minWrap = minRun - 4, 60
	if !e.mayStart(text[start : start+sample]) {
		return nil, start
	}
	var characters []byte
	for at := start; ; {
		end = skip(text, at, e.extra)
		characters = append(characters, text[at:end]...)
		next := len(text) - len(strings.TrimPrefix(strings.TrimPrefix(text[end:], "\r"), "\n"))
		if end-at < minWrap || (end-at)%4 != 0 || next == end {
			break
		}
		at = next
	}
	if len(characters)%e.characters == 1 {
		characters = characters[:len(characters)-1]
	}
	decoded, _ := e.decode(nil, characters) // what came before a fault is searched

	at, read := start, 0
	place := func(character int) int {
		for ; read < min(character, len(characters)); at++ {
			if text[at] != '\r' && text[at] != '\n' {
				read++
			}
		}
		return at
	}
	for _, found := range r.findDecoded(string(decoded), decodings) {
		from := place(found.start / e.bytes * e.characters)
		edits = append(edits, edit{from, place((found.end + e.bytes - 1) / e.bytes * e.characters), found.with})
	}
	return edits, end
}

// mayStart reports whether sample is the start of text in this encoding.
func (e encoding) mayStart(sample string) bool {
	// Each group of ASCII starts with one of a few characters, which spares most words a decoding.
	for at := 0; at < len(sample); at += e.characters {
		if sample[at] < e.first || sample[at] > e.last {
			return false
		}
	}
	decoded, err := e.decode(nil, []byte(sample))
	return err == nil && isPrintable(decoded)
}
