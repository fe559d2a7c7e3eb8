package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/answer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

func (a *app) statsCommand() *cobra.Command {
	var by []string
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Add up cost, tokens, failures and duration",
		Long: "Add up the cost, tokens and failures of the traces that the filters select, and divide them\n" +
			"by agent, tool and model, or as --by says. A call belongs to its own day and agent, and\n" +
			"a trace to those of its start. With --agent, --since or --until, only the calls that fit count.\n" +
			"FAILED counts traces and ERRORS calls. P50 and P95 are of the duration of the traces that have ended.",
		Example: "  traceforge-mcp stats --by day,model --since 7d\n" +
			"  traceforge-mcp stats --by user,month --project shop --csv > cost.csv",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	filters := a.addFilterFlags(cmd)
	groups := catalog.DivisionNames()
	cmd.Flags().StringArrayVar(&by, "by", nil,
		"divide the totals by this `GROUP`, or by two with a comma between: "+strings.Join(groups, ", "))
	_ = cmd.RegisterFlagCompletionFunc("by", completeWords(groups)) // fails only for a flag that is not there
	formats := addFormatFlags(cmd, "print the object that traces://stats holds",
		"print a row for each group, for a spreadsheet; by agent unless --by is given")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		given, err := a.question(filters, nil)
		if err != nil {
			return err
		}
		defer spaceOutCollections(bulkGarbage)()
		q := &answer.Stats{Filters: given, By: strings.TrimSpace(strings.Join(by, ",")), Format: formats.format()}
		return a.ask(cmd.Context(), cmd, q, cmd.OutOrStdout())
	}
	return a.addPubkeyFlag(cmd)
}
