package price

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// rates are in US dollars for a million tokens, and nil where none is listed.
type rates struct {
	Input          *float64 `json:"input"` // never nil
	Output         *float64 `json:"output"`
	CacheRead      *float64 `json:"cache_read"`
	CacheWrite     *float64 `json:"cache_write"`
	CacheWriteHour *float64 `json:"cache_write_1h"`
	Reasoning      *float64 `json:"reasoning"`
	// Requests is a fee in US dollars for a thousand calls.
	Requests float64 `json:"requests"`
	// WebSearches and FileSearches are fees for a thousand of those.
	WebSearches  *float64 `json:"web_searches"`
	FileSearches *float64 `json:"file_searches"`
}

// cost returns what u costs if its tokens are charged at a share of r, unless r
// does not cover it or no event could hold the sum. A part of the usage that has no
// rate of its own takes that of the whole which it is part of.
func (r rates) cost(u event.Usage, share float64) (cost event.Cost, known bool) {
	output, cacheWrite := max(u.Output, u.Reasoning), max(u.CacheWrite, u.CacheWriteHour)
	if output > 0 && r.Output == nil || u.WebSearches > 0 && r.WebSearches == nil ||
		u.FileSearches > 0 && r.FileSearches == nil {
		return 0, false
	}
	charge := func(tokens int64, rate ...*float64) float64 {
		return float64(max(tokens, 0)) * *cmp.Or(cmp.Or(rate...), r.Input)
	}
	millionths := r.Requests*1e3 +
		charge(u.Input-u.CacheRead-cacheWrite) + charge(u.Unsplit) +
		charge(u.CacheRead, r.CacheRead) +
		charge(cacheWrite-u.CacheWriteHour, r.CacheWrite) +
		charge(u.CacheWriteHour, r.CacheWriteHour, r.CacheWrite) +
		charge(output-u.Reasoning, r.Output) +
		charge(u.Reasoning, r.Reasoning, r.Output)
	thousandths := charge(u.WebSearches, r.WebSearches) + charge(u.FileSearches, r.FileSearches)
	sum := math.Round(millionths*share*1e3 + thousandths*1e6)
	if sum > float64(event.MaxCost) {
		return 0, false
	}
	return event.Cost(sum), true
}

// tariff is a model's rates in one tier, under conditions of which a zero one
// always holds.
type tariff struct {
	Tier    string    `json:"tier"`
	From    time.Time `json:"from"`
	Minutes [2]int    `json:"minutes"` // of the day in UTC: from the first until the second
	Over    int64     `json:"over"`    // input tokens
	rates
}

func (t *tariff) applies(at time.Time, input int64) bool {
	const day = 24 * 60
	start, end := t.Minutes[0], t.Minutes[1]
	minute := at.UTC().Hour()*60 + at.UTC().Minute()
	inHours := start == end || (minute-start+day)%day < (end-start+day)%day
	return inHours && !at.Before(t.From) && (t.Over == 0 || input > t.Over)
}

// tariffs is all that is listed for one model.
type tariffs []tariff

// at returns the rates of the last tariff in the tier that applies to a call.
func (ts tariffs) at(tier string, when time.Time, input int64) (rates, bool) {
	for i := range slices.Backward(ts) {
		if t := &ts[i]; t.Tier == tier && t.applies(when, input) {
			return t.rates, true
		}
	}
	return rates{}, false
}

const (
	// standard is the tier of a call that names none.
	standard = ""
	fast     = "fast"
)

// tierOf returns the table's name for a service tier. Vertex AI says
// ON_DEMAND_FLEX for flex, and Groq on_demand for the standard one.
func tierOf(spelled string) string {
	tier := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(spelled)), "on_demand_")
	if tier == "default" || tier == "standard" || tier == "standard_only" || tier == "auto" || tier == "on_demand" ||
		strings.HasSuffix(tier, "unspecified") {
		return standard
	}
	return tier
}

// FullerTier returns the tier of a call of which two reports differ. One that was
// made early, or by a library, may call any tier the standard one.
func FullerTier(a, b string) string {
	if tierOf(a) == standard && tierOf(b) != standard {
		return b
	}
	return cmp.Or(a, b)
}

// tierShares gives the share of its standard rates that a provider charges, as a
// rule, in a tier for which the table lists no rates.
var tierShares = map[string]map[string]float64{
	"anthropic": {"batch": 0.5},
	"aws":       {"batch": 0.5, "flex": 0.5, "priority": 1.75},
	"azure":     {"batch": 0.5},
	"google":    {"batch": 0.5, "flex": 0.5},
	"groq":      {"batch": 0.5, "flex": 1},
	"mistral":   {"batch": 0.5},
	"openai":    {"batch": 0.5, "flex": 0.5},
}
