package ledger

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/verify"
)

// Testimony is the furthest that one attester vouches for the log: its first
// Events events existed by then. It is zero if the attester has said nothing.
type Testimony struct {
	verify.Attestation
	Events int64 `json:"events"`
}

// AuditAttestations checks that the log extends every checkpoint that a third
// party has signed, and returns the testimony of each attester, in their order.
// It is the sequel to [Ledger.Audit], with the same key.
//
// Faults come as a [*TamperError]. A witness's refusal is one only to a caller who
// brings attesters, since a refusal is not signed and any server can give one.
func (l *Ledger) AuditAttestations(
	ctx context.Context, key ed25519.PublicKey, attesters []verify.Attester,
) (_ []Testimony, err error) {
	if key == nil {
		if key, err = l.PublicKey(); err != nil {
			return nil, err
		}
	}
	a := attestationsAudit{key: key, attesters: attesters}
	a.testimonies = make([]Testimony, len(attesters))
	for from := []byte{}; from != nil && len(a.faults) < maxFaults; {
		var slice [][2][]byte
		err := l.view(func(t *tx) error {
			start := from
			from = nil
			for at, value := range t.kept(nil, start) {
				if len(slice) == firstSlice {
					from = bytes.Clone(at)
					break
				}
				slice = append(slice, [2][]byte{bytes.Clone(at), bytes.Clone(value)})
			}
			return ctx.Err()
		})
		if err != nil {
			return nil, err
		}
		attested := a.open(slice)
		err = l.view(func(t *tx) error {
			current, err := l.openCheckpoint(t.meta.Get(checkpointKey), key)
			for _, word := range attested {
				if err == nil && !t.tree.Extends(current.Checkpoint, word.Checkpoint) {
					a.faults = append(a.faults, word.notExtended())
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if a.faults != nil {
		return nil, hint.With(&TamperError{a.faults[:min(len(a.faults), maxFaults)]},
			"keep the store's folder for inspection")
	}
	return a.testimonies, nil
}

type attestationsAudit struct {
	testimonies []Testimony
	key         ed25519.PublicKey
	attesters   []verify.Attester
	faults      []Fault
}

// open checks the signatures in a slice of keys and values, and returns the words.
func (a *attestationsAudit) open(slice [][2][]byte) (attested []Attested) {
	for _, entry := range slice {
		at, value := entry[0], entry[1]
		if at[0] == standingKeys {
			if standing, sound := openKept[Standing](a.key, at, value); sound {
				if standing.Refused && len(a.attesters) > 0 {
					a.faults = append(a.faults, Fault{Problem: standing.String()})
				}
				continue
			}
		} else if word, sound := openKept[Attested](a.key, at, value); sound {
			attested = append(attested, word)
			a.hear(word)
			continue
		}
		a.faults = append(a.faults, Fault{Problem: "a kept answer of a witness or timestamp authority was changed"})
	}
	return attested
}

// hear shows a word to each attester. The key's holder wrote all of the entry, so
// the note, which is what a third party signs, must be the checkpoint beside it.
func (a *attestationsAudit) hear(word Attested) {
	if len(a.attesters) == 0 {
		return
	}
	signed, timestamps := word.Evidence()
	opening := fmt.Appendf(nil, "%s\n%d\n%s\n\n", word.Checkpoint.Origin, word.Checkpoint.Size, word.Checkpoint.Root)
	if !bytes.HasPrefix(signed, opening) {
		a.faults = append(a.faults, Fault{
			Problem: "a kept cosignature or timestamp is for another checkpoint than it claims",
		})
		return
	}
	for i, attester := range a.attesters {
		said, err := attester.Attest(signed, timestamps)
		best := &a.testimonies[i]
		switch {
		case errors.Is(err, verify.ErrNotAttested):
		case err != nil:
			a.faults = append(a.faults, Fault{
				Problem: fmt.Sprintf("the checkpoint of %d event(s): %v", word.Checkpoint.Size, err),
			})
		case best.Kind == "" || word.Checkpoint.Size > best.Events:
			*best = Testimony{said, word.Checkpoint.Size}
		}
	}
}
