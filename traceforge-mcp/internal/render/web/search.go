package web

//revive:disable:unexported-return These methods are exported only so that templates can call them.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
)

// maxChoices is how many names a filter's menu offers.
const maxChoices = 200

// FilterNames returns the parameters that select runs.
func FilterNames() []string {
	names := []string{"everywhere"}
	for _, f := range catalog.Fields() {
		names = append(names, f.Parameter)
	}
	return names
}

// Search is a choice of runs or of calls, and the form that changes it.
type Search struct {
	// Self is the page's address, without its place in a long list.
	Self Address
	// All is the totals of the whole store by agent, tool, model and day.
	All catalog.Stats
	// Problem says why the search could not be made.
	Problem string
}

// field is one of a form's fields. With no Type it is a menu of its Choices, in which
// Unset names the lack of a choice.
type field struct {
	Name, Label, Value, Type, Hint string
	Choices                        []string
	Unset                          string
}

// filterForm has the fields that are always in sight, and the rest.
type filterForm struct {
	Usual, More []field
	// MoreInUse says that one of the rest is set.
	MoreInUse bool
}

func (s *Search) ofCalls() bool { return s.Self.path == "/calls" }

// Form returns a field for each filter but the words.
func (s *Search) Form() filterForm {
	form := filterForm{MoreInUse: s.Self.Get("everywhere") != ""}
	for _, f := range catalog.Fields() {
		shown := s.fieldOf(f)
		switch {
		case f.Parameter == "q":
		case f.OfSteps:
			form.Usual = append(form.Usual, shown)
		default:
			form.More, form.MoreInUse = append(form.More, shown), form.MoreInUse || shown.Value != ""
		}
	}
	switch s.Self.path {
	case "/":
		form.Usual = append(form.Usual, s.menu("sort", "Sort by", catalog.Orders()[1:], string(catalog.Newest)))
	case "/calls":
		form.Usual = append(form.Usual, s.menu("kind", "Kind", query.CallKinds(), "Any"))
	}
	return form
}

func (s *Search) menu(name, label string, choices []string, unset string) field {
	return field{
		Name: name, Label: label, Value: strings.ToLower(strings.TrimSpace(s.Self.Get(name))), Choices: choices, Unset: unset,
	}
}

// fieldOf gives a menu to a filter whose values are few, or are among the page's totals.
func (s *Search) fieldOf(f catalog.Field) field {
	shown := field{Name: f.Parameter, Label: f.Label, Value: s.Self.Get(f.Parameter), Type: "text", Unset: "Any"}
	groups, counted := s.All.Groups[f.Among]
	switch {
	case f.Name == "status" && s.ofCalls():
		return s.menu(f.Parameter, f.Label, query.CallStatuses(), "Any")
	case f.Choices != nil:
		return s.menu(f.Parameter, f.Label, f.Choices, "Any")
	case counted:
		shown.Type, shown.Choices = "", busiest(groups, shown.Value)
	case f.Number:
		shown.Type = "number"
	case f.Name == "since" || f.Name == "until":
		// A field for a date would drop anything else that the address has.
		if _, err := time.Parse(time.DateOnly, shown.Value); err == nil || shown.Value == "" {
			shown.Type = "date"
		}
	default:
		shown.Hint = f.Hint
	}
	return shown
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
	Without            Address
}

// Applied returns the filters that are in force. They come from the address, so
// they are right whatever a browser has put back in the form.
func (s *Search) Applied() (applied []parameter) {
	for _, f := range append(catalog.Fields(), catalog.Field{Parameter: "kind", Label: "Kind"}) {
		if value := s.Self.Get(f.Parameter); value != "" {
			applied = append(applied,
				parameter{Name: f.Parameter, Label: f.Label, Value: value, Without: s.Self.With(f.Parameter, "")})
		}
	}
	return applied
}

// Hidden returns the parameters that the form must carry, and has no field for.
func (s *Search) Hidden() (hidden []parameter) {
	for _, name := range []string{"a", "by"} {
		if value := s.Self.Get(name); value != "" {
			hidden = append(hidden, parameter{Name: name, Value: value})
		}
	}
	return hidden
}

// Unfiltered returns the page's address with no filter.
func (s *Search) Unfiltered() Address { return Link(s.Self.path).Keep(s.Self.query, "a", "by", "sort") }
