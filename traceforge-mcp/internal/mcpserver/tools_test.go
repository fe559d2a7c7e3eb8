package mcpserver

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/reply"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/verify"
)

func (c *conn) assertExportVerifies() {
	c.t.Helper()
	exported := c.ok("export_trace", `{"trace_id":"$T"}`)
	assert.Equal(c.t, c.store.ExportsDir(), filepath.Dir(exported.text("path")))
	bundle, err := os.ReadFile(exported.text("path"))
	require.NoError(c.t, err)
	key, err := hex.DecodeString(exported.text("public_key"))
	require.NoError(c.t, err)
	_, err = verify.Bundle(bytes.NewReader(bundle), ed25519.PublicKey(key))
	assert.NoError(c.t, err)
	assert.Contains(c.t, string(bundle), exported.text("merkle_root"))
}

func TestARetryStoresNothingTwice(t *testing.T) {
	c := newConn(t)
	const key = `"idempotency_key":"k"`
	twice := func(tool, arguments string) fields {
		first, second := c.ok(tool, arguments), c.ok(tool, arguments)
		assert.Equal(t, "true", second.raw("duplicate"), tool)
		delete(second, "duplicate")
		assert.Equal(t, first, second, tool)
		return first
	}
	c.trace = twice("trace_start", `{"agent_id":"a","task_description":"t",`+key+`}`).text("trace_id")
	twice("trace_span", with(`"span_name":"s"`, key))
	twice("trace_tool_call", toolCall(key))
	twice("trace_decision", decision(key))
	twice("trace_end", with(`"outcome":"success"`, key))
	twice("trace_review", with(`"reviewer":"r","verdict":"approved","reason":"ok"`, key))
	assert.Contains(t, c.refused("trace_tool_call", toolCall(key+`,"args":{"other":1}`)), "already used for a different write")
	assert.Contains(t, c.refused("trace_tool_call", toolCall(key+`,"tokens_used":7`)), "already used for a different write")
	assert.Len(t, storetest.Records(t, c.store, c.trace), 6)
}

func TestAReviewNamesAPersonAndIsNeverLate(t *testing.T) {
	c := newConn(t)
	c.start()
	elsewhere := c.ok("trace_decision", decision(``)).text("event_id")
	c.start()
	target := c.ok("trace_decision", decision(``)).text("event_id")
	c.ok("trace_end", with(`"outcome":"success"`, ``))
	review := func(members string) string {
		return with(`"reviewer":"on-call","verdict":"Overridden","reason":"too much"`, members)
	}

	assert.NotContains(t, c.ok("trace_review", review(`"event_id":"`+target+`"`)), "late")
	e := c.events()[1]
	for key, want := range map[string]string{
		"type": "review", "reviewer": "on-call", "verdict": "overridden", "reason": "too much", "reviewed_event_id": target, "channel": "mcp",
	} {
		assert.Equal(t, want, e.text(key), key)
	}
	assert.Contains(t, c.refused("trace_review", review(`"reviewer":" "`)), "reviewer must not be empty")
	assert.Contains(t, c.refused("trace_review", review(`"event_id":"`+elsewhere+`"`)), "not found")
}

func TestAModelSetsThePriceOrLeavesACallUnpriced(t *testing.T) {
	c := newConn(t)
	c.start()
	c.ok("trace_tool_call", toolCall(`"tokens_used":1000,"model":"gpt-4o-mini"`))
	c.ok("trace_tool_call", toolCall(`"tokens_used":1000,"model":"home-made"`))
	events := c.events()
	assert.Greater(t, parse[float64](t, events[0]["estimated_cost"]), 0.0)
	assert.Less(t, parse[float64](t, events[0]["estimated_cost"]), 0.003)
	assert.Equal(t, "null true", events[1].raw("estimated_cost")+" "+events[1].raw("unpriced"))

	stats := parse[reply.Stats](t, c.resource("traces://stats").Text)
	assert.Equal(t, reply.Group{Name: "home-made", GroupTotals: reply.GroupTotals{Calls: 1, Tokens: 1000, Unpriced: 1}}, stats.Models[1])
}

func TestSearchFiltersAndPages(t *testing.T) {
	c := newConn(t)
	loan := c.start()
	c.ok("trace_tool_call", toolCall(`"tool_name":"fetch_loan","args":{"id":"LN-4471"}`))
	refund := c.start()
	c.ok("trace_decision", decision(`"reasoning":"\u8fd4\u91d1を承認する"`))

	assert.Equal(t, []string{loan}, c.search(`{"query":"ln-4471 TASK"}`))
	assert.Equal(t, []string{refund}, c.search(`{"query":"返金"}`))
	assert.Equal(t, []string{loan}, c.search(`{"tool_name":"fetch_loan"}`))
	assert.Empty(t, c.search(`{"tool_name":"fetch_loan","query":"返金"}`))
	assert.Equal(t, []string{refund}, c.search(`{"limit":1}`))
	assert.Equal(t, []string{loan}, c.search(`{"before":"`+refund+`"}`))
	assert.Contains(t, c.refused("search_traces", `{"before":"nope"}`), "not found")
}

