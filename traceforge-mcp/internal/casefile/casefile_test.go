package casefile

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can give another
	os.Exit(m.Run())
}

var testAPIs = Vocabulary{APIs: []string{"chat"}}

// sample returns the example of the specification.
func sample(t *testing.T) string {
	page, err := os.ReadFile("../../../docs/change/case-format.md")
	require.NoError(t, err)
	_, example, _ := strings.Cut(strings.ReplaceAll(string(page), "\r\n", "\n"), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	return example
}

func read(t require.TestingT, file string) *Case {
	c, err := Read([]byte(file), testAPIs)
	require.NoError(t, err, file)
	return c
}

func write(t require.TestingT, c *Case) string {
	file, err := Write(c)
	require.NoError(t, err)
	return string(file)
}

func TestTheSpecificationsExampleIsWhatWeWrite(t *testing.T) {
	c := read(t, sample(t))
	require.Len(t, c.Calls, 2)
	assert.Len(t, c.Calls[1].History, 4)
	assert.JSONEq(t, `{"role":"user","content":"Order LN-4471 arrived damaged."}`, string(c.Calls[1].History[1]))
	assert.Equal(t, []string{"Order LN-4471 arrived damaged."}, c.Input.Turns)
	assert.Equal(t, sample(t), write(t, c))
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	clean := sample(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, file := range map[string]string{
		"BOM": "\ufeff" + clean, "UTF-16": utf16, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines": strings.ReplaceAll(clean, "\n", "  \n\n"), "markers": "---\n# ours\n" + clean + "---\n",
	} {
		assert.True(t, Is([]byte(file)), name)
		assert.Equal(t, clean, write(t, read(t, file)), name)
	}
	assert.False(t, Is([]byte("version: 3\nservices: {}\n")))
}

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	for _, c := range []struct{ old, edited, says string }{
		{"traceforge_case: 1", "traceforge_case: 2", "has version 2"},
		{"rules:", "rule:", `"rule" is unknown here, where the keys are traceforge_case, agent`},
		{"must_call:", "must_cal:", `"must_cal" is unknown here`},
		{"{max_calls: 4}", "{max_calls: four}", "max_calls must be a whole number"},
		{"{max_calls: 4}", "{max_calls: 4, max_cost: 1}", "just one of"},
		{"{max_calls: 4}", "{max_calls: 4, with: {a: 1}}", "with needs a tool"},
		{"[python, agent.py]", "python agent.py", "command must be a list"},
		{"- system:", "- systm:", "a message needs a role"},
		{"- system: You", "- system: Note: you", "not valid YAML"},
		{"- system: You", "- system: {{name}} #", "a key must be text"},
		{"    call: 2", "   call: 2", "not valid YAML"},
		{"    call: 2", "\tcall: 2", "not valid YAML"},
		{"turns: [*user-order-ln]", "turns: [*nobody]", "unknown anchor"},
		{"api: chat", "api: chatt", "must be one of chat"},
		{"status: 200", "status: 20", "no HTTP status"},
		{"{call: 2,", "{call: 3,", "no message has `call: 3`"},
		{"{call: 2,", "{call: 2, settings: 2,", "no settings number 2"},
		{"{call: 2,", "{call: 2, call: 2,", "is already on line"},
		{"settings:", "  - user: More\nsettings:", "no call holds this message"},
		{"  - tool:", "  - repeat: {conversation: 1, from: 1, to: 9}\n  - tool:", "has messages 1 to 3"},
		{"agent: refunds", "agent: &a [*a]", "levels deep"},
		{"agent: refunds", "agent: caf\xe9", "UTF-8"},
	} {
		before, _, found := strings.Cut(sample(t), c.old)
		require.True(t, found, c.old)
		_, err := Read([]byte(strings.Replace(sample(t), c.old, c.edited, 1)), testAPIs)
		assert.ErrorContains(t, err, c.says, c.edited)
		assert.ErrorContains(t, err, fmt.Sprintf("line %d:", 1+strings.Count(before, "\n")), c.edited)
	}
}

func said(role, content string) JSON {
	return object(member{"role", marshal(role)}, member{"content", marshal(content)})
}

func call(reply JSON, history ...JSON) Call {
	return Call{Endpoint: Endpoint{API: "chat"}, Request: JSON(`{"model":"m"}`), History: history, Reply: []JSON{reply}}
}

func TestEachMessageIsWrittenOnce(t *testing.T) {
	var c Case
	var history []JSON
	for turn := range 30 {
		history = append(history, said("user", fmt.Sprintf("This is question %03d.", turn)))
		answer := said("assistant", fmt.Sprintf("This is the answer %03d.", turn))
		c.Calls = append(c.Calls,
			call(said("assistant", "billing"), said("system", "Choose who is to answer."), history[len(history)-1]),
			call(answer, append([]JSON{said("system", fmt.Sprint("This is turn ", turn))}, history...)...))
		history = append(history, answer)
	}
	file := write(t, &c)
	for _, text := range []string{"question 000", "question 029", "answer 000", "Choose who"} {
		assert.Equal(t, 1, strings.Count(file, text), text)
	}
	assert.Less(t, strings.Count(file, "\n"), 15*30)
	assertSameCalls(t, c.Calls, read(t, file).Calls)
}

func TestLongPromptsKeepTheirLines(t *testing.T) {
	file := write(t, &Case{Calls: []Call{call(said("assistant", "Hi 👋\n\n# Bye\n"), said("system", "One \n  two\n\u202ethree"))}})
	assert.Contains(t, file, `
  - system: "One \n\
      \  two\n\
      \u202ethree"
  - assistant: |
      Hi 👋

      # Bye
    call: 1
`)
}

func assertSameCalls(t assert.TestingT, want, got []Call) {
	if !assert.Len(t, got, len(want)) {
		return
	}
	for i := range want {
		assert.Equal(t, string(canonical(marshal(want[i].History))), string(canonical(marshal(got[i].History))))
		assert.JSONEq(t, string(marshal(want[i].Reply)), string(marshal(got[i].Reply)))
		assert.Equal(t, string(want[i].Request), string(got[i].Request))
	}
}

// anyText is made of what means something to YAML.
var anyText = rapid.Custom(func(t *rapid.T) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{
		" ", "\n", "\n", "\t", "\r", ":", "#", "-", "'", `"`, `\`, "{", "]", ",", "?", "&", "*", "!", "|", "%", "---", "<<", "~", ".",
		"a", "no", "null", "1", "1e999", "0x1", "2026-01-31", "é", "👋", "\u00a0", "\u0085", "\u2028", "\ufeff", "\x00",
		"user", "call", "role", "some longer words", strings.Repeat("k", 1100),
	}), 0, 6).Draw(t, "pieces"), "")
})

func anyValue(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{anyText.AsAny(), rapid.SampledFrom([]any{nil, true, JSON("1.50"), JSON("12345678901234567890123")})}
	if depth > 0 {
		choices = append(choices, rapid.SliceOfN(anyValue(depth-1), 0, 2).AsAny(), rapid.MapOfN(anyText, anyValue(depth-1), 0, 2).AsAny())
	}
	return rapid.OneOf(choices...)
}

var anyCase = rapid.Custom(func(t *rapid.T) *Case {
	message := rapid.Custom(func(t *rapid.T) JSON {
		m := rapid.MapOfN(anyText, anyValue(2), 0, 1).Draw(t, "members")
		if role := rapid.SampledFrom([]string{"user", "assistant", "assistant", "model", ""}).Draw(t, "role"); role != "" {
			m["role"], m["content"] = role, anyValue(2).Draw(t, "content")
		}
		return marshal(m)
	})
	pool := rapid.SliceOfN(message, 1, 6).Draw(t, "messages")
	some := rapid.SliceOfN(rapid.SampledFrom(pool), 0, 3)
	c := new(Case)
	var history []JSON
	for range rapid.IntRange(1, 5).Draw(t, "calls") {
		start := rapid.SampledFrom([]int{0, 0, 0, 1, len(history)}).Draw(t, "start")
		history = append(append([]JSON{}, history[min(start, len(history)):]...), some.Draw(t, "more")...)
		request := marshal(rapid.MapOfN(anyText, anyValue(2), 0, 2).Draw(t, "request"))
		c.Calls = append(c.Calls, Call{Endpoint: Endpoint{API: "chat"}, Request: request, History: history, Reply: some.Draw(t, "reply")})
	}
	c.Input.Turns = []string{anyText.Draw(t, "turn")}
	return c
})

func TestAnyCaseReadsAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := anyCase.Draw(t, "case")
		file := write(t, c)
		again := read(t, file)
		assertSameCalls(t, c.Calls, again.Calls)
		assert.Equal(t, c.Input, again.Input)

		other := anyCase.Draw(t, "other")
		commented := strings.ReplaceAll(file, "\nsettings:\n", "\n  # kept\n\nsettings:  # too\n  # and this\n")
		rewritten, err := Rewrite([]byte(commented), other)
		require.NoError(t, err)
		assertSameCalls(t, other.Calls, read(t, string(rewritten)).Calls)
		assert.Regexp(t, `(?s)# kept.*# too.*# and this`, string(rewritten))
	})
}

