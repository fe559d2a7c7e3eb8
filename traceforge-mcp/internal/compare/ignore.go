package compare

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
)

// Ignore says what to leave out when two runs, requests or answers are compared.
// The zero Ignore leaves out nothing.
type Ignore struct {
	// Keys name members of JSON, as "id", "user.id" or "messages[0].content" do.
	Keys []string
	// patterns match parts of any text.
	patterns []*regexp.Regexp
}

// ErrBadIgnore marks a value that [ParseIgnore] cannot read.
var ErrBadIgnore = errors.New("neither a key nor a regular expression")

const keyPattern = `(\[\d*\]\.)?[\pL\pN_-]+(\[\d*\])*(\.[\pL\pN_-]+(\[\d*\])*)*`

var keyList = lazy.Regexp(`^\s*` + keyPattern + `\s*(,\s*` + keyPattern + `\s*)*$`)

// ParseIgnore reads the values of --ignore. One that has the form of a key, or of
// keys with commas between, is that. Any other is a regular expression, and also
// names a member of just that spelling, such as "@timestamp".
func ParseIgnore(values []string) (Ignore, error) {
	var ig Ignore
	for _, value := range values {
		if strings.TrimSpace(value) == "" {
			continue
		}
		if keyList().MatchString(value) {
			for key := range strings.SplitSeq(value, ",") {
				ig.Keys = append(ig.Keys, strings.TrimSpace(key))
			}
			continue
		}
		pattern, err := regexp.Compile(value)
		if err != nil {
			return Ignore{}, hint.With(fmt.Errorf("--ignore %q is %w: %w", value, ErrBadIgnore, err),
				`a key looks like user.id, and a pattern like '\d\d:\d\d'`)
		}
		ig.patterns = append(ig.patterns, pattern)
	}
	return ig, nil
}

// And returns what leaves out all that ig or other does.
func (ig Ignore) And(other Ignore) Ignore {
	return Ignore{slices.Concat(ig.Keys, other.Keys), slices.Concat(ig.patterns, other.patterns)}
}

// From returns s without what is ignored. In JSON, the patterns apply to each string,
// and the keys also reach into a string that holds JSON.
func (ig Ignore) From(s string) string {
	if len(ig.Keys)+len(ig.patterns) == 0 {
		return s
	}
	return ig.rewriter().form(s)
}

// Form returns the JSON by which a request is matched. It lacks what is ignored, the
// top-level members named in skip, and members that are null. JSON within a string is
// opened, since programs write it anew.
func (ig Ignore) Form(request string, skip ...string) string {
	f := ig.rewriter()
	f.request, f.skip = true, skip
	return f.form(request)
}

func (ig Ignore) rewriter() *rewriter {
	f := &rewriter{patterns: ig.patterns}
	for _, key := range ig.Keys {
		key = strings.TrimPrefix(strings.ReplaceAll(key, "[]", ""), ".")
		if !strings.HasPrefix(key, "[") {
			key = "." + key
		}
		f.keys = append(f.keys, key)
	}
	for _, pattern := range ig.patterns {
		f.keys = append(f.keys, "."+pattern.String())
	}
	return f
}

// rewriter writes JSON again, less some of it.
type rewriter struct {
	keys, skip []string
	patterns   []*regexp.Regexp
	request    bool
}

// path is where a value lies, with its indexes and without.
type path struct{ indexed, plain []byte }

func (f *rewriter) leavesOut(at path) bool {
	named := slices.ContainsFunc(f.keys, func(key string) bool {
		return bytes.HasSuffix(at.indexed, []byte(key)) || bytes.HasSuffix(at.plain, []byte(key))
	})
	return named || slices.Contains(f.skip, string(at.indexed[1:]))
}

func (f *rewriter) form(s string) string {
	if form, ok := f.appendJSON(nil, s, path{}); ok {
		return string(form)
	}
	return f.blank(s)
}

func (f *rewriter) blank(s string) string {
	for _, pattern := range f.patterns {
		s = pattern.ReplaceAllLiteralString(s, "")
	}
	return s
}

// appendJSON reports false unless s is a JSON object or array.
func (f *rewriter) appendJSON(form []byte, s string, at path) ([]byte, bool) {
	if start := strings.TrimSpace(s); !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[") {
		return form, false
	}
	dec := jsontext.NewDecoder(bytes.NewBufferString(s), jsontext.AllowInvalidUTF8(true))
	longer, err := f.appendValue(form, dec, at)
	if _, end := dec.ReadToken(); err != nil || !errors.Is(end, io.EOF) {
		return form, false
	}
	return longer, true
}

func (f *rewriter) appendValue(form []byte, dec *jsontext.Decoder, at path) ([]byte, error) {
	token, err := dec.ReadToken()
	kind := token.Kind()
	switch {
	case err != nil:
		return nil, err
	case kind == '{' || kind == '[':
		return f.appendChildren(append(form, byte(kind)), dec, at, kind == '{')
	case kind != '"':
		return append(form, token.String()...), nil
	}
	s := f.blank(token.String()) // first, since a pattern may be written to match JSON's own text
	inner, holdsJSON := f.appendJSON(nil, s, at)
	if holdsJSON && f.request {
		return append(form, inner...), nil
	}
	if holdsJSON {
		s = string(inner)
	}
	form, _ = jsontext.AppendQuote(form, s) // half a character is replaced
	return form, nil
}

func (f *rewriter) appendChildren(form []byte, dec *jsontext.Decoder, at path, named bool) (_ []byte, err error) {
	first := len(form)
	for i := 0; dec.PeekKind() != '}' && dec.PeekKind() != ']'; i++ {
		start, inner := len(form), path{fmt.Appendf(at.indexed, "[%d]", i), at.plain}
		if start > first {
			form = append(form, ',')
		}
		if named {
			token, err := dec.ReadToken()
			if err != nil {
				return nil, err
			}
			name := token.String()
			inner = path{append(at.indexed, "."+name...), append(at.plain, "."+name...)}
			form, _ = jsontext.AppendQuote(form, name)
			form = append(form, ':')
		}
		dropped := f.leavesOut(inner) || f.request && named && dec.PeekKind() == 'n'
		form, err = f.appendValue(form, dec, inner)
		if err != nil {
			return nil, err
		}
		if dropped {
			form = form[:start]
		}
	}
	end, err := dec.ReadToken()
	return append(form, byte(end.Kind())), err
}
