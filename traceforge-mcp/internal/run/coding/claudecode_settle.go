package coding

import (
	"iter"
	"slices"
	"strconv"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

func settleClaudeCode(all []Report) {
	// Only the replies in a fork's copy are marked. All that is older is a copy too.
	var forked time.Time
	for _, u := range slices.Backward(all) {
		if u.role == claudeCopy {
			forked, u.Keep = u.Time, true
			break
		}
	}
	for i := 0; i < len(all) && !all[i].Time.After(forked); i++ {
		if all[i].Channel == event.Transcript {
			all[i].drop()
		}
	}

	settleClaudeReplies(all)
	opening := slices.IndexFunc(all, func(u Report) bool { return u.opens })
	measured := slices.ContainsFunc(all, func(u Report) bool {
		return u.Kind == event.ModelCall && u.Channel != event.Transcript
	})
	if opening >= 0 && forked.IsZero() && !measured {
		all[opening].Keep = true
		findSideCalls(all)
	}
}

// settleClaudeReplies gives all the lines of a reply the figures of the one with the
// most output. The others were written before the reply was over, perhaps by a model
// that then fell back to another.
func settleClaudeReplies(all []Report) {
	type reply struct {
		id    string
		best  *Report
		turns int
	}
	latest, replies, turns := map[string]*reply{}, map[*Report]*reply{}, 0
	for i := range all {
		u := &all[i]
		if u.Kind == event.Prompt && u.Channel == event.Transcript {
			turns++
		}
		if u.Kind != event.ModelCall || u.agent == nil || u.call == "" {
			continue
		}
		r := latest[u.call]
		switch {
		case r == nil:
			r = &reply{u.call, u, turns}
		case u.CallID == "" && isAnotherReply(r.best, u, turns != r.turns):
			r = &reply{u.call + "@" + strconv.FormatInt(u.Time.UnixMilli(), 10), u, turns}
		case u.Usage.Output >= r.best.Usage.Output:
			r.best = u
		}
		latest[u.call], replies[u] = r, r
	}
	for u, r := range replies {
		if u.ModelName != r.best.ModelName {
			u.ModelName, u.Tier, u.Usage, u.Extras = r.best.ModelName, r.best.Tier, r.best.Usage, r.best.Extras
		}
		u.ResponseID = r.id
	}
}

// isAnotherReply tells apart two lines that a gateway has given one message id.
func isAnotherReply(a, b *Report, prompted bool) bool {
	if a.Usage == b.Usage && a.Time.Equal(b.Time) {
		return false
	}
	return prompted || a.ParentID != b.ParentID ||
		a.ModelName == b.ModelName && a.Usage.Input > 0 && b.Usage.Input > 0 &&
			a.Usage.Input != b.Usage.Input && a.Usage.Output > 1
}

// findSideCalls counts the calls that have no line, such as the one that compacts
// the conversation. They are what Claude Code's own totals have beyond the lines.
// A fork's totals include those of its origin, and telemetry has these calls itself.
func findSideCalls(all []Report) {
	type process struct{ start, model string }
	unseen, totals, calls := map[string]event.Usage{}, map[process]event.Usage{}, map[string]*Report{}
	var latest []*Report
	last := map[process]*Report{}
	// A sub-agent's line may be later than the totals that count it, so they wait
	// for the next prompt.
	account := func() {
		for _, usage := range unseen {
			if min(usage.Input, usage.Output, usage.CacheRead, usage.CacheWrite, usage.CacheWriteHour) < 0 {
				return // the totals do not cover the lines, or name the models otherwise
			}
		}
		for _, u := range slices.Backward(latest) {
			if usage := unseen[u.model]; usage.Total() > 0 {
				usage.Reasoning, usage.WebSearches = max(usage.Reasoning, 0), max(usage.WebSearches, 0)
				u.Kind, u.ModelName, u.Status, u.Usage, u.Plumbing = event.ModelCall, u.model, event.OK, usage, false
				delete(unseen, u.model)
			}
		}
		latest = nil
	}
	for i := range all {
		switch u := &all[i]; {
		case u.role == claudeTotal:
			p := process{u.turn, u.model}
			unseen[u.model], totals[p], latest = unseen[u.model].Plus(u.total).Minus(totals[p]), u.total, append(latest, u)
			if earlier := last[p]; earlier != nil {
				earlier.Keep = false
			}
			last[p], u.Keep = u, true
		case u.Kind == event.Prompt && u.Channel == event.Transcript:
			u.Keep = u.Keep || slices.ContainsFunc(latest, func(total *Report) bool { return total.Keep })
			account()
		case u.Kind == event.ModelCall && u.Usage.Total() > 0:
			if earlier := calls[u.ResponseID]; earlier != nil {
				for model, usage := range usageByModel(earlier) {
					unseen[model] = unseen[model].Plus(usage)
				}
			}
			for model, usage := range usageByModel(u) {
				unseen[model] = unseen[model].Minus(usage)
			}
			calls[u.ResponseID] = u
		}
	}
	account()
}

// usageByModel yields a call's own usage, and that of its extras.
func usageByModel(u *Report) iter.Seq2[string, event.Usage] {
	return func(yield func(string, event.Usage) bool) {
		more := yield(u.ModelName, u.Usage)
		for i := 0; more && i < len(u.Extras); i++ {
			more = yield(u.Extras[i].Model, u.Extras[i].Usage)
		}
	}
}
