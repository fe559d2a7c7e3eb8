package timeline

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/api"
)

func TestOrder(t *testing.T) {
	// Each event is "previous>this", and they are given in the order of the clock.
	for given, want := range map[string]struct {
		order string
		whole bool
	}{
		">a a>b b>c":     {">a a>b b>c", true},
		"b>c >a a>b":     {">a a>b b>c", true},
		"b>c a>b":        {"a>b b>c", false},
		">a y>z x>y a>b": {">a a>b x>y y>z", false},
		">a a>b a>c b>d": {">a a>b b>d a>c", false},
		"a>b b>a >c":     {">c a>b b>a", false},
		"> > >":          {"> > >", false},
		">a a>b a>b b>c": {">a a>b b>c a>b", false},
	} {
		var events []api.Record[api.Event]
		for i, link := range strings.Fields(given) {
			previous, this, _ := strings.Cut(link, ">")
			event := api.Event{EventID: link, PrevHash: previous, ThisHash: this, WallNanos: api.Int(i)}
			events = append([]api.Record[api.Event]{{Fields: event}}, events...)
		}
		ordered, whole := Order(events)
		var links []string
		for _, event := range ordered {
			links = append(links, event.Fields.EventID)
		}
		assert.Equal(t, want.order, strings.Join(links, " "), given)
		assert.Equal(t, want.whole, whole, given)
	}
}

func TestARunSummaryIsAGapOnlyIfItCountsCalls(t *testing.T) {
	event := func(kind, reason string, undeclared api.Int) api.Record[api.Event] {
		e := api.Event{Kind: kind}
		e.Attrs.Reason, e.Attrs.UndeclaredGaps = reason, undeclared
		return api.Record[api.Event]{Fields: e}
	}
	events := []api.Record[api.Event]{
		event("TOOL_EXEC", "", 0),
		event("CAPTURE_GAP", "unsupported_call", 0),
		event("CAPTURE_GAP", "run_summary", 0),
		event("CAPTURE_GAP", "run_summary", 3),
	}
	assert.Equal(t, []Gap{{events[1].Fields, 1}, {events[3].Fields, 3}}, Gaps(events))
}
