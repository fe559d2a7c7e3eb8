package prompt

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff/lcs"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
)

// tokens is a text cut into words and signs. A date or an address is one word.
type tokens struct {
	// spaced holds each with the space before it, and bare without.
	spaced, bare []string
}

var token = lazy.Regexp(`\s*(?:[\p{Han}\p{Hiragana}\p{Katakana}]|[\pL\pN]+(?:[-_:/.@'][\pL\pN]+)*|\S)`)

func tokenize(s string) (t tokens) {
	t.spaced = token().FindAllString(s, -1)
	for _, spaced := range t.spaced {
		t.bare = append(t.bare, strings.TrimSpace(spaced))
	}
	return t
}

// merge takes the places where prompt differs from old for values, and puts them into changed.
func merge(oldText, changedText, promptText string) (string, error) {
	old, changed, prompt := tokenize(oldText), tokenize(changedText), tokenize(promptText)
	values, edits := lcs.DiffLines(old.bare, prompt.bare), lcs.DiffLines(old.bare, changed.bare)
	if !onlyValuesDiffer(old.bare, prompt.bare, values) {
		return "", ErrUnrelated
	}
	merged := append(slices.Clone(changed.spaced), "")
	for _, v := range values {
		was := old.bare[v.Start:v.End]
		at := placeAfter(edits, v)
		if at < 0 {
			at = onlyPlace(changed.bare, was)
		}
		if at < 0 {
			return "", fmt.Errorf(
				"the edit changes %q, which this prompt has otherwise; mark it as a {placeholder} in both files",
				text.Shorten(strings.Join(was, " "), 60))
		}
		value := strings.Join(prompt.spaced[v.ReplStart:v.ReplEnd], "")
		if len(was) == 0 {
			if at == 0 { // no space came before the first word
				value += strings.TrimSuffix(prompt.spaced[v.ReplEnd], prompt.bare[v.ReplEnd])
			}
			merged[at] = value + merged[at]
			continue
		}
		space := strings.TrimSuffix(changed.spaced[at], changed.bare[at])
		clear(merged[at : at+len(was)])
		if value != "" {
			merged[at] = space + strings.TrimSpace(value)
		}
	}
	return strings.Join(merged, ""), nil
}

// onlyValuesDiffer reports whether two prompts share most of their text, and differ in
// names, figures and placeholders at least as often as in plain words.
func onlyValuesDiffer(old, prompt []string, differences []lcs.Diff) bool {
	shared, plain, values := len(old), 0, 0
	for _, d := range differences {
		was := old[d.Start:d.End]
		shared -= len(was)
		isPlain := slices.ContainsFunc(was, func(word string) bool {
			return unicode.IsLower([]rune(word)[0]) && !strings.ContainsAny(word, "_@0123456789")
		})
		if isPlain && !strings.ContainsAny(strings.Join(was, ""), "{<[") {
			plain++
		} else if len(was) > 0 {
			values++
		}
	}
	return 10*shared >= 6*len(old) && 10*shared >= 4*len(prompt) && plain <= values
}

// placeAfter returns where a value's place in the old text lies after the edits, or -1
// if they change it.
func placeAfter(edits []lcs.Diff, value lcs.Diff) int {
	at := value.Start
	for _, e := range edits {
		switch {
		case e.End <= value.Start:
			at = e.ReplEnd + value.Start - e.End
		case e.Start >= value.End:
			return at
		case value.Start == value.End:
			return e.ReplEnd
		default:
			return -1
		}
	}
	return at
}

// onlyPlace returns where part lies in all, or -1 unless it does so just once.
func onlyPlace(all, part []string) int {
	place := -1
	for i := range len(all) - len(part) + 1 {
		if !slices.Equal(all[i:i+len(part)], part) {
			continue
		}
		if place >= 0 {
			return -1
		}
		place = i
	}
	return place
}
