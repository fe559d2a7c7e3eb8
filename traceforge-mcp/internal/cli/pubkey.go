package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/atomicfile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/httpserver/viewer"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/query"
	"agent-evidence.example/mcp.git/verify"
)

// maxBundle is the limit on a bundle that is read as a conversation, which takes about
// four times its size in memory.
const maxBundle = 1 << 30

// addPubkeyFlag lets a command that only reads check what it reads with an auditor's key.
// The store may then be a copy with no private key, or a backup's file.
func (a *app) addPubkeyFlag(cmd *cobra.Command) *cobra.Command {
	var pubkey string
	cmd.Flags().StringVar(&pubkey, "pubkey", "",
		"check with this public `KEY` (hex, or a file); --home may then be a backup, and no private key is needed")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("pubkey") {
			return nil
		}
		key, err := readFileOrText("--pubkey", pubkey, verify.ReadPublicKey)
		if err == nil {
			a.store = catalog.OpenCopy(a.store.Dir(), key)
		}
		return err
	}
	return cmd
}

// namesBundle reports whether a command's argument is a bundle's file, and not a run's id.
func (a *app) namesBundle(arg string) bool {
	info, err := os.Stat(arg)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	if a.store.AuditorKey() != nil {
		return true
	}
	_, err = a.store.Resolve(arg)
	return err != nil
}

// readBundle checks the bundle in a file, and reads its run. If it was tampered with, it
// says so and returns exit code 1.
func (a *app) readBundle(cmd *cobra.Command, path string) (*query.Run, error) {
	key := a.store.AuditorKey()
	if key == nil {
		return nil, hint.With(fmt.Errorf("%s is a file, and a bundle is shown only once it has been checked", path),
			"give its signer's public key with --pubkey")
	}
	info, err := os.Stat(path)
	if err == nil && info.Size() > maxBundle {
		return nil, hint.With(fmt.Errorf("%s is over the limit of %d GiB for reading a bundle", path, maxBundle>>30),
			"evidence-verify checks one of any size")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	bundle, err := catalog.OpenBundle(data, key)
	if errors.As(err, new(*verify.TamperError)) {
		printError(cmd.ErrOrStderr(), hint.With(fmt.Errorf("%s: %w", path, err), "evidence-verify lists every fault"))
		return nil, exitCode(1)
	}
	if err != nil {
		return nil, fmt.Errorf("%s was not checked: %w", path, err)
	}
	return query.FromBundle(bundle)
}

// exportBundleFile writes the report of the bundle in a file.
func (a *app) exportBundleFile(cmd *cobra.Command, path, format, output string) error {
	if !strings.EqualFold(format, "html") {
		return fmt.Errorf("%s is a file, of which only a report can be made: add --format html", path)
	}
	r, err := a.readBundle(cmd, path)
	if err != nil {
		return err
	}
	write := func(w io.Writer) error { return viewer.WriteBundleReport(w, r, filepath.Base(path), a.version) }
	bundle, _ := os.Stat(path)
	if target, err := os.Stat(output); err == nil && os.SameFile(bundle, target) {
		return fmt.Errorf("%s is the evidence itself; name another file", output)
	}
	return a.writeOutputBy(atomicfile.Write, cmd, output, write) // which, unlike the store's way, makes no store
}
