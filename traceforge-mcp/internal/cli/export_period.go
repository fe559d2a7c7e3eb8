package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/answer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/handover"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
	"agent-evidence.example/mcp.git/verify"
)

// periodFields are the filters that go by what an event seals, so that an export can
// prove itself complete for them.
var periodFields = []string{"agent", "sender", "since", "until"}

func (a *app) addPeriodFlags(cmd *cobra.Command) *filterFlags {
	return a.addFieldFlags(cmd, "runs", slices.DeleteFunc(catalog.Fields(), func(field catalog.Field) bool {
		return !slices.Contains(periodFields, field.Name)
	}))
}

// exportPeriod writes all the runs that the filters select as a folder.
func (a *app) exportPeriod(cmd *cobra.Command, filters *filterFlags, dir string, saved *verify.Checkpoint) error {
	f, err := filters.filter()
	if err != nil {
		return err
	}
	// One who names a bundle's file has forgotten the id, and does not mean the whole store.
	if dir == "" || dir == "-" || strings.EqualFold(filepath.Ext(dir), ".json") {
		return hint.With(errors.New("give a run's id, or the folder for a period's runs"),
			"for example: export --agent ID --since 2026-11-01 --until 2026-11-30 -o november")
	}
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	progress, finish := term.Progress(cmd.ErrOrStderr(), "Writing the runs")
	result, err := handover.Write(ctx, a.store, dir, handover.Options{
		Selection:   verify.Selection{Agent: f.Agent, Sender: f.Sender, Since: f.Since.UTC(), Until: f.Until.UTC()},
		CodeVersion: "traceforge-mcp " + a.version, Saved: saved, Progress: progress,
	})
	finish()
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s, signed with the key %s.\n", text.Line(dir), result.Fingerprint)
	for _, line := range result.Account() {
		fmt.Fprintln(cmd.OutOrStdout(), line)
	}
	printNotes(cmd, answer.MissingVouchers(a.store, "folder", result.Vouchers))
	return nil
}
