package tools

import (
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/standin"
)

func oneTrace(t *testing.T, steps ...standin.Step) *harness {
	t.Helper()
	var account standin.Account
	account.Add(standin.Trace{ID: "t", Steps: steps})
	return start(t, &account, standin.Options{})
}

func TestEventsComeInRecordedOrderWithGaps(t *testing.T) {
	r := sample(t).call("get_trace", `{"trace_id":"visa-handoff"}`)
	assert.Equal(t, []string{"TOOL_EXEC", "MSG_SEND", "MSG_RECV", "CAPTURE_GAP", "CAPTURE_GAP"},
		pluck(r.Events, func(e entry) string { return e.Kind }))
	assert.JSONEq(t, `{"message":"Is a visa needed?"}`, string(r.Events[2].Payload))
	assert.Equal(t, []string{"visa-handoff-e3", "visa-handoff-e4"}, pluck(r.Gaps, eventID))
	assert.Contains(t, r.Text, `"unrecorded_calls":3`)
	assert.Contains(t, r.notes(), "incomplete")
}

func TestDivergencesNameTheirEvents(t *testing.T) {
	r := sample(t).call("get_trace", `{"trace_id":"trip-quito"}`)
	assert.Equal(t, []string{"trip-quito-e2"}, pluck(r.Diverged, eventID))
	assert.Equal(t, []bool{false, false, true}, []bool{r.Events[0].Diverged, r.Events[1].Diverged, r.Events[2].Diverged})
	assert.Empty(t, r.Notes)
}

func TestAnAuditorGetsTheStructure(t *testing.T) {
	h := start(t, standin.Sample(), standin.Options{Role: "auditor"})
	h.Fail("/payloads", 1, standin.Body(200, "{}")) // and after that, 403
	for range 2 {
		r := h.call("get_trace", `{"trace_id":"trip-osaka"}`)
		assert.Len(t, r.Events, 3)
		assert.NotContains(t, r.Text, `"payload":`)
		assert.Contains(t, r.notes(), "auditor's key")
	}
	assert.Contains(t, h.call("get_trace", `{"trace_id":"trip-osaka","event_id":"trip-osaka-e0"}`).notes(), "auditor's key")
}

func TestWhatCouldNotBeReadIsNotShownAsEmpty(t *testing.T) {
	h := sample(t)
	h.Fail("/payloads", standin.Always, standin.Status(500, "boom"))
	h.Fail("/divergences", standin.Always, standin.Status(500, "boom"))
	r := h.call("get_trace", `{"trace_id":"trip-quito"}`)
	assert.Regexp(t, `(?s)diverged is unknown.*payloads could not be read`, r.notes())
	assert.NotContains(t, r.Text, `"divergence`)
	assert.Contains(t, h.try("get_trace", `{"trace_id":"trip-quito","event_id":"trip-quito-e0"}`).Error, "could not be read")
}

func TestALongTraceComesInPages(t *testing.T) {
	call := standin.Step{Payload: `{"input":"` + strings.Repeat("急", 500) + `"}`, Diverged: true}
	steps := slices.Repeat([]standin.Step{call, {Kind: "CAPTURE_GAP"}}, 250)
	h := oneTrace(t, steps...)
	pages := h.pages("get_trace", `{"trace_id":"t"}`)
	assert.Equal(t, 1, h.opened("/payloads"), "later pages reuse the first one's fetch")
	h.call("get_trace", `{"trace_id":"t"}`)
	assert.Equal(t, 2, h.opened("/payloads"), "a first page is always fresh")

	assert.Equal(t, 500, pages[0].EventCount)
	assert.Regexp(t, `^This reply has events 1 to \d+ of 500\.$`, pages[0].Truncated)
	assert.Empty(t, pages[len(pages)-1].Truncated)
	events := pluck(gather(pages, func(r reply) []entry { return r.Events }), eventID)
	require.Len(t, slices.Compact(events), 500)
	assert.Equal(t, "t-e499", events[499])
	assert.Len(t, gather(pages, func(r reply) []entry { return r.Diverged }), 250)
	assert.Len(t, gather(pages, func(r reply) []entry { return r.Gaps }), 250)
}

func TestEventIDGetsWhatWasShortened(t *testing.T) {
	for name, payload := range map[string]string{
		"one reply": `{"input":"` + strings.Repeat("a", 6000) + `"}`,
		"long":      `{"input":"` + strings.Repeat(`急\"🍵\u0001<`, 15_000) + `"}`,
		"wide":      `[` + strings.Repeat("1.10,", 20_000) + `0]`,
		"deep":      strings.Repeat("[", 5000) + strings.Repeat("]", 5000),
	} {
		t.Run(name, func(t *testing.T) {
			h := oneTrace(t, standin.Step{Payload: payload}, standin.Step{Payload: "{}"})
			overview := h.call("get_trace", `{"trace_id":"t"}`)
			assert.Equal(t, []bool{true, false}, []bool{overview.Events[0].Shortened, overview.Events[1].Shortened})
			assert.Contains(t, overview.notes(), "event_id")

			pages := h.pages("get_trace", `{"trace_id":"t","event_id":"t-e0"}`)
			event := pages[0].Event
			if name != "one reply" {
				require.NoError(t, json.Unmarshal(joinParts(t, pages), &event))
			}
			assert.Equal(t, payload, string(event.Payload))
		})
	}
}

func joinParts(t *testing.T, pages []reply) (joined []byte) {
	t.Helper()
	for _, page := range pages {
		require.Len(t, joined, page.Part.Offset)
		joined = append(joined, page.Part.Text...)
	}
	require.Len(t, joined, pages[0].Part.TotalBytes)
	return joined
}
