// Package stdio serves MCP on a pair of streams, a message to a line. It takes
// the place of mcp-go's transport, which has no limit on a line, refuses
// batches, answers cancelled requests and drops what is running when input ends.
//
// pramana-mcp and traceforge-mcp must behave alike and cannot import each other,
// so each has this package. The two copies differ only in serve.go, which
// decides when a message is handled, and in its test. A test holds them to that.
package stdio

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json" // as mcp-go's types expect
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"golang.org/x/sync/semaphore"
)

// So many messages, and so many bytes of them, may wait for their replies.
// Beyond that no more input is read until some have been answered.
const (
	maxOpen      = 8192
	maxOpenBytes = 2 * MaxMessage
)

// batchProtocol is the one revision of MCP that has batches.
const batchProtocol = "2025-03-26"

// probeEvery is how often a server whose input has ended checks that anyone is
// still reading its output.
const probeEvery = 500 * time.Millisecond

// errCancelled is why a request's context ends when the client cancels it.
var errCancelled = errors.New("the client cancelled the request")

// request is a message from the client, from when it is read until it is answered.
type request struct {
	data   []byte
	method mcp.MCPMethod
	id     string // from idKey, and "" for a notification
	// ownReply is set if the transport answers by itself, and then there is no data.
	// acknowledgement, if set, is sent before that reply.
	ownReply, acknowledgement mcp.JSONRPCMessage

	ctx    context.Context
	cancel context.CancelCauseFunc
	batch  *batch // nil for a message that had a line to itself
	place  int    // in the batch
}

func (r *request) cancelled() bool { return errors.Is(context.Cause(r.ctx), errCancelled) }

// weight is how much of maxOpenBytes a request takes up.
func (r *request) weight() int64 { return max(int64(len(r.data)), maxOpenBytes/maxOpen) }

// batch gathers the replies that go out together on one line.
type batch struct {
	replies []mcp.JSONRPCMessage // nil where there is none
	waiting int
}

// conn is a connection to a client.
type conn struct {
	in       io.Reader
	out      io.Writer
	schedule func(*request)
	protocol string // as agreed by initialize
	hurry    func() // ends the context of every request

	room *semaphore.Weighted
	open sync.WaitGroup

	// reading is held by the reading goroutine, except while it waits for input.
	reading sync.Mutex
	stopped bool

	mu   sync.Mutex          // guards byID and the batches
	byID map[string]*request // the open requests that are to be answered

	writing  sync.Mutex
	writeErr error
}

func newConn(in io.Reader, out io.Writer) *conn {
	return &conn{in: in, out: out, room: semaphore.NewWeighted(maxOpenBytes), byID: map[string]*request{}}
}

// serve passes each message to schedule, in order, until the input or ctx ends.
// schedule must not block, and must see that [conn.answer] is called once for
// each. serve returns when every whole line that it has read is answered, though
// a Read of the input may still be blocked.
//
// If the output fails, every request's context ends, and the input is still read.
func (c *conn) serve(ctx context.Context, schedule func(*request)) error {
	calls, hurry := context.WithCancel(ctx)
	defer hurry()
	c.schedule, c.hurry = schedule, hurry

	ended := make(chan error, 1)
	c.reading.Lock()
	go func() {
		defer c.reading.Unlock()
		ended <- c.read(calls)
	}()
	var readErr error
	select {
	case readErr = <-ended:
	case <-ctx.Done():
		c.reading.Lock()
		c.stopped = true
		c.reading.Unlock()
	}
	c.drain()
	return cmp.Or(readErr, c.writeErr)
}

// Read waits for input. Only here can the connection be stopped, so every whole
// line that was read before has been scheduled by then.
func (c *conn) Read(b []byte) (int, error) {
	c.reading.Unlock()
	n, err := c.in.Read(b)
	c.reading.Lock()
	if c.stopped {
		return 0, io.ErrClosedPipe
	}
	return n, err
}

