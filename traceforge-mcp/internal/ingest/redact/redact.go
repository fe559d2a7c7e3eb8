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

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/settings"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// Filter returns the filter that redacts drafts for the store in dir: all of
// their content, and the names of agent, tool, model, provider and tier. JSON
// text stays valid, and every byte outside a secret stays as it was.
func Filter(dir string) ledger.Filter {
	load := settings.Watch(filepath.Join(dir, "secrets.json"), userFile.redactor)
	builtIn := new(memo)
	return func(d *event.Draft) error {
		r, err := load()
		if err != nil || r.off {
			return err
		}
		r.memo = cmp.Or(r.memo, builtIn)
		before := d.Redactions
		for _, field := range append(d.Content.Fields(), &d.Agent, &d.Tool, &d.Model, &d.Provider, &d.Tier) {
			if edits := r.find(*field, 0); len(edits) > 0 {
				*field = apply(*field, edits)
				d.Redactions += int64(len(edits))
			}
		}
		if d.Redactions == before {
			return nil
		}
		return d.Normalize() // a marker may be longer than its secret
	}
}

// userFile is secrets.json.
type userFile struct {
	Enabled  *bool    `json:"enabled"`
	Patterns []string `json:"patterns"`
	Fields   []string `json:"fields"`
}

// redactor holds what the user has added to the built-in rules.
type redactor struct {
	off      bool
	patterns []*regexp.Regexp
	fields   []string // in lower case, without separators
	memo     *memo    // of these rules alone
}

func (f userFile) redactor() (redactor, error) {
	r := redactor{off: f.Enabled != nil && !*f.Enabled, memo: new(memo)}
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
