package files

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// ATIF is the Agent Trajectory Interchange Format. Its steps are the entries of a
// conversation.

func isTrajectory(v value) bool {
	return v.Get("steps").IsArray() &&
		(strings.HasPrefix(strings.ToUpper(v.Get("schema_version").Str), "ATIF") ||
			v.Get("steps.0.step_id").Exists() && v.Get("steps.0.source").Exists())
}

func (t *translation) trajectory(v value) {
	c := &conversation{
		whole: v, member: "steps", record: trajectoryRecord(v, topConversation),
		identity: jsonList(dialect.ATIF, v.Get("session_id"), v.Get("trajectory_id"), v.Get("agent.name")),
	}
	t.addSteps(c, v, c.record)
	t.put(c)
}

func trajectoryRecord(v value, id string) entry {
	return entry{
		Entry:    dialect.Entry{Format: dialect.ATIF, In: id, Copies: v.Get("steps.#(is_copied_context==true)").Exists()},
		isRecord: true, raw: withoutPath(withoutPath(v, []string{"steps"}), []string{"subagent_trajectories"}).Raw,
		agent: cmp.Or(v.Get("agent.name").Str, "agent"),
	}
}

// addSteps adds the steps of one agent. Each sub-agent that it holds follows the step
// that refers to it, or else the last.
func (t *translation) addSteps(c *conversation, v value, record entry) {
	if !t.admits(len(c.entries) + int(v.Get("steps.#").Int())) {
		return
	}
	subagents := map[string][]value{}
	for _, sub := range list(v.Get("subagent_trajectories")) {
		subagents[trajectoryID(sub)] = append(subagents[trajectoryID(sub)], sub)
	}
	delegate := func(id string) {
		for _, sub := range subagents[id] {
			t.addSubagent(c, sub, record.In)
		}
		delete(subagents, id)
	}

	model := v.Get("agent.model_name").Str
	for i, step := range list(v.Get("steps")) {
		role := dialect.StepRole(step)
		if role == "" {
			t.unreadable("a step's source", step.Get("source"), "system, user or agent")
		}
		e := entry{
			Entry: dialect.Entry{Format: dialect.ATIF, In: record.In}, raw: step.Raw, isReply: role == chat.Assistant,
			agent: record.agent, model: model, start: t.timeOf(step.Get("timestamp")), listed: i + 1,
		}
		if record.In != topConversation {
			e.listed = c.listed()
		}
		c.entries = append(c.entries, e)
		for _, ref := range list(step.Get("observation.results.#.subagent_trajectory_ref|@flatten")) {
			delegate(trajectoryID(ref))
		}
	}
	for _, sub := range list(v.Get("subagent_trajectories")) {
		delegate(trajectoryID(sub))
	}
}

func trajectoryID(v value) string { return get(v, "trajectory_id", "session_id").String() }

func (t *translation) addSubagent(c *conversation, v value, above string) {
	record := trajectoryRecord(v, dialect.SubAgent+strconv.Itoa(len(c.entries)))
	record.Above, record.listed = above, c.listed()
	for _, step := range slices.Backward(list(v.Get("steps"))) {
		record.start = cmp.Or(t.timeOf(step.Get("timestamp")), record.start)
		record.end = max(record.end, record.start)
	}
	c.entries = append(c.entries, record)
	t.addSteps(c, v, record)
}
