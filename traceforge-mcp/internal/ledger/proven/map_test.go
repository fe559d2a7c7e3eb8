package proven_test

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/proven"
)

type memory map[string][]byte

func (m memory) Get(key []byte) []byte       { return m[string(key)] }
func (m memory) Put(key, value []byte) error { m[string(key)] = value; return nil }
func (m memory) Delete(key []byte) error     { delete(m, string(key)); return nil }

func keys(entries iter.Seq2[[]byte, []byte]) (list []string) {
	for key := range entries {
		list = append(list, string(key))
	}
	return list
}

// change makes n random changes to both a proven map and a plain one.
func change(t *testing.T, random *rand.Rand, nodes memory, root proven.Root, plain map[string]string, n int) proven.Root {
	m := proven.Open(nodes, root)
	for range n {
		key := fmt.Sprint(random.IntN(3000))
		if random.IntN(3) == 0 {
			delete(plain, key)
			m.Delete([]byte(key))
			continue
		}
		plain[key] = strings.Repeat("v", random.IntN(1<<random.IntN(13))) + fmt.Sprint(random.Int())
		m.Put([]byte(key), []byte(plain[key]))
	}
	root, err := m.Flush()
	require.NoError(t, err)
	return root
}

func TestAgreesWithAPlainMap(t *testing.T) {
	random, nodes, plain := rand.New(rand.NewPCG(1, 2)), memory{}, map[string]string{}
	var root proven.Root
	for range 60 {
		root = change(t, random, nodes, root, plain, 1<<random.IntN(10))
		m := proven.Open(nodes, root)
		for range 50 {
			key := fmt.Sprint(random.IntN(3000))
			require.Equal(t, plain[key], string(m.Get([]byte(key))))
		}
		at := fmt.Sprint(random.IntN(3000))
		var before, after []string
		for _, key := range slices.Sorted(maps.Keys(plain)) {
			if key[0] == at[0] && key < at {
				before = slices.Insert(before, 0, key)
			} else if key[0] == at[0] {
				after = append(after, key)
			}
		}
		require.Equal(t, after, keys(m.Ascend([]byte(at[:1]), []byte(at))))
		require.Equal(t, before, keys(m.Descend([]byte(at[:1]), []byte(at))))
		require.NoError(t, m.Err())
	}

	m := proven.Open(nodes, root)
	for key := range plain {
		m.Delete([]byte(key))
	}
	root, err := m.Flush()
	require.NoError(t, err)
	assert.Empty(t, root.Top)
	assert.Empty(t, nodes, "nothing of a deleted entry is left")
}

func TestEveryNodeMatters(t *testing.T) {
	random, nodes, plain := rand.New(rand.NewPCG(3, 4)), memory{}, map[string]string{}
	root := change(t, random, nodes, proven.Root{}, plain, 300)
	earlier := maps.Clone(nodes)
	root = change(t, random, nodes, root, plain, 300)

	for number, genuine := range maps.Clone(nodes) {
		for _, forged := range [][]byte{nil, earlier[number], genuine[:len(genuine)-1]} {
			if slices.Equal(forged, genuine) {
				continue
			}
			nodes[number] = forged
			m := proven.Open(nodes, root)
			keys(m.Ascend(nil, nil))
			require.ErrorIs(t, m.Err(), proven.ErrCorrupt)
			m.Put([]byte("new"), []byte("value"))
			_, err := m.Flush()
			require.ErrorIs(t, err, proven.ErrCorrupt, "nothing is built on it")
		}
		nodes[number] = genuine
	}
}

func TestACacheNeverGivesAnOldValue(t *testing.T) {
	nodes, cache, key := memory{}, new(proven.Cache), []byte("key")
	var root proven.Root
	for _, want := range []string{"one", "two", "one"} {
		writing := proven.OpenTable(nodes, root)
		proven.Set(writing, key, want)
		var err error
		root, err = writing.Flush()
		require.NoError(t, err)
		for _, from := range []memory{nodes, {}} { // the second time, it needs no stored node
			reading := proven.OpenTable(from, root)
			reading.Cache = cache
			require.Equal(t, want, proven.Shared[string](reading, key))
			require.Empty(t, proven.Shared[string](reading, []byte("absent")))
			require.NoError(t, reading.Err())
		}
	}
}
