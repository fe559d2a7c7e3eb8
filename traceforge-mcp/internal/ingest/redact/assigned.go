package redact

import "strings"

// findNamed finds the secrets that the text around them gives away: NAME=value,
// name: value, --name value, <name>value, ('name', 'value'), a name and a value
// that are listed side by side, and the passwords of a command line.
func (r *redactor) findNamed(text string, from int) []edit {
	n := named{redactor: r, text: text}
	for at := from; at < len(text); at = nextPunctuation(text, at+1) {
		switch c := text[at]; {
		case c == '=' || c == ':':
			at = n.assignment(at)
		case c == '-':
			at = n.flag(at)
		case c == '>':
			at = n.element(at)
		case c == ',' && at > 0 && isQuote(text[at-1]):
			at = n.tuple(at)
		case c == '}' || c == ')' || c == '{':
			n.pair = pair{}
		}
	}
	return n.edits
}

var isPunctuation = [256]bool{'=': true, ':': true, '-': true, '>': true, ',': true, '{': true, '}': true, ')': true}

// nextPunctuation returns the next place from from on that findNamed must look
// at, or the text's end. Inlined, its loop would not stay in registers.
//
//go:noinline
func nextPunctuation(text string, from int) int {
	for i, c := range []byte(text[from:]) {
		if isPunctuation[c] {
			return from + i
		}
	}
	return len(text)
}

// named goes through a text. Each method that is given a place in the text
// returns the last place that it has dealt with.
type named struct {
	*redactor
	text     string
	edits    []edit
	pair     pair
	commands int // where the last line that was read as a command ends
	reread   int // bytes in the values so far
}

const maxRereads = 4

// take replaces the value, if it is a secret.
func (n *named) take(v value, at int) int {
	if v.secret {
		n.edits = append(n.edits, v.edit)
	}
	return max(at, v.end-1)
}

// read takes the value of an assignment whose name has the given sensitivity.
func (n *named) read(a assignment, s sensitivity) int {
	if s == cookie {
		edits, end := findCookies(n.text, a.from)
		n.edits = append(n.edits, edits...)
		return max(a.separator, end-1)
	}
	v := a.value(s)
	// What is no secret may hold a name of its own. It is read again while that stays linear.
	n.reread += v.end - a.separator
	if !v.secret && s < credential && n.reread <= maxRereads*len(n.text) {
		return a.separator
	}
	return n.take(v, a.separator)
}

// maxName is how far back from a separator its name is looked for.
const maxName = 200

func (n *named) assignment(at int) int {
	padded := n.text[max(0, at-maxName):at]
	name := padded
	for name != "" && isPadding(name[len(name)-1]) {
		name = name[:len(name)-1]
	}
	s := n.classify(strings.TrimSuffix(name, " string")) // as Go declares one
	if s < opaque && len(name) == len(padded) && n.text[at] == '=' && isParameter(n.text, at) {
		s = opaque
	}
	role, stem := roleOf(name)
	if s == harmless && role == unpaired || n.text[at] == '=' && padsBase64(n.text, at) {
		return at
	}
	a := assignment{text: n.text, nameEnd: at - len(padded) + len(name), separator: at}
	a.from = at + 1
	if rest := n.text[at:]; strings.HasPrefix(rest, ":=") || strings.HasPrefix(rest, "=>") {
		a.from++
	}
	if s != harmless {
		if n.text[at] == ':' {
			a.from = typeEnd(n.text, a.start())
		}
		at = n.read(a, s)
		if role != pairName || s > opaque { // else it may be key: DB_PASSWORD
			return at
		}
	}

	// Whichever half of a pair comes second settles it.
	stem = stem[wordStart(stem):]
	if role == pairName {
		n.pair.name(n.classify(a.word()), stem)
	} else {
		n.pair.value(item{start: a.separator, end: a.from}, stem) // to be read if it matters
	}
	if sign, s := n.pair.settle(); s != harmless {
		a.nameEnd, a.separator, a.from, a.stated = sign.start, sign.start, sign.end, true
		return max(at, n.read(a, s))
	}
	return at
}

