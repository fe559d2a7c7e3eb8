package price

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

const unpriced = -1.0

var noon = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

// usd returns what the filter for dir charges.
func usd(t *testing.T, dir string, e event.Event) float64 {
	t.Helper()
	d := event.Draft{Event: e}
	require.NoError(t, Filter(dir)(&d))
	if !d.Priced {
		assert.Zero(t, d.Cost)
		return unpriced
	}
	return d.Cost.USD()
}

func withPrices(t *testing.T, text string) (dir string) {
	dir = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "prices.json"), []byte(text), 0o600))
	return dir
}

func TestModelNamesAsTheyArrive(t *testing.T) {
	for want, models := range map[float64][]string{
		0.018: {
			"claude-sonnet-4-5", "claude-sonnet-4-5-20250929", "claude-sonnet-4-5[1m]", " Claude-Sonnet-4.5\n",
			"anthropic/claude-sonnet-4.5", "anthropic:claude-sonnet-4-5", "openrouter/anthropic/claude-sonnet-4.5",
			"claude-sonnet-4-5@20250929", "publishers/anthropic/models/claude-sonnet-4@20250514", "claude-sonnet-4[1m]",
			"global.anthropic.claude-sonnet-4-5-20250929-v1:0",
		},
		0.0198:  {"us.anthropic.claude-sonnet-4-5-20250929-v1:0", "bedrock/eu.anthropic.claude-sonnet-4-5-20250929-v1:0"},
		0.0125:  {"gpt-4o", "GPT-4o", "gpt-4o-2024-08-06", "azure/gpt-4o", "openai:gpt-4o", "gpt-4o-20240806"},
		0.02:    {"gpt-4o-2024-05-13", "openai/gpt-4o-2024-05-13"},
		0.00075: {"gpt-4o-mini", "gpt-4o-mini-2024-07-18"},
		0.0028:  {"gemini-2.5-flash", "models/gemini-2.5-flash", "vertex_ai/gemini-2.5-flash-001"},
		unpriced: {
			"my-own-model", "gpt-4o-turbo", "gpt-99", "claude", "claude-sonnet-9", "llama3:8b", "ft:gpt-4.1:acme::x", "/", ":", "[]",
			"text-embedding-3-small", // which has no price for output
		},
	} {
		for _, model := range models {
			e := event.Event{Model: model, Time: noon, Usage: event.Usage{Input: 1000, Output: 1000}}
			assert.Equal(t, want, usd(t, t.TempDir(), e), model)
		}
	}
}

func TestCost(t *testing.T) {
	cached := event.Usage{Input: 100_000, CacheRead: 80_000, CacheWrite: 10_000, Output: 1000}
	hour := event.Usage{Input: 41_000, CacheWrite: 40_000, CacheWriteHour: 30_000, Output: 200}
	thinking := event.Usage{Input: 1000, Output: 2000, Reasoning: 1800}
	long := event.Usage{Input: 300_000}
	for name, c := range map[string]struct {
		event event.Event
		want  float64
	}{
		"cache reads and writes":   {event.Event{Model: "claude-sonnet-4-5", Usage: cached}, 0.1065},
		"one-hour writes":          {event.Event{Model: "claude-opus-4-5", Usage: hour}, 0.3725},
		"the same when resold":     {event.Event{Provider: "openrouter", Model: "anthropic/claude-opus-4.5", Usage: hour}, 0.3725},
		"thinking is output":       {event.Event{Model: "gemini-2.5-flash", Usage: thinking}, 0.0053},
		"thinking at its own rate": {event.Event{Model: "sonar-deep-research", Usage: thinking}, 0.009},
		"a fee for each call":      {event.Event{Model: "sonar", Usage: thinking}, 0.015},
		"no cache rate":            {event.Event{Model: "gpt-4", Usage: cached}, 3.06},
		"cache beyond the input":   {event.Event{Model: "claude-sonnet-4-5", Usage: event.Usage{Input: 5, CacheRead: 10_000}}, 0.003},
		"at a tier's edge":         {event.Event{Model: "claude-sonnet-4-5", Usage: event.Usage{Input: 200_000}}, 0.6},
		"long context":             {event.Event{Model: "claude-sonnet-4-5", Usage: long}, 1.8},
		"before a price change":    {event.Event{Model: "claude-opus-4-6", Usage: long, Time: noon.AddDate(0, -3, 0)}, 3},
		"after it":                 {event.Event{Model: "claude-opus-4-6", Usage: long, Time: noon}, 1.5},
		"peak hours":               {event.Event{Model: "deepseek-chat-v3", Usage: long, Time: noon}, 0.081},
		"off peak":                 {event.Event{Model: "deepseek-chat-v3", Usage: long, Time: noon.Add(8 * time.Hour)}, 0.0405},
		"embedding":                {event.Event{Model: "text-embedding-3-small", Usage: long}, 0.006},
		"one figure, no model":     {event.Event{Usage: event.Usage{Unsplit: 1234}}, 0.003702},
		"one figure, a model":      {event.Event{Model: "gpt-4o", Usage: event.Usage{Unsplit: 1000}}, 0.0025},
		"one figure, unknown":      {event.Event{Model: "mine", Usage: event.Usage{Unsplit: 1000}}, unpriced},
		"split, no model":          {event.Event{Usage: long}, unpriced},
		"no usage":                 {event.Event{Model: "gpt-4o"}, unpriced},
		"priced by its channel":    {event.Event{Model: "gpt-4o", Usage: long, Cost: 7e9, Priced: true}, 7},
		"more than an event holds": {event.Event{Model: "o1-pro", Usage: event.Usage{Output: event.MaxTokens}}, unpriced},
	} {
		c.event.Time = cmp.Or(c.event.Time, noon)
		assert.Equal(t, c.want, usd(t, t.TempDir(), c.event), name)
	}
}

