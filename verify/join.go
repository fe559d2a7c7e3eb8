package verify

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"agent-evidence.example/mcp.git/verify/internal/canon"
)

// A bundle is one chain, and a session may be several traces, each with a chain
// of its own. So the traces are put end to end, and every event after the first
// trace gets a new prev_hash and this_hash. The first event of each later trace
// keeps its old prev_hash in this member. From that, the hash with which each
// event went into the log can be worked out again.
const originalPrevHash = "original_prev_hash"

// relink returns the members of event with the given prev_hash and
// original_prev_hash, which may be absent, and the hash that it then has.
func relink(event, prev, originalPrev canon.Value) (map[string]canon.Value, digest) {
	members := maps.Collect(event.Members())
	members["prev_hash"], members[originalPrevHash], members["this_hash"] = prev, originalPrev, ""
	hash := digest(sha256.Sum256(object(members)))
	members["this_hash"] = canon.Quote(hash.String())
	return members, hash
}

// object returns the canonical form of the members that are not absent.
func object(members map[string]canon.Value) []byte {
	text := append(make([]byte, 0, typicalEventSize), '{')
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if members[name] != "" {
			text = canon.AppendMember(text, name, members[name])
		}
	}
	return append(text, '}')
}

// originals follows a bundle's events as they were before any joining.
type originals struct {
	traces []origin
	leaves []tlog.Hash // kept because a proof may come after the events
	head   digest
}

// An origin is one of the traces that a bundle's events were recorded in.
type origin struct {
	id     string // cut short, if it is long
	idHash digest
	start  int64 // the position of its first event, from 1
	// slice says that earlier events are not in the bundle, and erased that an
	// erasure stands for them.
	slice, erased bool
}

// add takes the next event, and returns its trace.
func (o *originals) add(l *link) *origin {
	var prev canon.Value // as it was recorded
	var begins bool
	switch {
	case len(o.leaves) == 0:
		prev, begins = l.prevHash, true
	case l.originalPrev != "":
		prev, begins = l.originalPrev, true
	case len(o.traces) > 1:
		prev = canon.Quote(o.head.String())
	}
	if begins {
		id := l.traceID.Text()
		o.traces = append(o.traces, origin{
			id: strings.Clone(clip(id, 4*maxQuoted)), idHash: sha256.Sum256([]byte(id)), start: l.name.position,
			slice: !isBlank(prev), erased: !isBlank(prev) && l.name.kind.Value() == "ERASURE",
		})
	}
	leaf := l.leaf
	if len(o.traces) > 1 {
		_, o.head = relink(l.text, prev, "")
		leaf = tlog.RecordHash(o.head[:])
	}
	o.leaves = append(o.leaves, leaf)
	return &o.traces[len(o.traces)-1]
}

// held returns each trace with its leaves.
func (o *originals) held() []heldTrace {
	held, leaves := make([]heldTrace, len(o.traces)), slices.Clone(o.leaves) // with no room to spare
	for i, trace := range slices.Backward(o.traces) {
		held[i] = heldTrace{origin: trace, leaves: leaves[trace.start-1:]}
		leaves = leaves[:trace.start-1]
	}
	return held
}

// fixedBy counts the events that are fixed once those of paths are. Through its
// trace's chain, each fixes the ones before it in that trace.
func (o *originals) fixedBy(paths []Proof) (events int64) {
	furthest := map[int64]int64{} // by the start of each trace
	for _, p := range paths {
		after := sort.Search(len(o.traces), func(i int) bool { return o.traces[i].start > p.Event })
		start := o.traces[after-1].start
		furthest[start] = max(furthest[start], p.Event)
	}
	for start, event := range furthest {
		events += event - start + 1
	}
	return events
}

// summary returns the traces' ids, with a note, unless the events are simply
// those of the trace that the bundle names.
func (o *originals) summary(bundleTraceID string) (traces, notes []string) {
	for _, trace := range o.traces {
		traces = append(traces, trace.id)
	}
	switch first := traces[0]; {
	case len(traces) > 1:
		return traces, []string{fmt.Sprintf("This joins %d traces. Only the signer says that they are one session, and all of it.", len(traces))}
	case first != "" && first != clip(bundleTraceID, 4*maxQuoted):
		return traces, []string{"The events were recorded under another trace id than the bundle's: " + quote(first) + "."}
	}
	return nil, nil
}
