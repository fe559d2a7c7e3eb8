package cli

import (
	"context"
	"runtime/debug"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/reply"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
)

func (a *app) showCommand() *cobra.Command {
	var view term.View
	var asJSON bool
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
	filters := a.addStepFilterFlags(cmd,
		string(event.OK), string(event.Error), string(event.TimedOut), string(event.Denied), string(event.Cancelled))
	cmd.Flags().BoolVar(&view.Full, "full", false, "print each step's id and whole content under it")
	cmd.Flags().BoolVar(&view.Raw, "raw", false, "show the plumbing too, and each step's attributes as they arrived")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print what get_trace returns, whole and uncut")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		q, err := filters.stepFilter()
		if err != nil {
			return err
		}
		r, err := a.readRun(cmd, args[0])
		if err != nil {
			return err
		}
		// A filter looks among all the steps, plumbing included.
		tree := r.Conversation
		if view.Raw || asJSON || q != (catalog.Filter{}) {
			tree = r.Tree
		}
		steps, err := r.Select(tree(), q)
		switch view.Zone = filters.zone; {
		case err != nil:
			return err
		case asJSON:
			err = printJSON(cmd.OutOrStdout(), reply.Trace(r, r.InOrder(steps)))
		default:
			err = term.WriteRun(cmd.OutOrStdout(), r, r.Entries(steps), view)
		}
		if err == nil && r.Err() != nil {
			printError(cmd.ErrOrStderr(), r.Err())
			return exitCode(1)
		}
		return err
	}
	return a.addPubkeyFlag(cmd)
}

// readRun reads the run that an argument names, by its id or by its bundle's file.
func (a *app) readRun(cmd *cobra.Command, arg string) (*query.Run, error) {
	if a.namesBundle(arg) {
		return a.readBundle(cmd, arg)
	}
	if err := a.limitMemory(cmd.Context(), arg); err != nil {
		return nil, err
	}
	return query.Read(cmd.Context(), a.store, arg)
}

// limitMemory has the collector keep close to what reading the run with the given
// id takes, instead of letting the heap grow to twice that.
func (a *app) limitMemory(ctx context.Context, id string) error {
	const least, perEvent = 60 << 20, 1250 // bytes
	// The user's own limit may be lower.
	own := debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(min(own, least)) // finding a run may mean reading it
	found, err := a.store.Find(ctx, id)
	debug.SetMemoryLimit(min(own, max(least, perEvent*found.Sealed())))
	return err
}
