package words_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
)

func filterOf(texts ...string) words.Filter {
	var c words.Collector
	for _, text := range texts {
		c.Add(text)
	}
	return c.Filter()
}

func TestFilterAdmitsWhateverASearchFinds(t *testing.T) {
	piece := rapid.SampledFrom([]string{
		"a", "Bc", "LN-4471", ".", ". ", " ", "\n", "\x00", `\`, `\n`, `\"`, `\u65e5`, `\ud83d`, `\ude00`, "本", "É", "e", "\u0301", "İ", "\xff",
		strings.Repeat("long. ", 90),
	})
	text := rapid.Map(rapid.SliceOfN(piece, 0, 30), func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(text, 1, 3).Draw(t, "texts")
		filter, folded := filterOf(texts...), words.Fold(nil, []byte(texts[len(texts)-1]))
		for from := range folded {
			for to := from + 1; to <= min(from+6, len(folded)); to++ {
				if !filter.Admits(words.Query{folded[from:to]}) {
					t.Fatalf("%q is ruled out", folded[from:to])
				}
			}
		}
	})
}

func randomWords(seed uint64, n int) (list []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range n {
		list = append(list, string([]rune{'a' + random.Int32N(26), 'a' + random.Int32N(26), 'à' + random.Int32N(20)}))
	}
	return list
}

func TestFilterRulesOutMostAbsentWords(t *testing.T) {
	held, admitted := strings.Join(randomWords(1, 500), " "), 0
	filter := filterOf(held)
	for _, word := range randomWords(2, 5000) {
		q, err := words.Parse(word)
		require.NoError(t, err)
		if filter.Admits(q) && !strings.Contains(held, word) {
			admitted++
		}
	}
	assert.Less(t, admitted, 50)
}

func TestFilterDependsOnlyOnTheWords(t *testing.T) {
	first, second := strings.Join(randomWords(1, 300), ". "), strings.Join(randomWords(2, 300), ". ")
	assert.Equal(t, filterOf(first, second), filterOf(second, first+" "+second, first))
}

func TestFilterOfMediaIsBounded(t *testing.T) {
	noise := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	filter := filterOf(string(noise), "afterwards")
	require.True(t, bytes.Equal(words.Anything, filter))
	assert.True(t, filter.Admits(words.Query{[]byte("afterwards")}))
}

func TestFilterFormatNeverChanges(t *testing.T) {
	assert.Equal(t, "507f4e0961a220f492cf8061ca72a60c16006d", fmt.Sprintf("%x", filterOf("Refund LN-4471")))
}
