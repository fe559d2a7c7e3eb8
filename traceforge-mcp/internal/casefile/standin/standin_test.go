package standin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func setFor(t *testing.T, text string, names ...string) *Set {
	list, notFound := Extend(nil, []string{text}, names)
	require.Empty(t, notFound)
	return NewSet(list)
}

func TestWhatIsReplaced(t *testing.T) {
	for text, want := range map[string]string{
		"Write to Jane.Doe+shop@mail.acme.co.uk.":        "Write to person1@example.org.",
		`{"to":"a\u0040b.de","cc":"\nA@B.DE, c@b.de"}`:   `{"to":"person1@example.org","cc":"\nperson1@example.org, person2@example.org"}`,
		"/find?q=mail+to+jo%40acme.com&n=1":              "/find?q=mail+to+person1%40example.org&n=1",
		"{'email': 'o'brien@acme.ie'}":                   "{'email': 'person1@example.org'}",
		"+1 (415) 867-5309 or 415.867.5309":              "+1 (202) 555-0101 or 202.555.0101",
		"To=%2B14158675309&n=2":                          "To=%2B12025550101&n=2",
		"ring 020 7946 0958, or +44 20 7946 0958":        "ring 020 2555 0101, or +44 20 2555 0101",
		`{"phone_number": 4158675309}`:                   `{"phone_number": 2025550101}`,
		"4111 1111 1111 1111 12/27, or 4111111111111111": "4000 0000 0000 0010 12/27, or 4000000000000010",
		"Amex 3782-822463-10005":                         "Amex 3000-000000-00015",
		"my card number is 1234 5678 9012 3456":          "my card number is 1000 0000 0000 0016",
		"DE89 3704 0044 0532 0130 00 EUR":                "DE09 0000 0000 0000 0000 01 EUR",
		`"{\"account_number\":\"12345678\"}" 12345678`:   `"{\"account_number\":\"90000001\"}" 90000001`,
		"sort code 20-00-53, routing number 021000021":   "sort code 90-00-01, routing number 900000002",
	} {
		s := setFor(t, text)
		hidden := s.Hide(text)
		assert.Equal(t, want, hidden)
		assert.Equal(t, hidden, s.Hide(hidden), "a stand-in stays")
		again, _ := Extend(s.list, []string{hidden}, nil)
		assert.Equal(t, s.list, again, "and is not taken for an original")
	}
}

func TestWhatIsNotReplaced(t *testing.T) {
	for _, text := range []string{
		"react@18.2.0, @alice, a@b", "2026-01-31T09:30:00+01:00", "on 01-02-2026 10:30", "order 4111111111111112",
		"[0.4111111111111111,-0.0123456789,1e+10]", `{"created":1767225600,"ms":1767225600123}`, "10.0.0.1:8080",
		"550e8400-e29b-41d4-a716-446655440000", "iPhone 15 costs 1299", "phone: 2026-01-31", "GB00 WEST 1234 5698 7654 32",
	} {
		list, _ := Extend(nil, []string{text}, nil)
		assert.Empty(t, list, text)
	}
}

func TestNamesKeepTheirShape(t *testing.T) {
	const text = `José Ruiz, JOSÉ RUIZ, jos\u00e9_ruiz, Jos%C3%A9+Ruiz; Ann is planning, Annual; 请找张伟先生; u_4711`
	s := setFor(t, text, "José Ruiz", "ann", "张伟", "u_4711")
	assert.Regexp(t, `^[A-Z][a-z]{3} [A-Z][a-z]{3}, [A-Z]{4} [A-Z]{4}, [a-z]{4}_[a-z]{4}, \w{4}\+\w{4}; `+
		`[A-Z][a-z]{2} is planning, Annual; 请找[甲乙丙丁戊己庚辛壬癸]{2}先生; [a-z]_\d{4}$`, s.Hide(text))
	assert.NotRegexp(t, `(?i)jos|ruiz|ann |张|4711`, s.Hide(text)+fmt.Sprint(s.list))

	_, notFound := Extend(nil, []string{text}, []string{"Josh", "--", "Ruiz"})
	assert.Equal(t, []string{"Josh", "--"}, notFound)
}

func TestOnlyAProgramThatHasAnOriginalGetsItBack(t *testing.T) {
	const text = "Jane Doe <Jane@acme.com>, +1 415 867 5309"
	list := setFor(t, text, "Jane Doe").list
	hidden := NewSet(list).Hide(text)

	s := NewSet(list)
	assert.Equal(t, hidden, s.Reveal(s.Hide(hidden)))
	assert.Equal(t, text, s.Reveal(s.Hide(text)))

	const other = "Jane Roe <joan@acme.com>, +1 415 867 5308"
	assert.Equal(t, other, s.Hide(other))
}

func TestAnImageIsLeftAlone(t *testing.T) {
	image := `"data:image/png;base64,` + strings.Repeat("iVB+Ann/", 200) + `"`
	hidden := setFor(t, "Ann"+image, "Ann").Hide("Ann" + image)
	assert.Equal(t, image, hidden[3:])
	assert.NotEqual(t, "Ann", hidden[:3])
}

func TestManyOriginalsStayApart(t *testing.T) {
	var text strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&text, "415-867-%04d u%04d@acme.com\n", i, i)
	}
	s := setFor(t, text.String())
	assert.Len(t, s.list, 4000)
	assert.Equal(t, text.String(), s.Reveal(s.Hide(text.String())))
}

func FuzzHideAndReveal(f *testing.F) {
	f.Add(`a@b.de \\u00e9 %C3%A9 +1 415 867 5309`, "é")
	f.Fuzz(func(_ *testing.T, text, name string) {
		list, _ := Extend(nil, []string{text}, []string{name})
		s := NewSet(list)
		s.Reveal(s.Hide(text))
	})
}
