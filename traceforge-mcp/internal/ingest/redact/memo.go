package redact

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync"
)

// memo remembers what was found in long texts, and in the objects with which a list
// starts. Every model call repeats the messages of the one before it, which would
// otherwise be searched again and again.
//
// It holds hashes and offsets, and no text. It is safe for concurrent use.
type memo struct {
	mu    sync.Mutex
	known map[memoKey]finding
}

const (
	minRemembered = 256     // bytes of a text
	headSize      = 128     // bytes by which an object is looked up, before its end is known
	maxFindings   = 1 << 15 // after which all are forgotten
	maxEdits      = 8       // in a finding
)

type memoKey struct {
	head    uint64 // the hash of a whole text, or of an object's head
	offset  int    // of an object in its list, and 0 for a whole text
	nesting int
}

type finding struct {
	length int
	hash   uint64
	edits  []edit
}

var memoSeed = maphash.MakeSeed()

func hash(text string) uint64 { return maphash.String(memoSeed, text) }

// objectKey returns the key of the object that rest starts with.
func objectKey(rest string, offset, nesting int) memoKey {
	return memoKey{hash(rest[:min(len(rest), headSize)]), offset, nesting}
}

func (m *memo) get(key memoKey) (finding, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f, ok := m.known[key]
	return f, ok
}

func (m *memo) put(key memoKey, f finding) {
	if len(f.edits) > maxEdits {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.known == nil || len(m.known) == maxFindings {
		m.known = map[memoKey]finding{}
	}
	m.known[key] = f
}

// recall returns what search finds in text, and calls it only if text is new.
func (m *memo) recall(text string, nesting int, search func(string, int) []edit) []edit {
	if len(text) < minRemembered {
		return search(text, nesting)
	}
	key := memoKey{head: hash(text), nesting: nesting}
	f, known := m.get(key)
	if !known {
		f.edits = search(text, nesting)
		m.put(key, f)
	}
	return slices.Clone(f.edits)
}

// knownStart returns how far text is a list of objects that have been searched
// before, and the edits in those. That is 0 if it starts with none.
func (m *memo) knownStart(text string, nesting int) (end int, edits []edit) {
	for separator := "["; len(text) >= minRemembered; separator = "," {
		rest, found := strings.CutPrefix(strings.TrimLeft(text[end:], jsonSpace), separator)
		rest = strings.TrimLeft(rest, jsonSpace)
		if !found {
			break
		}
		offset := len(text) - len(rest)
		f, known := m.get(objectKey(rest, offset, nesting))
		if !known || f.length > len(rest) || hash(rest[:f.length]) != f.hash {
			break
		}
		end, edits = offset+f.length, append(edits, f.edits...)
	}
	return end, edits
}

const jsonSpace = " \t\r\n"

// shifted returns edits for a text that has so many more bytes before them.
func shifted(edits []edit, by int) (moved []edit) {
	for _, e := range edits {
		moved = append(moved, edit{e.start + by, e.end + by, e.with})
	}
	return moved
}
