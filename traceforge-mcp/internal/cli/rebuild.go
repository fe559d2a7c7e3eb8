package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
)

func (a *app) rebuildCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rebuild",
		Short: "Derive summaries, indexes and counters from the events again",
		Long: "Derive all summaries, indexes and counters from the events again, in a new file. That also mends\n" +
			"a damaged index or header page. Writers carry on meanwhile. If the events themselves fail a\n" +
			"check, nothing is changed.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilInterrupted(cmd)
			defer stop()
			progress, finish := term.Progress(cmd.ErrOrStderr(), "rebuilding")
			err := a.store.Rebuild(ctx, progress)
			var salvaged *ledger.Salvaged
			if errors.Is(err, ledger.ErrHeader) {
				salvaged = new(ledger.Salvaged)
				*salvaged, err = a.store.Salvage(ctx, progress)
			}
			finish()
			if err != nil {
				return err
			}
			if salvaged != nil {
				fmt.Fprintln(cmd.OutOrStdout(), "One of the file's two header pages was damaged.", fateOfLastCommit(*salvaged))
			}
			fmt.Fprintln(cmd.OutOrStdout(), "Rebuilt the summaries, indexes and counters from the events.")
			return nil
		},
	}
}

func fateOfLastCommit(s ledger.Salvaged) string {
	switch {
	case s.Lost > 0:
		return fmt.Sprintf("The store has %d event(s). A later commit had signed %d more, which cannot be read: either it was\n"+
			"interrupted and never acknowledged, or they are LOST. Audit against your latest saved checkpoint.",
			s.Events, s.Lost)
	case s.Recovered > 0:
		return fmt.Sprintf("It hid the last commit, whose %d event(s) have been recovered. The store has %d.",
			s.Recovered, s.Events)
	}
	return fmt.Sprintf("The store has %d event(s), and no commit with more was found in the file.\n"+
		"To be sure that none is missing, audit against your latest saved checkpoint.", s.Events)
}
