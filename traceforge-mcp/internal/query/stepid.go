package query

import (
	"slices"
	"strconv"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// A stepID names one step for good. One event may tell of several, as a model's reply
// does of the calls that it asks for. The event's id alone then names one of them, and
// each of the others adds a part. A review seals the two as its Target and its CallID.
type stepID struct{ event, part string }

func (id stepID) String() string {
	if id.part == "" {
		return id.event
	}
	return id.event + "/" + id.part
}

func parseStepID(s string) stepID {
	eventID, part, _ := strings.Cut(strings.TrimSpace(s), "/")
	return stepID{eventID, part}
}

// stepsByEvent has, for the id of an event, the steps that it tells of, in order.
type stepsByEvent map[string][]*run.Step

func indexSteps(steps []run.Step, wanted func(eventID string) bool) stepsByEvent {
	index := stepsByEvent{}
	for i := range steps {
		for _, from := range steps[i].Sources {
			told := index[from.EventID]
			repeated := len(told) > 0 && told[len(told)-1] == &steps[i]
			if from.EventID != "" && !repeated && wanted(from.EventID) {
				index[from.EventID] = append(told, &steps[i])
			}
		}
	}
	return index
}

// owner returns the step that an event's id alone names: its model call, or else the first
// of its steps that was not inferred.
func (x stepsByEvent) owner(eventID string) (first *run.Step) {
	for _, s := range x[eventID] {
		if s.Inferred {
			continue
		}
		if s.Kind == event.ModelCall {
			return s
		}
		if first == nil {
			first = s
		}
	}
	return first
}

// partOf returns a step's kind and its call's id, as in "tool_call:c1".
func partOf(s *run.Step) string {
	const maxCallID = event.MaxName / 2
	if s.CallID == "" || len(s.CallID) > maxCallID {
		return string(s.Kind)
	}
	return string(s.Kind) + ":" + s.CallID
}

// parts returns the part of each step that an event tells of. Where several would have the
// same one, they are numbered.
func (x stepsByEvent) parts(eventID string) []string {
	var parts []string
	seen := map[string]int{}
	for _, s := range x[eventID] {
		part := partOf(s)
		seen[part]++
		if n := seen[part]; n > 1 {
			part += "." + strconv.Itoa(n)
		}
		parts = append(parts, part)
	}
	return parts
}

func (x stepsByEvent) idOf(s *run.Step) stepID {
	for _, from := range s.Sources {
		if x.owner(from.EventID) == s {
			return stepID{event: from.EventID}
		}
	}
	id := stepID{event: s.Sources[0].EventID}
	if at := slices.Index(x[id.event], s); at >= 0 {
		id.part = x.parts(id.event)[at]
	}
	return id
}

// find returns the step with an id, or nil. all holds every step of the run.
func (x stepsByEvent) find(id stepID, all []run.Step) (found *run.Step) {
	if id.part == "" {
		return x.owner(id.event)
	}
	if at := slices.Index(x.parts(id.event), id.part); at >= 0 {
		return x[id.event][at]
	}
	// A call that was only inferred may since have been reported by an event of its own.
	for i := range all {
		if all[i].CallID == "" || partOf(&all[i]) != id.part {
			continue
		}
		if found != nil {
			return nil
		}
		found = &all[i]
	}
	return found
}

// StepID returns the id by which a review names a step of r.
func (r *Run) StepID(s *run.Step) string { return r.index().idOf(s).String() }

// StepOf returns the step that a [Run.StepID] or an event's id names, or nil.
func (r *Run) StepOf(id string) *run.Step { return r.index().find(parseStepID(id), r.all) }

func (r *Run) index() stepsByEvent {
	if r.byEvent == nil {
		r.byEvent = indexSteps(r.all, func(string) bool { return true })
	}
	return r.byEvent
}
