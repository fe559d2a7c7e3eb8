//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/pipetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// These are the ways in which real clients start and stop a server.

const startArguments = `{"agent_id":"a","task_description":"t","idempotency_key":"once"}`

func numberedDecision(traceID string, n int) string {
	return fmt.Sprintf(`{"trace_id":%q,"reasoning":"","alternatives_considered":[],"chosen_action":"%d","confidence":1}`, traceID, n)
}

func endArguments(traceID string) string {
	return fmt.Sprintf(`{"trace_id":%q,"outcome":"success"}`, traceID)
}

// scriptedRun starts a trace in st, and returns its id and the lines that add
// so many decisions and end it.
func scriptedRun(t *testing.T, st *catalog.Store, decisions int) (traceID, lines string) {
	const line = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}` + "\n"
	traceID = storetest.Append(t, st, event.Draft{Event: event.Event{Kind: event.Start, Channel: event.MCP}})[0].Trace.ID
	var b strings.Builder
	for n := range decisions {
		fmt.Fprintf(&b, line, n, "trace_decision", numberedDecision(traceID, n))
	}
	fmt.Fprintf(&b, line, decisions, "trace_end", endArguments(traceID))
	return traceID, b.String()
}

func TestThreeServersStartAtOnceAndOneEndWins(t *testing.T) {
	st := storetest.New(t)
	servers := make([]*pipetest.Server, 3)
	for i := range servers {
		servers[i] = pipetest.Start(t, "traceforge-mcp", "--home", st.Dir())
	}
	everyServer := func(tool, arguments string) (replies []string) {
		for _, server := range servers {
			require.NoError(t, server.SendCall(tool, arguments))
		}
		for _, server := range servers {
			if reply, err := server.Receive(); err == nil {
				replies = append(replies, reply)
			}
		}
		return replies
	}

	var started struct {
		TraceID string `json:"trace_id"`
	}
	replies := everyServer("trace_start", startArguments)
	require.Len(t, replies, 3)
	require.NoError(t, json.Unmarshal([]byte(replies[0]), &started))
	assert.Len(t, everyServer("trace_decision", numberedDecision(started.TraceID, 0)), 3)
	assert.Len(t, everyServer("trace_end", endArguments(started.TraceID)), 1)
	assert.Len(t, storetest.Records(t, st, started.TraceID), 1+3+1)
}

func TestAServerWithNoInputExitsAndLeavesNothing(t *testing.T) {
	home := filepath.Join(t.TempDir(), "home")
	said, err := exec.Command("traceforge-mcp", "--home", home).CombinedOutput()
	require.NoError(t, err)
	assert.Empty(t, said)
	assert.NoDirExists(t, home)
}

func TestAnOrphanStoresWhatWasSentAndExitsWithZero(t *testing.T) {
	st := storetest.New(t)
	traceID, lines := scriptedRun(t, st, 100)
	replies, out, err := os.Pipe()
	require.NoError(t, err)
	defer out.Close()
	require.NoError(t, replies.Close()) // as when the client dies
	server := exec.Command("traceforge-mcp", "--home", st.Dir())
	server.Stdin, server.Stdout = strings.NewReader(lines), out
	require.NoError(t, server.Run())
	assert.Len(t, storetest.Records(t, st, traceID), 1+100+1)
}

func TestAllInputIsStoredInOrderAndAnsweredAtItsEnd(t *testing.T) {
	st := storetest.New(t)
	const writes = 2000
	traceID, lines := scriptedRun(t, st, writes)
	server := exec.Command("traceforge-mcp", "--home", st.Dir())
	server.Stdin = strings.NewReader(lines)
	out, err := server.Output()
	require.NoError(t, err)

	records, replies := storetest.Records(t, st, traceID), strings.Split(strings.TrimSpace(string(out)), "\n")
	require.Len(t, replies, writes+1, "only JSON-RPC goes to standard output")
	for n, r := range records[1 : 1+writes] {
		require.Equal(t, fmt.Sprint(n), r.Content.Action)
		require.Contains(t, replies[n], r.ID)
	}
	assert.Contains(t, replies[writes], `\"events_count\": 2000`)
}

func TestSIGTERMAnswersEveryWriteThatItStored(t *testing.T) {
	st := storetest.New(t)
	traceID, _ := scriptedRun(t, st, 0)
	server := pipetest.Start(t, "traceforge-mcp", "--home", st.Dir())
	for n := range 1000 {
		require.NoError(t, server.SendCall("trace_decision", numberedDecision(traceID, n)))
	}
	answered := 0
	for ; ; answered++ {
		if _, err := server.Receive(); err != nil {
			break
		}
		if answered == 0 {
			require.NoError(t, server.Cmd.Process.Signal(syscall.SIGTERM))
		}
	}
	require.NoError(t, server.Cmd.Wait())
	assert.Len(t, storetest.Records(t, st, traceID), 1+answered)
}

func TestPathsWorkFromTheRootFolder(t *testing.T) {
	user := t.TempDir()
	t.Setenv("HOME", user)
	t.Chdir("/")
	server := pipetest.Start(t, "traceforge-mcp", "--home", "~/traces")
	reply, err := server.Call("trace_start", startArguments)
	require.NoError(t, err)
	reply, err = server.Call("export_trace", `{"trace_id":`+gjson.Get(reply, "trace_id").Raw+`}`)
	require.NoError(t, err)
	assert.Contains(t, reply, `"path": "`+filepath.Join(user, "traces", "exports"))
}

func TestShowAndListMarkATamperedTrace(t *testing.T) {
	st := catalog.New(t.TempDir())
	storetest.Append(t, st, event.Draft{Event: event.Event{TraceID: "t", Kind: event.Start, Channel: event.MCP}, Content: event.Content{Text: "pay 249"}})
	storetest.Replace(t, st, "payloads", "pay 249", "pay 012")
	for command, exit := range map[string]int{"show t": 1, "show t --json": 1, "list": 0, "list --json": 0} {
		cmd := exec.Command("traceforge-mcp", append(strings.Fields(command), "--home", st.Dir())...)
		out, _ := cmd.Output()
		assert.Regexp(t, "(?i)tampered", string(out), command)
		assert.Equal(t, exit, cmd.ProcessState.ExitCode(), command)
	}
}
