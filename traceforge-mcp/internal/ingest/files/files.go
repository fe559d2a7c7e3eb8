// Package files imports the files in which people already keep their agents' runs.
//
// It knows each file by its content, never by its name. OTLP and the transcripts
// of coding agents go to the packages that read those. A logged conversation is
// sealed message by message. Every other format is a small translation into spans,
// so that it is read like any telemetry.
// docs/record/import.md lists the formats.
package files

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/otlp"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/sink"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/team"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/transcript"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// Result says what one file or folder held.
type Result struct {
	// Spans counts what came from every format but transcripts, and Lines what
	// came from those.
	Spans otlp.Imported
	Lines sink.DraftCounts
	// Conversations counts the chat logs and trajectories, whose events are among Spans.
	Conversations int
	// Files counts the files that were read, and Transcripts is the part of them
	// that a coding agent wrote.
	Files, Transcripts int
	// Foreign lists the files of a folder that are of no known format.
	Foreign []string
	// Unknown counts, by type, the lines of transcripts whose type is not known.
	Unknown map[string]int
	// Errors has an error for each file that was not read whole. It names the file.
	Errors []error
}

// Import records the file at path or, if that is a folder, every file of a known
// format below it. The path "-" is standard input. Progress is counted in bytes.
//
// What came before a fault in a file stays stored, and so do the other files.
// Importing any of it again changes nothing.
func Import(ctx context.Context, st *catalog.Store, path string, progress ledger.Progress) Result {
	im := &importer{ctx: ctx, store: st, home: st.Dir(), transcripts: transcript.NewImporter(st), progress: progress}
	return im.run(path)
}

func (im *importer) run(path string) Result {
	im.transcripts.Progress = func(n int64) { im.advance(im.within + n) }
	info, err := os.Stat(path)
	switch {
	case path == "-":
		im.fail(path, im.read(os.Stdin, ""))
	case err != nil:
		im.fail(path, err)
	case info.IsDir():
		im.folder(path)
	default:
		im.total = info.Size()
		im.fail(path, im.file(path, info))
	}

	lines, err := im.transcripts.Close()
	im.Lines, im.Unknown = lines, im.transcripts.Unknown
	if lines.Refused > 0 {
		err = errors.Join(err, fmt.Errorf("%d of its lines could not be read, such as %w", lines.Refused, lines.Cause))
	}
	im.fail(path, err)
	return im.Result
}

type importer struct {
	Result
	ctx context.Context
	// Files go either into store, from sender, or to server. home is the store's folder on this machine.
	store        *catalog.Store
	server       *team.Outbox
	sender, home string
	transcripts  *transcript.Importer
	logs         *logs
	head         [2 << 10]byte

	progress ledger.Progress
	// done is the size of the files that are finished, and within is how far the
	// next has been read.
	done, within, total int64
}

func (im *importer) advance(within int64) {
	im.within = within
	im.progress(im.done+within, im.total)
}

func (im *importer) fail(path string, err error) {
	if withPath, ok := err.(*fs.PathError); ok { //nolint:errorlint // one that is wrapped is about another file
		err = withPath.Err
	}
	if err != nil {
		im.Errors = append(im.Errors, fmt.Errorf("%s: %w", path, err))
	}
}

func (im *importer) file(path string, info fs.FileInfo) error {
	if im.transcripts.Unchanged(path, info) {
		im.Files, im.Transcripts = im.Files+1, im.Transcripts+1
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	// Most files are plain transcripts, which need none of the buffers that others do.
	if n, _ := f.ReadAt(im.head[:], 0); transcript.Recognise(im.head[:n]) != "" && !isOTLP(parseHead(im.head[:n])) {
		im.Files, im.Transcripts = im.Files+1, im.Transcripts+1
		return im.transcripts.File(im.ctx, path)
	}
	return im.read(f, path)
}

// These are how much of a file is looked at to know a transcript or OTLP, and to
// know any other format. A program may print a lot before its first span.
const (
	shortHead = 8 << 10
	longHead  = 1 << 20
)

var errEmpty = errors.New("it holds no spans, and no log records of a trace or a session")

func (im *importer) read(f *os.File, path string) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	unpacked, form, err := otlp.Unpack(f)
	if err != nil {
		return err
	}
	content := bufio.NewReaderSize(unpacked, shortHead)
	head, _ := content.Peek(shortHead) // the next read meets any error again
	// The readers of transcripts and of OTLP do better with a file than with a stream.
	seekable := info.Mode().IsRegular()

	isTelemetry := form.Binary || isOTLP(parseHead(head))
	switch {
	case !isTelemetry && transcript.Recognise(head) != "":
		im.Files, im.Transcripts = im.Files+1, im.Transcripts+1
		if seekable && path != "" && !form.Compressed {
			return im.transcripts.File(im.ctx, path)
		}
		return im.transcripts.Read(im.ctx, content, path)
	case im.server != nil:
		return im.upload(content, isTelemetry)
	case isTelemetry:
		source := io.Reader(content)
		if seekable {
			source = f
		}
		return im.count(otlp.Import(im.store, source, func(done, _ int64) { im.advance(done) }))
	}
	size := longHead
	if len(head) < shortHead { // it is all there is
		size = shortHead
	}
	return im.count(im.translate(f, bufio.NewReaderSize(content, size), within(form.MayHold)))
}

// translate imports a file in one of the [formats], whose content is read from f.
func (im *importer) translate(f io.Seeker, content *bufio.Reader, room room) (otlp.Imported, error) {
	if im.logs == nil {
		im.logs = newLogs(im.store, im.sender)
	}
	im.logs.moved = func() error {
		position, _ := f.Seek(0, io.SeekCurrent) // a pipe has none
		im.advance(position)
		return im.ctx.Err()
	}
	all, err := otlp.ImportRecords(im.store, im.sender, translate(content, room, im.logs), func() {})
	logged, failed := im.logs.endFile()
	im.Conversations = im.logs.conversations
	all.Stored += logged.Stored
	all.Duplicates += logged.Duplicates
	all.Rejected += logged.Rejected
	all.Reason, all.FirstTrace = cmp.Or(all.Reason, logged.Reason), cmp.Or(all.FirstTrace, logged.FirstTrace)
	return all, cmp.Or(err, failed)
}

// count adds a file's spans to the result, and returns what is wrong with the file.
func (im *importer) count(spans otlp.Imported, err error) error {
	all := &im.Spans
	all.Stored, all.Duplicates, all.Logs = all.Stored+spans.Stored, all.Duplicates+spans.Duplicates, all.Logs+spans.Logs
	all.Stray, all.FirstTrace = all.Stray+spans.Stray, cmp.Or(all.FirstTrace, spans.FirstTrace)
	found := spans.Stored+spans.Duplicates > 0
	if found {
		im.Files++
	}
	switch {
	case spans.Rejected > 0:
		return errors.Join(err, fmt.Errorf("%d of its spans cannot be stored, such as %w", spans.Rejected, spans.Reason))
	case err == nil && !found:
		return errEmpty
	}
	return err
}
