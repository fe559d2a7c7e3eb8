package casefile

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Rewrite returns the file of c, as a new version of the file old. It keeps all of that
// file's comments, the order of its sections, and the very lines of those that have not changed.
func Rewrite(old []byte, c *Case) ([]byte, error) {
	document, source, err := parse(old)
	if err != nil {
		return nil, err
	}
	root, err := treeOf(c)
	if err != nil {
		return nil, err
	}
	before := document.Content[0]
	sections := entriesOf(before)
	keepOrder(root, sections)
	nameRepeats(root)

	f := readOldFile(document, string(source))
	for i, section := range sections {
		now := root.child(section.name)
		end := len(f.lines) + 1
		if i+1 < len(sections) {
			end = sections[i+1].line
		}
		switch {
		case now == nil:
		case before.Style != yaml.FlowStyle && before.Column == 1 && unchanged(section.value, now):
			now.above, now.verbatim = f.takeAbove(section.line), f.takeLines(section.line, end)
		default:
			f.carry(section, now)
		}
	}
	root.above = f.takeAbove(len(f.lines) + 1)

	file := root.file()
	if bytes.Contains(source, []byte("\r\n")) {
		file = bytes.ReplaceAll(file, []byte("\n"), []byte("\r\n"))
	}
	return file, nil
}

// keepOrder sorts root's sections as the old ones are. A new one stays after its neighbour.
func keepOrder(root *node, old []entry) {
	places, place := map[*node]int{}, 0
	for _, section := range root.children {
		if i := slices.IndexFunc(old, func(e entry) bool { return e.name == section.key }); i >= 0 {
			place = i
		}
		places[section] = place
	}
	slices.SortStableFunc(root.children, func(a, b *node) int { return cmp.Compare(places[a], places[b]) })
}

func (n *node) child(key string) *node {
	if i := slices.IndexFunc(n.children, func(c *node) bool { return c.key == key }); i >= 0 {
		return n.children[i]
	}
	return nil
}

// unchanged reports whether old has now's value, and its anchors and aliases.
func unchanged(old *yaml.Node, now *node) bool {
	if old.Kind == yaml.AliasNode || now.alias != "" {
		return old.Kind == yaml.AliasNode && old.Value == now.alias
	}
	if old.Anchor != now.anchor || len(entriesOf(old)) != len(now.children) {
		return false
	}
	if len(now.children) == 0 || (old.Kind == yaml.SequenceNode) != (now.json.Kind() == '[') {
		return sameValue(old, now)
	}
	for i, e := range entriesOf(old) {
		child := now.children[i]
		if old.Kind == yaml.MappingNode {
			child = now.child(e.name)
		}
		if child == nil || !unchanged(e.value, child) {
			return false
		}
	}
	return true
}

func sameValue(old *yaml.Node, now *node) bool {
	value, _ := appendJSON(nil, old, 0)
	return bytes.Equal(value, now.json)
}

// oldFile holds the lines of a file, and hands out each comment once. Lines count from 1.
type oldFile struct {
	lines []string
	// comments holds the text of the comments that have a line to themselves.
	comments map[string]bool
	beside   map[int]string
	// next is the first line whose comments have not been handed out.
	next int
}

func readOldFile(document *yaml.Node, source string) *oldFile {
	f := &oldFile{comments: map[string]bool{}, beside: map[int]string{}, next: 1}
	for line := range strings.Lines(source) {
		f.lines = append(f.lines, strings.TrimRight(line, "\r\n"))
	}
	var visit func(n *yaml.Node)
	visit = func(n *yaml.Node) {
		if n.LineComment != "" {
			f.beside[n.Line] = strings.TrimSpace(f.beside[n.Line] + " " + strings.Join(strings.Fields(n.LineComment), " "))
		}
		for line := range strings.Lines(n.HeadComment + "\n" + n.FootComment) {
			f.comments[strings.TrimSpace(line)] = true
		}
		for _, child := range n.Content {
			visit(child)
		}
	}
	visit(document)
	delete(f.comments, "")
	return f
}

// takeAbove returns the comments before a line that are left, and the blank lines just above it.
func (f *oldFile) takeAbove(line int) (above []string) {
	gap := f.gapAbove(line)
	for ; f.next < line; f.next++ {
		text := strings.TrimSpace(f.lines[f.next-1])
		switch {
		case f.next >= gap || f.comments[text]:
			above = append(above, text)
		case f.beside[f.next] != "":
			above = append(above, f.beside[f.next])
		}
	}
	return above
}

// gapAbove returns where the comments and blank lines just above a line start.
func (f *oldFile) gapAbove(line int) int {
	for line > 1 {
		text := strings.TrimSpace(f.lines[line-2])
		if text != "" && !f.comments[text] {
			break
		}
		line--
	}
	return line
}

// takeLines returns the lines from start to the gap above end.
func (f *oldFile) takeLines(start, end int) []string {
	f.next = max(f.gapAbove(end), start+1)
	return f.lines[start-1 : f.next-1]
}

// carry gives now, and the values in it, the comments that old and its values had.
// Those of a value that is gone pass to the next that is not.
func (f *oldFile) carry(old entry, now *node) {
	if old.line >= f.next {
		now.above, now.beside = f.takeAbove(old.line), f.beside[old.line]
		f.next++
	}
	if now.alias != "" {
		return
	}
	entries, left := entriesOf(old.value), now.children
	for i, e := range entries {
		if old.value.Kind == yaml.MappingNode {
			if child := now.child(e.name); child != nil {
				f.carry(e, child)
			}
			continue
		}
		if j := successor(entries[i:], left); j >= 0 {
			f.carry(e, left[j])
			left = left[j+1:]
		}
	}
}

// successor returns which of some items took the place of the first of the old ones: the
// next that equals it, or else the first, unless that equals a later one. It is -1 for none.
func successor(old []entry, items []*node) int {
	const reach = 20
	items = items[:min(len(items), reach)]
	if i := slices.IndexFunc(items, func(n *node) bool { return sameValue(old[0].value, n) }); i >= 0 || len(items) == 0 {
		return i
	}
	if slices.ContainsFunc(old[:min(len(old), reach)], func(e entry) bool { return sameValue(e.value, items[0]) }) {
		return -1
	}
	return 0
}
