package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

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

// Load reads and checks the run that [query.Whole] finds.
func Load(ctx context.Context, st *catalog.Store, id string) (*Recording, error) {
	summary, read, err := query.Whole(ctx, st, id)
	if err != nil {
		return nil, err
	}
	if summary.Erased() {
		return nil, fmt.Errorf("trace %q: %w", summary.ID, ErrErased)
	}
	r := &Recording{ID: summary.ID, Agent: summary.Agent, Started: summary.Started, Story: read.Story, Steps: read.Steps}
	if summary.Outcome == event.Failure {
		r.ExitCode = 1
	}
	w := &wireReader{
		Recording: r, calls: map[string]*Call{}, tools: map[string]*timed[*ToolCall]{}, tasks: map[string]*timed[*ToolCall]{},
	}
	for i := range r.Steps {
		step := &r.Steps[i]
		if step.Kind != event.ModelCall {
			continue
		}
		step.Model = cmp.Or(step.Model, new(run.ModelCall))
		call := &Call{Step: step}
		r.Calls = append(r.Calls, call)
		for _, source := range step.Sources {
			w.calls[source.EventID] = call
		}
	}
	r.readTurns()
	if !slices.Contains(summary.Channels, event.Gateway) && !slices.Contains(summary.Channels, event.Proxy) {
		return r, nil
	}
	for _, id := range summary.TraceIDs() {
		if err := w.read(st, id); err != nil {
			return nil, err
		}
	}
	w.finish()
	return r, nil
}

// wireReader adds to a recording the bytes that a gateway and its MCP proxies saw.
type wireReader struct {
	*Recording
	calls    map[string]*Call             // by event
	tools    map[string]*timed[*ToolCall] // by call id
	tasks    map[string]*timed[*ToolCall] // by the id of the task that each started
	requests []timed[*Request]
}

type timed[T any] struct {
	value    T
	from, to time.Time
}

func (w *wireReader) read(st *catalog.Store, traceID string) error {
	head, err := st.Head(traceID)
	if err != nil {
		return err
	}
	for e, err := range st.TraceEvents(head, 1) {
		switch {
		case err != nil:
			return err
		case len(e.Faults) > 0:
			return ledger.Tampered(e.Faults...)
		case e.Channel == event.Gateway:
			w.addOfGateway(&e.Event, &e.Content)
		case e.Channel == event.Proxy:
			w.addOfProxy(&e.Event, &e.Content)
		}
	}
	return nil
}

func (w *wireReader) addOfGateway(e *event.Event, c *event.Content) {
	switch e.Kind {
	case event.Start:
		var start gateway.Beginning
		_ = json.Unmarshal([]byte(c.Metadata), &start) // without it, the replay expects less of the record
		w.Proxied = start.Proxied
	case event.ModelCall:
		if x, ok := provider.ReadExchange(e, c); ok && w.calls[e.ID] != nil {
			w.calls[e.ID].Wire = &x
		}
	case event.Note:
		if x := gateway.ReadHTTP(e, c); x != nil {
			w.requests = append(w.requests, timed[*Request]{value: &Request{HTTP: x}, from: e.Time})
		}
	case event.End:
		var end gateway.Recording
		_ = json.Unmarshal([]byte(c.Metadata), &end) // it holds an error if the program did not start
		w.ExitCode, w.Lost, w.Untouched = end.ExitCode, end.Lost, slices.Sorted(maps.Keys(end.Untouched))
	}
}

func (w *wireReader) addOfProxy(e *event.Event, c *event.Content) {
	open := w.tools[e.CallID]
	switch {
	case e.Kind == event.Note && gateway.AboutTask(c.Name):
		answer := toolAnswer(event.Error, c.Output)
		w.Tools = append(w.Tools, &ToolCall{gateway.ToolCall{Tool: c.Name, Arguments: c.Input, Task: true}, answer})
		if call := w.tasks[gjson.Get(c.Input, "taskId").Str]; call != nil {
			call.to = e.Time // the server was at work after it had given the handle
		}
	case e.Kind != event.ToolCall:
	case e.Phase == event.Request:
		call := &ToolCall{ToolCall: gateway.ToolCall{Tool: e.Tool, Arguments: c.Input}}
		w.Tools, w.tools[e.CallID] = append(w.Tools, call), &timed[*ToolCall]{value: call, from: e.Time}
	case open != nil:
		open.value.Answer, open.to = toolAnswer(e.Status, c.Output), e.Time
		if e.Status == event.Incomplete {
			w.tasks[cmp.Or(gjson.Get(c.Output, "taskId").Str, gjson.Get(c.Output, "task.taskId").Str)] = open
		}
	}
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

// finish puts the requests in the order in which they were made, which is not always
// that in which they were written.
func (w *wireReader) finish() {
	slices.SortStableFunc(w.requests, func(a, b timed[*Request]) int { return a.from.Compare(b.from) })
	for _, request := range w.requests {
		w.Requests = append(w.Requests, request.value)
	}
	for _, call := range w.tools {
		first, _ := slices.BinarySearchFunc(w.requests, call.from, func(r timed[*Request], t time.Time) int {
			return r.from.Compare(t)
		})
		for i := first; i < len(w.requests) && w.requests[i].from.Before(call.to); i++ {
			w.Requests[i].Optional = true
		}
	}
}
