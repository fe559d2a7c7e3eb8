package cases

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile/standin"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
)

// checkRules says how a recording breaks some rules. It returns an error if one of them
// could not be checked, and none is broken.
func checkRules(rules []casefile.Rule, r *replay.Recording) (broken []string, err error) {
	made, standIns := toolCalls(r), standin.NewSet(r.StandIns)
	for _, rule := range rules {
		tool := cmp.Or(rule.MustCall, rule.MustNotCall, rule.Tool)
		ofTool := slices.DeleteFunc(slices.Clone(made), func(call chat.Part) bool { return call.Tool != tool })
		with := gjson.Parse(standIns.Hide(string(rule.With)))
		matching := slices.DeleteFunc(slices.Clone(ofTool), func(call chat.Part) bool {
			return with.Exists() && !includes(gjson.Parse(cmp.Or(call.Text, "{}")), with)
		})
		what := text.Join(" with ", tool, with.Raw)

		problem := ""
		switch {
		case rule.MustCall != "" && len(ofTool) == 0:
			problem = what + " must be called, and was not"
		case rule.MustCall != "" && len(matching) == 0:
			problem = what + " must be called, and it was called with " + text.Shorten(ofTool[0].Text, 300)
		case rule.MustNotCall != "" && len(matching) > 0:
			problem = what + " must not be called, and it was called with " + text.Shorten(cmp.Or(matching[0].Text, "{}"), 300)
		case rule.Tool != "" && len(matching) > *rule.MaxCalls:
			problem = fmt.Sprintf("%s was called %s, and max_calls is %d",
				what, text.Count(len(matching), "time"), *rule.MaxCalls)
		case rule.Tool == "" && rule.MaxCalls != nil && len(r.Calls) > *rule.MaxCalls:
			problem = fmt.Sprintf("the run has %s, and max_calls is %d", text.Count(len(r.Calls), "model call"), *rule.MaxCalls)
		case rule.MaxCost != nil:
			cost, unpriced := costOf(r)
			if cost > dollars(*rule.MaxCost) {
				problem = fmt.Sprintf("the run cost %v USD, and max_cost is %v", cost.USD(), *rule.MaxCost)
			} else if unpriced > 0 {
				err = fmt.Errorf("max_cost cannot be checked, since the cost of %s is not known",
					text.Count(unpriced, "model call"))
			}
		}
		if problem != "" {
			broken = append(broken, problem)
		}
	}
	if len(broken) > 0 {
		return broken, nil
	}
	return nil, err
}

func costOf(r *replay.Recording) (cost event.Cost, unpriced int) {
	for _, call := range r.Calls {
		cost += call.Cost
		if !call.Priced && !call.Failed() {
			unpriced++
		}
	}
	return cost, unpriced + r.Lost
}

// toolCalls returns those that a model asked for, and those of other tools that went to an MCP server.
func toolCalls(r *replay.Recording) (calls []chat.Part) {
	asked := map[string]bool{}
	for _, call := range r.Calls {
		for _, part := range call.Model.Reply.Of(chat.ToolCall) {
			calls, asked[part.Tool] = append(calls, part), true
		}
	}
	for _, call := range r.Tools {
		if !call.Task && !asked[call.Tool] {
			calls = append(calls, chat.Part{Kind: chat.ToolCall, Tool: call.Tool, Text: call.Arguments})
		}
	}
	return calls
}

// includes reports whether v is wanted or, if that is an object, has each of its members.
func includes(v, wanted gjson.Result) bool {
	if !wanted.IsObject() || !v.IsObject() {
		return compare.Fingerprint("["+cmp.Or(v.Raw, "null")+"]") == compare.Fingerprint("["+wanted.Raw+"]")
	}
	members := v.Map()
	for name, value := range wanted.Map() {
		if !includes(members[name], value) {
			return false
		}
	}
	return true
}
