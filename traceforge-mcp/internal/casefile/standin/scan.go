package standin

import (
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// letter is a character, and the bytes in which a text writes it.
type letter struct {
	r          rune
	start, end int
}

// phrases yields the stretches of a text between its quotes and line breaks, with the
// escapes of JSON and URLs read. The slice is used again for the next.
func phrases(text string) iter.Seq[[]letter] {
	return func(yield func([]letter) bool) {
		var phrase []letter
		for at := 0; at < len(text); {
			r, size := decode(text[at:])
			if len(phrase) == 0 || phrase[len(phrase)-1].r == ',' {
				if n := base64Length(text[at:]); n > 0 {
					r, size = '\n', n
				}
			}
			if r != '"' && r != '\n' {
				phrase = append(phrase, letter{r, at, at + size})
			} else if len(phrase) > 0 {
				if !yield(phrase) {
					return
				}
				phrase = phrase[:0]
			}
			at += size
		}
		if len(phrase) > 0 {
			yield(phrase)
		}
	}
}

// base64Length returns the length of the Base64, such as an image's, with which s starts. Its
// letters are no words, so it is passed over like a line break.
func base64Length(s string) int {
	const shortest = 1000
	n := len(s) - len(strings.TrimLeft(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"))
	if n < shortest {
		return 0
	}
	return n
}

// decode returns the first character of s. JSON may lie within JSON, to any depth.
func decode(s string) (r rune, size int) {
	switch s[0] {
	case '\\':
		rest := strings.TrimLeft(s, `\`)
		size = len(s) - len(rest)
		if rest != "" && strings.ContainsRune("nrt", rune(rest[0])) {
			return '\n', size + 1
		}
		if len(rest) >= 5 && rest[0] == 'u' {
			if n, err := strconv.ParseUint(rest[1:5], 16, 16); err == nil {
				return rune(n), size + 5
			}
		}
		return '\\', size
	case '%':
		for size = 3; size <= min(len(s), 3*utf8.UTFMax) && s[size-3] == '%'; size += 3 {
			if plain, err := url.PathUnescape(s[:size]); err == nil && utf8.ValidString(plain) {
				r, _ = utf8.DecodeRuneInString(plain)
				return r, size
			}
		}
	}
	return utf8.DecodeRuneInString(s)
}

func inWord(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || r >= 0x300 && unicode.IsMark(r)
}

// standsAlone reports whether r is of a script in which no space need follow a name.
func standsAlone(r rune) bool {
	return r >= 0xe00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

// candidate is a part of a text that may be an original or a stand-in.
type candidate struct {
	value     string
	isAddress bool
	// letters holds those that make up the value.
	letters []letter
}

func newCandidate(letters []letter, isAddress bool) candidate {
	c := candidate{isAddress: isAddress, letters: letters}
	c.value = strings.Map(unicode.ToLower, c.spelling())
	return c
}

func (c candidate) spelling() string {
	var b strings.Builder
	b.Grow(len(c.letters))
	for _, l := range c.letters {
		b.WriteRune(l.r)
	}
	return b.String()
}

// valueOf returns the value that a text is.
func valueOf(text string) string {
	var letters []letter
	for phrase := range phrases(text) {
		if found := addresses(phrase); len(found) == 1 && found[0] == [2]int{0, len(phrase)} {
			return newCandidate(phrase, true).value
		}
		letters = append(letters, slices.DeleteFunc(phrase, func(l letter) bool { return !inWord(l.r) })...)
	}
	return newCandidate(letters, false).value
}

// scan shows take each e-mail address in text, and each run of whole words that has one
// of the given numbers of letters. It shows no other part of what take has taken.
func scan(text string, lengths []int, take func(candidate) (taken bool)) {
	var w words
	for phrase := range phrases(text) {
		next := 0
		for _, at := range addresses(phrase) {
			w.scan(phrase[next:at[0]], lengths, take)
			next = at[0]
			if take(newCandidate(phrase[at[0]:at[1]], true)) {
				next = at[1]
			}
		}
		w.scan(phrase[next:], lengths, take)
	}
}

// words holds the letters and digits of a phrase. It is kept only for its memory.
type words struct {
	letters []letter
	// starts says which letters start a word, and has one more entry for the end.
	starts []bool
}

// widestGap is the most characters that may lie between the words of one value.
const widestGap = 3

func (w *words) scan(phrase []letter, lengths []int, take func(candidate) bool) {
	if len(lengths) == 0 {
		return
	}
	gap := 0
	for _, l := range phrase {
		if !inWord(l.r) {
			gap++
			continue
		}
		if gap > widestGap {
			w.flush(lengths, take)
		}
		starts := gap > 0 || len(w.letters) == 0 || standsAlone(l.r) || standsAlone(w.letters[len(w.letters)-1].r)
		w.letters, w.starts, gap = append(w.letters, l), append(w.starts, starts), 0
	}
	w.flush(lengths, take)
}

func (w *words) flush(lengths []int, take func(candidate) bool) {
	w.starts = append(w.starts, true)
	for i := 0; i < len(w.letters); i++ {
		for _, length := range lengths {
			end := i + length
			if w.starts[i] && end < len(w.starts) && w.starts[end] && take(newCandidate(w.letters[i:end], false)) {
				i = end - 1
				break
			}
		}
	}
	w.letters, w.starts = w.letters[:0], w.starts[:0]
}

// addresses returns where each e-mail address of a phrase starts and ends.
func addresses(phrase []letter) (found [][2]int) {
	spaced := func(l letter) bool { return inWord(l.r) && !standsAlone(l.r) }
	earliest := 0
	for at, sign := range phrase {
		if sign.r != '@' {
			continue
		}
		inLocalPart := func(l letter) bool {
			isSpace := l.r == '+' && l.end-l.start < sign.end-sign.start // as in a form
			return spaced(l) || strings.ContainsRune("._+-'", l.r) && !isSpace
		}
		start, end := at, at+1
		for start > earliest && inLocalPart(phrase[start-1]) {
			start--
		}
		for start < at && !inWord(phrase[start].r) {
			start++
		}
		for end < len(phrase) && (spaced(phrase[end]) || phrase[end].r == '.' || phrase[end].r == '-') {
			end++
		}
		for end > at && !inWord(phrase[end-1].r) {
			end--
		}
		domain := newCandidate(phrase[at:max(end, at)], true).value
		dot := strings.LastIndexByte(domain, '.')
		if top := domain[dot+1:]; start < at && dot > 1 && len(top) > 1 && strings.TrimFunc(top, unicode.IsLetter) == "" {
			found, earliest = append(found, [2]int{start, end}), end
		}
	}
	return found
}
