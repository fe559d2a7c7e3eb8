// Package proxy sits between an MCP client and a stdio server, and records the
// tool calls that pass. It relays lines and parses a copy, so it works with any
// revision of the protocol. docs/record/proxy.md describes what is recorded.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/child"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
)

// How long the server gets at each step of a shutdown.
const (
	exitDelay = 5 * time.Second         // from the end of its input to SIGTERM
	killDelay = 1500 * time.Millisecond // from SIGTERM to SIGKILL; clients give the proxy 2 s
	// drainDelay is how long the output of a server that has exited may be
	// silent, since a process that it left behind can hold the pipe open.
	drainDelay = 200 * time.Millisecond
)

// Proxy is one run of a server.
type Proxy struct {
	Store   *catalog.Store
	Command []string // the server and its arguments
	// Agent is the id to record under. If empty, it is the client's own name.
	Agent string
	// BestEffort forwards a call that could not be recorded. Otherwise the
	// client gets an error, and the server never sees the call.
	BestEffort bool
	// Link is set below a command that is being recorded, whose trace then gets
	// the calls, or below one that is being replayed, whose record answers them.
	Link *gateway.Link

	// Stdin and Stdout are the client's ends. Stderr is handed to the server.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Warn is told of whatever could not be recorded.
	Warn func(error)
}

// watcher sees the lines that pass.
type watcher interface {
	// fromClient says whether a line goes on to the server, and what the client
	// gets at once, if anything.
	fromClient(line []byte) (answer []byte, forward bool)
	fromServer(line []byte)
	// oversized says whether a line that is too long to read is passed on.
	oversized() (forward bool)
	// close is told how the server ended.
	close(exit string)
}

// Run starts the server and relays until it has exited, then returns its exit
// code: 128 plus the number of the signal, if one ended it. The server is
// stopped when the client goes or ctx ends. A read of Stdin may outlast Run.
func (p *Proxy) Run(ctx context.Context) (code int, err error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	server, toServer, fromServer, err := p.start(running)
	if err != nil {
		return 0, fmt.Errorf("start the server: %w", err)
	}
	defer fromServer.Close()

	var s watcher = newSession(p)
	if p.Link != nil && p.Link.Tools != nil {
		s = standIn{p.Link.Tools}
	}
	hangUp := func() {
		toServer.Close()
		time.AfterFunc(exitDelay, stop)
	}
	client := &lineWriter{w: p.Stdout, failed: hangUp}
	go func() {
		defer hangUp()
		relay(p.Stdin, &lineWriter{w: toServer, failed: hangUp}, s.oversized, func(line []byte) bool {
			answer, forward := s.fromClient(line)
			client.write(answer)
			return forward
		})
	}()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		relay(fromServer, client, s.oversized, func(line []byte) bool {
			s.fromServer(line)
			return true
		})
	}()

	waitErr := server.Wait()
	if server.ProcessState == nil {
		return 0, fmt.Errorf("wait for the server: %w", waitErr)
	}
	fromServer.serverExited()
	select {
	case <-drained:
	case <-ctx.Done():
		select {
		case <-drained:
		case <-time.After(drainDelay): // the client has stopped reading
		}
	}
	s.close(server.ProcessState.String())
	return child.ExitCode(server.ProcessState), nil
}

func (p *Proxy) start(ctx context.Context) (*exec.Cmd, io.WriteCloser, *output, error) {
	server := exec.CommandContext(ctx, p.Command[0], p.Command[1:]...)
	toServer, err := server.StdinPipe()
	if err != nil {
		return nil, nil, nil, err
	}
	// StdoutPipe would be closed by Wait, with the last answers still in it.
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	defer w.Close()
	server.Stdout, server.Stderr, server.WaitDelay = w, p.Stderr, killDelay
	server.Cancel = func() error {
		toServer.Close()
		return server.Process.Signal(syscall.SIGTERM) // Windows has none, and waits for the kill
	}
	if err := server.Start(); err != nil {
		return nil, nil, nil, errors.Join(err, r.Close())
	}
	return server, toServer, &output{pipe: r}, nil
}

// output is the server's standard output. Once the server has exited, it ends
// after [drainDelay] of silence, on systems whose pipes take a deadline.
type output struct {
	pipe   *os.File
	exited atomic.Bool
}

func (o *output) Read(p []byte) (int, error) {
	if o.exited.Load() {
		o.serverExited()
	}
	return o.pipe.Read(p)
}

func (o *output) serverExited() {
	o.exited.Store(true)
	_ = o.pipe.SetReadDeadline(time.Now().Add(drainDelay))
}

func (o *output) Close() error { return o.pipe.Close() }
