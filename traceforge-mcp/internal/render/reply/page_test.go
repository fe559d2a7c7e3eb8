package reply

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

type pageRead struct {
	Erased     bool       `json:"erased"`
	Spans      []stepRead `json:"spans"`
	Events     []stepRead `json:"events"`
	Outline    []string   `json:"outline"`
	Integrity  string     `json:"integrity"`
	MoreFaults int        `json:"more_faults"`
	NextCursor string     `json:"next_cursor"`
}

type stepRead struct {
	Seq      int64          `json:"seq"`
	Erased   bool           `json:"erased"`
	Args     jsontext.Value `json:"args"`
	Children []stepRead     `json:"children"`
}

func seqs(steps []stepRead) (all []int64) {
	for _, step := range steps {
		all = append(append(all, step.Seq), seqs(step.Children)...)
	}
	return all
}

func pageAt(t testing.TB, st *catalog.Store, cursor string, read func(*query.Run, StepCursor) (Reply, error)) (Reply, error) {
	at, err := ParseStepCursor(cursor)
	require.NoError(t, err)
	r, err := query.ReadPart(t.Context(), st, "t", at.Part)
	require.NoError(t, err)
	return read(r, at)
}

func pages(t *testing.T, st *catalog.Store, read func(*query.Run, StepCursor) (Reply, error)) (all []pageRead) {
	r := open(t, st, "t")
	for cursor := ""; len(all) == 0 || cursor != ""; cursor = all[len(all)-1].NextCursor {
		at, err := ParseStepCursor(cursor)
		require.NoError(t, err)
		reply, err := read(r, at)
		all = append(all, decoded[pageRead](t, reply, err))
	}
	return all
}

// awkward returns text that grows when it is escaped or indented.
func awkward(random *rand.Rand, most int) string {
	n := random.IntN(1 + most>>random.IntN(12))
	switch unit := []string{"\x01", "<", `"`, "あ", "\u2028", "array", "nested"}[random.IntN(7)]; unit {
	case "array":
		return "[" + strings.Repeat("0,", n/2) + "0]"
	case "nested":
		return strings.Repeat("[", n/2) + strings.Repeat("]", n/2)
	default:
		return strings.Repeat(unit, n/len(unit))
	}
}

func TestEveryPageFitsAndEveryStepIsOnOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	name, long := func() string { return awkward(random, 1000) }, func() string { return awkward(random, 50_000) }
	worst := strings.Repeat("\x01", 1000)
	r := &script{id: "t"}
	r.add(event.MCP, event.Start, ev{Agent: worst}, content{Text: strings.Repeat(worst, 20), Metadata: strings.Repeat(worst, 20)})
	var spans, events []int64
	for seq := int64(2); seq < 40; seq++ {
		e := ev{Tool: name(), Model: name(), ParentID: fmt.Sprint(random.IntN(40))}
		kind := []event.Kind{event.Span, event.ToolCall, event.ModelCall, event.Decision, event.Review}[random.IntN(5)]
		if kind == event.Span || random.IntN(3) == 0 {
			e.SpanID, spans = fmt.Sprint(seq), append(spans, seq)
		}
		if kind != event.Span {
			events = append(events, seq)
		}
		r.add(event.OTLP, kind, e, content{
			Text: long(), Name: long(), Input: long(), Output: long(), Metadata: long(), Extra: long(), Action: long(), Person: long(),
			Alternatives: slices.Repeat([]string{name()}, random.IntN(1+5000>>random.IntN(12))),
		})
	}
	st := storetest.New(t)
	r.store(t, st)

	var gotSpans, gotEvents []int64
	for _, page := range pages(t, st, Page) {
		gotSpans, gotEvents = append(gotSpans, seqs(page.Spans)...), append(gotEvents, seqs(page.Events)...)
	}
	assert.Subset(t, spans, gotSpans)
	assert.Subset(t, slices.Concat(gotSpans, gotEvents), spans, "a call with nothing inside it is only an event")
	assert.Equal(t, events, slices.Compact(gotEvents), "a prompt may be found in a model call")

	lines := 0
	for _, page := range pages(t, st, Outline) {
		lines += len(page.Outline)
	}
	assert.Len(t, open(t, st, "t").Conversation(), lines)
}

