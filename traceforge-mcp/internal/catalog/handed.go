package catalog

import (
	"cmp"
	"crypto/ed25519"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/verify"
)

// OpenCopy returns the store in a folder or a backup's file, for an auditor. It is checked
// with key, needs no private key, and is not changed.
func OpenCopy(path string, key ed25519.PublicKey) *Store { return over(ledger.OpenCopy(path, key)) }

// Bundle is a run that was read from a signed bundle, with no store.
type Bundle struct {
	Summary
	// Signed is what the verifier says of it.
	Signed *verify.Summary
	Events []*ledger.StoredEvent
	// Reading has all of the content.
	Reading *run.Run
}

// OpenBundle checks that key signed a bundle, ours or Pramana's, and reads its run. Its
// errors are those of [verify.OpenRun].
func OpenBundle(data []byte, key ed25519.PublicKey) (*Bundle, error) {
	signed, contents, err := verify.OpenRun(data, key)
	if err != nil {
		return nil, err
	}
	b := &Bundle{Signed: signed}
	var traces []ledger.Head
	places := map[string]int{} // of each trace in traces
	reader := run.NewReader(run.Whole)
	for _, sealed := range contents.Events {
		r := storedOf(sealed, contents.Payloads[sealed.PayloadRef])
		i, begun := places[r.TraceID]
		if !begun {
			i, places[r.TraceID] = len(traces), len(traces)
			traces = append(traces, ledger.Head{ID: r.TraceID, LastSeq: max(r.Seq, 1) - 1})
		}
		r.Seq = traces[i].LastSeq + 1 // Pramana counts by agent, so its numbers may repeat
		traces[i].Follow(&r.Event)
		reader.Add(&r.Event, &r.Content)
		b.Events = append(b.Events, r)
	}

	b.Reading = reader.Run()
	figures := b.withErased(b.Reading.Figures)
	if len(signed.Run.Channels) == 0 { // Pramana marks no end
		figures.Outcome, figures.Ended = cmp.Or(figures.Outcome, event.Ended), figures.Latest
	}
	b.Summary = newSummary(signed.Run.TraceID, traces, figures, b.Reading.Story)
	return b, nil
}

// withErased adds to the figures of a bundle's events those that its erasure sealed.
func (b *Bundle) withErased(now run.Figures) run.Figures {
	var sealed *run.Figures
	erasures := run.NewReader(run.Brief)
	for _, r := range b.Events {
		var last lastRead
		if r.Kind == event.Erasure && json.Unmarshal([]byte(r.LastRead), &last) == nil {
			sealed = cmp.Or(sealed, last.Figures)
			erasures.Add(&r.Event, &r.Content)
		}
	}
	if sealed == nil {
		return now
	}
	return run.AfterErasure(*sealed, erasures.Run().Figures, now)
}

// storedOf returns an event of a bundle as a store would. An attribute that is not of
// our form reads as absent.
func storedOf(sealed verify.Event, payload []byte) *ledger.StoredEvent {
	r := new(ledger.StoredEvent)
	r.Event, _ = event.FromBundle(sealed)
	var err error
	if r.Channel != "" {
		r.Content, err = event.OpenContent(payload)
	}
	if r.Channel != "" && err == nil {
		return r
	}

	// Pramana names no channel, and its payload for a call has any JSON as input and output.
	r.Channel = cmp.Or(r.Channel, event.Import)
	ms, _ := strconv.ParseFloat(sealed.Attrs["latency_ms"], 64)
	r.Duration = time.Duration(ms * float64(time.Millisecond))
	if r.Kind != event.ToolCall && r.Kind != event.ModelCall {
		r.Kind, r.Content = event.Decision, event.Content{Action: sealed.Kind, Text: string(payload)}
		return r
	}
	call := gjson.GetManyBytes(payload, "input", "output", "chunks")
	r.Content = event.Content{Input: call[0].Raw, Output: cmp.Or(call[1].Raw, call[2].Raw)}
	return r
}
