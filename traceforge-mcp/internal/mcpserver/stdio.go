package mcpserver

import (
	"context"
	"io"

	"github.com/mark3labs/mcp-go/mcp"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/mcpserver/stdio"
)

// ServeStdio serves MCP on a pair of streams, in the way of [stdio.Serve].
func ServeStdio(ctx context.Context, st *catalog.Store, version string, in io.Reader, out io.Writer) error {
	return newService(st, version).serve(ctx, in, out)
}

func (s *service) serve(ctx context.Context, in io.Reader, out io.Writer) error {
	return stdio.Serve(ctx, s.step, in, out)
}

func (s *service) step(data []byte) stdio.Step {
	m := parseMessage(data)
	return stdio.Step{Writes: s.records(m.tool), Start: func(ctx context.Context) func() mcp.JSONRPCMessage {
		finish := func() {}
		m.later = func(f func()) { finish = f }
		reply := s.mcp.HandleMessage(m.context(ctx), m.envelope)
		return func() mcp.JSONRPCMessage {
			finish()
			return reply
		}
	}}
}
