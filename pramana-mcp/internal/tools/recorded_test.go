package tools

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/standin"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/testkit"
)

// These tests use an account that Pramana's own SDK recorded and compared.

func recorded(t *testing.T) *harness {
	t.Helper()
	return start(t, testkit.SharedJSON[*standin.Account](t, "pramana-api/account.json"), standin.Options{})
}

func TestEveryRunReadsAsPramanaReadsIt(t *testing.T) {
	h := recorded(t)
	expected := testkit.SharedJSON[map[string]reply](t, "pramana-api/expected.json")
	require.Len(t, expected, 21)
	for id, want := range expected {
		got := h.call("get_model_diff", `{"diff_id":"`+id+`"}`)
		maps.DeleteFunc(want.Buckets, func(_ string, n int) bool { return n == 0 })
		for i := range got.Roots {
			got.Roots[i].Bucket = ""
		}
		assert.Equal(t, want.CallSites, got.CallSites, id)
		assert.Equal(t, want.Buckets, got.Buckets, id)
		assert.Equal(t, want.Roots, got.Roots, id)
		assert.Equal(t, want.Standing, got.Standing, id)
		named := len(got.Roots) + len(got.Consequent) + len(got.Cosmetic) + len(got.Other)
		assert.Equal(t, want.CallSites-want.Buckets["unchanged"], named, id)
	}
}

func TestTheRecordedUpgrade(t *testing.T) {
	r := recorded(t).call("get_model_diff", `{"change_id":"upgrade-gpt-4o"}`)
	assert.Equal(t, 17, r.CallSites)
	assert.Equal(t, map[string]int{"behavioural": 2, "consequent": 2, "cosmetic": 5, "unchanged": 7, "halted": 1}, r.Buckets)
	assert.Equal(t, []string{"refund-04-e8c613", "refund-03-5d20aa", "refund-02-b71e04"}, pluck(r.Roots, traceID))
	assert.Equal(t, new(2), r.Standing)
	assert.Empty(t, r.NextCursor)
}

func TestTheRecordedTraces(t *testing.T) {
	h := recorded(t)
	assert.Equal(t, 4, h.call("list_traces", `{"since":"2026-12-15","until":"2026-12-15"}`).Count)
	assert.Equal(t, []string{"handoff-08-6e13c7"}, traceIDs(t, h.call("list_traces", `{"agent":"triage-agent","limit":3}`)))

	handoff := h.call("get_trace", `{"trace_id":"handoff-08-6e13c7"}`)
	assert.Equal(t, []string{"MSG_SEND", "MSG_RECV"}, []string{handoff.Events[2].Kind, handoff.Events[3].Kind})
	assert.Empty(t, handoff.Notes)
	assert.Len(t, h.call("get_trace", `{"trace_id":"voice-10-78ab31"}`).Gaps, 1)

	replayed := h.call("get_trace", `{"trace_id":"refund-11-c95f62"}`)
	assert.Equal(t, pluck(replayed.Events[2:], eventID), pluck(replayed.Diverged, eventID))
}
