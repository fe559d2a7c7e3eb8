package replay

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
)

// toolUse is a model's call of a tool, and the result that a history gives it.
type toolUse struct {
	// key is the same in the record and in a replay, whose ids may differ.
	key, tool string
	result    *chat.Part
}

func useKey(call chat.Part) string { return call.Tool + " " + compare.Fingerprint(call.Text) }

// toolUses returns the calls of a history that have a result, in the order of the results.
func toolUses(messages []*chat.Message) (uses []toolUse) {
	var open []chat.Part
	for _, m := range messages {
		for i, part := range m.Parts {
			if part.Kind == chat.ToolCall {
				open = append(open, part)
			}
			if part.Kind != chat.ToolResult || len(open) == 0 {
				continue
			}
			// Where a sender gives no ids, results come in the order of their calls.
			at := max(0, slices.IndexFunc(open, func(call chat.Part) bool { return call.CallID == part.CallID }))
			uses = append(uses, toolUse{useKey(open[at]), open[at].Tool, &m.Parts[i]})
			open = slices.Delete(open, at, at+1)
		}
	}
	return uses
}

// noteAsked notes that a reply which the program has been given asks for some tools.
func (s *session) noteAsked(reply *chat.Message) {
	for _, call := range reply.Of(chat.ToolCall) {
		if _, asked := s.stopsBefore[useKey(call)]; !asked {
			s.stopsBefore[useKey(call)] = s.stops + s.box.Stops()
		}
	}
}

// refusedWrites holds what a program says when the sandbox refuses a write, which shows nowhere else.
var refusedWrites = []string{
	"read-only file system", "permission denied", "operation not permitted", "readonly database", "unable to open database",
}

// wasStopped reports whether the sandbox or the gateway has stopped anything since the
// model asked for a tool.
func (s *session) wasStopped(use toolUse) bool {
	before, asked := s.stopsBefore[use.key]
	said := strings.ToLower(use.result.Text)
	refusedWrite := slices.ContainsFunc(refusedWrites, func(words string) bool { return strings.Contains(said, words) })
	return asked && (s.stops+s.box.Stops() > before || refusedWrite && !s.Sandbox.Unsealed)
}

// restoration is a result that a stopped tool gave, and the recorded one in its place.
type restoration struct{ tool, given, recorded string }

// restore puts in asked the recorded result in place of each other one that a stopped tool gave.
func (s *session) restore(asked, recorded []*chat.Message) (done []restoration) {
	results := map[string][]string{}
	for _, use := range toolUses(recorded) {
		results[use.key] = append(results[use.key], use.result.Text)
	}
	for _, use := range toolUses(asked) {
		if len(results[use.key]) == 0 {
			continue
		}
		was := results[use.key][0]
		results[use.key] = results[use.key][1:]
		if s.Ignore.Form(was) != s.Ignore.Form(use.result.Text) && s.wasStopped(use) {
			done = append(done, restoration{use.tool, use.result.Text, was})
			use.result.Text = was
		}
	}
	return done
}

// restoredBody makes the same changes in a request's body, for a model to be asked it.
func restoredBody(body string, restorations []restoration) string {
	var restored strings.Builder
	values, end := resultValues(gjson.Parse(body), false), 0
	for _, r := range restorations {
		at := slices.IndexFunc(values, func(v gjson.Result) bool {
			return v.Index >= end && (v.Type == gjson.String && v.Str == r.given || v.Raw == r.given)
		})
		if at < 0 {
			continue
		}
		restored.WriteString(body[end:values[at].Index] + valueLike(values[at], r.recorded))
		end = values[at].Index + len(values[at].Raw)
	}
	return restored.String() + body[end:]
}

// resultValues returns, in order, the values of a request that could be a tool's result.
// Every API puts one under one of three names.
func resultValues(v gjson.Result, within bool) (values []gjson.Result) {
	if within {
		values = append(values, v)
	}
	if v.Type != gjson.JSON {
		return values
	}
	for name, inner := range v.All() {
		isResult := name.Str == "content" || name.Str == "output" || name.Str == "response"
		values = append(values, resultValues(inner, within || isResult)...)
	}
	return values
}

// valueLike returns text as a JSON value that may stand where v does.
func valueLike(v gjson.Result, text string) string {
	quoted := string(gjson.AppendJSONString(nil, text))
	switch {
	case !v.IsObject():
		return quoted
	case gjson.Valid(text) && gjson.Parse(text).IsObject():
		return text
	}
	return `{"result":` + quoted + "}"
}
