package run

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Repeat says how often a run called a tool with the same arguments.
type Repeat struct {
	Tool  string `json:"tool"`
	Times int64  `json:"times"`
}

// maxRemembered is how many different calls are remembered once they have left the
// window of [Continue]. Past it, the half that were made least often are forgotten.
const maxRemembered = 2048

// repeats counts how often each call was made, by its tool and its arguments.
type repeats map[fingerprint]Repeat

// count adds the tool calls whose arguments are known, or takes them away.
func (r repeats) count(sign int64, steps []*report) {
	for _, p := range steps {
		if p.Kind != event.ToolCall || p.arguments == 0 {
			continue
		}
		call := fingerprintOf(p.Name).and(p.arguments)
		r[call] = Repeat{p.Name, r[call].Times + sign}
		if r[call].Times == 0 {
			delete(r, call)
		}
	}
}

// sorted puts the most frequent call first.
func (r repeats) sorted() []fingerprint {
	return slices.SortedFunc(maps.Keys(r), func(a, b fingerprint) int {
		return cmp.Or(cmp.Compare(r[b].Times, r[a].Times), cmp.Compare(a, b))
	})
}

func (r repeats) forgetRare() {
	if len(r) <= maxRemembered {
		return
	}
	for _, call := range r.sorted()[maxRemembered/2:] {
		if r[call].Times > 0 { // any other cancels a call that is still in the window
			delete(r, call)
		}
	}
}

// most returns the most frequent call, or nothing if none was made twice.
func (r repeats) most() (most Repeat) {
	for _, call := range r {
		if call.Times >= 2 && cmp.Or(cmp.Compare(call.Times, most.Times), cmp.Compare(most.Tool, call.Tool)) > 0 {
			most = call
		}
	}
	return most
}

// savedRepeats is [repeats] as a bookmark keeps it. Most calls are made once. Those are
// packed, and get their tool's name back if they are made again.
type savedRepeats struct {
	Once   []byte
	Others repeats
}

func (r repeats) save() savedRepeats {
	saved := savedRepeats{Others: repeats{}}
	for _, call := range r.sorted() {
		if r[call].Times == 1 {
			saved.Once = binary.LittleEndian.AppendUint64(saved.Once, uint64(call))
		} else {
			saved.Others[call] = r[call]
		}
	}
	return saved
}

func (saved savedRepeats) restore() repeats {
	r := repeats{}
	maps.Copy(r, saved.Others)
	for call := range slices.Chunk(saved.Once, 8) {
		r[fingerprint(binary.LittleEndian.Uint64(call))] = Repeat{Times: 1}
	}
	return r
}
