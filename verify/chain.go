package verify

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unique"

	"golang.org/x/mod/sumdb/tlog"

	"agent-evidence.example/mcp.git/verify/internal/canon"
	"agent-evidence.example/mcp.git/verify/internal/merkle"
	"agent-evidence.example/mcp.git/verify/internal/stream"
)

// An eventName identifies an event in a fault. One is kept for each payload,
// so it is small.
type eventName struct {
	position   int64 // from 1
	kind, tool unique.Handle[string]
	id         string
}

func (n eventName) String() string {
	var parts []string
	for _, part := range [][2]string{{"", n.kind.Value()}, {"tool ", n.tool.Value()}, {"id ", n.id}} {
		if part[1] != "" {
			parts = append(parts, part[0]+quoteIfOdd(part[1]))
		}
	}
	if parts == nil {
		return fmt.Sprintf("event %d", n.position)
	}
	return fmt.Sprintf("event %d (%s)", n.position, strings.Join(parts, ", "))
}

// A link is all that can be learned from one event alone. Unlike an [Event], it
// may come from another signer, with any members of any type.
type link struct {
	name                           eventName
	text                           canon.Value
	flaw                           *canon.FormError
	thisHash, prevHash, payloadRef canon.Value
	originalPrev, traceID, time    canon.Value
	agent                          canon.Value
	attrs                          summaryAttrs

	claimed  digest // thisHash, or computed if that is no hash
	isHash   bool
	computed digest
	leaf     tlog.Hash
}

// summaryAttrs are the attrs that bear on a run's summary.
type summaryAttrs struct {
	channel, outcome, final, spanID, duration, reason, undeclaredGaps canon.Value
	sender, recorded                                                  canon.Value
}

// readLink hashes an event. Many calls run at once.
func readLink(item stream.Item) link {
	l := link{text: canon.Value(item.Canonical), flaw: item.Flaw}
	var kind, tool string
	hashed := append(make([]byte, 0, typicalEventSize), '{')
	for name, value := range l.text.Members() {
		if l.prevHash == "" && name > "prev_hash" {
			l.prevHash = `""`
			hashed = canon.AppendMember(hashed, "prev_hash", l.prevHash)
		}
		switch name {
		case "this_hash":
			l.thisHash = value
			continue
		case "prev_hash":
			l.prevHash = value
		case "payload_ref":
			l.payloadRef = value
		case originalPrevHash:
			l.originalPrev = value
		case "trace_id":
			l.traceID = value
		case "agent_id":
			l.agent = value
		case "ts_wall_ns":
			l.time = value
		case "event_id":
			l.name.id = strings.Clone(clip(value.Text(), maxQuoted))
		case "kind":
			kind = value.Text()
		case "attrs":
			tool, l.attrs = readAttrs(value)
		}
		hashed = canon.AppendMember(hashed, name, value)
	}
	l.name.kind, l.name.tool = unique.Make(clip(kind, maxQuoted)), unique.Make(clip(tool, maxQuoted))
	l.computed = sha256.Sum256(append(hashed, '}'))
	if l.claimed, l.isHash = parseDigest(l.thisHash.Text()); !l.isHash {
		l.claimed = l.computed // so that one fault does not bring two more
	}
	l.leaf = tlog.RecordHash(l.claimed[:])
	return l
}

func readAttrs(attrs canon.Value) (tool string, a summaryAttrs) {
	for name, value := range attrs.Members() {
		switch name {
		case "tool":
			tool = value.Text()
		case "channel":
			a.channel = value
		case "sender":
			a.sender = value
		case "recorded_ns":
			a.recorded = value
		case "outcome":
			a.outcome = value
		case "final":
			a.final = value
		case "span_id":
			a.spanID = value
		case "duration_ns":
			a.duration = value
		case "reason":
			a.reason = value
		case "undeclared_gaps":
			a.undeclaredGaps = value
		}
	}
	return tool, a
}

// A chain is the state of a run's events so far.
type chain struct {
	tree      merkle.Tree
	originals originals
	head      digest

	run    RunSummary
	erased bool // a trace's first event is an erasure
	ending ending
	delay  time.Duration // the longest from an event's end to its recording
}

