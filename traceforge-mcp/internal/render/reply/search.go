package reply

import (
	"fmt"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/outline"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// shortTask is the most bytes of a task that a row shows when room is short.
const shortTask = 200

type rowJSON struct {
	TraceID    string  `json:"trace_id"`
	Agent      string  `json:"agent_id"`
	Task       string  `json:"task_description"`
	Status     string  `json:"status"`
	Outcome    *string `json:"outcome"`
	StartedAt  *string `json:"started_at"`
	EndedAt    *string `json:"ended_at"`
	DurationMS *int64  `json:"duration_ms"`
	Events     int64   `json:"events_count"`
	Spans      int64   `json:"spans_count"`

	Session      string         `json:"session_id,omitzero"`
	User         string         `json:"user_id,omitzero"`
	Project      string         `json:"project,omitzero"`
	Branch       string         `json:"branch,omitzero"`
	Release      string         `json:"release,omitzero"`
	Senders      []string       `json:"senders,omitempty"`
	Marks        []string       `json:"marks,omitempty"`
	Scores       []string       `json:"scores,omitempty"`
	Repeat       run.Repeat     `json:"most_repeated_call,omitzero"`
	Errors       int64          `json:"errors_count,omitzero"`
	Denied       int64          `json:"denied_count,omitzero"`
	Cost         float64        `json:"estimated_cost,omitzero"`
	Unpriced     int64          `json:"unpriced_calls,omitzero"`
	Guessed      int64          `json:"guessed_calls,omitzero"`
	Housekeeping bool           `json:"housekeeping,omitzero"`
	Erased       bool           `json:"erased,omitzero"`
	Integrity    string         `json:"integrity,omitzero"`
	Faults       []faultJSON    `json:"faults,omitempty"`
	Truncated    map[string]int `json:"truncated,omitempty"`
}

// Rows returns the JSON of a list of runs.
func Rows(runs []catalog.Summary) any { return rows(runs, catalog.MaxListedTask) }

func rows(runs []catalog.Summary, taskLimit int) []rowJSON {
	shapes := make([]rowJSON, len(runs))
	for i, r := range runs {
		c := &clipper{limit: catalog.MaxListedTask}
		shapes[i] = rowJSON{
			TraceID: r.ID, Agent: r.Agent, Task: r.Task, Status: r.Status(), Outcome: orNull(string(r.Outcome)),
			StartedAt: recorded(r.Started, r.Undated), EndedAt: recorded(r.Ended, r.Undated), DurationMS: durationOf(&r),
			Events: r.Events(), Spans: r.Spans,
			Session: c.text("session_id", r.Session), User: c.text("user_id", r.User),
			Project: c.text("project", r.Project), Branch: c.text("branch", r.Branch),
			Release: c.text("release", r.Release), Senders: c.list("senders", r.NamedSenders()),
			Marks: outline.RowMarks(&r), Scores: c.scores(r.Scores), Repeat: r.Repeat,
			Errors: r.Errors, Denied: r.Denied, Cost: r.USD(), Unpriced: r.Unpriced,
			Guessed:      r.Guessed,
			Housekeeping: r.Housekeeping, Erased: r.Erased(), Faults: faultsJSON(r.Faults),
		}
		if r.TaskBytes > min(taskLimit, len(r.Task)) {
			shapes[i].Task = text.Clip(r.Task, taskLimit-len("…")) + "…"
			c.noteCut("task_description", r.TaskBytes)
		}
		shapes[i].Truncated = c.cut
		if len(r.Faults) > 0 {
			shapes[i].Integrity = catalog.Tampered
		}
	}
	return shapes
}

func (c *clipper) scores(scores []run.Score) []string {
	var all []string
	for _, score := range scores {
		all = append(all, outline.Score(score))
	}
	return c.list("scores", all)
}

// Search returns what a search found as a bare array, with a note if the search
// stopped early or the page was cut. To keep every row it first gives up the ends of long tasks.
func Search(found catalog.Found) Reply {
	shapes := rows(found.Runs, catalog.MaxListedTask)
	reply, shown := Reply{JSON: byLines(shapes)}, len(shapes)
	if !fits(reply.JSON) {
		shapes = rows(found.Runs, shortTask)
		reply.JSON, shown = fit(len(shapes), func(n int) string { return byLines(shapes[:n]) })
	}
	switch {
	case shown < len(shapes):
		reply.Note = fmt.Sprintf(
			"Only the first %d of the %d traces found fit in this reply. To go on, search again with before=%q.",
			shown, len(shapes), shapes[shown-1].TraceID)
	case found.More:
		reply.Note = fmt.Sprintf("More traces match than these %d. To go on, search again with before=%q.",
			shown, shapes[shown-1].TraceID)
	case found.StoppedAt != "":
		reply.Note = fmt.Sprintf("The search stopped early, so older traces may match too. "+
			"To go on, search again with before=%q.", found.StoppedAt)
	}
	reply.Note = strings.TrimSpace(reply.Note + " " + found.UnreadNote())
	return reply
}