func TestASearchOutOfTimeSaysHowToGoOn(t *testing.T) {
	s := newService(storetest.New(t), "")
	s.searchTime = 0
	c := connect(t, s)
	oldest := c.ok("trace_start", `{"agent_id":"a","task_description":"needle"}`).text("trace_id")
	// The hay has every piece of the word, so that it has to be read.
	hay := event.Draft{Event: event.Event{Kind: event.Start, Channel: event.MCP}, Content: event.Content{Text: "needl eedle" + strings.Repeat("Ä\x01", 50_000)}}
	for range 40 {
		storetest.Append(t, c.store, hay)
	}

	before, stops := "", 0
	for {
		found := c.call("search_traces", `{"query":"needle","limit":1,"before":`+quote(before)+`}`)
		if rows := parse[[]fields](t, found.Content[0].Text); len(rows) > 0 {
			assert.Equal(t, oldest, rows[0].text("trace_id"))
			break
		}
		require.Len(t, found.Content, 2)
		_, quoted, _ := strings.Cut(found.Content[1].Text, "before=")
		before, stops = strings.Trim(quoted, `".`), stops+1
	}
	assert.Positive(t, stops)
}

func TestGetEventChecksATraceIDIfGiven(t *testing.T) {
	c := newConn(t)
	c.start()
	id := c.ok("trace_decision", decision(``)).text("event_id")
	assert.Equal(t, "verified", c.ok("get_event", with(`"event_id":"`+id+`"`, ``)).text("integrity"))
	c.start()
	assert.Contains(t, c.refused("get_event", with(`"event_id":"`+id+`"`, ``)), "is not in trace")
	assert.Equal(t, `Event "nope" not found`, c.refused("get_event", `{"event_id":"nope"}`))
	assert.Contains(t, c.refused("get_trace", `{"trace_id":"$T","cursor":"2"}`), "cursor")
}

func TestCompareGivesTheRoot(t *testing.T) {
	c := newConn(t)
	first := c.start()
	c.ok("trace_tool_call", toolCall(`"tool_name":"issue_refund","args":{"request":1,"amount":12.0}`))
	c.start()
	c.ok("trace_tool_call", toolCall(`"tool_name":"issue_refund","args":{"request":2,"amount":249.0}`))
	found := c.ok("compare_traces", `{"trace_id_a":"`+first+`","trace_id_b":"$T","ignore":["request"]}`)
	assert.Equal(t, "issue_refund  amount: 12.0 -> 249.0", parse[fields](t, found["root"]).text("summary"))
}

func TestATamperedEventIsNeverServedAsSound(t *testing.T) {
	c := connect(t, newService(catalog.New(t.TempDir()), ""))
	c.start()
	id := c.ok("trace_tool_call", toolCall(`"args":{"amount":249.0}`)).text("event_id")
	c.ok("trace_decision", decision(``))
	storetest.Replace(t, c.store, "payloads", "249.0", "012.0")

	trace := c.ok("get_trace", `{"trace_id":"$T"}`)
	events := parse[[]fields](t, trace["events"])
	assert.Equal(t, "tampered", trace.text("integrity"))
	assert.Contains(t, trace.raw("faults"), id)
	assert.Equal(t, "tampered", events[0].text("integrity"))
	assert.NotContains(t, events[1], "integrity")
	assert.Equal(t, "tampered", c.event(id).text("integrity"))
	assert.Contains(t, c.text("get_trace", `{"trace_id":"$T","view":"outline"}`), "tool_call [mcp, TAMPERED]")
	assert.Contains(t, c.refused("export_trace", `{"trace_id":"$T"}`), "tampered")
	assert.Contains(t, c.refused("compare_traces", `{"trace_id_a":"$T","trace_id_b":"$T"}`), "tampered")
	for _, rows := range []string{c.text("search_traces", `{}`), c.resource("traces://recent").Text} {
		assert.Equal(t, "tampered", parse[[]fields](t, rows)[0].text("integrity"))
	}
}

func TestAnUnreadableStoreIsNotHealthy(t *testing.T) {
	st := catalog.New(t.TempDir())
	require.NoError(t, os.WriteFile(storetest.Path(st), []byte("not a store"), 0o600))
	c := connect(t, newService(st, ""))
	assert.Contains(t, c.refused("health_check", `{}`), "damaged")
	assert.Contains(t, c.request("resources/read", `{"uri":"traces://stats"}`).Error.Message, "damaged")
}

func TestAStoreWithoutItsKeyIsNotHealthy(t *testing.T) {
	st := catalog.New(t.TempDir())
	connect(t, newService(st, "")).start()
	require.NoError(t, os.Remove(filepath.Join(st.Dir(), "signing-key.pem")))
	for _, st := range []*catalog.Store{st, catalog.New(st.Dir())} {
		assert.Contains(t, connect(t, newService(st, "")).refused("health_check", `{}`), "signing-key.pem")
	}
}

func TestAWitnessThatRefusesIsNotHealthyButOneThatIsDownIs(t *testing.T) {
	c := newConn(t)
	c.start()
	for _, refused := range []bool{false, true} {
		answer := ledger.Answer{Kind: verify.Cosignature, Address: "http://witness.invalid", Err: errors.New("no cosignature"), Refused: refused}
		require.NoError(t, c.store.KeepAnswers([]ledger.Answer{answer}))
		health := c.ok("health_check", `{}`)
		assert.Equal(t, refused, health.text("status") != "healthy")
		assert.Contains(t, health.raw("witnesses"), "no cosignature")
	}
}

func TestAPanicIsAnErrorThatKeepsItsTextToItself(t *testing.T) {
	s := newService(storetest.New(t), "")
	faulty := tool{name: "faulty", bind: func() ([]param, answer) {
		return nil, func(context.Context) (reply.Reply, error) { panic("private") }
	}}
	s.mcp.AddTool(faulty.definition(), s.handler(faulty))
	c := connect(t, s)
	assert.NotContains(t, c.refused("faulty", `{}`), "private")
	c.start()
}
