package compare_test

import (
	"strings"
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
		"other arguments":        {parts{g, f1}, parts{f2, g}, "f 1: n: 1 -> 2"},
		"another tool":           {parts{f1}, parts{g}, "tools: tool: f -> g; lacks words, answer, f 1"},
		"one more call":          {parts{f1}, parts{g, f2}, "tools: call: (none) -> g {}; f 1: n: 1 -> 2; lacks words, answer"},
		"one call fewer":         {parts{f1, f2}, parts{f2}, `tools: call: f {"n":1} -> (none); lacks words, answer, f 1`},
		"other words":            {parts{say("Done.")}, parts{say("Paid.")}, "words: text: Done. -> Paid. (prose)"},
		"other spacing":          {parts{say("All done.")}, parts{say("All\ndone. ")}, ""},
		"words beside a call":    {parts{f1}, parts{say("Wait."), f1}, "words: text: (none) -> Wait. (prose)"},
		"no answer at all":       {parts{say("Done.")}, nil, "words: text: Done. -> (none)"},
		"a structured answer":    {parts{say(`{"ok":true}`)}, parts{say(`{"ok":false}`)}, "answer: ok: true -> false"},
		"the same one, fenced":   {parts{say(`{"a":1,"b":2}`)}, parts{say("```json\n{\"b\":2,\"a\":1,\"rid\":3}\n```")}, ""},
		"words for a structure":  {parts{say(`[1]`)}, parts{say("It is one.")}, "answer: answer: [1] -> It is one."},
		"each argument by itself": {
			parts{use("f", `{"city":"New York","note":"It is paid.","zh":"退款已经批准了"}`)}, parts{use("f", `{"city":"Old York","note":"Paid.","zh":"不行"}`)},
			`f 1: city: "New York" -> "Old York"; f 1: note: "It is paid." -> "Paid." (prose); f 1: zh: "退款已经批准了" -> "不行" (prose)`,
		},
		"JSON in a string": {parts{use("f", `{"body":"{\"a\": 1, \"b\": 2}"}`)}, parts{use("f", `{"body":"{\"b\":3,\"a\":1}"}`)}, "f 1: body.b: 2 -> 3"},
		"parallel calls with ids": {
			parts{use("f", `{"n":1,"id":1}`), use("f", `{"n":2,"id":2}`)}, parts{use("f", `{"n":2,"id":3}`), use("f", `{"n":1,"id":4}`)},
			"f 1: id: 1 -> 4; f 2: id: 2 -> 3",
		},
	} {
		var got []string
		found, lacks := compare.Replies(&chat.Message{Parts: c.a}, &chat.Message{Parts: c.b}, compare.Ignore{Keys: []string{"rid"}})
		for _, d := range found {
			assert.NotEmpty(t, d.Value, name)
			got = append(got, d.Part+": "+d.Change.String()+map[bool]string{true: " (prose)"}[d.Prose != nil])
		}
		if lacks != nil {
			got = append(got, "lacks "+strings.Join(lacks, ", "))
		}
		assert.Equal(t, c.want, strings.Join(got, "; "), name)
	}
}
