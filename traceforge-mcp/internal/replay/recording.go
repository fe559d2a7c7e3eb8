// Package replay runs a program again, and answers its requests from the record
// of a run. docs/change/replay.md describes it.
package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// ErrErased marks a run whose content is gone.
var ErrErased = errors.New("its content was erased")

// Recording is a run, with all that it takes to answer its requests again.
type Recording struct {
	catalog.Summary
	// Steps is the run as read, and Calls holds its model calls.
	Steps []run.Step
	Calls []*Call
	// ExitCode is that of the recorded program, or 0 if it is not known.
	ExitCode int
	// Lost counts the model calls that a gateway passed on and could not record whole.
	Lost int

	tools []*toolCall
}

// Call is one recorded model call. Its Model is never nil.
type Call struct {
	*run.Step
	// Wire is nil unless a gateway recorded the call.
	Wire *provider.Exchange
}

// Failed reports whether the call is known to have got no whole answer.
func (c *Call) Failed() bool { return c.Status != "" && c.Status != event.OK }

// toolCall is a call that an MCP proxy recorded.
type toolCall struct {
	gateway.ToolCall
	answer gateway.ToolAnswer
}

// Load reads and checks the run that [query.Find] finds.
func Load(ctx context.Context, st *catalog.Store, id string) (*Recording, error) {
	summary, read, err := query.Whole(ctx, st, id)
	if err != nil {
		return nil, err
	} else if summary.Erased() {
		return nil, fmt.Errorf("trace %q: %w", summary.ID, ErrErased)
	}
	r := &Recording{Summary: summary, Steps: read.Steps}
	r.Task = read.Task // of which a summary may hold only the start
	byEvent := map[string]*Call{}
	for i := range r.Steps {
		if step := &r.Steps[i]; step.Kind == event.ModelCall {
			if step.Model == nil {
				step.Model = new(run.ModelCall)
			}
			call := &Call{Step: step}
			r.Calls = append(r.Calls, call)
			for _, source := range step.Sources {
				byEvent[source.EventID] = call
			}
		}
	}
	if slices.Contains(r.Channels, event.Gateway) || slices.Contains(r.Channels, event.Proxy) {
		err = r.readWire(st, byEvent)
	}
	return r, err
}

// readWire adds the bytes that a gateway and its proxies saw.
func (r *Recording) readWire(st *catalog.Store, byEvent map[string]*Call) error {
	open := map[string]*toolCall{}
	for _, id := range r.TraceIDs() {
		head, err := st.Head(id)
		if err != nil {
			return err
		}
		for e, err := range st.Records(head, 1) {
			if err != nil {
				return err
			}
			switch x, isExchange := provider.ReadExchange(&e.Event, &e.Content); {
			case len(e.Faults) > 0:
				return ledger.Tampered(e.Faults...)
			case isExchange && byEvent[e.ID] != nil:
				byEvent[e.ID].Wire = &x
			case e.Kind == event.End && e.Channel == event.Gateway:
				var end gateway.Recording
				_ = json.Unmarshal([]byte(e.Content.Metadata), &end) // it holds an error if the program did not start
				r.ExitCode, r.Lost = end.ExitCode, end.Lost
			case e.Kind != event.ToolCall || e.Channel != event.Proxy:
			case e.Phase == event.Request:
				open[e.CallID] = &toolCall{ToolCall: gateway.ToolCall{Tool: e.Tool, Arguments: e.Content.Input}}
				r.tools = append(r.tools, open[e.CallID])
			case open[e.CallID] != nil:
				open[e.CallID].answer = toolAnswer(e.Status, e.Content.Output)
			}
		}
	}
	return nil
}

// toolAnswer tells a tool's result from the protocol's own error, which has a code.
func toolAnswer(status event.Status, output string) gateway.ToolAnswer {
	switch {
	case status == event.Cancelled || status == event.Unanswered || !gjson.Valid(output):
		return gateway.ToolAnswer{}
	case status == event.Error && gjson.Get(output, "code").Type == gjson.Number && !gjson.Get(output, "isError").Exists():
		return gateway.ToolAnswer{Error: output}
	}
	return gateway.ToolAnswer{Result: output}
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

// CheckPlayable returns an error if the record holds nothing to answer a program with.
func (r *Recording) CheckPlayable() error {
	if len(r.tools) > 0 || slices.Contains(r.Channels, event.Gateway) ||
		slices.ContainsFunc(r.Calls, func(c *Call) bool { return c.Model.Reply != nil && len(c.Model.Messages) > 0 }) {
		return nil
	}
	return fmt.Errorf("trace %q has no model call whose messages were recorded", r.ID)
}
