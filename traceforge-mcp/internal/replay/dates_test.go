package replay

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

func TestOnlyTodaysDateInAPromptMayChange(t *testing.T) {
	recorded, now := time.Date(2026, 3, 2, 11, 0, 0, 0, time.UTC), time.Date(2026, 4, 9, 11, 0, 0, 0, time.UTC)
	const (
		system    = `{"messages":[{"role":"system","content":%q}]}`
		user      = `{"messages":[{"role":"user","content":[{"type":"text","text":%q}]}]}`
		result    = `{"messages":[{"role":"tool","content":%q}]}`
		arguments = `{"messages":[{"role":"assistant","tool_calls":[{"function":{"name":"book","arguments":%q}}]}]}`
	)
	for _, c := range []struct {
		request, was, is string
		same             bool
	}{
		{system, "Help. (2026-03-02)", "Help. (2026-04-09)", true},
		{system, "It is Monday, March 2, 2026 at 11:00 AM.", "It is Thursday, April 9, 2026 at 1:05 PM.", true},
		{system, "Stand: 02.03.2026\n", "Stand: 09.04.2026\n", true},
		{system, "At 2026-03-02T11:00:03.12+00:00", "At 2026-04-09T11:00:09.7+00:00", true},
		{user, "[2nd of March 2026 (Monday)] Hi", "[9th of April 2026 (Thursday)] Hi", true},
		{system, "Recorded anew on 2026-03-20", "Recorded anew on 2026-04-09", true},
		{system, "Today is 2024-05-15.", "Today is 2031-01-01.", true},
		{system, "Today's date: 2026-03-02. Sale ends 2026-04-09.", "Today's date: 2026-04-09. Sale ends 2026-04-09.", true},

		{system, "Today is 2026-03-02. Sale ends 2026-05-01.", "Today is 2026-04-09. Sale ends 2026-06-01.", false},
		{system, "Today is 2026-03-02. Be brief.", "Today is 2026-04-09. Be kind.", false},
		{system, "Refund orders since 2025-01-01", "Refund orders since 2026-04-09", false},
		{system, "Expiry date: 2025-01-01", "Expiry date: 2025-02-01", false},
		{user, "Book 2026-03-02", "Book 2026-03-20", false},
		{result, "Today is 2026-03-02", "Today is 2026-04-09", false},
		{arguments, `{"day":"2026-03-02"}`, `{"day":"2026-04-09"}`, false},
	} {
		was, is := fmt.Sprintf(c.request, c.was), fmt.Sprintf(c.request, c.is)
		call := NewCall(provider.Exchange{Call: provider.Call{API: provider.Chat, Request: was}})
		d := newDatedPrompts(&Recording{Started: recorded, Calls: []*Call{call}}, now)
		assert.Equal(t, c.same, d.asRecorded(was) == d.asRecorded(is), c.was)
	}
}
