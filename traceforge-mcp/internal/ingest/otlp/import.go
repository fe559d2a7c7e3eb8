package otlp

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"iter"
	"os"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/bom"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/unpack"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/wire"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// maxPiped is how much of a pipe may be held while one resource's spans pass.
const maxPiped = 256 << 20

// Imported describes an import.
type Imported struct {
	RecordCounts
	// FirstTrace is the id of the first span's trace.
	FirstTrace string
}

// String says in one line what was imported.
func (i Imported) String() string {
	line := fmt.Sprintf("%d new spans", i.Stored-i.Logs)
	if i.Logs > 0 {
		line += fmt.Sprintf(" and %d log records", i.Logs)
	}
	line += fmt.Sprintf(", %d already stored", i.Duplicates)
	if i.Stray > 0 {
		line += fmt.Sprintf(", %d log records left out for naming no trace or session", i.Stray)
	}
	return line + "; first trace " + text.Line(i.FirstTrace)
}

// Import stores the spans and log records that are saved in r: OTLP as JSON, in
// any form that [wire.FromJSONFile] reads, one request in protobuf, or the frames
// of the Collector's file exporter. Each may be compressed by gzip or zstd. If r is
// a regular [os.File] its size does not matter, and progress is reported in bytes.
//
// On an error the records before it are stored, and counted in the result.
// Importing them again changes nothing.
func Import(st *catalog.Store, r io.Reader, progress ledger.Progress) (Imported, error) {
	return ImportAs(st, "", r, progress)
}

// ImportAs is [Import] for what the holder of a token has sent.
func ImportAs(st *catalog.Store, sender string, r io.Reader, progress ledger.Progress) (Imported, error) {
	records, position, err := read(r)
	if err != nil {
		return Imported{}, err
	}
	return ImportRecords(st, sender, records, func() {
		if done, total := position(); total > 0 {
			progress(done, total)
		}
	})
}

// ImportRecords is [ImportAs] for records that are decoded already, or were made
// from another format. It calls committed after each batch.
func ImportRecords(
	st *catalog.Store, sender string, records iter.Seq2[wire.Record, error], committed func(),
) (_ Imported, err error) {
	in := intake{translator: translator{channel: event.Import, sender: sender}, store: st}
	for r, readErr := range records {
		if err = cmp.Or(readErr, in.err); err != nil {
			break
		}
		if in.add(r) {
			committed()
		}
	}
	err = cmp.Or(err, in.finish())
	committed()
	return Imported{in.counts, in.firstTrace}, err
}

// Drafts returns the events that the requests saved in r make when they arrive
// by channel, in the order of the file and before the store's filters. It fails
// if a record cannot be stored, and passes over stray log records.
func Drafts(r io.Reader, channel event.Channel) ([]event.Draft, error) {
	records, _, err := read(r)
	if err != nil {
		return nil, err
	}
	var all []wire.Record
	for r, err := range records {
		if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	var counts RecordCounts
	drafts := (&translator{channel: channel}).translate(nil, all, &counts)
	return drafts, counts.Reason
}

// read returns r's records, and a function that says how far they have come.
func read(r io.Reader) (records iter.Seq2[wire.Record, error], position func() (done, total int64), err error) {
	second := new(io.SectionReader) // stays empty unless r can be read twice
	if f, ok := r.(*os.File); ok {
		switch info, err := f.Stat(); {
		case err != nil:
			return nil, nil, err
		case info.Mode().IsRegular() && info.Size() > 0:
			r, second = io.NewSectionReader(f, 0, info.Size()), io.NewSectionReader(f, 0, info.Size())
		}
	}
	position = func() (int64, int64) {
		done, _ := second.Seek(0, io.SeekCurrent) // which cannot fail
		return done, second.Size()
	}

	switch ahead, form, err := Unpack(r); {
	case err != nil:
		return nil, nil, err
	case form.framed:
		return wire.FromFrames(ahead), position, nil
	case form.Binary:
		request, err := io.ReadAll(io.LimitReader(ahead, wire.MaxMessage+1))
		if len(request) > wire.MaxMessage {
			err = fmt.Errorf("one request in protobuf may hold %d MiB; JSON and the Collector's files have no such limit", wire.MaxMessage>>20)
		}
		return wire.FromSaved(request), position, err
	case second.Size() > 0:
		behind, _, err := Unpack(second)
		return wire.FromJSONFile(ahead, behind), position, err
	default:
		held := &pipeBuffer{mayHold: form.MayHold}
		return wire.FromJSONFile(io.TeeReader(ahead, held), held), position, nil
	}
}

// Form is how a file holds its content.
type Form struct {
	// Compressed says that the whole file is in gzip or zstd.
	Compressed bool
	// MayHold is [unpack.Reader.MayHold] for the file.
	MayHold func(size int) error
	// Binary says that the content is OTLP in protobuf or in frames, and not text.
	Binary bool
	framed bool
}

// Unpack returns r's content decompressed and, if it is text, in UTF-8.
func Unpack(r io.Reader) (content io.Reader, form Form, err error) {
	const sniffed, buffered = 512, 16 << 10
	unpacked, err := unpack.File(r)
	if err != nil {
		return nil, form, err
	}
	form = Form{Compressed: unpacked.Compressed, MayHold: unpacked.MayHold}
	in := bufio.NewReaderSize(unpacked, buffered)
	head, err := in.Peek(sniffed)
	switch {
	case len(head) == 0 && err != io.EOF: //nolint:errorlint // a wrapped EOF is a failure
		return nil, form, err
	case wire.IsFramed(head):
		form.Binary, form.framed = true, true
		return in, form, nil
	// A request starts with the tag 0x0a, which is also a blank line. But the
	// tag 0x12 soon follows, and that byte is never in JSON.
	case bytes.HasPrefix(head, []byte{0x0a}) && bytes.ContainsRune(head, 0x12):
		form.Binary = true
		return in, form, nil
	}
	return bom.NewReader(in), form, nil
}

// pipeBuffer holds what has been read ahead of a pipe, which cannot be read twice.
type pipeBuffer struct {
	bytes.Buffer
	mayHold func(size int) error
}

func (b *pipeBuffer) Write(p []byte) (int, error) {
	if b.Len() > maxPiped {
		return 0, fmt.Errorf("from a pipe, one resource's spans may take %d MiB; save them to a file", maxPiped>>20)
	}
	if err := b.mayHold(b.Len()); err != nil {
		return 0, err
	}
	return b.Buffer.Write(p)
}
