package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// The parts of a reply, beside its calls of tools.
const (
	ToolsPart = "tools"  // which tools it calls
	WordsPart = "words"  // its prose
	DataPart  = "answer" // the JSON that it gives in place of prose
)

// Departure is one thing that a reply does otherwise than the recorded one.
type Departure struct {
	// Part is one of the parts above, or names a recorded call of a tool. Field is the
	// whole path to an argument, or to a member of the JSON.
	Part, Field string
	// Label is the tool concerned, or "answer".
	Label string
	// Value is never empty, and is the same for two replies just when they agree here.
	Value string
	// Prose holds the recorded text and the other, if both are free text that may mean the same.
	Prose *[2]string
	// Change shows the departure.
	Change Change
}

// Replies returns each way in which a reply departs from the recorded one, and the parts
// of that to which it has no counterpart. Calls of tools may come in any order.
func Replies(recorded, reply *chat.Message, ignore Ignore) (found []Departure, lacks []string) {
	callsA, callsB := callsOf(recorded, ignore), callsOf(reply, ignore)
	partners := pairCalls(callsA, callsB)
	if toolNames(callsA) != toolNames(callsB) {
		found, lacks = []Departure{otherTools(callsA, callsB, partners)}, []string{WordsPart, DataPart}
	}
	earlier := map[string]int{}
	for i, call := range callsA {
		earlier[call.Tool]++
		part := fmt.Sprintf("%s %d", call.Tool, earlier[call.Tool])
		if partners[i] < 0 {
			lacks = append(lacks, part)
			continue
		}
		found = append(found, fields(part, call.Tool, "arguments", call.Text, callsB[partners[i]].Text)...)
	}
	if lacks != nil {
		return found, lacks
	}

	saidA, saidB := saidBy(recorded, ignore), saidBy(reply, ignore)
	switch {
	case isData(saidA) || isData(saidB):
		found = append(found, fields(DataPart, "answer", "answer", saidA, saidB)...)
	case !sameWords(saidA, saidB):
		d := Departure{
			Part: WordsPart, Label: "answer", Value: "=" + words(saidB), Change: changeOf("text", words(saidA), words(saidB)),
		}
		if len(callsA) > 0 || saidA != "" && saidB != "" { // or one of the two is no answer at all
			d.Prose = &[2]string{saidA, saidB}
		}
		found = append(found, d)
	}
	return found, nil
}

func callsOf(reply *chat.Message, ignore Ignore) []chat.Part {
	calls := slices.Clone(reply.Of(chat.ToolCall))
	for i := range calls {
		calls[i].Text = ignore.From(arguments(calls[i].Text))
	}
	return calls
}

func toolNames(calls []chat.Part) string {
	var names []string
	for _, call := range calls {
		names = append(names, call.Tool)
	}
	slices.Sort(names)
	return fmt.Sprintf("%q", names)
}

// pairCalls returns for each of a the place in b of the most similar call of the same
// tool, or -1.
func pairCalls(a, b []chat.Part) []int {
	const mostToWeigh = 64 * 64 // past which calls that differ are paired in their order
	type candidate struct{ i, j, distance int }
	var candidates []candidate
	for i := range a {
		for j := range b {
			c := candidate{i: i, j: j}
			switch {
			case a[i].Tool != b[j].Tool:
				continue
			case a[i].Text == b[j].Text:
			case len(a)*len(b) > mostToWeigh:
				c.distance = 1
			default:
				c.distance = len(fields("", "", "", a[i].Text, b[j].Text))
			}
			candidates = append(candidates, c)
		}
	}
	slices.SortStableFunc(candidates, func(x, y candidate) int { return x.distance - y.distance })
	partners, taken := slices.Repeat([]int{-1}, len(a)), make([]bool, len(b))
	for _, c := range candidates {
		if partners[c.i] < 0 && !taken[c.j] {
			partners[c.i], taken[c.j] = c.j, true
		}
	}
	return partners
}

