package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/answer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/recorder"
)

// filterFlags are the catalog's filters, as flags.
type filterFlags struct {
	given           map[string]*string // by the name of the field
	tz              string
	all, everywhere bool
}

// addFilterFlags gives cmd the flags that select runs, but for those whose names it uses otherwise.
func (a *app) addFilterFlags(cmd *cobra.Command, taken ...string) *filterFlags {
	fields := slices.DeleteFunc(catalog.Fields(), func(field catalog.Field) bool { return slices.Contains(taken, field.Name) })
	return addScopeFlags(cmd, a.addFieldFlags(cmd, "traces", fields))
}

// addScopeFlags gives cmd the flags that widen a search.
func addScopeFlags(cmd *cobra.Command, f *filterFlags) *filterFlags {
	cmd.Flags().BoolVar(&f.everywhere, "everywhere", false, "look for the words in instructions and tool definitions too")
	cmd.Flags().BoolVar(&f.all, "all", false, "take in the traces that are only an agent's own housekeeping")
	return f
}

// withCallStatuses returns fields for calls or steps, which have statuses of their own.
func withCallStatuses(fields []catalog.Field) []catalog.Field {
	for i := range fields {
		if fields[i].Name == "status" {
			fields[i].Choices = query.CallStatuses()
		}
	}
	return fields
}

func (a *app) addFieldFlags(cmd *cobra.Command, things string, fields []catalog.Field) *filterFlags {
	f := &filterFlags{given: map[string]*string{}}
	for _, field := range fields {
		usage, complete := "only "+things+" "+field.Help, cobra.NoFileCompletions
		if field.Choices != nil {
			usage, complete = usage+": "+strings.Join(field.Choices, ", "), completeWords(field.Choices)
		} else if field.Among != "" {
			complete = a.completeGroups(field.Among)
		}
		f.given[field.Name] = new(string)
		addFlag(cmd, f.given[field.Name], field.Name, usage, complete)
	}
	addFlag(cmd, &f.tz, "tz",
		"read and show days and times in this `ZONE`, such as America/Denver, local or +09:00 (default UTC)",
		cobra.NoFileCompletions)
	return f
}

func (f *filterFlags) asGiven() answer.Filters {
	given := map[string]string{}
	for name, value := range f.given {
		if *value != "" {
			given[name] = *value
		}
	}
	return answer.Filters{Given: given, Zone: f.tz, All: f.all, Everywhere: f.everywhere}
}

// filter returns what the flags ask of a run.
func (f *filterFlags) filter() (catalog.Filter, error) {
	q, _, err := f.asGiven().Parse()
	return q, cmp.Or(err, q.Check())
}

// addFlag gives cmd a flag that takes a string, with the shell's completion of it.
func addFlag(cmd *cobra.Command, to *string, name, usage string, complete cobra.CompletionFunc) {
	cmd.Flags().StringVar(to, name, "", usage)
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // fails only for a flag that is not there
}

func completeWords(words []string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

// completeGroups offers the names by which the store's totals are divided.
func (a *app) completeGroups(by catalog.By) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var offers []cobra.Completion
		if st, err := recorder.Open(a.home); err == nil {
			stats, _ := st.Stats(cmd.Context(), catalog.Filter{}, time.UTC, by) // a shell has nowhere to show an error
			for _, group := range stats.Groups[by] {
				if group.Name != "" && strings.HasPrefix(group.Name, prefix) && text.Line(group.Name) == group.Name {
					offers = append(offers, group.Name)
				}
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}
