package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/team"
)

// urlVariable names a team's server.
const urlVariable = "TRACEFORGE_URL"

var (
	// teamCommands go to the team's server.
	teamCommands = []string{"import", "list", "show", "calls", "stats", "export"}
	// ownCommands choose for themselves, are a server, or need no store.
	ownCommands = []string{"hook", "serve", "test", "help", "completion", cobra.ShellCompRequestCmd}
)

// chooseServer sets a.server if cmd is to go there. It refuses a command that cannot, which
// would otherwise work on a store that the user does not mean. A flag that names a store on
// this machine comes before the variable.
func (a *app) chooseServer(cmd *cobra.Command) (err error) {
	address := strings.TrimSpace(os.Getenv(urlVariable))
	top := cmd
	for top.HasParent() && top.Parent().HasParent() {
		top = top.Parent()
	}
	switch {
	case address == "" || a.home != "" || cmd.Flags().Changed("pubkey") || slices.Contains(ownCommands, top.Name()):
		return nil
	case slices.Contains(teamCommands, top.Name()):
		a.server, err = team.NewOutbox(a.store.Dir(), address)
		return err
	case !cmd.HasParent():
		return hint.With(fmt.Errorf("%s is set, but MCP on standard input cannot go to a team's server", urlVariable),
			"point the client at the server's /mcp, or pass --home for a store on this machine")
	}
	return cannotGoToServer("`" + top.Name() + "`")
}

func cannotGoToServer(what string) error {
	return hint.With(fmt.Errorf("%s is set, but %s cannot go to a team's server", urlVariable, what),
		"run it on the server's machine; for a store on this one, pass --home or unset "+urlVariable)
}
