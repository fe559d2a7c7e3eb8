package dialect

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// These read an [Entry] in the Agent Trajectory Interchange Format.

// readTrajectory reads what a trajectory has beside its steps.
func readTrajectory(r *record, f *Facts, record gjson.Result) {
	f.Session, f.Release = record.Get("session_id").String(), record.Get("agent.version").String()
	if r.whole() {
		f.Tools = r.pool.Tools(record.Get("agent.tool_definitions").Raw)
	}
	// The totals count where the steps have none, unless they cover an earlier file too.
	if r.get("copies") != "" {
		return
	}
	var tokens chat.TokenCounter
	totals := record.Get("final_metrics")
	for _, count := range []string{"prompt_tokens", "completion_tokens", "cached_tokens"} {
		tokens.Add(count, totals.Get("total_"+count).String())
	}
	f.Usage = tokens.Usage()
	f.statePositive(totals.Get("total_cost_usd").Raw)
}

var stepRoles = map[string]chat.Role{"agent": chat.Assistant, "user": chat.User, "system": chat.System}

// StepRole returns the role that a step's source stands for, or "" if ATIF has no such source.
func StepRole(step gjson.Result) chat.Role {
	return stepRoles[strings.ToLower(strings.TrimSpace(step.Get("source").Str))]
}

func readTrajectoryStep(r *record, f *Facts, step gjson.Result) {
	said := stepMessage(r, step)
	copied := step.Get("is_copied_context").Bool()
	switch {
	case copied: // from an earlier file, so it is only history
		f.Name, f.Plumbing, f.Text, f.Messages = "copied", true, said.Text(), []*chat.Message{said}
		if said.Role == chat.User {
			f.Task = f.Text
		}
	case said.Role == chat.User:
		f.prompted(said.Text(), r.get("resumes") != "")
		f.Messages = []*chat.Message{said}
	case said.Role == chat.System || step.Get("llm_call_count").Raw == "0": // the harness acted without asking the model
		f.Name, f.Plumbing, f.Text, f.Messages = string(said.Role), true, said.Text(), []*chat.Message{said}
		f.requested(said)
	default:
		f.replied(said)
		f.ModelName = cmp.Or(step.Get("model_name").Str, r.Model)
		var tokens chat.TokenCounter
		for _, metrics := range []string{"metrics", "metrics.extra"} {
			for name, count := range step.Get(metrics).All() {
				tokens.Add(name.Str, count.String())
			}
		}
		f.Usage = tokens.Usage()
		f.statePositive(step.Get("metrics.cost_usd").Raw)
	}
	readObservation(r, f, step, said, copied)
}

// stepMessage returns what a step says.
func stepMessage(r *record, step gjson.Result) *chat.Message {
	m := &chat.Message{Role: StepRole(step)}
	if thought := step.Get("reasoning_content").Str; thought != "" {
		m.Parts = append(m.Parts, chat.Part{Kind: chat.Reasoning, Text: thought})
	}
	m.Parts = append(m.Parts, partsIn(r, step.Get("message"))...)
	for _, call := range step.Get("tool_calls").Array() {
		m.Parts = append(m.Parts, chat.Part{
			Kind: chat.ToolCall, Tool: call.Get("function_name").Str,
			CallID: call.Get("tool_call_id").String(), Text: textOf(call.Get("arguments")),
		})
	}
	return m
}

// partsIn reads content that is a string, or a list of parts.
func partsIn(r *record, content gjson.Result) []chat.Part {
	switch text := textOf(content); {
	case text == "":
		return nil
	case content.IsArray():
		return r.pool.Message(text, chat.User).Parts
	default:
		return []chat.Part{{Kind: chat.Text, Text: text}}
	}
}

// readObservation adds what a step observed. A result that names no call belongs to the
// call in its own place or, if there is none, is what the harness told the model next.
func readObservation(r *record, f *Facts, step gjson.Result, said *chat.Message, copied bool) {
	calls := said.Of(chat.ToolCall)
	for i, result := range step.Get("observation.results").Array() {
		m := &chat.Message{Role: chat.User, Parts: partsIn(r, result.Get("content"))}
		if said.Role == chat.System {
			m.Role = chat.System
		}
		seen := f.Note()
		seen.Name, seen.Text, seen.Plumbing, seen.Continues = "observation", m.Text(), copied || m.Parts == nil, true

		id := result.Get("source_call_id").String()
		if id != "" || i < len(calls) {
			part := chat.Part{
				Kind: chat.ToolResult, Text: m.Text(), CallID: id,
				Failed: firstOf(result, "is_error", "extra.is_error").Bool(),
			}
			if id == "" {
				part.CallID = calls[i].CallID
			}
			m = &chat.Message{Role: chat.Tool, Parts: []chat.Part{part}}
			if !copied {
				seen.returned(part)
			}
		}
		if m.Parts != nil || seen.Kind == event.ToolCall {
			seen.Messages = []*chat.Message{m}
			f.More = append(f.More, seen)
		}
	}
}
