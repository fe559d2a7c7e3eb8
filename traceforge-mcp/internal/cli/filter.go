package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/recorder"
)

// filterFlags are the filters of search_traces, as flags.
type filterFlags struct {
	catalog.Filter
	since, until, tz string
	// zone is the time zone of --tz, once filter has been called.
	zone *time.Location
}

// addFilterFlags gives cmd the flags that select runs.
func (a *app) addFilterFlags(cmd *cobra.Command) *filterFlags {
	f := a.addCommonFilterFlags(cmd, "traces", catalog.Statuses()...)
	addFlag(cmd, &f.Session, "session", "only traces of the session with this `ID`", a.completeGroups(catalog.BySession))
	addFlag(cmd, &f.User, "user", "only traces of the user with this `ID`", a.completeGroups(catalog.ByUser))
	addFlag(cmd, &f.Project, "project", "only traces in the project with this `NAME`", a.completeGroups(catalog.ByProject))
	addFlag(cmd, &f.Branch, "branch", "only traces on the git branch with this `NAME`", cobra.NoFileCompletions)
	addFlag(cmd, &f.Calls, "calls", "only traces with a call that ended with this `STATUS`: "+strings.Join(catalog.CallEnds(), " or "),
		completeWords(catalog.CallEnds()))
	cmd.Flags().BoolVar(&f.All, "all", false, "take in the traces that are only an agent's own housekeeping")
	return f
}

// addCommonFilterFlags gives cmd the flags that can select things of either
// kind: traces or steps.
func (a *app) addCommonFilterFlags(cmd *cobra.Command, things string, statuses ...string) *filterFlags {
	f, only := new(filterFlags), "only "+things+" "
	addFlag(cmd, &f.Agent, "agent", only+"of the agent with this `ID`", a.completeGroups(catalog.ByAgent))
	addFlag(cmd, &f.Status, "status", only+"with this `STATUS`: "+strings.Join(statuses, ", "), completeWords(statuses))
	addFlag(cmd, &f.Tool, "tool", only+"that call the tool with this `NAME`", a.completeGroups(catalog.ByTool))
	addFlag(cmd, &f.Text, "query", only+"whose content holds each of these `WORDS`", cobra.NoFileCompletions)
	addFlag(cmd, &f.since, "since", only+"started at this `TIME` or later, such as 2026-09-22 or '2026-09-22 10:00'", cobra.NoFileCompletions)
	addFlag(cmd, &f.until, "until", only+"started at this `TIME` or earlier; a date takes in the whole day", cobra.NoFileCompletions)
	addFlag(cmd, &f.tz, "tz", "read and show days and times in this `ZONE`, such as America/Denver, local or +09:00 (default UTC)", cobra.NoFileCompletions)
	return f
}

// stepFilter returns what the flags ask of a step.
func (f *filterFlags) stepFilter() (q catalog.Filter, err error) {
	q = f.Tidy()
	if f.zone, err = catalog.ParseZone(f.tz); err != nil {
		return q, err
	}
	err = q.SetPeriod(f.since, f.until, f.zone)
	return q, err
}

// filter returns what the flags ask of a run.
func (f *filterFlags) filter() (catalog.Filter, error) {
	q, err := f.stepFilter()
	if err != nil {
		return q, err
	}
	return q, q.Check()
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
