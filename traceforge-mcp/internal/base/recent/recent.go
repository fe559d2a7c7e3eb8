// Package recent holds what was used lately, within a budget of bytes.
package recent

// Map is a cache. When half of its budget is spent, whatever was not put since the last
// time is dropped. The zero value is ready. It is not safe for concurrent use.
type Map[K comparable, V any] struct {
	young, old map[K]sized[V]
	spent      int
}

type sized[V any] struct {
	value V
	size  int
}

// Get returns the value under key, if it is still held.
func (m *Map[K, V]) Get(key K) (V, bool) {
	s, ok := m.young[key]
	if !ok {
		s, ok = m.old[key]
	}
	return s.value, ok
}

// Put holds a value that takes size bytes.
func (m *Map[K, V]) Put(key K, v V, size, budget int) {
	m.Remove(key)
	if m.young == nil || m.spent > budget/2 {
		m.young, m.old, m.spent = map[K]sized[V]{}, m.young, 0
	}
	m.young[key] = sized[V]{v, size}
	m.spent += size
}

// Remove drops the value under key.
func (m *Map[K, V]) Remove(key K) {
	m.spent -= m.young[key].size
	delete(m.young, key)
	delete(m.old, key)
}
