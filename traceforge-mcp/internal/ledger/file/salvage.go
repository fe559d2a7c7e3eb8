package file

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
)

// A Commit is a state of the database, named by the page at its root.
type Commit uint64

// Salvaged is a copy of a database that gave [ErrHeader], and the commits whose
// root page is still in it.
//
// A commit's pages are flushed before its header is written, and none is
// reused until the next commit. So the last commit is whole even if its header
// is gone. Older ones are partly overwritten: the caller must check a commit
// from end to end before it believes it.
type Salvaged struct {
	// Surviving is the commit that the remaining header names.
	Surviving Commit
	// Others are the other commits, in no useful order.
	Others []Commit

	path   string
	header header
}

// Salvage copies the database at path to the new file to, and looks through
// the copy for commits.
func Salvage(path, to string) (*Salvaged, error) {
	from, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	h, err := checkHeaders(from)
	if err != nil && !errors.Is(err, ErrHeader) {
		return nil, err
	}
	f, err := os.OpenFile(to, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := io.Copy(f, from)
	if err != nil {
		return nil, err
	}

	h.Pages, h.Freelist = uint64(size)/uint64(h.PageSize), math.MaxUint64 // which means that there is no list
	s := &Salvaged{Surviving: Commit(h.Root), path: to, header: h}
	for id := uint64(2); id < h.Pages; id++ {
		if id != h.Root && h.listsBuckets(f, id, true) {
			s.Others = append(s.Others, Commit(id))
		}
	}
	return s, nil
}

// listsBuckets reports whether a page looks like the root of a commit: a leaf that
// starts with a bucket or, if branch is set, a branch that starts with such a leaf.
func (h header) listsBuckets(f *os.File, id uint64, branch bool) bool {
	const entrySize, isBucket = 16, 1
	start, firstEntry, err := h.readPage(f, id, entrySize)
	switch {
	case err != nil || start.ID != id:
		return false
	case start.Kind == branchPage && branch:
		return h.listsBuckets(f, native.Uint64(firstEntry[8:]), false)
	}
	return start.Kind == leafPage && native.Uint32(firstEntry) == isBucket
}

// Choose makes the copy open as the commit c. It is then fit for reading only.
func (s *Salvaged) Choose(c Commit) error {
	f, err := os.OpenFile(s.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	h := s.header
	pages := make([]byte, 2*h.PageSize)
	for id := range uint64(2) {
		h.Page, h.Root, h.Commit = pageStart{ID: id, Kind: headerPage}, uint64(c), id
		page := pages[id*uint64(h.PageSize):]
		_, _ = binary.Encode(page, native, h) // which cannot fail: the page is larger
		native.PutUint64(page[headerSize-8:], checksum(page))
	}
	_, err = f.Write(pages)
	return errors.Join(err, f.Close())
}