func TestTheWholeBill(t *testing.T) {
	const sonnet, opus = "claude-sonnet-4-6", "claude-opus-4-8"
	tokens := event.Usage{Input: 10_000, Output: 1000}
	searched := tokens.Plus(event.Usage{WebSearches: 5})
	by := func(model string) []event.Extra { return []event.Extra{{Model: model, Usage: tokens}} }
	for name, c := range map[string]struct {
		event event.Event
		want  float64
	}{
		"fast mode":               {event.Event{Model: opus, Tier: "fast", Usage: tokens}, 0.15},
		"in the US":               {event.Event{Model: opus, Tier: "fast+us", Usage: tokens}, 0.165},
		"searches":                {event.Event{Model: sonnet, Usage: searched}, 0.095},
		"searches in a batch":     {event.Event{Model: sonnet, Tier: "batch", Usage: searched}, 0.0725},
		"searches of files":       {event.Event{Model: "gpt-4o", Usage: tokens.Plus(event.Usage{FileSearches: 2})}, 0.04},
		"searches with no fee":    {event.Event{Model: "deepseek-chat", Usage: searched}, unpriced},
		"an advisor":              {event.Event{Model: sonnet, Usage: tokens, Extras: by(opus)}, 0.12},
		"an unknown advisor":      {event.Event{Model: sonnet, Usage: tokens, Extras: by("mine")}, unpriced},
		"fast compaction":         {event.Event{Model: opus, Tier: "fast", Usage: tokens, Extras: by(opus)}, 0.3},
		"an advisor is not fast":  {event.Event{Model: opus, Tier: "fast", Usage: tokens, Extras: by(sonnet)}, 0.195},
		"nothing but compaction":  {event.Event{Model: sonnet, Extras: by(sonnet)}, 0.045},
		"a free refusal":          {event.Event{Model: opus, Tier: event.Unbilled, Usage: tokens}, 0},
		"one after a paid one":    {event.Event{Model: opus, Tier: event.Unbilled, Usage: tokens, Extras: by(sonnet)}, 0.045},
		"the latest of the table": {event.Event{Model: "claude-opus-5-6", Usage: event.Usage{WebSearches: 1}}, 0.01},
	} {
		c.event.Time = noon
		assert.Equal(t, c.want, usd(t, t.TempDir(), c.event), name)
	}

	own := withPrices(t, `{"models":{"`+opus+`":{"input":1,"output":1}}}`)
	assert.Equal(t, 0.056, usd(t, own, event.Event{Model: sonnet, Usage: tokens, Extras: by(opus)}))
	assert.Equal(t, 0.061, usd(t, own, event.Event{Model: opus, Usage: searched}), "the table's fee")
}

