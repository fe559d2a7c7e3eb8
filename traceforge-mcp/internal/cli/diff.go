package cli

import (
	"bufio"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
)

func (a *app) diffCommand() *cobra.Command {
	var ignore []string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Find where two runs part ways",
		Long: "Align two runs, and show the first thing that the agent did differently and what follows it.\n" +
			"A and B are trace ids, or enough of their starts to tell them from the rest.\n\n" +
			"The exit code is 0 for no behavioural change, 1 for one, and 2 for no verdict: an error, or\n" +
			"a call whose content was not recorded.",
		Example:     "  traceforge-mcp diff 3f2a 91c7 --ignore request_id",
		Annotations: map[string]string{errorExitCode: "2"},
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return hint.With(fmt.Errorf("diff takes two trace ids, not %d", len(args)),
					"`traceforge-mcp list` gives the ids of recorded traces")
			}
			return nil
		},
		ValidArgsFunction: a.completeTraceIDs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := compare.Stored(cmd.Context(), a.store, args[0], args[1], ignore)
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), result)
			} else {
				err = printComparison(cmd.OutOrStdout(), result)
			}
			switch {
			case err != nil:
				return err
			case result.Root != nil:
				return exitCode(1)
			case !result.Comparable:
				return exitCode(2)
			}
			return nil
		},
	}
	addIgnoreFlag(cmd, &ignore)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return a.addPubkeyFlag(cmd)
}

// addIgnoreFlag adds the --ignore that diff, replay and model-diff share.
func addIgnoreFlag(cmd *cobra.Command, values *[]string) {
	cmd.Flags().StringArrayVar(values, "ignore", nil,
		"leave out a `KEY` of JSON (such as user.id), or text that a regular expression matches; may be repeated")
	_ = cmd.RegisterFlagCompletionFunc("ignore", cobra.NoFileCompletions) // fails only for a flag that is not there
}

func printComparison(out io.Writer, r *compare.Result) error {
	w := bufio.NewWriter(out)
	n := r.Counts
	fmt.Fprintf(w, "Steps compared: %d (%d behavioural, %d world, %d cosmetic, %d unchanged)\n",
		n.Steps, n.Behavioural, n.World, n.Cosmetic, n.Unchanged)

	width := len(strconv.Itoa(n.Steps))
	if r.Root == nil {
		fmt.Fprintln(w, "\n"+r.Headline)
		printFindings(w, "Other differences", width, r.Other...)
	} else {
		printFindings(w, "Root finding", width, r.Root)
		printFindings(w, "Follows it", width, r.Following...)
		printFindings(w, "Before it", width, r.Other...)
	}

	fmt.Fprintln(w)
	for i, run := range []compare.Run{r.A, r.B} {
		fmt.Fprintln(w, text.Line(fmt.Sprintf("%c: %s  %s  %s", "AB"[i], run.TraceID, run.Agent, run.Status)))
	}
	for _, note := range r.Notes {
		fmt.Fprintln(w, text.Line(note))
	}
	return w.Flush()
}

func printFindings(w io.Writer, title string, width int, findings ...*compare.Finding) {
	if len(findings) > 0 {
		fmt.Fprintf(w, "\n%s:\n", title)
	}
	for _, f := range findings {
		lead := fmt.Sprintf("  step %*d  %-11s  ", width, f.Step, f.Class)
		fmt.Fprintln(w, lead+text.Line(f.Summary))
		for _, change := range f.Changes[min(1, len(f.Changes)):] {
			fmt.Fprintf(w, "%*s  %s\n", len(lead), "", text.Line(change.String()))
		}
		if f.MoreChanges {
			fmt.Fprintf(w, "%*s  and more\n", len(lead), "")
		}
	}
}
