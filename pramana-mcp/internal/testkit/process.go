// Package testkit holds what the module's tests share: a client that drives a
// server's process with raw lines, so that a test controls and sees every byte; a
// signed bundle; and the way to outside data.
package testkit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
)

// Message is one line from the server.
type Message struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  jsontext.Value `json:"params"`
	Result  Result         `json:"result"`
	Error   struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

// Result is the result of a tool call.
type Result struct {
	Content []struct {
		Text string `json:"text"`
	} `json:"content"`
	Structured jsontext.Value `json:"structuredContent"`
	IsError    bool           `json:"isError"`
}

// Request returns the line that calls a tool. Its arguments are JSON text, and
// are left out if empty.
func Request(id int, tool, arguments string) string {
	if arguments != "" {
		arguments = `,"arguments":` + arguments
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q%s}}`, id, tool, arguments)
}

// Process is a running server.
type Process struct {
	Stdin  io.WriteCloser
	Stdout io.ReadCloser
	Cmd    *exec.Cmd

	tb     testing.TB
	lines  *bufio.Reader
	stderr bytes.Buffer
	calls  int
}

// Start runs program with env added to its environment, until the test ends.
func Start(tb testing.TB, program string, env ...string) *Process {
	tb.Helper()
	p := &Process{tb: tb, Cmd: exec.CommandContext(tb.Context(), program)}
	p.Cmd.Env, p.Cmd.Stderr = append(os.Environ(), env...), &p.stderr
	var err error
	p.Stdin, err = p.Cmd.StdinPipe()
	require.NoError(tb, err)
	p.Stdout, err = p.Cmd.StdoutPipe()
	require.NoError(tb, err)
	p.lines = bufio.NewReader(p.Stdout)
	require.NoError(tb, p.Cmd.Start())
	tb.Cleanup(func() { _ = p.Cmd.Wait() }) // it has exited, or was killed as the test ended
	return p
}

// Initialize shakes hands, as clients before protocol 2026-07-28 do.
func (p *Process) Initialize() *Process {
	p.tb.Helper()
	p.Send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18",` +
		`"capabilities":{},"clientInfo":{"name":"test","version":"0"}}}`)
	require.Zero(p.tb, p.Read().Error)
	p.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return p
}

// Send writes one line.
func (p *Process) Send(line string) {
	p.tb.Helper()
	_, err := io.WriteString(p.Stdin, line+"\n")
	require.NoError(p.tb, err)
}

// Read returns the next line, which must be well-formed JSON-RPC.
func (p *Process) Read() Message {
	p.tb.Helper()
	line, err := p.lines.ReadBytes('\n')
	require.NoError(p.tb, err)
	var message Message
	require.NoError(p.tb, json.Unmarshal(line, &message), "%.200s", line)
	require.Equal(p.tb, "2.0", message.JSONRPC)
	return message
}

// Call calls a tool and waits for its result.
func (p *Process) Call(tool, arguments string) Result {
	p.tb.Helper()
	p.calls++
	p.Send(Request(p.calls, tool, arguments))
	reply := p.Read()
	require.Zero(p.tb, reply.Error)
	return reply.Result
}

// Wait requires that the server write nothing more and exit with 0. It returns
// what the server wrote to standard error.
func (p *Process) Wait() string {
	p.tb.Helper()
	rest, err := io.ReadAll(p.lines)
	if !errors.Is(err, os.ErrClosed) {
		require.NoError(p.tb, err)
	}
	require.Empty(p.tb, string(rest))
	require.NoError(p.tb, p.Cmd.Wait(), p.stderr.String())
	return p.stderr.String()
}
