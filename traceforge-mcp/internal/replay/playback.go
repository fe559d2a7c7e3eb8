package replay

import (
	"fmt"
	"net/http"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/sandbox"
)

// Playback says what a program did when it was run again.
type Playback struct {
	// Result has the exit code, and every connection that was stopped.
	sandbox.Result
	// Fails says that the program failed, where the recorded one did not.
	Fails bool

	// ModelCalls, ToolCalls and Requests count what was answered from the record, and
	// MessagesOnly those model calls of which it holds no more than the messages.
	ModelCalls, ToolCalls, Requests int
	MessagesOnly                    int
	// Restored names the stopped tools whose recorded results were put back.
	Restored []string
	// Untouched holds the stopped addresses that the recorded program had reached unread.
	Untouched []string

	// Departures holds the first of the requests that were refused, and Refused
	// counts them all.
	Departures []Departure
	Refused    int
	// Unasked holds the recorded requests that were not made. Those that only read are
	// named in Unread instead, since a program may have kept the answer.
	Unasked []Missed
	Unread  []string

	// Asked holds, for a lenient player, the request that each call answered.
	Asked map[*Call]Asked
	// Served holds the model calls, tool calls and requests that were answered, in order.
	// Its model calls are there only with [Player.Live]. One that a gateway had recorded is
	// that very call, and any other is as the program made it.
	Served *Recording
}

// Faithful reports whether the program asked just what was recorded, and did not fail
// where it had succeeded.
func (p *Playback) Faithful() bool { return p.Refused == 0 && len(p.Unasked) == 0 && !p.Fails }

// Notes returns a line for each connection that was stopped, and for each thing that the
// replay could not compare. They hold whatever the verdict is.
func (p *Playback) Notes() []string {
	notes := p.Result.Notes()
	if len(p.Untouched) > 0 {
		notes = append(notes,
			fmt.Sprintf("requests to %s were not recorded, and so not compared; `run --https HOST` records HTTPS",
				text.Line(text.Shorten(strings.Join(p.Untouched, ", "), 300))))
	}
	for _, tool := range p.Restored {
		notes = append(notes, fmt.Sprintf("the tool %s was stopped and gave another result, so the recorded one was put back",
			text.Line(text.Shorten(tool, 100))))
	}
	if p.MessagesOnly > 0 {
		notes = append(notes,
			fmt.Sprintf("only messages were compared for %s, since no gateway recorded the model, tools and settings",
				text.Count(p.MessagesOnly, "model call")))
	}
	if len(p.Unread) > 0 && p.Faithful() {
		notes = append(notes, fmt.Sprintf("the program did without %s that only read; the first is %s",
			text.Count(len(p.Unread), "recorded request"), text.Line(p.Unread[0])))
	}
	return notes
}

// Departure is a request that the record has no answer for.
type Departure struct {
	// What is its kind, as "a model call" or "a call of the tool read_file".
	What string
	// Acts says that the program did something else. Otherwise the request is of a
	// kind that the record could not have held.
	Acts bool
	// Nearest names the most similar recorded request, if there is one. Changes lead
	// from that to this one, and there are none if it was only made once too often.
	Nearest string
	Changes []compare.Change

	// unlessOwn is an address. The departure lapses if the program turns out to have a
	// server of its own there, for which it was only waiting.
	unlessOwn string
}

// String says in a line how the request departs.
func (d Departure) String() string {
	switch {
	case d.Nearest == "":
		return d.What + " is not in the record"
	case len(d.Changes) == 0:
		return fmt.Sprintf("%s repeats %s more often than was recorded", d.What, d.Nearest)
	}
	return fmt.Sprintf("%s is not in the record; the nearest is %s", d.What, d.Nearest)
}

// Missed is a recorded request that the program did not make.
type Missed struct {
	Name string
	// Call is nil unless it is a model call.
	Call *Call
}

// Asked is a model call of a changed program.
type Asked struct {
	// Call and Header are as the program sent them, with its secrets. Only the results of
	// stopped tools are the recorded ones, and a case's stand-ins are in place.
	provider.Call
	Header http.Header
	// Changes lead from the recorded request to this one.
	Changes []compare.Change
}
