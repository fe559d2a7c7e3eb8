package standin

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile"
)

// Extend returns the stand-ins that some texts need: those of old, and one for each other
// address, phone, card or bank number in them, and for each of names. It also returns
// the names that it did not find. The same texts always get the same stand-ins.
func Extend(old []casefile.StandIn, texts, names []string) (list []casefile.StandIn, notFound []string) {
	s := NewSet(old)
	var originals []original
	for _, text := range texts {
		originals = append(originals, findAll(text)...)
	}
	for _, name := range names {
		o := original{named, name, valueOf(name)}
		if strings.Contains(o.value, "@") {
			o.kind = address
		}
		originals = append(originals, o)
	}

	present := valuesIn(texts, originals)
	for _, name := range names {
		if !present[valueOf(name)] {
			notFound = append(notFound, name)
		}
	}
	checks := make([]string, 0, len(present))
	for value := range present {
		checks = append(checks, hash(value))
	}
	slices.Sort(checks)

	i := inventor{set: s, present: present, phones: map[string]int{}}
	for _, o := range originals {
		if !present[o.value] || s.own[o.value] != nil || s.find(o.value) != nil {
			continue
		}
		if text := i.invent(o); text != "" {
			s.add(casefile.StandIn{Text: text, Length: utf8.RuneCountInString(o.value), Check: checkOf(o.value, checks)})
		} else {
			notFound = append(notFound, o.spelling)
		}
	}
	return s.list, notFound
}

// valuesIn returns the values in some texts that could be taken for one of the originals.
func valuesIn(texts []string, originals []original) map[string]bool {
	var lengths []int
	for _, o := range originals {
		if n := utf8.RuneCountInString(o.value); o.kind != address && n > 0 && !slices.Contains(lengths, n) {
			lengths = append(lengths, n)
		}
	}
	values := map[string]bool{}
	for _, text := range texts {
		scan(text, lengths, func(c candidate) bool {
			values[c.value] = true
			return false
		})
	}
	return values
}

// checkOf returns as little of a value's hash as tells it from all others, whose hashes
// are sorted. A number gets the shortest check, since there are few numbers to guess from.
func checkOf(value string, all []string) string {
	whole, length := hash(value), shortestCheck
	if !isNumber(value) {
		length += 2
	}
	at, _ := slices.BinarySearch(all, whole)
	for _, other := range all[max(at-1, 0):min(at+2, len(all))] {
		for other != whole && strings.HasPrefix(other, whole[:length]) {
			length++
		}
	}
	return whole[:length]
}

// inventor makes stand-ins that depend on the order of their originals, and on their shape alone.
type inventor struct {
	set     *Set
	present map[string]bool
	serials [named + 1]int
	// phones gives a phone number the same serial with and without its country's code.
	phones map[string]int
}

// invent returns a stand-in that is no other value, or "" if the original is too short to have one.
func (i *inventor) invent(o original) string {
	line := o.value[max(len(o.value)-9, 0):]
	serial := 0
	if o.kind == phone {
		serial = i.phones[line]
	}
	for range 100_000 {
		if serial == 0 {
			i.serials[o.kind]++
			serial = i.serials[o.kind]
		}
		text := makers[o.kind](o.value, serial)
		if value := valueOf(text); !i.present[value] && i.set.own[value] == nil {
			i.phones[line] = serial
			return spelt(text, o)
		}
		serial = 0
	}
	return ""
}

// spelt gives a stand-in's value the spaces and capitals of its original.
func spelt(value string, o original) string {
	if o.kind == address || valueOf(o.spelling) != o.value {
		return value
	}
	return rewrite(o.spelling, []int{utf8.RuneCountInString(value)}, func(candidate) string { return value })
}

// makers make a value of each kind, which is as long as the original and passes the same checks.
var makers = map[kind]func(original string, serial int) string{
	address: func(_ string, serial int) string { return fmt.Sprintf("person%d@example.org", serial) },
	phone: func(original string, serial int) string {
		// These are set aside for fiction in North America. What goes before is a country's code.
		number := fmt.Sprintf("202555%04d", 100+serial)
		kept := max(len(original)-len(number), 0)
		if original[0] == '0' {
			kept = max(kept, 1)
		}
		return original[:kept] + number[len(number)-len(original)+kept:]
	},
	card: func(original string, serial int) string {
		number := fmt.Sprintf("%s%0*d", original[:1], len(original)-2, serial)
		for _, check := range "0123456789" {
			if luhn(number + string(check)) {
				return number + string(check)
			}
		}
		return ""
	},
	iban: func(original string, serial int) string {
		number := fmt.Sprintf("%0*d", len(original)-4, serial)
		return fmt.Sprintf("%s%02d%s", original[:2], 98-ibanRemainder(original[:2]+"00"+number), number)
	},
	account: func(original string, serial int) string { return fmt.Sprintf("9%0*d", len(original)-1, serial) },
	named:   makeName,
}

// makeName returns a value with digits and letters where the original has them.
func makeName(original string, serial int) string {
	random := rand.New(rand.NewPCG(uint64(serial), 0))
	isHex := strings.Trim(original, "0123456789abcdef") == "" && strings.ContainsFunc(original, unicode.IsDigit)
	name := []rune(original)
	for i, r := range name {
		choices := []string{"bdfklmnprstvz", "aeiou"}[i%2]
		switch {
		case unicode.IsDigit(r):
			choices = "123456789"
		case isHex:
			choices = "abcdef"
		case standsAlone(r):
			choices = "甲乙丙丁戊己庚辛壬癸"
		}
		from := []rune(choices)
		name[i] = from[random.IntN(len(from))]
	}
	return string(name)
}
