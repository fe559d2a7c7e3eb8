package redact

import (
	"strings"
	"sync"
)

// A rule looks for one kind of secret wherever its anchor occurs.
type rule struct {
	kind    string
	anchor  string // of at least three bytes
	anyCase bool
	match   matcher
}

// A matcher is given a text with an anchor from at up to after. It returns the
// range that it has examined, and whether that is a secret. It is not asked
// again within that range, which keeps a scan linear.
type matcher func(text string, at, after int) (start, end int, secret bool)

// sieve finds the places where an anchor may start, by the next three bytes.
type sieve struct {
	// hashes has a bit for the hash of each of starts.
	hashes [1 << (hashBits - 6)]uint64
	starts map[[3]byte][]uint8 // the numbers of the rules whose anchor starts so
	rules  []rule
}

const (
	hashBits = 16
	maxRules = 256
)

// hashOfThree hashes the low three bytes of window.
func hashOfThree(window uint32) uint32 { return (window << 8) * 0x9e3779b1 >> (32 - hashBits) }

var theSieve = sync.OnceValue(func() *sieve {
	s := &sieve{starts: map[[3]byte][]uint8{}, rules: builtInRules()}
	for i, rule := range s.rules {
		start := rule.anchor[:3]
		spellings := []string{start}
		if rule.anyCase {
			spellings = append(spellings, strings.ToUpper(start), strings.ToUpper(start[:1])+start[1:])
		}
		for _, spelling := range spellings {
			three := [3]byte([]byte(spelling))
			h := hashOfThree(uint32(three[0])<<16 | uint32(three[1])<<8 | uint32(three[2]))
			s.hashes[h/64] |= 1 << (h % 64)
			s.starts[three] = append(s.starts[three], uint8(i)) //nolint:gosec // a test counts the rules
		}
	}
	return s
})

// findInText is [redactor.find] for text that is not JSON.
func (r *redactor) findInText(text string) []edit { return r.findAfter(text, 0) }

// findAfter searches a text that has been decoded so many times.
func (r *redactor) findAfter(text string, decodings int) []edit {
	edits := r.own.find(text)
	if len(r.patterns) == 0 && isShortAndPlain(text) {
		return merge(edits)
	}
	if !r.off {
		edits = append(edits, r.findByRules(text)...)
	}
	return merge(append(edits, r.findEncoded(text, decodings)...))
}

// isShortAndPlain reports whether text is a word, a date or the like, as most strings
// in JSON are. No built-in rule finds anything in one.
func isShortAndPlain(text string) bool {
	const shortestKey = 20
	for i := range len(text) {
		if i == shortestKey-1 || !inRun[text[i]] && text[i] != '.' {
			return false
		}
	}
	return true
}

func (r *redactor) findByRules(text string) []edit {
	edits := findAnchored(text)
	if at := nextPunctuation(text, 0); at < len(text) {
		edits = append(edits, r.findNamed(text, at)...)
	}
	for _, pattern := range r.patterns {
		group := 2 * max(pattern.SubexpIndex("secret"), 0)
		for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
			if at[group] < at[group+1] {
				edits = append(edits, edit{at[group], at[group+1], marker("pattern")})
			}
		}
	}
	if len(edits) == 0 {
		return nil
	}
	return outsideBase64(text, edits)
}

// next returns the next place from from on where an anchor may start, or the text's end.
//
//go:noinline
func (s *sieve) next(text string, from int) int {
	var window uint32
	for i, c := range []byte(text[from:]) {
		window = window<<8 | uint32(c)
		if h := hashOfThree(window); s.hashes[h/64]&(1<<(h%64)) != 0 && i >= 2 {
			return from + i - 2
		}
	}
	return len(text)
}

func findAnchored(text string) (edits []edit) {
	s := theSieve()
	at := s.next(text, 0)
	if at == len(text) {
		return nil
	}
	var examined [maxRules]int32 // where each rule may look again
	for ; at < len(text); at = s.next(text, at+1) {
		for _, i := range s.starts[[3]byte{text[at], text[at+1], text[at+2]}] {
			rule := &s.rules[i]
			after := min(at+len(rule.anchor), len(text))
			found := text[at:after] == rule.anchor || rule.anyCase && strings.EqualFold(text[at:after], rule.anchor)
			if !found || at < int(examined[i]) {
				continue
			}
			start, end, secret := rule.match(text, at, after)
			if secret {
				edits = append(edits, edit{start, end, marker(rule.kind)})
			}
			examined[i] = int32(end) //nolint:gosec // an event is far smaller
		}
	}
	return edits
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isAlnum(c byte) bool { return isLower(c) || isUpper(c) || isDigit(c) }

func skipSpace(text string, from int) int {
	return len(text) - len(strings.TrimLeft(text[from:], " \t"))
}

// skip returns where the run of letters, digits and extra that starts at from ends.
func skip(text string, from int, extra string) int {
	for from < len(text) && (isAlnum(text[from]) || strings.IndexByte(extra, text[from]) >= 0) {
		from++
	}
	return from
}

// until returns where the first of stops is from from on, or the text's end.
func until(text string, from int, stops string) int {
	if i := strings.IndexAny(text[from:], stops); i >= 0 {
		return from + i
	}
	return len(text)
}

// wordStart returns where the name that text ends in starts.
func wordStart(text string) int {
	at := len(text)
	for at > 0 && (isAlnum(text[at-1]) || text[at-1] == '_' || text[at-1] == '-' || text[at-1] == '.') {
		at--
	}
	return at
}

// startsWord reports whether what begins at at is not the tail of a longer word
// or of encoded data.
func startsWord(text string, at int) bool {
	before := text[max(at-8, 0):at]
	if word := strings.TrimRight(before, "-_"); word == "" || !isAlnum(word[len(word)-1]) {
		return true
	}
	// grep puts 12- before a line, and an escape ends in a letter or digit too: \n, %20, \u0020.
	if number, ok := strings.CutSuffix(before, "-"); ok {
		rest := strings.TrimRight(number, digits)
		if len(rest) < len(number) && (rest == "" || !isAlnum(rest[len(rest)-1])) {
			return true
		}
	}
	back := func(n int, prefix string) bool {
		return n <= len(before) && strings.HasPrefix(before[len(before)-n:], prefix)
	}
	return back(2, `\`) || back(3, "%") || back(6, `\u`)
}
