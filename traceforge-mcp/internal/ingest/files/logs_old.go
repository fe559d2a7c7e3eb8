package files

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
)

// Format 2's first release stored a log as spans, in a trace that was named by a hash
// of the whole log. Such a log must not be stored again, least of all after an erasure.

// storedAsSpans returns the trace that so holds c, or else the longest beginning of c.
// It reports which.
func (l *logs) storedAsSpans(c *conversation) (trace *logTrace, whole bool, err error) {
	if l.wasEmpty {
		return nil, false, nil
	}
	ids := oldIDs(c)
	for i, e := range slices.Backward(c.entries) {
		if ids[e.listed] == "" || i+1 < len(c.entries) && c.entries[i+1].listed == e.listed {
			continue
		}
		trace, err = l.look(ids[e.listed])
		if err != nil {
			return nil, false, err
		} else if trace == nil {
			continue
		}
		if same, err := l.sameNumbers(trace, c, i+1); err != nil || !same {
			return nil, false, err
		}
		trace.spans = i + 1
		return trace, i+1 == len(c.entries), nil
	}
	return nil, false, nil
}

// oldIDs returns the id that the log had with each number of its messages, or "".
func oldIDs(c *conversation) map[int]string {
	const maxWork = 16 << 20 // bytes that are hashed for the beginnings of one log
	canonical := jsontext.Value(c.whole.Raw)
	_ = canonical.Canonicalize(lenient...) // it was read as JSON
	ids := map[int]string{c.listed(): asID(string(canonical), wire.TraceIDSize)}

	list := gjson.ParseBytes(canonical)
	if c.member != "" {
		list = gjson.GetBytes(canonical, c.member)
	}
	elements := list.Array()
	rest := canonical[max(list.Index+len(list.Raw)-1, 0):]
	if len(elements)*len(rest) > maxWork {
		return ids
	}
	h := sha256.New()
	h.Write(canonical[:list.Index])
	separator := "["
	for i, element := range elements {
		h.Write([]byte(separator + element.Raw))
		separator = ","
		cloned, _ := h.(hash.Cloner).Clone() // as SHA-256 can always be
		cloned.Write(rest)
		ids[i+1] = hex.EncodeToString(cloned.Sum(nil)[:wire.TraceIDSize])
	}
	return ids
}

// longNumber matches a number that a double cannot hold.
var longNumber = lazy.Regexp(`\d{16,}`)

// sameNumbers reports whether a trace agrees with the first n entries of c about each
// long number. The old ids rounded those, so that two logs could have the same one.
func (l *logs) sameNumbers(trace *logTrace, c *conversation, n int) (bool, error) {
	own, rounded := map[string]bool{}, map[float64]bool{}
	for _, e := range append([]entry{c.record}, c.entries[:n]...) {
		for _, number := range longNumber().FindAllString(e.raw, -1) {
			own[number], rounded[parse(number).Num] = true, true
		}
	}
	if len(own) == 0 {
		return true, nil
	}
	head, err := l.store.Head(trace.id)
	if err != nil {
		return false, err
	}
	for r, err := range l.store.TraceEvents(head, 1) {
		if err != nil {
			return false, err
		}
		differs := func(number string) bool { return !own[number] && rounded[parse(number).Num] }
		if slices.ContainsFunc(longNumber().FindAllString(r.Content.Metadata, -1), differs) {
			return false, nil
		}
	}
	return true, nil
}

// adopt returns e as it is sealed in the trace, whose first span may be its conversation.
func (t *logTrace) adopt(e entry) entry {
	if t.spans == 0 {
		return e
	}
	e.Resumes = true
	for _, id := range []*string{&e.In, &e.Above} {
		if *id == topConversation {
			*id = asID("1", wire.SpanIDSize)
		}
	}
	return e
}
