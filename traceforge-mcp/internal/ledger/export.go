package ledger

import (
	"errors"
	"io"
	"iter"
	"path/filepath"
	"strings"

	"agent-evidence.example/mcp.git/verify"
)

// ExportOptions are the choices for one bundle.
type ExportOptions struct {
	// CodeVersion names the program that exports.
	CodeVersion string
	// Saved, if set, adds the proof for the events that it covers.
	Saved *verify.Checkpoint
}

// Exported describes a bundle.
type Exported struct {
	// ID is the bundle's trace id, and RunID is that of the run that it is from.
	// They differ if the bundle holds just one of a session's traces.
	ID, RunID   string
	Traces      int
	Events      int64
	Root        string // the bundle's Merkle root
	Fingerprint string // of the key that signed it
	// Attestations lists the third parties whose word on all of it the bundle proves.
	Attestations []verify.Attestation
}

// WriteBundle writes traces, up to their heads, as a signed bundle with the given id.
// An erased trace is written from its latest erasure on.
//
// The bundle proves that its events are in the log as it now stands, and in the
// earliest checkpoint that each witness and timestamp authority has signed.
//
// A trace that fails a check gives a [*TamperError] and is not signed, though
// w may have received the start of the bundle.
func (l *Ledger) WriteBundle(w io.Writer, id string, traces []Head, options ExportOptions) (Exported, error) {
	b := &bundle{Exported{ID: id, Traces: len(traces)}, l, traces}
	for _, trace := range traces {
		b.Events += trace.LastSeq - firstExported(trace) + 1
	}
	return b.write(w, options)
}

// ExportPath returns the place for a trace's bundle under [Ledger.ExportsDir].
func (l *Ledger) ExportPath(traceID string) string {
	return filepath.Join(l.ExportsDir(), FileName(traceID)+".json")
}

// FileName returns a name for a trace's files that is safe on any system: the
// id itself if that is plain, else a hash of it.
func FileName(traceID string) string {
	// Windows keeps some short names for devices, and case may not count.
	plain := strings.Trim(traceID, "abcdefghijklmnopqrstuvwxyz0123456789_-") == ""
	if plain && len(traceID) >= 8 && len(traceID) <= 100 && traceID[0] != '-' {
		return traceID
	}
	return "trace." + verify.PayloadRef([]byte(traceID))[:32]
}

// A bundle is an export in the making.
type bundle struct {
	Exported
	ledger *Ledger
	traces []Head
}

// firstExported returns the Seq of the first event of a trace that a bundle holds.
func firstExported(trace Head) int64 { return max(trace.ErasureSeq, 1) }

func (b *bundle) write(w io.Writer, options ExportOptions) (Exported, error) {
	key, err := b.ledger.keys.Signer()
	if err != nil {
		return Exported{}, err
	}
	var proofs []verify.Proof
	err = b.ledger.viewIndex(func(x *indexed) (err error) {
		proofs, err = b.prove(x, key, options.Saved)
		return err
	})
	if err != nil {
		return Exported{}, err
	}
	b.Fingerprint = verify.Fingerprint(key.Public)
	b.Root, err = verify.SignRun(w, key.Private, verify.Run{
		Events:      b.each(func(r *StoredEvent) []byte { return r.sealed }),
		Payloads:    b.each(func(r *StoredEvent) []byte { return r.payload }),
		Proofs:      func() ([]verify.Proof, error) { return proofs, nil },
		CodeVersion: options.CodeVersion,
		Session:     b.ID,
	})
	if err != nil {
		return Exported{}, err
	}
	return b.Exported, nil
}

// each yields one part of each of the bundle's events, and stops at a fault.
func (b *bundle) each(part func(*StoredEvent) []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, trace := range b.traces {
			for r, err := range b.ledger.TraceEvents(trace, firstExported(trace)) {
				switch {
				case err != nil:
					yield(nil, err)
				case len(r.Faults) > 0:
					yield(nil, Tampered(r.Faults...))
				case r.Erased && r.payload == nil:
					yield(nil, errors.New("the trace was erased during the export; export it again"))
				case yield(part(r), nil):
					continue
				}
				return
			}
		}
	}
}
