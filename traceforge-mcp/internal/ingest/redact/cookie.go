package redact

import (
	"slices"
	"strings"
)

// cookieAttributes are the names in a Set-Cookie header, or in a browser's list of
// cookies, whose values are no cookie's.
var cookieAttributes = []string{
	"name", "path", "domain", "url", "expires", "max-age", "samesite", "priority", "partitionkey",
}

func isCookieAttribute(name string) bool {
	return slices.ContainsFunc(cookieAttributes, func(a string) bool { return strings.EqualFold(a, name) })
}

// findCookies reads the cookies that start at from, as in a=1; b=2 or {'a': '1', 'b': '2'}.
// It returns an edit for each value that may sign someone in, and where they end.
func findCookies(text string, from int) (edits []edit, end int) {
	const quotes = `"'\`
	past := func(at int, set string) int { return len(text) - len(strings.TrimLeft(text[at:], set)) }
	for end = from; ; end++ {
		start := past(end, " \t[{("+quotes)
		if strings.HasPrefix(text[start:], "b'") && (start == 0 || !isQuote(text[start-1])) { // Python's bytes
			start += 2
		}
		end = skip(text, start, "_-.$!#%&*+^|~@")
		name, sign := text[start:end], past(end, quotes)
		switch {
		case sign < len(text) && (text[sign] == '=' || text[sign] == ':' && sign > end):
			start = sign + 1
			if opened, quote := openingQuote(text, skipSpace(text, start)); quote != "" {
				start = opened
			}
			end = until(text, start, " \t\r\n;,`<"+quotes)
			if strings.EqualFold(name, "expires") { // a date has a comma and spaces
				end = until(text, min(start+len("Wed,"), len(text)), "\r\n;,"+quotes)
			} else if !isCookieAttribute(name) && cookie.covers(text[start:end]) {
				edits = append(edits, edit{start, end, marker("cookie")})
			}
		case isRandom(name): // a cookie's value by itself
			edits = append(edits, edit{start, end, marker("cookie")})
		}
		next := past(end, quotes)
		if name == "" || next == len(text) || text[next] != ';' && text[next] != ',' {
			return edits, end
		}
		end = next
	}
}

// cookieInJar matches the value in a line of the cookie file that curl and wget keep.
func cookieInJar(text string, _, after int) (int, int, bool) {
	const fieldsLeft = 5 // the path, whether it is secure, when it ends, the name and the value
	end := until(text, after, "\r\n")
	line := text[after:end]
	start := after + strings.LastIndexByte(line, '\t') + 1
	return start, end, strings.Count(line, "\t") == fieldsLeft-1 && cookie.covers(text[start:end])
}
