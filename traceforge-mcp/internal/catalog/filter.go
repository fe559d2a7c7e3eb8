package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/index"
)

// Active is the status of a run that has not ended.
const Active = "active"

// Filter selects runs. A run must pass every field that is set.
type Filter struct {
	Agent, Status, Tool            string
	Session, User, Project, Branch string
	// Calls selects the runs in which some call ended so: one of [CallEnds].
	Calls string
	// Text holds words that must each occur somewhere in the run.
	Text string
	// Since and Until bound the start: Since ≤ start < Until.
	Since, Until time.Time
	// All takes in the traces that are only an agent's housekeeping.
	All bool
}

// Statuses returns the statuses that a run can have.
func Statuses() []string {
	return []string{Active, string(event.Success), string(event.Failure), string(event.Partial), string(event.Timeout), string(event.Ended)}
}

// CallEnds returns the values that [Filter.Calls] can have.
func CallEnds() []string { return []string{string(event.Denied), string(event.Error)} }

// Check explains why no run can pass f, if that is so.
func (f Filter) Check() error {
	if f.Status != "" && !slices.Contains(Statuses(), f.Status) {
		return fmt.Errorf("no trace can have the status %.30q: the statuses are %s", f.Status, strings.Join(Statuses(), ", "))
	}
	if f.Calls != "" && !slices.Contains(CallEnds(), f.Calls) {
		return fmt.Errorf("calls can be %s, not %.30q", strings.Join(CallEnds(), " or "), f.Calls)
	}
	return nil
}

// Tidy returns f without white space round its names, and with its statuses in
// lower case.
func (f Filter) Tidy() Filter {
	for _, field := range []*string{&f.Agent, &f.Status, &f.Tool, &f.Session, &f.User, &f.Project, &f.Branch, &f.Calls} {
		*field = strings.TrimSpace(*field)
	}
	f.Status, f.Calls = strings.ToLower(f.Status), strings.ToLower(f.Calls)
	return f
}

// query returns the search for the runs that pass f, among those that the caller
// has added to if they may not read every run.
func (f Filter) query(ctx context.Context) ledger.Query {
	q := ledger.Query{Text: f.Text, Filter: index.Filter{
		Agent: f.Agent, Status: f.Status, Tool: f.Tool, Session: f.Session, User: f.User, Project: f.Project, Branch: f.Branch,
		Calls: f.Calls, Since: f.Since, Until: f.Until, All: f.All,
	}}
	if who := caller.Of(ctx); !who.May(caller.ReadAll) {
		q.Sender = who.Name
	}
	return q
}
