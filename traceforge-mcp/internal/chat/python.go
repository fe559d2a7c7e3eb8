package chat

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// pythonWords is how JSON spells what Python prints outside a string.
var pythonWords = strings.NewReplacer("None", "null", "True", "true", "False", "false", ",)", "]", "(", "[", ")", "]")

// fromPython turns what Python prints for a dictionary or a list into JSON.
// Several instrumentors record a value so. It reports false for any other text,
// and for JSON, which it tells by the first quote.
func fromPython(text string) (string, bool) {
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return "", false
	}
	if i := strings.IndexAny(text, `"'`); i < 0 || text[i] == '"' {
		return "", false
	}
	out := make([]byte, 0, len(text))
	for {
		i := strings.IndexAny(text, `"'`)
		if i < 0 {
			out = append(out, pythonWords.Replace(text)...)
			return string(out), jsontext.Value(out).IsValid()
		}
		out = append(out, pythonWords.Replace(text[:i])...)
		literal, rest, ok := pythonString(text[i+1:], text[i])
		if !ok {
			return "", false
		}
		out, _ = jsontext.AppendQuote(out, literal) // what is not UTF-8 is replaced
		text = rest
	}
}

// pythonString reads a string up to its closing quote.
func pythonString(text string, quote byte) (literal []byte, rest string, ok bool) {
	for text != "" && text[0] != quote {
		r, _, tail, err := strconv.UnquoteChar(text, quote)
		if err != nil {
			return nil, "", false
		}
		literal, text = utf8.AppendRune(literal, r), tail
	}
	rest, ok = strings.CutPrefix(text, string(rune(quote)))
	return literal, rest, ok
}
