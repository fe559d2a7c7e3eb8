package catalog

import (
	"io"
	"os"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// Export writes a run as a signed bundle, as [ledger.Ledger.WriteBundle] does. Given the
// id of one of a session's traces, other than the session's own, it writes that trace alone.
func (s *Store) Export(w io.Writer, id string, options ledger.ExportOptions) (ledger.Exported, error) {
	b, err := s.bundleOf(id)
	if err != nil {
		return ledger.Exported{}, err
	}
	return s.write(w, b, options)
}

// ExportFile writes what [Store.Export] does in the store's folder for exports, in place
// of any earlier bundle with that id, and returns its path.
func (s *Store) ExportFile(id string, options ledger.ExportOptions) (path string, exported ledger.Exported, err error) {
	b, err := s.bundleOf(id)
	if err != nil {
		return "", ledger.Exported{}, err
	}
	if err := os.MkdirAll(s.ExportsDir(), 0o700); err != nil {
		return "", ledger.Exported{}, err
	}
	path = s.ExportPath(b.id)
	err = s.WriteFile(path, func(w io.Writer) error {
		exported, err = s.write(w, b, options)
		return err
	})
	return path, exported, err
}

// bundle says what an export holds.
type bundle struct {
	id, run string
	traces  []ledger.Head
}

func (s *Store) bundleOf(id string) (bundle, error) {
	summary, err := s.Summary(id)
	if i := slices.Index(summary.TraceIDs(), id); i >= 0 && id != summary.ID {
		return bundle{id, summary.ID, summary.Traces[i : i+1]}, nil
	}
	return bundle{summary.ID, summary.ID, summary.Traces}, err
}

func (s *Store) write(w io.Writer, b bundle, options ledger.ExportOptions) (ledger.Exported, error) {
	exported, err := s.WriteBundle(w, b.id, b.traces, options)
	exported.RunID = b.run
	return exported, err
}
