package chat

import (
	"strconv"
	"strings"
	"sync"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// Tally gathers the counts of tokens that a sender gives, under whichever names
// it gives them. The zero Tally has counted nothing.
type Tally struct {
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
func (t *Tally) Add(name, number string) {
	if n, err := strconv.ParseFloat(strings.TrimSpace(number), 64); err == nil && n > 0 && n <= event.MaxTokens {
		f := figureNamed()[fillers.Replace(strings.ToLower(name))]
		t.counts[f] = max(t.counts[f], int64(n))
	}
}

// AddObject takes in a JSON object of counts, as a provider's response has one.
func (t *Tally) AddObject(text string) { t.addObject("", parse(text), 0) }

func (t *Tally) addObject(prefix string, v value, depth int) {
	o := objectOf(v)
	// Anthropic and Bedrock count what was cached apart from the input. A gateway
	// that adds those members to OpenAI's does not.
	t.Apart = t.Apart || depth == 0 && !o.has("prompt_tokens") &&
		o.has("cache_read_input_tokens", "cache_creation_input_tokens", "cacheReadInputTokens", "cacheWriteInputTokens")
	for _, m := range o {
		if m.IsObject() && depth < 2 {
			t.addObject(prefix+m.key+".", m.value, depth+1)
		} else {
			t.Add(prefix+m.key, textOf(m.value))
		}
	}
}

// Usage returns the counts in the one form, where the input includes the cached
// tokens and the output the reasoning. Senders differ in that. A total shows
// what this one did, and so does a part that is larger than its whole.
func (t *Tally) Usage() event.Usage {
	c := t.counts
	u := event.Usage{
		Input: c[input] + c[toolInput], Output: c[output], Reasoning: max(c[reasoning], c[thoughts]),
		CacheRead: c[cacheRead], CacheWrite: max(c[cacheWrite], c[cacheWriteHour]+c[cacheWriteMinutes]), CacheWriteHour: c[cacheWriteHour],
		WebSearches: c[webSearches],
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
	u.Input, u.Output, u.CacheWrite = min(u.Input, event.MaxTokens), min(u.Output, event.MaxTokens), min(u.CacheWrite, event.MaxTokens)
	return u
}

// Usage reads the object in which a provider or a framework counts a call's tokens.
func Usage(text string) event.Usage { return usageOf(parse(text)) }

func usageOf(v value) event.Usage {
	var t Tally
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
