package httpserver

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/token"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

type mcpReply struct {
	Result struct {
		IsError   bool                    `json:"isError"`
		Tools     []struct{ Name string } `json:"tools"`
		Resources []struct{ URI string }  `json:"resources"`
	} `json:"result"`
	Error *struct{} `json:"error"`

	text string
}

func (r mcpReply) ok() bool { return !r.Result.IsError && r.Error == nil }

func (tm *crew) mcp(t *testing.T, name, method, params string) mcpReply {
	t.Helper()
	session := tm.call(t, name, "POST /mcp", initialize).header.Get("Mcp-Session-Id")
	got := tm.call(t, name, "POST /mcp", fmt.Sprintf(`{"jsonrpc":"2.0","id":2,"method":%q,"params":%s}`, method, params), "Mcp-Session-Id: "+session)
	require.Equal(t, http.StatusOK, got.status, got.body)
	reply := mcpReply{text: got.body}
	require.NoError(t, json.Unmarshal([]byte(got.body), &reply, json.MatchCaseInsensitiveNames(true)))
	return reply
}

func (tm *crew) tool(t *testing.T, name, tool, arguments string) mcpReply {
	t.Helper()
	return tm.mcp(t, name, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":{%s}}`, tool, arguments))
}

// toolTries has an entry for each MCP tool. RUN and EVENT stand for ids.
var toolTries = map[string]struct {
	open      []string
	arguments string
}{
	"health_check":    {anyToken, ``},
	"trace_start":     {recorders, `"agent_id":"a","task_description":"t"`},
	"trace_span":      {recorders, `"trace_id":"RUN","span_name":"s"`},
	"trace_tool_call": {recorders, `"trace_id":"RUN","tool_name":"t","args":{},"result_preview":"r","status":"success","duration_ms":1`},
	"trace_decision":  {recorders, `"trace_id":"RUN","reasoning":"r","chosen_action":"a","alternatives_considered":["b"],"confidence":0.5`},
	"trace_end":       {recorders, `"trace_id":"RUN","outcome":"success","summary":"s"`},
	"trace_review":    {reviewers, `"trace_id":"RUN","reviewer":"someone","verdict":"approved","reason":"r"`},
	"get_trace":       {anyToken, `"trace_id":"RUN"`},
	"get_event":       {anyToken, `"event_id":"EVENT"`},
	"search_traces":   {anyToken, ``},
	"search_calls":    {anyToken, ``},
	"get_stats":       {anyToken, `"by":"agent,tool"`},
	"get_model_diff":  {nil, ``}, // as this store has no comparison
	"compare_traces":  {anyToken, `"trace_id_a":"` + ownRun + `","trace_id_b":"RUN"`},
	"export_trace":    {anyToken, `"trace_id":"RUN"`},
}

func TestEveryToolWithEveryRole(t *testing.T) {
	for _, name := range anyToken {
		tm := newCrew(t)
		tools := tm.mcp(t, "admin", "tools/list", "{}").Result.Tools
		assert.Len(t, toolTries, len(tools))
		for _, tool := range tools {
			try, listed := toolTries[tool.Name]
			require.True(t, listed, "the tool %q needs an entry in toolTries", tool.Name)
			about := func(run string) mcpReply {
				fill := strings.NewReplacer("RUN", run, "EVENT", storetest.Records(t, tm.store, run)[0].ID).Replace
				return tm.tool(t, name, tool.Name, fill(try.arguments))
			}
			got := about(ownRun)
			assert.Equal(t, slices.Contains(try.open, name), got.ok(), "%s as %s: %.300s", tool.Name, name, got.text)
			if name == "record" {
				got = about(otherRun)
				assert.NotContains(t, got.text, private, tool.Name)
				namesIt := strings.Contains(try.arguments, "RUN") || strings.Contains(try.arguments, "EVENT")
				assert.Equal(t, !namesIt && try.open != nil, got.ok(), tool.Name)
			}
		}
		for _, resource := range tm.mcp(t, name, "resources/list", "{}").Result.Resources {
			got := tm.mcp(t, name, "resources/read", fmt.Sprintf(`{"uri":%q}`, resource.URI))
			assert.Equal(t, name != "record", strings.Contains(got.text, private), "%s as %s", resource.URI, name)
		}
	}
}

func (tm *crew) last(t *testing.T, run string) event.Draft {
	t.Helper()
	records := storetest.Records(t, tm.store, run)
	return event.Draft{Event: records[len(records)-1].Event, Content: records[len(records)-1].Content}
}

func TestASenderCannotPassAsAnother(t *testing.T) {
	tm := newCrew(t)
	claims := []string{"traceforge.sender", "other", "sender", "other", "traceforge.kind", "review", "traceforge.person", "other"}
	tm.call(t, "record", "POST /v1/traces", spanIn(ownRun, 2, "other", claims...))
	assert.Equal(t, "record", tm.last(t, ownRun).Sender)
	assert.NotEqual(t, event.Review, tm.last(t, ownRun).Kind)

	tm.call(t, "record", "POST /v1/logs", `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"traceId":"`+ownRun+`"}]}]}]}`)
	assert.Equal(t, event.Note, tm.last(t, ownRun).Kind)
	assert.Equal(t, "record", tm.last(t, ownRun).Sender)

	hook := `{"channel":"hook","session":"a-session","sender":"other","object":"{\"sender\":\"other\"}"}`
	require.Equal(t, http.StatusOK, tm.call(t, "record", "POST /v1/hooks", hook).status)
	assert.Equal(t, "record", tm.last(t, "a-session").Sender)

	require.True(t, tm.tool(t, "record", "trace_span", `"trace_id":"`+ownRun+`","span_name":"s"`).ok())
	assert.Equal(t, "record", tm.last(t, ownRun).Sender)
}

func TestASenderCannotDisplaceAnothersSpan(t *testing.T) {
	tm := newCrew(t)
	for _, name := range []string{"record", "other", "other"} {
		require.Equal(t, http.StatusOK, tm.call(t, name, "POST /v1/traces", spanIn(otherRun, 2, name)).status)
	}
	stored := tm.last(t, otherRun)
	assert.Equal(t, []any{int64(3), "other", "other"}, []any{stored.Seq, stored.Sender, stored.Content.Name})
}

func TestAReviewIsByItsTokensHolder(t *testing.T) {
	tm := newCrew(t)
	require.True(t, tm.tool(t, "review", "trace_review", `"trace_id":"`+ownRun+`","reviewer":"The Director","verdict":"approved","reason":"r"`).ok())
	review := tm.last(t, ownRun)
	assert.Equal(t, "review", review.Sender)
	assert.Regexp(t, `^review\b`, review.Content.Person)
	assert.True(t, tm.tool(t, "record", "get_trace", `"trace_id":"`+ownRun+`"`).ok(), "a review does not hide a run from its sender")
}

func TestWritingIntoARunDoesNotOpenIt(t *testing.T) {
	tm := newCrew(t)
	const session = "session-of-the-other"
	tm.call(t, "other", "POST /v1/traces", spanIn(otherRun, 2, private, "session.id", session))
	tm.call(t, "record", "POST /v1/traces", spanIn(otherRun, 3, "mine"))
	tm.call(t, "record", "POST /v1/traces", spanIn(ownRun, 2, "mine", "session.id", session))
	for _, id := range []string{ownRun, otherRun, session} {
		assert.NotContains(t, tm.tool(t, "record", "get_trace", `"trace_id":"`+id+`"`).text, private)
		assert.NotContains(t, tm.tool(t, "record", "export_trace", `"trace_id":"`+id+`"`).text, private)
	}
	assert.NotContains(t, tm.tool(t, "record", "search_traces", "").text, private)
	assert.NotContains(t, tm.tool(t, "record", "search_traces", "").text, otherRun)
	assert.Contains(t, tm.tool(t, "read", "get_trace", `"trace_id":"`+otherRun+`"`).text, private)
}

func TestTokensTakeEffectWithNoRestart(t *testing.T) {
	tm := newCrew(t)
	status := func() int { return tm.call(t, "record", "POST /v1/traces", "{}").status }
	tokens := token.In(tm.store.Dir())
	require.NoError(t, tokens.Revoke("record"))
	assert.Equal(t, http.StatusUnauthorized, status())

	replacement, err := tokens.Add("record", caller.Recorder)
	require.NoError(t, err)
	assert.Equal(t, http.StatusUnauthorized, status(), "the old token stays revoked")
	tm.tokens["record"] = replacement
	assert.Equal(t, http.StatusOK, status())
}
