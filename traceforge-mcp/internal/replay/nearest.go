package replay

import (
	"hash/maphash"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
)

// conversation returns the JSON of what a history says, whatever shape it came in.
// It is all that can be matched of a call that no gateway saw.
func conversation(messages []*chat.Message) string {
	type part struct {
		Role    chat.Role `json:"role"`
		Tool    string    `json:"tool,omitzero"`
		Content string    `json:"content"`
	}
	var parts []part
	for _, m := range messages {
		for _, p := range m.Parts {
			switch p.Kind {
			case chat.ToolCall:
				parts = append(parts, part{m.Role, p.Tool, p.Text})
			case chat.ToolResult:
				parts = append(parts, part{Role: chat.Tool, Content: p.Text})
			case chat.Text:
				parts = append(parts, part{Role: m.Role, Content: strings.TrimSpace(p.Text)})
			}
		}
	}
	encoded, _ := json.Marshal(struct {
		Messages []part `json:"messages"`
	}{parts}, rawjson.Lenient)
	return string(encoded)
}

// likeness sums up a request, to find the nearest of those recorded.
type likeness struct {
	// after is the model's last turn, or the name of a tool that is called.
	after string
	// news holds the words since that turn, and opening those before the first.
	news, opening wordSet
}

func likenessOf(messages []*chat.Message) *likeness {
	isReply := func(m *chat.Message) bool { return m.Role == chat.Assistant }
	l, first, last := new(likeness), slices.IndexFunc(messages, isReply), -1
	if first < 0 {
		first = len(messages)
	}
	for i, m := range messages {
		if isReply(m) {
			last = i
		}
	}
	l.after = compare.Outline(chat.Reply(messages[:last+1]))
	var news, opening []string
	for i, m := range messages {
		for _, part := range m.Parts {
			if i > last && m.Role != chat.System {
				news = append(news, part.CallID, part.Text)
			} else if i < first {
				opening = append(opening, part.Text)
			}
		}
	}
	l.news, l.opening = wordsOf(news...), wordsOf(opening...)
	return l
}

// score is higher the more alike two requests are. A program that is given the
// recorded answers repeats them, so those weigh most.
func (l *likeness) score(other *likeness) float64 {
	score := 2*l.news.overlap(other.news) + l.opening.overlap(other.opening)
	if l.after == other.after {
		score += 4
	}
	return score
}

// wordSet holds the hashes of some words, sorted.
type wordSet []uint64

var wordSeed = maphash.MakeSeed()

func wordsOf(texts ...string) (set wordSet) {
	for _, text := range texts {
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			set = append(set, maphash.String(wordSeed, word))
		}
	}
	slices.Sort(set)
	return slices.Clone(slices.Compact(set))
}

// overlap returns the share of all their words that two sets have in common.
func (a wordSet) overlap(b wordSet) float64 {
	all, shared := len(a)+len(b), 0
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] < b[0]:
			a = a[1:]
		case a[0] > b[0]:
			b = b[1:]
		default:
			a, b, shared = a[1:], b[1:], shared+1
		}
	}
	return float64(shared) / float64(max(all-shared, 1))
}