func TestProvidersAsTheyAreSpelled(t *testing.T) {
	const arn = "arn:aws:bedrock:eu-west-1:000000000000:"
	for _, c := range []struct {
		providers, model string
		want             float64
	}{
		{"groq Groq groq.chat api.groq.com", "openai/gpt-oss-120b", 0.00075},
		{"- openai litellm gcp.vertex.agent", "groq/openai/gpt-oss-120b", 0.00075},
		{"-", "groq:openai/gpt-oss-120b", 0.00075},
		{"cerebras", "gpt-oss-120b", 0.0011},
		{"openrouter openai", "anthropic/claude-sonnet-4.5", 0.018},
		{"- aws aws.bedrock amazon-bedrock anthropic langchain", "eu.anthropic.claude-sonnet-4-6", 0.0198},
		{"- aws.bedrock", "global.anthropic.claude-sonnet-4-6", 0.018},
		{"aws.bedrock bedrock_converse", "claude-sonnet-4-6", 0.0198},
		{"- gcp.vertex.agent", "bedrock/converse/us.anthropic.claude-sonnet-4-6", 0.0198},
		{"- aws.bedrock", arn + "inference-profile/eu.anthropic.claude-sonnet-4-6", 0.0198},
		{"- aws.bedrock", arn + "foundation-model/amazon.nova-pro-v1:0", 0.004},
		{"- aws.bedrock", arn + "application-inference-profile/a1b2c3", unpriced},
		{"anthropic gcp.vertex_ai vertex.anthropic.messages", "claude-sonnet-4-6", 0.018},
		{"- openai azure.ai.openai strands-agents openai.responses", "gpt-4o", 0.0125},
		{"- openai", "ft:gpt-4o-mini-2024-07-18:acme:tone:AbCd0000", 0.0015},
		{"azure", "gpt-4o-mini-2024-07-18.ft-0a1b2c", 0.0015},
		{"- cursor", "composer-2.5", 0.003},
		{"openrouter", "deepseek/deepseek-r1:free", 0},
		{"ollama ollama_chat hosted_vllm", "gpt-oss-20b", unpriced},
		{"- openai", "ollama/deepseek-r1:8b", unpriced},
	} {
		for provider := range strings.FieldsSeq(c.providers) {
			e := event.Event{Provider: strings.Trim(provider, "-"), Model: c.model, Time: noon, Usage: event.Usage{Input: 1000, Output: 1000}}
			assert.Equal(t, c.want, usd(t, t.TempDir(), e), "%s at %s", c.model, provider)
		}
	}
}

func TestServiceTiers(t *testing.T) {
	for _, c := range []struct {
		model, tiers string
		want         float64
	}{
		{"gpt-5", "default auto standard on_demand ON_DEMAND TRAFFIC_TYPE_UNSPECIFIED", 0.01125},
		{"gpt-5", "flex Flex batch", 0.005625},
		{"gpt-5", "priority", 0.0225},
		{"gpt-5", "scale", unpriced},
		{"gpt-4-turbo", "batch", 0.02},
		{"claude-sonnet-4-5", "batch", 0.009},
		{"claude-sonnet-4-5", "priority", unpriced}, // bought as capacity, not by the token
		{"us.amazon.nova-pro-v1:0", "flex", 0.002},
		{"gemini-2.5-flash", "ON_DEMAND_FLEX", 0.0014},
	} {
		for tier := range strings.FieldsSeq(c.tiers) {
			e := event.Event{Model: c.model, Tier: tier, Time: noon, Usage: event.Usage{Input: 1000, Output: 1000}}
			assert.Equal(t, c.want, usd(t, t.TempDir(), e), "%s in %s", c.model, tier)
		}
	}
}

func TestACallWithoutUsageIsNotFree(t *testing.T) {
	_, known := Of(&event.Event{Model: "gpt-4o", Time: noon})
	assert.False(t, known)
}

