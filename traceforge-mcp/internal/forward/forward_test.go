package forward

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func TestEachEndpointGetsWhatIsNewToIt(t *testing.T) {
	st, a, b := storetest.New(t), newCollector(t), newCollector(t)
	sent, err := once(t, st, a.URL)
	require.NoError(t, err)
	assert.Zero(t, sent, "there is no store yet")

	first := record(t, st, "one", make([]string, batchEvents+7)...)
	sent, err = once(t, st, a.URL)
	require.NoError(t, err)
	assert.EqualValues(t, len(first), sent.Events)
	assert.Equal(t, first, hashesOf(a.take()))

	second := record(t, st, "two", "x")
	for _, endpoint := range []string{a.URL + "/", a.URL + "/v1/traces", b.URL} {
		_, err = once(t, st, endpoint)
		require.NoError(t, err)
	}
	assert.Equal(t, second, hashesOf(a.take()))
	assert.Equal(t, append(first, second...), hashesOf(b.take()))
}

func TestNothingIsLostWhateverTheBackendAnswers(t *testing.T) {
	for want, answers := range map[string][]http.HandlerFunc{
		"503":      times(retries+1, status(http.StatusServiceUnavailable)),
		"EOF":      times(retries+1, hangUp),
		"500":      {status(http.StatusInternalServerError)}, // which is not tried again
		"401":      {status(http.StatusUnauthorized)},
		"302":      {func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) }},
		"not OTLP": {func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>sign in")) }},
		`400 Bad Request "too old"`: {func(w http.ResponseWriter, r *http.Request) {
			otlp.Refuse(w, r, http.StatusBadRequest, "too old")
		}},
	} {
		t.Run(want, func(t *testing.T) {
			st, c := storetest.New(t), newCollector(t, append([]http.HandlerFunc{nil}, answers...)...)
			hashes := record(t, st, "one", make([]string, batchEvents+1)...)
			sent, err := once(t, st, c.URL)
			assert.ErrorContains(t, err, want)
			assert.EqualValues(t, batchEvents, sent.Events)

			_, err = once(t, st, c.URL)
			require.NoError(t, err)
			assert.Equal(t, hashes, hashesOf(c.take()))
		})
	}
}

func TestFollowOutlastsAnOutage(t *testing.T) {
	st := storetest.New(t)
	c := newCollector(t, append(times(retries+2, hangUp), status(http.StatusTooManyRequests), status(http.StatusBadGateway))...)
	hashes := record(t, st, "one", "a")
	ctx, stop := context.WithCancel(t.Context())
	backend, done := backendAt(t, c.URL, nil), make(chan error)
	go func() {
		_, err := Run(ctx, st, backend, Options{Follow: true, Log: quiet()})
		done <- err
	}()
	<-c.received
	_, err := once(t, st, c.URL)
	assert.ErrorContains(t, err, "another process is forwarding")

	hashes = append(hashes, record(t, st, "two", "b")...)
	<-c.received
	stop()
	require.NoError(t, <-done)
	assert.Equal(t, hashes, hashesOf(c.take()))
}

func TestRejectedSpansAreCountedAndNotSentAgain(t *testing.T) {
	st, c := storetest.New(t), newCollector(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", string(wire.Protobuf))
		_, _ = w.Write(wire.Protobuf.Reply(wire.Traces, wire.Partial{Rejected: 1, Message: "too old"}))
	})
	record(t, st, "one", "a", "b")
	for _, want := range []Sent{{Events: 2, Rejected: 1}, {}} {
		sent, err := once(t, st, c.URL)
		require.NoError(t, err)
		assert.Equal(t, want, sent)
	}
}

func TestRestoredOrReplacedStoreIsSentAgain(t *testing.T) {
	for name, recordedSince := range map[string]int{"shorter": 1, "as long": 2, "longer": 3} {
		for _, replaced := range []bool{false, true} {
			st, c := storetest.New(t), newCollector(t)
			want := record(t, st, "kept", "a")
			backup, err := os.ReadFile(storetest.Path(st))
			require.NoError(t, err)
			record(t, st, "lost", "b", "c")
			_, err = once(t, st, c.URL)
			require.NoError(t, err)
			c.take()

			require.NoError(t, os.WriteFile(storetest.Path(st), backup, 0o600))
			if replaced {
				require.NoError(t, os.Remove(storetest.Path(st)))
				want = record(t, st, "kept", "a")
			}
			want = append(want, record(t, st, "new", make([]string, recordedSince)...)...)
			var log bytes.Buffer
			_, err = Run(t.Context(), st, backendAt(t, c.URL, nil), Options{Log: slog.New(slog.NewTextHandler(&log, nil))})
			require.NoError(t, err)
			assert.Equal(t, want, hashesOf(c.take()), name)
			assert.Contains(t, log.String(), "replaced, or restored from a backup", name)
		}
	}
}

