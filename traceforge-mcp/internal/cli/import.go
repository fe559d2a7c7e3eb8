package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/files"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
)

func (a *app) importCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE|FOLDER...",
		Short: "Record runs that were saved to files",
		Long: "Record the runs in files, or in every file below a folder. Each file is known by its content:\n" +
			"  - a transcript of Claude Code, Codex, Gemini CLI or Copilot\n" +
			"  - OTLP in JSON or protobuf, also as the Collector's file exporter writes it\n" +
			"  - an export of Jaeger, Langfuse, LangSmith or MLflow, or the output of Python's console exporter\n" +
			"  - an ATIF trajectory, or a chat log in OpenAI's or Anthropic's form\n" +
			"A file may be in gzip or zstd, and - is standard input. Importing again adds only what is new.",
		Example: "  traceforge-mcp import ~/.claude/projects",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) (failed error) {
			defer spaceOutCollections(bulkGarbage)()
			if a.server != nil {
				if err := a.server.Check(cmd.Context()); err != nil {
					return err
				}
			}
			for _, path := range paths {
				update, finish := term.Progress(cmd.ErrOrStderr(), text.Line(path))
				result := a.importPath(cmd.Context(), path, update)
				finish()
				if result.Files > 0 {
					fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", text.Line(path), describeImport(result))
				}
				if n := len(result.Foreign); n > 0 {
					fmt.Fprintf(cmd.ErrOrStderr(), "%s: passed over %s of no known format, such as %s\n",
						text.Line(path), text.Count(n, "file"), text.Line(result.Foreign[0]))
				}
				for _, kind := range slices.Sorted(maps.Keys(result.Unknown)) {
					fmt.Fprintf(cmd.ErrOrStderr(), "%s: kept %s of the unknown type %q, which may not be read in full\n",
						text.Line(path), text.Count(result.Unknown[kind], "line"), kind)
				}
				for _, err := range result.Errors {
					printError(cmd.ErrOrStderr(), err)
					failed = exitCode(1)
				}
			}
			return failed
		},
	}
}

func (a *app) importPath(ctx context.Context, path string, progress ledger.Progress) files.Result {
	if a.server == nil {
		return files.Import(ctx, a.store, path, progress)
	}
	result := files.Send(ctx, a.server, a.store.Dir(), path, progress)
	if _, err := a.server.SendAll(ctx); err != nil {
		result.Errors = append(result.Errors, stillWaiting(err))
	}
	return result
}

func describeImport(r files.Result) string {
	var parts []string
	if r.Files > 1 {
		parts = append(parts, text.Count(r.Files, "file"))
	}
	if r.Transcripts > 0 {
		parts = append(parts, fmt.Sprintf("%d new events from %s", r.Lines.Added, text.Count(r.Transcripts, "transcript")))
	}
	if r.Files > r.Transcripts && r.Conversations > 0 {
		parts = append(parts, fmt.Sprintf("%d new events, %d already stored; first trace %s",
			r.Spans.Stored, r.Spans.Duplicates, text.Line(r.Spans.FirstTrace)))
	} else if r.Files > r.Transcripts {
		parts = append(parts, r.Spans.String())
	}
	return strings.Join(parts, "; ")
}
