package standin

import (
	"bytes"
	"regexp"
	"slices"
	"sync"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// kind is a kind of personal data.
type kind int

const (
	address kind = iota
	phone
	card
	iban
	account
	named
)

// original is a value that is to be replaced.
type original struct {
	kind kind
	// spelling is the value as it was first seen.
	spelling, value string
}

// pattern finds a kind of number, as the first group of its expression.
type pattern struct {
	kind       kind
	expression *regexp.Regexp
	// length returns how much of a value is such a number, which is zero if none is.
	length func(value string) int
}

var patterns = sync.OnceValue(func() []pattern {
	const (
		start  = `(?:^|[^\w.+/-])`
		digits = `\d(?:[ .()/-]{0,2}\d)+`
		// What may lie between a label and its number, as in `"phone_number": "` and "phone is ".
		label = `(?:[ _-]?(?:number|num|no|nr)\b)?(?:\W|\bis\b|\bon\b|\bat\b){1,8}`
	)
	between := func(least, most int) func(string) int {
		return func(value string) int {
			if len(value) < least || len(value) > most {
				return 0
			}
			return len(value)
		}
	}
	passing := func(least, most int, check func(string) bool) func(string) int {
		return func(value string) int {
			for n := min(len(value), most); n >= least; n-- {
				if check(value[:n]) {
					return n
				}
			}
			return 0
		}
	}
	compile := regexp.MustCompile
	return []pattern{
		{
			iban, compile(`\b([A-Z]{2}\d\d(?:[ -]?[A-Z\d]){11,30})\b`),
			passing(15, 34, func(s string) bool { return ibanRemainder(s) == 1 }),
		},
		{
			card,
			compile(`(?:^|[^\w.-])((?:[3-6]\d|2[2-7])\d\d(?:\d{9,15}|[ +-]\d{4}[ +-]\d{4}[ +-]\d{4}|[ +-]\d{6}[ +-]\d{4,5}))\b`),
			passing(13, 19, luhn),
		},
		{card, compile(`(?i)(?:card|\bpan|\bcc)` + label + `(\d{13,19}|\d{4}(?:[ -]\d{4}){3})\b`), between(13, 19)},
		{phone, compile(`(?:^|[^\w+])(\+[1-9](?:[ .()-]{0,2}\d){7,14})\b`), between(8, 15)},
		{phone, compile(start + `((?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4})\b`), between(10, 11)},
		{phone, compile(start + `(\(?0[1-9]\d{0,3}\)?[ /-]\d{2,8}(?:[ -]\d{2,5}){0,3})(?:$|[^\w:/-])`), between(10, 12)},
		{
			phone, compile(`(?i)(?:phone|mobile|\btel|\bcell|\bfax|whatsapp|\bcall me|\btext me)` + label + `(` + digits + `)\b`),
			between(7, 15),
		},
		{account, compile(`(?i)(?:(?:account|acct)[ _-]?(?:number|num|no)|bank[ _]account|routing|sort[ _-]?code|\bbsb|\baba)` +
			label + `(\d(?:[ -]?\d)+)\b`), between(6, 20)},
	}
})

// findAll returns the addresses and numbers in a text, in the order of [patterns].
func findAll(text string) (found []original) {
	var plain bytes.Buffer
	for phrase := range phrases(text) {
		for _, at := range addresses(phrase) {
			c := newCandidate(phrase[at[0]:at[1]], true)
			found = append(found, original{address, c.spelling(), c.value})
		}
		for _, l := range phrase {
			plain.WriteRune(l.r)
		}
		plain.WriteString("\n\n") // one for the end of a match, and one for the start of the next
	}
	left := plain.Bytes()
	for _, p := range patterns() {
		for _, at := range p.expression.FindAllSubmatchIndex(left, -1) {
			spelling := string(left[at[2]:at[3]])
			value := valueOf(spelling)
			if n := p.length(value); n > 0 && !isDate().MatchString(spelling) {
				found = append(found, original{p.kind, spelling, value[:n]})
				clear(left[at[2]:at[3]]) // so that no part of it is taken for another number
			}
		}
	}
	return found
}

var isDate = lazy.Regexp(`^(\d\d[-/.]\d\d[-/.]\d{4}|\d{4}-\d\d-\d\d)( \d\d)?$`)

func luhn(digits string) bool {
	sum := 0
	for i, digit := range slices.Backward([]byte(digits)) {
		n := int(digit - '0')
		if (len(digits)-i)%2 == 0 {
			n = n*2%10 + n/5
		}
		sum += n
	}
	return sum%10 == 0
}

// ibanRemainder is 1 for a valid IBAN, which is given in lower case.
func ibanRemainder(value string) (remainder int) {
	for _, r := range value[4:] + value[:4] {
		if r >= 'a' {
			remainder = (remainder*100 + int(r-'a') + 10) % 97
		} else {
			remainder = (remainder*10 + int(r-'0')) % 97
		}
	}
	return remainder
}