func TestRewriteChangesOnlyWhatChanged(t *testing.T) {
	edited := "# From the outage in March.\n\n" + strings.NewReplacer(
		"command: [python, agent.py]\n", "",
		"  - {max_calls: 4}\n", "  # It once looped.\n  -   max_calls: 4   # at most\n",
		"  - system: You settle claims for a shop.\n", "  # The prompt.\n  - system: You settle claims for a shop.  # short\n\n",
		"    call: 2\n", "    call: 2  # the last word\n",
	).Replace(sample(t)) + "command:\n  - \"python\"\n# The end.\n"
	c := read(t, edited)
	for i := range c.Calls {
		c.Calls[i].History[0] = said("system", "Be generous.")
	}
	for _, ending := range []string{"\n", "\r\n"} {
		old := strings.ReplaceAll(edited, "\n", ending)
		file, err := Rewrite([]byte(old), c)
		require.NoError(t, err)
		assert.Equal(t, strings.Replace(old, "You settle claims for a shop.", "Be generous.", 1), string(file))
	}

	c.Calls = c.Calls[:1]
	file, err := Rewrite([]byte(edited), c)
	require.NoError(t, err)
	assert.Contains(t, string(file), "# the last word\n", "a comment outlasts its message")
}

func FuzzRead(f *testing.F) {
	f.Add("traceforge_case: 1\nmessages:\n- {user: &a x, call: 1} # c\nsettings: [{endpoint: {api: chat}}]\ninput: {turns: [*a]}")
	f.Fuzz(func(t *testing.T, file string) {
		c, err := Read([]byte(file), testAPIs)
		if err != nil {
			return
		}
		rewritten, err := Rewrite([]byte(file), c)
		if err == nil {
			read(t, string(rewritten))
		}
	})
}
