package cli

import (
	"math"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/answer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
)

func (a *app) callsCommand() *cobra.Command {
	var q answer.Calls
	cmd := &cobra.Command{
		Use:   "calls [WORD]...",
		Short: "List model and tool calls across runs",
		Long: "List each call to a model or a tool, newest first by its own time, with its run, person, path or command,\n" +
			"outcome, duration and cost. Words are searched for in a tool's arguments and result, and in a model's reply.\n" +
			"The filters are those of `list`. Each applies to the call, or to its run if a call has no such thing.\n\n" +
			"--csv and --json give every call unless --limit is given, as they are found.",
		Example: "  traceforge-mcp calls --kind edit --project shop --since yesterday --until yesterday\n" +
			"  traceforge-mcp calls .env\n" +
			"  traceforge-mcp calls --since 7d --json > calls.jsonl",
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	fields := withCallStatuses(catalog.Fields())
	for i, field := range fields {
		if help, own := callHelp[field.Name]; own {
			fields[i].Help = help
		}
	}
	filters := addScopeFlags(cmd, a.addFieldFlags(cmd, "calls", fields))
	addFlag(cmd, &q.Kind, "kind", "only calls of this `KIND`: "+strings.Join(query.CallKinds(), ", ")+
		" (a coding agent's tools that change a file; a command may do so too)", completeWords(query.CallKinds()))
	addFlag(cmd, &q.Before, "before", "go on from this `PLACE`, which a list that was cut names", cobra.NoFileCompletions)
	cmd.Flags().IntVarP(&q.Limit, "limit", "n", catalog.DefaultLimit, "list at most `N` calls")
	formats := addFormatFlags(cmd, "print an object on a line for each call", "print a row for each call, for a spreadsheet")

	cmd.RunE = func(cmd *cobra.Command, words []string) (err error) {
		if q.Filters, err = a.question(filters, words); err != nil {
			return err
		}
		q.Format = formats.format()
		if q.Format != "" && !cmd.Flags().Changed("limit") {
			q.Limit = math.MaxInt32
		}
		defer spaceOutCollections(bulkGarbage)()
		ctx, stop := untilInterrupted(cmd)
		defer stop()
		return a.ask(ctx, cmd, &q, cmd.OutOrStdout())
	}
	return a.addPubkeyFlag(cmd)
}

// callHelp has the help of the filters whose own speaks of a run.
var callHelp = map[string]string{
	"calls": "that ended with this `STATUS`", "tool": "to the tool with this `NAME`", "model": "to the model with this `NAME`",
	"repeats": "that their run made `N` times or more",
	"score":   "of a run with this `SCORE`, as for list",
}
