package event

// Usage counts what a call is charged for.
type Usage struct {
	Input          int64 // includes CacheRead and CacheWrite
	Output         int64 // includes reasoning
	CacheRead      int64
	CacheWrite     int64
	CacheWriteHour int64 // the part of CacheWrite that is kept for an hour
	Reasoning      int64 // the part of Output that the model spent on thinking
	Unsplit        int64 // reported as one figure, not as input and output
	// WebSearches and FileSearches count those that the provider ran, for a fee.
	WebSearches, FileSearches int64
}

// usageAttrs names each of [Usage.counts] in a sealed event.
var usageAttrs = [...]string{
	"tokens_in", "tokens_out", "tokens_cache_read", "tokens_cache_write", "tokens_cache_write_1h", "tokens_reasoning",
	"tokens", "web_searches", "file_searches",
}

func (u *Usage) counts() [len(usageAttrs)]*int64 {
	return [...]*int64{
		&u.Input, &u.Output, &u.CacheRead, &u.CacheWrite, &u.CacheWriteHour, &u.Reasoning,
		&u.Unsplit, &u.WebSearches, &u.FileSearches,
	}
}

// Total returns the number of tokens used.
func (u Usage) Total() int64 { return u.Input + u.Output + u.Unsplit }

// Plus returns the sum of u and o.
func (u Usage) Plus(o Usage) Usage { return u.add(+1, o) }

// Minus returns u less o, in which a count may be negative.
func (u Usage) Minus(o Usage) Usage { return u.add(-1, o) }

func (u Usage) add(sign int64, o Usage) Usage {
	others := o.counts()
	for i, count := range u.counts() {
		*count += sign * *others[i]
	}
	return u
}

// Valid reports whether an event can hold u.
func (u Usage) Valid() bool {
	for _, count := range u.counts() {
		if *count < 0 || *count > MaxTokens {
			return false
		}
	}
	return true
}

// Extra is further work that a provider billed with a call, and that the call's
// own usage leaves out: compacting the history, asking an advisor, or an attempt
// by a model that declined.
type Extra struct {
	Model string
	Usage Usage
	// Cost is the part of the event's Cost that is for this work.
	Cost Cost
}

// These are tiers, or parts of one, that no provider names as such.
const (
	// Unbilled is the tier of a call that its provider does not charge for.
	Unbilled = "unbilled"
	// Summed is the tier of usage that is the sum of several calls, each of unknown size.
	Summed = "summed"
	// Fragment is the tier of usage that lacks its input, and so has no price.
	Fragment = "fragment"
	// InUS ends the tier of a call that was kept in the United States, for a surcharge.
	InUS = "+us"
)

// Cost is an amount in billionths of a US dollar, so that sums are exact.
type Cost int64

// USD returns c in dollars, to six decimals.
func (c Cost) USD() float64 { return float64((c+500)/1e3) / 1e6 }
