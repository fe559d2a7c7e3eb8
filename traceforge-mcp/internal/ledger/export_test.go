package ledger_test

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/witnesstest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/witness"
	"agent-evidence.example/mcp.git/verify"
)

func otlpID(name string, n int) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, name, n)))
}

// rootSpan returns a root span as the OTLP receiver would have it sealed.
func rootSpan(id, spanID string, at time.Time, took time.Duration, status event.Status) event.Draft {
	d := event.Draft{
		Event:   event.Event{TraceID: id, Kind: event.Span, Channel: event.OTLP, SpanID: spanID, Time: at, Duration: took, Status: status},
		Content: event.Content{Name: "root " + spanID, Metadata: `{"attributes":{}}`},
	}
	run.Label(&d)
	return d
}

// turn returns the root span of one turn of a Claude Code session.
func turn(session, traceID string, at time.Time) event.Draft {
	d := event.Draft{
		Event:   event.Event{TraceID: traceID, Kind: event.Span, Channel: event.OTLP, SpanID: "00000000000000aa", Time: at, Duration: time.Second},
		Content: event.Content{Name: "claude_code.interaction", Metadata: fmt.Sprintf(`{"attributes":{"session.id":%q}}`, session)},
	}
	run.Label(&d)
	return d
}

func TestASessionIsOneBundleWithItsProofs(t *testing.T) {
	st, w := storetest.New(t), witnesstest.Witness(t, "w.example")
	party, err := witness.NewParty(verify.Cosignature, w.URL, nil)
	require.NoError(t, err)
	check := func(id string, saved *verify.Checkpoint) (*verify.Summary, error) {
		return verify.BundleWith(export(t, st, id, saved), publicKey(t, st), verify.Required{Saved: saved, Attesters: []verify.Attester{w.Attester}})
	}
	cosign := func() {
		_, err := witness.Ask(t.Context(), st, []witness.Party{party})
		require.NoError(t, err)
	}
	first, second := otlpID("turn", 1), otlpID("turn", 2)
	note := event.Draft{Event: event.Event{TraceID: "session", Kind: event.Note, Channel: event.Hook}}
	storetest.Append(t, st, note, turn("session", first, time.Now()), start("other", "a", ""))
	early := saveCheckpoint(t, st)
	cosign()
	storetest.Append(t, st, turn("session", second, time.Now()), note)
	_, err = check("session", nil)
	require.ErrorIs(t, err, verify.ErrNotAttested)
	cosign()
	fill(t, st, "later")

	whole, err := check("SESSION", early)
	require.NoError(t, err)
	assert.Equal(t, "session", whole.Run.TraceID)
	assert.Equal(t, []string{"session", first, second}, whole.Traces)
	assert.Equal(t, &verify.Inclusion{Events: 4, LogSize: 9}, whole.Run.Logged)
	assert.Equal(t, &verify.Inclusion{Events: 2, LogSize: 3}, whole.Run.Saved)
	assert.Equal(t, witnesstest.Epoch.Add(time.Minute), whole.Attestations[0].ExistedBy)

	one, err := check(first, nil)
	require.NoError(t, err)
	assert.Equal(t, first, one.Run.TraceID)
	assert.Empty(t, one.Traces)
	assert.Equal(t, witnesstest.Epoch, one.Attestations[0].ExistedBy)

	require.NoError(t, st.Erase(t.Context(), "session", "asked", nil))
	cosign()
	erased, err := check("session", nil)
	require.NoError(t, err)
	assert.Equal(t, whole.Traces, erased.Traces)
	assert.EqualValues(t, 3, erased.Run.Events, "one erasure for each trace")
}

// Times are drawn from a few seconds, so that many events end together.
func TestTheVerifierAndTheReadingAgreeOnTheOutcome(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	second := func() time.Time { return time.Unix(1_800_000_000+random.Int64N(4), 0) }
	outcomes := []event.Outcome{event.Success, event.Failure, event.Partial, event.Timeout, event.Ended}
	makers := map[string]func(id string, n int) event.Draft{
		"roots": func(id string, n int) event.Draft {
			status := []event.Status{event.OK, event.Error, ""}[random.IntN(3)]
			return rootSpan(id, fmt.Sprintf("%016x", n+1), second(), time.Duration(1+random.IntN(2))*time.Second, status)
		},
		"resumed": func(id string, _ int) event.Draft {
			d := event.Draft{Event: event.Event{TraceID: id, Kind: event.Start, Channel: event.Hook, Time: second()}}
			if random.IntN(2) == 0 {
				d.Kind, d.Outcome = event.End, outcomes[random.IntN(len(outcomes))]
			}
			return d
		},
	}
	makers["mixed"] = func(id string, n int) event.Draft {
		return makers[[]string{"roots", "resumed"}[random.IntN(2)]](id, n)
	}
	// A session's turns are traces of their own, beside that of its hooks.
	makers["session"] = func(id string, n int) event.Draft {
		if random.IntN(2) == 0 {
			return turn(id, otlpID(id, n), second())
		}
		d := makers["resumed"](id, n)
		d.Content.Metadata = `{"hook_event_name":"SessionStart"}`
		if d.Kind == event.End {
			d.Outcome, d.Content.Metadata = event.Ended, `{"hook_event_name":"SessionEnd"}`
		}
		return d
	}
	st := storetest.New(t)
	traces, drafts := map[string][]event.Event{}, []event.Draft{}
	for i := range 50 {
		for _, kind := range []string{"roots", "resumed", "mixed", "session"} {
			id := otlpID(kind, i)
			for n := range 2 + random.IntN(3) {
				d := makers[kind](id, n)
				traces[id], drafts = append(traces[id], d.Event), append(drafts, d)
			}
		}
	}
	storetest.Append(t, st, drafts...)

	seen := map[string]bool{}
	for id, events := range traces {
		checked, err := verify.Bundle(export(t, st, id, nil), publicKey(t, st))
		require.NoError(t, err)
		require.Equal(t, checked.Run.Outcome, string(summary(t, st, id).Outcome), "%s: %+v", id, events)
		seen[checked.Run.Outcome] = true
	}
	require.Len(t, seen, len(outcomes)+1, "every outcome, and none")
}
