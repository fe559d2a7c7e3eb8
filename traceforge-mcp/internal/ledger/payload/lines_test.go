package payload_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/payload"
)

func TestLinesComeBackAndShrink(t *testing.T) {
	piece := rapid.OneOf(rapid.String(), rapid.StringMatching(`[0-9a-f]{0,70}`), rapid.StringMatching(`[0-9a-f]{8}(-[0-9aA]{4}){3}-[0-9a-g]{11,13}`),
		rapid.Just(`{"type":"assistant","cwd":"/src/shop"}`), rapid.Just(strings.Repeat("long ", 9000)))
	rapid.Check(t, func(t *rapid.T) {
		var packer payload.Packer
		var lines [][]byte
		b := lineBucket{}
		for i, pieces := range rapid.SliceOfN(rapid.SliceOfN(piece, 0, 5), 1, 20).Draw(t, "lines") {
			lines = append(lines, []byte("{"+strings.Join(pieces, "")))
			require.NoError(t, packer.NextLine("", lines[i]).Put(b, int64(i%2), int64(i+1)))
		}
		inTurn := new(payload.Reader)
		for i, line := range lines {
			for _, r := range []*payload.Reader{inTurn, new(payload.Reader)} {
				got, err := r.Get(b, int64(i%2), int64(i+1)).Bytes()
				require.NoError(t, err)
				require.Equal(t, line, got)
			}
		}
	})

	var packer payload.Packer
	b, size := lineBucket{}, 0
	line := func(n int) []byte {
		return fmt.Appendf(nil, `{"%s":"%x"}`, strings.Repeat("name", n%3*20), sha256.Sum256([]byte{byte(n)}))
	}
	for n := range 600 {
		if n == 300 {
			clear(b) // as an erasure does, after which nothing may build on what is gone
		}
		require.NoError(t, packer.NextLine("", line(n)).Put(b, 0, int64(n+1)))
	}
	for n := 300; n < 600; n++ {
		got, err := new(payload.Reader).Get(b, 0, int64(n+1)).Bytes()
		require.NoError(t, err)
		require.Equal(t, line(n), got)
	}
	for _, value := range b {
		size += len(value)
	}
	assert.Less(t, size, 300*56, "of which the hash takes 32 a line")
}

func TestDamagedLineIsNeverLongerThanItClaims(t *testing.T) {
	var packer payload.Packer
	b := lineBucket{}
	line := []byte(`{"id":"90d71281-af5b-4f90-8b17-000000000005","again":"90d71281-af5b-4f90-8b17-000000000005","n":"0123456789ab"}`)
	require.NoError(t, packer.NextLine("", line).Put(b, 0, 1))
	for _, value := range b {
		for bit := 24; bit < 8*len(value); bit++ { // after the mark, the base and the size
			value[bit/8] ^= 1 << (bit % 8)
			if got, err := new(payload.Reader).Get(b, 0, 1).Bytes(); err == nil {
				require.Len(t, got, len(line))
			}
			value[bit/8] ^= 1 << (bit % 8)
		}
	}
}

type lineBucket map[string][]byte

func (b lineBucket) Get(key []byte) []byte { return b[string(key)] }

func (b lineBucket) Put(key, value []byte) error {
	b[string(key)] = value
	return nil
}
