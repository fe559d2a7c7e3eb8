package mcpserver

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
)

func traceID(to *string) param {
	return required(word("trace_id", to, ""))
}

func spanID(d *event.Draft) param {
	return word("span_id", &d.ParentID, "From trace_span.")
}

func idempotencyKey(d *event.Draft) param {
	return prose("idempotency_key", &d.Key, "Makes a retry safe.")
}

// write starts to store a tool's draft as the caller's, and returns a function that waits
// for it. It refuses a write that they may not make.
func (s *service) write(ctx context.Context, d event.Draft) (wait func() (ledger.Receipt, error), err error) {
	if d.Kind == event.Review {
		receipt, err := query.WriteReview(ctx, s.store, d)
		return func() (ledger.Receipt, error) { return receipt, nil }, err
	}
	who := caller.Of(ctx)
	if !who.May(caller.Record) {
		return nil, fmt.Errorf("a token with the role %q may not %s", who.Role, caller.Record)
	}
	d.Sender = who.Name
	if d.Kind != event.Start {
		if err := query.CheckWriter(ctx, s.store, d.TraceID); err != nil {
			return nil, err
		}
	} else if d.Key != "" && !who.May(caller.ReadAll) {
		d.Key = who.Name + "\x00" + d.Key // or it could lead to someone else's trace
	}
	return s.store.Enqueue(d)[0].Wait, nil
}

func traceStart() tool {
	return tool{
		name: "trace_start", title: "Start a trace", effect: appends,
		description: "Start recording a run. Returns the trace_id that every other write needs.",
		draft: func(d *event.Draft) []param {
			d.Kind = event.Start
			return []param{
				required(word("agent_id", &d.Agent, "The same for all its runs.")),
				required(prose("task_description", &d.Content.Text, "What the agent was asked to do.")),
				object("metadata", &d.Content.Metadata, "Anything to find it by later."),
				idempotencyKey(d),
			}
		},
	}
}

func traceSpan() tool {
	return tool{
		name: "trace_span", title: "Open a span", effect: appends,
		description: "Open a named phase, to group calls and decisions. It needs no closing.",
		draft: func(d *event.Draft) []param {
			d.Kind, d.SpanID = event.Span, uuid.NewString()
			return []param{
				traceID(&d.TraceID),
				required(prose("span_name", &d.Content.Name, "")),
				word("parent_span_id", &d.ParentID, ""),
				object("metadata", &d.Content.Metadata, ""),
				idempotencyKey(d),
			}
		},
	}
}

func traceToolCall() tool {
	return tool{
		name: "trace_tool_call", title: "Record a tool call", effect: appends,
		description: "Record a tool call, once it has returned or failed.",
		draft: func(d *event.Draft) []param {
			d.Kind = event.ToolCall
			return []param{
				traceID(&d.TraceID),
				spanID(d),
				required(word("tool_name", &d.Tool, "")),
				required(object("args", &d.Content.Input, "Exactly as sent.")),
				required(prose("result_preview", &d.Content.Output, "The result or the error.")),
				integer("tokens_used", &d.Usage.Unsplit, 0, event.MaxTokens, ""),
				required(milliseconds("duration_ms", &d.Duration, "")),
				required(choice("status", &d.Status, "", event.OK, event.Error, event.TimedOut)),
				word("model", &d.Model, "To price tokens_used by."),
				idempotencyKey(d),
			}
		},
	}
}

func traceDecision() tool {
	return tool{
		name: "trace_decision", title: "Record a decision", effect: appends,
		description: "Record a choice between options, and why it was made.",
		draft: func(d *event.Draft) []param {
			d.Kind = event.Decision
			return []param{
				traceID(&d.TraceID),
				required(prose("reasoning", &d.Content.Text, "")),
				required(list("alternatives_considered", &d.Content.Alternatives, "")),
				required(prose("chosen_action", &d.Content.Action, "")),
				required(share("confidence", &d.Content.Confidence, "How sure the agent was.")),
				spanID(d),
				idempotencyKey(d),
			}
		},
	}
}

func traceEnd() tool {
	return tool{
		name: "trace_end", title: "End a trace", effect: appends,
		description: "End a trace, once, with its outcome.",
		draft: func(d *event.Draft) []param {
			d.Kind, d.Final = event.End, true
			return []param{
				traceID(&d.TraceID),
				required(choice("outcome", &d.Outcome, "", event.Success, event.Failure, event.Partial, event.Timeout)),
				prose("summary", &d.Content.Text, ""),
				idempotencyKey(d),
			}
		},
	}
}

func traceReview() tool {
	return tool{
		name: "trace_review", title: "Record a person's review", effect: appends,
		description: "Record a named person's ruling on a trace or one step. Call it only for what they really said.",
		draft: func(d *event.Draft) []param {
			d.Kind = event.Review
			return []param{
				traceID(&d.TraceID),
				filled(word("reviewer", &d.Content.Person, "")),
				required(choice("verdict", &d.Status, "", query.Verdicts()...)),
				filled(prose("reason", &d.Content.Text, "In their words.")),
				word("event_id", &d.Target, "The step, unless it is the whole trace."),
				idempotencyKey(d),
			}
		},
	}
}
