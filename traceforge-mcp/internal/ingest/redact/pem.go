package redact

import "strings"

const (
	pemDashes = "-----"
	pemBegin  = pemDashes + "BEGIN "
	pemEnd    = pemDashes + "END "

	// A run of base64 is taken for a key's line from minKeyLine on if it stands alone,
	// and from fullKeyLine on among other text.
	minKeyLine  = 16
	fullKeyLine = 40
	// maxLine is how long a line is, at most, that holds a key's line.
	maxLine = 300
)

// pemHeader returns where the first line of a private key ends, given where
// its label starts.
func pemHeader(text string, label int) (end int, private bool) {
	end = skip(text, label, " ")
	return end + len(pemDashes), strings.Contains(text[label:end], "PRIVATE KEY") &&
		strings.HasPrefix(text[end:], pemDashes)
}

// pemKey matches a private key, whole or cut short, but not code that only
// names its first and last lines.
func pemKey(text string, at, after int) (int, int, bool) {
	body, private := pemHeader(text, after)
	if !private {
		return at, at, false
	}
	if n := strings.Index(text[body:], pemDashes); n >= 0 && strings.HasPrefix(text[body+n:], pemEnd) {
		if end, closed := pemHeader(text, body+n+len(pemEnd)); closed && holdsKey(text[body:body+n]) {
			return at, end, true
		}
	}
	end := keyLinesEnd(text, body)
	return at, end, end > body
}

// keyLinesEnd returns where the lines of a key end that follow from. Each may stand
// behind a line number, a file's name, a quote or a sign of a diff.
func keyLinesEnd(text string, from int) (end int) {
	const maxHeaders = 5 // lines such as Proc-Type, before an encrypted key
	end = from
	for at, skipped := from, 0; at < len(text) && skipped <= maxHeaders; {
		lineEnd, next := endOfLine(text[:min(at+maxLine, len(text))], at)
		start, stop := keyRun(text[at:lineEnd])
		alone := isGutter(text[at : at+start])
		switch length := stop - start; {
		case length >= fullKeyLine && looksEncoded(text[at+start:at+stop]), length >= minKeyLine && alone:
			end = skip(text, at+stop, "+/=")
			next, skipped = end, 0
		case end == from, length == 0:
			skipped++
		case length > 0 && alone && hasLetter(text[at+start:at+stop]) && (next == len(text) || text[at+stop-1] == '='):
			return at + stop // its last line, or the one at which it was cut
		default:
			return end
		}
		at = next
	}
	return end
}

// endOfLine returns where the line at at ends and the next starts. The break may be
// written as \n.
func endOfLine(text string, at int) (end, next int) {
	for end = at; end < len(text); end++ {
		if text[end] == '\n' {
			return end, end + 1
		} else if strings.HasPrefix(text[end:], `\n`) {
			return end, end + 2
		}
	}
	return end, end
}

// keyRun returns the range of the run of base64 in a line that is most like a key's: the
// first that is a full line, or else the longest. A line number gives way to any later run.
func keyRun(line string) (start, end int) {
	const numberWidth = 7
	line = strings.TrimSuffix(line, `\r`)
	for at := 0; at < len(line) && end-start < fullKeyLine; at++ {
		stop := skip(line, at, "+/=")
		if stop > at && (stop-at >= end-start || end-start <= numberWidth) {
			start, end = at, stop
		}
		at = stop
	}
	return start, end
}

// isGutter reports whether s is no more than what programs put before a line.
func isGutter(s string) bool { return !hasLetter(s) }

// pemTail matches the end of a private key whose start was cut off.
func pemTail(text string, at, after int) (int, int, bool) {
	end, private := pemHeader(text, after)
	if !private {
		return at, at, false
	}
	// lineStart gives up on a line that is too long for a key's.
	lineStart := func(end int) int {
		from := max(0, end-maxLine)
		return from + strings.LastIndexByte(text[from:end], '\n') + 1
	}
	start := at
	for next, isLast := lineStart(at), true; next > 0 && text[next-1] == '\n'; isLast = false {
		from := lineStart(next - 1)
		line := text[from : next-1]
		first, stop := keyRun(line)
		if stop-first >= fullKeyLine && looksEncoded(line[first:stop]) && !strings.Contains(line, pemDashes) {
			start = from + first
		} else if !isLast { // which alone may be short
			break
		}
		next = from
	}
	return start, end, start < at
}

// puttyKey matches the private lines of a key in PuTTY's form.
func puttyKey(text string, _, after int) (int, int, bool) {
	_, start := endOfLine(text, after)
	end := keyLinesEnd(text, start)
	return start, end, end > start
}

// holdsKey reports whether what lies between a key's first and last lines is
// base64 alone, or has a full line of it among quotes, headers or line numbers.
func holdsKey(body string) bool {
	if start, end := keyRun(body); end-start >= fullKeyLine {
		return true
	}
	body = strings.Trim(strings.NewReplacer(`\r`, "", `\n`, "").Replace(body), " \t\r\n")
	return body != "" && skip(body, 0, "+/=.\\\r\n ") == len(body)
}
