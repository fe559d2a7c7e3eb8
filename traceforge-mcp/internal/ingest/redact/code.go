package redact

import "strings"

// These rules find a value that code or settings give to a name with no = or : between them.

// setting matches the value in config set NAME VALUE, as npm, redis-cli and aws take one.
func setting(text string, _, after int) (int, int, bool) {
	name := until(text, after, " \t\r\n")
	from := skipSpace(text, name)
	s := builtInName(text[after:name])
	if s == harmless || from == name {
		return name, name, false
	}
	start, end := argument(text, from)
	return start, end, s.covers(text[start:end])
}

// variable matches the value in ENV NAME VALUE and its like, where the name is in capitals.
func variable(text string, at, after int) (int, int, bool) {
	after = skipSpace(text, after)
	end := skip(text, after, "_")
	if name := text[after:end]; name != strings.ToUpper(name) || skipSpace(text, end) == end {
		return end, end, false
	}
	start, end, secret := setting(text, at, after)
	if secret && !isQuote(text[start-1]) { // a sentence may go on after the name
		rest := strings.TrimLeft(text[end:], " \t")
		endsLine := rest == "" || strings.IndexByte("\r\n\\\"';&#/", rest[0]) >= 0
		secret = !isVariable(text[start:end]) &&
			(endsLine && hasLetter(text[start:end]) || isPasswordLike(text[start:end]))
	}
	return start, end, secret
}

// fallback matches the string in process.env.NAME || "…" and os.getenv("NAME") or "…".
func fallback(text string, at, after int) (int, int, bool) {
	opened, quote := openingQuote(text, after)
	if quote == "" {
		return after, after, false
	}
	name := strings.TrimRight(text[max(0, at-maxName):at], ` )]'"\`)
	s := looked(name)
	if s == harmless {
		return after, after, false
	}
	end := closingQuote(text, opened, quote)
	return opened, end, s.covers(text[opened:end]) && !isVariable(text[opened:end])
}

// looked returns the sensitivity of a name that code looks up, with a default. Unless
// it is in capitals it may be a form's field, whose default is a word such as "none".
func looked(name string) sensitivity {
	s := builtInName(name)
	switch {
	case inCapitals(name):
		return s
	case strings.ContainsAny(name[wordStart(name):], "._-"):
		return min(s, qualified)
	}
	return min(s, opaque)
}

// maxBlock is how far from a block's start or end the rest of it is looked for.
const maxBlock = 500

// terraformDefault matches the string in variable "NAME" { default = "…" }.
func terraformDefault(text string, _, after int) (int, int, bool) {
	name := skip(text, after, "_-")
	s := builtInName(text[after:name])
	block := text[name:min(name+maxBlock, len(text))]
	block, _, _ = strings.Cut(block, "}")
	_, rest, found := strings.Cut(block, " default ")
	if s == harmless || !found {
		return name, name, false
	}
	opened, quote := openingQuote(text, name+len(block)-len(strings.TrimLeft(rest, " =")))
	if quote == "" {
		return name, name, false
	}
	end := closingQuote(text, opened, quote)
	return opened, end, s.covers(text[opened:end])
}

// kubernetesData matches the entries of a Secret in YAML, whatever their names.
func kubernetesData(text string, at, after int) (int, int, bool) {
	lineEnd, next := endOfLine(text[:min(after+4, len(text))], after)
	if !startsWord(text, at) || next == lineEnd || strings.TrimSpace(text[after:lineEnd]) != "" {
		return after, after, false
	}
	start, end := 0, next
	for next < len(text) {
		lineEnd, following := endOfLine(text, next)
		line := strings.TrimRight(text[next:lineEnd], "\"' \r")
		value := strings.LastIndexAny(line, ` "'`) + 1
		if !strings.Contains(line[:value], ": ") || !isPaddedBase64(line[value:]) {
			break
		}
		if start == 0 {
			start = next + value
		}
		end, next = next+len(line), following
	}
	// kubectl prints the kind just after the data, and people write it before.
	before := text[max(0, at-maxBlock):at]
	before = before[max(0, strings.LastIndex(before, "kind: ")):]
	following, _ := endOfLine(text, next)
	isSecret := strings.Contains(text[next:following], "kind: Secret") ||
		strings.HasPrefix(before, "kind: Secret") &&
			!strings.Contains(text[next:following], "kind: ")
	return start, end, start > 0 && isSecret
}

func isPaddedBase64(s string) bool { return s != "" && len(s)%4 == 0 && skip(s, 0, "+/=") == len(s) }

// typeEnd returns where the value starts in name: Type = "…", given where the type does,
// or else that same place.
func typeEnd(text string, start int) int {
	const maxType = 60
	written, _, found := strings.Cut(text[start:min(start+maxType, len(text))], "=")
	if !found {
		return start
	}
	value := skipSpace(text, start+len(written)+1)
	name := strings.NewReplacer(" | ", "|", "&'static ", "&").Replace(strings.TrimRight(written, " "))
	if strings.HasSuffix(name, "]") {
		name = strings.ReplaceAll(name, ", ", "|")
	}
	isType := name == "str" || name == "string" ||
		strings.HasSuffix(written, " ") && skip(name, 0, "_.[]<>|?&!*") == len(name)
	if _, quote := openingQuote(text, value); !isType || quote == "" && !strings.HasPrefix(text[value:], "`") {
		return start
	}
	return value
}
