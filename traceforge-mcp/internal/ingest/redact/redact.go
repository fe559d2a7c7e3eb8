// Package redact replaces credentials by a marker before an event is stored.
// docs/record/secrets.md lists what it finds.
//
// The built-in rules use no regular expressions: one pass over a text finds
// the few places where a rule could apply, in time linear in its length.
package redact

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/settings"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Filter returns the filter that redacts drafts for the store in dir: all of
// their content, and the names of agent, tool, model, provider and tier. JSON
// text stays valid, and every byte outside a secret stays as it was. Ids lose
// only the store's own tokens.
func Filter(dir string) func(*event.Draft) error {
	current := watch(dir)
	return func(d *event.Draft) error {
		r, err := current()
		if err != nil {
			return err
		}
		before := d.Redactions
		take := func(field *string, edits []edit) {
			if len(edits) > 0 {
				*field = apply(*field, edits)
				d.Redactions += int64(len(edits))
			}
		}
		for _, field := range append(d.Content.Fields(), &d.Agent, &d.Tool, &d.Model, &d.Provider, &d.Tier) {
			take(field, r.find(*field, 0))
		}
		for _, id := range [...]*string{&d.TraceID, &d.SpanID, &d.ParentID, &d.CallID} {
			take(id, merge(r.own.find(*id)))
		}
		if d.Redactions == before {
			return nil
		}
		return d.Normalize() // a marker may be longer than its secret
	}
}

// Text returns a function that redacts a text by the rules that the store in dir has
// now. It keeps to those, so a later mistake in secrets.json lets nothing through.
func Text(dir string) (func(string) string, error) {
	r, err := watch(dir)()
	if err != nil {
		return nil, err
	}
	return func(text string) string { return apply(text, r.find(text, 0)) }, nil
}

// tokensAge is how long the store's tokens are not read again. One that is made in
// between is known by its prefix.
const tokensAge = time.Second

// watch returns a function that gives the redactor of the store in dir as it is now.
func watch(dir string) func() (*redactor, error) {
	load := settings.Watch(filepath.Join(dir, "secrets.json"), userFile.rules)
	var (
		mu   sync.Mutex
		last = &redactor{memo: new(memo)}
		from *userRules // of which last was made
		read time.Time
	)
	return func() (*redactor, error) {
		user, err := load()
		if err != nil {
			return nil, err
		}
		mu.Lock()
		defer mu.Unlock()
		own, changed := last.own, false
		if time.Since(read) > tokensAge {
			own, changed = own.reread(dir)
			read = time.Now()
		}
		if changed || user != from {
			last, from = &redactor{userRules: *cmp.Or(user, new(userRules)), own: own, memo: new(memo)}, user
		}
		return last, nil
	}
}

// userFile is secrets.json.
type userFile struct {
	Enabled  *bool    `json:"enabled"`
	Patterns []string `json:"patterns"`
	Fields   []string `json:"fields"`
}

// userRules are what the user has added to the built-in rules.
type userRules struct {
	off      bool
	patterns []*regexp.Regexp
	fields   []string // in lower case, without separators
}

type redactor struct {
	userRules
	own  ownTokens
	memo *memo // of these rules and tokens alone
}

func (f userFile) rules() (*userRules, error) {
	r := &userRules{off: f.Enabled != nil && !*f.Enabled}
	for i, pattern := range f.Patterns {
		// A pattern may be the very secret, so no message repeats it.
		compiled, err := regexp.Compile(pattern)
		if bad, ok := errors.AsType[*syntax.Error](err); ok {
			return r, fmt.Errorf("pattern %d is not a regular expression: %s", i+1, bad.Code)
		} else if err != nil {
			return r, err
		}
		if compiled.MatchString("") {
			return r, fmt.Errorf("pattern %d matches empty text", i+1)
		}
		r.patterns = append(r.patterns, compiled)
	}
	for i, field := range f.Fields {
		bare := strings.Join(strings.FieldsFunc(strings.ToLower(field), isSeparator), "")
		if bare == "" {
			return r, fmt.Errorf("field %d has no name", i+1)
		}
		r.fields = append(r.fields, bare)
	}
	return r, nil
}

// edit replaces the bytes from start up to end.
type edit struct {
	start, end int
	with       string
}

const markerStart = "[REDACTED:"

// marker needs no escaping at any depth of JSON.
func marker(kind string) string { return markerStart + kind + "]" }

// maxNesting is how far JSON within a JSON string is followed.
const maxNesting = 8

// find returns the edits that take the secrets out of text, in order and apart.
func (r *redactor) find(text string, nesting int) []edit {
	return r.memo.recall(text, nesting, r.search)
}

func (r *redactor) search(text string, nesting int) []edit {
	trimmed := strings.TrimSpace(text)
	if trimmed == "" {
		return nil
	}
	if c := trimmed[0]; nesting < maxNesting && (c == '{' || c == '[' || c == '"') {
		edits, valid := r.findInJSON(text, nesting)
		if r.off {
			edits = slices.DeleteFunc(edits, func(e edit) bool { return e.with != tokenMarker })
		}
		if !valid { // it may be JSON that was cut off, or text that only starts like it
			edits = append(edits, r.findInText(text)...)
		}
		return merge(edits)
	}
	return r.findInText(text)
}

// merge sorts edits and joins those that overlap. Of two that start together,
// the one found first names the marker.
func merge(edits []edit) []edit {
	if len(edits) < 2 {
		return edits
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })
	merged := edits[:0]
	for _, e := range edits {
		if last := len(merged) - 1; last >= 0 && e.start < merged[last].end {
			merged[last].end = max(merged[last].end, e.end)
		} else {
			merged = append(merged, e)
		}
	}
	return merged
}

func apply(text string, edits []edit) string {
	var b strings.Builder
	b.Grow(len(text))
	done := 0
	for _, e := range edits {
		b.WriteString(text[done:e.start])
		b.WriteString(e.with)
		done = e.end
	}
	b.WriteString(text[done:])
	return b.String()
}
