package compare_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	model "agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

func TestContentThatWasNotRecordedIsNoVerdict(t *testing.T) {
	telemetry := []model.Source{{Channel: event.OTLP}}
	tool := func(name, arguments string) model.Step {
		return model.Step{Kind: event.ToolCall, Name: name, Input: arguments, Sources: telemetry}
	}
	mute := model.Step{Kind: event.ModelCall, Model: new(model.ModelCall), Sources: telemetry}
	for want, c := range map[string]struct {
		a, b    []model.Step
		verdict bool
	}{
		"Could not compare: the calls' replies were not recorded.":   {[]model.Step{mute}, []model.Step{mute}, false},
		"Could not compare: the calls' arguments were not recorded.": {[]model.Step{tool("f", "")}, []model.Step{tool("f", `{"n":1}`)}, false},
		"Could not compare 1 of 2 calls, whose arguments were not recorded. The rest behave alike.": {
			[]model.Step{tool("f", ""), tool("g", "{}")}, []model.Step{tool("f", ""), tool("g", "{}")}, false,
		},
		"A behavioural change at step 1.": {[]model.Step{tool("f", "")}, []model.Step{tool("g", "")}, true},
		"No behavioural change.":          {[]model.Step{mute, tool("f", "{}")}, []model.Step{mute, tool("f", "{}")}, true},
	} {
		result, err := compare.Runs(&model.Run{Steps: c.a}, &model.Run{Steps: c.b}, compare.Ignore{})
		require.NoError(t, err)
		assert.Equal(t, want, result.Headline)
		assert.Equal(t, c.verdict, result.Comparable, want)
	}
}

func TestReplies(t *testing.T) {
	type parts = []chat.Part
	say := func(words string) chat.Part { return chat.Part{Kind: chat.Text, Text: words} }
	use := func(tool, arguments string) chat.Part {
		return chat.Part{Kind: chat.ToolCall, Tool: tool, Text: arguments, CallID: tool + arguments}
	}
	f1, f2, g := use("f", `{"n":1}`), use("f", `{"n":2}`), use("g", "")
	for name, c := range map[string]struct {
		a, b parts
		want string
	}{
		"calls in another order": {parts{f1, f2, g}, parts{g, f2, use("f", `{ "n": 1.0, "rid": 7 }`)}, ""},
		"other arguments":        {parts{g, f1}, parts{f2, g}, "behavioural f n: 1 -> 2"},
		"another tool":           {parts{f1}, parts{g}, "behavioural f tool: f -> g"},
		"one more call":          {parts{f1}, parts{g, f1}, "behavioural g call: (none) -> g {}"},
		"words for a call":       {parts{f1}, parts{say("Sure?")}, `behavioural f call: f {"n":1} -> (none)`},
		"other words":            {parts{say("Done.")}, parts{say("Paid.")}, "cosmetic answer text: Done. -> Paid."},
		"words beside a call":    {parts{f1}, parts{say("Wait."), f1}, "cosmetic answer text: (none) -> Wait."},
		"no answer at all":       {parts{say("Done.")}, nil, "behavioural answer answer: Done. -> (none)"},
		"a structured answer":    {parts{say(`{"ok":true}`)}, parts{say(`{"ok":false}`)}, "behavioural answer ok: true -> false"},
		"the same one, fenced":   {parts{say(`{"a":1,"b":2}`)}, parts{say("```json\n{\"b\":2,\"a\":1,\"rid\":3}\n```")}, ""},
		"words for a structure":  {parts{say(`[1]`)}, parts{say("One.")}, "behavioural answer answer: [1] -> One."},
	} {
		got := ""
		if d := compare.Replies(&chat.Message{Parts: c.a}, &chat.Message{Parts: c.b}, []string{"rid"}); d.Class != "" {
			got = string(d.Class) + " " + d.Label + " " + d.Changes[0].String()
		}
		assert.Equal(t, c.want, got, name)
	}
}
