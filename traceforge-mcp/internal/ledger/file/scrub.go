package file

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
)

// scrubSuffix names a file that exists from before content is deleted until
// its bytes have been overwritten.
const scrubSuffix = ".erasing"

// A slice of a scrub holds the lock so long, and reads so much at a time.
const (
	scrubTime  = 50 * time.Millisecond
	scrubBytes = 1 << 20
)

// Erase runs remove, which deletes content in transactions of its own, and
// then overwrites whatever the file still holds of it. If the process is
// killed in between, the next one that opens the file does the overwriting.
//
// Deleted content can only be in a page that is free, or past the last page,
// where a commit that was killed left it. A page in use holds none, because
// bbolt writes every page whole, from a zeroed buffer.
func (f *File) Erase(remove func() error) error {
	return f.Exclusively(func(path string) error {
		if err := errors.Join(RemoveCopies(path), removeStrays(path)); err != nil {
			return err
		}
		if err := atomicfile.Touch(path + scrubSuffix); err != nil {
			return err
		}
		f.erasing.Store(true)
		defer f.erasing.Store(false)
		removeErr := remove()
		if err := f.scrub(path); err != nil && removeErr == nil {
			return hint.With(fmt.Errorf("the content is deleted, but its bytes have not been overwritten: %w", err),
				"the next command that opens the store tries again")
		}
		return removeErr
	})
}

// finishScrub completes an erasure whose process has died. If it fails, the
// next caller tries again.
func (f *File) finishScrub(path string) {
	if !exists(path + scrubSuffix) {
		return
	}
	job := flock.New(path + jobSuffix)
	if idle, _ := job.TryLock(); idle {
		_ = f.scrub(path)
		_ = job.Unlock()
	}
}

// scrub overwrites every free page with zeros, in slices, between which others
// write. That misses nothing: a page that one of them takes is overwritten too.
func (f *File) scrub(path string) error {
	if err := f.finishDeleting(path); err != nil {
		return err
	}
	for from, done := uint64(0), false; !done; {
		unlock, err := f.Lock(path, true)
		if err != nil {
			return err
		}
		if from, done, err = scrubSlice(path, from); err == nil && done {
			// The older header names pages that are now blank, and this replaces it.
			err = Transact(path, bbolt.Options{}, func(*bbolt.Tx) error { return nil })
		}
		unlock()
		if err != nil {
			return err
		}
	}
	if err := os.Remove(path + scrubSuffix); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// finishDeleting runs [File.Unfinished] until nothing is left. Others write in between.
func (f *File) finishDeleting(path string) error {
	for more := f.Unfinished != nil; more; {
		unlock, err := f.Lock(path, true)
		if err != nil {
			return err
		}
		err = f.write(path, func(tx *bbolt.Tx) (err error) {
			more, err = f.Unfinished(tx)
			return err
		})
		unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// scrubSlice overwrites free pages from the given one on, until its time is up.
func scrubSlice(path string, from uint64) (next uint64, done bool, err error) {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return 0, false, err
	}
	defer f.Close()
	h, err := checkHeaders(f)
	if err != nil {
		return 0, false, err
	}
	free, err := h.freePages(f)
	if err != nil {
		return 0, false, err
	}
	// The header of a killed commit may not be on disk yet, and the one before it needs these pages.
	if err := f.Sync(); err != nil {
		return 0, false, err
	}
	skip, _ := slices.BinarySearch(free, from)
	free = free[skip:]

	pageSize := int(h.PageSize)
	buffer, zeros := make([]byte, scrubBytes), make([]byte, scrubBytes)
	for deadline := time.Now().Add(scrubTime); len(free) > 0 && time.Now().Before(deadline); {
		n := 1
		for n < min(len(free), scrubBytes/pageSize) && free[n] == free[0]+uint64(n) {
			n++
		}
		if free[0] < 2 || free[n-1] >= h.Pages {
			return 0, false, Damaged(path, "its list of free pages is wrong")
		}
		run, offset := buffer[:n*pageSize], int64(free[0])*int64(pageSize)
		if _, err = f.ReadAt(run, offset); err == nil && !bytes.Equal(run, zeros[:len(run)]) {
			_, err = f.WriteAt(zeros[:len(run)], offset)
		}
		if err != nil {
			return 0, false, err
		}
		next, free = free[n-1]+1, free[n:]
	}
	if err := f.Truncate(h.size()); err != nil {
		return 0, false, err
	}
	return max(next, from), len(free) == 0, f.Sync()
}

// Space returns the size of the database, and how much of that is free.
func (f *File) Space() (size, free int64, err error) {
	err = f.Locked(false, func(tx *bbolt.Tx) error {
		opened, err := os.Open(tx.DB().Path())
		if err != nil {
			return err
		}
		defer opened.Close()
		h, err := checkHeaders(opened)
		if err != nil {
			return err
		}
		ids, err := h.freePages(opened)
		size, free = h.size(), int64(len(ids))*int64(h.PageSize)
		return err
	})
	return size, free, err
}
