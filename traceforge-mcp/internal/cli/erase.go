package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/copies"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
)

func (a *app) eraseCommand() *cobra.Command {
	var of catalog.Filter
	var reason string
	var yes bool
	cmd := &cobra.Command{
		Use:   "erase {ID | --session ID | --user ID} --reason TEXT",
		Short: "Remove the content of a trace, a session or a person's runs for good",
		Long: "Remove content from the store: that of one trace, of a coding agent's whole session, or of every trace\n" +
			"in which any step names the --session and the --user. Its files in the store's exports folder go too,\n" +
			"and so does a fork that holds a copy of it. Trace ids, times, counts and the names of agents, tools\n" +
			"and models stay, the erasure is recorded as an event, and the audit still passes.\n" +
			"The reason is kept, so leave personal data out of it.",
		Example: "  traceforge-mcp erase 3f2a --reason 'holds a password'\n" +
			"  traceforge-mcp erase --user user-5 --reason 'request 17'",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeTraceIDs(1),
	}
	addFlag(cmd, &of.Session, "session", "erase every trace of the session with this `ID`", a.completeGroups(catalog.BySession))
	addFlag(cmd, &of.User, "user", "erase every trace of the user with this `ID`", a.completeGroups(catalog.ByUser))
	cmd.Flags().StringVar(&reason, "reason", "", "why, as `TEXT` to record with the erasure")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var runs []catalog.Summary
		of.Session, of.User = strings.TrimSpace(of.Session), strings.TrimSpace(of.User)
		switch {
		case cmd.Flags().Changed("session") && of.Session == "", cmd.Flags().Changed("user") && of.User == "":
			return errors.New("--session and --user must not be empty")
		case of.Session == catalog.None || of.User == catalog.None: // which would select every run that has none
			return errors.New(catalog.None + " names no user or session; erase such traces by their ids, or with prune")
		case (len(args) == 0) == (of == catalog.Filter{}):
			return errors.New("say what to erase: either a trace's id, or --session or --user")
		case strings.TrimSpace(reason) == "":
			return errors.New("say why with --reason; it is recorded with the erasure")
		case len(args) == 0:
			runs, err = a.runsOf(cmd.Context(), of)
		default:
			runs, err = a.runNamed(cmd.Context(), args[0], !yes)
		}
		if err != nil {
			return err
		}

		return a.eraseWithCopies(cmd, runs, reason, yes)
	}
	return cmd
}

func (a *app) eraseWithCopies(cmd *cobra.Command, runs []catalog.Summary, reason string, yes bool) error {
	found, err := copies.Of(cmd.Context(), a.store, runs)
	if err != nil {
		return err
	}
	what, along := text.Count(len(runs), "trace"), ""
	if len(runs) == 1 {
		what = "trace " + text.Line(runs[0].ID)
	}
	for _, holder := range found.Runs {
		along += ", and of " + text.Line(holder.ID) + " for its copy"
	}
	if err := confirmErasure(cmd, yes, "Erase the content of "+what+describeRuns(runs)+along+"?"); err != nil {
		return err
	}
	// The copies go first, as they can be found only while the original is there.
	if err := a.erase(cmd, append(found.Runs, runs...), reason); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Erased the content of %s%s.\n", what, along)
	for _, sentence := range append(found.Left, notErased) {
		fmt.Fprintln(cmd.ErrOrStderr(), text.Line(sentence))
	}
	return nil
}

// randomStart matches a start of an id that is too unlikely to be a mistake.
var randomStart = lazy.Regexp(`^[[:xdigit:]]{8}[[:xdigit:]-]*$`)

// runNamed returns the one run with an id. Where nobody will be asked, most
// starts of an id are refused: "run-1" must not erase "run-12".
func (a *app) runNamed(ctx context.Context, id string, willAsk bool) ([]catalog.Summary, error) {
	found, err := a.store.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	if _, err := a.store.Summary(id); err != nil && !willAsk && !randomStart().MatchString(id) {
		return nil, hint.With(err, fmt.Sprintf(
			"with --yes, erase takes a whole id, such as %q, or at least eight hex digits of one", found.ID))
	}
	return []catalog.Summary{found}, nil
}

// runsOf returns the runs of a session or a user. To find none is an error,
// or a mistyped id would pass for an erasure.
func (a *app) runsOf(ctx context.Context, f catalog.Filter) (runs []catalog.Summary, err error) {
	f.All = true
	for s, err := range a.store.Summaries(ctx, f) {
		if err != nil {
			return nil, err
		}
		runs = append(runs, s)
	}
	if len(runs) == 0 {
		return nil, hint.With(errors.New("no trace has that session or user, so nothing was erased"),
			"the id must match exactly, and goes with the content once that is erased; `traceforge-mcp stats --by user` lists the users")
	}
	return runs, nil
}

func describeRuns(runs []catalog.Summary) string {
	var events int64
	for _, run := range runs {
		events += run.Events()
	}
	return fmt.Sprintf(" (the latest by agent %q, %s in all)", runs[0].Agent, text.Count(events, "step"))
}

// erase erases runs together, and then one by one those that were spared
// because they had been written to meanwhile.
func (a *app) erase(cmd *cobra.Command, runs []catalog.Summary, reason string) error {
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	progress, finish := term.Progress(cmd.ErrOrStderr(), "erasing")
	defer finish()

	erased, err := a.store.Prune(ctx, runs, reason, progress)
	done := map[string]bool{}
	for _, run := range erased {
		done[run.ID] = true
	}
	for _, run := range runs {
		if err == nil && !done[run.ID] {
			if err = a.store.Erase(ctx, run.ID, reason, progress); err == nil {
				done[run.ID] = true
			}
		}
	}
	if err != nil && len(runs) > 1 {
		return fmt.Errorf("stopped after %d of %d traces: %w", len(done), len(runs), err)
	}
	return err
}

// confirmErasure says what an erasure would do, and asks.
func confirmErasure(cmd *cobra.Command, yes bool, question string) error {
	if yes {
		return nil
	}
	return confirm(cmd,
		"This cannot be undone, and also removes the bundles in the store's exports folder that hold it.\n"+question)
}

// notErased follows every erasure that has succeeded.
const notErased = "Backups, forwarded copies and bundles outside the store's folder are not touched."
