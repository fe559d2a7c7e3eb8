// Package timeline puts a trace's events in recorded order and finds its gaps.
package timeline

import (
	"cmp"
	"slices"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/api"
)

// Order returns the events in the order of their hash chain, and whether they
// form one chain from the start of a run. If not, the pieces follow each other
// by time, and no event is dropped. Links are followed, not verified.
func Order(events []api.Record[api.Event]) (ordered []api.Record[api.Event], whole bool) {
	events = slices.Clone(events)
	slices.SortStableFunc(events, func(a, b api.Record[api.Event]) int {
		return cmp.Compare(a.Fields.WallNanos, b.Fields.WallNanos)
	})
	present := map[string]bool{}
	next := map[string]int{} // from a hash to the earliest event that follows it
	for i, event := range slices.Backward(events) {
		present[event.Fields.ThisHash] = true
		next[event.Fields.PrevHash] = i
	}
	delete(present, "")
	delete(next, "")

	placed := make([]bool, len(events))
	pieces := 0
	follow := func(i int) {
		if !placed[i] {
			pieces++
		}
		for more := true; more && !placed[i]; i, more = next[events[i].Fields.ThisHash] {
			placed[i] = true
			ordered = append(ordered, events[i])
		}
	}
	for i, event := range events {
		if !present[event.Fields.PrevHash] {
			follow(i)
		}
	}
	for i := range events { // the later arms of forks, and loops
		follow(i)
	}
	return ordered, pieces == 1 && ordered[0].Fields.PrevHash == ""
}

// Gap is a place where calls ran unrecorded.
type Gap struct {
	Event api.Event // the event that reports it
	Calls int       // how many calls are missing
}

// Gaps returns the gaps that events declare. A run's summary is a gap only if it
// counts calls that have no event of their own.
func Gaps(events []api.Record[api.Event]) []Gap {
	var gaps []Gap
	for _, record := range events {
		event := record.Fields
		if event.Kind != "CAPTURE_GAP" {
			continue
		}
		calls := 1
		if event.Attrs.Reason == "run_summary" {
			calls = int(event.Attrs.UndeclaredGaps)
		}
		if calls > 0 {
			gaps = append(gaps, Gap{Event: event, Calls: calls})
		}
	}
	return gaps
}
