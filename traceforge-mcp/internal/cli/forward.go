package cli

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/forward"
)

const forwardHelp = `
Each is sent at least once, as protobuf with gzip, with each part of its content cut at 512 KiB.
A cursor in the store's folder forward/ moves when a batch is acknowledged; delete it to send all again.

A backend that is unreachable or busy is tried four times or, with --follow, for ever. Any other
error, or an event that fails its check, stops the command with the cursor where it was. Spans that
the backend rejects are counted and not sent again. If the store was replaced or restored, forward
warns and sends the whole log again. Only one may send a store to an endpoint at a time.

These variables count, each after its OTEL_EXPORTER_OTLP_TRACES_ form, as does HTTPS_PROXY:
  OTEL_EXPORTER_OTLP_ENDPOINT            the address for HTTP, to which /v1/traces is added
  OTEL_EXPORTER_OTLP_HEADERS             name=value,... with the values percent-encoded
  OTEL_EXPORTER_OTLP_CERTIFICATE         a PEM file of the authorities to trust
  OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE  with OTEL_EXPORTER_OTLP_CLIENT_KEY, a client certificate`

func (a *app) forwardCommand() *cobra.Command {
	var endpoint string
	var options forward.Options
	cmd := &cobra.Command{
		Use:   "forward [--endpoint URL]",
		Short: "Send the log to an OpenTelemetry backend",
		Long: "Send the events that a backend has not had yet, as OTLP/HTTP spans that carry their hashes.\n" +
			forwardHelp,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			backend, err := forward.NewBackend(endpoint, os.Getenv)
			if err != nil {
				return err
			}
			ctx, stop := untilInterrupted(cmd)
			defer stop()
			options.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			sent, err := forward.Run(ctx, a.store, backend, options)
			if err == nil || sent.Events > 0 {
				fmt.Fprintf(cmd.OutOrStdout(), "Events sent to %s: %d\n", backend, sent.Events)
			}
			if err == nil && sent.Rejected > 0 {
				return fmt.Errorf("the backend rejected %d of the spans, which are not sent again", sent.Rejected)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&endpoint, "endpoint", "",
		"the backend's OTLP/HTTP `URL`, such as http://localhost:4318 (default $OTEL_EXPORTER_OTLP_ENDPOINT)")
	cmd.Flags().BoolVar(&options.Follow, "follow", false,
		"keep sending as events are recorded, and wait for a backend that is down")
	cmd.Flags().BoolVar(&options.NoContent, "no-content", false, "send no prompts, arguments, results or raw attributes")
	return cmd
}
