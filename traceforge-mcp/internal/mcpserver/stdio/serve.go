package stdio

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
)

// A Step is a message that is ready to be handled.
type Step struct {
	// Writes says that Start only queues a write, and that finish waits for it.
	Writes bool
	// Start handles the message. Its finish returns the reply, or nil for none.
	Start func(ctx context.Context) (finish func() mcp.JSONRPCMessage)
}

// Serve answers the messages in in, until it or ctx ends and every whole line
// that was read is answered.
//
// Messages take effect, and are answered, in the order sent, except that a ping
// does not wait for a call. Writes that follow one another are all started
// before the first must finish, so that they can share a commit. A write is
// carried out even if it is cancelled or out fails.
func Serve(ctx context.Context, prepare func(message []byte) Step, in io.Reader, out io.Writer) error {
	p := &pipeline{
		conn: newConn(in, out), prepare: prepare, arrived: make(chan *turn, maxOpen), started: make(chan *turn, maxOpen),
	}
	defer close(p.arrived)
	go p.startWrites()
	go p.answerInTurn()
	return p.serve(ctx, p.queue)
}

// pipeline takes each message through two stages, so that the goroutine that
// reads the input never waits for the store.
type pipeline struct {
	*conn
	prepare          func([]byte) Step
	arrived, started chan *turn
	reads            sync.WaitGroup // the turns that a later write must not overtake
	calls            atomic.Int64   // the turns that may be slow
}

// turn is a request in the pipeline.
type turn struct {
	*request
	Step
	finish func() mcp.JSONRPCMessage
}

func (t *turn) isCall() bool {
	return t.method == mcp.MethodToolsCall || t.method == mcp.MethodResourcesRead
}

func (p *pipeline) queue(r *request) {
	t := &turn{request: r}
	if r.ownReply == nil {
		t.Step = p.prepare(r.data)
	}
	if t.isCall() {
		p.calls.Add(1)
	}
	if r.method == mcp.MethodPing && p.calls.Load() > 0 {
		go func() { p.answer(r, t.Start(r.ctx)()) }()
		return
	}
	p.arrived <- t
}

// startWrites starts each write as soon as the reads before it are done.
func (p *pipeline) startWrites() {
	defer close(p.started)
	for t := range p.arrived {
		if t.Writes {
			p.reads.Wait()
			t.finish = t.Start(t.ctx)
		} else {
			p.reads.Add(1)
		}
		p.started <- t
	}
}

// answerInTurn finishes the writes, and handles any other message when all that
// came before it is on disk.
func (p *pipeline) answerInTurn() {
	for t := range p.started {
		reply := t.ownReply
		if t.Writes {
			reply = t.finish()
		} else {
			if reply == nil && !t.cancelled() {
				reply = t.Start(t.ctx)()
			}
			p.reads.Done()
		}
		if t.isCall() {
			p.calls.Add(-1)
		}
		p.answer(t.request, reply)
	}
}
