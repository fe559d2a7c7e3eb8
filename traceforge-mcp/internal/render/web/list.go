package web

//revive:disable:unexported-return These methods are exported only so that templates can call them.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

// maxChoices is how many agents or tools a filter's menu offers.
const maxChoices = 200

// filters holds the parameters that select runs, with what a reader calls them.
var filters = [][2]string{
	{"q", "Words"}, {"agent", "Agent"}, {"status", "Status"}, {"calls", "With a call"}, {"tool", "Tool"}, {"session", "Session"},
	{"user", "Person"}, {"project", "Project"}, {"branch", "Branch"}, {"since", "Since"}, {"until", "Until"},
}

// FilterNames returns the parameters that select runs.
func FilterNames() (names []string) {
	for _, f := range filters {
		names = append(names, f[0])
	}
	return names
}

// Search is a choice of runs, and the form that changes it.
type Search struct {
	// Self is the page's address, without its place in a long list.
	Self Address
	// All is the totals of the whole store by agent, tool and day.
	All catalog.Stats
	// Problem says why the search could not be made.
	Problem string
}

type menu struct {
	Name, Label, Selected string
	Choices               []string
}

// Menus returns the filters that have a menu.
func (s *Search) Menus() []menu {
	names := func(by catalog.By) []string {
		groups := slices.Clone(s.All.Groups[by])
		slices.SortStableFunc(groups, func(a, b catalog.Group) int { return cmp.Compare(b.Events(), a.Events()) })
		choices := []string{s.Self.Get(string(by))}
		for _, g := range groups[:min(len(groups), maxChoices)] {
			choices = append(choices, g.Name)
		}
		slices.Sort(choices)
		return slices.DeleteFunc(slices.Compact(choices), func(name string) bool { return name == "" })
	}
	word := func(name string) string { return strings.ToLower(strings.TrimSpace(s.Self.Get(name))) }
	return []menu{
		{"agent", "Agent", s.Self.Get("agent"), names(catalog.ByAgent)},
		{"status", "Status", word("status"), catalog.Statuses()},
		{"calls", "With a call", word("calls"), catalog.CallEnds()},
		{"tool", "Tool", s.Self.Get("tool"), names(catalog.ByTool)},
	}
}

type parameter struct {
	Name, Label, Value string
	Type               string // of the form's field
	Without            Address
}

// Applied returns the filters that are in force. They come from the address, so
// they are right whatever a browser has put back in the form.
func (s *Search) Applied() (applied []parameter) {
	for _, f := range filters {
		if value := s.Self.Get(f[0]); value != "" {
			applied = append(applied, parameter{Name: f[0], Label: f[1], Value: value, Without: s.Self.With(f[0], "")})
		}
	}
	return applied
}

// Period returns the fields for since and until. A field for a date would drop a
// time of day that the address has.
func (s *Search) Period() []parameter {
	fields := []parameter{{Name: "since", Label: "Since", Type: "date"}, {Name: "until", Label: "Until", Type: "date"}}
	for i, f := range fields {
		fields[i].Value = s.Self.Get(f.Name)
		if _, err := time.Parse(time.DateOnly, fields[i].Value); err != nil && fields[i].Value != "" {
			fields[i].Type = "text"
		}
	}
	return fields
}

// Hidden returns the parameters that the form must carry, and has no field for.
func (s *Search) Hidden() (hidden []parameter) {
	for _, name := range []string{"a", "by", "session", "user", "project", "branch"} {
		if value := s.Self.Get(name); value != "" {
			hidden = append(hidden, parameter{Name: name, Value: value})
		}
	}
	return hidden
}

// Unfiltered returns the page's address with no filter.
func (s *Search) Unfiltered() Address { return Link(s.Self.path).Keep(s.Self.query, "a", "by") }

// List is the page that lists runs.
type List struct {
	Frame
	Search
	Charts *Charts
	Runs   []catalog.Summary
	// Chosen is the first run of a comparison whose second is being picked.
	Chosen *catalog.Summary
	// Older is where the list goes on, if it does. Stopped says that this is because
	// time ran out, and Later that this page is not the first.
	Older          *Address
	Stopped, Later bool
}

func (*List) template() string { return "list.html" }

// Session is the page of the runs that share a session.
type Session struct {
	Frame
	ID     string
	Totals catalog.Totals
	// Runs holds the latest runs, oldest first.
	Runs []catalog.Summary
}

func (*Session) template() string { return "session.html" }
