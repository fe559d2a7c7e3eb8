package files

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// ATIF is the Agent Trajectory Interchange Format. Its steps become the messages
// of a conversation. Two runs may have one session id, so the trace's id follows
// from the content.

func isTrajectory(v value) bool {
	return v.Get("steps").IsArray() &&
		(strings.HasPrefix(strings.ToUpper(v.Get("schema_version").Str), "ATIF") || v.Get("steps.0.step_id").Exists() && v.Get("steps.0.source").Exists())
}

func (t *translation) trajectory(v value) {
	if t.admits(int(v.Get("steps.#").Int())) {
		t.agentSteps(v, newTimeline(contentID(v), t.stepTimes(v)), "")
	}
}

func (t *translation) stepTimes(trajectory value) []wire.Uint64 {
	times := []wire.Uint64{0}
	for _, step := range list(trajectory.Get("steps")) {
		times = append(times, t.timeOf(step.Get("timestamp")))
	}
	return times
}

// agentSteps emits the spans of one agent, and of the sub-agents that it holds.
func (t *translation) agentSteps(v value, l *timeline, parentID string) {
	steps, agent := list(v.Get("steps")), v.Get("agent")
	if !t.admits(len(steps)) {
		return
	}
	for _, step := range steps {
		if roleOf(step) == "" {
			t.unreadable("a step's source", step.Get("source"), "system, user or agent")
		}
	}
	var as attributes
	as.add("session.id", v.Get("session_id"))
	as.add("atif.trajectory", without(v, "steps", "agent", "subagent_trajectories"))
	as.add("atif.agent", without(agent, "tool_definitions"))
	// The totals count where the steps have none, unless they cover an earlier file too.
	if totals := v.Get("final_metrics"); !v.Get("steps.#(is_copied_context==true)").Exists() {
		for _, count := range []string{"prompt_tokens", "completion_tokens", "cached_tokens"} {
			as.add("gen_ai.usage."+count, positive(totals.Get("total_"+count)))
		}
		as.add("gen_ai.usage.cost", positive(totals.Get("total_cost_usd")))
	}
	c := t.converse(l, cmp.Or(agent.Get("name").Str, "agent"), parentID, as)
	c.opening.add("gen_ai.tool.definitions", agent.Get("tool_definitions"))

	subagents := list(v.Get("subagent_trajectories"))
	for i, step := range steps {
		if i == len(steps)-1 { // so that with no times, the last word is this agent's
			c.delegate(subagents)
		}
		said, observed := stepMessages(step)
		switch calls := step.Get("llm_call_count"); {
		case roleOf(step) != chat.Assistant || step.Get("is_copied_context").Bool():
			c.hear(said)
		case calls.Raw == "0": // the harness acted without asking the model
			c.ran(append([]string{said}, observed...))
			observed = nil
		default:
			var call attributes
			call.add("gen_ai.request.model", parse(cmp.Or(get(step, "model_name").Raw, agent.Get("model_name").Raw)))
			call.under("gen_ai.usage.", without(step.Get("metrics"), "extra", "cost_usd"))
			call.under("gen_ai.usage.", step.Get("metrics.extra"))
			call.add("gen_ai.usage.cost", positive(step.Get("metrics.cost_usd")))
			call.add("atif.step", without(step, "message", "reasoning_content", "tool_calls", "observation", "metrics"))
			c.reply([]string{said}, t.timeOf(step.Get("timestamp")), call)
		}
		c.unsent = append(c.unsent, observed...)
	}
	c.end(slices.Max(t.stepTimes(v)))
}

// delegate emits sub-agents, each at its own times if it has any.
func (c *conversation) delegate(subagents []value) {
	for _, subagent := range subagents {
		if began := cmp.Or(c.stepTimes(subagent)...); began != 0 {
			defer func(now wire.Uint64) { c.now = now }(c.now)
			c.now = began
		}
		c.agentSteps(subagent, c.timeline, c.agent.SpanID)
	}
}

// message is a message as the reading knows it.
type message struct {
	Role      chat.Role      `json:"role"`
	Content   jsontext.Value `json:"content,omitzero"`
	Reasoning string         `json:"reasoning_content,omitzero"`
	Calls     []toolCall     `json:"tool_calls,omitempty"`
	CallID    string         `json:"tool_call_id,omitzero"`
	Failed    bool           `json:"is_error,omitzero"`
	// Rest keeps what else an observation says.
	Rest jsontext.Value `json:"atif,omitempty"`
}

type toolCall struct {
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
}

func (m message) String() string {
	encoded, _ := json.Marshal(m, lenient...) // every part was read as JSON
	return string(encoded)
}

func rawOf(v value) jsontext.Value {
	if !v.Exists() {
		return nil
	}
	return jsontext.Value(v.Raw)
}

// stepRoles gives the role for each source of a step.
var stepRoles = map[string]chat.Role{"agent": chat.Assistant, "user": chat.User, "system": chat.System}

func roleOf(step value) chat.Role { return stepRoles[strings.ToLower(step.Get("source").Str)] }

// stepMessages returns what a step says, and what it observed. A result that names
// no call belongs to the call in its own place or, if there is none, is what the
// harness told the model next.
func stepMessages(step value) (said string, observed []string) {
	m := message{
		Role:    roleOf(step),
		Content: rawOf(step.Get("message")), Reasoning: step.Get("reasoning_content").Str,
	}
	for _, call := range list(step.Get("tool_calls")) {
		m.Calls = append(m.Calls, toolCall{call.Get("tool_call_id").Str, call.Get("function_name").Str, rawOf(call.Get("arguments"))})
	}
	for i, result := range list(step.Get("observation.results")) {
		r := message{
			Role: chat.Tool, Content: rawOf(result.Get("content")), CallID: result.Get("source_call_id").Str,
			Failed: get(result, "is_error", "extra.is_error").Bool(), Rest: rawOf(without(result, "content", "source_call_id")),
		}
		switch {
		case r.CallID != "":
		case i < len(m.Calls):
			r.CallID = m.Calls[i].ID
		case m.Role == chat.Assistant:
			r.Role = chat.User
		default:
			r.Role = chat.System
		}
		observed = append(observed, r.String())
	}
	return m.String(), observed
}
