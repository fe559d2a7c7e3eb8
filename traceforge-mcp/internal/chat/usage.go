package chat

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// TokenCounter gathers the counts of tokens that a sender gives, under whichever names
// it gives them. The zero TokenCounter has counted nothing.
type TokenCounter struct {
	// Apart says that the input leaves out the cached tokens, unless a total
	// shows otherwise.
	Apart bool

	counts [figures]int64
}

type figure int

const (
	input figure = iota + 1
	output
	total
	cacheRead
	cacheWrite
	cacheWriteHour
	cacheWriteMinutes
	reasoning
	thoughts  // reasoning that the output never includes
	toolInput // input that the prompt's count never includes
	webSearches
	figures
)

// usageNames lists the names of each figure. A name is compared without its
// case, its punctuation and the words in [fillers].
var usageNames = [figures]string{
	input:  "input prompt",
	output: "output completion candidates response",
	total:  "total",
	cacheRead: "cacheread cachereadinput cached cachedinput inputcached promptcached inputcacheread promptcacheread " +
		"cachedcontent promptcachehit",
	cacheWrite: "cachewrite cachewriteinput cachecreation cachecreationinput inputcachewrite inputcachecreation " +
		"promptcachewrite promptcachecreation",
	cacheWriteHour: "cachecreationephemeral1hinput cachewriteephemeral1hinput inputephemeral1hinput ephemeral1hinput " +
		"promptcachecreationephemeral1hinput cachewrite1h cachecreation1h cachewrite1hinput cachecreation1hinput inputcachecreation1h",
	cacheWriteMinutes: "cachecreationephemeral5minput inputephemeral5minput ephemeral5minput inputcachecreation5m",
	reasoning:         "reasoning reasoningoutput outputreasoning completionreasoning outputthinking",
	thoughts:          "thoughts",
	toolInput:         "tooluseprompt",
	webSearches:       "servertoolusewebsearchrequests websearchrequests numsearchqueries",
}

var fillers = strings.NewReplacer("_", "", ".", "", "tokens", "", "token", "", "count", "", "details", "")

var figureNamed = sync.OnceValue(func() map[string]figure {
	named := map[string]figure{}
	for f, names := range usageNames {
		for name := range strings.FieldsSeq(names) {
			named[name] = figure(f)
		}
	}
	return named
})

// Add takes in one count, such as "cache_read.input_tokens". It passes over an
// unknown name, and a number that no event could hold. Senders write numbers as
// integers, doubles and strings alike.
func (t *TokenCounter) Add(name, number string) { t.add("", name, number) }

func (t *TokenCounter) add(prefix, name, number string) {
	if n, err := strconv.ParseFloat(strings.TrimSpace(number), 64); err == nil && n > 0 && n <= event.MaxTokens {
		f := figureOf(prefix, name)
		t.counts[f] = max(t.counts[f], int64(n))
	}
}

// spelled remembers the figure of each name as senders spell it, since the same few come
// with every call.
var spelled = struct {
	sync.RWMutex
	figures map[[2]string]figure
}{figures: map[[2]string]figure{}}

func figureOf(prefix, name string) figure {
	const most, longest = 1024, 100
	spelled.RLock()
	f, known := spelled.figures[[2]string{prefix, name}]
	spelled.RUnlock()
	if known {
		return f
	}
	f = figureNamed()[fillers.Replace(strings.ToLower(prefix+name))]
	spelled.Lock()
	defer spelled.Unlock()
	if len(spelled.figures) < most && len(prefix)+len(name) <= longest {
		spelled.figures[[2]string{strings.Clone(prefix), strings.Clone(name)}] = f
	}
	return f
}

// AddObject takes in a JSON object of counts, as a provider's response has one.
func (t *TokenCounter) AddObject(text string) { t.addObject("", parse(text), 0) }

func (t *TokenCounter) addObject(prefix string, v value, depth int) {
	if !v.IsObject() {
		return
	}
	cached, openAIs := false, false
	v.ForEach(func(key, m value) bool {
		switch {
		case m.Type == gjson.Null:
			return true
		case m.IsObject() && depth < 2:
			t.addObject(prefix+key.Str+".", m, depth+1)
		case m.Type == gjson.Number && m.Num != 0, m.Type == gjson.String && m.Str != "" && m.Str[0] <= '9':
			t.add(prefix, key.Str, textOf(m))
		}
		cached, openAIs = cached || slices.Contains(countedApart, key.Str), openAIs || key.Str == "prompt_tokens"
		return true
	})
	t.Apart = t.Apart || depth == 0 && cached && !openAIs
}

// countedApart names what Anthropic and Bedrock count apart from the input. A gateway
// that adds those members to OpenAI's does not.
var countedApart = []string{
	"cache_read_input_tokens", "cache_creation_input_tokens", "cacheReadInputTokens", "cacheWriteInputTokens",
}

// Usage returns the counts in the one form, where the input includes the cached
// tokens and the output the reasoning. Senders differ in that. A total shows
// what this one did, and so does a part that is larger than its whole.
func (t *TokenCounter) Usage() event.Usage {
	c := t.counts
	u := event.Usage{
		Input: c[input] + c[toolInput], Output: c[output], Reasoning: max(c[reasoning], c[thoughts]),
		CacheRead: c[cacheRead], CacheWrite: max(c[cacheWrite], c[cacheWriteHour]+c[cacheWriteMinutes]),
		CacheWriteHour: c[cacheWriteHour],
		WebSearches:    c[webSearches],
	}
	cached, missing := u.CacheRead+u.CacheWrite, c[total]-u.Total()
	both := missing == cached+u.Reasoning
	if u.Input < cached || missing == cached || both || t.Apart && missing != 0 {
		u.Input += cached
	}
	if c[total] > 0 && missing == 0 { // a router's count of the reasoning is only an estimate
		u.Reasoning = min(u.Reasoning, u.Output)
	}
	if u.Output < u.Reasoning || missing == u.Reasoning && missing != cached || both || c[thoughts] > 0 && missing != 0 {
		u.Output += u.Reasoning
	}
	if u.Total() == 0 {
		u.Unsplit = c[total]
	} else if rest := c[total] - u.Total(); rest > 0 && u.Input > 0 && u.Output > 0 {
		// Google's chat completions count thinking in the total alone.
		u.Output, u.Reasoning = u.Output+rest, min(u.Reasoning+rest, event.MaxTokens)
	}
	u.Input = min(u.Input, event.MaxTokens)
	u.Output = min(u.Output, event.MaxTokens)
	u.CacheWrite = min(u.CacheWrite, event.MaxTokens)
	return u
}

// Usage reads the object in which a provider or a framework counts a call's tokens.
func Usage(text string) event.Usage { return usageOf(parse(text)) }

func usageOf(v value) event.Usage {
	var t TokenCounter
	t.addObject("", v, 0)
	return t.Usage()
}

// Fuller returns what two reports of one call's usage say together. Either may
// lack details, or have been made before the call was over.
func Fuller(a, b event.Usage) event.Usage {
	u := event.Usage{
		Input: max(a.Input, b.Input), Output: max(a.Output, b.Output), Reasoning: max(a.Reasoning, b.Reasoning),
		CacheRead: max(a.CacheRead, b.CacheRead), CacheWrite: max(a.CacheWrite, b.CacheWrite),
		CacheWriteHour: max(a.CacheWriteHour, b.CacheWriteHour),
		WebSearches:    max(a.WebSearches, b.WebSearches), FileSearches: max(a.FileSearches, b.FileSearches),
	}
	if u.Total() == 0 {
		u.Unsplit = max(a.Unsplit, b.Unsplit)
	}
	return u
}
