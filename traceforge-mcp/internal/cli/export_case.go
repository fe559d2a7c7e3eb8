package cli

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/answer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/cases"
)

// addCaseFlags adds the flags of export that only a case takes.
func addCaseFlags(cmd *cobra.Command) *cases.Options {
	o := new(cases.Options)
	cmd.Flags().StringArrayVar(&o.Replace, "replace", nil,
		"in a case, put a stand-in for this `TEXT`, such as a name; may be repeated")
	cmd.Flags().StringArrayVar(&o.Ignore, "ignore", nil,
		"in a case, have every test leave out this `KEY` or regular expression; may be repeated")
	return o
}

// checkCaseOptions refuses options that another format would pass over in silence.
func checkCaseOptions(o *cases.Options, isCase bool) error {
	if !isCase && len(o.Replace)+len(o.Ignore)+len(o.Command) > 0 {
		return errors.New("--replace, --ignore and a command go only with --format case")
	}
	return nil
}

// exportCase writes a run as a case, which keeps the rules of one that it replaces.
func (a *app) exportCase(cmd *cobra.Command, q *answer.Export, path string) error {
	o := &q.Case
	if _, err := compare.ParseIgnore(o.Ignore); err != nil {
		return err
	}
	player, err := new(playerFlags).player(a.store.Dir())
	if err != nil {
		return err
	}
	for _, arg := range o.Command {
		if player.WithoutSecrets(arg) != arg {
			return errors.New("the command holds a key or a token, which must not go into a case; pass it in the environment")
		}
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		old, err := cases.ReadBytes(path)
		if err != nil {
			return err // or a case's rules would be lost with it
		}
		if casefile.Is(old) {
			o.Old = old
		}
	}
	var file bytes.Buffer
	if err := a.ask(cmd.Context(), cmd, q, &file); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return a.writeOutput(cmd, path, func(w io.Writer) error {
		_, err := file.WriteTo(w)
		return err
	})
}
