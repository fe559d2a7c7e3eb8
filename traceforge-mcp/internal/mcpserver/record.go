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
	return required(word("trace_id", to, "The trace's id, from trace_start or search_traces."))
}

func spanID(d *event.Draft) param {
	return word("span_id", &d.ParentID, "The span of this trace in which it happened, from trace_span.")
}

func idempotencyKey(d *event.Draft) param {
	return prose("idempotency_key", &d.Key, "Any text unique to this write. A retry with the same key stores nothing twice.")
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
		description: "Start recording one run of an agent. Returns the trace_id that every other write needs.",
		draft: func(d *event.Draft) []param {
			d.Kind = event.Start
			return []param{
				required(word("agent_id", &d.Agent, "The agent's name, the same for all of its runs.")),
				required(prose("task_description", &d.Content.Text, "What the agent was asked to do.")),
				object("metadata", &d.Content.Metadata, "Anything to find the run by later, such as a ticket or a version."),
				idempotencyKey(d),
			}
		},
	}
}

func traceSpan() tool {
	return tool{
		name: "trace_span", title: "Open a span", effect: appends,
		description: "Open a named phase of a trace, to group tool calls and decisions. Returns its span_id. A span needs no closing.",
		draft: func(d *event.Draft) []param {
			d.Kind, d.SpanID = event.Span, uuid.NewString()
			return []param{
				traceID(&d.TraceID),
				required(prose("span_name", &d.Content.Name, "What this phase is for.")),
				word("parent_span_id", &d.ParentID, "The span of this trace that it lies in."),
				object("metadata", &d.Content.Metadata, "Anything else about the phase."),
				idempotencyKey(d),
			}
		},
	}
}

func traceToolCall() tool {
	return tool{
		name: "trace_tool_call", title: "Record a tool call", effect: appends,
		description: "Record one call to a tool, once it has returned or failed. Returns its event_id.",
		draft: func(d *event.Draft) []param {
			d.Kind = event.ToolCall
			return []param{
				traceID(&d.TraceID),
				spanID(d),
				required(word("tool_name", &d.Tool, "The tool that was called.")),
				required(object("args", &d.Content.Input, "The arguments, exactly as they were sent.")),
				required(prose("result_preview", &d.Content.Output, "The result or the error, or the part of it that matters.")),
				integer("tokens_used", &d.Usage.Unsplit, 0, event.MaxTokens, "Tokens spent on this step, if known."),
				required(milliseconds("duration_ms", &d.Duration, "How long the call took, in milliseconds.")),
				required(choice("status", &d.Status, "How the call went.", event.OK, event.Error, event.TimedOut)),
				word("model", &d.Model, "The model that spent tokens_used, to price them by. Without it a flat rate applies."),
				idempotencyKey(d),
			}
		},
	}
}

func traceDecision() tool {
	return tool{
		name: "trace_decision", title: "Record a decision", effect: appends,
		description: "Record a choice between options: what was chosen, why, and what was passed over. Returns its event_id.",
		draft: func(d *event.Draft) []param {
			d.Kind = event.Decision
			return []param{
				traceID(&d.TraceID),
				required(prose("reasoning", &d.Content.Text, "Why this action was chosen.")),
				required(list("alternatives_considered", &d.Content.Alternatives, "The options that were passed over.")),
				required(prose("chosen_action", &d.Content.Action, "What was decided, in a few words.")),
				required(share("confidence", &d.Content.Confidence, "How sure the agent was, from 0 to 1.")),
				spanID(d),
				idempotencyKey(d),
			}
		},
	}
}

func traceEnd() tool {
	return tool{
		name: "trace_end", title: "End a trace", effect: appends,
		description: "End a trace with its outcome. A trace ends once; a write after that is kept and marked late.",
		draft: func(d *event.Draft) []param {
			d.Kind, d.Final = event.End, true
			return []param{
				traceID(&d.TraceID),
				required(choice("outcome", &d.Outcome, "How the run went.", event.Success, event.Failure, event.Partial, event.Timeout)),
				prose("summary", &d.Content.Text, "What came of it, in a sentence or two."),
				idempotencyKey(d),
			}
		},
	}
}

func traceReview() tool {
	return tool{
		name: "trace_review", title: "Record a person's review", effect: appends,
		description: "Record that a named person approved, rejected, overrode or stopped a trace or one decision in it, " +
			"before or after its end. Call it only for what a person really said. The record shows that a model reported it.",
		draft: func(d *event.Draft) []param {
			d.Kind = event.Review
			return []param{
				traceID(&d.TraceID),
				filled(word("reviewer", &d.Content.Person, "The person's name.")),
				required(choice("verdict", &d.Status, "What they ruled.", query.Verdicts()...)),
				filled(prose("reason", &d.Content.Text, "Why, in their words.")),
				word("event_id", &d.Target, "The decision or other event of this trace that they ruled on. Leave it out for the whole trace."),
				idempotencyKey(d),
			}
		},
	}
}
