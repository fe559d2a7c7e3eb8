package viewer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/web"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
)

// WriteReport writes a run, or a result of model-diff, as one printable HTML file
// that stands alone. A run's report has the root and the key's fingerprint of the
// bundle that [catalog.Store.Export] would write now. The report itself is not signed.
//
// What fails a check gives a [*ledger.TamperError], and nothing is written.
func WriteReport(ctx context.Context, w io.Writer, st *catalog.Store, id, version string) error {
	v := &viewer{store: st, version: version}
	page, _, err := v.readReport(ctx, id)
	if err != nil {
		return err
	}
	return v.writeReport(w, page)
}

// WriteBundleReport is [WriteReport] for a run that was read from the bundle in a file.
func WriteBundleReport(w io.Writer, r *query.Run, file, version string) error {
	page, err := web.NewRun(r, web.Conversation)
	if err != nil {
		return err
	}
	page.Bundle = &web.Bundle{
		Root: r.Signed.Run.MerkleRoot, Fingerprint: r.Signed.KeyFingerprint, Events: r.Signed.Run.Events,
		File: text.ShellWord(file), Notes: r.Signed.Notes,
	}
	return (&viewer{version: version}).writeReport(w, page)
}

func (v *viewer) writeReport(w io.Writer, page web.Page) error {
	return web.Write(w, web.Frame{Version: v.version, Written: time.Now()}, page)
}

func (v *viewer) readReport(ctx context.Context, id string) (_ web.Page, wholeID string, _ error) {
	s, err := v.store.Find(ctx, id)
	if err != nil {
		return nil, "", err
	}
	if comparison.IsID(ctx, v.store, s.ID) {
		result, err := comparison.Load(ctx, v.store, s.ID)
		if err != nil {
			return nil, "", err
		}
		return web.NewChange(result), s.ID, nil
	}
	r, exported, err := v.readWithBundle(ctx, s.ID)
	if err != nil {
		return nil, "", err
	}
	page, err := web.NewRun(r, web.Conversation)
	if err != nil {
		return nil, "", err
	}
	file := ledger.FileName(s.ID) + ".json"
	page.Bundle = &web.Bundle{
		Root: exported.Root, Fingerprint: exported.Fingerprint, Events: exported.Events,
		File: file, Arguments: s.ID + " -o " + file,
	}
	if ledger.FileName(s.ID) != s.ID {
		page.Bundle.Arguments = "-o " + file + " -- " + text.ShellWord(s.ID)
	}
	return page, s.ID, cmp.Or(r.Err(), v.addWitnesses(page))
}

// readWithBundle reads a run and describes the bundle of the very same events. If a
// write comes between the two, it tries again.
func (v *viewer) readWithBundle(ctx context.Context, id string) (*query.Run, ledger.Exported, error) {
	for range 20 {
		before, err := v.store.Find(ctx, id)
		if err != nil {
			return nil, ledger.Exported{}, err
		}
		exported, err := v.export(io.Discard, id)
		if err != nil {
			return nil, ledger.Exported{}, err
		}
		r, err := query.Read(ctx, v.store, id)
		if err != nil || r.Sealed() == before.Sealed() {
			return r, exported, err
		}
	}
	return nil, ledger.Exported{}, errors.New("the trace is growing too fast for a report; try again when the run has paused")
}

func (v *viewer) export(w io.Writer, id string) (ledger.Exported, error) {
	return v.store.Export(w, id, ledger.ExportOptions{CodeVersion: "traceforge-mcp " + v.version})
}

func (v *viewer) report(w http.ResponseWriter, r *http.Request) (web.Page, error) {
	page, id, err := v.readReport(r.Context(), r.URL.Query().Get("id"))
	if err != nil {
		return nil, err
	}
	attach(w, ledger.FileName(id)+".html", "text/html; charset=utf-8")
	abortOn(v.writeReport(w, page))
	return nil, nil
}

// signedResult sends the file that `model-diff -o` writes.
func (v *viewer) signedResult(w http.ResponseWriter, r *http.Request, id string) error {
	result, err := comparison.Load(r.Context(), v.store, id)
	if err != nil {
		return err
	}
	var signed bytes.Buffer
	if err := comparison.Sign(&signed, v.store, result); err != nil {
		return err
	}
	attach(w, ledger.FileName(id)+".json", "application/json")
	_, err = signed.WriteTo(w)
	abortOn(err)
	return nil
}

// bundle exports twice: first to learn whether it can, while an error page is still
// possible. A spool file would do too, but would put content where erasure does not look.
func (v *viewer) bundle(w http.ResponseWriter, r *http.Request) (web.Page, error) {
	id := r.URL.Query().Get("id")
	s, err := v.store.Find(r.Context(), id)
	if err != nil {
		return nil, err
	}
	if comparison.IsID(r.Context(), v.store, s.ID) {
		return nil, v.signedResult(w, r, s.ID)
	}
	if !slices.Contains(s.TraceIDs(), id) { // one trace of a session exports alone
		id = s.ID
	}
	if _, err := v.export(io.Discard, id); err != nil {
		return nil, err
	}
	attach(w, ledger.FileName(id)+".json", "application/json")
	_, err = v.export(w, id)
	abortOn(err)
	return nil, nil
}
