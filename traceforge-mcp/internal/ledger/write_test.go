package ledger_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func TestEventsComeBackAsAcknowledged(t *testing.T) {
	st := storetest.New(t)
	drafts := refund("a")
	drafts[2].Content.Input = `{"n":1e400,"n":12345678901234567890,"s":"\ud83d 日本語"}`
	receipts := storetest.Append(t, st, drafts...)

	events := storetest.Records(t, st, "a")
	require.Len(t, events, len(drafts))
	for i, r := range events {
		assert.Equal(t, receipts[i].Event, r.Event)
		assert.Equal(t, drafts[i].Content, r.Content)
		assert.Equal(t, "refunds", r.Agent)
		assert.Empty(t, r.Faults)
		assert.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, r.ID)

		trace, seq, err := st.FindEvent(r.ID)
		require.NoError(t, err)
		assert.Equal(t, "a", trace.ID)
		assert.Equal(t, r.Seq, seq)
	}
	assert.Equal(t, receipts[3].Trace, head(t, st, "a"))
}

func TestFirstWriteMakesPrivateFiles(t *testing.T) {
	st := catalog.New(filepath.Join(t.TempDir(), "new", "home"))
	_, err := st.Summary("a")
	require.ErrorIs(t, err, ledger.ErrNotFound)
	require.NoDirExists(t, st.Dir(), "a read makes nothing")

	fill(t, st, "a")
	for name, want := range map[string]os.FileMode{".": 0o700, "signing-key.pem": 0o600, "traces.db": 0o600} {
		info, err := os.Stat(filepath.Join(st.Dir(), name))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), name)
	}
}

func TestOneBadWriteFailsAlone(t *testing.T) {
	st := storetest.New(t)
	inSpan, negative, aboutNothing := call("a", "x", "{}"), call("a", "x", "{}"), call("a", "x", "{}")
	inSpan.ParentID, negative.Usage.Unsplit, aboutNothing.Target = "no-such-span", -5, "no-such-event"

	pending := st.Enqueue(start("a", "agent", ""), call("b", "x", "{}"), inSpan, aboutNothing, negative,
		call("a", strings.Repeat("x", event.MaxName+1), "{}"), call("a", "kept", "{}"))
	for i, want := range []error{nil, ledger.ErrNotFound, ledger.ErrNotFound, ledger.ErrNotFound, event.ErrInvalid, event.ErrInvalid, nil} {
		_, err := pending[i].Wait()
		assert.ErrorIs(t, err, want, "write %d", i)
	}
	assert.EqualValues(t, 2, head(t, st, "a").LastSeq)
}

func TestFiltersRunBeforeAnythingIsStored(t *testing.T) {
	refused := errors.New("refused")
	st := storetest.New(t, func(d *event.Draft) error {
		d.Content.Text = strings.ReplaceAll(d.Content.Text, "hunter2", "***")
		if d.Agent == "unwanted" {
			return refused
		}
		return nil
	})
	storetest.Append(t, st, start("a", "agent", "log in with hunter2"))
	_, err := st.Append(start("b", "unwanted", ""))

	assert.ErrorIs(t, err, refused)
	assert.NotContains(t, string(readFile(t, storetest.Path(st))), "hunter2")
}

func TestRetryStoresNothingTwice(t *testing.T) {
	st := storetest.New(t)
	first := start("", "agent", "task")
	first.Key, first.Strict = "key-one", true
	id := storetest.Append(t, st, first)[0].Event.TraceID
	paying, ending := call(id, "pay", `{"amount":1}`), end(id, event.Success)
	paying.Key, ending.Key = "key-two", "key-three"
	stored := storetest.Append(t, st, paying, ending)

	again := storetest.Append(t, st, paying, ending, first)
	assert.Equal(t, stored[0].Event, again[0].Event)
	assert.Equal(t, stored[1].Event, again[1].Event)
	assert.Equal(t, id, again[2].Event.TraceID)
	assert.True(t, again[0].Duplicate && again[1].Duplicate && again[2].Duplicate)

	for name, change := range map[string]func(*event.Draft){
		"content":  func(d *event.Draft) { d.Content.Input = `{"amount":2}` },
		"tokens":   func(d *event.Draft) { d.Usage.Input = 7 },
		"cost":     func(d *event.Draft) { d.Cost, d.Priced, d.Stated = 7, true, true },
		"duration": func(d *event.Draft) { d.Duration = time.Second },
	} {
		other := paying
		change(&other)
		_, err := st.Append(other)
		assert.ErrorContains(t, err, "already used for a different write", name)
	}
	assert.EqualValues(t, 3, head(t, st, id).LastSeq)
	assert.NotContains(t, string(readFile(t, storetest.Path(st))), "key-two")
}

