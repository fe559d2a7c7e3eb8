package modeldiff

import (
	"context"
	"maps"
	"sync"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/ask"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
)

// keptName names the events that hold an unfinished comparison's answers. They lie
// in the run that was asked about, and are erased with it.
const keptName = "comparison answers"

// keptFor is how long a model is taken to stay the same.
const keptFor = 7 * 24 * time.Hour

// keptEvent adds to the answers kept for a change or, if it has none, voids them.
type keptEvent struct {
	Change  string                `json:"change"`
	At      time.Time             `json:"at"`
	Answers map[string]ask.Answer `json:"answers,omitempty"`
}

// kept holds the answers about one run, by the hash of what was asked.
type kept struct {
	traceID, change string
	earlier         map[string]ask.Answer

	mu   sync.Mutex
	paid map[string]ask.Answer
}

// loadKept reads the answers that unfinished comparisons of a change have left.
func loadKept(st *catalog.Store, traceID, change string) (*kept, error) {
	k := &kept{traceID: traceID, change: change, earlier: map[string]ask.Answer{}, paid: map[string]ask.Answer{}}
	for e, err := range comparison.Stored[keptEvent](st, traceID, keptName) {
		switch {
		case err != nil:
			return nil, err
		case e.Change != change || time.Since(e.At) > keptFor:
		case len(e.Answers) == 0:
			clear(k.earlier)
		default:
			maps.Copy(k.earlier, e.Answers)
		}
	}
	return k, nil
}

func (k *kept) add(key string, a ask.Answer) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.paid[key] = a
}

// maxKeptEvent is about the most bytes of answers in one event.
const maxKeptEvent = 4 << 20

// save stores the answers that were paid for. A finished comparison voids those that
// it used instead, so that the next one asks the model as it is by then.
func (k *kept) save(ctx context.Context, st *catalog.Store, finished bool) error {
	var events []keptEvent
	add := func() { events = append(events, keptEvent{k.change, time.Now(), map[string]ask.Answer{}}) }
	if !finished {
		size := maxKeptEvent
		for key, a := range k.paid {
			if size += len(a.Body); size >= maxKeptEvent {
				add()
				size = len(a.Body)
			}
			events[len(events)-1].Answers[key] = a
		}
	} else if len(k.earlier) > 0 {
		add()
	}
	for _, e := range events {
		s, err := st.Find(ctx, k.traceID)
		if err != nil || s.Erased() {
			return err
		}
		d, err := comparison.Draft(s.Traces[0].ID, keptName, e)
		if err == nil {
			_, err = st.Append(d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
