package compare

import (
	"bytes"
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNumbersAreEqualJustWhenTheirValuesAre(t *testing.T) {
	formOf, valueOf := map[string]string{}, map[string]string{}
	for _, sign := range []string{"", "-"} {
		for _, whole := range []string{"0", "1", "12", "120", "102", "12345678901234567890", "12345678901234567891"} {
			for _, fraction := range []string{"", ".0", ".00", ".2", ".20", ".012", ".12", ".00000000000000000001"} {
				for _, exponent := range []string{"", "e0", "E1", "e+1", "e-1", "e02", "e-02", "e400", "e401"} {
					number := sign + whole + fraction + exponent
					exact, ok := new(big.Rat).SetString(number)
					require.True(t, ok)
					value, form := exact.String(), string(canonical(number))
					if formOf[value] == "" && valueOf[form] == "" {
						formOf[value], valueOf[form] = form, value
					}
					require.Equal(t, formOf[value], form, number)
					require.Equal(t, valueOf[form], value, number)
				}
			}
		}
	}
}

// Steps are aligned by their canonical forms and described by their changes.
// If the two disagreed, a changed call could pass as unchanged.
func FuzzChangesAgreeWithCanonicalForm(f *testing.F) {
	deep := func(n int, core string) string { return strings.Repeat(`{"k":[`, n) + core + strings.Repeat("]}", n) }
	seeds := []string{
		``, ` `, `null`, `{}`, `[]`, `[[]]`, `[null]`, `""`, `1`, `1.0`, `1 1`, `"1"`, `["a","b"]`, `["a,b"]`, `{"":1}`,
		`{"a":1,"b":2}`, `{"b":2.0, "a":1}`, `{"a":1,"a":1}`, `{"a":1`, `{"skip":1}`, `{"skip":2}`, `{"skip":{"a":1,"a":2}}`,
		`"\ud800"`, `"\ud801"`, `"\ufffd"`, `1e99999999999999999999`, `2e99999999999999999999`,
		deep(20, `1`), deep(20, `1.0`), deep(20, `2`), deep(20, `{"skip":1}`), deep(20, `{}`),
	}
	for _, a := range seeds {
		for _, b := range seeds {
			f.Add(a, b)
		}
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		var found changes
		found.data("value", a, b, found.exact)
		same := bytes.Equal(canonical(a), canonical(b))
		require.Equal(t, same, len(found.list) == 0, "%q and %q: %v", a, b, found.list)
	})
}