func longRun(id string, calls int, args string) *script {
	r := &script{id: id}
	r.add(event.MCP, event.Span, ev{SpanID: "s"}, content{Name: "work"})
	for i := range calls {
		r.add(event.MCP, event.ToolCall, ev{Tool: "step", ParentID: "s", Status: event.OK}, content{Input: fmt.Sprintf(args, i)})
	}
	return r
}

func TestAPageJudgesItsHeaderAndTheEventsReadForIt(t *testing.T) {
	st, r := catalog.New(t.TempDir()), &script{id: "t"}
	r.add(event.MCP, event.Start, ev{Agent: "honest"}, content{Metadata: `{"ticket":"LN-1"}`})
	r.drafts = append(r.drafts, longRun("t", 2100, `{"n":%d}`).drafts...)
	r.store(t, st)
	page := func(part int) pageRead {
		reply, err := pageAt(t, st, StepCursor{Part: part}.String(), Page)
		return decoded[pageRead](t, reply, err)
	}

	storetest.Replace(t, st, "payloads", `:209`, `:888`) // 209 and 2090 to 2099
	assert.Equal(t, catalog.Verified, page(2).Integrity)
	assert.Equal(t, catalog.Tampered, page(4).Integrity)
	assert.Equal(t, 1, decoded[pageRead](t, Reply{JSON: compact(Trace(open(t, st, "t"), nil))}, nil).MoreFaults)

	storetest.Replace(t, st, "payloads", "LN-1", "LN-2")
	assert.Equal(t, catalog.Tampered, page(2).Integrity, "the header quotes the first event")
}

func TestAnEditedSummaryIsNeverAPagesHeader(t *testing.T) {
	st := catalog.New(t.TempDir())
	everyKind().store(t, st)
	storetest.Replace(t, st, "records", "helper", "forger")
	_, err := query.ReadPart(t.Context(), catalog.New(st.Dir()), "t", 0)
	assert.ErrorContains(t, err, "not the one that was signed")
}

func TestACursorFindsItsStepAfterAnEarlierOneArrives(t *testing.T) {
	st, r := storetest.New(t), longRun("t", 300, `{"n":%d}`)
	for i := range r.drafts {
		r.drafts[i].Channel = event.OTLP
	}
	storetest.Append(t, st, r.drafts[2:]...)
	before := pages(t, st, Page)
	storetest.Append(t, st, r.drafts[:2]...)
	reply, err := pageAt(t, st, before[0].NextCursor, Page)
	assert.Equal(t, before[1].Events[0].Seq, decoded[pageRead](t, reply, err).Events[0].Seq)
}

func TestDeepNestingIsFlattenedNotRefused(t *testing.T) {
	r := &script{id: "t"}
	for i := range 250 {
		r.add(event.MCP, event.Span, ev{SpanID: fmt.Sprint(i), ParentID: fmt.Sprint(i - 1)}, content{})
	}
	deep := strings.Repeat("[", 9999) + strings.Repeat("]", 9999)
	r.add(event.MCP, event.ToolCall, ev{}, content{Input: deep})
	tr := r.store(t, storetest.New(t))

	var whole pageRead
	require.NoError(t, json.Unmarshal([]byte(compact(Trace(tr, tr.Steps))), &whole))
	assert.Len(t, whole.Spans, 3)
	assert.Len(t, seqs(whole.Spans), 250)
	assert.Equal(t, `"`+deep+`"`, string(whole.Events[0].Args))
}

