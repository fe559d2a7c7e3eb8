package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/answer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/cases"
)

func (a *app) exportCommand() *cobra.Command {
	var output, format, checkpoint string
	var filters *filterFlags
	var asCase *cases.Options
	cmd := &cobra.Command{
		Use:   "export [ID|FILE] [flags] [-- COMMAND...]",
		Short: "Write a run as a signed bundle, a case, an HTML report or OTLP, or hand over a period",
		Long: "Write a trace, or all the traces of a session, as a signed bundle, which evidence-verify checks\n" +
			"offline. It proves the word of each witness and timestamp authority that covers all of it.\n" +
			"A trace that fails its checks is not signed. The other formats are views, not evidence.\n" +
			"The id of a comparison, mdr_…, gives the signed result that `model-diff -o` writes.\n" +
			"With --pubkey and --format html, it checks the bundle in FILE and writes its report, with no store.\n\n" +
			"--format case writes a run, or a session's turns, as a YAML file for `test`, with stand-ins for personal\n" +
			"data. The command after -- is the one that tests it. A case that it replaces keeps its rules.\n\n" +
			"With no ID, write all the runs of a period, an agent or a sender into the new folder that -o names,\n" +
			"with a signed proof that none is missing. It says what that proof discloses of other runs.",
		Example: "  traceforge-mcp export 3f2a -o bundle.json\n" +
			"  traceforge-mcp export 3f2a --format case --replace 'Ann Lee' -o tests/refund.yaml -- python agent.py\n" +
			"  traceforge-mcp export --agent refunds --since 2026-11-01 --until 2026-11-30 -o november",
		ValidArgsFunction: a.completeTraceIDs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			format = strings.ToLower(format)
			if dash := cmd.ArgsLenAtDash(); dash > 0 {
				args, asCase.Command = args[:dash], args[dash:]
			}
			if err := cmp.Or(cobra.MaximumNArgs(1)(cmd, args), checkCaseOptions(asCase, format == "case")); err != nil {
				return err
			}
			switch {
			case a.server != nil && checkpoint != "":
				return cannotGoToServer("`export --checkpoint`")
			case a.server != nil && len(args) == 0:
				return cannotGoToServer("the export of a period")
			}
			saved, err := a.savedCheckpoint(cmd, checkpoint, nil)
			switch {
			case err != nil:
				return err
			case len(args) == 0 && format == "bundle":
				return a.exportPeriod(cmd, filters, output, saved)
			case len(args) == 0:
				return fmt.Errorf("give the id of the run to write as %s: a period is handed over as bundles",
					text.Line(format))
			case slices.ContainsFunc(periodFields, cmd.Flags().Changed):
				return errors.New("give either a run's id or the filters of a period, not both")
			case saved == nil && a.namesBundle(args[0]):
				return a.exportBundleFile(cmd, args[0], format, output)
			}
			return a.exportRun(cmd, &answer.Export{ID: args[0], Format: format, Case: *asCase, Saved: saved}, output)
		},
	}
	filters = a.addPeriodFlags(cmd)
	asCase = addCaseFlags(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to `FILE` instead of standard output; for a period, the folder")
	cmd.Flags().StringVar(&format, "format", "bundle", "bundle, case, html or otlp")
	cmd.Flags().StringVar(&checkpoint, "checkpoint", "", "also prove the events that the checkpoint saved in `FILE` covers")
	_ = cmd.RegisterFlagCompletionFunc("format", completeWords([]string{"bundle", "case", "html", "otlp"}))
	return a.addPubkeyFlag(cmd)
}

func (a *app) exportRun(cmd *cobra.Command, q *answer.Export, output string) error {
	err := q.Check()
	switch {
	case err != nil:
	case q.Format == "case":
		return a.exportCase(cmd, q, output)
	case a.server != nil:
	case q.Format == "html":
		err = a.limitMemory(cmd.Context(), q.ID)
	default:
		_, err = a.store.Resolve(q.ID) // before a file is begun
	}
	if err != nil {
		return err
	}
	return a.writeOutput(cmd, output, func(w io.Writer) error { return a.ask(cmd.Context(), cmd, q, w) })
}
