package redact

import (
	"slices"
	"strings"
)

// outsideBase64 drops the edits that would corrupt an image, a sound or another
// file in base64, where any key or pattern turns up by chance sooner or later.
// An edit stays if it takes in a whole line of base64, or more than base64.
func outsideBase64(text string, edits []edit) []edit {
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })
	for _, alphabet := range [...]string{"+/", "-_"} {
		var start, end int // of the run that the last edit starts in
		var isFile bool
		edits = slices.DeleteFunc(edits, func(e edit) bool {
			if e.start >= end {
				for end <= e.start {
					start = end
					end = max(base64End(text, start, alphabet), start+1)
				}
				isFile = holdsFile(text, start, end)
			}
			adjoins := func(at int) bool { return start <= at && at < end && text[at] != '\n' && text[at] != '\r' }
			return isFile && e.end <= end && (adjoins(e.start-1) || adjoins(e.end))
		})
	}
	return edits
}

// base64End returns where the base64 that starts at from ends, with its padding.
// It may be wrapped at the widths of PEM or MIME, and have its slashes escaped.
func base64End(text string, from int, alphabet string) int {
	for {
		end := skip(text, from, alphabet)
		rest := text[end:]
		width := end - from
		switch {
		case strings.HasPrefix(rest, `\/`):
			from = end + 2
		case (width == 64 || width == 76) && (strings.HasPrefix(rest, "\n") || strings.HasPrefix(rest, "\r\n")):
			from = end + strings.IndexByte(rest, '\n') + 1
		default:
			return len(text) - len(strings.TrimPrefix(strings.TrimPrefix(rest, "="), "="))
		}
	}
}

// signatures are how PNG, JPEG, GIF, WebP and WAV, PDF, MP3 and Ogg files start in base64.
var signatures = [...]string{"iVBORw0KGg", "/9j/", "_9j_", "R0lGOD", "UklGR", "JVBERi0", "SUQz", "T2dnUw"}

// minFile is the length from which base64 is taken for a file, whatever it holds.
const minFile = 256

func holdsFile(text string, start, end int) bool {
	run := text[start:end]
	return strings.HasSuffix(text[:start], ";base64,") ||
		slices.ContainsFunc(signatures[:], func(s string) bool { return strings.HasPrefix(run, s) }) ||
		len(run) >= minFile && looksEncoded(run)
}

// looksEncoded tells base64 from a long path, name or number, by its capitals.
func looksEncoded(run string) bool {
	capitals := 0
	for i := range len(run) {
		if isUpper(run[i]) {
			capitals++
		}
	}
	return capitals > len(run)/5
}

// padsBase64 reports whether the equals sign at at ends a stretch of base64, in
// which the letters before it spell a name only by chance.
func padsBase64(text string, at int) bool {
	const width = 40
	if at < width || at+1 < len(text) && isAlnum(text[at+1]) {
		return false
	}
	run := text[at-width : at]
	return skip(run, 0, `+/-_\`) == width && looksEncoded(run) &&
		run != strings.ToUpper(run) && strings.Count(run, "_") < 4
}
