package verify

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSmallFile is the limit on a key or a checkpoint, in bytes.
const maxSmallFile = 64 << 10

var errPrivateKey = errors.New("it is a private key, which only its owner should hold")

// decodeText drops a byte order mark, and decodes UTF-16 if it finds that one.
func decodeText(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// readSmallFile returns the text of a key or a checkpoint, which what names.
func readSmallFile(r io.Reader, what string) (string, error) {
	data, err := io.ReadAll(io.LimitReader(decodeText(r), maxSmallFile+1))
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(string(data))
	switch {
	case text == "":
		return "", fmt.Errorf("not a %s: it is empty", what)
	case text[0] == '{':
		return "", fmt.Errorf("not a %s: it is JSON, perhaps a bundle", what)
	case strings.Contains(text, "PRIVATE KEY") || strings.HasPrefix(text, "PRIVATE+KEY"):
		return "", fmt.Errorf("not a %s: %w", what, errPrivateKey)
	case len(data) > maxSmallFile:
		return "", fmt.Errorf("not a %s: it is over the limit of %d KiB", what, maxSmallFile>>10)
	case strings.Contains(text, "\x00"):
		return "", fmt.Errorf("not a %s: it is binary, or UTF-16 with no byte order mark", what)
	}
	return text, nil
}

// maxQuoted is the most bytes of a bundle's own text that a message repeats.
const maxQuoted = 120

// clip shortens s to about limit bytes, and marks the cut.
func clip(s string, limit int) string {
	if len(s) > limit {
		return strings.ToValidUTF8(s[:limit], "") + "…"
	}
	return s
}

// quote makes untrusted text short, and safe to print within a line.
func quote(s string) string { return strconv.Quote(clip(s, maxQuoted)) }

// quotePointer is quote with room for a payload's name and a path within it.
func quotePointer(pointer string) string { return strconv.Quote(clip(pointer, 4*maxQuoted)) }

// quoteIfOdd is quote, but leaves a plain identifier bare.
func quoteIfOdd(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:"
	if s == "" || len(s) > maxQuoted || strings.Trim(s, plain) != "" {
		return quote(s)
	}
	return s
}

// trimmedLines returns the lines of text that are not blank, without the
// indentation and line endings that an editor or a mail program may add.
func trimmedLines(text string) (lines []string) {
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}
