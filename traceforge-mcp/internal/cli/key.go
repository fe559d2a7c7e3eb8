package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) keyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "key",
		Short: "Print the store's public key",
		Long: "Print the public key, in hex, that checks this store's bundles and checkpoints.\n" +
			"Give it to an auditor ahead of time, and not together with the evidence.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			key, err := a.store.Init()
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%x\n", []byte(key))
			return err
		},
	}
}
