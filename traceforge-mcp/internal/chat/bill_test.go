package chat_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

func TestAllThatAResponseIsChargedFor(t *testing.T) {
	own := event.Usage{Input: 10, Output: 2}
	claude := func(usage, rest string) string {
		return `{"model":"sonnet","usage":{"input_tokens":10,"output_tokens":2` + usage + `}` + rest + `}`
	}
	iterations := func(first, last string) string {
		return `,"iterations":[{` + first + `},{"type":"` + last + `","model":"sonnet","input_tokens":10,"output_tokens":2}]`
	}
	declined := func(category string) string {
		return claude(iterations(`"type":"message","model":"fable","input_tokens":9`, "fallback_message"),
			`,"content":[{"type":"fallback","trigger":{"category":"`+category+`"}}]`)
	}
	extra := func(model string, output int64) []event.Extra {
		return []event.Extra{{Model: model, Usage: event.Usage{Input: 9, Output: output}}}
	}
	const work = `,"input_tokens":9,"output_tokens":5`
	const grounded = `","usageMetadata":{"promptTokenCount":10,"candidatesTokenCount":2},` +
		`"candidates":[{"groundingMetadata":{"webSearchQueries":["a","b"]}}]}`

	for name, c := range map[string]struct {
		body   string
		tier   string
		fees   event.Usage
		extras []event.Extra
	}{
		"standard speed": {body: claude(`,"service_tier":"standard","speed":"standard","inference_geo":"global"`, ""), tier: "standard"},
		"fast":           {body: claude(`,"service_tier":"standard","speed":"fast"`, ""), tier: "fast"},
		"fast in the US": {body: claude(`,"speed":"fast","inference_geo":"us"`, ""), tier: "fast+us"},

		"a tool loop":     {body: claude(iterations(`"type":"message"`+work, "message"), "")},
		"compaction":      {body: claude(iterations(`"type":"compaction"`+work, "message"), ""), extras: extra("sonnet", 5)},
		"an advisor":      {body: claude(iterations(`"type":"advisor_message","model":"opus"`+work, "message"), ""), extras: extra("opus", 5)},
		"declined midway": {body: claude(iterations(`"type":"message","model":"fable"`+work, "fallback_message"), ""), extras: extra("fable", 5)},
		"declined, free":  {body: declined("cyber")},
		"declined, paid":  {body: declined("bio"), extras: extra("fable", 0)},
		"refused midway":  {body: claude("", `,"stop_reason":"refusal"`)},

		"Anthropic's searches": {
			body: claude(`,"server_tool_use":{"web_search_requests":5,"web_fetch_requests":7}`, ""), fees: event.Usage{WebSearches: 5},
		},
		"OpenAI's searches": {
			body: claude("", `,"output":[{"type":"web_search_call","action":{"type":"search"}},`+
				`{"type":"web_search_call","action":{"type":"open_page"}},{"type":"file_search_call"}]`),
			fees: event.Usage{WebSearches: 1, FileSearches: 1},
		},
		"Google's by the query":  {body: `{"modelVersion":"gemini-3-pro` + grounded, fees: event.Usage{WebSearches: 2}},
		"Google's by the prompt": {body: `{"modelVersion":"gemini-2.5-pro` + grounded, fees: event.Usage{WebSearches: 1}},
	} {
		got := new(chat.Pool).Response(c.body)
		assert.Equal(t, c.tier, got.Tier, name)
		assert.Equal(t, own.Plus(c.fees), got.Usage, name)
		assert.Equal(t, c.extras, got.Extras, name)
	}

	refusal := `{"stop_reason":"refusal","stop_details":{"category":"cyber"},"usage":{"input_tokens":10,"output_tokens":0}}`
	assert.Equal(t, event.Unbilled, new(chat.Pool).Response(refusal).Tier)
	assert.Empty(t, new(chat.Pool).Response(strings.Replace(refusal, "cyber", "bio", 1)).Tier)

	var sum event.Usage
	many := new(chat.Pool).Response(claude(`,"iterations":[`+strings.Repeat(`{"type":"compaction"`+work+`},`, 99)+`{}]`, ""))
	for _, e := range many.Extras {
		sum = sum.Plus(e.Usage)
	}
	assert.Len(t, many.Extras, event.MaxExtras)
	assert.Equal(t, event.Usage{Input: 99 * 9, Output: 99 * 5}, sum)
}
