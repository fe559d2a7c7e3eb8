package provider

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// node is a JSON value that is built up from the pieces of a stream. It keeps
// every member that it is given, known or not, in order and with every digit.
// The zero node is null.
type node struct {
	raw  string           // the value's text, until it is changed
	text *strings.Builder // a string that grows

	// An object's members go by their names, and an array's items by their indexes.
	keys     []string
	children map[string]*node
	isArray  bool
	// latest gives, for an index that several items share, the key of the last that came.
	latest map[string]string
}

// open takes the node apart, as an array or else as an object.
func (n *node) open(asArray bool) *node {
	if n.children != nil && n.isArray == asArray {
		return n
	}
	value := gjson.Parse(n.raw)
	*n = node{children: map[string]*node{}, isArray: asArray}
	if asArray && value.IsArray() || !asArray && value.IsObject() {
		for key, child := range value.ForEach {
			n.child(key.String()).set(child.Raw)
		}
	}
	return n
}

func (n *node) child(key string) *node {
	if n.children[key] == nil {
		n.keys, n.children[key] = append(n.keys, key), new(node)
	}
	return n.children[key]
}

// member returns a member of an object, which it adds if need be.
func (n *node) member(name string) *node { return n.open(false).child(name) }

// item returns an item of an array, which it adds at the end if need be.
func (n *node) item(index int64) *node { return n.open(true).child(strconv.FormatInt(index, 10)) }

// sharedItem is item for a stream that may give one index to several items, which it
// then tells apart by a name. With no name it returns the last item of that index.
func (n *node) sharedItem(index int64, name string) *node {
	if n.open(true).latest == nil {
		n.latest = map[string]string{}
	}
	shared := strconv.FormatInt(index, 10)
	last, known := n.latest[shared]
	unnamed := shared + " "
	if known && (name == "" || last == unnamed) {
		return n.child(last)
	}
	n.latest[shared] = unnamed + name
	return n.child(unnamed + name)
}

// next adds an item to an array.
func (n *node) next() *node {
	n.open(true)
	return n.child("next " + strconv.Itoa(len(n.keys)))
}

// remove takes out a member of an object, or the item of an array that has that key.
func (n *node) remove(key string) {
	if n.children == nil {
		n.open(false)
	}
	delete(n.children, key)
	n.keys = slices.DeleteFunc(n.keys, func(k string) bool { return k == key })
}

// all returns the members of an object or the items of an array that was taken apart.
func (n *node) all() []*node {
	list := make([]*node, len(n.keys))
	for i, key := range n.keys {
		list[i] = n.children[key]
	}
	return list
}

// last returns the last item of an array, which it adds if there is none.
func (n *node) last() *node {
	if keys := n.open(true).keys; len(keys) > 0 {
		return n.children[keys[len(keys)-1]]
	}
	return n.next()
}

// set replaces the value by some JSON text.
func (n *node) set(raw string) { *n = node{raw: raw} }

// with sets a member of an object, and returns the object.
func (n *node) with(name, raw string) *node {
	n.member(name).set(raw)
	return n
}

// update is set, unless value says nothing that n does not hold already.
func (n *node) update(value gjson.Result) {
	blank := value.Type == gjson.Null || value.Raw == `""`
	unset := n.raw == "" && n.text == nil && n.children == nil
	if !blank || unset {
		n.set(value.Raw)
	}
}

// updateMembers updates the members of an object from those of another.
func (n *node) updateMembers(object gjson.Result) {
	for name, value := range members(object) {
		n.member(name).update(value)
	}
}

// grow adds to a string.
func (n *node) grow(more string) {
	if n.text == nil {
		start := gjson.Parse(n.raw).Str
		*n = node{text: new(strings.Builder)}
		n.text.WriteString(start)
	}
	n.text.WriteString(more)
}

// String returns the node as JSON text.
func (n *node) String() string {
	var b strings.Builder
	n.write(&b)
	return b.String()
}

func (n *node) write(b *strings.Builder) {
	switch {
	case n.text != nil:
		b.WriteString(encode(n.text.String()))
	case n.children != nil:
		brackets := "{}"
		if n.isArray {
			brackets = "[]"
		}
		b.WriteByte(brackets[0])
		for i, key := range n.keys {
			if i > 0 {
				b.WriteByte(',')
			}
			if !n.isArray {
				b.WriteString(encode(key) + ":")
			}
			n.children[key].write(b)
		}
		b.WriteByte(brackets[1])
	case n.raw == "":
		b.WriteString("null")
	default:
		b.WriteString(n.raw)
	}
}

// copyOf returns a node that starts as value.
func copyOf(value gjson.Result) *node { return &node{raw: value.Raw} }

// object returns an object from names and JSON texts in turn.
func object(pairs ...string) *node {
	n := new(node).open(false)
	for i := 0; i < len(pairs); i += 2 {
		n.with(pairs[i], pairs[i+1])
	}
	return n
}

// without returns a copy of an object that lacks some members.
func without(value gjson.Result, names ...string) *node {
	n := object()
	for name, member := range members(value) {
		if !slices.Contains(names, name) {
			n.with(name, member.Raw)
		}
	}
	return n
}
