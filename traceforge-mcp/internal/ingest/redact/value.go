package redact

import (
	"slices"
	"strings"
)

// assignment is a place in text, other than JSON, where a name is given a value.
type assignment struct {
	text               string
	nameEnd, separator int
	from               int  // where the value may start
	stated             bool // the value cannot be code or prose
}

// value is the range that was examined, and how to replace it if it is a secret.
type value struct {
	edit
	secret bool
}

func (a assignment) start() int {
	if strings.HasPrefix(a.text[a.from:], "** ") { // as Markdown ends a name in bold
		return a.from + len("** ")
	}
	return skipSpace(a.text, a.from)
}

// word returns the value, if it is a short one such as a name.
func (a assignment) word() string {
	rest := strings.TrimLeft(a.text[a.from:min(a.from+maxName, len(a.text))], ` \"'`)
	return strings.TrimSpace(rest[:skip(rest, 0, "_-. ")])
}

// value reads the value, which has a name of the given sensitivity.
func (a assignment) value(s sensitivity) value {
	text, start := a.text, a.start()
	opened, quote := openingQuote(text, start)
	if strings.HasPrefix(text[start:], "`") && start > a.separator+1 {
		opened, quote = start+1, "`"
	}
	if quote != "" && !a.closesString(opened) {
		end := closingQuote(text, opened, quote)
		return value{edit{opened, end, marker("field")}, s.covers(text[opened:end])}
	}
	with := marker("field")
	if quote := strings.TrimRight(text[a.nameEnd:a.separator], " \t]"); strings.Trim(quote, `\`) == `"` {
		with = quote + with + quote // JSON that lies in other text stays valid
	}
	if s == listed {
		start, end := a.listedValue(start)
		held := text[start:end]
		return value{edit{start, end, with}, s.covers(held) && held != "null" && held != "None"}
	}
	isBlock := text[a.separator] == ':' && (strings.HasPrefix(text[start:], "|") || strings.HasPrefix(text[start:], ">")) // of YAML
	if rest := strings.TrimLeft(text[start:], "|>-+\r"); isBlock && strings.HasPrefix(rest, "\n") {
		start, end := indentedBlock(text, a.separator, len(text)-len(rest))
		return value{edit{start, end, with}, s.covers(text[start:end]) && !strings.Contains(text[start:end], ": ")}
	}
	start, end, secret := a.bareValue(start, s)
	return value{edit{start, end, with}, secret}
}

// stringPrefixes are what code puts before the quote of a string.
var stringPrefixes = [...]string{"b", "u", "r", "@", "SecretStr(", "Field(default=", "Field(", "String::from(", "[]byte("}

