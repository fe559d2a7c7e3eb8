// Evidence-verify checks, offline, that an evidence bundle is what the holder
// of a key signed. docs/prove/verify.md is its manual.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/verify"
)

// version is set by the linker in a release.
var version string

const description = `Check, offline, that an evidence bundle is what the holder of a key signed.

Get the key from the signer, never from the bundle. A Pramana deployment serves
its key at /.well-known/pramana-evidence-public-key, and "traceforge-mcp key"
prints a recorder's.

Whoever holds that key can sign another history. With --witness-key or
--timestamp-root, the bundle must prove that a third party saw all of its
events, and the result says by when.

Given the folder that "traceforge-mcp export" writes for a period, it checks every
bundle, and that no run of that period is missing or cut short. With --checkpoint
or --witness-key, that holds against the key's holder too.

Exit status:
  0  valid
  1  tampered or invalid
  2  not checked: an unsupported type or version
  3  not checked: signed by another key
  4  not checked: an unreadable file, a required proof is missing, or bad usage`

var exitCodes = map[verify.Verdict]int{
	verify.Valid:       0,
	verify.Tampered:    1,
	verify.Unsupported: 2,
	verify.KeyMismatch: 3,
	verify.Unreadable:  4,
}

func main() {
	os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
}

func run(args []string, stdout, stderr io.Writer) (exitCode int) {
	var (
		req    request
		asJSON bool
		res    *result // stays nil for --help and --version
	)
	cmd := &cobra.Command{
		Use:                   "evidence-verify BUNDLE_OR_FOLDER --pubkey HEX_OR_FILE [--checkpoint FILE] [--witness-key VKEY] [--timestamp-root PEM] [--json]",
		Long:                  description,
		Example:               "  evidence-verify production-run.json --pubkey sample-public-key.txt",
		Version:               buildVersion(),
		Args:                  cobra.ArbitraryArgs,
		DisableFlagsInUseLine: true,
		CompletionOptions:     cobra.CompletionOptions{DisableDefaultCmd: true},
		SilenceErrors:         true,
		SilenceUsage:          true,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) != 1:
				return fmt.Errorf("expected one bundle or folder, got %d arguments", len(args))
			case req.key == "":
				return errors.New("--pubkey is required: give the signer's public key, or its file")
			case req.checkpoint == "" && cmd.Flags().Changed("checkpoint"):
				return errors.New("--checkpoint is empty: give the saved checkpoint's file")
			}
			req.bundle = args[0]
			res = newResult(req.check())
			return nil
		},
	}
	cmd.Flags().StringVar(&req.key, "pubkey", "", "the signer's public key: `HEX_OR_FILE`, the file being hex or PEM")
	cmd.Flags().StringVar(&req.checkpoint, "checkpoint", "", "also prove the events against the checkpoint saved in `FILE`")
	cmd.Flags().StringArrayVar(&req.witnessKeys, "witness-key", nil, "require a cosignature by the witness with this verifier key: `VKEY`, or its file (may be repeated)")
	cmd.Flags().StringArrayVar(&req.timestampRoots, "timestamp-root", nil, "require a timestamp under a root certificate in this `PEM` file (may be repeated)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as one JSON object, on standard output")
	cmd.SetVersionTemplate("evidence-verify {{.Version}}\n")
	cmd.SetArgs(args)
	cmd.SetOut(stdout)
	if err := cmd.Execute(); err != nil {
		res = newResult(nil, &hintError{err, "usage: " + cmd.Use})
	}
	if res == nil {
		return 0
	}

	var err error
	switch {
	case asJSON:
		err = res.writeJSON(stdout)
	case res.Verdict == verify.Valid:
		_, err = io.WriteString(stdout, res.text())
	default:
		fmt.Fprint(stderr, res.text())
	}
	if err != nil {
		fmt.Fprintf(stderr, "evidence-verify: error: write the result: %v\n", err)
		return exitCodes[verify.Unreadable]
	}
	return exitCodes[res.Verdict]
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
