package cli

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/witness"
	"agent-evidence.example/mcp.git/verify"
)

func (a *app) checkpointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "checkpoint",
		Short: "Print the signed checkpoint, or have third parties vouch for it",
		Long: "Print the store's signed checkpoint: a few lines that commit to every event so far.\n" +
			"Commit it to git or mail it to an auditor. `audit --checkpoint` then shows any later\n" +
			"rollback or rewrite, even by whoever holds the key.\n\n" +
			"With --witness or --timestamp, third parties sign it first. Their word is kept, and\n" +
			"later bundles prove it. They are sent the store's id, its size and hashes, and no content.\n" +
			"Exit 0: all have signed. Exit 1: a witness refused the history, or the store fails a check.\n" +
			"Exit 2: one could not be reached or gave no good answer.",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{errorExitCode: "2"},
	}
	attesting := newAttesting(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		parties, err := attesting.parties()
		switch {
		case err != nil:
			return err
		case parties != nil:
			return a.attest(cmd, parties)
		}
		clear(cmd.Annotations) // nobody is asked, so exit 1 is no verdict
		note, err := a.store.Checkpoint()
		if err == nil {
			_, err = cmd.OutOrStdout().Write(note)
		}
		return err
	}
	return cmd
}

// attest has the parties sign the checkpoint, and prints it unless one refuses.
func (a *app) attest(cmd *cobra.Command, parties []witness.Party) error {
	stderr := cmd.ErrOrStderr()
	round, err := witness.Ask(cmd.Context(), a.store, parties)
	if _, tampered := errors.AsType[*ledger.TamperError](err); tampered {
		printError(stderr, err)
		return exitCode(1)
	} else if err != nil {
		return err
	}
	var refused, failed bool
	for _, answer := range round.Answers {
		for _, word := range answer.Attested {
			fmt.Fprintf(stderr, "%s %v\n", text.Count(word.Checkpoint.Size, "event"), word.Attestation)
		}
		switch {
		case answer.Refused:
			fmt.Fprintf(stderr, "REFUSED: the witness at %s does not accept this store's history: %v.\n",
				answer.Address, answer.Err)
		case answer.Err != nil:
			printError(stderr, fmt.Errorf("no %s from %s: %w", answer.Kind, answer.Address, answer.Err))
		}
		refused, failed = refused || answer.Refused, failed || answer.Err != nil
	}
	if refused {
		fmt.Fprintln(stderr, "THE STORE WAS ROLLED BACK OR REWRITTEN, as by restoring an old backup, or a copy of it is in use elsewhere.\n"+
			"Keep its folder for inspection. No witness that saw the other history will vouch for this one.")
		return exitCode(1)
	}
	if _, err = cmd.OutOrStdout().Write(round.Note); err == nil && failed {
		return exitCode(2)
	}
	return err
}

// savedCheckpoint reads the file that a --checkpoint flag names, if the flag
// was given. A nil key means the store's own.
func (a *app) savedCheckpoint(cmd *cobra.Command, path string, key ed25519.PublicKey) (_ *verify.Checkpoint, err error) {
	if !cmd.Flags().Changed("checkpoint") {
		return nil, nil
	}
	if key == nil {
		if key, err = a.store.PublicKey(); err != nil {
			return nil, err
		}
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the saved checkpoint: %w", err)
	}
	defer f.Close()
	saved, err := verify.ReadCheckpoint(f, key)
	if err != nil {
		return nil, fmt.Errorf("read the saved checkpoint %s: %w", path, err)
	}
	return &saved, nil
}
