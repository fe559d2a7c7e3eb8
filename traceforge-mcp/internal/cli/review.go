package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/reply"
)

func (a *app) reviewCommand() *cobra.Command {
	d := event.Draft{Event: event.Event{Channel: event.CLI}}
	var verdict string
	var verdicts []string
	for _, v := range query.Verdicts() {
		verdicts = append(verdicts, string(v))
	}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "review TRACE_ID --verdict VERDICT --reviewer NAME --reason TEXT",
		Short: "Record that a person approved, rejected, overrode or stopped a run",
		Long: "Record a named person's ruling on a trace, or on one step in it, before or after its end.\n" +
			"The event's channel is cli, which tells it from a review that a model reported.",
		Example:           `  traceforge-mcp review 3f2a --verdict approved --reviewer "$USER" --reason "Within policy"`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeTraceIDs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			d.TraceID, d.Status = args[0], event.Status(verdict)
			receipt, err := query.WriteReview(cmd.Context(), a.store, d)
			if errors.Is(err, query.ErrBadReview) {
				return hint.With(err, "give --verdict, --reviewer and --reason")
			} else if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(),
					reply.Receipt(query.Receipt{Event: receipt.Event, Duplicate: receipt.Duplicate}))
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Recorded the review as event %s of trace %s.\n",
				receipt.Event.ID, text.Line(receipt.Event.TraceID))
			return err
		},
	}
	cmd.Flags().StringVar(&verdict, "verdict", "", "the `VERDICT`: "+strings.Join(verdicts, ", "))
	cmd.Flags().StringVar(&d.Content.Person, "reviewer", "", "the person's `NAME`")
	cmd.Flags().StringVar(&d.Content.Text, "reason", "", "why, as `TEXT`")
	cmd.Flags().StringVar(&d.Target, "event", "",
		"rule on one step: the `ID` that show --full prints as its step_id, or else as its event_id")
	cmd.Flags().StringVar(&d.Key, "idempotency-key", "", "store nothing twice when retried with this `KEY`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print what trace_review returns")
	_ = cmd.RegisterFlagCompletionFunc("verdict", completeWords(verdicts)) // the flag is there
	return cmd
}
