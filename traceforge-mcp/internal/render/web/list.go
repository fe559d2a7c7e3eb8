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

// FilterNames returns the parameters that select runs.
func FilterNames() (names []string) {
	for _, f := range catalog.Fields() {
		names = append(names, f.Parameter)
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

// Menus returns the filters that have a menu: those whose values are few, or are
// among the page's totals.
func (s *Search) Menus() (menus []menu) {
	for _, f := range catalog.Fields() {
		selected := s.Self.Get(f.Parameter)
		if groups, known := s.All.Groups[f.Among]; known {
			menus = append(menus, menu{f.Parameter, f.Label, selected, busiest(groups, selected)})
		} else if f.Choices != nil {
			menus = append(menus, menu{f.Parameter, f.Label, strings.ToLower(strings.TrimSpace(selected)), f.Choices})
		}
	}
	return menus
}

// busiest returns, sorted, the names of the groups that a menu has room for, and one more.
func busiest(groups []catalog.Group, selected string) []string {
	groups = slices.Clone(groups)
	slices.SortStableFunc(groups, func(a, b catalog.Group) int { return cmp.Compare(b.Events(), a.Events()) })
	choices := []string{selected}
	for _, g := range groups[:min(len(groups), maxChoices)] {
		choices = append(choices, g.Name)
	}
	slices.Sort(choices)
	return slices.DeleteFunc(slices.Compact(choices), func(name string) bool { return name == "" })
}

type parameter struct {
	Name, Label, Value string
	Type               string // of the form's field
	Without            Address
}

// Applied returns the filters that are in force. They come from the address, so
// they are right whatever a browser has put back in the form.
func (s *Search) Applied() (applied []parameter) {
	for _, f := range catalog.Fields() {
		if value := s.Self.Get(f.Parameter); value != "" {
			applied = append(applied, parameter{Name: f.Parameter, Label: f.Label, Value: value, Without: s.Self.With(f.Parameter, "")})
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
	shown := []string{"q", "since", "until"}
	for _, m := range s.Menus() {
		shown = append(shown, m.Name)
	}
	for _, name := range append([]string{"a", "by"}, FilterNames()...) {
		if value := s.Self.Get(name); value != "" && !slices.Contains(shown, name) {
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
	// Unread, if set, says that the list may lack a run that is still being read.
	Unread string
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

// Said returns a run's answer, or nil if it has none.
func (*Session) Said(s catalog.Summary) *value {
	if strings.TrimSpace(s.Answer) == "" {
		return nil
	}
	v := answer("", s.Answer, pageRooms.prose)
	if clipped(s.Answer) {
		v.Cut, v.More = true, runLink(s.ID).String()
	}
	return v
}

func (*Session) template() string { return "session.html" }
