//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/pipetest"
)

func traceIDIn(t testing.TB, reply string) string {
	var started struct {
		TraceID string `json:"trace_id"`
	}
	require.NoError(t, json.Unmarshal([]byte(reply), &started))
	return started.TraceID
}

func TestOfficialMCPClientsRecordAndRead(t *testing.T) {
	steps := []struct{ tool, arguments, want string }{
		{"trace_start", `{"agent_id":"a","task_description":"返金 😀"}`, `"started_at"`},
		{"health_check", `{}`, `"healthy"`},
		{"trace_span", `{"trace_id":"$T","span_name":"s"}`, `"span_id"`},
		{"trace_tool_call", `{"trace_id":"$T","tool_name":"t","args":{"id":"LN-4471"},"result_preview":"r","duration_ms":1.5,"status":"error"}`, `"logged": true`},
		{"trace_decision", `{"trace_id":"$T","reasoning":"r","alternatives_considered":["b"],"chosen_action":"a","confidence":0.5}`, `"logged": true`},
		{"trace_end", `{"trace_id":"$T","outcome":"success"}`, `"events_count": 2`},
		{"trace_review", `{"trace_id":"$T","reviewer":"on-call","verdict":"approved","reason":"r"}`, `"logged": true`},
		{"get_trace", `{"trace_id":"$T"}`, `"task_description": "返金 😀"`},
		{"search_traces", `{"query":"LN-4471"}`, `"events_count":3`},
		{"compare_traces", `{"trace_id_a":"$T","trace_id_b":"$T"}`, `"root": null`},
		{"export_trace", `{"trace_id":"$T"}`, `"events": 6`},
		{"search_calls", `{"status":"error"}`, `LN-4471`},
		{"get_stats", `{"by":"month"}`, `"traces":1`},
		{"get_model_diff", `{}`, `found no comparison`},
		{"get_event", `{"event_id":"nope"}`, `not found`},
	}
	var calls []string
	for _, step := range steps {
		calls = append(calls, fmt.Sprintf("[%q,%s]", step.tool, step.arguments))
	}

	node, python, modules := tool(t, "env/bin/node"), tool(t, "venv/bin/python"), tool(t, "node/package.json")
	for name, client := range map[string][]string{
		"TypeScript v1":           {node, "testdata/mcp_client.mjs", modules, "v1"},
		"TypeScript v2":           {node, "testdata/mcp_client.mjs", modules, "v2"},
		"Python, with handshake":  {python, "testdata/mcp_client.py", "legacy"},
		"Python, latest protocol": {python, "testdata/mcp_client.py", "auto"},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			var seen struct {
				Tools         int
				Texts, Failed []string
			}
			printed := output(t, client[0], append(client[1:], traceforge, home, "["+strings.Join(calls, ",")+"]")...)
			require.NoError(t, json.Unmarshal([]byte(printed), &seen))

			assert.Equal(t, len(steps), seen.Tools)
			assert.Equal(t, []string{"get_model_diff", "get_event"}, seen.Failed)
			require.Len(t, seen.Texts, len(steps)+2)
			for i, step := range steps {
				assert.Contains(t, seen.Texts[i], step.want, step.tool)
			}
			id := traceIDIn(t, seen.Texts[0])
			assert.Contains(t, seen.Texts[len(steps)], id)
			assert.Contains(t, seen.Texts[len(steps)+1], `"total_traces": 1`)
			requireBothVerifiersAccept(t, home, id)
		})
	}
}

func TestTheInspectorFindsNothingInTheSchemas(t *testing.T) {
	var warnings strings.Builder
	cmd := exec.CommandContext(t.Context(), tool(t, "node/node_modules/.bin/mcp-inspector"),
		"--cli", traceforge, "-e", "TRACEFORGE_HOME="+t.TempDir(), "--method", "tools/list", "--strict")
	cmd.Env, cmd.Stderr = append(os.Environ(), "HOME="+t.TempDir()), &warnings
	listed, err := cmd.Output()
	require.NoError(t, err, warnings.String())
	assert.Contains(t, string(listed), "trace_tool_call")
	assert.Empty(t, warnings.String())
}

func TestPramanaAcceptsOddContentAtEverySize(t *testing.T) {
	// Each is JSON, for the arguments of one call and the text of its result.
	odd := []string{
		`"返金を承認する"`,
		`"😀 👩‍👩‍👧 \ud83d\ude00"`,
		`"\u0000\u0001\b\t\n\f\r\u001b\u007f\u0085\u2028\u2029\u202e\ufeff"`,
		`"\"\\/<>&"`,
		`"\ud83d alone"`,
		`[12.0, 100.10, -0, 1e400, 1E-400, 5e-324]`,
		`[9007199254740993, 12345678901234567890123456789]`,
		`{"b":1, "a":2, "b":3, "":null, "\uffff":4, "😀":5}`,
	}
	home := t.TempDir()
	server := pipetest.Start(t, traceforge, "--home", home)
	call := func(tool, arguments string) string {
		reply, err := server.Call(tool, arguments)
		require.NoError(t, err)
		return reply
	}
	id := traceIDIn(t, call("trace_start", `{"agent_id":"返金係\u0007😀","task_description":"odd"}`))

	for events := 1; ; events++ {
		var exported struct{ Path string }
		require.NoError(t, json.Unmarshal([]byte(call("export_trace", fmt.Sprintf(`{"trace_id":%q}`, id))), &exported))
		for _, verifier := range []string{evidenceVerify, tool(t, "venv/bin/pramana-verify")} {
			verdict := output(t, verifier, exported.Path, "--pubkey", filepath.Join(home, "public-key.txt"))
			require.Regexp(t, fmt.Sprintf(`^OK — %d event`, events), verdict)
		}
		if events > len(odd) {
			return
		}
		value, text := odd[events-1], `"a tool"`
		if strings.HasPrefix(value, `"`) {
			text = value
		}
		call("trace_tool_call", fmt.Sprintf(
			`{"trace_id":%q,"tool_name":%s,"args":{"v":%s},"result_preview":%[2]s,"duration_ms":0.1,"status":"success"}`, id, text, value))
	}
}
