// Package words looks for a query's words in recorded content.
//
// A word matches as a substring once both sides have been through [Fold].
// Nothing is split into tokens, so ids such as LN-4471 and languages without
// spaces need no rules.
package words

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// MaxQuery is the most bytes in a query.
const MaxQuery = 1000

// Query is a set of folded words.
type Query [][]byte

// Parse splits text at white space, and takes off the punctuation round each word.
func Parse(text string) (Query, error) {
	if len(text) > MaxQuery {
		return nil, fmt.Errorf("the query is %d bytes long; the limit is %d", len(text), MaxQuery)
	}
	q := Query(bytes.Fields(Fold(nil, []byte(text))))
	for i, word := range q {
		// In JSON a last backslash is followed by a quote, and is folded away.
		bare := bytes.TrimRight(bytes.TrimLeft(word, enclosing+"#¿¡"), enclosing+`.\`)
		if len(bare) > 0 {
			q[i] = bare
		}
	}
	return q, nil
}

// enclosing is what comes along with a word that is copied from a sentence. A dot before
// it is part of the word, as in .env.
const enclosing = "\"'`()[]{}<>*,;:!?“”‘’„«»「」『』（）【】。、，：；！？…"

// Has reports whether word is one of q's.
func (q Query) Has(word []byte) bool {
	return slices.ContainsFunc(q, func(own []byte) bool { return bytes.Equal(own, word) })
}

// NotIn returns the words of q that the content of a stored payload does not
// hold. Every word that it finds is also a substring of the folded payload.
func (q Query) NotIn(payload []byte) Query {
	// Most payloads are ruled out without being decoded. The others must be,
	// since a word may have matched the name of a field or the salt.
	if len(q.without(payload)) == len(q) {
		return q
	}
	content, err := event.OpenContent(payload)
	if err != nil {
		return q
	}
	for _, field := range content.Fields() {
		q = q.NotInText(*field)
	}
	return q
}

// NotInText returns the words of q that none of texts holds.
func (q Query) NotInText(texts ...string) Query {
	for _, text := range texts {
		if len(q) > 0 && text != "" {
			q = q.without([]byte(text))
		}
	}
	return q
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// without returns the words of q that text does not hold, and leaves q as it is.
func (q Query) without(text []byte) Query {
	folded := buffers.Get().(*[]byte)
	defer buffers.Put(folded)
	*folded = Fold((*folded)[:0], text)
	held := func(word []byte) bool { return bytes.Contains(*folded, word) }
	if !slices.ContainsFunc(q, held) {
		return q
	}
	return slices.DeleteFunc(slices.Clone(q), held)
}
