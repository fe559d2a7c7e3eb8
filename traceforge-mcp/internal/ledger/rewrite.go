package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/file"
)

// Rebuild copies the events to a new file, and derives the index from them again.
// It reads nothing of the old index. Writers carry on meanwhile. If the events
// themselves fail a check, it gives a [*TamperError] and changes nothing.
func (l *Ledger) Rebuild(ctx context.Context, progress Progress) error {
	return l.file.Exclusively(func(path string) error {
		defer file.RemoveCopies(path) //nolint:errcheck // an erasure tries again, and reports a failure
		r, err := l.newCopy(path+file.CopySuffix, wholeCopy, progress)
		if err != nil {
			return err
		}
		return l.replace(ctx, path, r)
	})
}

// Compact gives the file's free space back, and compresses what was stored plain. It
// is [Ledger.Rebuild], except that it can be stopped at any time, and goes on from
// there when it is called again.
func (l *Ledger) Compact(ctx context.Context, progress Progress) error {
	return l.file.Exclusively(func(path string) error {
		// Every program that may erase meanwhile must know to remove the copy.
		if err := l.Upgrade(); err != nil {
			return err
		}
		r, err := l.newPass(nil, progress)
		if err == nil && r.resume(ctx, path+file.KeptCopySuffix) != nil {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			r, err = l.newCopy(path+file.KeptCopySuffix, resumableCopy, progress)
		}
		if err == nil {
			err = l.replace(ctx, path, r)
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, ErrBusy) { // as on a full disk
			return errors.Join(err, file.RemoveCopies(path))
		}
		return err
	})
}

// Space returns the size of the store's database in bytes, and how many of them are
// free. Later writes use those, and [Ledger.Compact] gives them back.
func (l *Ledger) Space() (size, free int64, err error) { return l.file.Space() }

// Backup writes a checked, consistent copy of the database to a new file, and
// returns how many events it holds. The copy has every write that was
// acknowledged before the call, and no key. Writers carry on meanwhile.
func (l *Ledger) Backup(ctx context.Context, path string, progress Progress) (events int64, err error) {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return 0, hint.With(fmt.Errorf("%s: %w", path, fs.ErrExist), "name a new file: a backup never replaces one")
	} else if l.Owns(path) {
		return 0, hint.With(fmt.Errorf("%s is a name that the store uses itself", path),
			"name a file outside the store's folder")
	}
	l.storeWaiting()
	err = l.file.Exclusively(func(string) error { // or an erasure could leave half of a trace's content in the copy
		temp, remove, err := l.file.Temp(filepath.Dir(path))
		if err != nil {
			return err
		}
		defer remove()
		r, err := l.newCopy(temp, wholeCopy, progress)
		if err != nil {
			return err
		}
		if err := r.checkEvents(ctx); err != nil {
			return err
		}
		if err := l.view(r.finish); err != nil {
			return err
		}
		events = r.next
		return atomicfile.Replace(path, temp)
	})
	return events, err
}

// newCopy returns a pass that copies the store to a new file at path.
func (l *Ledger) newCopy(path string, kind scratchKind, progress Progress) (*pass, error) {
	r, err := l.newPass(nil, progress)
	if err == nil {
		r.scratch, err = newScratch(path, kind)
	}
	return r, err
}

// replace puts r's copy in the place of the database at path.
//
// Nearly all of the copy is made and flushed while others write. The lock is
// held only to add their last few events and to rename, so a crash at any
// point leaves either the old file or the new one, whole.
func (l *Ledger) replace(ctx context.Context, path string, r *pass) error {
	if err := r.checkEvents(ctx); err != nil {
		return err
	}
	if err := cmp.Or(atomicfile.Sync(r.scratch.path), r.catchUp(ctx)); err != nil {
		return err
	}

	if err := l.announceCopy(); err != nil {
		return err
	}
	defer file.Pin(path)()
	unlock, err := l.file.Lock(path, true)
	if err != nil {
		return err
	}
	defer unlock()
	r.view, r.progress = viewer(path), nil // no output under the lock
	if err := r.catchUp(ctx); err != nil {
		return err
	}
	if err := r.view(r.finish); err != nil {
		return err
	}
	return atomicfile.Replace(path, r.scratch.path)
}
