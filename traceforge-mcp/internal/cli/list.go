package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/answer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

func (a *app) listCommand() *cobra.Command {
	var q answer.List
	cmd := &cobra.Command{
		Use:   "list [WORD]...",
		Short: "List and search traces",
		Long: "List traces, newest start first. A coding agent's session is one row. Words are searched for as by --query.\n" +
			"A row is marked for a rejection, a low score, and the same tool call made three times or more.\n" +
			"For a name that was not recorded, give '" + catalog.None + "'.",
		Example: "  traceforge-mcp list --agent refund-bot --status failure --since 24h\n" +
			"  traceforge-mcp list --sort cost --since yesterday --until yesterday --tz local\n" +
			"  traceforge-mcp list LN-4471",
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	filters := a.addFilterFlags(cmd)
	addFlag(cmd, &q.Sort, "sort", "put first the traces with the most of this `ORDER`: "+strings.Join(catalog.Orders(), ", "),
		completeWords(catalog.Orders()))
	addFlag(cmd, &q.Before, "before", "go on after the trace with this `ID`", a.completeTraceIDs(1))
	cmd.Flags().IntVarP(&q.Limit, "limit", "n", catalog.DefaultLimit, "list at most `N` traces")
	formats := addFormatFlags(cmd, "print the array that search_traces returns", "")

	cmd.RunE = func(cmd *cobra.Command, words []string) (err error) {
		if q.Filters, err = a.question(filters, words); err != nil {
			return err
		}
		q.Format = formats.format()
		ctx, stop := untilInterrupted(cmd)
		defer stop()
		return a.ask(ctx, cmd, &q, cmd.OutOrStdout())
	}
	return a.addPubkeyFlag(cmd)
}
