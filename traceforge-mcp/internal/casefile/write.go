package casefile

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
)

// The YAML is written here, since the library's writer puts a prompt on one line if it
// has an emoji or a space before a line break, and then a diff shows nothing.

// Write returns a case's file.
func Write(c *Case) ([]byte, error) {
	root, err := treeOf(c)
	if err != nil {
		return nil, err
	}
	nameRepeats(root)
	return root.file(), nil
}

// node is a value that is to be written.
type node struct {
	// key is the value's name, if it is a member.
	key      string
	json     JSON
	children []*node
	// anchor is the value's name if it is used again, and alias the name of the value that it repeats.
	anchor, alias string

	// above holds comments and blank lines, beside a comment on the same line, and
	// verbatim lines that take the place of all else. The root's above ends the file.
	above    []string
	beside   string
	verbatim []string
}

func treeOf(c *Case) (*node, error) {
	whole, err := json.Marshal(layOut(c), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	if len(whole) > MaxSize {
		return nil, fmt.Errorf("the case would be over the limit of %d MiB", MaxSize>>20)
	}
	return readNode(jsontext.NewDecoder(bytes.NewBuffer(whole)), whole, 0)
}

func readNode(dec *jsontext.Decoder, whole []byte, depth int) (*node, error) {
	kind := dec.PeekKind()
	if kind != '{' && kind != '[' {
		value, err := dec.ReadValue()
		end := int(dec.InputOffset())
		return &node{json: whole[end-len(value) : end]}, err
	}
	if depth >= maxDepth/2 {
		return nil, fmt.Errorf("a value is over %d levels deep, which is the limit", maxDepth/2)
	}
	_, _ = dec.ReadToken() // which has been peeked at
	n, start := new(node), dec.InputOffset()-1
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		var key string
		if kind == '{' {
			name, _ := dec.ReadValue() // an error comes again with the value
			key = rawjson.String(name)
		}
		child, err := readNode(dec, whole, depth+1)
		if err != nil {
			return nil, err
		}
		child.key, n.children = key, append(n.children, child)
	}
	_, err := dec.ReadToken()
	n.json = whole[start:dec.InputOffset()]
	return n, err
}

// The shortest values that are written once and then referred to, in bytes of JSON.
const (
	shortestMessage = 18
	shortestValue   = 200
)

// nameRepeats turns a value that repeats a message's text, or any long value, into an alias.
func nameRepeats(root *node) {
	first := map[string]*node{}
	labels := map[*node]string{}
	taken := map[string]int{}
	var visit func(n *node, label string, inMessages bool)
	visit = func(n *node, label string, inMessages bool) {
		label = cmp.Or(n.key, label)
		if earlier := first[string(n.json)]; earlier != nil {
			if earlier.anchor == "" {
				name := anchorName(labels[earlier], earlier.json)
				taken[name]++
				earlier.anchor = strings.TrimSuffix(fmt.Sprintf("%s_%d", name, taken[name]), "_1")
			}
			n.alias = earlier.anchor
			return
		}
		isID := strings.HasSuffix(strings.ToLower(label), "id")
		isName := slices.Contains([]string{"name", "type", "tool"}, label) && !bytes.ContainsAny(n.json, " {")
		isProse := inMessages && n.json.Kind() == '"' && !isID && !isName
		if len(n.json) >= shortestValue || isProse && len(n.json) >= shortestMessage {
			first[string(n.json)], labels[n] = n, label
		}
		for _, child := range n.children {
			visit(child, label, inMessages)
		}
	}
	for _, section := range root.children {
		if !slices.Contains(namesOf(reflect.TypeFor[Header]()), section.key) {
			visit(section, "", section.key == "messages")
		}
	}
}

// anchorName returns a value's key, and the first words of a text.
func anchorName(label string, value JSON) string {
	words := strings.FieldsFunc(strings.ToLower(label+" "+rawjson.String(value)), func(r rune) bool {
		return r < 'a' || r > 'z'
	})
	name := strings.Join(words[:min(len(words), 3)], "-")
	return cmp.Or(name[:min(len(name), 30)], "value")
}

// How wide a list or mapping may be on one line. A call's details are seldom read.
const (
	usualWidth   = 120
	detailsWidth = 1000
)

type writer struct {
	bytes.Buffer
	width int
}

func (n *node) file() []byte {
	var w writer
	for _, section := range n.children {
		w.width = usualWidth
		if section.key == "calls" {
			w.width = detailsWidth
		}
		w.comments(section.above, 0)
		if section.verbatim != nil {
			w.WriteString(strings.Join(section.verbatim, "\n") + "\n")
			continue
		}
		w.key(section.key, 0)
		w.value(section, 0, false)
	}
	w.comments(n.above, 0)
	return w.Bytes()
}

func (w *writer) indent(level int) { w.WriteString(strings.Repeat("  ", level)) }

func (w *writer) comments(lines []string, level int) {
	for _, line := range lines {
		if line != "" {
			w.indent(level)
		}
		w.WriteString(line + "\n")
	}
}

func (w *writer) key(key string, level int) {
	quoted := oneLine(key, false)
	if len(quoted) > 1000 { // YAML's limit for a key that is not announced
		quoted = "? " + quoted + "\n" + strings.Repeat("  ", level)
	}
	w.WriteString(quoted + ":")
}

