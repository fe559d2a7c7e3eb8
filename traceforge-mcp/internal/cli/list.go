package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/reply"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
)

func (a *app) listCommand() *cobra.Command {
	var before string
	var limit int
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "list [WORD]...",
		Short:             "List and search traces, newest first",
		Long:              "List traces, newest start first. A coding agent's session is one row.\nWords are searched for as by --query.",
		Example:           "  traceforge-mcp list --agent refund-bot --status failure --since 2026-09-22\n  traceforge-mcp list --calls denied --project shop --tz local\n  traceforge-mcp list LN-4471",
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	filters := a.addFilterFlags(cmd)
	addFlag(cmd, &before, "before", "go on after the trace with this `ID`", a.completeTraceIDs(1))
	cmd.Flags().IntVarP(&limit, "limit", "n", catalog.DefaultLimit, "list at most `N` traces")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the array that search_traces returns")

	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		q, err := filters.filter()
		if err != nil {
			return err
		}
		if limit < 1 {
			return fmt.Errorf("--limit must be at least 1, not %d", limit)
		}
		q.Text = strings.Join(append(words, q.Text), " ")

		ctx, stop := untilInterrupted(cmd)
		defer stop()
		found, err := a.store.Search(ctx, q, before, limit)
		rows := found.Runs
		switch {
		case err != nil:
			return err
		case asJSON:
			err = printJSON(cmd.OutOrStdout(), reply.Rows(rows))
		case len(rows) > 0:
			err = term.WriteList(cmd.OutOrStdout(), rows, filters.zone)
		}
		if note := found.UnreadNote(); note != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), text.Line(note))
		}
		switch {
		case err != nil:
			return err
		case found.StoppedAt != "":
			return fmt.Errorf("the search was interrupted; to go on, add --before %s", text.Line(found.StoppedAt))
		case asJSON:
		case len(rows) == 0 && found.Unread == nil:
			fmt.Fprintf(cmd.ErrOrStderr(), "No traces found in %s.\n", text.Line(a.store.Dir()))
		case len(rows) == limit:
			fmt.Fprintf(cmd.ErrOrStderr(), "There may be more: add --before %s\n", text.Line(rows[limit-1].ID))
		}
		return nil
	}
	return a.addPubkeyFlag(cmd)
}
