package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/forward/spans"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/viewer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/cases"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/verify"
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
			isCase := strings.EqualFold(format, "case")
			if dash := cmd.ArgsLenAtDash(); dash > 0 {
				args, asCase.Command = args[:dash], args[dash:]
			}
			if err := cmp.Or(cobra.MaximumNArgs(1)(cmd, args), checkCaseOptions(asCase, isCase)); err != nil {
				return err
			}
			saved, err := a.savedCheckpoint(cmd, checkpoint, nil)
			if err != nil {
				return err
			}
			switch {
			case len(args) == 0 && strings.EqualFold(format, "bundle"):
				return a.exportPeriod(cmd, filters, output, saved)
			case len(args) == 0:
				return fmt.Errorf("give the id of the run to write as %s: a period is handed over as bundles", text.Line(format))
			case slices.ContainsFunc(periodFields, cmd.Flags().Changed):
				return errors.New("give either a run's id or the filters of a period, not both")
			case saved == nil && a.namesBundle(args[0]):
				return a.exportBundleFile(cmd, args[0], format, output)
			case isCase && saved == nil:
				return a.exportCase(cmd, args[0], output, *asCase)
			}
			id := args[0] // which may be one trace of a session
			if _, err := a.store.Head(id); err != nil {
				if id, err = a.store.Resolve(id); err != nil {
					return err
				}
			}
			var write func(io.Writer) error
			var exported ledger.Exported
			switch format = strings.ToLower(format); {
			case format == "bundle" && strings.HasPrefix(id, "mdr_") && comparison.IsID(cmd.Context(), a.store, id):
				return a.exportComparison(cmd, id, output, saved != nil)
			case format == "bundle":
				write = func(w io.Writer) (err error) {
					exported, err = a.store.Export(w, id, ledger.ExportOptions{CodeVersion: "traceforge-mcp " + a.version, Saved: saved})
					return err
				}
			case saved != nil:
				return errors.New("only a bundle can carry the proof for --checkpoint")
			case format == "html":
				if err := a.limitMemory(cmd.Context(), id); err != nil {
					return err
				}
				write = func(w io.Writer) error { return viewer.WriteReport(cmd.Context(), w, a.store, id, a.version) }
			case format == "otlp":
				write = func(w io.Writer) error { return spans.Export(w, a.store, id) }
			default:
				return fmt.Errorf("unknown format %q: use bundle, case, html or otlp", format)
			}
			if err = a.writeOutput(cmd, output, write); err == nil && format == "bundle" {
				a.noteWhatIsLeftOut(cmd.ErrOrStderr(), exported)
			}
			return err
		},
	}
	filters = a.addPeriodFlags(cmd)
	asCase = addCaseFlags(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to `FILE` instead of standard output; for a period, the folder")
	cmd.Flags().StringVar(&format, "format", "bundle", "bundle, case, html or otlp")
	cmd.Flags().StringVar(&checkpoint, "checkpoint", "", "also prove the events that the checkpoint saved in `FILE` covers")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"bundle", "case", "html", "otlp"}, cobra.ShellCompDirectiveNoFileComp))
	return a.addPubkeyFlag(cmd)
}

// exportComparison writes the signed file that `model-diff -o` does.
func (a *app) exportComparison(cmd *cobra.Command, id, output string, withCheckpoint bool) error {
	if withCheckpoint {
		return errors.New("a result of model-diff cannot carry the proof for --checkpoint")
	}
	result, err := comparison.Load(cmd.Context(), a.store, id)
	if err != nil {
		return err
	}
	if n := result.Erased(); n > 0 {
		say(cmd.ErrOrStderr(), "note: the findings of %s are left out, having been erased since", text.Count(n, "run"))
	}
	return a.writeOutput(cmd, output, func(w io.Writer) error { return comparison.Sign(w, a.store, result) })
}

// noteWhatIsLeftOut says what a bundle lacks that its maker may expect in it.
func (a *app) noteWhatIsLeftOut(w io.Writer, exported ledger.Exported) {
	if exported.ID != exported.Record {
		fmt.Fprintf(w, "note: this is one trace of the session %s; give that id to export all of it\n", text.Line(exported.Record))
	}
	a.noteMissingVouchers(w, "bundle", exported.Attestations)
}

// noteMissingVouchers names the third parties that follow the store, and whose word
// a bundle or a folder lacks.
func (a *app) noteMissingVouchers(w io.Writer, what string, vouchers []verify.Attestation) {
	standings, _ := a.store.Standings() // the evidence is sound without them
	for _, s := range standings {
		if !slices.ContainsFunc(vouchers, func(a verify.Attestation) bool { return a.Kind == s.Kind && a.Says == s.Name }) {
			fmt.Fprintf(w, "note: the %s has no %s from %s; get one with `traceforge-mcp checkpoint`, and export again\n",
				what, s.Kind, text.Line(s.Address))
		}
	}
}

// writeOutput sends what write produces to a file, whole or not at all, or to
// standard output.
func (a *app) writeOutput(cmd *cobra.Command, path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return writeStream(cmd.OutOrStdout(), write)
	}
	if a.store.Owns(path) {
		return fmt.Errorf("%s is part of the store; name another file", path)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
		return a.store.WriteFile(path, write)
	}
	device, err := os.OpenFile(path, os.O_WRONLY, 0) // or a pipe, which a rename would replace
	if err != nil {
		return err
	}
	return errors.Join(writeStream(device, write), device.Close())
}

func writeStream(w io.Writer, write func(io.Writer) error) error {
	if term.Is(w) {
		var all strings.Builder
		if err := write(&all); err != nil {
			return err
		}
		_, err := io.WriteString(w, text.JSON(all.String()))
		return err
	}
	buffered := bufio.NewWriter(w)
	if err := write(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}
