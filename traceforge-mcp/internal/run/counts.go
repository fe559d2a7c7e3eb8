package run

import "agent-evidence.example/mcp.git/traceforge-mcp/internal/event"

// Counts says how much a run, or a group of runs, holds.
type Counts struct {
	Spans      int64 `json:"spans,omitzero"`
	ToolCalls  int64 `json:"tool_calls,omitzero"`
	ModelCalls int64 `json:"model_calls,omitzero"`
	Prompts    int64 `json:"prompts,omitzero"`
	Decisions  int64 `json:"decisions,omitzero"`
	Reviews    int64 `json:"reviews,omitzero"`
	Notes      int64 `json:"notes,omitzero"`
	// Errors counts the tool and model calls that failed, and Denied those that
	// were refused.
	Errors int64 `json:"errors,omitzero"`
	Denied int64 `json:"denied,omitzero"`
	Spend
}

// Spend is usage and its cost, with whatever was reported twice counted once.
type Spend struct {
	Tokens           int64 `json:"tokens,omitzero"`
	InputTokens      int64 `json:"in,omitzero"` // includes the cached ones
	OutputTokens     int64 `json:"out,omitzero"`
	CacheReadTokens  int64 `json:"cache_read,omitzero"`
	CacheWriteTokens int64 `json:"cache_write,omitzero"`
	// Cost stops at [MaxTotalCost]. Excess keeps the rest, so that taking a run out
	// of such a total leaves the right one.
	Cost   event.Cost `json:"cost,omitzero"`
	Excess Excess     `json:"excess,omitzero"`
	// Unpriced counts the calls whose cost is not known, and so is not in Cost.
	// A model call that reports no usage is one of them.
	Unpriced int64 `json:"unpriced,omitzero"`
	// Guessed counts the calls whose cost is in Cost, but is only a guess from one
	// figure for all their tokens.
	Guessed int64 `json:"guessed,omitzero"`
}

// billion is a billion US dollars.
const billion = event.Cost(1e18)

// MaxTotalCost is the largest Cost of a total.
const MaxTotalCost = 9 * billion

// Excess is a cost that may be too large for an [event.Cost].
type Excess struct {
	Billions int64      `json:"billions"`
	Rest     event.Cost `json:"rest"`
}

// USD returns the whole cost in dollars, with any excess.
func (s Spend) USD() float64 {
	return s.Cost.USD() + float64(s.Excess.Billions)*billion.USD() + s.Excess.Rest.USD()
}

// Events returns the number of steps that are not spans, starts, ends or erasures.
func (c Counts) Events() int64 {
	return c.ToolCalls + c.ModelCalls + c.Prompts + c.Decisions + c.Reviews + c.Notes
}

// worked reports whether the counts show an agent at work.
func (c Counts) worked() bool { return c.ToolCalls+c.ModelCalls+c.Prompts+c.Decisions+c.Tokens > 0 }

// Add adds o to c if sign is +1, and takes it away if sign is -1.
func (c *Counts) Add(sign int64, o Counts) {
	c.Spans += sign * o.Spans
	c.ToolCalls += sign * o.ToolCalls
	c.ModelCalls += sign * o.ModelCalls
	c.Prompts += sign * o.Prompts
	c.Decisions += sign * o.Decisions
	c.Reviews += sign * o.Reviews
	c.Notes += sign * o.Notes
	c.Errors += sign * o.Errors
	c.Denied += sign * o.Denied
	c.Tokens += sign * o.Tokens
	c.InputTokens += sign * o.InputTokens
	c.OutputTokens += sign * o.OutputTokens
	c.CacheReadTokens += sign * o.CacheReadTokens
	c.CacheWriteTokens += sign * o.CacheWriteTokens
	c.Unpriced += sign * o.Unpriced
	c.Guessed += sign * o.Guessed
	c.addCost(sign, o.Spend)
}

func (s *Spend) addCost(sign int64, o Spend) {
	billions := int64(s.Cost/billion) + s.Excess.Billions + sign*(int64(o.Cost/billion)+o.Excess.Billions)
	rest := s.Cost%billion + s.Excess.Rest + event.Cost(sign)*(o.Cost%billion+o.Excess.Rest)
	billions, rest = billions+int64(rest/billion), rest%billion
	if rest < 0 {
		billions, rest = billions-1, rest+billion
	}
	if over := billions - int64(MaxTotalCost/billion); over >= 0 {
		s.Cost, s.Excess = MaxTotalCost, Excess{over, rest}
		return
	}
	s.Cost, s.Excess = event.Cost(billions)*billion+rest, Excess{}
}