// otherTools describes a choice of tools by the first call that only one reply has.
func otherTools(a, b []chat.Part, partners []int) Departure {
	d := Departure{Part: ToolsPart, Value: toolNames(b)}
	dropped, added := slices.Index(partners, -1), 0
	for slices.Contains(partners, added) {
		added++
	}
	switch {
	case dropped < 0:
		d.Label, d.Change = b[added].Tool, changeOf("call", "", brief(b[added]))
	case added == len(b):
		d.Label, d.Change = a[dropped].Tool, changeOf("call", brief(a[dropped]), "")
	default:
		d.Label, d.Change = a[dropped].Tool, changeOf("tool", a[dropped].Tool, b[added].Tool)
	}
	d.Label = text.Shorten(d.Label, maxText)
	return d
}

// fields returns a departure for each member at which two texts differ. If they are not
// both JSON, they differ as a whole, which goes by the given name.
func fields(part, label, whole, a, b string) (found []Departure) {
	add := func(field, a, b string, prose *[2]string) {
		if prose != nil && !isFreeText(prose[0]) && !isFreeText(prose[1]) {
			prose = nil
		}
		found = append(found,
			Departure{part, field, text.Shorten(label, maxText), string(canonical(b)), prose, changeOf(field, a, b)})
	}
	valueA, valueB := jsontext.Value(a), jsontext.Value(b)
	isJSONA, isJSONB := valueA.Compact(strict()...) == nil, valueB.Compact(strict()...) == nil
	switch {
	case isJSONA && isJSONB:
		walk(place{whole: whole, opensStrings: true}, valueA, valueB, func(field string, a, b jsontext.Value) bool {
			var prose *[2]string
			if a.Kind() == '"' && b.Kind() == '"' {
				prose = &[2]string{unquote(a), unquote(b)}
			}
			add(field, string(a), string(b), prose)
			return true
		})
	case isJSONA != isJSONB:
		add(whole, a, b, nil)
	case a != b:
		add(whole, a, b, &[2]string{a, b})
	}
	return found
}

// isFreeText reports whether s has three words, or as much in a script that has no spaces.
func isFreeText(s string) bool {
	const leastWords, leastUnspaced = 3, 6
	unspaced := 0
	for _, r := range s {
		if unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar) {
			unspaced++
		}
	}
	return unspaced >= leastUnspaced || len(strings.Fields(s)) >= leastWords
}

// saidBy returns a reply's text, without the Markdown fence around any JSON.
func saidBy(reply *chat.Message, ignore Ignore) string {
	const fence = "```"
	said := strings.TrimSpace(reply.Text())
	if strings.HasPrefix(said, fence) {
		if _, inner, _ := strings.Cut(strings.TrimSuffix(said, fence), "\n"); isData(inner) {
			said = inner
		}
	}
	return strings.TrimSpace(ignore.From(said))
}

// isData reports whether s is a JSON object or array.
func isData(s string) bool {
	v := jsontext.Value(s)
	return (v.Kind() == '{' || v.Kind() == '[') && v.IsValid()
}

// HasProse reports whether a reply has words or a free-text argument.
func HasProse(reply *chat.Message) bool {
	said := saidBy(reply, Ignore{})
	return said != "" && !isData(said) || holdsFreeText(said) ||
		slices.ContainsFunc(reply.Of(chat.ToolCall), func(call chat.Part) bool { return holdsFreeText(call.Text) })
}

func holdsFreeText(data string) bool {
	dec := jsontext.NewDecoder(strings.NewReader(data))
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return false
		}
		if token.Kind() == '"' && isFreeText(token.String()) {
			return true
		}
	}
}

func brief(call chat.Part) string { return call.Tool + " " + start(arguments(call.Text)) }

// Outline returns the start of what a reply does: its tool calls, or else its words.
func Outline(reply *chat.Message) string {
	var calls []string
	for _, call := range reply.Of(chat.ToolCall) {
		calls = append(calls, brief(call))
	}
	return text.Shorten(cmp.Or(strings.Join(calls, "; "), start(reply.Text())), 3*maxText)
}
