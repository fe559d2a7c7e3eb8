package modeldiff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
)

// offPath returns an entry for each way in which a changed program left its recorded
// path, other than by leaving out a model call.
func offPath(played *replay.Playback) (calls []comparison.Call) {
	add := func(class comparison.Class, detail string, changes ...compare.Change) {
		calls = append(calls, comparison.Call{Label: "program", Class: class, Detail: detail, Changes: changes})
	}
	for _, d := range played.Departures {
		class, detail := comparison.NotRebuilt, d.String()
		if d.Acts {
			class = comparison.Halted
		}
		if len(d.Changes) > 0 {
			detail += fmt.Sprintf(" (%s)", d.Changes[0])
		}
		add(class, detail, d.Changes...)
	}
	if more := played.Refused - len(played.Departures); more > 0 {
		add(comparison.NotRebuilt, text.Count(more, "more request")+" of it had no answer")
	}
	if len(calls) == 0 && played.Fails {
		add(comparison.Errored, fmt.Sprintf("it failed with exit code %d", played.ExitCode))
	}
	for _, missed := range played.Unasked {
		if missed.Call == nil {
			add(comparison.NotCalled, "it did not make "+missed.Name)
		}
	}
	return calls
}

// changedResult returns the first tool that gave a changed program another result than the
// one with which a call was recorded, and how they differ.
func (o *Options) changedResult(
	r *replay.Recording, call *replay.Call, asked *replay.Asked,
) (tool string, changes []compare.Change) {
	if len(asked.Changes) == 0 {
		return "", nil
	}
	request, _ := new(chat.Pool).Request(o.Player.Redact(o.Player.Providers.WithoutKeys(asked.Header).Replace(asked.Request)))
	recorded, given := latestResults(call.Model.Messages), latestResults(request.Messages)
	ignore := o.Player.Ignore.And(r.Ignore)
	for _, was := range recorded {
		at := slices.IndexFunc(given, func(p chat.Part) bool { return p.CallID != "" && p.CallID == was.CallID })
		if at < 0 {
			at = slices.IndexFunc(given, func(p chat.Part) bool { return p.Tool == was.Tool || p.Tool == "" || was.Tool == "" })
		}
		if at < 0 {
			continue
		}
		now := given[at]
		given = slices.Delete(given, at, at+1)
		changes = compare.Values("result", resultForm(ignore, was), resultForm(ignore, now))
		if call.Wire != nil && was.Failed != now.Failed {
			changes = append(changes, compare.Change{Field: "failed", A: fmt.Sprint(was.Failed), B: fmt.Sprint(now.Failed)})
		}
		if len(changes) > 0 {
			return text.Shorten(cmp.Or(was.Tool, now.Tool, "a tool"), 160), changes
		}
	}
	return "", nil
}

func resultForm(ignore compare.Ignore, result chat.Part) string {
	return strings.TrimSpace(ignore.Form(result.Text))
}

// latestResults returns the tools' results since the model's last turn, with the tools' names.
func latestResults(history []*chat.Message) (results []chat.Part) {
	tools := map[string]string{}
	for _, m := range history {
		if m.Role == chat.Assistant {
			results = nil
		}
		for _, call := range m.Of(chat.ToolCall) {
			tools[call.CallID] = call.Tool
		}
		for _, result := range m.Of(chat.ToolResult) {
			result.Tool = cmp.Or(result.Tool, tools[result.CallID])
			results = append(results, result)
		}
	}
	return results
}
