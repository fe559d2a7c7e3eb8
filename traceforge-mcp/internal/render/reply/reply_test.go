package reply

import (
	stdjson "encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

type (
	ev      = event.Event
	content = event.Content
)

// script collects the drafts of one trace, a second apart.
type script struct {
	id     string
	drafts []event.Draft
}

func (r *script) add(channel event.Channel, kind event.Kind, e ev, c content) {
	e.TraceID, e.Channel, e.Kind = r.id, channel, kind
	e.Time = time.Date(2026, 9, 22, 10, 0, len(r.drafts), 0, time.UTC)
	r.drafts = append(r.drafts, event.Draft{Event: e, Content: c})
}

func (r *script) store(t testing.TB, st *catalog.Store) *query.Run {
	storetest.Append(t, st, r.drafts...)
	return open(t, st, r.id)
}

func open(t testing.TB, st *catalog.Store, id string) *query.Run {
	opened, err := query.Read(t.Context(), st, id)
	require.NoError(t, err)
	return opened
}

// everyKind is a run with a step of every kind, from every channel.
func everyKind() *script {
	r := &script{id: "t"}
	usage := event.Usage{Input: 900, Output: 100, CacheRead: 400}
	r.add(event.Hook, event.Start, ev{Agent: "helper"}, content{Dir: "/srv/shop", Metadata: `{"source":"startup"}`})
	r.add(event.Hook, event.Prompt, ev{}, content{Text: "Refund the\n  cable"})
	r.add(event.OTLP, event.Span, ev{SpanID: "plan", Duration: 2 * time.Second, Usage: usage}, content{Name: "plan", Metadata: `{"gen_ai.agent.name":"helper"}`})
	r.add(event.OTLP, event.ModelCall,
		ev{SpanID: "chat", ParentID: "plan", Model: "small-1", Status: event.OK, Duration: 1234567890, Usage: usage, Cost: 1_500_000, Priced: true},
		content{Name: "chat small-1", Input: `[{"role":"user","content":"\u8fd4\u91d1"}]`, Output: "I will look it up."})
	r.add(event.Import, event.ModelCall, ev{Model: "home-made", Status: event.Error, Usage: event.Usage{Input: 5}}, content{Input: "plain words", Output: "overloaded"})
	r.add(event.Hook, event.ToolCall, ev{Tool: "Bash", CallID: "c1", Phase: event.Request, Redactions: 1}, content{Input: `{"command":"curl -H [REDACTED]"}`})
	r.add(event.Proxy, event.ToolCall, ev{Tool: "read_file", CallID: "c2", Phase: event.Request}, content{Input: `{"path":"a.txt"}`})
	r.add(event.Hook, event.ToolCall, ev{Tool: "Bash", CallID: "c1", Phase: event.Result, Status: event.Denied},
		content{Output: "not \x1b[31mallowed\u202e\nhere", Metadata: `{"mode":"plan"}`})
	r.add(event.Hook, event.Note, ev{}, content{Name: "PreCompact", Text: "context is full"})
	r.add(event.MCP, event.Decision, ev{ParentID: "plan"}, content{Text: "Policy covers it.", Action: "refund", Alternatives: []string{"replace"}, Confidence: "0.90"})
	r.add(event.MCP, event.End, ev{Outcome: event.Partial, Final: true}, content{Text: "Half done."})
	r.add(event.MCP, event.ToolCall, ev{Tool: "email", Status: event.TimedOut, Duration: 1500 * time.Microsecond}, content{Input: `{}`, Extra: `{"cc":1}`})
	r.add(event.CLI, event.Review, ev{Status: event.Rejected}, content{Person: "on-call", Text: "No email went out."})
	return r
}

// assertGolden compares got, without what differs from run to run, with a file
// that UPDATE=1 rewrites.
func assertGolden(t *testing.T, name, got string) {
	t.Helper()
	got = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}`).ReplaceAllString(got, "ID")
	if os.Getenv("UPDATE") != "" {
		require.NoError(t, os.WriteFile("testdata/"+name, []byte(got), 0o644))
	}
	want, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	assert.Equal(t, string(want), got)
}

// decoded checks that a reply fits on the wire, and decodes it.
func decoded[T any](t *testing.T, reply Reply, err error) (v T) {
	t.Helper()
	require.NoError(t, err)
	wire, err := stdjson.Marshal(reply)
	require.NoError(t, err)
	require.Less(t, len(wire), MaxReply)
	require.NoError(t, json.Unmarshal([]byte(reply.JSON), &v, compactOptions))
	return v
}

func readEvent(t *testing.T, st *catalog.Store, id, cursor string) (Reply, error) {
	r, step, err := query.ReadEvent(t.Context(), st, "", id)
	require.NoError(t, err)
	return Event(r, step, cursor)
}

func search(t *testing.T, st *catalog.Store, agent, before string) Reply {
	found, err := st.Search(t.Context(), catalog.Filter{Agent: agent}, before, 100)
	require.NoError(t, err)
	return Search(found)
}

func TestEveryKindOfStepReadsWell(t *testing.T) {
	r := everyKind().store(t, storetest.New(t))
	page, err := Page(r, StepCursor{})
	require.NoError(t, err)
	assertGolden(t, "every-kind.json", page.JSON+"\n")
	assertGolden(t, "every-kind-whole.json", indented(Trace(r, r.Steps))+"\n")

	outline, err := Outline(r, StepCursor{})
	assertGolden(t, "every-kind.txt", strings.Join(decoded[pageRead](t, outline, err).Outline, "\n")+"\n")
}

func TestErasedContentIsSaidToBeErased(t *testing.T) {
	st := storetest.New(t)
	everyKind().store(t, st)
	require.NoError(t, st.Erase(t.Context(), "t", "asked for", nil))

	page := pages(t, st, Page)[0]
	assert.Equal(t, catalog.Verified, page.Integrity)
	assert.True(t, page.Erased)
	for _, e := range page.Events {
		assert.True(t, e.Erased)
	}
	lines := strings.Join(pages(t, st, Outline)[0].Outline, "\n")
	assert.Contains(t, lines, "tool_call [proxy, no result seen, content erased] read_file ")
	assert.Contains(t, lines, "erasure [cli] asked for ")
	assert.True(t, decoded[[]rowJSON](t, search(t, st, "", ""), nil)[0].Erased)
}

func TestEitherHalfOfACallGivesTheWholeCall(t *testing.T) {
	st := storetest.New(t)
	everyKind().store(t, st)
	records := storetest.Records(t, st, "t")
	request, err := readEvent(t, st, records[5].ID, "")
	require.NoError(t, err)
	result, err := readEvent(t, st, records[7].ID, "")
	require.NoError(t, err)
	assert.Equal(t, request, result)
	for _, want := range []string{`"status": "denied"`, `"command"`, `"mode": "plan"`, records[5].Hash, records[7].Hash} {
		assert.Contains(t, request.JSON, want)
	}
	alone, err := readEvent(t, st, records[6].ID, "")
	require.NoError(t, err)
	assert.Contains(t, alone.JSON, `"status": "no result seen"`)
}
