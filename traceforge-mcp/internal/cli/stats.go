package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/reply"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/sheet"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
)

func (a *app) statsCommand() *cobra.Command {
	var by string
	var asJSON, asCSV bool
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Add up cost, tokens and errors",
		Long: "Add up the cost, tokens and errors of the traces that the filters select, and divide them\n" +
			"by agent, tool and model, or as --by says. A call belongs to its own day and agent, and\n" +
			"a trace to those of its start. With --agent, --since or --until, only the calls that fit count.",
		Example: "  traceforge-mcp stats --agent refund-bot --since 2026-09-01\n" +
			"  traceforge-mcp stats --by user --project shop --csv > cost.csv",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var groups []string
	for _, division := range catalog.Divisions() {
		groups = append(groups, string(division))
	}
	filters := a.addFilterFlags(cmd)
	addFlag(cmd, &by, "by", "divide the totals by this `GROUP`: "+strings.Join(groups, ", "), completeWords(groups))
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the object that traces://stats holds")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print a row for each group, for a spreadsheet; by agent unless --by is given")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		q, err := filters.filter()
		if err != nil {
			return err
		}
		shown := catalog.UsualDivisions()
		if by = strings.ToLower(strings.TrimSpace(by)); slices.Contains(groups, by) {
			shown = []catalog.By{catalog.By(by)}
		} else if by != "" {
			return fmt.Errorf("--by must be one of %s, not %.30q", strings.Join(groups, ", "), by)
		}
		stats, err := a.store.Stats(cmd.Context(), q, filters.zone, append(catalog.UsualDivisions(), shown...)...)
		switch out := cmd.OutOrStdout(); {
		case err != nil:
			return err
		case asJSON:
			err = printJSON(out, reply.StatsOf(stats))
		case asCSV:
			err = sheet.Write(out, shown[0], stats.Groups[shown[0]])
		default:
			err = term.WriteStats(out, stats, shown)
		}
		return cmp.Or(err, stats.Err())
	}
	return a.addPubkeyFlag(cmd)
}
