//go:build unix

package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/pipetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

// sharedTrace is a store with one trace, which servers write numbered calls to.
type sharedTrace struct {
	*catalog.Store
	t *testing.T
}

func newSharedTrace(t *testing.T, st *catalog.Store) sharedTrace {
	storetest.Append(t, st, event.Draft{Event: event.Event{TraceID: "shared", Kind: event.Start, Channel: event.MCP}})
	return sharedTrace{st, t}
}

func (s sharedTrace) server() *pipetest.Server {
	return pipetest.Start(s.t, "traceforge-mcp", "--home", s.Dir())
}

func (sharedTrace) call(tool string, n int) string {
	return fmt.Sprintf(`{"trace_id":"shared","tool_name":%q,"args":{"n":%d},"result_preview":"","duration_ms":1,"status":"success"}`, tool, n)
}

// assertStored checks that each tool has its calls from 0 on, in order, and at
// least as many as were acknowledged.
func (s sharedTrace) assertStored(acknowledged map[string]int) {
	s.t.Helper()
	stored := map[string]int{}
	for _, r := range storetest.Records(s.t, s.Store, "shared")[1:] {
		require.Equal(s.t, fmt.Sprintf(`{"n":%d}`, stored[r.Tool]), r.Content.Input, r.Tool)
		stored[r.Tool]++
	}
	for tool, n := range acknowledged {
		assert.GreaterOrEqual(s.t, stored[tool], n, tool)
	}
}

func TestEightProcessesWriteAtOnce(t *testing.T) {
	t.Parallel()
	s, want := newSharedTrace(t, storetest.New(t)), map[string]int{}
	var wg sync.WaitGroup
	for i := range 8 {
		server, tool := s.server(), fmt.Sprint("process-", i)
		want[tool] = 100
		wg.Go(func() {
			for n := range 100 {
				_, err := server.Call("trace_tool_call", s.call(tool, n))
				assert.NoError(t, err)
			}
		})
	}
	wg.Wait()
	s.assertStored(want)
}

func TestKillLosesNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	s, acknowledged := newSharedTrace(t, storetest.New(t)), map[string]int{}
	random := rand.New(rand.NewPCG(9, 9))
	for round := range 200 {
		server, tool := s.server(), fmt.Sprint("round-", round)
		sending := make(chan struct{})
		go func() {
			defer close(sending)
			for n := 0; server.SendCall("trace_tool_call", s.call(tool, n)) == nil; {
				n++
			}
		}()
		for range 1 + random.IntN(20) {
			_, err := server.Receive()
			require.NoError(t, err)
			acknowledged[tool]++
		}
		require.NoError(t, server.Cmd.Process.Kill())
		for _, err := server.Receive(); err == nil; _, err = server.Receive() {
			acknowledged[tool]++
		}
		<-sending
		server.Kill()
	}
	s.assertStored(acknowledged)
}

// withRoom starts a server whose files cannot grow past so many KiB. A write
// past that fails as it would on a full disk, and this needs no privileges.
func withRoom(t *testing.T, kib int, home string) *pipetest.Server {
	return pipetest.Start(t, "sh", "-c", `ulimit -f "$0" && exec traceforge-mcp --home "$1"`, fmt.Sprint(2*kib), home)
}

func TestFullDiskRefusesCleanlyAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := newSharedTrace(t, storetest.New(t))
	server, n := withRoom(t, 256, s.Dir()), 0
	for ; ; n++ {
		if _, err := server.Call("trace_tool_call", s.call("filler", n)); err != nil {
			require.ErrorContains(t, err, "file too large")
			break
		}
	}
	require.Positive(t, n)
	_, err := server.Call("get_trace", `{"trace_id":"shared"}`)
	require.NoError(t, err, "the server carries on")

	_, err = s.server().Call("trace_tool_call", s.call("filler", n))
	require.NoError(t, err, "once there is room")
	s.assertStored(map[string]int{"filler": n + 1})
}

func TestFullDiskAtTheFirstWriteLeavesNoStub(t *testing.T) {
	t.Parallel()
	st := storetest.New(t)
	_, err := withRoom(t, 6, st.Dir()).Call("trace_start", `{"agent_id":"a","task_description":"t"}`)
	require.ErrorContains(t, err, "file too large")
	assert.NoFileExists(t, storetest.Path(st))
	newSharedTrace(t, st)
}

func TestDamagedFileIsAnErrorAndNoCrash(t *testing.T) {
	t.Parallel()
	s := newSharedTrace(t, catalog.New(t.TempDir()))
	require.NoError(t, os.Truncate(storetest.Path(s.Store), 2*int64(os.Getpagesize())))

	server := s.server()
	_, err := server.Call("trace_tool_call", s.call("x", 0))
	assert.ErrorContains(t, err, "is damaged")
	_, err = server.Call("get_trace", `{"trace_id":"shared"}`)
	assert.ErrorContains(t, err, "is damaged")
}

func TestSuspendedServerHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	s := newSharedTrace(t, storetest.New(t))
	busy, other := s.server(), s.server()
	sent := 0
	for round := range 10 {
		for range 50 {
			require.NoError(t, busy.SendCall("trace_tool_call", s.call("busy", sent)))
			sent++
		}
		_, err := busy.Receive()
		require.NoError(t, err)
		require.NoError(t, busy.Cmd.Process.Signal(syscall.SIGTSTP))
		_, err = syscall.Wait4(busy.Cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
		require.NoError(t, err)

		_, err = other.Call("trace_tool_call", s.call("other", round))
		require.NoError(t, err)
		require.NoError(t, busy.Cmd.Process.Signal(syscall.SIGCONT))
		for range 49 {
			_, err = busy.Receive()
			require.NoError(t, err)
		}
	}
	s.assertStored(map[string]int{"busy": sent, "other": 10})
}

// killAtStep runs a command on the store in home, and kills it while it waits for
// its nth turn at the store's lock. It reports false if the command ended first.
func killAtStep(t *testing.T, home string, n int, args ...string) (killed bool) {
	t.Helper()
	path := filepath.Join(home, "traces.db")
	lock, turnstile := flock.New(path+".lock"), flock.New(path+".turnstile")
	require.NoError(t, lock.Lock())
	defer lock.Close()
	cmd := exec.Command("traceforge-mcp", append([]string{"--home", home}, args...)...)
	cmd.Stderr = t.Output()
	require.NoError(t, cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	for step := 0; ; step++ {
		// The command holds the turnstile just while it waits for the lock.
		for tick, waiting := time.Tick(time.Millisecond), false; !waiting; {
			select {
			case err := <-exited:
				require.NoError(t, err)
				return false
			case <-tick:
				free, err := turnstile.TryLock()
				require.NoError(t, errors.Join(err, turnstile.Unlock()))
				waiting = !free
			}
		}
		if step == n {
			require.NoError(t, cmd.Process.Kill())
			<-exited
			return true
		}
		require.NoError(t, errors.Join(lock.Unlock(), turnstile.Lock(), lock.Lock(), turnstile.Unlock()))
	}
}

// atEachStep kills a command at each of its steps in turn, each time on a new copy
// of a store with two conversations, and calls check on what is left.
func atEachStep(t *testing.T, args func(home string) []string, check func(*catalog.Store)) {
	t.Helper()
	original := catalog.New(t.TempDir())
	storetest.Append(t, original, append(storetest.Conversation("gone", 20), storetest.Conversation("kept", 20)...)...)
	for step, killed := 0, true; killed; step++ {
		home := t.TempDir()
		require.NoError(t, os.CopyFS(home, os.DirFS(original.Dir())))
		killed = killAtStep(t, home, step, args(home)...)

		st := catalog.New(home)
		check(st)
		audited, err := st.Audit(t.Context(), ledger.AuditOptions{})
		require.NoError(t, err, "step %d", step)
		require.GreaterOrEqual(t, audited.Events, int64(40))
	}
}

func holdsSecret(t *testing.T, st *catalog.Store) bool {
	t.Helper()
	return bytes.Contains(storetest.Remains(t, st.Dir()), []byte(storetest.Secret("gone")))
}

func TestKillAtEachStepOfAnEraseLeavesAllOrNothing(t *testing.T) {
	t.Parallel()
	// On a busy machine the command can take two steps before it is caught again, so
	// one pass may miss the step that matters most.
	halfDone := 0
	for pass := 0; halfDone == 0 && pass < 20; pass++ {
		atEachStep(t, func(string) []string { return []string{"erase", "gone", "--reason", "asked", "--yes"} }, func(st *catalog.Store) {
			held := holdsSecret(t, st)
			head, err := st.Head("gone") // the first use of the store after the kill
			require.NoError(t, err)
			require.Equal(t, head.ErasureSeq == 0, holdsSecret(t, st))
			if held && head.ErasureSeq != 0 {
				halfDone++
			}
		})
	}
	assert.Positive(t, halfDone, "a kill came between the deletion and the overwriting")
}

func TestEraseReachesWhatAKilledCommandLeft(t *testing.T) {
	t.Parallel()
	for name, args := range map[string]func(home string) []string{
		"backup":  func(home string) []string { return []string{"backup", filepath.Join(home, "out")} },
		"export":  func(home string) []string { return []string{"export", "gone", "-o", filepath.Join(home, "out")} },
		"rebuild": func(string) []string { return []string{"rebuild"} },
		"compact": func(string) []string { return []string{"compact"} },
	} {
		t.Run(name, func(t *testing.T) {
			atEachStep(t, args, func(st *catalog.Store) {
				require.NoError(t, os.RemoveAll(filepath.Join(st.Dir(), "out")), "a finished copy is the user's")
				require.NoError(t, st.Erase(t.Context(), "gone", "asked", nil))
				require.False(t, holdsSecret(t, st))
			})
		})
	}
}
