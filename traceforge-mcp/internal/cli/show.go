package cli

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/answer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

func (a *app) showCommand() *cobra.Command {
	var q answer.Show
	cmd := &cobra.Command{
		Use:   "show ID|FILE",
		Short: "Show a run as a conversation",
		Long: "Show what was asked, each call with its arguments and result, what failed or was refused, the answer\n" +
			"and the cost, and check every event. ID is that of a trace or of a coding agent's session, in any case,\n" +
			"or any start of it that no other has. With --pubkey, it checks and shows the bundle in FILE, with no store.\n\n" +
			"The exit code is 0 for a sound trace, 1 for one that was tampered with, and 2 for an error.",
		Example:           "  traceforge-mcp show 3f2a\n  traceforge-mcp show 3f2a --status error --full",
		Annotations:       map[string]string{errorExitCode: "2"},
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeTraceIDs(1),
	}
	fields := slices.DeleteFunc(catalog.Fields(), func(field catalog.Field) bool { return !field.OfSteps })
	filters := a.addFieldFlags(cmd, "steps", withCallStatuses(fields))
	cmd.Flags().BoolVar(&q.Full, "full", false, "print each step's id and whole content under it")
	cmd.Flags().BoolVar(&q.Raw, "raw", false, "show the plumbing too, and each step's attributes as they arrived")
	formats := addFormatFlags(cmd, "print what get_trace returns, with nothing left out or cut", "")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if q.Filters, err = a.question(filters, nil); err != nil {
			return err
		}
		q.ID, q.Format = args[0], formats.format()
		err = a.show(cmd, &q)
		if errors.As(err, new(*answer.VerdictError)) {
			printError(cmd.ErrOrStderr(), err)
			return exitCode(1)
		}
		return err
	}
	return a.addPubkeyFlag(cmd)
}

// show shows the run that q names, by its id or by its bundle's file.
func (a *app) show(cmd *cobra.Command, q *answer.Show) error {
	if a.namesBundle(q.ID) {
		r, err := a.readBundle(cmd, q.ID)
		if err != nil {
			return err
		}
		return q.Write(cmd.OutOrStdout(), r)
	}
	if a.server == nil {
		if err := a.limitMemory(cmd.Context(), q.ID); err != nil {
			return err
		}
	}
	return a.ask(cmd.Context(), cmd, q, cmd.OutOrStdout())
}

// limitMemory has the collector keep close to what reading the run with the given
// id takes, instead of letting the heap grow to twice that.
func (a *app) limitMemory(ctx context.Context, id string) error {
	const least, perEvent = 60 << 20, 1600 // bytes
	// The user's own limit may be lower.
	own := debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(min(own, least)) // finding a run may mean reading it
	found, err := a.store.Find(ctx, id)
	debug.SetMemoryLimit(min(own, max(least, perEvent*found.Sealed())))
	return err
}