func TestSpanIsStoredAgainOnlyToCloseIt(t *testing.T) {
	st := storetest.New(t)
	open := event.Draft{Event: event.Event{TraceID: "a", Kind: event.Span, Channel: event.OTLP, SpanID: "00f067aa0ba902b7"}}
	closed := open
	closed.Duration = time.Second

	var duplicates []bool
	for _, receipt := range storetest.Append(t, st, open, open, closed, closed, open) {
		duplicates = append(duplicates, receipt.Duplicate)
	}
	assert.Equal(t, []bool{false, true, false, true, true}, duplicates)
}

func TestOnlyAFinalEndMakesWhatFollowsLate(t *testing.T) {
	st := storetest.New(t)
	sessionEnd := end("a", event.Ended)
	sessionEnd.Final = false
	review := event.Draft{Event: event.Event{TraceID: "a", Kind: event.Review, Channel: event.CLI, Status: event.Approved}}

	var late []bool
	var statuses []string
	for _, d := range []event.Draft{
		start("a", "agent", ""), sessionEnd, call("a", "x", "{}"), start("a", "agent", "resumed"),
		end("a", event.Failure), call("a", "x", "{}"), review,
	} {
		receipt := storetest.Append(t, st, d)[0]
		late, statuses = append(late, receipt.Event.Late), append(statuses, summary(t, st, "a").Status())
	}
	assert.Equal(t, []bool{false, false, false, false, false, true, false}, late)
	assert.Equal(t, []string{"active", "ended", "ended", "active", "failure", "failure", "failure"}, statuses)
}

func TestStoresStartedAtOnceShareOneEnd(t *testing.T) {
	dir := storetest.New(t).Dir()
	var ends atomic.Int64
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			st := catalog.New(dir)
			_, err := st.Append(start("a", "agent", ""))
			assert.NoError(t, err)
			if _, err := st.Append(end("a", event.Success)); err == nil {
				ends.Add(1)
			} else {
				assert.ErrorContains(t, err, `already ended with outcome "success"`)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 1, ends.Load())
	assert.EqualValues(t, 9, head(t, catalog.New(dir), "a").LastSeq)
}

func TestTimesOutsideTheFormatAreRefused(t *testing.T) {
	d := start("a", "agent", "")
	d.Time = time.Date(2600, 1, 1, 0, 0, 0, 0, time.UTC)
	_, err := storetest.New(t).Append(d)
	assert.ErrorIs(t, err, event.ErrInvalid)
}

func TestOneSenderCannotHaveAnothersWriteDropped(t *testing.T) {
	keyed, span := start("a", "agent", ""), start("b", "agent", "")
	keyed.Key, span.SpanID, span.Duration = "row 1", "00f067aa0ba902b7", time.Second
	for _, d := range []event.Draft{keyed, span} {
		st := storetest.New(t)
		var seqs []int64
		for _, d.Sender = range []string{"mallory", "ann", "ann", "mallory", "", "bob"} {
			seqs = append(seqs, storetest.Append(t, st, d)[0].Event.Seq)
		}
		assert.Equal(t, []int64{1, 2, 2, 1, 1, 3}, seqs)
	}
}

func TestLogYieldsEventsInRecordedOrder(t *testing.T) {
	st := storetest.New(t)
	a, b := refund("a"), refund("b")
	receipts := storetest.Append(t, st, a[0], b[0], b[1], a[1], a[2], b[2])

	leaf := int64(1)
	for r, err := range st.Log(leaf) {
		require.NoError(t, err)
		assert.Equal(t, receipts[leaf].Event, r.Event)
		assert.Equal(t, leaf, r.Leaf)
		assert.Empty(t, r.Faults)
		leaf++
	}
	assert.EqualValues(t, len(receipts), leaf)
}
