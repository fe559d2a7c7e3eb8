//go:build interop && linux

package interop

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/api"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/offlinetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/pipetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// recordCompared records two runs on different days, and a comparison of them
// that confirms a finding in the first and finds noise in the second.
func recordCompared(t *testing.T, st *catalog.Store) {
	result := &comparison.Result{Heading: comparison.Heading{
		ID: "mdr_0123456789abcdef", ChangeID: "upgrade", Change: comparison.Change{Model: "gpt-5"}, Completed: time.Now(),
	}}
	for i, call := range []comparison.Call{
		{Class: comparison.Behavioural, Control: comparison.Confirmed, New: comparison.Departures{Departed: 9, Asked: 9}, Old: comparison.Departures{Asked: 9}},
		{Class: comparison.Unstable, Control: comparison.Noise, New: comparison.Departures{Departed: 2, Asked: 5}, Old: comparison.Departures{Departed: 2, Asked: 5}},
	} {
		id, agent := fmt.Sprint("run-", i), []string{"refunds", "loans"}[i]
		at := func(second int, e event.Event, c event.Content) event.Draft {
			e.TraceID, e.Channel, e.Time = id, event.MCP, time.Date(2026, time.March, 2+i, 12, 0, second, 0, time.UTC)
			return event.Draft{Event: e, Content: c}
		}
		sealed := storetest.Append(t, st,
			at(0, event.Event{Kind: event.Start, Agent: agent}, event.Content{Text: "Refund order 7"}),
			at(1, event.Event{Kind: event.ModelCall, Model: "gpt-4o", Status: event.OK}, event.Content{}),
			at(2, event.Event{Kind: event.ToolCall, Tool: "issue_refund", Status: event.OK}, event.Content{Input: `{"amount":120}`, Output: "done"}),
			at(3, event.Event{Kind: event.End, Outcome: event.Success}, event.Content{}),
		)
		call.Number, call.EventID, call.Label, call.Detail = 1, sealed[1].Event.ID, "issue_refund", "amount: 120 became 60"
		call.RecordedModel, call.Model = "gpt-4o", "gpt-5"
		result.Traces = append(result.Traces, comparison.Trace{TraceID: id, Agent: agent, Calls: []comparison.Call{call}})
	}
	require.NoError(t, comparison.Save(t.Context(), st, result))
}

func TestBothPramanaServersAnswerFromALocalStore(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	ours := filepath.Join(t.TempDir(), "pramana-mcp")
	output(t, "go", "build", "-o", ours, "agent-evidence.example/mcp.git/pramana-mcp")
	st := storetest.New(t)
	recordCompared(t, st)

	t.Setenv("HOME", t.TempDir())
	t.Setenv("TRACEFORGE_TOKEN", "interop-token")
	base, _ := startServe(t, st.Dir())
	t.Setenv("PRAMANA_API_URL", base+api.Base)
	t.Setenv("PRAMANA_API_KEY", "interop-token")
	assert.Contains(t, output(t, ours, "check"), "admin")

	bundle, key := filepath.Join(t.TempDir(), "bundle.json"), filepath.Join(t.TempDir(), "key.txt")
	output(t, traceforge, "--home", st.Dir(), "export", "run-0", "-o", bundle)
	served, err := http.Get(base + api.KeyPath)
	require.NoError(t, err)
	defer served.Body.Close()
	text, err := io.ReadAll(served.Body)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(key, text, 0o600))

	for name, program := range map[string]string{"ours": ours, "the original": tool(t, "venv/bin/pramana-mcp")} {
		t.Run(name, func(t *testing.T) {
			server := pipetest.Start(t, program)
			require.NoError(t, server.Send("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"0"}}`))
			_, err := server.Line()
			require.NoError(t, err)
			// answers checks parts of a tool's reply, given as pairs of a path and its JSON.
			answers := func(tool, arguments string, want ...string) gjson.Result {
				t.Helper()
				reply, err := server.Call(tool, arguments)
				require.NoError(t, err)
				for i := 0; i < len(want); i += 2 {
					assert.JSONEq(t, want[i+1], gjson.Get(reply, want[i]).Raw, "%s in %s", want[i], reply)
				}
				return gjson.Parse(reply)
			}

			answers("list_traces", `{}`, "traces.#.trace_id", `["run-1","run-0"]`, "traces.#.event_count", `[4,4]`)
			answers("list_traces", `{"since":"2026-03-03T00:00:00Z"}`, "traces.#.trace_id", `["run-1"]`)
			answers("list_traces", `{"agent":"refunds"}`, "traces.#.trace_id", `["run-0"]`)
			answers("get_trace", `{"trace_id":"run-0"}`,
				"events.#.kind", `["TRACE_START","LLM_CALL","TOOL_EXEC","TRACE_END"]`, "events.2.attrs.tool", `"issue_refund"`)
			diffs := answers("list_model_diffs", `{}`, "count", `4`, "model_diffs.#(is_control==true)#.compared_model", `["gpt-4o","gpt-4o"]`)
			id := diffs.Get(`model_diffs.#(compared_model=="gpt-5")#|#(trace_id=="run-0").diff_id`).Str
			answers("get_model_diff", fmt.Sprintf(`{"diff_id":%q}`, id), "change_id", `"upgrade"`, "bucket_counts", `{"behavioural":1}`,
				"root_findings.#.detail", `["amount: 120 became 60 (new: 9 of 9; old: 0 of 9)"]`)
			answers("get_model_diff", fmt.Sprintf(`{"diff_id":%q}`, id+"_control"), "is_control_run", `true`, "bucket_counts", `{"unchanged":1}`)
			answers("verify_bundle", fmt.Sprintf(`{"bundle_path":%q,"public_key_path":%q}`, bundle, key), "verdict", `"VALID"`)
			if program != ours {
				return
			}
			trace := answers("get_trace", `{"trace_id":"run-0"}`, "events.2.payload", `{"input":{"amount":120},"output":"done"}`)
			assert.Empty(t, trace.Get("notes").Array())
			answers("get_model_diff", `{"change_id":"upgrade"}`, "standing_findings", `1`, "bucket_counts", `{"behavioural":1,"unstable":1}`,
				"root_findings.#.control_verdict", `["confirmed"]`, "root_findings.0.call_site_id", trace.Get("events.1.event_id").Raw)
		})
	}
}
