package payload

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// bucket is a [Bucket] that counts its reads.
type bucket struct {
	values map[string][]byte
	gets   int
}

func newBucket() *bucket { return &bucket{values: map[string][]byte{}} }

func (b *bucket) Get(key []byte) []byte {
	b.gets++
	return b.values[string(key)]
}

func (b *bucket) Put(key, value []byte) error {
	b.values[string(key)] = value
	return nil
}

func (b *bucket) size() (n int) {
	for _, value := range b.values {
		n += len(value)
	}
	return n
}

// conversation returns payloads of which each repeats the one before, and adds
// 800 bytes that do not compress by more than half.
func conversation(seed uint64, turns int) (payloads [][]byte) {
	random, history := rand.New(rand.NewPCG(seed, 0)), ""
	for turn := range turns {
		for range 50 {
			history += fmt.Sprintf("%016x", random.Uint64())
		}
		payloads = append(payloads, fmt.Appendf(nil, `{"turn":%d,"input":%q}`, turn, history))
	}
	return payloads
}

func putAll(t *testing.T, k *Packer, b Bucket, trace int64, payloads [][]byte) {
	t.Helper()
	for i, plain := range payloads {
		require.NoError(t, k.Next(fmt.Sprint(trace), plain).Put(b, trace, int64(i+1)))
	}
}

func read(t *testing.T, r *Reader, b Bucket, trace, seq int64) []byte {
	t.Helper()
	plain, err := r.Get(b, trace, seq).Bytes()
	require.NoError(t, err)
	return plain
}

func TestRepeatedHistoryIsStoredOnce(t *testing.T) {
	b, payloads := newBucket(), conversation(1, 30)
	putAll(t, new(Packer), b, 7, payloads)
	assert.Less(t, b.size(), len(payloads[29]))

	r := new(Reader)
	b.gets = 0
	for i, want := range payloads {
		assert.Equal(t, want, read(t, r, b, 7, int64(i+1)))
	}
	assert.Less(t, b.gets, 2*len(payloads), "in order, each is fetched as itself and as one base")
	assert.Nil(t, r.Get(b, 7, 31))
}

func TestOneEventIsReadWithoutItsWholeTrace(t *testing.T) {
	b, payloads := newBucket(), conversation(1, 150)
	putAll(t, new(Packer), b, 7, payloads)
	for i, want := range payloads {
		b.gets = 0
		require.Equal(t, want, read(t, new(Reader), b, 7, int64(i+1)))
		require.LessOrEqual(t, b.gets, maxBases+1)
	}
}

func TestTracesShareNothing(t *testing.T) {
	b, k, payloads := newBucket(), new(Packer), conversation(1, 3)
	putAll(t, k, b, 1, payloads)
	putAll(t, k, b, 2, payloads)
	for seq := range int64(3) {
		delete(b.values, string(place{1, seq + 1}.key()))
	}
	assert.Equal(t, payloads[2], read(t, new(Reader), b, 2, 3))
}

func TestBaseThatIsGoneIsNotBuiltOn(t *testing.T) {
	payloads, first := conversation(1, 3), string(place{7, 1}.key())
	for name, lose := range map[string]func(*testing.T, *Packed, *bucket){
		"never stored": func(*testing.T, *Packed, *bucket) {},
		"erased": func(t *testing.T, p *Packed, b *bucket) {
			require.NoError(t, p.Put(b, 7, 1))
			delete(b.values, first)
		},
		"rolled back, and its place taken": func(t *testing.T, p *Packed, b *bucket) {
			require.NoError(t, p.Put(b, 7, 1))
			b.values[first] = conversation(2, 1)[0]
		},
	} {
		t.Run(name, func(t *testing.T) {
			b, k := newBucket(), new(Packer)
			lost, second, third := k.Next("a", payloads[0]), k.Next("a", payloads[1]), k.Next("a", payloads[2])
			third.Compress()
			second.Compress()
			lose(t, lost, b)
			require.NoError(t, second.Put(b, 7, 2))
			require.NoError(t, third.Put(b, 7, 3))
			assert.Equal(t, payloads[2], read(t, new(Reader), b, 7, 3))
		})
	}
}

func TestSmallAndOldPayloadsArePlain(t *testing.T) {
	b, small, old := newBucket(), []byte(`{"text":"hello"}`), conversation(1, 5)[4]
	require.NoError(t, Alone(small).Put(b, 7, 1))
	assert.Equal(t, small, b.Get(place{7, 1}.key()))
	require.NoError(t, b.Put(place{7, 2}.key(), old))
	assert.Equal(t, old, read(t, new(Reader), b, 7, 2))
}

func TestDeltaGivesThePayloadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOfN(rapid.SliceOfN(rapid.ByteMax(3), 0, 80), 1, 6).Draw(t, "pieces")
		some := rapid.SliceOf(rapid.SampledFrom(pieces))
		base, plain := slices.Concat(some.Draw(t, "base")...), slices.Concat(some.Draw(t, "plain")...)
		got, err := applyDelta(base, delta(base, plain), len(plain))
		require.NoError(t, err)
		require.True(t, bytes.Equal(plain, got))
	})
}

func TestDamagedValueNeverPanics(t *testing.T) {
	b, refused := newBucket(), 0
	putAll(t, new(Packer), b, 7, conversation(1, 3))
	for _, value := range b.values {
		for i := range value {
			value[i] ^= 1 << (i % 8)
			if _, err := new(Reader).Get(b, 7, 3).Bytes(); err != nil {
				require.ErrorIs(t, err, ErrCorrupt)
				refused++
			}
			value[i] ^= 1 << (i % 8)
		}
	}
	assert.Positive(t, refused)
}

func packedValue(back, size uint64, source []byte) []byte {
	return encoder().EncodeAll(source, binary.AppendUvarint(binary.AppendUvarint([]byte{packedMark}, back), size))
}

func TestHostileValuesAreRefusedCheaply(t *testing.T) {
	zeros := make([]byte, 20<<20)
	copyAll := []byte{0, 100, 0} // a step that copies a base of 100 bytes
	longChain := [][]byte{zeros[:100]}
	for range maxBases + 1 {
		longChain = append(longChain, packedValue(1, 100, copyAll))
	}
	for name, values := range map[string][][]byte{
		"a frame larger than stated": {packedValue(0, 1000, zeros)},
		"a size past the limit":      {packedValue(0, 1<<40, zeros)},
		"a base that is missing":     {packedValue(5, 100, copyAll)},
		"a base that is too large":   {packedValue(0, 20<<20, zeros), packedValue(1, 100, copyAll)},
		"a chain that is too long":   longChain,
		"a delta larger than stated": {zeros[:100], packedValue(1, 3000, bytes.Repeat(copyAll, 1000))},
	} {
		b := newBucket()
		for i, value := range values {
			b.values[string(place{7, int64(i + 1)}.key())] = value
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := new(Reader).Get(b, 7, int64(len(values))).Bytes()
		runtime.ReadMemStats(&after)
		assert.ErrorIs(t, err, ErrCorrupt, name)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(5<<20), name)
	}
}
