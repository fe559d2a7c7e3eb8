package ledger

import (
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/keys"
	"agent-evidence.example/mcp.git/verify"
)

// A target is a checkpoint to prove a bundle's events to.
type target struct {
	verify.Checkpoint
	note       []byte // with any cosignatures
	timestamps [][]byte
}

// prove returns the bundle's proofs: to the current checkpoint, to saved if that
// is set, and to each third party's earliest that covers the whole bundle.
func (b *bundle) prove(x *indexed, key *keys.Signer, saved *verify.Checkpoint) (proofs []verify.Proof, err error) {
	if err := x.flawError(); err != nil {
		return nil, err
	}
	targets := []target{{Checkpoint: x.signed.Checkpoint, note: slices.Clip(x.signed.note)}}
	targetFor := func(c verify.Checkpoint, note []byte) *target {
		if i := slices.IndexFunc(targets, func(t target) bool { return t.Size == c.Size }); i >= 0 {
			return &targets[i]
		}
		targets = append(targets, target{Checkpoint: c, note: note})
		return &targets[len(targets)-1]
	}
	if saved != nil {
		if !x.tree.Extends(x.signed.Checkpoint, *saved) {
			return nil, Tampered(Fault{Problem: notExtended})
		}
		note, err := saved.Sign(key.Private) // the same note again: the log was just proved to extend it
		if err != nil {
			return nil, err
		}
		targetFor(*saved, note)
	}
	attested, err := x.covering(b.traces)
	if err != nil {
		return nil, err
	}
	b.Attestations = attestations(attested)
	for _, a := range attested {
		t := targetFor(a.Checkpoint, []byte(a.Note))
		_, token := a.Evidence()
		t.note, t.timestamps = append(t.note, a.Line...), append(t.timestamps, token...)
	}

	for _, t := range targets {
		paths, err := b.proveTo(x, t)
		if err != nil {
			return nil, err
		}
		if paths == nil { // which only saved can bring about
			return nil, hint.With(fmt.Errorf("the checkpoint was saved before any event of this bundle of trace %q was recorded", b.ID),
				"use a later checkpoint, or export without one")
		}
		proofs = append(proofs, paths...)
	}
	return proofs, nil
}

// proveTo proves the last event of each trace that a checkpoint covers.
func (b *bundle) proveTo(x *indexed, to target) (proofs []verify.Proof, err error) {
	var before int64 // the bundle's events that are of earlier traces
	for _, trace := range b.traces {
		first, covered := firstExported(trace), trace.LastSeq
		if to.Size < x.signed.Size {
			covered = x.eventsBefore(to.Size, trace)
		}
		if covered >= first {
			p := verify.Proof{Checkpoint: to.note, Timestamps: to.timestamps, Event: before + covered - first + 1}
			if p.Leaf, p.Hashes, err = x.proveEvent(to.Checkpoint, trace, covered); err != nil {
				return nil, err
			}
			proofs = append(proofs, p)
		}
		before += trace.LastSeq - first + 1
	}
	return proofs, nil
}

// proveEvent returns an event's place in the log that c signs, with the proof.
func (t *tx) proveEvent(c verify.Checkpoint, trace Head, seq int64) (leaf int64, _ tlog.RecordProof, _ error) {
	r := t.sealedEvent(eventKey{trace.Number, seq})
	if r.openEvent() {
		if hashes, ok := t.tree.Prove(c, r.Leaf, r.Hash); ok && r.TraceID == trace.ID {
			return r.Leaf, hashes, nil
		}
		r.fault(notSigned)
	}
	r.Faults[0].TraceID = trace.ID
	return 0, nil, Tampered(r.Faults...)
}
