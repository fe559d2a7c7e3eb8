package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/reply"
)

// effect says what a tool does to the store's folder.
type effect int

const (
	reads   effect = iota
	appends        // an event
	exports        // a file, in place of the same trace's last one
)

// tool is one MCP tool.
type tool struct {
	name, title, description string
	effect                   effect

	// draft, for a tool that appends, binds its parameters to the fields of d.
	draft func(d *event.Draft) []param
	// bind, for any other tool, returns parameters bound to new variables, and
	// the function that answers once they are set.
	bind func() ([]param, answer)
}

type answer func(context.Context) (reply.Reply, error)

func (t tool) params() []param {
	if t.effect == appends {
		return t.draft(new(event.Draft))
	}
	params, _ := t.bind()
	return params
}

func (t tool) definition() mcp.Tool {
	input := mcp.ToolInputSchema{Type: "object", Properties: map[string]any{}}
	for _, p := range t.params() {
		input.Properties[p.name], input.PropertyOrder = p.schema(), append(input.PropertyOrder, p.name)
		if p.required {
			input.Required = append(input.Required, p.name)
		}
	}
	return mcp.Tool{
		Name: t.name, Title: t.title, Description: t.description, InputSchema: input,
		Annotations: mcp.ToolAnnotation{
			ReadOnlyHint: new(t.effect == reads), DestructiveHint: new(false),
			IdempotentHint: new(t.effect != appends), OpenWorldHint: new(false),
		},
	}
}

func (s *service) handler(t tool) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (result *mcp.CallToolResult, _ error) {
		s.calls.Add(1)
		result = new(mcp.CallToolResult)
		defer func() {
			if cause := recover(); cause != nil {
				slog.Error("tool failed", "tool", t.name, "panic", cause, "stack", string(debug.Stack()))
				fill(result, reply.Reply{}, errors.New("internal error; the server's standard error has the details"))
			}
		}()

		m := messageOf(ctx)
		if m.arguments == nil {
			m.arguments = request.Params.RawArguments
		}
		if t.effect == appends {
			s.record(ctx, t, m, result)
		} else {
			s.answer(ctx, t, m, result)
		}
		return result, nil
	}
}

// record queues a tool's event. If the transport allows, it leaves result to be
// filled in later, so that the next write can share the commit.
func (s *service) record(ctx context.Context, t tool, m *message, result *mcp.CallToolResult) {
	d := event.Draft{Event: event.Event{Channel: event.MCP}, Strict: true}
	unknown, err := decode(t.name, m.arguments, t.draft(&d))
	if err != nil {
		fill(result, reply.Reply{}, err)
		return
	}
	note := ""
	if len(unknown) > 0 {
		d.Content.Extra = unknown.JSON()
		note = fmt.Sprintf("Kept with the event as extra_arguments, since %s does not know them: %s.",
			t.name, firstNames(unknown))
	}
	wait, err := s.write(ctx, d)
	if err != nil {
		fill(result, reply.Reply{}, err)
		return
	}
	finish := func() {
		var receipt query.Receipt
		written, err := wait()
		if err == nil {
			receipt, err = query.ReceiptOf(s.store, written)
		}
		fill(result, reply.Of(reply.Receipt(receipt)), err, note)
	}
	if m.later != nil {
		m.later(finish)
	} else {
		finish()
	}
}

func (s *service) answer(ctx context.Context, t tool, m *message, result *mcp.CallToolResult) {
	params, run := t.bind()
	unknown, err := decode(t.name, m.arguments, params)
	if err == nil {
		err = refuseUnknown(t.name, unknown, params)
	}
	if err != nil {
		fill(result, reply.Reply{}, err)
		return
	}
	made, err := run(ctx)
	fill(result, made, err, made.Note)
}

// maxError is the most bytes of an error's text in a reply: it may quote input.
const maxError = 2000

// fill makes result the reply, with a block for each note that is not empty, or
// else the error.
func fill(result *mcp.CallToolResult, made reply.Reply, err error, notes ...string) {
	if err != nil {
		result.IsError, notes = true, nil
		made = reply.Of(struct {
			Error string `json:"error"`
			Hint  string `json:"hint,omitzero"`
		}{text.Shorten(err.Error(), maxError), hint.Of(err)})
	}
	result.Content = []mcp.Content{mcp.NewTextContent(made.JSON)}
	for _, note := range notes {
		if note != "" {
			result.Content = append(result.Content, mcp.NewTextContent(note))
		}
	}
}
