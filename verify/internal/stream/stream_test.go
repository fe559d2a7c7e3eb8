package stream

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// readItems returns name=value for each item of text's only member.
func readItems(t *testing.T, text string) (items []string, err error) {
	s, err := NewReader(strings.NewReader(text))
	require.NoError(t, err)
	_, _, err = s.Next()
	require.NoError(t, err)
	err = Each(s,
		func(item Item) string { return item.Name + "=" + string(item.Canonical) },
		func(item string) { items = append(items, item) })
	if err == nil {
		_, _, err = s.Next()
	}
	return items, err
}

func TestEachKeepsOrder(t *testing.T) {
	var members, want []string
	for i := range 3 * inFlight * batchItems {
		value := fmt.Sprint(i)
		if i%7000 == 3 {
			value = `"` + strings.Repeat("x", batchBytes) + `"`
		}
		members, want = append(members, fmt.Sprintf(`"%d" : %s`, i, value)), append(want, fmt.Sprintf("%d=%s", i, value))
	}
	got, err := readItems(t, `{"m":{`+strings.Join(members, ",\n")+`}}`)
	require.ErrorIs(t, err, io.EOF)
	assert.Equal(t, want, got)
}

func TestErrorsGiveThePlace(t *testing.T) {
	start := `{"m":[` + strings.Repeat("10,\n", 50_000)
	for rest, want := range map[string]string{
		"secret]}\n\n\n":   "it is not JSON at line 50001 (byte 200007)",
		"1,]}":             "it is not JSON at line 50001 (byte 200008)",
		"1}":               "it is not JSON at line 50001 (byte 200008)",
		`"secret`:          "it is cut off: the JSON stops short at line 50001 (byte 200014)",
		"1]}\n\nsecret":    "more text follows the JSON object, which ends at line 50001 (byte 200010)",
		"\"\xff\", secret": "the value at byte 200007 is not UTF-8 text",
	} {
		_, err := readItems(t, start+rest)
		assert.EqualError(t, err, want)
	}
}
