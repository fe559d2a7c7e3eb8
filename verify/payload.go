package verify

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"

	"agent-evidence.example/mcp.git/verify/internal/canon"
	"agent-evidence.example/mcp.git/verify/internal/stream"
)

// A payload is all that can be learned from one member of blobs alone.
type payload struct {
	name   string
	ref    digest // name, if isHash
	isHash bool
	damage *damage
}

// A damage says why a payload does not match its name.
type damage struct {
	flaw       *canon.FormError
	hasInteger bool
}

// readPayload hashes a payload. Many calls run at once.
func readPayload(item stream.Item) payload {
	p := payload{name: item.Name}
	p.ref, p.isHash = parseDigest(item.Name)
	if item.Flaw != nil {
		p.damage = &damage{flaw: item.Flaw}
	} else if sha256.Sum256(item.Canonical) != p.ref {
		p.damage = &damage{hasInteger: canon.Value(item.Canonical).HasInteger()}
	}
	return p
}

// payloadUses matches payloads with the events that refer to them, whichever come
// first. Its entries are pointers so that it grows by small steps.
type payloadUses map[digest]*payloadUse

type payloadUse struct {
	event   eventName // the first to refer to the payload, if its position is set
	present bool
	damage  *damage
}

func (l payloadUses) of(ref digest) *payloadUse {
	e := l[ref]
	if e == nil {
		e = new(payloadUse)
		l[ref] = e
	}
	return e
}

func (l payloadUses) refer(ref digest, event eventName) {
	if e := l.of(ref); e.event.position == 0 {
		e.event = event
	}
}

func (d *document) addPayload(p payload) {
	if !p.isHash {
		d.report.fault("payload %s: its name is not 64 lower-case hex digits", quote(p.name))
		return
	}
	e := d.payloads.of(p.ref)
	if e.present {
		d.report.fault("payload %s: its name appears twice in blobs", p.ref.short())
	}
	e.present, e.damage = true, cmp.Or(e.damage, p.damage)
}

// check reports the payloads that are missing, damaged or uncalled for, in the
// order of their events.
func (l payloadUses) check(r *report) {
	var faulty []digest
	for ref, e := range l {
		if !e.present || e.damage != nil || e.event.position == 0 {
			faulty = append(faulty, ref)
		}
	}
	slices.SortFunc(faulty, func(a, b digest) int {
		return cmp.Or(cmp.Compare(l[a].event.position, l[b].event.position), bytes.Compare(a[:], b[:]))
	})
	for _, ref := range faulty {
		e, subject := l[ref], "payload "+ref.short()
		if e.event.position == 0 {
			r.fault("%s: no event refers to it, so the signature does not cover it", subject)
		} else {
			subject += " of " + e.event.String()
		}
		switch {
		case !e.present:
			r.fault("%s is missing from blobs", subject)
		case e.damage == nil:
		case e.damage.flaw != nil:
			r.flaw(subject, "/blobs/"+ref.String(), e.damage.flaw)
		default:
			r.fault("%s: its content does not match its hash, so it was changed after it was recorded", subject)
			if e.damage.hasInteger {
				r.note(noteWholeNumber)
			}
		}
	}
}
