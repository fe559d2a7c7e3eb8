package mcpserver

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"golang.org/x/sync/semaphore"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/store"
)

// So many messages, and so many bytes of them, may wait for their replies.
// Beyond that no more input is read until some have been answered.
const (
	maxInFlight      = 8192
	maxInFlightBytes = 2 * maxMessage
)

// ServeStdio serves MCP on a pair of streams, a message to a line, until in or
// ctx ends. It returns once it has answered every whole line that it has read,
// though a Read of in may still be blocked.
//
// Messages take effect, and are answered, in the order sent. Writes that follow
// one another share commits. If out fails, the writes that were sent are stored
// all the same.
func ServeStdio(ctx context.Context, st *store.Store, version string, in io.Reader, out io.Writer) error {
	return newService(st, version).serve(ctx, in, out)
}

// pipeline is a connection, served by two goroutines: one reads messages and
// queues their writes, and one answers them in turn. mcp-go's own loop keeps no
// order, and drops what is running at the end of input.
type pipeline struct {
	*service
	in    io.Reader
	jobs  chan job
	room  *semaphore.Weighted // in bytes
	reads sync.WaitGroup      // the jobs that a later write must not overtake

	// reading is held by the reading goroutine, but while it waits for input.
	reading sync.Mutex
	stopped bool
	readErr error
}

// job is a message that awaits its turn to be answered.
type job struct {
	size  int64
	reply func() mcp.JSONRPCMessage // returns nil for a notification
}

func (s *service) serve(ctx context.Context, in io.Reader, out io.Writer) error {
	p := &pipeline{service: s, in: in, jobs: make(chan job, maxInFlight), room: semaphore.NewWeighted(maxInFlightBytes)}
	calls, hurry := context.WithCancel(ctx) // cuts a search short, and never a write
	defer hurry()

	p.reading.Lock()
	go func() {
		defer p.reading.Unlock()
		p.stop(p.read(calls))
	}()
	defer context.AfterFunc(ctx, func() {
		p.reading.Lock()
		defer p.reading.Unlock()
		p.stop(nil)
	})()

	var writeErr error
	encoder := json.NewEncoder(out)
	for j := range p.jobs {
		if reply := j.reply(); reply != nil && writeErr == nil {
			if err := encoder.Encode(reply); err != nil {
				writeErr = fmt.Errorf("write a reply: %w", err)
				hurry()
			}
		}
		p.room.Release(j.size)
	}
	return cmp.Or(p.readErr, writeErr)
}

// stop ends the jobs. The caller holds p.reading.
func (p *pipeline) stop(err error) {
	if !p.stopped {
		p.stopped, p.readErr = true, err
		close(p.jobs)
	}
}

// Read waits for input. Only here can the pipeline be stopped, so every whole
// line that was read before is a job by then.
func (p *pipeline) Read(b []byte) (int, error) {
	p.reading.Unlock()
	n, err := p.in.Read(b)
	p.reading.Lock()
	if p.stopped {
		return 0, io.ErrClosedPipe
	}
	return n, err
}

func (p *pipeline) read(ctx context.Context) error {
	lines := bufio.NewReaderSize(p, 64<<10)
	for {
		line, over, err := readLine(lines)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return fmt.Errorf("read a message: %w", err)
		case over:
			p.jobs <- job{reply: func() mcp.JSONRPCMessage { return refuse(line, mcp.INVALID_REQUEST, tooLong) }}
		case len(line) > 0:
			p.dispatch(ctx, line)
		}
		if err != nil {
			return nil
		}
	}
}

// dispatch queues a write with the store at once, and leaves any other message
// to be handled in its turn, when all that came before it is on disk.
func (p *pipeline) dispatch(ctx context.Context, line []byte) {
	m := parseMessage(line)
	handle := func() mcp.JSONRPCMessage { return explain(line, p.mcp.HandleMessage(m.context(ctx), m.envelope)) }
	if m.method == string(mcp.MethodNotificationCancelled) {
		handle() // now, while its request still runs
		return
	}

	size := int64(len(line))
	_ = p.room.Acquire(context.WithoutCancel(ctx), size) // which only an ended context can fail
	if !p.records(m.tool) {
		p.reads.Add(1)
		p.jobs <- job{size, func() mcp.JSONRPCMessage {
			defer p.reads.Done()
			return handle()
		}}
		return
	}

	p.reads.Wait()
	finish := func() {}
	m.later = func(f func()) { finish = f }
	reply := handle()
	p.jobs <- job{size, func() mcp.JSONRPCMessage {
		finish()
		return reply
	}}
}
