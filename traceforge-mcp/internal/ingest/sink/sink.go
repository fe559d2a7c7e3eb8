// Package sink is where a coding agent's hook events and transcript lines go:
// into the store on this machine or, through package team, to a server.
//
// They arrive as raw drafts, made by [Raw], which claim nothing but what the
// agent wrote. Only the store's side says what kind of event each one is.
package sink

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
)

// Sink takes raw drafts.
type Sink interface {
	// Put starts to keep drafts, which it may change. The function that it
	// returns waits until they are on disk, and must be called.
	Put(drafts []event.Draft) (wait func() (DraftCounts, error))
	// Mark returns one word that stands for all that the sink has on disk, or "" if
	// it cannot say. Reached reports whether it still has all that a mark stood for.
	Mark() string
	Reached(mark string) (bool, error)
}

// DraftCounts counts what became of drafts.
type DraftCounts struct {
	// Added were new, and Known were there already or have been erased.
	Added, Known int
	// Refused can never be stored, and Cause says why for the first of them.
	Refused int
	Cause   error
}

// Add adds o to t.
func (t *DraftCounts) Add(o DraftCounts) {
	t.Added, t.Known, t.Refused, t.Cause = t.Added+o.Added, t.Known+o.Known, t.Refused+o.Refused, cmp.Or(t.Cause, o.Cause)
}

// Raw returns the draft for a JSON object that an agent wrote in a session.
func Raw(channel event.Channel, session, object string) event.Draft {
	return event.Draft{
		Event:   event.Event{TraceID: session, Kind: event.Note, Channel: channel},
		Content: event.Content{Metadata: object},
	}
}

// Key returns the key with which a raw draft is stored once however often its
// object comes.
func Key(d *event.Draft) string {
	sum := sha256.Sum256([]byte(d.Content.Metadata))
	return hex.EncodeToString(sum[:16])
}

// Store is the sink that is a store.
type Store struct{ *catalog.Store }

// Mark implements [Sink], by the id of the store's last event.
func (s Store) Mark() string {
	checkpoint, _, err := s.SignedCheckpoint()
	if err != nil || checkpoint.Size == 0 {
		return ""
	}
	for last, err := range s.Log(checkpoint.Size - 1) {
		if err == nil {
			return last.ID
		}
	}
	return ""
}

// Reached implements [Sink].
func (s Store) Reached(mark string) (bool, error) {
	_, _, err := s.FindEvent(mark)
	if errors.Is(err, ledger.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Put implements [Sink].
func (s Store) Put(drafts []event.Draft) func() (DraftCounts, error) {
	for i := range drafts {
		if d := &drafts[i]; d.Channel == event.Transcript {
			coding.LabelLine(d)
			d.Since = ridersSince
		} else {
			coding.LabelHook(d)
		}
	}
	writes := s.Enqueue(drafts...)
	return func() (counts DraftCounts, failure error) {
		for _, write := range writes {
			switch receipt, err := write.Wait(); {
			case errors.Is(err, event.ErrInvalid):
				counts.Add(DraftCounts{Refused: 1, Cause: err})
			case err != nil:
				failure = cmp.Or(failure, err)
			case receipt.Duplicate:
				counts.Known++
			default:
				counts.Added++
			}
		}
		return counts, failure
	}
}
