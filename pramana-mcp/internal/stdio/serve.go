package stdio

import (
	"context"
	"io"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// workers is how many calls run at once, so that a slow search holds up no other.
const workers = 32

// Serve answers the messages in in, until it or ctx ends and every whole line
// that was read is answered. Calls of tools run side by side. Any other message,
// such as a ping, is answered in the order sent, and waits for no call.
func Serve(ctx context.Context, mcpServer *server.MCPServer, in io.Reader, out io.Writer) error {
	c := newConn(in, out)
	arrived, calls := make(chan *request, maxOpen), make(chan *request, maxOpen)
	defer close(arrived)
	go func() {
		defer close(calls)
		for r := range arrived {
			switch {
			case r.ownReply != nil:
				c.answer(r, r.ownReply)
			case r.method == mcp.MethodToolsCall:
				calls <- r
			default:
				c.answer(r, mcpServer.HandleMessage(r.ctx, r.data))
			}
		}
	}()
	for range workers {
		go func() {
			for r := range calls {
				c.answer(r, c.call(mcpServer, r))
			}
		}()
	}
	return c.serve(ctx, func(r *request) { arrived <- r })
}

// call runs a tool, and returns its reply once all of its progress has been
// sent. Clients treat progress after a reply as a fault of the connection.
func (c *conn) call(mcpServer *server.MCPServer, r *request) (reply mcp.JSONRPCMessage) {
	if r.cancelled() {
		return nil
	}
	progress := make(session, 100) // mcp-go drops what does not fit
	go func() {
		defer close(progress)
		reply = mcpServer.HandleMessage(mcpServer.WithContext(r.ctx, progress), r.data)
	}()
	for notification := range progress {
		if !r.cancelled() {
			c.send(notification)
		}
	}
	return reply
}

// session is where mcp-go puts the notifications of one call.
type session chan mcp.JSONRPCNotification

func (s session) NotificationChannel() chan<- mcp.JSONRPCNotification { return s }

func (session) Initialize()       {}
func (session) Initialized() bool { return true }
func (session) SessionID() string { return "" }
