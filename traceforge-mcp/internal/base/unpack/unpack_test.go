package unpack_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/unpack"
)

func TestOnlyWhatExpandsWithoutBoundIsRefused(t *testing.T) {
	frame := zstd.EncodeTo(nil, make([]byte, 1<<20))
	for mebibytes, want := range map[int]error{32: nil, 200: unpack.ErrExpands} {
		r, err := unpack.File(bytes.NewReader(bytes.Repeat(frame, mebibytes)))
		require.NoError(t, err)
		assert.True(t, r.Compressed)
		_, err = io.Copy(io.Discard, r)
		assert.Equal(t, want, err, "%d MiB", mebibytes)
	}
}

func TestAnUnknownCompressionIsNamed(t *testing.T) {
	_, err := unpack.Named(bytes.NewReader(nil), "br")
	require.ErrorIs(t, err, unpack.ErrEncoding)
	assert.ErrorContains(t, err, `"br"`)
}