func TestUserPricesByProviderTierAndSize(t *testing.T) {
	dir := withPrices(t, `{"models": {
		"azure/gpt-4o": {"input": 1, "output": 1},
		"ollama/*":     {"input": 0, "output": 0},
		"acme": {"input": 2, "output": 4, "cache_write": 3, "cache_write_1h": 5, "reasoning": 6, "requests": 10, "except": [
			{"over": 200000, "input": 30}, {"over": 100000, "input": 20}, {"tier": "Flex", "input": 1}
		]}
	}}`)
	small := event.Usage{Input: 1000}
	for name, c := range map[string]struct {
		event event.Event
		want  float64
	}{
		"its provider":        {event.Event{Provider: "azure.ai.openai", Model: "gpt-4o-2024-08-06", Usage: small}, 0.001},
		"another provider":    {event.Event{Provider: "openai", Model: "gpt-4o", Usage: small}, 0.0025},
		"the user's machine":  {event.Event{Provider: "ollama", Model: "llama3:8b", Usage: small}, 0},
		"a tier of its own":   {event.Event{Model: "acme", Tier: "flex", Usage: small}, 0.001},
		"any other tier":      {event.Event{Model: "acme", Tier: "priority", Usage: small}, 0.012},
		"the largest size":    {event.Event{Model: "acme", Usage: event.Usage{Input: 300_000}}, 9},
		"every part of a use": {event.Event{Model: "acme", Usage: event.Usage{Input: 3000, CacheWrite: 2000, CacheWriteHour: 1000, Output: 2000, Reasoning: 1000}}, 0.03},
	} {
		assert.Equal(t, c.want, usd(t, dir, c.event), name)
	}
}

func TestUserPricesComeFirst(t *testing.T) {
	dir := withPrices(t, `{"models": {
		"GPT-4o":      {"input": 1, "output": 2, "cache_read": 0},
		"ollama/*":    {"input": 0, "output": 0},
		"acme-*":      {"input": 10, "output": 10},
		"acme-mini-*": {"input": 5, "output": 5}
	}}`)
	for model, want := range map[string]float64{
		"openai/gpt-4o-2024-08-06": 0.0025,
		"ollama/gpt-oss-20b":       0,
		"acme-1":                   0.02,
		"acme-mini-1":              0.01,
		"gpt-4":                    0.09,
	} {
		e := event.Event{Model: model, Usage: event.Usage{Input: 1000, CacheRead: 500, Output: 1000}}
		assert.Equal(t, want, usd(t, dir, e), model)
	}
}

func TestBadPricesRefuseOnlyWhatNeedsThem(t *testing.T) {
	for models, cause := range map[string]string{
		`"m": {"output": 1}`:                           `no "input" price`,
		`"m": {"input": 1, "output": -1}`:              "negative price",
		`"m": {"input": "1"}`:                          "must be a number",
		`"m": {"input": 1, "cached": 1}`:               `no setting "cached"`,
		`"m": {"input": 1, "except": [{"input": 2}]}`:  `names no "tier"`,
		`"m": {"input": 1, "except": [{"over": 1.5}]}`: "must be a whole number",
		`"a*b": {"input": 1}`:                          "may only begin or end",
		`"m": {"input": 1}, "M": {"input": 2}`:         "listed twice",
	} {
		dir := withPrices(t, `{"models": {`+models+`}}`)
		err := Filter(dir)(&event.Draft{Event: event.Event{Model: "m", Usage: event.Usage{Input: 1}}})
		assert.ErrorContains(t, err, "prices.json")
		assert.ErrorContains(t, err, cause)
		assert.NotErrorIs(t, err, event.ErrInvalid)
		assert.Equal(t, unpriced, usd(t, dir, event.Event{Model: "m"}))
	}
}

func TestEveryListedModelHasAPriceAtAnyTime(t *testing.T) {
	for id, list := range builtIn() {
		require.NotEmpty(t, list().byName, id)
		for name, listed := range list().byName {
			assert.NotContains(t, strings.Trim(name, "*"), "*")
			assert.Equal(t, tariff{rates: listed[0].rates}, listed[0], name)
			for _, tariff := range listed {
				assert.NotNil(t, tariff.Input, name)
			}
		}
	}
}

func TestEveryProviderThatIsNamedHasAList(t *testing.T) {
	ids := slices.AppendSeq(slices.Clone(makers), maps.Keys(tierShares))
	for _, p := range providerMarks {
		if p.id != "" && p.id != local {
			ids = append(ids, p.id)
		}
	}
	assert.Subset(t, slices.Collect(maps.Keys(builtIn())), ids)
}

func BenchmarkOf(b *testing.B) {
	for _, model := range []string{"gpt-4o", "claude-sonnet-4-5-20250929", "unknown"} {
		b.Run(model, func(b *testing.B) {
			e := &event.Event{Provider: "langchain", Model: model, Time: noon, Usage: event.Usage{Input: 900, Output: 40}}
			for b.Loop() {
				Of(e)
			}
		})
	}
}
