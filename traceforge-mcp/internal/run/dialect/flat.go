package dialect

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// under returns the attributes that begin with prefix, less that prefix.
func (as attributes) under(prefix string) attributes {
	var found attributes
	for _, a := range as {
		if key, ok := strings.CutPrefix(a.key, prefix); ok {
			found = append(found, attribute{key, a.value})
		}
	}
	return found
}

// list puts a list that was flattened into PREFIX.N.FIELD together again, as
// JSON. It returns "" if there is none.
func (r *record) list(prefix string) string {
	numbered := slices.DeleteFunc(r.attributes.under(prefix), func(a attribute) bool {
		return a.key == "" || !isDigit(a.key[0])
	})
	if len(numbered) == 0 {
		return ""
	}
	return string(numbered.appendNested(nil, 0))
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// appendNested writes attributes with dotted keys as nested JSON, whose values
// are all strings. It changes the attributes.
func (as attributes) appendNested(dst []byte, depth int) []byte {
	const maxDepth = 12
	if as[0].key == "" || depth == maxDepth {
		return gjson.AppendJSONString(dst, as[0].value)
	}
	head := func(a attribute) string { first, _, _ := strings.Cut(a.key, "."); return first }
	slices.SortStableFunc(as, func(a, b attribute) int { // which puts numbers in order too
		x, y := head(a), head(b)
		return cmp.Or(len(x)-len(y), strings.Compare(x, y))
	})
	_, err := strconv.Atoi(head(as[0]))
	isList, brackets := err == nil, "{}"
	if isList {
		brackets = "[]"
	}
	for separator := brackets[0]; len(as) > 0; separator = ',' {
		name, n := head(as[0]), 0
		for ; n < len(as) && head(as[n]) == name; n++ {
			_, as[n].key, _ = strings.Cut(as[n].key, ".")
		}
		dst = append(dst, separator)
		if !isList {
			dst = append(gjson.AppendJSONString(dst, name), ':')
		}
		dst, as = as[:n].appendNested(dst, depth+1), as[n:]
	}
	return append(dst, brackets[1])
}

// readFlattened reads the messages of a model call that were flattened under the
// given prefixes. They are believed before a provider's own body beside them,
// unless the sender has dropped some, or the body knows that a tool failed.
func readFlattened(r *record, f *Facts, sent, answered string) {
	if r.pool == nil {
		return
	}
	reply := chat.Reply(r.pool.Messages(r.list(answered), chat.Assistant))
	if reply != nil && (f.Reply == nil || !r.dropped && toolCallsIn(reply) >= toolCallsIn(f.Reply)) {
		f.Reply = reply
	}
	failed := func(m *chat.Message) bool {
		return slices.ContainsFunc(m.Parts, func(p chat.Part) bool { return p.Failed })
	}
	spoken := func(m *chat.Message) bool { return m.Role != chat.System }
	if r.dropped && slices.ContainsFunc(f.Messages, spoken) || slices.ContainsFunc(chat.LatestTurn(f.Messages), failed) {
		return
	}
	if messages := r.pool.History(r.list(sent)); len(messages) > 0 {
		system := f.Messages[:min(len(f.Messages), 1)]
		f.Messages = messages
		if len(system) == 1 && system[0].Role == chat.System {
			f.instruct(system[0])
		}
	}
}

func toolCallsIn(m *chat.Message) int { return len(m.Of(chat.ToolCall)) }
