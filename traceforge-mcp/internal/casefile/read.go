package casefile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/bom"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
)

// Vocabulary gives the words of a case whose meaning lies outside the format.
type Vocabulary struct {
	APIs []string
	// CheckIgnore, if set, checks an item of the ignore list.
	CheckIgnore func(string) error
}

// Read reads a case. An error names the line of the mistake.
func Read(data []byte, v Vocabulary) (*Case, error) {
	document, _, err := parse(data)
	if err != nil {
		return nil, err
	}
	root := document.Content[0]
	c, err := readTree(root, v)
	if m, ok := errors.AsType[mistake](err); ok {
		return nil, fmt.Errorf("line %d: %w", lineOf(root, m.at), m.error)
	}
	return c, err
}

// versionKey is the key of [document.Version].
const versionKey = "traceforge_case"

// Is reports whether a file is meant to be a case, though it may have mistakes.
func Is(data []byte) bool {
	source, _ := inUTF8(data)
	has := func(text string) bool { return bytes.Contains(source, []byte(text)) }
	return has(versionKey) || has("\nmessages:") && has("\nsettings:") && has("endpoint:")
}

func inUTF8(data []byte) ([]byte, error) {
	source, err := bom.Decode(data)
	return source, err
}

func readTree(root *yaml.Node, v Vocabulary) (*Case, error) {
	whole, err := appendJSON(nil, root, 0)
	if err != nil {
		return nil, err
	}
	switch version := rawjson.Members(whole).Get(versionKey); {
	case version == nil:
		return nil, mistake{"", fmt.Errorf("this is no case, which starts with `%s: %d`", versionKey, Version)}
	case rawjson.Text(version) != strconv.Itoa(Version):
		newer := fmt.Errorf("the case has version %s, and this program reads version %d", version, Version)
		return nil, mistake{"/" + versionKey, hint.With(newer, "upgrade traceforge-mcp")}
	}
	var d document
	if err := json.Unmarshal(whole, &d, json.RejectUnknownMembers(true), scalarsAsText); err != nil {
		return nil, explain(err)
	}
	return d.assemble(v)
}

// scalarsAsText takes a number or a truth value where the format wants text, as in
// "command: [sleep, 1]".
var scalarsAsText = json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, s *string) error {
	if kind := dec.PeekKind(); kind != '0' && kind != 't' && kind != 'f' {
		return errors.ErrUnsupported
	}
	value, err := dec.ReadValue()
	*s = string(value)
	return err
}))

// parse returns a file's one YAML document, and its text in UTF-8.
func parse(data []byte) (document *yaml.Node, source []byte, err error) {
	if len(data) > MaxSize {
		return nil, nil, fmt.Errorf("it is over the limit of %d MiB", MaxSize>>20)
	}
	if source, err = inUTF8(data); err != nil {
		return nil, nil, err
	}
	for i, line := range bytes.Split(source, []byte("\n")) {
		if !utf8.Valid(line) {
			return nil, nil, hint.With(fmt.Errorf("line %d: this is not in UTF-8", i+1), "save the file as UTF-8")
		}
	}
	var first, second yaml.Node
	dec := yaml.NewDecoder(bytes.NewReader(source))
	err = dec.Decode(&first)
	if errors.Is(err, io.EOF) {
		return nil, nil, errors.New("it is empty")
	}
	if err == nil {
		err = dec.Decode(&second)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, nil, syntaxError(err, source)
	case err == nil && second.Content[0].Tag != "!!null":
		return nil, nil, fmt.Errorf("line %d: a file holds one case", second.Line)
	}
	return &first, source, nil
}

