package cli

import (
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/sumdb/note"

	"agent-evidence.example/mcp.git/verify"
)

func (a *app) keyCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Print the store's public key",
		Long: "Print the public key, in hex, that checks this store's bundles and checkpoints.\n" +
			"Give it to an auditor ahead of time, and not together with the evidence.\n" +
			"Its fingerprint, which a report and evidence-verify show, goes to standard error.\n" +
			"A witness's operator needs --format note, whose part before the first + is the log's origin.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			key, written, err := a.publicKey(strings.ToLower(format))
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.ErrOrStderr(), "fingerprint:", verify.Fingerprint(key))
			_, err = fmt.Fprintln(cmd.OutOrStdout(), written)
			return err
		},
	}
	cmd.Flags().StringVar(&format, "format", "hex", "hex, or note for the log's verifier key")
	_ = cmd.RegisterFlagCompletionFunc("format", completeWords([]string{"hex", "note"}))
	return cmd
}

// publicKey returns the store's key, and that as it is written in a format.
func (a *app) publicKey(format string) (key ed25519.PublicKey, written string, err error) {
	if format != "hex" && format != "note" {
		return nil, "", fmt.Errorf("unknown format %q: use hex or note", format)
	}
	key, err = a.store.Init()
	if err != nil || format == "hex" {
		return key, hex.EncodeToString(key), err
	}
	checkpoint, _, err := a.store.SignedCheckpoint()
	if err != nil {
		return nil, "", err
	}
	written, err = note.NewEd25519VerifierKey(checkpoint.Origin, key)
	return key, written, err
}