func TestStopsBeforeWhatWasTamperedWith(t *testing.T) {
	deleteFromLog := func(fromEnd int) func(*catalog.Store) {
		return func(st *catalog.Store) {
			storetest.Edit(t, st, func(tx *bbolt.Tx) error {
				c := tx.Bucket([]byte("log")).Cursor()
				c.Last()
				for range fromEnd {
					c.Prev()
				}
				return c.Delete()
			})
		}
	}
	for name, tamper := range map[string]func(*catalog.Store){
		"content":   func(st *catalog.Store) { storetest.Replace(t, st, "payloads", "refused", "allowed") },
		"event":     func(st *catalog.Store) { storetest.Replace(t, st, "events", "NOTE", "SPAN") },
		"gap":       deleteFromLog(1),
		"short log": deleteFromLog(0),
	} {
		st, c := catalog.New(t.TempDir()), newCollector(t)
		hashes := record(t, st, "one", "task", "refused", "later", "last")
		tamper(st)
		for range 2 {
			_, err := once(t, st, c.URL)
			assert.ErrorAs(t, err, new(*ledger.TamperError), name)
		}
		if got := hashesOf(c.take()); name == "content" || name == "event" {
			assert.Equal(t, hashes[:1], got, name)
		}
	}
}

func TestDamagedCursorIsNamed(t *testing.T) {
	st, c := storetest.New(t), newCollector(t)
	record(t, st, "one", "a")
	_, err := once(t, st, c.URL)
	require.NoError(t, err)
	files, _ := filepath.Glob(filepath.Join(st.Dir(), "forward", "*.json"))
	require.Len(t, files, 1)
	require.NoError(t, os.WriteFile(files[0], []byte("{"), 0o600))
	_, err = once(t, st, c.URL)
	assert.ErrorContains(t, err, files[0]+" is damaged")
}

func half(phase event.Phase, call string) event.Draft {
	d := event.Draft{Event: event.Event{TraceID: "one", Channel: event.Hook, Kind: event.ToolCall, Tool: "Bash", CallID: call, Phase: phase}}
	if phase == event.Request {
		d.Content.Input = `{"command":"ls"}`
	} else {
		d.Status, d.Content.Output = event.OK, "files"
	}
	return d
}

func TestHalvesOfACallMakeOneSpan(t *testing.T) {
	st, c := storetest.New(t), newCollector(t)
	record(t, st, "one", "task")
	storetest.Append(t, st, half(event.Request, "slow"), half(event.Result, "quick"), half(event.Request, "quick"))
	_, err := once(t, st, c.URL)
	require.NoError(t, err)
	storetest.Append(t, st, half(event.Result, "slow"))
	_, err = once(t, st, c.URL)
	require.NoError(t, err)

	var got []string
	for _, s := range c.take()[1:] {
		fields := []string{s.Name}
		for _, key := range []string{"operation.name", "tool.call.id", "tool.call.arguments", "tool.call.result"} {
			fields = append(fields, s.Attributes.Get("gen_ai."+key))
		}
		got = append(got, strings.Join(fields, "|"))
	}
	assert.Equal(t, []string{
		`request Bash||slow|{"command":"ls"}|`,
		`execute_tool Bash|execute_tool|quick|{"command":"ls"}|files`,
		`execute_tool Bash|execute_tool|slow|{"command":"ls"}|files`,
	}, got)
}

func TestAnotherRecorderCountsEachCallOnce(t *testing.T) {
	st, central := storetest.New(t), storetest.New(t)
	server := httptest.NewServer(otlp.Handler(central, quiet()))
	defer server.Close()
	for _, phase := range []event.Phase{event.Request, event.Result} {
		storetest.Append(t, st, half(phase, "slow"))
		_, err := once(t, st, server.URL)
		require.NoError(t, err)
	}
	ids, err := central.IDs("", 2)
	require.NoError(t, err)
	require.Len(t, ids, 1)
	summary, err := central.Summary(ids[0])
	require.NoError(t, err)
	assert.EqualValues(t, 1, summary.ToolCalls)
}

func TestContentIsClippedOrWithheld(t *testing.T) {
	st, c := storetest.New(t), newCollector(t)
	hashes := record(t, st, "one", strings.Repeat("x", 3*maxField), "short")
	_, err := once(t, st, c.URL)
	require.NoError(t, err)
	spans := c.take()
	assert.Equal(t, strings.Repeat("x", maxField)+"…", spans[0].Attributes.Get("traceforge.text"))
	assert.Equal(t, "clipped", spans[0].Attributes.Get("traceforge.content"))
	assert.Empty(t, spans[1].Attributes.Get("traceforge.content"))

	_, err = Run(t.Context(), st, backendAt(t, c.URL+"/other", nil), Options{NoContent: true, Log: quiet()})
	require.NoError(t, err)
	spans = c.take()
	assert.Equal(t, hashes, hashesOf(spans))
	assert.Empty(t, spans[1].Attributes.Get("traceforge.text"))
	assert.Equal(t, "withheld", spans[1].Attributes.Get("traceforge.content"))
}
