package run

import (
	"cmp"
	"encoding/binary"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// The channels of a coding agent's session have different clocks, so one may report a
// step long after another's report has left the window of [Continue]. That report is
// then brought back.

// leftReports lists the reports of a session's calls and prompts that have left the
// window. It grows with the session, so it is packed, at leftSize bytes for each.
type leftReports []byte

type leftReport struct {
	// id and likeness are hashes. One that fits by chance costs only a little time.
	id, likeness uint32
	// step is the same for the reports of one step, and channels has a bit for each of theirs.
	step, channels uint32
	trace, seq     int64
}

const leftSize = 32

func (l leftReports) with(p leftReport) leftReports {
	for _, n := range [...]uint32{p.id, p.likeness, p.step, p.channels} {
		l = binary.LittleEndian.AppendUint32(l, n)
	}
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(l, uint64(p.trace)), uint64(p.seq))
}

func (l leftReports) all(yield func(leftReport) bool) {
	le := binary.LittleEndian
	for b := range slices.Chunk(l, leftSize) {
		p := leftReport{
			le.Uint32(b), le.Uint32(b[4:]), le.Uint32(b[8:]), le.Uint32(b[12:]),
			int64(le.Uint64(b[16:])), int64(le.Uint64(b[24:])),
		}
		if !yield(p) {
			return
		}
	}
}

// leftOf describes a report that has not been read. It reports whether another channel
// of a session could have the same step.
func leftOf(p *report) (left leftReport, shared bool) {
	left = leftReport{
		id: uint32(fingerprintOf(cmp.Or(p.CallID, p.ResponseID))), likeness: uint32(p.likeness),
		channels: 1 << (fingerprintOf(string(p.Channel)) % 31),
	}
	return left, p.Coding != nil && (p.isCall() || p.Kind == event.Prompt)
}

// leave adds the reports of events that leave the window. read has them as they were
// read, for each event.
func (l leftReports) leave(events []loaded, read [][]*report) leftReports {
	channels := map[*report]uint32{}
	for i, e := range events {
		for j, p := range e.reports {
			left, _ := leftOf(p)
			channels[read[i][j].lead()] |= left.channels
		}
	}
	for i, e := range events {
		for j, p := range e.reports {
			if left, shared := leftOf(p); shared {
				step := read[i][j].lead()
				left.step = uint32(fingerprintOf(step.EventID).and(fingerprint(step.Seq)).and(fingerprint(step.place)))
				left.channels, left.trace, left.seq = channels[step], e.Trace, e.Seq
				l = l.with(left)
			}
		}
	}
	return l
}

// recall returns the events of each step that a report of the new events may be of: one
// with its id, and the first like it that its channel has not reported. It also returns
// the rest of l, which it does not change.
func (l leftReports) recall(events []loaded) (refs []Ref, rest leftReports) {
	ids, alike := map[uint32]bool{}, map[uint32][]uint32{}
	for _, e := range events {
		for _, p := range e.reports {
			if left, shared := leftOf(p); shared {
				ids[left.id], alike[left.likeness] = true, append(alike[left.likeness], left.channels)
			}
		}
	}
	delete(ids, 0)
	delete(alike, 0)
	steps := map[uint32]bool{}
	for p := range l.all {
		wanting := alike[p.likeness]
		i := slices.IndexFunc(wanting, func(channel uint32) bool { return p.channels&channel == 0 })
		if i >= 0 && !steps[p.step] {
			alike[p.likeness] = slices.Delete(wanting, i, i+1)
		}
		if i >= 0 || ids[p.id] {
			steps[p.step] = true
		}
	}
	if len(steps) == 0 {
		return nil, l
	}
	for p := range l.all {
		if steps[p.step] {
			refs = append(refs, Ref{Trace: p.trace, Seq: p.seq})
		} else {
			rest = rest.with(p)
		}
	}
	slices.SortFunc(refs, byPlace)
	return slices.Compact(refs), rest
}
