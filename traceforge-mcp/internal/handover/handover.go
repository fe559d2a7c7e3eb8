// Package handover writes the folder that hands all the runs of a period to an auditor:
// a bundle for each, an index to read, and the signed proof that none is missing.
package handover

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/verify"
)

const runsFolder = "runs"

// Options are the choices for one export.
type Options struct {
	Selection verify.Selection
	// CodeVersion names the program that exports.
	CodeVersion string
	// Saved, if set, is a checkpoint that the log must extend.
	Saved    *verify.Checkpoint
	Progress ledger.Progress
}

// Result describes a folder that was written.
type Result struct {
	Statement   verify.Statement
	Fingerprint string // of the key that signed it
	Runs        []Run  // oldest first
	// LogSize counts the events that the proof accounts for, and Events those of the runs.
	LogSize, Events int64
	// Vouchers is the word of the third parties that a verifier will accept.
	Vouchers []verify.Attestation
}

// Write makes the folder dir, which must be new or empty. It holds each run that the
// selection's sealed events call for, and each that the catalog reads as fitting it.
//
// A run or a log that fails a check gives a [*ledger.TamperError]. After any error,
// what was written is removed.
func Write(ctx context.Context, st *catalog.Store, dir string, options Options) (*Result, error) {
	remove, err := makeFolder(st, dir)
	if err != nil {
		return nil, err
	}
	e := &export{store: st, dir: dir, options: options, written: map[string]bool{}}
	err = e.write(ctx)
	if err != nil {
		return nil, errors.Join(err, remove())
	}
	return &e.result, nil
}

// makeFolder makes dir and the folder of bundles in it, and returns what undoes that.
func makeFolder(st *catalog.Store, dir string) (remove func() error, err error) {
	if within(st.Dir(), dir) {
		return nil, fmt.Errorf("%s is inside the store's folder, where an erasure would miss it; name another", dir)
	}
	entries, err := os.ReadDir(dir)
	isNew := errors.Is(err, fs.ErrNotExist)
	switch {
	case err != nil && !isNew:
		return nil, err
	case len(entries) > 0:
		return nil, fmt.Errorf("the folder %s is not empty; name a new one", dir)
	}
	remove = func() (err error) {
		for _, name := range []string{runsFolder, verify.ListingFile, verify.IndexFile, verify.StatementFile} {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
		if isNew {
			err = errors.Join(err, os.Remove(dir))
		}
		return err
	}
	return remove, os.MkdirAll(filepath.Join(dir, runsFolder), 0o700)
}

// within reports whether path, which need not exist, is folder or lies below it, by
// any link.
func within(folder, path string) bool {
	outer, _ := os.Stat(folder)
	path, _ = filepath.Abs(path)
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		if info, err := os.Stat(path); err == nil && os.SameFile(info, outer) {
			return true
		}
	}
	return false
}

// An export is the state of one call to [Write].
type export struct {
	store   *catalog.Store
	dir     string
	options Options

	period  *ledger.Period
	written map[string]bool // the ids of the traces that are in a bundle
	result  Result
}

func (e *export) write(ctx context.Context) error {
	err := e.create(verify.ListingFile, func(w io.Writer) (err error) {
		e.period, err = e.store.ListPeriod(ctx, w, e.options.Selection, e.options.Saved)
		return err
	})
	if err != nil {
		return err
	}
	ids, err := e.wanted(ctx)
	if err != nil {
		return err
	}
	for i, id := range ids {
		err := cmp.Or(ctx.Err(), e.writeRun(id))
		if err != nil {
			return err
		}
		if e.options.Progress != nil {
			e.options.Progress(int64(i+1), int64(len(ids)))
		}
	}
	return e.sign()
}

// wanted returns an id in each run that the folder is to hold.
func (e *export) wanted(ctx context.Context) ([]string, error) {
	s := e.options.Selection
	ids := map[string]bool{}
	filter := catalog.Filter{Agent: s.Agent, Sender: s.Sender, Since: s.Since, Until: s.Until}
	for summary, err := range e.store.Summaries(ctx, filter) {
		if err != nil {
			return nil, err
		}
		ids[summary.ID] = true
	}
	for id, found := range e.period.Found {
		if found.Selected {
			ids[id] = true
		}
	}
	return slices.Sorted(maps.Keys(ids)), nil
}

// writeRun writes the bundle of the run that has the given id, or a trace with that id,
// unless that is done.
func (e *export) writeRun(id string) error {
	if e.written[id] {
		return nil
	}
	summary, err := e.store.Summary(id)
	if err != nil {
		return err
	}
	traces, err := e.period.Listed(summary.Traces)
	traces = slices.DeleteFunc(traces, func(h ledger.Head) bool { return e.written[h.ID] })
	if err != nil || len(traces) == 0 {
		return err
	}

	file := runsFolder + "/" + ledger.FileName(summary.ID) + ".json"
	var exported ledger.Exported
	err = e.create(file, func(w io.Writer) (err error) {
		exported, err = e.store.WriteBundle(w, summary.ID, traces, ledger.ExportOptions{CodeVersion: e.options.CodeVersion})
		return err
	})
	if err != nil {
		return err
	}
	run := newRun(file, &summary, exported)
	for _, trace := range traces {
		e.written[trace.ID] = true
		run.addTrace(e.period.Found[trace.ID], e.period.Agents[trace.ID])
	}
	e.result.Runs = append(e.result.Runs, run)
	e.result.Events += exported.Events
	return nil
}

// sign writes the index and then the statement, without which the folder does not verify.
func (e *export) sign() error {
	p, r := e.period, &e.result
	slices.SortFunc(r.Runs, func(a, b Run) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID)) })
	for _, run := range r.Runs {
		p.Runs = append(p.Runs, run.ListedRun)
	}
	key, err := e.store.PublicKey()
	if err != nil {
		return err
	}
	r.Statement, r.Fingerprint = p.Statement, verify.Fingerprint(key)
	r.LogSize, r.Vouchers = p.Checkpoint.Size, p.Vouchers()

	index := r.index()
	p.IndexHash, err = verify.HashIndex(bytes.NewReader(index))
	if err == nil {
		err = os.WriteFile(filepath.Join(e.dir, verify.IndexFile), index, 0o600)
	}
	if err != nil {
		return err
	}
	return e.create(verify.StatementFile, p.Sign)
}

// create writes a new file of the folder.
func (e *export) create(name string, write func(io.Writer) error) error {
	f, err := os.OpenFile(filepath.Join(e.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(f)
	err = write(buffered)
	if err == nil {
		err = buffered.Flush()
	}
	return errors.Join(err, f.Close())
}
