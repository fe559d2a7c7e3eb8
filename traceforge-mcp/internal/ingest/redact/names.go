package redact

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// sensitivity is what a name says of the value that goes with it.
type sensitivity int

const (
	harmless      sensitivity = iota
	cookie                    // holds cookies, each a secret unless it is short or a word
	authorization             // a secret if it is an HTTP scheme and a credential, or opaque
	mixed                     // a secret if it is opaque and, unlike a hash or a UUID, in both cases
	opaque                    // a secret if it is long and random
	login                     // a secret if it is opaque, or a user and a password in base64
	token                     // a secret if it is opaque, or long with a digit
	qualified                 // a secret if it is one word that is no name, number or phrase
	ambiguous                 // a secret if it is one word with a digit
	abbreviated               // a secret unless it is a path, or very short
	credential                // a secret unless it is a placeholder
	listed                    // named by the user: a secret whatever it holds
)

func isSeparator(r rune) bool { return r == '_' || r == '-' || r == '.' || r == ' ' }

// classify judges the name that text ends in. That may be a path into a
// structure that was flattened, such as customer.home_address.street.
func (r *redactor) classify(text string) sensitivity {
	if len(r.fields) > 0 && r.lists(text) {
		return listed
	}
	// The items of a list are what the list is, as in header.authorization.0.
	if n := len(text); n > 2 && isDigit(text[n-1]) && (text[n-2] == '.' || text[n-2] == '[') {
		text = text[:n-2]
	}
	return builtInName(text)
}

// lists reports whether text ends in a field that the user has listed, or in a
// path that leads through one.
func (r *redactor) lists(text string) bool {
	for end := len(text); end > 0; end-- {
		if end == len(text) || text[end] == '.' || text[end] == '[' ||
			text[end] == ']' || strings.HasPrefix(text[end:], "__") {
			for _, field := range r.fields {
				if start, ok := ending(text[:end], field); ok && startsName(text, start) {
					return true
				}
			}
		}
		if c := text[end-1]; !isAlnum(c) && c < utf8.RuneSelf && strings.IndexByte("_-.[]", c) < 0 {
			break
		}
	}
	return false
}

// ending reports whether text ends in name, apart from case and single
// separators, and where that starts.
func ending(text, name string) (start int, ok bool) {
	for separated := true; name != ""; {
		got, size := utf8.DecodeLastRuneInString(text)
		want, wantSize := utf8.DecodeLastRuneInString(name)
		switch {
		case size > 0 && unicode.ToLower(got) == want:
			name, separated = name[:len(name)-wantSize], false
		case isSeparator(got) && !separated:
			separated = true
		default:
			return 0, false
		}
		text = text[:len(text)-size]
	}
	return len(text), true
}

// startsName tells the pin in card_pin and cardPin from that in spin.
func startsName(text string, at int) bool {
	return at == 0 || !isAlnum(text[at-1]) || isUpper(text[at]) && !isUpper(text[at-1]) || at >= 2 && text[at-2] == '\\'
}

// covers reports whether a value under such a name is a secret.
func (s sensitivity) covers(value string) bool {
	switch s {
	case listed:
		return value != "" && !strings.HasPrefix(value, markerStart)
	case credential:
		return !isPlaceholder(value)
	case abbreviated: // PWD is also the working directory
		isPath := strings.IndexAny(value, `/~.\`) == 0 || strings.Index(value, ":") == 1
		return len(value) >= 4 && !isPath && !isPlaceholder(value)
	case ambiguous:
		return len(value) >= 6 && (hasDigit(value) && !isDigit(value[0]) || isRandom(value)) && isOneWord(value)
	case qualified:
		return isPasswordLike(value)
	case token:
		isLong := len(value) >= 20 && skip(value, 0, "-_.~+/=:") == len(value) && hasDigit(value)
		return (isLong || isOpaque(value)) && !strings.HasPrefix(value, "0x")
	case login:
		return isOpaque(value) || isBasic(value)
	case opaque:
		return isOpaque(value)
	case mixed:
		return value != strings.ToLower(value) && isOpaque(value) && value != strings.ToUpper(value)
	case authorization:
		scheme, rest, _ := strings.Cut(value, " ")
		return isScheme(scheme) && !isPlaceholder(rest) && !strings.Contains(rest, " ") || isOpaque(rest) ||
			isOpaque(value) && !strings.Contains(value, "%20")
	case cookie:
		return len(value) >= 6 && !isPhrase(value) && !isPlaceholder(value)
	default:
		return false
	}
}

func isScheme(word string) bool {
	return slices.ContainsFunc([]string{"Bearer", "Basic", "Token", "ApiKey", "Bot"}, func(s string) bool {
		return strings.EqualFold(s, word)
	})
}
