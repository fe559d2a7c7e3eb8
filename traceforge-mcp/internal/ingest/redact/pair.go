package redact

import "strings"

// role is the part that a member plays where a name and its value are two
// members, as in {"name": "API_KEY", "value": "…"}.
type role int

const (
	unpaired role = iota
	pairName
	pairValue
)

// roleOf goes by how a member's name ends, so that it also knows ParameterKey
// and the flattened env.0.value. The stem is what comes before that ending.
func roleOf(member string) (_ role, stem string) {
	for i := range roles {
		word := roles[i].ending
		start := len(member) - len(word)
		if start >= 0 && member[start]|0x20 == word[0] &&
			strings.EqualFold(member[start:], word) && startsName(member, start) {
			return roles[i].role, member[:start]
		}
	}
	return unpaired, ""
}

var roles = [...]struct {
	ending string
	role   role
}{
	{"name", pairName}, {"key", pairName}, {"field", pairName},
	{"label", pairName}, {"header", pairName}, {"value", pairValue},
}

// pair holds the halves of a pair that have been seen, in either order. They
// belong together if their members' names have the same stem.
type pair struct {
	named, valued       bool
	nameStem, valueStem string
	sensitivity         sensitivity
	item                item
}

// name takes a name, unless it would displace a sensitive one of another stem, as
// display_name might.
func (p *pair) name(s sensitivity, stem string) {
	if s != harmless || p.sensitivity == harmless || stem == p.nameStem {
		p.named, p.sensitivity, p.nameStem = true, s, stem
	}
}

func (p *pair) value(it item, stem string) {
	p.valued, p.item, p.valueStem = true, it, stem
}

// expects returns the sensitivity of a member that is the value of the name just seen.
func (p *pair) expects(member string) sensitivity {
	if p.sensitivity == harmless || p.sensitivity == listed || member != "value" || p.nameStem != "" {
		return harmless
	}
	return min(p.sensitivity, abbreviated)
}

// settle returns the value and its sensitivity once both halves are known,
// and then starts afresh. Until then it returns harmless.
func (p *pair) settle() (it item, s sensitivity) {
	if p.named && p.valued && p.nameStem == p.valueStem {
		it, s = p.item, p.sensitivity
		*p = pair{}
	}
	return it, s
}
