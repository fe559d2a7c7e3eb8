package cli

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
)

func (a *app) pruneCommand() *cobra.Command {
	var olderThan string
	var dryRun, force, yes bool
	cmd := &cobra.Command{
		Use:   "prune --older-than AGE",
		Short: "Erase the content of old traces",
		Long: "Erase, as `erase` does, every trace in which nothing has been recorded for AGE.\n" +
			"An imported trace's age counts from its import.",
		Example: "  traceforge-mcp prune --older-than 200d --dry-run",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cutoff, err := pruneCutoff(time.Now().UTC(), olderThan, force)
			if err != nil {
				return err
			}
			ctx, stop := untilInterrupted(cmd)
			expired, err := a.store.Expired(ctx, cutoff)
			stop() // so that Ctrl-C works at the question
			if err != nil {
				return err
			}
			if dryRun || len(expired) == 0 {
				printExpired(cmd.OutOrStdout(), expired, cutoff)
				return nil
			}
			question := fmt.Sprintf("Erase the content of %d trace(s) last recorded before %s?",
				len(expired), cutoff.Format(time.RFC3339))
			if err := confirmErasure(cmd, yes, question); err != nil {
				return err
			}

			ctx, stop = untilInterrupted(cmd)
			defer stop()
			progress, finish := term.Progress(cmd.ErrOrStderr(), "pruning")
			erased, err := a.store.Prune(ctx, expired, "retention: older than "+olderThan, progress)
			finish()
			if err == nil || len(erased) > 0 {
				fmt.Fprintf(cmd.OutOrStdout(), "Erased the content of %d of %d trace(s).\n", len(erased), len(expired))
				fmt.Fprintln(cmd.ErrOrStderr(), notErased)
				a.suggestCompact(cmd.OutOrStdout())
			}
			return err
		},
	}
	cmd.Flags().StringVar(&olderThan, "older-than", "", "the `AGE`: a whole number and s, h, d, w or y, such as 200d")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list the traces, and change nothing")
	cmd.Flags().BoolVar(&force, "force", false, "allow an age of less than six months")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return cmd
}

// suggestCompact points out free space that is worth giving back.
func (a *app) suggestCompact(w io.Writer) {
	if size, free, err := a.store.Space(); err == nil && free > max(size/10, 1e6) {
		fmt.Fprintf(w, "%s of the store's %s are free for later writes. `traceforge-mcp compact` gives them back.\n",
			megabytes(free), megabytes(size))
	}
}

// pruneCutoff returns the time that lies an age before now. There is no unit
// m, as taking months for minutes would erase everything.
func pruneCutoff(now time.Time, age string, force bool) (time.Time, error) {
	clean := strings.ToLower(strings.TrimSpace(age))
	digits := strings.TrimRight(clean, "shdwy")
	parsed, err := strconv.ParseUint(digits, 10, 16)
	n := int(parsed)
	cutoff, known := map[string]time.Time{
		"s": now.Add(-time.Duration(n) * time.Second),
		"h": now.Add(-time.Duration(n) * time.Hour),
		"d": now.AddDate(0, 0, -n),
		"w": now.AddDate(0, 0, -7*n),
		"y": now.AddDate(-n, 0, 0),
	}[clean[len(digits):]]
	switch {
	case err != nil || !known:
		return time.Time{}, fmt.Errorf(
			"--older-than %q is not an age: give a whole number up to 65535 and s, h, d, w or y, such as 200d", age)
	case cutoff.After(now.AddDate(0, -6, 0)) && !force:
		return time.Time{}, hint.With(errors.New(age+" is less than six months, which is how long some logs must be kept"),
			"pass --force if no such duty applies to you")
	}
	return cutoff, nil
}

func printExpired(w io.Writer, expired []catalog.Summary, cutoff time.Time) {
	for _, trace := range expired {
		fmt.Fprintf(w, "%s  %s  %s\n", text.Line(trace.ID), trace.Recorded().Format(time.DateOnly), text.Line(trace.Agent))
	}
	fmt.Fprintf(w, "%d trace(s) with content were last recorded before %s. Nothing was changed.\n",
		len(expired), cutoff.Format(time.RFC3339))
}
