package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Filter selects runs. A run must pass every field that is set. Agent and the period ask
// for one step that fits both, and totals count only the steps that do.
type Filter struct {
	Agent, Status, Tool, Calls             string
	Session, User, Project, Branch, Sender string
	// Text holds words that must each occur somewhere in the run: in its content, its
	// ids, or the name of its agent, a tool or a model. What a comparison quotes of
	// another run does not count.
	Text string
	// Since and Until bound the time of a step: Since ≤ time < Until.
	Since, Until time.Time
	// All takes in the traces that are only an agent's housekeeping.
	All bool
}

// A Field is one thing that a user can ask of a run. The command line, the MCP tools and
// the viewer all offer each of [Fields], and read it with [ParseFilter].
type Field struct {
	// Name is that of the flag. Argument is the name that the MCP tools give it, and
	// Parameter the viewer's; the table leaves those out where they are the same.
	Name, Argument, Parameter string
	// Label names it in a form.
	Label string
	// Help follows the words "only traces", and has the name of its value in backquotes.
	Help string
	// Choices lists the values that it can have, if those are few.
	Choices []string
	// Among names the division whose groups are its values, if there is one.
	Among By
	// OfSteps says that it can also select among the steps of one run.
	OfSteps bool

	// text returns its place in a filter. It is nil for the ends of the period.
	text func(*Filter) *string
	// names returns the values that select a run. It is nil for the words and the period.
	names func(*Summary) []string
	// listed is not zero if the catalog keeps a list of runs for each value. Of the
	// fields that a search has, it walks the list of the one with the highest number.
	listed int
}

// fields is the table of filters. One that is listed changes the catalog's layout.
var fields = []Field{
	{
		Name: "query", Parameter: "q", Label: "Words", OfSteps: true,
		Help: "whose content holds each of these `WORDS`, in any case",
		text: func(f *Filter) *string { return &f.Text },
	},
	{
		Name: "agent", Argument: "agent_id", Label: "Agent", Help: "of the agent with this `ID`",
		Among: ByAgent, OfSteps: true, listed: 4,
		text:  func(f *Filter) *string { return &f.Agent },
		names: (*Summary).agents,
	},
	{
		Name: "status", Label: "Status", Help: "with this `STATUS`", Choices: Statuses(), OfSteps: true, listed: 1,
		text:  func(f *Filter) *string { return &f.Status },
		names: func(s *Summary) []string { return []string{s.Status()} },
	},
	{
		Name: "calls", Label: "With a call", Help: "with a call that ended with this `STATUS`", listed: 2,
		Choices: []string{string(event.Denied), string(event.Error)},
		text:    func(f *Filter) *string { return &f.Calls },
		names:   badEnds,
	},
	{
		Name: "tool", Argument: "tool_name", Label: "Tool", Help: "that call the tool with this `NAME`",
		Among: ByTool, OfSteps: true, listed: 3,
		text:  func(f *Filter) *string { return &f.Tool },
		names: func(s *Summary) []string { return slices.Collect(maps.Keys(s.Tools)) },
	},
	{
		Name: "since", Label: "Since", OfSteps: true,
		Help: "active at this `TIME` or later, such as 2026-09-22 or 2026-09-22T10:00",
	},
	{
		Name: "until", Label: "Until", OfSteps: true,
		Help: "active at this `TIME` or earlier; a date takes in the whole day",
	},
	{
		Name: "session", Argument: "session_id", Label: "Session", Help: "of the session or conversation with this `ID`",
		Among: BySession, listed: 8,
		text:  func(f *Filter) *string { return &f.Session },
		names: func(s *Summary) []string { return s.Sessions },
	},
	{
		Name: "user", Argument: "user_id", Label: "Person", Help: "of the user with this `ID`", Among: ByUser, listed: 7,
		text:  func(f *Filter) *string { return &f.User },
		names: func(s *Summary) []string { return s.Users },
	},
	{
		Name: "project", Label: "Project", Help: "in the project with this `NAME`", Among: ByProject, listed: 6,
		text:  func(f *Filter) *string { return &f.Project },
		names: func(s *Summary) []string { return []string{s.Project} },
	},
	{
		Name: "branch", Label: "Branch", Help: "on the git branch with this `NAME`",
		text:  func(f *Filter) *string { return &f.Branch },
		names: func(s *Summary) []string { return []string{s.Branch} },
	},
	{
		Name: "sender", Label: "Sender", Help: "sent with the token that has this `NAME`", listed: 5,
		text:  func(f *Filter) *string { return &f.Sender },
		names: func(s *Summary) []string { return s.Senders },
	},
}

// Fields returns the table of filters, in the order in which to offer them.
func Fields() []Field {
	all := slices.Clone(fields)
	for i, field := range all {
		all[i].Argument, all[i].Parameter = cmp.Or(field.Argument, field.Name), cmp.Or(field.Parameter, field.Name)
	}
	return all
}

// Statuses returns the statuses that a run can have.
func Statuses() []string {
	return []string{
		Active, string(event.Success), string(event.Failure), string(event.Partial), string(event.Timeout), string(event.Ended),
	}
}

// badEnds returns the bad ends that the run's calls have come to.
func badEnds(s *Summary) (names []string) {
	if s.Errors > 0 {
		names = append(names, string(event.Error))
	}
	if s.Denied > 0 {
		names = append(names, string(event.Denied))
	}
	return names
}

// ParseFilter reads what a user gave for each field, by its Name. A time that names no
// zone of its own is in zone. Whether a value is among its choices is left to [Filter.Check].
func ParseFilter(given func(name string) string, zone *time.Location) (Filter, error) {
	var f Filter
	for _, field := range fields {
		value := strings.TrimSpace(given(field.Name))
		if field.Choices != nil {
			value = strings.ToLower(value)
		}
		if field.text != nil {
			*field.text(&f) = value
		}
	}
	if _, err := words.Parse(f.Text); err != nil {
		return Filter{}, err
	}
	err := f.SetPeriod(given("since"), given("until"), zone)
	return f, err
}

// Check explains why no run can pass f, if that is so.
func (f Filter) Check() error {
	for _, field := range fields {
		if field.Choices == nil {
			continue
		}
		if value := *field.text(&f); value != "" && !slices.Contains(field.Choices, value) {
			return fmt.Errorf("%s must be one of %s, not %.30q", field.Name, strings.Join(field.Choices, ", "), value)
		}
	}
	return nil
}

func (f *Filter) hasPeriod() bool { return !f.Since.IsZero() || !f.Until.IsZero() }

// passes reports whether f selects s, whatever its words.
func (f *Filter) passes(s *Summary) bool {
	for _, field := range fields {
		if field.names == nil {
			continue
		}
		if name := *field.text(f); name != "" && !slices.Contains(field.names(s), name) {
			return false
		}
	}
	return (f.All || !s.Housekeeping) && (!f.hasPeriod() || s.shares(f, s.Subtotals, run.Quarter) != nil)
}
