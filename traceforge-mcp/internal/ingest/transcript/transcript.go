// Package transcript records the files in which coding agents keep their sessions.
//
// Each line of the conversation becomes one event in its session's trace, with
// the line as its metadata. A line is stored once, whichever copy of the file it
// is read from and however often. What a fork has copied is not stored again.
package transcript

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/bom"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/sink"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
)

// ErrUnknown is returned for a file that is no transcript of a known agent.
var ErrUnknown = errors.New("it is not a transcript of Claude Code, Codex, Gemini CLI or Copilot")

// Recognise returns the id of the agent whose transcript starts with head, or
// "". The first 4 KiB of a file are enough.
func Recognise(head []byte) string {
	if !bytes.HasPrefix(head, []byte(`{"`)) {
		head, _ = bom.Decode(head)
	}
	if agent := coding.Author(string(bytes.TrimSpace(head))); agent != nil {
		return agent.ID
	}
	return ""
}

// One batch is read while the one before it is written.
const (
	batchEvents = 1024
	batchBytes  = 4 << 20
)

// Importer records transcripts. Many small ones share a commit, so nothing is
// sure to be on disk before [Importer.Close] returns. It is not safe for
// concurrent use.
type Importer struct {
	// Progress, if set, is told of each n bytes that were read or skipped.
	Progress func(n int64)
	// Agent, if set, is the id to record under in place of the agent's own.
	Agent string
	// Unknown counts, by type, the lines that were kept though their type is not known.
	Unknown map[string]int

	to                sink.Sink
	home, destination string
	workDir           string
	saved             *bookmarks // nil until they are needed

	drafts    []event.Draft
	size      int
	bookmarks map[string]bookmark // to save once drafts are on disk
	put       chan struct{}       // closed once the sink has the batch before
	settle    func()              // waits until that is on disk
	counts    sink.DraftCounts
	err       error
}

// NewImporter returns an importer into st.
func NewImporter(st *catalog.Store) *Importer {
	return NewImporterTo(sink.Store{Store: st}, st.Dir(), "")
}

// NewImporterTo returns an importer into any sink. It keeps its bookmarks in the
// folder home, apart from those of sinks with another name.
func NewImporterTo(to sink.Sink, home, name string) *Importer {
	return &Importer{
		Progress: func(int64) {}, Unknown: map[string]int{},
		to: to, home: home, destination: name, bookmarks: map[string]bookmark{}, settle: func() {},
	}
}

// bookmarkOf returns the name of the bookmark for the file at path, and the bookmark.
func (im *Importer) bookmarkOf(path string) (name string, b bookmark, err error) {
	if im.saved == nil {
		im.saved, err = loadBookmarks(im.home, im.destination, im.to)
	}
	if err == nil && im.workDir == "" && !filepath.IsAbs(path) {
		im.workDir, err = os.Getwd()
	}
	if err != nil {
		return "", b, err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(im.workDir, path)
	}
	name = nameOf(filepath.Clean(path))
	return name, im.saved.byName[name], nil
}

// Unchanged reports whether the file at path is a transcript that has been recorded
// as it is now. It does not open the file.
func (im *Importer) Unchanged(path string, info fs.FileInfo) bool {
	_, b, err := im.bookmarkOf(path)
	return err == nil && b.version != noVersion && b.version == versionOf(info)
}

// File records what is new in the transcript at path, in time that depends on
// the new part alone. An error about the file leaves the importer fit for the
// next one. When ctx ends it stops, and a later reading goes on from there.
func (im *Importer) File(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	f, info, err := openRegular(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if im.Unchanged(path, info) {
		return nil
	}
	var first [1]byte
	_, _ = f.ReadAt(first[:], 0)
	if first[0] != '{' { // an editor has saved it, perhaps as UTF-16, which has other offsets
		return im.Read(ctx, f, path)
	}
	return im.resume(ctx, f, versionOf(info))
}

// Session is [Importer.File] for a session's transcript and its sub-agents'.
func (im *Importer) Session(ctx context.Context, path string) error {
	if err := im.File(ctx, path); err != nil {
		return err
	}
	f, _, err := openRegular(path)
	if err != nil {
		return err
	}
	defer f.Close()
	e, err := newEvents(newLines(f, 0), path)
	if err != nil || e.format.Subagents == nil {
		return nil //nolint:nilerr // File has reported all that is wrong with it
	}
	folder := e.format.Subagents(path, e.origin)
	if _, err := os.Stat(folder); err != nil {
		return nil //nolint:nilerr // the session has none
	}
	return filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".jsonl") {
			err = im.File(ctx, path)
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrUnknown) {
			return nil
		}
		return err
	})
}

