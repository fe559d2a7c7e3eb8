// Package stdio serves MCP on a pair of streams. It stands between them and
// mcp-go's transport, to add what real clients need: a limit on a message's
// size, tolerance of byte order marks and blank lines, and an answer to every
// call that came before the end of input.
package stdio

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/mark3labs/mcp-go/server"
)

// MaxMessage is the size of the largest message that is read, in bytes.
const MaxMessage = 16 << 20

// workers is how many calls run at once, so that a slow search holds up no other.
const workers = 32

// Serve answers the messages in in until it ends and every call is answered, ctx
// ends, or out is closed. None of these is an error. A process can run only one
// Serve at a time.
func Serve(ctx context.Context, mcpServer *server.MCPServer, in io.Reader, out io.Writer, log *slog.Logger) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	transport := server.NewStdioServer(mcpServer)
	server.WithWorkerPoolSize(workers)(transport)
	transport.SetErrorLogger(slog.NewLogLogger(log.Handler(), slog.LevelDebug))

	replies := newOutput(out, stop)
	err := transport.Listen(ctx, newInput(in, replies), replies)
	if errors.Is(err, context.Canceled) || ctx.Err() != nil {
		return nil
	}
	return err
}
