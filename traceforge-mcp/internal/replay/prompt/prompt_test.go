package prompt

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnEditKeepsWhatWasFilledIn(t *testing.T) {
	const sent = "You help Bob Ray. Today is 2026-04-11. Be brief, and never refund twice."
	const want = "You help Bob Ray. Today is 2026-04-11. Be kind, and never refund twice."
	for _, start := range []string{
		"You help {name}. Today is {date:%Y-%m-%d}.", "You help {{ user.name | title }}. Today is {{date}}.",
		"You help ${name}. Today is $date.", "You help %s. Today is %s.", "You help %(name)s. Today is %(date)s.",
		"You help {}. Today is {}.", "You help <name>. Today is [date].", "You help Ann Lee. Today is 2026-03-01.",
	} {
		edit, err := NewEdit(start+" Be brief, and never refund twice.", start+" Be kind, and never refund twice.")
		require.NoError(t, err)
		got, err := edit.Apply(sent)
		require.NoError(t, err, start)
		assert.Equal(t, want, got, start)

		_, err = edit.Apply("You route requests. Today is 2026-04-11. Answer with the name of a team.")
		assert.ErrorIs(t, err, ErrUnrelated, start)
	}
}

func TestApply(t *testing.T) {
	policy := strings.Repeat("Follow rule one, and then rule two.\n", 2000)
	for name, c := range map[string]struct{ old, changed, sent, want string }{
		"values that move":          {"Help {a} with {b}.", "{b} is for {a}, {a}!", "Help Dr. Who with tea.", "tea is for Dr. Who, Dr. Who!"},
		"a value of many lines":     {"Use:\n{docs}", "Cite:\n{docs}", "Use:\n1. a\n2. b", "Cite:\n1. a\n2. b"},
		"an empty value at the end": {"Be brief. {extra}", "Be kind. {extra}", "Be brief.", "Be kind."},
		"a part of the prompt":      {"Be brief.", "Be kind.", "Hi.\nBe brief.\nBye.", "Hi.\nBe kind.\nBye."},
		"text around a template":    {"Help {a} now.", "Aid {a} now.", "Hi. Help Bo now. Bye.", "Hi. Aid Bo now. Bye."},
		"other line ends":           {"One.\nTwo {n}.", "Uno.\nTwo {n}.", "One.\r\n  Two 2.", "Uno.\nTwo 2."},
		"escaped braces":            {`Say {{"to": "{a}"}}.`, `Give {{"to": "{a}"}}.`, `Say {"to": "Bo"}.`, `Give {"to": "Bo"}.`},
		"plain braces":              {`Say {"a":{"b":1}} to {a}.`, `Give {"a":{"b":1}} to {a}.`, `Say {"a":{"b":1}} to Bo.`, `Give {"a":{"b":1}} to Bo.`},
		"braces that were sent":     {"Write {id} so.", "Write {id} or {key}.", "Write {id} so.", "Write {id} or {key}."},
		"a long template":           {policy + "Help {a}.", policy + "Aid {a}.", policy + "Help Bo.", policy + "Aid Bo."},
		"a sample's value moves": {
			"You help Ann today, so be brief and stay calm.", "Be brief and stay calm with our dear Ann.",
			"You help Bo today, so be brief and stay calm.", "Be brief and stay calm with our dear Bo.",
		},
		"text around a sample": {"You help Ann, so be brief.", "You help Ann, so be kind.", "Hi.\nYou help Bo, so be brief. Bye.", "Hi.\nYou help Bo, so be kind. Bye."},
		"a template's logic": {
			"You help people with their orders and their refunds, all day long. {% if vip %}Hurry.{% endif %} Be brief, and never refund twice.",
			"You help people with their orders and their refunds, all day long. {% if vip %}Hurry.{% endif %} Be kind, and never refund twice.",
			"You help people with their orders and their refunds, all day long. Be brief, and never refund twice.",
			"You help people with their orders and their refunds, all day long. Be kind, and never refund twice.",
		},
		"another agent":            {"You are the billing agent. Be brief.", "Be kind.", "You are the shipping agent. Be brief.", "error: not made from"},
		"another template":         {"You bill {name}. Be brief.", "Be kind.", "You greet Bo. Be brief.", "error: not made from"},
		"no prompt":                {"Be brief.", "Be kind.", "", "error: not made from"},
		"a placeholder is new":     {"Help {a}.", "Help {a} in {b}.", "Help Bo.", `error: placeholder "b"`},
		"the edit changes a value": {"Refund up to 50 dollars.", "Refund up to 90 dollars.", "Refund up to 20 dollars.", `error: changes "50"`},
	} {
		edit, err := NewEdit(c.old, c.changed)
		require.NoError(t, err, name)
		got, err := edit.Apply(c.sent)
		if failure, fails := strings.CutPrefix(c.want, "error: "); fails {
			assert.ErrorContains(t, err, failure, name)
			continue
		}
		assert.NoError(t, err, name)
		assert.Equal(t, c.want, got, name)
	}
}

func FuzzAnEditThatChangesNothingKeepsTheWords(f *testing.F) {
	f.Add("You help Ann. Today is 1.", "Hi. You help Bo Ray. Today is 2.")
	f.Add("Help {a} with $b.", "Help Bo with $b.")
	f.Fuzz(func(t *testing.T, old, sent string) {
		edit, err := NewEdit(old, old)
		if err != nil || strings.TrimSpace(old) == "" {
			return
		}
		if got, err := edit.Apply(sent); err == nil && !strings.ContainsAny(old, "{$%") {
			require.Equal(t, strings.Join(strings.Fields(sent), ""), strings.Join(strings.Fields(got), ""))
		}
	})
}
