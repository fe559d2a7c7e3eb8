package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Difference says how two replies to one question differ.
type Difference struct {
	// Class is empty if they do not.
	Class Class
	// Label is the tool concerned, or "answer".
	Label   string
	Changes []Change
}

// Replies compares two replies of a model. Their tool calls may come in any
// order, and a structured answer is compared as arguments are.
func Replies(a, b *chat.Message, ignore []string) Difference {
	c := newComparer(Ignore{Keys: ignore})
	var found changes
	result := func(class Class, label string) Difference {
		if len(found.list) == 0 {
			return Difference{}
		}
		return Difference{class, text.Shorten(label, maxText), found.list[:min(len(found.list), maxChanges)]}
	}

	callsA, callsB := inLikeOrder(c.calls(a), c.calls(b))
	for i := range max(len(callsA), len(callsB)) {
		switch {
		case i == len(callsA):
			found.exact("call", "", brief(callsB[i].Name, callsB[i].Input))
			return result(Behavioural, callsB[i].Name)
		case i == len(callsB):
			found.exact("call", brief(callsA[i].Name, callsA[i].Input), "")
			return result(Behavioural, callsA[i].Name)
		case callsA[i].exact != callsB[i].exact:
			found.between(callsA[i], callsB[i])
			return result(Behavioural, callsA[i].Name)
		}
	}

	saidA, saidB := strings.TrimSpace(a.Text()), strings.TrimSpace(b.Text())
	dataA, dataB := c.ignore.From(structured(saidA)), c.ignore.From(structured(saidB))
	if len(callsA) == 0 && (dataA != "" || dataB != "" || saidA == "" || saidB == "") {
		found.data("answer", cmp.Or(dataA, saidA), cmp.Or(dataB, saidB), found.prose)
		return result(Behavioural, "answer")
	}
	found.prose("text", saidA, saidB)
	return result(Cosmetic, "answer")
}

// calls returns the tool calls that a reply asks for, as steps of one turn.
func (c *comparer) calls(reply *chat.Message) (steps []*step) {
	for _, call := range reply.Of(chat.ToolCall) {
		steps = append(steps, c.step(&run.Step{Kind: event.ToolCall, Name: call.Tool, Input: call.Text, Turn: 1, Inferred: true}))
	}
	return steps
}

// structured returns the JSON object or array that an answer is, with or without
// a Markdown fence, or "" if it is none.
func structured(answer string) string {
	const fence = "```"
	if strings.HasPrefix(answer, fence) {
		_, answer, _ = strings.Cut(strings.TrimSuffix(answer, fence), "\n")
	}
	if v := jsontext.Value(answer); (v.Kind() == '{' || v.Kind() == '[') && v.IsValid() {
		return answer
	}
	return ""
}

func brief(tool, input string) string { return tool + " " + start(arguments(input)) }

// Outline returns the start of what a reply does: its tool calls, or else its words.
func Outline(reply *chat.Message) string {
	var calls []string
	for _, call := range reply.Of(chat.ToolCall) {
		calls = append(calls, brief(call.Tool, call.Text))
	}
	return text.Shorten(cmp.Or(strings.Join(calls, "; "), start(reply.Text())), 3*maxText)
}

// Values returns the first few changes between two JSON values, which as a whole
// go by the given name.
func Values(name, a, b string) []Change {
	var found changes
	found.data(name, a, b, found.exact)
	return slices.Clip(found.list[:min(len(found.list), maxChanges)])
}

// Fingerprint returns a short text that is the same for two JSON values just when
// they mean the same.
func Fingerprint(value string) string {
	return string(canonical(`{"":` + value + "}"))
}