// syntaxError returns the parser's error with a line. The parser gives none for some
// mistakes, and for others that of the list or mapping which holds them.
func syntaxError(err error, source []byte) error {
	problem := func(err error) string {
		_, after, _ := strings.Cut(strings.Replace(err.Error(), "yaml: line ", "", 1), ": ")
		return after
	}
	// The line is the first with which the text has the same error.
	lines := bytes.SplitAfter(source, []byte("\n"))
	line := sort.Search(len(lines), func(i int) bool {
		early := yaml.Unmarshal(bytes.Join(lines[:i+1], nil), new(yaml.Node))
		return early != nil && early.Error() == err.Error()
	})
	if line == len(lines) {
		return errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	return hint.With(fmt.Errorf("line %d: this is not valid YAML: %s", line+1, problem(err)),
		"indent with spaces, and quote text that has a colon or starts with a bracket")
}

// maxDepth is how deeply values may be nested. It also ends an alias that holds itself.
const maxDepth = 500

// appendJSON appends a node's value. A scalar is text unless it is plain, and is null,
// a truth value, or a number as JSON writes them.
func appendJSON(text []byte, n *yaml.Node, depth int) (_ []byte, err error) {
	if depth > maxDepth || len(text) > MaxSize {
		return nil, fmt.Errorf("line %d: with its aliases the case is over %d MiB, or %d levels deep",
			n.Line, MaxSize>>20, maxDepth)
	}
	switch n.Kind {
	case yaml.AliasNode:
		return appendJSON(text, n.Alias, depth+1)
	case yaml.ScalarNode:
		return appendScalar(text, n), nil
	case yaml.SequenceNode:
		text = append(text, '[')
		for i, item := range n.Content {
			if i > 0 {
				text = append(text, ',')
			}
			if text, err = appendJSON(text, item, depth+1); err != nil {
				return nil, err
			}
		}
		return append(text, ']'), nil
	}
	text = append(text, '{')
	lines := make(map[string]int, len(n.Content)/2)
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		switch {
		case key.Kind != yaml.ScalarNode || key.Tag == "!!merge":
			return nil, fmt.Errorf("line %d: a key must be text; quote a value that starts with a brace", key.Line)
		case lines[key.Value] != 0:
			return nil, fmt.Errorf("line %d: %q is already on line %d", key.Line, key.Value, lines[key.Value])
		case i > 0:
			text = append(text, ',')
		}
		lines[key.Value] = key.Line
		text, _ = jsontext.AppendQuote(text, key.Value)
		if text, err = appendJSON(append(text, ':'), n.Content[i+1], depth+1); err != nil {
			return nil, err
		}
	}
	return append(text, '}'), nil
}

func appendScalar(text []byte, n *yaml.Node) []byte {
	switch {
	case n.Style != 0:
	case n.Tag == "!!null":
		return append(text, "null"...)
	case n.Tag == "!!bool":
		return append(text, strings.ToLower(n.Value)...)
	case JSON(n.Value).Kind() == '0' && JSON(n.Value).IsValid():
		return append(text, n.Value...)
	}
	text, _ = jsontext.AppendQuote(text, n.Value)
	return text
}

// explain turns an error of decoding into a [mistake] in the format's own words.
func explain(err error) error {
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	name := wrong.JSONPointer.LastToken()
	if errors.Is(err, json.ErrUnknownName) {
		known := strings.Join(namesOf(wrong.GoType), ", ")
		return mistake{wrong.JSONPointer, fmt.Errorf("%q is unknown here, where the keys are %s", name, known)}
	}
	if _, err := strconv.Atoi(name); err == nil {
		name = "an item of " + wrong.JSONPointer.Parent().LastToken()
	}
	return mistake{wrong.JSONPointer, fmt.Errorf("%s must be %s", name, describe(wrong.GoType))}
}

func namesOf(t reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func describe(t reflect.Type) string {
	if t == reflect.TypeFor[time.Time]() {
		return "a time, as in 2026-01-31T09:30:00Z"
	}
	return cmp.Or(map[reflect.Kind]string{
		reflect.String: "text", reflect.Int: "a whole number", reflect.Float64: "a number, as in 0.25",
		reflect.Bool: "true or false", reflect.Slice: "a list, as in [a, b]",
	}[t.Kind()], "a mapping of keys to values")
}

// lineOf returns the line of the value at a place, or of the nearest that holds it.
func lineOf(n *yaml.Node, at jsontext.Pointer) int {
	line := n.Line
	for token := range at.Tokens() {
		i := slices.IndexFunc(entriesOf(n), func(e entry) bool { return e.name == token })
		if i < 0 {
			break
		}
		e := entriesOf(n)[i]
		n, line = e.value, e.line
	}
	return line
}

// entry is a member of a mapping, or an item of a list, whose name is its index.
type entry struct {
	name  string
	line  int
	value *yaml.Node
}

func entriesOf(n *yaml.Node) (entries []entry) {
	for i, child := range n.Content {
		switch {
		case n.Kind == yaml.SequenceNode:
			entries = append(entries, entry{strconv.Itoa(i), child.Line, child})
		case i%2 == 0:
			entries = append(entries, entry{child.Value, child.Line, n.Content[i+1]})
		}
	}
	return entries
}