// openingQuote reads the quote that a string at start opens with, together with
// the backslashes that escape it. It returns where the string's text begins.
func openingQuote(text string, start int) (opened int, quote string) {
	rest := text[start:]
	for _, prefix := range stringPrefixes {
		if after, ok := strings.CutPrefix(rest, prefix); ok {
			rest = after
			break
		}
	}
	bare := strings.TrimLeft(rest, `\`)
	if bare == "" || !isQuote(bare[0]) {
		return start, ""
	}
	return len(text) - len(bare) + 1, rest[:len(rest)-len(bare)+1]
}

// closesString reports whether the quote before opened ends a string in which
// the name lies, as in input("Password: ").
func (a assignment) closesString(opened int) bool {
	if opened < len(a.text) && !strings.ContainsAny(a.text[opened:opened+1], " ),;+}]\r\n") {
		return false
	}
	line := a.text[max(0, a.separator-maxName):a.separator]
	line = line[strings.LastIndexByte(line, '\n')+1:]
	quote := a.text[opened-1 : opened]
	return !strings.Contains(a.text[a.nameEnd:a.separator], quote) && strings.Count(line, quote)%2 == 1
}

// closingQuote returns where a string that was opened by quote ends: at that
// quote, at one that closes a string around it, or where its line does.
func closingQuote(text string, from int, quote string) int {
	depth := len(quote) - 1 // the backslashes of the opening quote
	backslashes := 0
	for at := from; at < len(text); at++ {
		switch c := text[at]; {
		case c == '\\':
			backslashes++
			continue
		case c == '\n' || c == '\r':
			return at
		case c != quote[depth]:
		case depth == 0 && at > from && at+2 < len(text) && text[at+1] == c && isAlnum(text[at+2]):
			at++ // SQL doubles a quote
		case backslashes < depth || backslashes%(2*depth+2) == depth:
			return at - min(backslashes, depth)
		}
		backslashes = 0
	}
	return len(text)
}

// bareValue reads a value without quotes, which may as well be code or prose.
func (a assignment) bareValue(start int, s sensitivity) (_, end int, secret bool) {
	const stops = " \t\r\n\"'`\\,;()[]{}<>"
	text := a.text
	end = until(text, start, stops+"&")
	word := text[start:end]
	if s == authorization && strings.HasPrefix(text[end:], " ") && !isOpaque(word) {
		start, end = end+1, until(text, end+1, stops)
		held := text[start:end]
		return start, end, isScheme(word) && !isPlaceholder(held) && !isPhrase(held) ||
			isOpaque(held) && !strings.Contains(held, "=")
	}

	before := text[max(0, a.nameEnd-maxName):a.nameEnd]
	before = before[:wordStart(before)]
	tight := text[a.separator] == '=' && a.nameEnd == a.separator && start == a.separator+1
	if text[a.separator] == '=' && s >= abbreviated && inConnectionString(before, tight) {
		end = connectionValue(text, start)
		held := text[start:end] // in which {name} is a placeholder, and other braces are quotes
		return start, end, credential.covers(held) ||
			strings.HasPrefix(held, "{") && strings.ContainsAny(held, "0123456789;") && len(held) > 4
	}

	whole := wordEnd(text, start)
	next := text[end:min(end+1, len(text))]
	opens := strings.ContainsAny(next, "([{<") && !strings.HasPrefix(text[end:], "</")
	isCode := strings.HasPrefix(word, "=") || strings.HasPrefix(word, ":") ||
		strings.HasSuffix(word, "Key") || strings.Contains(word, "PrivateKey") || // as in Ed25519PrivateKey
		opens && (word == "" || !isStrayBracket(text, end, whole))
	if !isCode && whole > end && word != "" && (opens || strings.ContainsAny(next, ",;&")) {
		word = text[start:whole]
	}
	upperName := a.nameEnd > 0 && isUpper(text[a.nameEnd-1])
	switch {
	case isCode || !s.covers(word):
	case isRandom(word) && !isMember(word),
		a.stated,
		tight && upperName,
		len(word) >= 6 && strings.ContainsAny(word, "0123456789!@#%^") && !isMember(word):
		secret = true
	case tight: // unless it is a function's argument
		secret = !strings.HasSuffix(before, ", ") && next != ")" &&
			(next != "," || strings.HasSuffix(before, ",")) && !isVariable(word)
	case upperName && text[a.separator] == ':', text[a.separator] == ' ':
		secret = len(word) >= 6 && !isVariable(word) && word != strings.ToUpper(word)
	}
	if secret {
		end = max(end, whole)
	}
	return start, end, secret
}

// maxWord is how far a secret without quotes is followed past punctuation.
const maxWord = 256

// wordEnd returns where a secret without quotes ends. Punctuation belongs to it,
// except for what closes its surroundings or starts the next assignment.
func wordEnd(text string, start int) int {
	word := text[start:min(start+maxWord, len(text))]
	word = word[:until(word, 0, " \t\r\n\"'`\\")]
	for at := 1; at < len(word); at++ {
		if strings.HasPrefix(word[at:], "</") || strings.HasPrefix(word[at:], "&&") || startsAssignment(word, at) {
			word = word[:at]
		}
	}
	return start + len(strings.TrimRight(word, ",;&)]}>"))
}

// startsAssignment reports whether text[at] parts one assignment from the next.
func startsAssignment(text string, at int) bool {
	if c := text[at]; c != ',' && c != ';' && c != '&' && c != ' ' {
		return false
	}
	end := skip(text, at+1, "_-.")
	return end > at+1 && end < len(text) && (text[end] == '=' || text[end] == ':')
}

// isStrayBracket reports whether the bracket at at is a part of a password, as in
// pa(ss1: it ends its line with no bracket to close it.
func isStrayBracket(text string, at, wordEnd int) bool {
	return wordEnd > at+1 && !strings.ContainsAny(text[at+1:wordEnd], "()[]{}<>") &&
		(wordEnd == len(text) || text[wordEnd] == '\n' || text[wordEnd] == '\r')
}

// isMember reports whether word is the likes of self.password2 or config.key.
func isMember(word string) bool {
	owner, _, found := strings.Cut(word, ".")
	owners := []string{"self", "this", "args", "config", "settings", "options", "process", "os", "env", "var"}
	return found && slices.Contains(owners, owner)
}

// isVariable reports whether a word without a digit is more likely to be a
// variable, a type or a part of a sentence than a secret.
func isVariable(word string) bool {
	common := []string{
		"none", "null", "nil", "undefined", "true", "false", "string",
		"option", "argument", "parameter", "required", "instead",
	}
	return slices.Contains(common, strings.ToLower(word)) ||
		isMember(word) || builtInName(word) > opaque && !isRandom(word) ||
		strings.Contains(word, "_") && word == strings.ToUpper(word)
}

// inConnectionString reports whether text ends in name=value; as a part of a
// connection string, rather than of code. With spaces around it, that takes the
// name of a server.
func inConnectionString(text string, tight bool) bool {
	line := text[strings.LastIndexAny(text, "\n\"'")+1:]
	at := strings.LastIndexByte(line, '=')
	if at <= 0 || !strings.HasSuffix(strings.TrimRight(line, " "), ";") {
		return false
	}
	if tight && isAlnum(line[at-1]) && strings.HasSuffix(line, ";") {
		return true
	}
	line = strings.ReplaceAll(strings.ToLower(line), " ", "")
	return strings.Contains(line, "server=") || strings.Contains(line, "datasource=") || strings.Contains(line, "dsn=") ||
		tight && strings.Contains(line, "host=")
}

// connectionValue returns where a value ends in a string of name=value; pairs.
// ODBC puts braces around one that holds a semicolon, and doubles a brace in it.
func connectionValue(text string, start int) int {
	if !strings.HasPrefix(text[start:], "{") {
		return until(text, start, ";\"'`\r\n\\")
	}
	at := until(text, start, "}\r\n")
	for strings.HasPrefix(text[at:], "}}") {
		at = until(text, at+2, "}\r\n")
	}
	if strings.HasPrefix(text[at:], "}") {
		at++
	}
	return at
}

// listedValue reads the whole value of a field that the user has listed: a
// structure such as Address(street='…'), an indented block, or a run of words.
func (a assignment) listedValue(start int) (_, end int) {
	text := a.text
	if strings.HasPrefix(text[start:], markerStart) || strings.HasPrefix(text[start:], "=") {
		return start, start
	}
	if rest := strings.TrimLeft(text[start:], "|>-\r"); text[a.separator] == ':' && strings.HasPrefix(rest, "\n") {
		return indentedBlock(text, a.separator, len(text)-len(rest))
	}
	depth := 0
	for end = start; end < len(text); end++ {
		c := text[end]
		opened, quote := end, ""
		inWord := isAlnum(text[end-1]) && end+1 < len(text) && isAlnum(text[end+1]) // as in O'Neil
		if c == '\\' || isQuote(c) && !inWord {
			opened, quote = openingQuote(text, end)
		}
		switch {
		case quote != "" && depth > 0:
			end = min(closingQuote(text, opened, quote)+len(quote), len(text)) - 1
		case c == '(' || c == '[' || c == '{' || c == '<' && end == start:
			depth++
		case depth > 0 && (c == ')' || c == ']' || c == '}' || c == '>' && text[start] == '<'):
			if depth--; depth == 0 && !strings.Contains(text[start:min(end, start+maxName)], " (") {
				return start, end + 1
			}
		case depth > 0:
			end = max(end, len(text)-len(strings.TrimLeft(text[end:], `\`))-1)
		case quote != "" || strings.IndexByte("\r\n\\)]}`", c) >= 0 ||
			startsAssignment(text, end) || strings.HasPrefix(text[end:], " -"):
			return start, start + len(strings.TrimRight(text[start:end], " \t,;"))
		}
	}
	return start, end
}

// indentedBlock returns the range of the lines after the line break at from that
// are indented more than the line of the separator, as YAML nests a value.
func indentedBlock(text string, separator, from int) (start, end int) {
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
	own := text[max(0, separator-maxName):separator]
	outer := indent(own[strings.LastIndexByte(own, '\n')+1:])
	for end = from; end < len(text); end = until(text, end+1, "\n") {
		line := text[end+1:]
		if n := indent(line); n < outer || n == outer && !strings.HasPrefix(line[n:], "- ") {
			break
		}
	}
	if end == from {
		return from, from
	}
	start = from + 1 + indent(text[from+1:])
	return start, start + len(strings.TrimRight(text[start:end], "\r"))
}
