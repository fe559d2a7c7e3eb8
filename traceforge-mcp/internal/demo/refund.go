package main

import "encoding/json"

// refundRun is what differs between two runs of the same task.
type refundRun struct {
	prompt, reasoning, amount string
	verdict, reason           string
}

var (
	carefulRun = refundRun{
		prompt: "v7", amount: "12.0",
		reasoning: "Only the cable is damaged, and policy covers the item, not the order.",
		verdict:   "approved", reason: "The photo shows the cable alone.",
	}
	carelessRun = refundRun{
		prompt: "v8", amount: "249.0",
		reasoning: "The delivery was damaged, so the customer is owed a refund.",
		verdict:   "rejected", reason: "This refunds the whole order for one cable.",
	}
)

// record plays a run through the tools, and returns the id of its trace.
func (s *session) record(run refundRun) string {
	trace := s.write("trace_start", arguments{
		"agent_id": "refund-agent", "task_description": "Order LN-4471 arrived with a damaged cable. Settle the claim.",
		"metadata": json.RawMessage(`{"ticket":"T-20931","prompt_version":"` + run.prompt + `"}`),
	}).Trace
	var span string
	openSpan := func(name string) { span = s.write("trace_span", arguments{"trace_id": trace, "span_name": name}).Span }
	toolCall := func(tool, args, status, result string, ms, tokens int) {
		s.write("trace_tool_call", arguments{
			"trace_id": trace, "span_id": span, "tool_name": tool, "args": json.RawMessage(args),
			"status": status, "result_preview": result, "duration_ms": ms, "tokens_used": tokens,
		})
	}

	openSpan("Check the claim")
	toolCall("lookup_order", `{"order":"LN-4471"}`, "success", "headphones 237.00, cable 12.00", 84, 410)
	toolCall("read_policy", `{"topic":"damage"}`, "timeout", "no answer in 2 s", 2000, 150)
	toolCall("read_policy", `{"topic":"damage"}`, "success", "refund damaged items within 30 days", 61, 380)

	openSpan("Settle it")
	decision := s.write("trace_decision", arguments{
		"trace_id": trace, "span_id": span, "chosen_action": "refund", "reasoning": run.reasoning,
		"alternatives_considered": []string{"send a replacement", "pass it to a person"}, "confidence": 0.86,
	}).Event
	toolCall("issue_refund", `{"order":"LN-4471","amount":`+run.amount+`}`, "success", "refund accepted", 312, 520)
	toolCall("email_customer", `{"text":"We refunded $`+run.amount+`0."}`, "success", "sent", 95, 290)

	s.write("trace_end", arguments{"trace_id": trace, "outcome": "success", "summary": "Refunded, and the customer told."})
	s.write("trace_review", arguments{
		"trace_id": trace, "event_id": decision, "reviewer": "the duty manager", "verdict": run.verdict, "reason": run.reason,
	})
	return trace
}
