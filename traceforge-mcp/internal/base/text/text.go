// Package text makes recorded text and figures fit to show.
package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clip returns at most the first limit bytes of s, cut between characters.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:max(limit, 0)]
}

// Shorten is [Clip] with an ellipsis added where it cut.
func Shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return Clip(s, limit) + "…"
}

// Line returns s as one line that can only be read, wherever it is shown:
// control characters, line breaks and marks that reorder text are written as
// escapes such as \x1b.
func Line(s string) string { return escape(s, "", goEscape) }

// Block is [Line], but keeps newlines and tabs.
func Block(s string) string { return escape(s, "\n\t", goEscape) }

// JSON is [Block] for JSON text, which keeps its meaning.
func JSON(s string) string {
	return escape(s, "\n\t\r", func(r rune) string { return fmt.Sprintf(`\u%04x`, r) })
}

func goEscape(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }

func escape(s, keep string, write func(rune) string) string {
	var b strings.Builder
	b.Grow(len(s))
	for _, r := range s {
		active := unicode.IsControl(r) ||
			r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
		if active && !strings.ContainsRune(keep, r) {
			b.WriteString(write(r))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// ShellWord returns s quoted as one word for a POSIX shell.
func ShellWord(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// ShellWordIfNeeded is [ShellWord], but leaves a word as it is if a shell would.
func ShellWordIfNeeded(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.,:/@_-"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return ShellWord(s)
}

// Brief returns about width bytes of recorded text, on one line and safe to print.
func Brief(s string, width int) string {
	head := Shorten(s, 8*width) // enough, even if it is mostly indentation
	return Line(Shorten(strings.Join(strings.Fields(head), " "), width))
}

// rightToLeft holds the blocks of Unicode whose scripts run from right to left.
var rightToLeft = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x0590, Hi: 0x08ff, Stride: 1}, {Lo: 0xfb1d, Hi: 0xfdff, Stride: 1}, {Lo: 0xfe70, Hi: 0xfefc, Stride: 1},
	},
	R32: []unicode.Range32{{Lo: 0x10800, Hi: 0x10fff, Stride: 1}, {Lo: 0x1e800, Hi: 0x1efff, Stride: 1}},
}

// Isolate keeps a right-to-left script in s from reordering what is printed
// beside s. It adds two invisible marks, so s must have been through [Line]
// already. Text with no such script comes back as it is.
func Isolate(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return unicode.Is(rightToLeft, r) }) {
		return s
	}
	return "\u2068" + s + "\u2069"
}

// Join joins the parts that are not empty.
func Join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}
