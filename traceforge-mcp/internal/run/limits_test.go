package run_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/quoted"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// FuzzReading puts any text where a span, a log record or a gateway has messages.
func FuzzReading(f *testing.F) {
	for _, seed := range []string{
		"", "[" + history + "]", asksTwo, `{'role': 'user', 'content': ('a',)}`, `[{"role":"tool"},["tool",null]]`, `{"messages":[[["user"`,
		`{"choices":[{"message":` + asksTwo + `}],"usage":{"prompt_tokens":1e99}}`, strings.Repeat(`{"input":[`, 200),
	} {
		f.Add(seed, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, parents uint8) {
		value := string(quoted.Append(nil, text))
		var events []event.Draft
		for i, attributes := range []string{
			gpt + `,"gen_ai.input.messages":$,"gen_ai.output.messages":$,"gen_ai.tool.definitions":$,"gen_ai.system_instructions":$`,
			`"openinference.span.kind":"LLM","input.value":$,"llm.input_messages.0.message":$,"llm.output_messages.0.message.contents":$,"metadata":$`,
			`"langfuse.observation.type":"generation","langfuse.observation.input":$,"langfuse.observation.usage_details":$,"output.value":$`,
			`"traceloop.span.kind":"tool","traceloop.entity.input":$,"traceloop.entity.output":$`,
			`"ai.operationId":"ai.generateText.doGenerate","ai.response.toolCalls":$,"ai.response.text":$`,
			agent("a") + `,"input.value":$,"output.value":$`,
		} {
			parent := int(parents) * (i + 1) % 7
			events = append(events, span{id: i + 1, parent: parent, end: 9, attributes: strings.ReplaceAll(attributes, "$", value)}.draft(t))
		}
		raw := events[0]
		raw.SpanID, raw.Content.Metadata = spanID(9), text
		events = append(events, raw, logRecord(1, 1, "gen_ai.choice", `"body":`+text), logRecord(7, 1, "gen_ai.tool.message", `"body":`+value),
			sealed(event.Gateway, event.ModelCall, 1, func(d *event.Draft) { d.Content = event.Content{Input: text, Output: text, Metadata: text} }))
		events = seal(events)
		for _, detail := range []run.Detail{run.Whole, run.Brief} {
			seen := map[int64]bool{}
			for _, s := range readAs(detail, events).Steps {
				for _, source := range s.Sources {
					seen[source.Seq] = true
				}
			}
			assert.Len(t, seen, len(events), "every event is behind a step")
		}
	})
}

// longRun yields an agent's loop of n turns, whose results have the given size.
func longRun(t testing.TB, n, size int, yield func(event.Draft)) {
	filler := strings.Repeat("x", size)
	asks := func(i int) string {
		return fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":"call_%d","function":{"name":"t","arguments":"{\"n\":%d}"}}]}`, i, i)
	}
	yield(span{id: 1, end: 10 * n, attributes: agent("a")}.draft(t))
	for i := range n {
		sent := fmt.Sprintf(`%s,%s,{"role":"tool","tool_call_id":"call_%d","content":"%d%s"}`, question, asks(i-1), i-1, i, filler)
		if i == 0 {
			sent = question
		}
		yield(span{id: 2 + 2*i, parent: 1, start: 10 * i, end: 10*i + 4, attributes: gpt + tokens(100, 10) + turnParts(sent, asks(i))}.draft(t))
		yield(span{id: 3 + 2*i, parent: 1, start: 10*i + 5, end: 10*i + 9, attributes: tool("t", fmt.Sprintf(`{"n":%d}`, i)) + `,"output.value":"` + filler + `"`}.draft(t))
	}
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestBriefReadingKeepsNoContent(t *testing.T) {
	const turns = 500
	before, r := heapInUse(), run.NewReader(run.Brief)
	longRun(t, turns, 10_000, func(d event.Draft) { r.Add(&d.Event, &d.Content) })
	assert.Less(t, (heapInUse()-before)/(2*turns), int64(1500), "bytes for each event of 10 kB")
	assert.EqualValues(t, turns, r.Run().ToolCalls)
}

// BenchmarkLongRun shows that the time for each event does not grow with the run.
func BenchmarkLongRun(b *testing.B) {
	for _, turns := range []int{250, 2500, 25_000} {
		var events []event.Draft
		longRun(b, turns, 100, func(d event.Draft) { events = append(events, d) })
		events = seal(events)
		b.Run(fmt.Sprint(len(events), " events"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				readAs(run.Brief, events)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(events)), "ns/event")
		})
	}
}