func TestPartsFromBeforeAndAfterAChangeAreNotJoined(t *testing.T) {
	st, r := storetest.New(t), &script{id: "t"}
	r.add(event.Hook, event.ToolCall, ev{CallID: "c", Phase: event.Request}, content{Input: strings.Repeat("x", 100_000)})
	r.add(event.Hook, event.ToolCall, ev{CallID: "c", Phase: event.Result, Status: event.OK}, content{})
	id := storetest.Append(t, st, r.drafts[0])[0].Event.ID
	reply, err := readEvent(t, st, id, "")
	cursor := *decoded[pieceJSON](t, reply, err).NextCursor
	storetest.Append(t, st, r.drafts[1])
	_, err = readEvent(t, st, id, cursor)
	assert.ErrorContains(t, err, "cursor")
}

func TestASearchKeepsItsRowsOrSaysHowToGoOn(t *testing.T) {
	st := storetest.New(t)
	var drafts []event.Draft
	for agent, task := range map[string]string{"terse": "Refund an order", "wordy": strings.Repeat("あ", 5000)} {
		drafts = append(drafts, slices.Repeat([]event.Draft{{Event: ev{Kind: event.Start, Channel: event.MCP, Agent: agent}, Content: content{Text: task}}}, 100)...)
	}
	storetest.Append(t, st, drafts...)

	reply := search(t, st, "terse", "")
	assert.Len(t, decoded[[]rowJSON](t, reply, nil), 100)
	assert.Empty(t, reply.Note)

	reply = search(t, st, "wordy", "")
	rows := decoded[[]rowJSON](t, reply, nil)
	assert.Equal(t, map[string]int{"task_description": 15000}, rows[0].Truncated)
	last := rows[len(rows)-1].TraceID
	assert.Contains(t, reply.Note, `before="`+last+`"`)
	assert.Len(t, decoded[[]rowJSON](t, search(t, st, "wordy", last), nil), 100-len(rows))
}

func TestStatsKeepTheFirstGroupsThatFit(t *testing.T) {
	tools := make([]catalog.Group, 1000)
	tools[0].Name = "first"
	stats := decoded[Stats](t, StatsOf(catalog.Stats{Groups: map[catalog.By][]catalog.Group{catalog.ByTool: tools}}).Reply(), nil)
	assert.Equal(t, "first", stats.Tools[0].Name)
	assert.Equal(t, map[string]int{"by_tool": 1000}, stats.Truncated)
}

func TestAComparisonComesInPagesThatAddUp(t *testing.T) {
	st := storetest.New(t)
	a, b := longRun("a", 300, `{"n":%d,"v":1}`), longRun("b", 300, `{"n":%d,"v":2}`)
	for i := 1; i <= 100; i++ {
		b.drafts[i].Content = content{Input: a.drafts[i].Content.Input, Output: "another answer"}
	}
	storetest.Append(t, st, append(a.drafts, b.drafts...)...)
	want, err := compare.Stored(t.Context(), st, "a", "b", nil)
	require.NoError(t, err)
	require.NotEmpty(t, want.Other)

	type comparison struct {
		compare.Result
		NextCursor string `json:"next_cursor"`
	}
	reply, err := Comparison(want, "")
	got := decoded[comparison](t, reply, err)
	require.NotEmpty(t, got.NextCursor)
	for got.NextCursor != "" {
		reply, err = Comparison(want, got.NextCursor)
		next := decoded[comparison](t, reply, err)
		got.Following, got.Other, got.NextCursor = append(got.Following, next.Following...), append(got.Other, next.Other...), next.NextCursor
	}
	assert.Equal(t, compact(want), compact(got.Result))
}

func BenchmarkPage(b *testing.B) {
	for _, calls := range []int{999, 50_000} {
		st := catalog.New(b.TempDir())
		longRun("t", calls, `{"n":%d}`).store(b, st)
		b.Run(fmt.Sprint(calls), func(b *testing.B) {
			for b.Loop() {
				_, err := pageAt(b, st, StepCursor{Part: calls / 1000}.String(), Page)
				require.NoError(b, err)
			}
		})
	}
}
