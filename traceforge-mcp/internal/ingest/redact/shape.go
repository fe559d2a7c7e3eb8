package redact

import "strings"

// This file judges a value by how it is written.

const digits = "0123456789"

func hasDigit(s string) bool { return strings.ContainsAny(s, digits) }

func hasLetter(s string) bool {
	for i := range len(s) {
		if isLower(s[i]) || isUpper(s[i]) {
			return true
		}
	}
	return false
}

func isPrintable(text []byte) bool {
	for _, c := range text {
		if c > '~' || c < ' ' && c != '\n' && c != '\r' && c != '\t' {
			return false
		}
	}
	return true
}

// mix counts what a run of letters and digits is made of.
type mix struct {
	lower, upper, digits int
	// changes counts the places where a word or a number would start.
	changes int
}

func mixOf(run string) (m mix) {
	for i := range len(run) {
		c, before := run[i], run[max(i-1, 0)]
		switch {
		case isDigit(c):
			m.digits++
		case isUpper(c):
			m.upper++
		case isLower(c):
			m.lower++
		}
		if isDigit(c) != isDigit(before) || isUpper(c) && isLower(before) {
			m.changes++
		}
	}
	return m
}

// isRandom tells what was drawn by chance from a word, a number or a name in camelCase.
func (m mix) isRandom() bool {
	length, letters := m.lower+m.upper+m.digits, m.lower+m.upper
	switch {
	case length < 10 || letters == 0:
		return false
	case m.lower > 0 && m.upper > 0:
		return m.changes*3 >= length || m.upper*7 >= letters*2 && m.changes >= 2
	case m.digits > 0:
		return m.changes >= 3 || length >= 20
	}
	return length >= 26
}

// isRandom reports whether value is a UUID, or has a long random part.
func isRandom(value string) bool {
	for at := 0; at < len(value); at++ {
		end := skip(value, at, "")
		if mixOf(value[at:end]).isRandom() {
			return true
		}
		at = end
	}
	return isUUID(value)
}

func isUUID(value string) bool {
	return len(value) == 36 && value[8] == '-' &&
		strings.Count(value, "-") == 4 && strings.Trim(value, hexDigits+"-") == ""
}

// isLocation reports whether value is a path, a file's name, an address or a resource's name.
func isLocation(value string) bool {
	extension := value[strings.LastIndexByte(value, '.')+1:]
	isFile := len(extension) < len(value) && len(extension) >= 2 && len(extension) <= 4 && isLower(extension[0]) &&
		extension == strings.ToLower(extension)
	isPath := strings.IndexAny(value, `/~.\`) == 0 && !looksEncoded(value)
	return isFile || isPath || strings.Contains(value, "://") || strings.HasPrefix(value, "arn:")
}

func isOneWord(value string) bool {
	return !strings.ContainsAny(value, " \t\r\n{}\"") && !isPlaceholder(value)
}

// isOpaque reports whether value is one long word that a program has made up.
func isOpaque(value string) bool {
	return len(value) >= 16 && isOneWord(value) && !isLocation(value) && isRandom(value)
}

// isPasswordLike reports whether value is one word that is no name, number or phrase.
func isPasswordLike(value string) bool {
	if len(value) < 8 || !isOneWord(value) || isLocation(value) || !hasLetter(value) {
		return false
	}
	isDate := strings.IndexAny(value, "-/") == len("2026") && isDigit(value[0]) && isDigit(value[5])
	isName := isPhrase(value) || strings.Contains(value, "_") && value == strings.ToUpper(value)
	return isRandom(value) || strings.ContainsAny(value, digits+"!#%^&*") && !isDate && !isName
}

// isPhrase reports whether s is short words in lower case, joined by separators.
func isPhrase(s string) bool {
	for word := range strings.FieldsFuncSeq(s, isSeparator) {
		if len(word) > 16 || word != strings.ToLower(word) || len(word) > 4 && hasDigit(word) {
			return false
		}
	}
	return true
}

// isPlaceholder reports whether value only stands for a secret, as do $TOKEN,
// ${{ secrets.KEY }}, <password>, **** and our own marker.
func isPlaceholder(value string) bool {
	if strings.Trim(value, "*.…") == "" || strings.HasPrefix(value, markerStart) || value == "%s" {
		return true
	}
	if variable, ok := strings.CutPrefix(value, "$"); ok {
		named := variable == strings.ToUpper(variable) || !hasDigit(variable)
		return strings.IndexAny(variable, "{(") == 0 || named && skip(variable, 0, "_") == len(variable)
	}
	ends := value[:1] + value[len(value)-1:]
	return ends == "<>" || ends == "%%" || ends == "{}" && !strings.Contains(value, `"`)
}
