// Package replay runs a program again in a sandbox, and answers its requests from the
// record of a run. docs/change/replay.md describes it.
//
// A [Recording] is plain data, which [Load] reads from a store. [Player.Run] does the rest.
package replay

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Recording is a run, with all that it takes to answer its requests again.
type Recording struct {
	ID, Agent string
	Started   time.Time
	run.Story
	// Turns holds what the user said, and History the conversation before that.
	Turns   []string
	History []casefile.Turn
	// Ignore and StandIns are those of a case. A program may use a stand-in or its original.
	Ignore   compare.Ignore
	StandIns []casefile.StandIn
	// Steps is the run as read. A player does not need it.
	Steps []run.Step

	// Calls holds the model calls, Tools the calls that an MCP proxy saw, and Requests
	// the other HTTP. Each is in the order in which they were made.
	Calls    []*Call
	Tools    []*ToolCall
	Requests []*Request
	// Proxied says that the program's HTTP was recorded, so that a request which is not
	// in Requests was not made. That does not hold for each HOST:PORT in Untouched.
	Proxied   bool
	Untouched []string

	// ExitCode is that of the recorded program. Where only the run's outcome is known, it
	// is 1 for a failure and otherwise 0.
	ExitCode int
	// Lost counts the model calls that a gateway passed on and could not record whole.
	Lost int
}

// Call is one recorded model call. Its Model is never nil.
type Call struct {
	*run.Step
	// Wire is nil unless a gateway recorded the call.
	Wire *provider.Exchange
}

// NewCall returns the call that an exchange is, read as it would be in a store. It has no price.
func NewCall(x provider.Exchange) *Call {
	d := event.Draft{Content: x.Content()}
	d.Kind, d.Channel, d.Status, d.Provider, d.Model = event.ModelCall, event.Gateway, event.OK, x.Company(), x.Model()
	if x.Error != "" || x.Status >= http.StatusMultipleChoices {
		d.Status = event.Error
	}
	d.Time, d.Seq = time.Now(), 1
	reader := run.NewReader(run.Whole)
	reader.Add(&d.Event, &d.Content)
	steps := reader.Run().Steps
	step := &steps[slices.IndexFunc(steps, func(s run.Step) bool { return s.Kind == event.ModelCall })]
	step.Model = cmp.Or(step.Model, new(run.ModelCall))
	return &Call{Step: step, Wire: &x}
}

// Origin returns what telemetry says of who answered the call.
func (c *Call) Origin() provider.Origin {
	return provider.Origin{Provider: c.Model.Provider, Host: c.Model.Host, Model: c.Name, Asked: c.Model.Asked}
}

// Failed reports whether the call is known to have got no whole answer.
func (c *Call) Failed() bool { return c.Status != "" && c.Status != event.OK }

// ToolCall is a call that an MCP proxy recorded.
type ToolCall struct {
	gateway.ToolCall
	Answer gateway.ToolAnswer
}

// Request is a recorded request that is no model call.
type Request struct {
	*gateway.HTTP
	// Optional says that a faithful program need not make it: it came while an MCP server
	// was at work on a call, which a replay answers in the server's place.
	Optional bool
}

// address returns the HOST:PORT that the request went to.
func (r *Request) address() string {
	target, err := url.Parse(r.URL)
	if err != nil {
		return ""
	}
	return gateway.Address(target)
}

// Exchanges returns the model calls that a gateway saw.
func (r *Recording) Exchanges() (all []*provider.Exchange) {
	for _, call := range r.Calls {
		if call.Wire != nil {
			all = append(all, call.Wire)
		}
	}
	return all
}

// hosts returns each HOST:PORT for which r has answers.
func (r *Recording) hosts() map[string]bool {
	hosts := map[string]bool{}
	for _, request := range r.Requests {
		hosts[request.address()] = true
	}
	for _, x := range r.Exchanges() {
		hosts[gateway.Address(&url.URL{Scheme: "https", Host: x.Host})] = true
	}
	return hosts
}

// CheckPlayable returns an error if the record holds nothing to answer a program with.
func (r *Recording) CheckPlayable() error {
	answers := func(c *Call) bool { return c.Wire != nil || c.Model.Reply != nil && len(c.Model.Messages) > 0 }
	switch {
	case len(r.Tools) > 0 || len(r.Requests) > 0 || slices.ContainsFunc(r.Calls, answers):
		return nil
	case len(r.Calls) > 0:
		return fmt.Errorf("trace %q has no model call whose messages were recorded", r.ID)
	}
	return fmt.Errorf("trace %q has no calls, so a replay would compare nothing", r.ID)
}
