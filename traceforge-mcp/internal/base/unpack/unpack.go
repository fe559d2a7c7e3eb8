// Package unpack decompresses input, and refuses what expands far beyond its size.
package unpack

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
)

// ZstdMagic is how anything that zstd has compressed begins.
const ZstdMagic = "\x28\xb5\x2f\xfd"

const gzipMagic = "\x1f\x8b"

// Any input may expand to freeBytes. Past that, its content may be maxRatio times its
// size, and the part that is held in memory at once maxHeldRatio times.
const (
	freeBytes    = 32 << 20
	maxRatio     = 2000
	maxHeldRatio = 20
	maxWindow    = 128 << 20 // as zstd --long writes
)

var (
	// ErrEncoding is returned for a compression that [Named] does not know.
	ErrEncoding = errors.New("it is not gzip, deflate or zstd")
	// ErrExpands is returned for input that is far larger than it came.
	ErrExpands = hint.With(errors.New("it expands to too many times its compressed size"),
		"if you trust it, decompress it first")
)

// Reader gives the content of an input that may be compressed.
type Reader struct {
	// Compressed is false if the input passes through as it is.
	Compressed bool

	content  io.Reader
	packed   counter
	unpacked int64
}

type counter struct {
	io.Reader
	n int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.n += int64(n)
	return n, err
}

// File reads a file, whose first bytes say whether it is in gzip or zstd.
func File(file io.Reader) (*Reader, error) {
	in := bufio.NewReader(file)         // which a large read passes by
	magic, _ := in.Peek(len(ZstdMagic)) // the next read meets any error again
	switch {
	case bytes.HasPrefix(magic, []byte(gzipMagic)):
		return Named(in, "gzip")
	case string(magic) == ZstdMagic:
		return Named(in, "zstd")
	}
	return Named(in, "")
}

// Named reads a body whose compression is named, as in HTTP's Content-Encoding.
func Named(body io.Reader, encoding string) (r *Reader, err error) {
	r = &Reader{Compressed: true, packed: counter{Reader: body}}
	switch strings.ToLower(encoding) {
	case "", "identity", "none":
		r.content, r.Compressed = &r.packed, false
	case "gzip":
		r.content, err = gzip.NewReader(&r.packed)
	case "deflate":
		r.content, err = zlib.NewReader(&r.packed)
	case "zstd": // with no concurrency there is nothing to close
		r.content, err = zstd.NewReader(&r.packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	default:
		return nil, fmt.Errorf("its compression is %.80q: %w", encoding, ErrEncoding)
	}
	if err != nil {
		return nil, fmt.Errorf("decompress it as %s: %w", strings.ToLower(encoding), err)
	}
	return r, nil
}

// Read fails with [ErrExpands] once the content has outgrown the input so far.
func (r *Reader) Read(p []byte) (int, error) {
	if r.unpacked > freeBytes+maxRatio*r.packed.n {
		return 0, ErrExpands
	}
	n, err := r.content.Read(p)
	r.unpacked += int64(n)
	return n, err
}

// MayHold returns [ErrExpands] if size bytes of the content are too many to keep in
// memory at once, for as much of the input as has been read.
func (r *Reader) MayHold(size int) error {
	if int64(size) > freeBytes+maxHeldRatio*r.packed.n {
		return ErrExpands
	}
	return nil
}