// isPadding reports whether c may lie between a name and its = or :.
func isPadding(c byte) bool { return !isAlnum(c) && strings.IndexByte(" \t\"'`\\[]?+*|", c) >= 0 }

func isQuote(c byte) bool { return c == '"' || c == '\'' }

// flag reads --name value, and has a line with any flag read as a command.
func (n *named) flag(at int) int {
	rest := strings.TrimPrefix(n.text[at+1:], "-")
	if at > 0 && (isAlnum(n.text[at-1]) || !isBreak(n.text[at-1])) || rest == "" || !isAlnum(rest[0]) {
		return at
	}
	if at >= n.commands {
		start := n.commands + strings.LastIndexByte(n.text[n.commands:at], '\n') + 1
		for start > n.commands && continues(n.text[n.commands:start-1]) {
			start = n.commands + strings.LastIndexByte(n.text[n.commands:start-1], '\n') + 1
		}
		var edits []edit
		edits, n.commands = findInCommand(n.text, start)
		n.edits = append(n.edits, edits...)
	}
	end := skip(n.text, at, "-_")
	if after := n.text[end:]; strings.HasPrefix(after, " ") && !strings.HasPrefix(after, " -") {
		if s := n.classify(n.text[at:end]); s != harmless && (n.text[at+1] == '-' || s == credential) {
			return n.read(assignment{text: n.text, nameEnd: end, separator: end, from: end + 1}, s)
		}
	}
	return end - 1
}

// element reads <name>value</name>.
func (n *named) element(at int) int {
	n.pair = pair{}
	before := n.text[max(0, at-maxName):at]
	s := n.classify(before)
	if s == harmless {
		return at
	}
	_, name, _ := strings.Cut(before[max(0, strings.LastIndexByte(before, '<')):], "<")
	if name == "" || skip(name, 0, "_-.:") != len(name) {
		return at
	}
	end := until(n.text, at, "<")
	if s == listed && strings.TrimSpace(n.text[at+1:end]) == "" { // it holds other elements
		end += max(0, strings.Index(n.text[end:min(end+maxElement, len(n.text))], "</"+name+">"))
	}
	if !strings.HasPrefix(n.text[end:], "</"+name+">") {
		return at
	}
	return n.take(value{edit{at + 1, end, marker("field")}, s.covers(n.text[at+1 : end])}, at)
}

// maxElement is how far the end of an element that holds others is looked for.
const maxElement = 4096

// tuple reads ('name', 'value'), as Python prints a list of headers or items, and as a
// function is given a setting or its default.
func (n *named) tuple(at int) int {
	name := strings.TrimRight(n.text[max(0, at-maxName):at-1], `\`)
	s := n.classify(name)
	if s == harmless {
		return at
	}
	opening := strings.TrimRight(name[:max(0, strings.LastIndexByte(name, n.text[at-1]))], `\b`)
	before, ok := strings.CutSuffix(strings.TrimRight(opening, " \t\r\n"), "(")
	if !ok {
		return at // it is in a list
	}
	a := assignment{text: n.text, nameEnd: at - 1, separator: at, from: at + 1}
	a.from = len(n.text) - len(strings.TrimPrefix(strings.TrimLeft(n.text[a.from:], " \t\r\n"), "default="))
	if s == cookie {
		return n.read(a, s)
	}
	isCall := before != "" && isAlnum(before[len(before)-1])
	if _, quote := openingQuote(n.text, a.from); isCall && quote == "" {
		return at
	}
	if isCall {
		s = looked(name)
	}
	v := a.value(s)
	rest := strings.TrimLeft(n.text[v.end:], `\"'`)
	if isCall { // more may follow, but no further name
		rest = strings.TrimLeft(rest, ", \t\r\n")
		held := n.text[v.start:v.end]
		v.secret = v.secret && !isVariable(held) && (rest == "" || !isQuote(rest[0]) || isRandom(held))
	} else if !strings.HasPrefix(rest, ")") {
		v.secret = false
	}
	return n.take(v, at)
}
