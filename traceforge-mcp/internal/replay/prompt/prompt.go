// Package prompt carries an edit of a prompt over to the prompts that were made from it,
// and keeps the values that were filled in.
package prompt

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// ErrUnrelated says that a prompt was not made from the edited one.
var ErrUnrelated = errors.New("the prompt was not made from the old one")

// Edit is a prompt before and after a change. The old one is a template with
// placeholders, or a prompt as it was once sent. Either may be only a part of a prompt.
type Edit struct {
	old, changed string
	// readings holds the ways in which the two can be read as templates.
	readings []reading
	// isSample says that old may hold values, or logic, that no placeholder marks.
	isSample bool
	// applied holds the outcome for each prompt, since most calls share theirs with others.
	applied map[string]outcome
}

type outcome struct {
	prompt string
	err    error
}

// reading is an edit as two templates.
type reading struct {
	// whole matches a prompt that is the old template, and within one that holds it. The
	// first and the last group of each are what comes before and after it.
	whole, within *regexp.Regexp
	names         []string
	changed       []piece
}

// piece is some text, and then the placeholder with a name, unless that is empty.
type piece struct{ text, name string }

// syntax is one way to write a placeholder. Its first group is the name.
type syntax struct {
	placeholder *regexp.Regexp
	escapes     *strings.Replacer
}

var syntaxes = sync.OnceValue(func() []syntax {
	const name = `[\pL_][\pL\pN_.]*`
	none := strings.NewReplacer()
	braces := regexp.MustCompile(`\{(` + name + `(?:\[[^\]{}]*\])*|\d*)(?:![rsa])?(?::[^{}\s"]*)?\}`)
	return []syntax{
		{regexp.MustCompile(`\{\{\{?-?\s*([\pL_.$][^{}":]*?)\s*-?\}\}\}?`), none},
		{regexp.MustCompile(`\$\{([^{}]+)\}|\$([\pL_][\pL\pN_]*)`), strings.NewReplacer("$$", "$")},
		{braces, strings.NewReplacer("{{", "{", "}}", "}")},
		{braces, none},
		{regexp.MustCompile(`%(?:\((` + name + `)\))?[sdv]\b`), strings.NewReplacer("%%", "%")},
	}
})

// split cuts a template at its placeholders. One without a name is named by its place.
func (s syntax) split(template string) (pieces []piece) {
	from, unnamed := 0, 0
	for _, at := range s.placeholder.FindAllStringIndex(template, -1) {
		groups := s.placeholder.FindStringSubmatch(template[at[0]:at[1]])
		name := strings.Join(groups[1:], "")
		if name == "" {
			name = strconv.Itoa(unnamed)
			unnamed++
		}
		pieces, from = append(pieces, piece{s.escapes.Replace(template[from:at[0]]), name}), at[1]
	}
	return append(pieces, piece{text: s.escapes.Replace(template[from:])})
}

// NewEdit returns the edit that turns old into changed.
func NewEdit(old, changed string) (*Edit, error) {
	e := &Edit{old: old, changed: changed, applied: map[string]outcome{}}
	templates := [][2][]piece{{{{text: old}}, {{text: changed}}}} // as they stand
	for _, s := range syntaxes() {
		if pieces := s.split(old); len(pieces) > 1 && slices.ContainsFunc(pieces, piece.hasWords) {
			templates = append(templates, [2][]piece{pieces, s.split(changed)})
		}
	}
	e.isSample = len(templates) == 1 || strings.Contains(old, "{%") || strings.Contains(old, "{{#")
	for _, pair := range templates {
		r, err := read(pair[0], pair[1])
		if err != nil {
			return nil, err
		}
		e.readings = append(e.readings, r)
	}
	return e, nil
}

func (p piece) hasWords() bool { return strings.ContainsFunc(p.text, unicode.IsLetter) }

var spaces = lazy.Regexp(`\s+`)

func read(old, changed []piece) (reading, error) {
	r := reading{changed: changed}
	var pattern strings.Builder
	for _, p := range old {
		pattern.WriteString(spaces().ReplaceAllLiteralString(regexp.QuoteMeta(p.text), `\s+`))
		if p.name != "" {
			pattern.WriteString(`(.*?)`)
			r.names = append(r.names, p.name)
		}
	}
	// A placeholder at either end takes all that is there.
	before, after := `(.*?)`, `(.*)`
	if old[0].text == "" {
		before = `()`
	}
	if old[len(old)-1].text == "" {
		after = `()`
	}
	var err, errWithin error
	r.whole, err = regexp.Compile(`(?s)^(\s*)` + pattern.String() + `(\s*)$`)
	r.within, errWithin = regexp.Compile(`(?s)^` + before + pattern.String() + after + `$`)
	if err != nil || errWithin != nil {
		return r, errors.New("the old prompt is too long to look for")
	}
	return r, nil
}

// Apply returns prompt with the edit made. It returns [ErrUnrelated] for a prompt that
// was not made from the old one, and another error if the edit cannot be carried over.
// It is not safe for concurrent use.
func (e *Edit) Apply(prompt string) (string, error) {
	o, known := e.applied[prompt]
	if !known {
		o.prompt, o.err = e.apply(prompt)
		e.applied[prompt] = o
	}
	return o.prompt, o.err
}

func (e *Edit) apply(prompt string) (string, error) {
	prompt += " " // an empty value at the end may have gone with the space before it
	for _, r := range e.readings {
		groups := r.whole.FindStringSubmatch(prompt)
		if groups == nil {
			groups = r.within.FindStringSubmatch(prompt)
		}
		if groups != nil {
			filled, err := r.fill(groups[1], groups[2:len(groups)-1], groups[len(groups)-1])
			return strings.TrimSuffix(filled, " "), err
		}
	}
	if !e.isSample {
		return "", ErrUnrelated
	}
	return merge(e.old, e.changed, prompt)
}

func (r reading) fill(before string, values []string, after string) (string, error) {
	filled := []string{before}
	for _, p := range r.changed {
		filled = append(filled, p.text)
		if p.name == "" {
			continue
		}
		i := slices.Index(r.names, p.name)
		if i < 0 {
			return "", fmt.Errorf("the new prompt has the placeholder %q, for which the old one gives no value", p.name)
		}
		filled = append(filled, values[i])
	}
	return strings.Join(append(filled, after), ""), nil
}
