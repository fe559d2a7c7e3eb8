package file

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
)

// ErrHeader is returned when just one of the file's two header pages is whole.
//
// Commits write the two in turn. bbolt would take the one that is left and say
// nothing, although the other may have held the last commit. [Salvage] finds
// that commit again.
var ErrHeader = errors.New("its last commit may be hidden, so nothing is read or signed")

// What follows is version 2 of bbolt's file format, for which bbolt exports no
// reader. Numbers are in the machine's own byte order.
const (
	boltMagic   = 0xED0CDAED
	boltVersion = 2

	branchPage   = 0x01
	leafPage     = 0x02
	headerPage   = 0x04
	freelistPage = 0x10

	pageStartSize = 16
	headerSize    = pageStartSize + 64
	minPageSize   = 4 << 10
	maxPageSize   = 64 << 10
)

var native = binary.NativeEndian

// pageStart is how every page begins.
type pageStart struct {
	ID          uint64
	Kind, Count uint16
	Overflow    uint32 // how many more pages belong to it
}

// header describes the database as one commit left it.
type header struct {
	Page                            pageStart
	Magic, Version, PageSize, Flags uint32
	Root, Sequence, Freelist        uint64
	Pages, Commit, Checksum         uint64
}

func (h header) size() int64 { return int64(h.Pages) * int64(h.PageSize) }

func checksum(encoded []byte) uint64 {
	sum := fnv.New64a()
	sum.Write(encoded[pageStartSize : headerSize-8])
	return sum.Sum64()
}

// readHeader reads the header at an offset, and reports whether it is whole.
func readHeader(f *os.File, offset int64) (h header, whole bool, err error) {
	encoded := make([]byte, headerSize)
	if _, err := f.ReadAt(encoded, offset); err != nil && !errors.Is(err, io.EOF) {
		return h, false, fmt.Errorf("open the store: %w", err)
	}
	_, err = binary.Decode(encoded, native, &h)
	whole = h.Magic == boltMagic && h.Version == boltVersion && h.Checksum == checksum(encoded) &&
		h.PageSize >= minPageSize && h.PageSize <= maxPageSize
	return h, whole, err
}

// checkHeaders returns the newest header that is whole, and an error unless
// both are whole and the file is as long as they say.
func checkHeaders(f *os.File) (header, error) {
	first, firstWhole, err := readHeader(f, 0)
	if err != nil {
		return header{}, err
	}
	var second header
	var secondWhole bool
	for at := int64(minPageSize); at <= maxPageSize && !secondWhole; at *= 2 {
		if firstWhole && at != int64(first.PageSize) {
			continue
		}
		if second, secondWhole, err = readHeader(f, at); err != nil {
			return header{}, err
		}
	}
	newest, other := first, second
	if !firstWhole || secondWhole && second.Commit > first.Commit {
		newest, other = second, first
	}

	info, err := f.Stat()
	switch {
	case err != nil:
		return header{}, fmt.Errorf("open the store: %w", err)
	case info.Size() == 0:
		return header{}, Damaged(f.Name(), "the file is empty")
	case !firstWhole && !secondWhole:
		return header{}, Damaged(f.Name(), "it has no header, so it has been overwritten or is not a store")
	case info.Size() < newest.size():
		return header{}, Damaged(f.Name(),
			fmt.Sprintf("it has been truncated, to %d of its %d bytes", info.Size(), newest.size()))
	case !firstWhole || !secondWhole:
		return newest, lostHeader(f.Name(), other)
	}
	return newest, nil
}

// lostHeader says what can be told from the remains of a header. A write that
// is torn leaves some of the old header and some of the new, and both begin
// with the same bytes.
func lostHeader(path string, remains header) error {
	what := "has been overwritten, which an interrupted commit does not do"
	if remains.Magic == boltMagic && remains.Version == boltVersion {
		what = "fails its checksum, from damage or from a power cut during a commit"
	}
	return hint.With(fmt.Errorf("%s is damaged: one of its two header pages %s; %w", path, what, ErrHeader),
		"run `traceforge-mcp rebuild`, which looks for that commit and says whether anything was lost")
}

// readPage reads the start of a page, and n bytes after that.
func (h header) readPage(f *os.File, id uint64, n int64) (start pageStart, body []byte, err error) {
	if id >= h.Pages || n > h.size() {
		return start, nil, Damaged(f.Name(), fmt.Sprintf("page %d reaches past its end", id))
	}
	page := make([]byte, pageStartSize+n)
	if _, err := f.ReadAt(page, int64(id)*int64(h.PageSize)); err != nil {
		return start, nil, err
	}
	_, err = binary.Decode(page, native, &start)
	return start, page[pageStartSize:], err
}

// freePages returns the ids of the pages that hold nothing live, in order.
func (h header) freePages(f *os.File) ([]uint64, error) {
	start, body, err := h.readPage(f, h.Freelist, 8)
	if err != nil {
		return nil, err
	}
	count, skip := uint64(start.Count), uint64(0)
	if count == 0xFFFF { // too many for that field, so the count comes first
		count, skip = native.Uint64(body), 8
	}
	if start.ID != h.Freelist || start.Kind != freelistPage || count > h.Pages {
		return nil, Damaged(f.Name(), "its list of free pages cannot be read")
	}
	if _, body, err = h.readPage(f, h.Freelist, int64(skip+8*count)); err != nil {
		return nil, err
	}
	ids := make([]uint64, count)
	return ids, binary.Read(bytes.NewReader(body[skip:]), native, ids)
}
