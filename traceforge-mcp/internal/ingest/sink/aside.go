package sink

import (
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
)

// Aside is the sink for hook events while the store is being upgraded. They wait on
// disk, and the upgrade stores them.
type Aside struct{ Store }

// Put implements [Sink].
func (a Aside) Put(drafts []event.Draft) func() (DraftCounts, error) {
	for i := range drafts {
		coding.LabelHook(&drafts[i])
	}
	err := a.SetAside(drafts)
	return func() (DraftCounts, error) { return DraftCounts{Added: len(drafts)}, err }
}
