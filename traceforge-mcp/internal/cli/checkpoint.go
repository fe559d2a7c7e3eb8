package cli

import (
	"crypto/ed25519"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/verify"
)

func (a *app) checkpointCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "checkpoint",
		Short: "Print the signed checkpoint, to keep somewhere else",
		Long: "Print the store's signed checkpoint: a few lines that commit to every event so far.\n" +
			"Commit it to git or mail it to an auditor. `audit --checkpoint` then shows any later\n" +
			"rollback or rewrite, even by whoever holds the key.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			note, err := a.store.Checkpoint()
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(note)
			return err
		},
	}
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