// addLink checks the next event.
func (d *document) addLink(l link) {
	c := &d.chain
	l.name.position = c.tree.Size() + 1
	switch {
	case l.text.Kind() != '{':
		d.report.fault("%v is not an object", l.name)
	case l.flaw != nil:
		d.report.flaw(l.name, fmt.Sprintf("/events/%d", c.tree.Size()), l.flaw)
	case !l.isHash:
		d.report.fault("%v: this_hash is not 64 lower-case hex digits", l.name)
	case l.claimed != l.computed:
		d.report.fault("%v: its content does not match its this_hash, so it was changed after it was recorded", l.name)
		if l.text.HasInteger() {
			d.report.note(noteWholeNumber)
		}
	}
	if prev, ok := parseDigest(l.prevHash.Text()); l.name.position > 1 && (!ok || prev != c.head) {
		d.report.fault("%v: prev_hash is not the hash of event %d, so an event was removed, added or moved here", l.name, c.tree.Size())
	}
	if ref, ok := parseDigest(l.payloadRef.Text()); ok {
		d.payloads.refer(ref, l.name)
	} else if !isBlank(l.payloadRef) {
		d.report.fault("%v: payload_ref is not 64 lower-case hex digits", l.name)
	}
	c.tree.Add(l.leaf)
	c.head = l.claimed
	c.summarize(&l)
}

// isBlank reports whether a member is absent, null or the empty string.
func isBlank(v canon.Value) bool { return v == "" || v == "null" || v == `""` }

func (c *chain) summarize(l *link) {
	run, kind := &c.run, l.name.kind.Value()
	run.Events++
	trace := c.originals.add(l)
	run.Slice, c.erased = run.Slice || trace.slice, c.erased || trace.erased

	run.Agents = addName(run.Agents, l.agent)
	run.Senders = addName(run.Senders, l.attrs.sender)
	run.Channels = addName(run.Channels, l.attrs.channel)
	at, hasTime := nanoseconds(l.time)
	if hasTime {
		widen(&run.From, &run.To, at)
	}
	recorded, hasRecorded := nanoseconds(l.attrs.recorded)
	if hasRecorded {
		widen(&run.RecordedFrom, &run.RecordedTo, recorded)
	}
	if hasTime && hasRecorded {
		duration, _ := l.attrs.duration.Int()
		c.delay = max(c.delay, recorded.Sub(at.Add(time.Duration(duration))))
	}
	if kind == "CAPTURE_GAP" {
		gaps := int64(1)
		if l.attrs.reason.Text() == "run_summary" {
			gaps, _ = l.attrs.undeclaredGaps.Int()
		}
		run.Gaps += min(max(gaps, 0), math.MaxInt64-run.Gaps)
	}
	c.ending.add(l)
}

// maxNames is the most agents, senders or channels that a summary lists.
const maxNames = 100

// addName adds a name to a sorted list.
func addName(names []string, value canon.Value) []string {
	name := clip(value.Text(), maxQuoted)
	if name == "" || len(names) > maxNames {
		return names
	}
	i, found := slices.BinarySearch(names, name)
	switch {
	case found:
		return names
	case len(names) == maxNames:
		return append(names, "…")
	}
	return slices.Insert(names, i, strings.Clone(name))
}

// widen stretches a range of times to take in t.
func widen(from, to *time.Time, t time.Time) {
	if from.IsZero() || t.Before(*from) {
		*from = t
	}
	if t.After(*to) {
		*to = t
	}
}

const day = 24 * time.Hour

// notes says what the events show to be missing from the record.
func (c *chain) notes() (notes []string) {
	if c.run.Gaps > 0 {
		notes = append(notes, fmt.Sprintf("The record is INCOMPLETE: it says that at least %d call(s) ran unrecorded.", c.run.Gaps))
	}
	if c.delay >= day {
		notes = append(notes, fmt.Sprintf("Events were recorded late, up to %d day(s) after the times that they give. "+
			"Nothing protected them until then.", c.delay/day))
	}
	switch {
	case c.run.Slice && c.erased:
		notes = append(notes, "This is a slice that begins with an erasure: the run's earlier content was erased, and its earlier events are not in the bundle.")
	case c.run.Slice:
		notes = append(notes, "This is a slice: the run has earlier events that are not in the bundle.")
	}
	switch {
	case !c.ending.anyChannel || c.run.Outcome != "":
	case c.run.Slice:
		notes = append(notes, "The run has no end within this slice.")
	default:
		notes = append(notes, "The run has no end: it was still active, or had been abandoned, when it was exported.")
	}
	return notes
}
