package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/klauspost/compress/zstd"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/unpack"
)

// Unless it writes plain JSON Lines, the Collector's file exporter writes frames:
// four bytes of size, and then one request. The request is protobuf or JSON, and
// may be compressed by itself.

const (
	framePrefix = 4
	// requestTag is the first byte of any request in protobuf that is not empty.
	requestTag = byte(1<<3 | delimited)
)

// IsFramed reports whether a file that begins with head is one of frames.
func IsFramed(head []byte) bool {
	if len(head) <= framePrefix || head[0] >= '\t' { // no text starts so
		return false
	}
	return head[framePrefix] == requestTag || bytes.HasPrefix(head[framePrefix:], []byte(unpack.ZstdMagic))
}

// FromFrames yields the records of a file of frames, holding one frame at a time.
func FromFrames(r io.Reader) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		unpacker, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxMessage))
		if err != nil {
			yield(nil, err)
			return
		}
		defer unpacker.Close()
		for number := 1; ; number++ {
			request, err := readFrame(r, unpacker)
			if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
				return
			}
			for record, bad := range FromSaved(request) {
				if err = bad; err != nil {
					break
				} else if !yield(record, nil) {
					return
				}
			}
			if err != nil {
				yield(nil, fmt.Errorf("request %d of the file: %w", number, err))
				return
			}
		}
	}
}

func readFrame(r io.Reader, unpacker *zstd.Decoder) ([]byte, error) {
	var size uint32
	var request []byte
	err := binary.Read(r, binary.BigEndian, &size)
	if err == nil && size <= MaxMessage {
		if request, err = io.ReadAll(io.LimitReader(r, int64(size))); err == nil && len(request) < int(size) {
			err = io.ErrUnexpectedEOF
		}
	}
	if err == nil && bytes.HasPrefix(request, []byte(unpack.ZstdMagic)) {
		request, err = unpacker.DecodeAll(request, nil)
	}
	switch {
	case size > MaxMessage || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return nil, fmt.Errorf("it is over the limit of %d MiB", MaxMessage>>20)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("it is cut short")
	case err != nil:
		return nil, err
	}
	return request, nil
}

// FromSaved yields the records of one request, whose encoding and signal it tells
// from the content.
func FromSaved(request []byte) iter.Seq2[Record, error] {
	const (
		maxWeight = 2 * MaxMessage // above that of any record that can be stored
		maxParts  = 500_000
	)
	s, records := scale{limit: maxWeight, surcharge: maxWeight/maxParts - partWeight}, FromJSON(request)
	if bytes.HasPrefix(request, []byte("{")) {
		s.json(request)
	} else {
		signal := SignalOf(request)
		records = FromProtobuf(signal, request)
		if signal != Metrics {
			s.protobuf(fieldsOf(request, new(error)), requestMessage, signal, 0)
		}
	}
	if s.heaviest > maxWeight {
		return func(yield func(Record, error) bool) {
			yield(nil, fmt.Errorf("a span or log record is over the limit of %d MiB, decoded, or of %d attributes, events and links",
				MaxMessage>>20, maxParts))
		}
	}
	return records
}
