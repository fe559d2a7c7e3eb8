package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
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
		Example:           "  traceforge-mcp erase 3f2a --reason 'holds a password'\n  traceforge-mcp erase --user user-5 --reason 'request 17'",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeTraceIDs(1),
	}
	addFlag(cmd, &of.Session, "session", "erase every trace of the session with this `ID`", a.completeGroups(catalog.BySession))
	addFlag(cmd, &of.User, "user", "erase every trace of the user with this `ID`", a.completeGroups(catalog.ByUser))
	cmd.Flags().StringVar(&reason, "reason", "", "why, as `TEXT` to record with the erasure")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var records []catalog.Summary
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
			records, err = a.recordsOf(cmd.Context(), of)
		default:
			records, err = a.recordNamed(cmd.Context(), args[0], !yes)
		}
		if err != nil {
			return err
		}

		return a.eraseWithCopies(cmd, records, reason, yes)
	}
	return cmd
}

func (a *app) eraseWithCopies(cmd *cobra.Command, records []catalog.Summary, reason string, yes bool) error {
	found, err := copies.Of(cmd.Context(), a.store, records)
	if err != nil {
		return err
	}
	what, along := text.Count(len(records), "trace"), ""
	if len(records) == 1 {
		what = "trace " + text.Line(records[0].ID)
	}
	for _, holder := range found.Runs {
		along += ", and of " + text.Line(holder.ID) + " for its copy"
	}
	if err := confirmErasure(cmd, yes, "Erase the content of "+what+describeRecords(records)+along+"?"); err != nil {
		return err
	}
	// The copies go first, as they can be found only while the original is there.
	if err := a.erase(cmd, append(found.Runs, records...), reason); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Erased the content of %s%s.\n", what, along)
	for _, sentence := range append(found.Left, notErased) {
		fmt.Fprintln(cmd.ErrOrStderr(), text.Line(sentence))
	}
	return nil
}

// randomStart matches a start of an id that is too unlikely to be a mistake.
var randomStart = regexp.MustCompile(`^[[:xdigit:]]{8}[[:xdigit:]-]*$`)

// recordNamed returns the one record with an id. Where nobody will be asked, most
// starts of an id are refused: "run-1" must not erase "run-12".
func (a *app) recordNamed(ctx context.Context, id string, willAsk bool) ([]catalog.Summary, error) {
	found, err := a.store.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	if _, err := a.store.Summary(id); err != nil && !willAsk && !randomStart.MatchString(id) {
		return nil, hint.With(err, fmt.Sprintf("with --yes, erase takes a whole id, such as %q, or at least eight hex digits of one", found.ID))
	}
	return []catalog.Summary{found}, nil
}

// recordsOf returns the records of a session or a user. To find none is an error,
// or a mistyped id would pass for an erasure.
func (a *app) recordsOf(ctx context.Context, f catalog.Filter) (records []catalog.Summary, err error) {
	f.All = true
	for s, err := range a.store.Summaries(ctx, f) {
		if err != nil {
			return nil, err
		}
		records = append(records, s)
	}
	if len(records) == 0 {
		return nil, hint.With(errors.New("no trace has that session or user, so nothing was erased"),
			"the id must match exactly, and goes with the content once that is erased; `traceforge-mcp stats --by user` lists the users")
	}
	return records, nil
}

func describeRecords(records []catalog.Summary) string {
	var events int64
	for _, record := range records {
		events += record.Events()
	}
	return fmt.Sprintf(" (the latest by agent %q, %s in all)", records[0].Agent, text.Count(events, "step"))
}

// erase erases records together, and then one by one those that were spared
// because they had been written to meanwhile.
func (a *app) erase(cmd *cobra.Command, records []catalog.Summary, reason string) error {
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	progress, finish := term.Progress(cmd.ErrOrStderr(), "erasing")
	defer finish()

	erased, err := a.store.Prune(ctx, records, reason, progress)
	done := map[string]bool{}
	for _, record := range erased {
		done[record.ID] = true
	}
	for _, record := range records {
		if err == nil && !done[record.ID] {
			if err = a.store.Erase(ctx, record.ID, reason, progress); err == nil {
				done[record.ID] = true
			}
		}
	}
	if err != nil && len(records) > 1 {
		return fmt.Errorf("stopped after %d of %d traces: %w", len(done), len(records), err)
	}
	return err
}

// confirmErasure says what an erasure would do, and asks.
func confirmErasure(cmd *cobra.Command, yes bool, question string) error {
	if yes {
		return nil
	}
	return confirm(cmd, "This cannot be undone, and also removes the bundles in the store's exports folder that hold it.\n"+question)
}

// notErased follows every erasure that has succeeded.
const notErased = "Backups, forwarded copies and bundles outside the store's folder are not touched."