func (c *conn) read(ctx context.Context) error {
	lines := bufio.NewReaderSize(c, 64<<10)
	for {
		line, over, err := readLine(lines)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return fmt.Errorf("read a message: %w", err)
		case over:
			c.admit(ctx, refuse(line, mcp.INVALID_REQUEST, fmt.Sprintf("the message is over the limit of %d MiB, "+
				"and nothing was done; send less, such as the start of a long text", MaxMessage>>20)))
		case len(line) == 0:
		case line[0] == '[':
			c.admitBatch(ctx, line)
		default:
			c.admit(ctx, parse(line))
		}
		if err != nil {
			return nil
		}
	}
}

func (c *conn) admitBatch(ctx context.Context, line []byte) {
	members, refused := parseBatch(line)
	if refused == nil && c.protocol != batchProtocol {
		refused = refuse(nil, mcp.INVALID_REQUEST,
			"only protocol "+batchProtocol+" has batches; send each message on a line of its own")
	}
	if refused != nil {
		c.admit(ctx, refused)
		return
	}
	b := &batch{replies: make([]mcp.JSONRPCMessage, len(members)), waiting: len(members)}
	for i, r := range members {
		r.batch, r.place = b, i
		c.admit(ctx, r)
	}
}

// admit waits until there is room for a request, and schedules it. A
// cancellation takes effect at once.
func (c *conn) admit(ctx context.Context, r *request) {
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	if r.method == mcp.MethodNotificationCancelled && r.id == "" {
		c.cancel(idKey(paramsOf(r).RequestID))
		r.cancel(nil)
		c.reply(r, nil)
		return
	}
	if r.method == mcp.MethodInitialize {
		c.protocol = mcp.NegotiateLegacyVersion(paramsOf(r).ProtocolVersion)
	}
	_ = c.room.Acquire(context.WithoutCancel(ctx), r.weight()) // only an ended context can fail it
	c.open.Add(1)
	if r.id != "" {
		c.mu.Lock()
		c.byID[r.id] = r
		c.mu.Unlock()
	}
	c.schedule(r)
}

func (c *conn) cancel(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.byID[id]; r != nil && r.method != mcp.MethodInitialize { // which MCP lets nobody cancel
		r.cancel(errCancelled)
		delete(c.byID, id)
	}
}

// answer ends a request. It sends the reply, unless that is nil or the client
// has cancelled the request.
func (c *conn) answer(r *request, reply mcp.JSONRPCMessage) {
	c.mu.Lock()
	if c.byID[r.id] == r {
		delete(c.byID, r.id)
	}
	c.mu.Unlock()
	r.cancel(nil)
	if r.cancelled() {
		reply = nil
	} else if r.acknowledgement != nil {
		c.send(r.acknowledgement)
	}
	c.reply(r, reply)
	c.room.Release(r.weight())
	c.open.Done()
}

// reply sends a reply by itself, or with the rest of its batch once that is whole.
func (c *conn) reply(r *request, reply mcp.JSONRPCMessage) {
	if b := r.batch; b != nil {
		c.mu.Lock()
		b.replies[r.place], reply = reply, nil
		b.waiting--
		if b.waiting == 0 {
			all := slices.DeleteFunc(b.replies, func(m mcp.JSONRPCMessage) bool { return m == nil })
			if len(all) > 0 {
				reply = all
			}
		}
		c.mu.Unlock()
	}
	if reply != nil {
		c.send(reply)
	}
}

func (c *conn) send(message mcp.JSONRPCMessage) {
	c.write(func() error { return json.NewEncoder(c.out).Encode(message) })
}

func (c *conn) write(do func() error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.writeErr != nil {
		return
	}
	if err := do(); err != nil {
		c.writeErr = fmt.Errorf("write a reply: %w", err)
		c.hurry()
	}
}

// drain waits until every request has ended.
func (c *conn) drain() {
	drained := make(chan struct{})
	go func() {
		c.open.Wait()
		close(drained)
	}()
	for {
		select {
		case <-drained:
			return
		case <-time.After(probeEvery):
			c.write(c.probe)
		}
	}
}

// probe finds out whether the client was killed, which only a write shows. It
// writes a space, which JSON allows before the reply that is still to come.
func (c *conn) probe() (err error) {
	c.mu.Lock()
	due := len(c.byID) > 0
	c.mu.Unlock()
	if due {
		_, err = io.WriteString(c.out, " ")
	}
	return err
}
