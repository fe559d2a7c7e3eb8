package run

import (
	"cmp"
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

// sameCall is what the calls that repeat each other have in common.
type sameCall struct {
	Tool      string
	Arguments fingerprint
}

// repeats counts how often each call was made.
type repeats map[sameCall]int64

// countedCall is an entry of [repeats], as a bookmark keeps it.
type countedCall struct {
	sameCall
	Times int64
}

// count adds the tool calls whose arguments are known, or takes them away.
func (r repeats) count(sign int64, steps []*report) {
	for _, p := range steps {
		if p.Kind != event.ToolCall || p.arguments == 0 {
			continue
		}
		call := sameCall{p.Name, p.arguments}
		r[call] += sign
		if r[call] == 0 {
			delete(r, call)
		}
	}
}

// sorted puts the most frequent call first.
func (r repeats) sorted() (all []countedCall) {
	for call, times := range r {
		all = append(all, countedCall{call, times})
	}
	slices.SortFunc(all, func(a, b countedCall) int {
		return cmp.Or(cmp.Compare(b.Times, a.Times), cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.Arguments, b.Arguments))
	})
	return all
}

func (r repeats) forgetRare() {
	if len(r) <= maxRemembered {
		return
	}
	for _, call := range r.sorted()[maxRemembered/2:] {
		if call.Times > 0 { // any other cancels a call that is still in the window
			delete(r, call.sameCall)
		}
	}
}

// most returns the most frequent call, or nothing if none was made twice.
func (r repeats) most() Repeat {
	all := r.sorted()
	if len(all) == 0 || all[0].Times < 2 {
		return Repeat{}
	}
	return Repeat{all[0].Tool, all[0].Times}
}
