package run

import (
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// These match calls that have no id in common, by when and where they ran.

// maxParallel is how many calls at once are searched for a second report of one.
const maxParallel = 256

// matchSideBySide joins the calls that two reporters timed at the same moment.
func matchSideBySide(calls []*report) {
	var running []*report
	for _, p := range calls {
		if !p.Timed && !p.Piece {
			continue
		}
		running = slices.DeleteFunc(running, func(q *report) bool { return !overlap(q, p) })
		var best *report
		for _, q := range running {
			if strangers(p, q) && p.call != q && agree(q, p) && (best == nil || distance(p, q) < distance(p, best)) {
				best = q
			}
		}
		if best != nil {
			join(p, best)
		}
		running = append(running, p)
		if len(running) > maxParallel {
			running = running[1:]
		}
	}
}

func distance(a, b *report) time.Duration {
	return a.Time.Sub(b.Time).Abs() + a.end().Sub(b.end()).Abs()
}

// agree reports whether two calls that overlap, of which a began first, say the same.
func agree(a, b *report) bool {
	switch {
	case a.Kind != b.Kind:
		return false
	case a.Kind == event.ToolCall:
		incomparable := !differ(a.CallID, b.CallID) && (!a.structured || !b.structured)
		return a.Name != "" && sameTool(a.Name, b.Name) && (a.likeness == b.likeness || incomparable)
	case !sameModel(a.Name, b.Name):
		return false
	case a.Usage.Total() > 0 && b.Usage.Total() > 0:
		return sameUsage(a.Usage, b.Usage)
	case a.turn != nil && b.turn != nil && a.turn.replied && b.turn.replied:
		return a.turn.reply == b.turn.reply
	}
	// Little is known of one of them, so only a wrapper's timing will do.
	return !b.end().After(a.end()) && (b.Piece || b.Duration >= a.Duration/2) && a.Status.Failed() == b.Status.Failed()
}

// modelAffix matches what providers and gateways put around a model's name: a route
// or a region before it, and after it a date, a version or "latest".
var modelAffix = lazy.Regexp(`^(.*/)?([a-z]+\.)*|([-@](\d{4}-\d\d-\d\d|\d{8}|\d{3,4}|latest|preview))*(-v\d+)?(:\w+)?$`)

// sameModel reports whether two names may be of one model. Either may be unknown.
func sameModel(a, b string) bool {
	bare := func(name string) string { return modelAffix().ReplaceAllString(strings.ToLower(name), "") }
	return !differ(a, b) || bare(a) == bare(b)
}

// sameTool reports whether two names may be of one tool. Either may be unknown, and
// an MCP client may put its server's name first, as in "files__read" or "files.read".
func sameTool(a, b string) bool {
	if len(a) < len(b) {
		a, b = b, a
	}
	server, found := strings.CutSuffix(a, b)
	return !differ(a, b) || found && strings.TrimRight(server, "_-./:") != server
}

// sameUsage allows for a reporter that leaves out the cache or the reasoning.
func sameUsage(a, b event.Usage) bool {
	cached, thought := max(a.CacheRead+a.CacheWrite, b.CacheRead+b.CacheWrite), max(a.Reasoning, b.Reasoning)
	near := func(x, y, part int64) bool { return x == y || max(x-y, y-x) == part }
	return near(a.Input, b.Input, cached) && near(a.Output, b.Output, thought) && a.Unsplit == b.Unsplit ||
		a.Total() == b.Total() && a.Unsplit != b.Unsplit
}

// matchNested joins a call to the one that it only wraps. What wraps several
// model calls is the last of them, if that was a retry, and otherwise none.
func matchNested(t *tree, calls []*report) {
	type inside struct {
		last    *report
		several bool
		later   bool // all are from later senders, which take no call away
	}
	within := map[*report]inside{}
	for _, p := range calls {
		outer := p.call
		if outer == nil || !p.Timed || p.Adds || !outer.isCall() {
			continue
		}
		in, seen := within[outer]
		in.later = (in.later || !seen) && p.standing > outer.standing
		if wraps(outer, p) {
			in.several, in.last = in.several || in.last != nil && in.last.lead() != p.lead(), p
		}
		within[outer] = in
	}
	for _, outer := range t.downward {
		switch in, has := within[outer]; {
		case !has:
		case in.last == nil:
			if outer.Kind == event.ModelCall && outer.silent() && !in.later {
				outer.demote()
			}
		case !in.several || outer.Kind == event.ToolCall || outer.lead() == in.last.lead(),
			outer.Usage.Total() > 0 && sameUsage(outer.Usage, in.last.Usage):
			join(outer, in.last)
		case !in.later:
			outer.demote()
		}
	}
}

// wraps reports whether outer may be another report of the call inside it.
func wraps(outer, inner *report) bool {
	switch {
	case outer.Kind != inner.Kind:
		return false
	case outer.Kind == event.ToolCall:
		another := outer.Reporter == inner.Reporter && // which has one name for a tool
			(differ(outer.Name, inner.Name) || differ(outer.CallID, inner.CallID) ||
				differ(outer.arguments, inner.arguments) && outer.structured == inner.structured)
		return outer.lead() == inner.lead() || sameTool(outer.Name, inner.Name) && !another
	}
	// A model's name may be a deployment's or a gateway's, so the usage decides.
	return sameModel(outer.Name, inner.Name) || outer.Usage.Total() == 0 || inner.Usage.Total() == 0 ||
		sameUsage(outer.Usage, inner.Usage) || inner.Usage.Output > 0 && outer.Usage.Output >= inner.Usage.Output
}

// silent reports whether nothing shows that a model answered p, or failed to.
func (p *report) silent() bool {
	saysNothing := p.Usage.Total() == 0 && p.turn == nil && p.ResponseID == "" && p.Status == event.OK
	return saysNothing && p.lead().reporters == p.reporters
}