// Read records a whole transcript from r, which is the content of the file at path
// unless that is "".
func (im *Importer) Read(ctx context.Context, r io.Reader, path string) error {
	info, statErr := os.Stat(path)
	decoded := bom.NewReader(r)
	e, err := newEvents(newLines(decoded, 0), path)
	if err != nil {
		return unlessEOF(err)
	}
	if statErr != nil || !info.Mode().IsRegular() {
		return im.take(ctx, e, func(*event.Draft) {})
	}
	whole := bookmark{check: noCheck, version: versionOf(info)}
	name, _, err := im.bookmarkOf(path)
	if err == nil {
		err = im.take(ctx, e, func(*event.Draft) {})
	}
	if err == nil && e.damaged.Refused == 0 {
		im.bookmarks[name] = whole
	}
	return err
}

// resume records f from its bookmark, if the event there is still in the file, and
// otherwise from its start.
func (im *Importer) resume(ctx context.Context, f *os.File, version string) error {
	from := func(offset int64) *lines { return newLines(io.NewSectionReader(f, offset, math.MaxInt64), offset) }
	e, err := newEvents(from(0), f.Name())
	if err != nil {
		return unlessEOF(err)
	}
	name, saved, err := im.bookmarkOf(f.Name())
	if err != nil {
		return err
	}
	mark := bookmark{check: noCheck, version: noVersion}
	if len(saved.check) == checkLength {
		rest := e.resumedAt(from(saved.offset))
		if last, err := rest.next(); err == nil && last.Key[:checkLength] == saved.check {
			e, mark.offset, mark.check = rest, saved.offset, saved.check
			clear(e.unknown)
		}
	}
	err = im.take(ctx, e, func(d *event.Draft) {
		if e.resumable {
			mark.offset, mark.check = e.start, d.Key[:checkLength]
			im.bookmarks[name] = mark
		}
	})
	if err == nil {
		mark.version = version
		im.bookmarks[name] = mark
	}
	return err
}

// take records the rest of e, and tells taken of each draft once it is in the batch.
func (im *Importer) take(ctx context.Context, e *events, taken func(*event.Draft)) error {
	defer func() {
		im.counts.Add(e.damaged)
		for kind, n := range e.unknown {
			im.Unknown[kind] += n
		}
	}()
	for told := int64(0); ; {
		d, err := e.next()
		im.Progress(e.offset - told)
		told = e.offset
		if errors.Is(err, io.EOF) {
			return im.err
		}
		if err = cmp.Or(err, im.err, ctx.Err()); err != nil {
			return err
		}
		d.Agent = cmp.Or(im.Agent, d.Agent)
		im.drafts, im.size = append(im.drafts, d), im.size+d.Content.Size()
		taken(&d)
		if len(im.drafts) >= batchEvents || im.size >= batchBytes {
			im.flush()
		}
	}
}

// flush starts to write the batch, and waits for the one before.
func (im *Importer) flush() {
	drafts, bookmarks, before, put := im.drafts, im.bookmarks, im.put, make(chan struct{})
	im.drafts, im.size, im.bookmarks, im.put = make([]event.Draft, 0, cap(drafts)), 0, map[string]bookmark{}, put
	var wait func() (sink.DraftCounts, error)
	go func() {
		if before != nil {
			<-before
		}
		wait = im.to.Put(drafts)
		close(put)
	}()
	im.settle()
	im.settle = func() {
		<-put
		counts, err := wait()
		im.counts.Add(counts)
		im.err = cmp.Or(im.err, err)
		if im.err == nil && len(bookmarks) > 0 {
			im.err = im.saved.save(bookmarks, im.to)
		}
	}
}

// Close waits until all that was read is on disk. It counts the events, without
// those that a bookmark let it skip. A line that is not JSON counts as refused,
// although its text is kept.
func (im *Importer) Close() (sink.DraftCounts, error) {
	if len(im.drafts)+len(im.bookmarks) > 0 {
		im.flush()
	}
	im.settle()
	im.settle = func() {}
	return im.counts, im.err
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
