package cli

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/mcpserver"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
)

func (a *app) serveStdio(cmd *cobra.Command, _ []string) error {
	if term.Is(cmd.InOrStdin()) {
		fmt.Fprintln(cmd.ErrOrStderr(),
			"traceforge-mcp: waiting for an MCP client on standard input; `traceforge-mcp --help` lists the commands")
	}
	signal.Ignore(syscall.SIGPIPE) // a client that dies must not take its last writes with it
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal does not wait

	err := mcpserver.ServeStdio(ctx, a.store, a.version, cmd.InOrStdin(), cmd.OutOrStdout())
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}
