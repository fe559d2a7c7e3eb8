//go:build interop

package interop

import (
	"bufio"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/migrate"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// requireAllTracesVerify returns the ids of the store's traces, of which there
// must be want, each accepted by both verifiers.
func requireAllTracesVerify(t *testing.T, st *catalog.Store, want int) []string {
	t.Helper()
	ids, err := st.IDs("", want+1)
	require.NoError(t, err)
	require.Len(t, ids, want)
	for _, id := range ids {
		requireBothVerifiersAccept(t, st.Dir(), id)
	}
	return ids
}

func TestHookSessionVerifies(t *testing.T) {
	st := storetest.New(t)
	const call = `,"agent_id":"a","tool_name":"Bash","tool_use_id":"1","tool_input":{"n":1e400,"n":"\ud83d","url":"db://a:pw@h"}`
	for _, members := range []string{
		`"SessionStart"`, `"UserPromptSubmit","prompt":"日本語 \u2028 😀"`, `"SubagentStart","agent_id":"a"`,
		`"PreToolUse"` + call, `"PostToolUse","tool_response":"\u0000"` + call, `"Stop"`, `"SessionEnd"`,
	} {
		cmd := exec.CommandContext(t.Context(), traceforge, "hook", "--home", st.Dir())
		cmd.Stdin, cmd.Stderr = strings.NewReader(`{"session_id":"s","hook_event_name":`+members+"}"), t.Output()
		require.NoError(t, cmd.Run())
	}
	requireAllTracesVerify(t, st, 1)
}

// askInTurn sends each request to a stdio server, and returns its answers.
func askInTurn(t *testing.T, command, requests []string) (answers []string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Stderr = t.Output()
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines := bufio.NewReader(out)
	for id, request := range requests {
		fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%d,%s}`+"\n", id, request)
		answer, err := lines.ReadString('\n')
		require.NoError(t, err)
		if answers = append(answers, answer); id == 0 {
			fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		}
	}
	require.NoError(t, in.Close())
	require.NoError(t, cmd.Wait())
	return answers
}

func TestFilesystemServerAnswersTheSameThroughTheProxy(t *testing.T) {
	st, dir := storetest.New(t), t.TempDir()
	call := func(name, file, more string) string {
		return `"method":"tools/call","params":{"name":"` + name + `","arguments":{"path":` + strconv.Quote(filepath.Join(dir, file)) + more + `}}`
	}
	text := strings.Repeat("é語😀 ", 50_000) + "db://ada:swordfish@h"
	requests := []string{
		`"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"desktop","version":"1"}}`,
		`"method":"tools/list"`,
		call("write_file", "a.txt", `,"content":"`+text+`"`),
		call("read_text_file", "a.txt", ""),
		call("list_directory", "", ""),
		call("read_text_file", "absent.txt", ""),
		call("no_such_tool", "", ""),
		`"method":"no/such/method"`,
	}
	server := []string{"node", tool(t, "node/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"), dir}
	direct := askInTurn(t, server, requests)
	require.NoError(t, os.Remove(filepath.Join(dir, "a.txt")))
	proxied := askInTurn(t, append([]string{traceforge, "proxy", "--home", st.Dir(), "--"}, server...), requests)
	assert.Equal(t, direct, proxied)
	assert.Contains(t, proxied[3], text, "redaction changes the record, not the traffic")

	var results []event.Status
	for _, r := range storetest.Records(t, st, requireAllTracesVerify(t, st, 1)[0]) {
		assert.Equal(t, "desktop", r.Agent)
		assert.NotContains(t, r.Content.Input+r.Content.Output, "swordfish")
		if r.Phase == event.Result {
			results = append(results, r.Status)
		}
	}
	assert.Equal(t, []event.Status{event.OK, event.OK, event.OK, event.Error, event.Error}, results)
}

func TestMigratedTracesVerify(t *testing.T) {
	verifyImport := func(t *testing.T, dir string, traces int) {
		st := storetest.New(t)
		_, err := migrate.Import(t.Context(), st, filepath.Join(dir, "traces.db"), func(_, _ int64) {})
		require.NoError(t, err)
		requireAllTracesVerify(t, st, traces)
	}
	t.Run("our own", func(t *testing.T) {
		dir := t.TempDir()
		script, err := os.ReadFile("../ingest/migrate/testdata/old.sql")
		require.NoError(t, err)
		db, err := sql.Open("sqlite", filepath.Join(dir, "traces.db"))
		require.NoError(t, err)
		defer db.Close()
		_, err = db.Exec(string(script))
		require.NoError(t, err)
		verifyImport(t, dir, 3)
	})
	t.Run("real", func(t *testing.T) {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS(sharedtest.Path(t, "trace-forge-0.1.3/stores/edge_cases"))))
		verifyImport(t, dir, 2)
	})
}
