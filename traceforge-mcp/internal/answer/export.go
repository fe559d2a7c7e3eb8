package answer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/forward/spans"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/viewer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/cases"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/verify"
)

// Export asks for one run as a file.
type Export struct {
	// ID may also be that of one trace of a session, or of a comparison.
	ID string
	// Format is bundle, case, html or otlp, and Case is for the second.
	Format string
	Case   cases.Options
	// Saved is a checkpoint for a bundle to prove. It is not sent to a server.
	Saved *verify.Checkpoint `json:"-"`
}

func (*Export) command() string { return "export" }

// Check refuses what no store could answer.
func (q *Export) Check() error {
	switch {
	case !slices.Contains([]string{"bundle", "case", "html", "otlp"}, q.Format):
		return fmt.Errorf("unknown format %.30q: use bundle, case, html or otlp", q.Format)
	case q.Saved != nil && q.Format != "bundle":
		return errors.New("only a bundle can carry the proof for --checkpoint")
	}
	return nil
}

// Answer implements [Question].
func (q *Export) Answer(ctx context.Context, from Source, out io.Writer) (notes []string, err error) {
	if err := q.Check(); err != nil {
		return nil, err
	}
	if q.Format == "case" {
		return q.writeCase(ctx, from, out)
	}
	found, err := from.Find(ctx, q.ID)
	if err != nil {
		return nil, err
	}
	id := found.ID
	if slices.Contains(found.TraceIDs(), q.ID) {
		id = q.ID
	}
	switch {
	case q.Format == "html":
		return nil, viewer.WriteReport(ctx, out, from.Store, id, from.Version)
	case q.Format == "otlp":
		return nil, spans.Export(out, from.Store, id)
	case strings.HasPrefix(id, "mdr_") && comparison.IsID(ctx, from.Store, id):
		return q.writeComparison(ctx, from, id, out)
	}
	exported, err := from.Export(out, id, ledger.ExportOptions{CodeVersion: "traceforge-mcp " + from.Version, Saved: q.Saved})
	if err != nil {
		return nil, err
	}
	if exported.ID != exported.RunID {
		notes = append(notes, "note: this is one trace of the session "+exported.RunID+"; give that id to export all of it")
	}
	return append(notes, MissingVouchers(from.Store, "bundle", exported.Attestations)...), nil
}

func (q *Export) writeCase(ctx context.Context, from Source, out io.Writer) ([]string, error) {
	recording, err := cases.Load(ctx, from.Store, q.ID)
	if err != nil {
		return nil, err
	}
	file, notes, err := cases.Make(recording, q.Case)
	if err != nil {
		return nil, err
	}
	for i := range notes {
		notes[i] = "note: " + notes[i]
	}
	_, err = out.Write(file)
	return notes, err
}

// writeComparison writes the signed file that `model-diff -o` does.
func (q *Export) writeComparison(ctx context.Context, from Source, id string, out io.Writer) (notes []string, err error) {
	if q.Saved != nil {
		return nil, errors.New("a result of model-diff cannot carry the proof for --checkpoint")
	}
	result, err := comparison.Load(ctx, from.Store, id)
	if err != nil {
		return nil, err
	}
	if n := result.Erased(); n > 0 {
		notes = append(notes, "note: the findings of "+text.Count(n, "run")+" are left out, having been erased since")
	}
	return notes, comparison.Sign(out, from.Store, result)
}

// MissingVouchers returns a note for each third party that follows the store, and whose
// word a bundle or a folder lacks.
func MissingVouchers(st *catalog.Store, what string, vouchers []verify.Attestation) (notes []string) {
	standings, _ := st.Standings() // the evidence is sound without them
	for _, s := range standings {
		if !slices.ContainsFunc(vouchers, func(a verify.Attestation) bool { return a.Kind == s.Kind && a.Says == s.Name }) {
			notes = append(notes, fmt.Sprintf("note: the %s has no %s from %s; get one with `traceforge-mcp checkpoint`, and export again",
				what, s.Kind, s.Address))
		}
	}
	return notes
}