// value writes what follows a key, or a dash if isItem, at a level of indentation.
func (w *writer) value(n *node, level int, isItem bool) {
	if n.anchor != "" {
		w.WriteString(" &" + n.anchor)
	}
	endLine := func() { w.WriteString(strings.TrimRight("  "+n.beside, " ") + "\n") }
	switch text := rawjson.String(n.json); {
	case n.alias == "" && strings.Contains(text, "\n"):
		w.lines(text, level+1, endLine)
	case n.alias != "" || len(n.children) == 0:
		w.WriteString(" " + n.flow(false))
		endLine()
	case w.fits(n, level):
		w.WriteString(" " + n.flow(true))
		endLine()
	default:
		first := n.children[0]
		sharesLine := isItem && n.anchor == "" && len(first.above) == 0 && (n.beside == "" || first.beside == "")
		if sharesLine {
			first.beside = cmp.Or(first.beside, n.beside)
			w.WriteString(" ")
		} else {
			endLine()
		}
		w.block(n, level+1, sharesLine)
	}
}

func (w *writer) block(n *node, level int, started bool) {
	for i, child := range n.children {
		if i > 0 || !started {
			w.comments(child.above, level)
			w.indent(level)
		}
		if n.json.Kind() == '[' {
			w.WriteString("-")
		} else {
			w.key(child.key, level)
		}
		w.value(child, level, n.json.Kind() == '[')
	}
}

// fits reports whether a list or mapping goes on one line. Sections that are lists of
// mappings do not, nor do messages, so that a change to one is a line of its own.
func (w *writer) fits(n *node, level int) bool {
	givesRole := func(c *node) bool { return slices.Contains(roles, c.key) || c.key == "role" }
	isReserved := len(n.children) == 1 && slices.Contains(reserved, n.children[0].key)
	isMessage := level == 1 && (slices.ContainsFunc(n.children, givesRole) || isReserved)
	isList := level == 0 && n.children[0].json.Kind() == '{'
	if isMessage || isList {
		return false
	}
	return n.width(w.width) <= w.width-2*level && !slices.ContainsFunc(n.children, (*node).needsLines)
}

// width returns about how wide n is on one line, or any figure over limit if it is wider.
func (n *node) width(limit int) int {
	if n.alias != "" || len(n.children) == 0 {
		return cmp.Or(len(n.alias), len(n.json))
	}
	total := len(n.anchor)
	for _, child := range n.children {
		if total > limit {
			break
		}
		total += len(child.key) + child.width(limit-total) + 3
	}
	return total
}

func (n *node) needsLines() bool {
	if len(n.above) > 0 || n.beside != "" {
		return true
	}
	return n.alias == "" &&
		(strings.Contains(rawjson.String(n.json), "\n") || slices.ContainsFunc(n.children, (*node).needsLines))
}

// flow returns a value on one line, less its own anchor.
func (n *node) flow(inBrackets bool) string {
	switch {
	case n.alias != "":
		return "*" + n.alias
	case n.json.Kind() == '"':
		return oneLine(rawjson.String(n.json), inBrackets)
	case len(n.children) == 0:
		return string(n.json)
	}
	parts := make([]string, len(n.children))
	for i, child := range n.children {
		if n.json.Kind() == '{' {
			parts[i] = oneLine(child.key, true) + ": "
		}
		if child.anchor != "" {
			parts[i] += "&" + child.anchor + " "
		}
		parts[i] += child.flow(true)
	}
	return string(n.json[:1]) + strings.Join(parts, ", ") + string(n.json[len(n.json)-1:])
}

// lines writes a text with a line of the file for each of its own. It is quoted if it has
// space that an editor would trim or a reader would miss.
func (w *writer) lines(text string, level int, endLine func()) {
	body, endsLine := strings.CutSuffix(text, "\n")
	lines := strings.Split(body, "\n")
	awkward := func(line string) bool {
		return strings.ContainsFunc(line, needsEscape) || strings.TrimRightFunc(line, unicode.IsSpace) != line
	}
	if body == "" || strings.TrimSpace(body) != body || slices.ContainsFunc(lines, awkward) {
		var quoted []string
		for line := range strings.Lines(text) {
			line = escape(line)
			if line[0] == ' ' && quoted != nil {
				line = `\` + line
			}
			quoted = append(quoted, line)
		}
		w.WriteString(` "` + strings.Join(quoted, "\\\n"+strings.Repeat("  ", level)) + `"`)
		endLine()
		return
	}
	w.WriteString(" |")
	if !endsLine {
		w.WriteString("-")
	}
	endLine()
	w.comments(lines, level)
}

// plain matches text that no YAML reader takes for anything else, unless it is among keywords.
var plain = lazy.Regexp(`^(\pL|[/_]|\./|--?\pL)`)

var keywords = []string{"null", "true", "false", "yes", "no", "on", "off", "y", "n"}

func oneLine(text string, inBrackets bool) string {
	switch {
	case strings.ContainsFunc(text, needsEscape):
		return `"` + escape(text) + `"`
	case !plain().MatchString(text), len(text) <= 5 && slices.Contains(keywords, strings.ToLower(text)),
		strings.Contains(text+" ", ": "), strings.Contains(text, " #"), strings.TrimSpace(text) != text,
		inBrackets && strings.ContainsAny(text, ",[]{}:?"):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return text
}

// needsEscape reports whether YAML forbids r, or r could hide something from a reviewer.
func needsEscape(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 &&
		(unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == 0xfeff || r == 0xfffe || r == 0xffff)
}

func escape(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch i := strings.IndexRune("\"\\\n\r\t", r); {
		case i >= 0:
			b.WriteString(`\` + `"\nrt`[i:i+1])
		case needsEscape(r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}
