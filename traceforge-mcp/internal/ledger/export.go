package ledger

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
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
	// ID is the bundle's trace id, and Record is that of the record that it is from.
	// They differ if the bundle holds just one of a session's traces.
	ID, Record  string
	Traces      int
	Events      int64
	Root        string // the bundle's Merkle root
	Fingerprint string // of the key that signed it
	// Attestations lists the third parties whose word on all of it the bundle proves.
	Attestations []verify.Attestation
}

// Export writes a record as a signed bundle. Given the id of one of a session's
// traces, other than the session's own id, it writes that trace alone. An erased
// trace exports from its latest erasure on.
//
// The bundle proves that its events are in the log as it now stands, and in the
// earliest checkpoint that each witness and timestamp authority has signed.
//
// A trace that fails a check gives a [*TamperError] and is not signed, though
// w may have received the start of the bundle.
func (s *Ledger) Export(w io.Writer, id string, options ExportOptions) (Exported, error) {
	b, err := s.bundleOf(id)
	if err != nil {
		return Exported{}, err
	}
	return b.write(w, options)
}

// ExportFile writes what [Ledger.Export] does under [Ledger.ExportsDir], in place of
// any earlier bundle with that id, and returns its path.
func (s *Ledger) ExportFile(id string, options ExportOptions) (path string, exported Exported, err error) {
	b, err := s.bundleOf(id)
	if err != nil {
		return "", Exported{}, err
	}
	if err := os.MkdirAll(s.ExportsDir(), 0o700); err != nil {
		return "", Exported{}, err
	}
	path = s.ExportPath(b.ID)
	err = s.WriteFile(path, func(w io.Writer) error {
		exported, err = b.write(w, options)
		return err
	})
	return path, exported, err
}

// ExportPath returns where [Ledger.ExportFile] puts a trace's bundle.
func (s *Ledger) ExportPath(traceID string) string {
	return filepath.Join(s.ExportsDir(), FileName(traceID)+".json")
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
	store  *Ledger
	traces []Head
}

// firstExported returns the Seq of the first event of a trace that a bundle holds.
func firstExported(trace Head) int64 { return max(trace.ErasureSeq, 1) }

func (s *Ledger) bundleOf(id string) (*bundle, error) {
	record, err := s.recordToExport(id)
	if err != nil {
		return nil, err
	}
	b := &bundle{Exported{ID: record.ID, Record: record.ID}, s, record.Traces}
	if i := slices.IndexFunc(b.traces, func(h Head) bool { return h.ID == id }); i >= 0 && id != record.ID {
		b.ID, b.traces = id, b.traces[i:i+1]
	}
	for _, trace := range b.traces {
		b.Traces, b.Events = b.Traces+1, b.Events+trace.LastSeq-firstExported(trace)+1
	}
	return b, nil
}

// recordToExport returns the id and the traces of the record that id names. Reading
// a very long trace takes memory in proportion to its length, so one that is named
// exactly is not read. It is enough to know that no other trace joins it.
func (s *Ledger) recordToExport(id string) (Summary, error) {
	head, err := s.Head(id)
	if err != nil || !veryLong(head) {
		return s.Summary(id)
	}
	if err := s.refresh(context.Background(), func(h Head) bool { return h.Number == head.Number }); err != nil {
		return Summary{}, err
	}
	joined, holder := false, Summary{}
	err = s.viewIndex(func(x *indexed) error {
		named, _ := x.records.Named(id)
		joined = slices.ContainsFunc(named.Traces, func(h Head) bool { return h.Number != head.Number })
		holder, _ = x.records.Holding(id)
		return nil
	})
	if err == nil && joined {
		return s.Summary(id)
	}
	return Summary{ID: cmp.Or(holder.ID, id), Traces: []Head{head}}, err
}

func (b *bundle) write(w io.Writer, options ExportOptions) (Exported, error) {
	key, err := b.store.keys.Signer()
	if err != nil {
		return Exported{}, err
	}
	var proofs []verify.Proof
	err = b.store.viewLinks(func(x *indexed) (err error) {
		proofs, err = b.prove(x, key, options.Saved)
		return err
	})
	if err != nil {
		return Exported{}, err
	}
	b.Fingerprint = verify.Fingerprint(key.Public)
	b.Root, err = verify.SignRun(w, key.Private, verify.Run{
		Events:      b.each(func(r *Record) []byte { return r.sealed }),
		Payloads:    b.each(func(r *Record) []byte { return r.payload }),
		Proofs:      func() ([]verify.Proof, error) { return proofs, nil },
		CodeVersion: options.CodeVersion,
		Session:     b.ID,
	})
	if err != nil {
		return Exported{}, err
	}
	return b.Exported, nil
}

// each yields one part of each of the bundle's records, and stops at a fault.
func (b *bundle) each(part func(*Record) []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, trace := range b.traces {
			for r, err := range b.store.Records(trace, firstExported(trace)) {
				switch {
				case err != nil:
					yield(nil, err)
				case len(r.Faults) > 0:
					yield(nil, Tampered(r.Faults...))
				case r.Erased:
					yield(nil, errors.New("the trace was erased during the export; export it again"))
				case yield(part(r), nil):
					continue
				}
				return
			}
		}
	}
}
