package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// Filter selects runs. A run must pass every field that is set. Agent and the period ask
// for one step that fits both, and totals count only the steps that do.
type Filter struct {
	// Each of these names may be [None].
	Agent, Tool, Model                              string
	Session, User, Project, Branch, Release, Sender string

	Status, Calls, Review, Repeats, Score string
	// Text holds words that must each occur in what was said and done in the run, in its
	// ids, or in the name of its agent, a tool or a model. What a comparison quotes of
	// another run does not count.
	Text string
	// Everywhere looks for the words in all that was recorded, such as a model's instructions.
	Everywhere bool
	// Since and Until bound the time of a step: Since ≤ time < Until.
	Since, Until time.Time
	// All takes in the traces that are only an agent's housekeeping.
	All bool
}

// None stands in a filter for a name that was not recorded.
const None = "(none)"

// Unreviewed is the [Filter.Review] of a run with no review.
const Unreviewed = "none"

// Is reports whether a name fits what a filter wants, which may be nothing.
func Is(name, wanted string) bool { return wanted == "" || wanted == cmp.Or(name, None) }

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
	// Hint is what a model must be told beside the argument's name, if anything.
	Hint string
	// Choices lists the values that it can have, if those are few.
	Choices []string
	// Among names the division whose groups are its values, if there is one.
	Among By
	// OfSteps says that it can also select among the steps of one run.
	OfSteps bool
	// Number says that its value is a whole number.
	Number bool

	// text returns its place in a filter. It is nil for the ends of the period.
	text func(*Filter) *string
	// names returns the values that select a run. It is nil for the words and the period.
	names func(*Summary) []string
	// test, for a value that is no name, reads it as a test of a run.
	test func(value string) (func(*Summary) bool, error)
	// listed is not zero if the catalog keeps a list of runs for each value. Of the
	// fields that a search has, it walks the list of the one with the highest number.
	listed int
}

// fields is the table of filters. One that is listed changes the catalog's layout.
var fields = []Field{
	{
		Name: "query", Parameter: "q", Label: "Words", OfSteps: true,
		Help: "in which each of these `WORDS` was said or done, in any case",
		Hint: "Words that must all occur in what was said or done.",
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
		Hint:    "Some call ended so.",
		Choices: []string{string(event.Denied), string(event.Error)},
		text:    func(f *Filter) *string { return &f.Calls },
		names:   badEnds,
	},
	{
		Name: "tool", Argument: "tool_name", Label: "Tool", Help: "that call the tool with this `NAME`",
		Among: ByTool, OfSteps: true, listed: 3,
		text:  func(f *Filter) *string { return &f.Tool },
		names: (*Summary).tools,
	},
	{
		Name: "model", Label: "Model", Help: "that call the model with this `NAME`", Among: ByModel,
		text:  func(f *Filter) *string { return &f.Model },
		names: (*Summary).models,
	},
	{
		Name: "since", Label: "Since", OfSteps: true,
		Help: "active at this `TIME` or later, such as 2026-09-22, 2026-09-22T10:00, today, yesterday, 24h or 7d",
		Hint: "2026-09-22, 2026-09-22T10:00, today, yesterday, 24h or 7d.",
	},
	{
		Name: "until", Label: "Until", OfSteps: true,
		Help: "active at this `TIME` or earlier; a date takes in the whole day",
		Hint: "Inclusive.",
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
		Name: "release", Label: "Release", Help: "of this `VERSION` of the agent (OpenTelemetry's service.version)",
		Among: ByRelease,
		text:  func(f *Filter) *string { return &f.Release },
		names: func(s *Summary) []string { return []string{s.Release} },
	},
	{
		Name: "sender", Label: "Sender", Help: "sent with the token that has this `NAME`", Among: BySender, listed: 5,
		text:  func(f *Filter) *string { return &f.Sender },
		names: func(s *Summary) []string { return s.Senders },
	},
	{
		Name: "review", Label: "Review", Help: "on which this `VERDICT` of a reviewer stands",
		Choices: append(asStrings(run.Verdicts()), Unreviewed),
		text:    func(f *Filter) *string { return &f.Review },
		names:   verdicts,
	},
	{
		Name: "repeats", Label: "Same call, times", Help: "with the same tool call made `N` times or more", Number: true,
		Hint: "The same tool call was made this often: a loop.",
		text: func(f *Filter) *string { return &f.Repeats },
		test: repeatsTest,
	},
	{
		Name: "score", Label: "Score",
		Help: "with this `SCORE`: low, a name or a label, NAME=LABEL, or as in 'helpful<0.5'",
		Hint: "low, a name or label, or as in helpful<0.5.",
		text: func(f *Filter) *string { return &f.Score },
		test: scoreTest,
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
		Active, string(event.Success), string(event.Failure),
		string(event.Partial), string(event.Timeout), string(event.Ended),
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

func verdicts(s *Summary) []string {
	if len(s.Verdicts) == 0 {
		return []string{Unreviewed}
	}
	return asStrings(s.Verdicts)
}

func asStrings[S ~string](values []S) (all []string) {
	for _, value := range values {
		all = append(all, string(value))
	}
	return all
}

func repeatsTest(value string) (func(*Summary) bool, error) {
	times, err := strconv.ParseInt(value, 10, 64)
	if err != nil || times < 2 {
		return nil, fmt.Errorf("repeats must be a whole number from 2, not %.30q", value)
	}
	return func(s *Summary) bool { return s.Repeat.Times >= times }, nil
}

// ParseFilter reads what a user gave for each field, by its Name. A time that names no
// zone of its own is in zone. Whether a value is among its choices is left to [Filter.Check].
func ParseFilter(given func(name string) string, zone *time.Location) (Filter, error) {
	var f Filter
	for _, field := range fields {
		value := strings.TrimSpace(given(field.Name))
		if field.Choices != nil {
			value = strings.ToLower(value)
		} else if field.names != nil && value != "" {
			value = given(field.Name) // a name may have a space at one end
		}
		if field.text != nil {
			*field.text(&f) = value
		}
	}
	if _, err := words.Parse(f.Text); err != nil {
		return Filter{}, err
	}
	if _, err := f.test(); err != nil {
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

// test returns a function that reports whether f selects a run, whatever its words. The
// run's row is enough for it.
func (f *Filter) test() (func(*Summary) bool, error) {
	tests := []func(*Summary) bool{func(s *Summary) bool { return f.All || !s.Housekeeping }}
	for _, field := range f.fields() {
		test, err := field.testOf(*field.text(f))
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	if f.hasPeriod() {
		tests = append(tests, func(s *Summary) bool { return s.shares(f, s.Subtotals, run.Quarter) != nil })
	}
	return func(s *Summary) bool {
		return !slices.ContainsFunc(tests, func(passes func(*Summary) bool) bool { return !passes(s) })
	}, nil
}

// fields returns those that f sets, other than its words and its period.
func (f *Filter) fields() (set []*Field) {
	for i := range fields {
		if field := &fields[i]; (field.names != nil || field.test != nil) && *field.text(f) != "" {
			set = append(set, field)
		}
	}
	return set
}

func (field *Field) testOf(value string) (func(*Summary) bool, error) {
	if field.test != nil {
		return field.test(value)
	}
	return func(s *Summary) bool {
		names := field.names(s)
		return len(names) == 0 && value == None || slices.ContainsFunc(names, func(name string) bool {
			return Is(name, value)
		})
	}, nil
}
