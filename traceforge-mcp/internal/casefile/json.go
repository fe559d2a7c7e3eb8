package casefile

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
)

// marshal is for values that cannot fail. Any [JSON] in them must be valid.
func marshal(v any) JSON {
	encoded, _ := json.Marshal(v, rawjson.Lenient, json.Deterministic(true))
	return encoded
}

type member struct {
	name  string
	value JSON
}

// memberList is an object that is being built or changed.
type memberList []member

func membersOf(v JSON) (list memberList) {
	for _, m := range rawjson.Members(v) {
		list = append(list, member{m.Name, m.Value})
	}
	return list
}

func (l memberList) get(name string) JSON {
	for _, m := range l {
		if m.name == name {
			return m.value
		}
	}
	return nil
}

func (l memberList) without(names ...string) memberList {
	return slices.DeleteFunc(slices.Clone(l), func(m member) bool { return slices.Contains(names, m.name) })
}

func object(members ...member) JSON {
	text := []byte{'{'}
	for i, m := range members {
		if i > 0 {
			text = append(text, ',')
		}
		text, _ = jsontext.AppendQuote(text, m.name)
		text = append(append(text, ':'), m.value...)
	}
	return append(text, '}')
}

func itemsOf(v JSON) (items []JSON) {
	if v.Kind() == '[' {
		_ = json.Unmarshal(v, &items, rawjson.Lenient) // v is valid
	}
	return items
}

// patched returns v with a patch applied. That is a JSON merge patch, in which null
// removes a member, but a list also patches one of the same length item by item.
func patched(v, patch JSON) JSON {
	if items, patches := itemsOf(v), itemsOf(patch); len(items) > 0 && len(items) == len(patches) {
		for i := range items {
			items[i] = patched(items[i], patches[i])
		}
		return marshal(items)
	}
	if v.Kind() != '{' || patch.Kind() != '{' {
		return patch
	}
	members := membersOf(v)
	for _, change := range membersOf(patch) {
		i := slices.IndexFunc(members, func(m member) bool { return m.name == change.name })
		switch {
		case change.value.Kind() == 'n':
			members = members.without(change.name)
		case i < 0:
			members = append(members, change)
		default:
			members[i].value = patched(members[i].value, change.value)
		}
	}
	return object(members...)
}

// patchFor returns the patch that turns a into b, or nil if none is needed. It adds no
// null member, and leaves the spacing of JSON in a string, since neither is compared.
func patchFor(a, b JSON) JSON {
	if items, wanted := itemsOf(a), itemsOf(b); len(items) > 0 && len(items) == len(wanted) {
		changed := false
		for i := range items {
			patch := patchFor(items[i], wanted[i])
			switch {
			case patch != nil:
				items[i], changed = patch, true
			case items[i].Kind() == '{' || items[i].Kind() == '[':
				items[i] = noChange(items[i])
			}
		}
		if !changed {
			return nil
		}
		return marshal(items)
	}
	if a.Kind() != '{' || b.Kind() != '{' {
		if bytes.Equal(canonical(a), canonical(b)) {
			return nil
		}
		return b
	}
	var changes memberList
	had, wanted := membersOf(a), membersOf(b)
	for _, m := range had {
		if wanted.get(m.name) == nil {
			changes = append(changes, member{m.name, JSON("null")})
		} else if patch := patchFor(m.value, wanted.get(m.name)); patch != nil {
			changes = append(changes, member{m.name, patch})
		}
	}
	for _, m := range wanted {
		if had.get(m.name) == nil && m.value.Kind() != 'n' {
			changes = append(changes, m)
		}
	}
	if changes == nil {
		return nil
	}
	return object(changes...)
}

// noChange returns the patch that leaves v as it is.
func noChange(v JSON) JSON {
	if v.Kind() == '{' {
		return JSON("{}")
	}
	items := itemsOf(v)
	if len(items) == 0 {
		return v
	}
	for i := range items {
		items[i] = noChange(items[i])
	}
	return marshal(items)
}

// canonical returns a value in one spelling of all that compare the same: its members
// are sorted and none is null, and an object in a string has no spaces.
func canonical(v JSON) JSON {
	switch v.Kind() {
	case '{':
		members := slices.DeleteFunc(membersOf(v), func(m member) bool { return m.value.Kind() == 'n' })
		slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
		for i := range members {
			members[i].value = canonical(members[i].value)
		}
		return object(members...)
	case '[':
		items := itemsOf(v)
		for i := range items {
			items[i] = canonical(items[i])
		}
		return marshal(items)
	case '"':
		inner := JSON(rawjson.String(v))
		if inner.Kind() == '{' && inner.IsValid() {
			inner = marshal(inner)
		}
		return marshal(string(inner))
	}
	return v
}
