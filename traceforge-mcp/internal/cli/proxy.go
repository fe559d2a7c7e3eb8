package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/proxy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/recorder"
)

func (a *app) proxyCommand() *cobra.Command {
	var p proxy.Proxy
	cmd := &cobra.Command{
		Use:   "proxy [flags] -- COMMAND...",
		Short: "Run a stdio MCP server, and record its tool calls",
		Long: "Run a stdio MCP server and pass its bytes through unchanged. Each tool call is recorded\n" +
			"before it is forwarded, and then its result. The exit code is the server's.",
		Example: "  traceforge-mcp proxy --agent desktop -- /usr/local/bin/my-server --its-flag",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return hint.With(errors.New("no server to run"),
					"put its command after --, as in `traceforge-mcp proxy -- my-server`")
			}
			ctx, stop := untilInterrupted(cmd)
			defer stop()
			// A client that has gone must not end the proxy before its server.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

			p.Store, p.Command = a.store, args
			if err := joinRun(ctx, &p); err != nil {
				return err
			}
			p.Stdin, p.Stdout, p.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			p.Warn = func(err error) { printError(p.Stderr, err) }
			code, err := p.Run(ctx)
			if err == nil && code != 0 {
				return exitCode(code)
			}
			return err
		},
	}
	cmd.Flags().SetInterspersed(false) // the flags after the command are the server's
	cmd.Flags().StringVar(&p.Agent, "agent", "", "the agent `id` to record under (default the name that the client gives)")
	cmd.Flags().BoolVar(&p.BestEffort, "best-effort", false, "forward a call even if it could not be recorded")
	return cmd
}

// joinRun ties p to the `run` or `replay` that it was started under, if any. An
// MCP client hides most variables from a server, so the run names the store.
func joinRun(ctx context.Context, p *proxy.Proxy) (err error) {
	p.Link, err = gateway.FindLink(ctx, os.Getenv("PATH"))
	if p.Link == nil || p.Link.Tools != nil {
		return err
	}
	p.Agent = cmp.Or(p.Agent, p.Link.Agent)
	if p.Link.Home != p.Store.Dir() {
		if p.Store, err = recorder.Open(p.Link.Home); err != nil {
			return err
		}
	}
	return nil
}
