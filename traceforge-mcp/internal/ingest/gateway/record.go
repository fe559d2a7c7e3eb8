package gateway

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/child"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

// Recorder records a command's model calls and other requests as one trace.
type Recorder struct {
	Store     *catalog.Store
	Providers provider.Environment
	Agent     string
	// HTTPS names the hosts whose HTTPS is recorded, beside the providers'. Each is a HOST or
	// a HOST:PORT in lower case, in which * stands for any text.
	HTTPS []string
	// Warn is told of whatever could not be recorded.
	Warn func(error)

	upstream *Upstream
	secrets  *Secrets
	calls    modelCalls
	writes   errgroup.Group
	// own says of each loopback port on which something listens whether the command does.
	own sync.Map

	mu   sync.Mutex
	done Recording
}

// Beginning is the metadata of a recording's first event.
type Beginning struct {
	Command []string `json:"command"`
	// Proxied says that the gateway was the command's HTTP proxy too.
	Proxied bool `json:"proxied,omitzero"`
}

// Recording says what became of a command. It is the metadata of the last event.
type Recording struct {
	TraceID  string `json:"-"`
	ExitCode int    `json:"exit_code"`
	// Calls counts the model calls that were recorded, and Failed those of them that
	// failed. Requests counts the other requests.
	Calls    int `json:"-"`
	Failed   int `json:"-"`
	Requests int `json:"-"`
	// Lost and LostRequests count those that were passed on but could not be recorded whole.
	Lost         int `json:"calls_not_recorded,omitzero"`
	LostRequests int `json:"requests_not_recorded,omitzero"`
	// Untouched holds each HOST:PORT to which a connection was passed on unread, and why.
	Untouched map[string]Reason `json:"untouched,omitempty"`
}

// Hosts returns, in order, the addresses that were passed on unread for a reason.
func (r Recording) Hosts(why Reason) (addresses []string) {
	for address, reason := range r.Untouched {
		if reason == why {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

// terminated is the exit code of a program that SIGTERM has stopped.
const terminated = 128 + int(syscall.SIGTERM)

// Outcome returns what an exit code says of a run. SIGTERM is the ordinary way to stop a
// server, and shows neither success nor failure.
func Outcome(exitCode int) event.Outcome {
	switch exitCode {
	case 0:
		return event.Success
	case terminated:
		return event.Ended
	}
	return event.Failure
}

// maxBodies is the most bytes of a request and its response that are recorded. It leaves
// room in an event for the escapes and markers that add to them.
const maxBodies = event.MaxContent - 8<<20

// maxWrites is how many calls may wait for the disk before they slow the command.
const maxWrites = 64

// Run runs cmd and records it. An error means that cmd did not run: it is not
// started unless the store takes a write. After that, a call that cannot be
// recorded still reaches cmd, which has paid for it.
func (r *Recorder) Run(cmd *exec.Cmd) (Recording, error) {
	if cmd.Err != nil {
		return Recording{}, cmd.Err
	}
	r.prepare(uuid.NewString(), cmd.Environ())
	go r.upstream.secure() // the roots load while the command starts
	start := r.draft(event.Start)
	start.Content.Dir, _ = os.Getwd()
	start.Content.Metadata = r.secrets.Remove(encode(Beginning{Command: cmd.Args, Proxied: true}))
	if _, err := r.Store.Append(start); err != nil {
		return Recording{}, fmt.Errorf("the command was not started, because it could not be recorded: %w", err)
	}

	code, runErr := r.serve(cmd)
	r.finishCalls()
	r.done.ExitCode = code

	end := r.draft(event.End)
	end.Outcome, end.Content.Metadata = Outcome(code), encode(r.done)
	if runErr != nil {
		end.Outcome, end.Content.Metadata = event.Failure, `{"error":`+encode(runErr.Error())+"}"
	}
	if _, err := r.Store.Append(end); err != nil {
		r.Warn(fmt.Errorf("the end of the run was not recorded: %w", err))
	}
	return r.done, runErr
}

func (r *Recorder) prepare(traceID string, environ []string) {
	r.done = Recording{TraceID: traceID, Untouched: map[string]Reason{}}
	r.upstream, r.secrets = NewUpstream(Getenv(environ)), NewSecrets(environ)
	r.writes.SetLimit(maxWrites)
}

func (r *Recorder) serve(cmd *exec.Cmd) (code int, err error) {
	g, err := Listen(r.Providers, nil, r)
	if err != nil {
		return 0, err
	}
	defer g.Close()
	if cmd.Env, err = g.Environ(cmd.Environ()); err != nil {
		return 0, err
	}
	return child.Run(cmd)
}

func (r *Recorder) draft(kind event.Kind) event.Draft {
	return event.Draft{Event: event.Event{
		TraceID: r.done.TraceID, Kind: kind, Channel: event.Gateway, Agent: r.Agent, Time: time.Now(),
	}}
}

// Link sends the tool calls of MCP proxies into the command's trace.
func (r *Recorder) Link() Link {
	return Link{Home: r.Store.Dir(), TraceID: r.done.TraceID, Agent: r.Agent}
}

// Request passes a request on, and records it if it is part of what the command does.
func (r *Recorder) Request(w http.ResponseWriter, request *Request) {
	r.secrets.Learn(request.HTTP)
	address := Address(request.HTTP.URL)
	switch {
	case request.Purpose != Work, request.route == nil && r.isOwn(address):
		Pass(w, request, r.upstream)
	case request.API != "":
		r.modelCall(w, request)
	case request.IsUpgrade():
		r.noteUntouched(address, NotHTTP)
		Pass(w, request, r.upstream)
	default:
		r.otherRequest(w, request)
	}
}

// Opens reports whether an address is a provider's, or one that the user has named.
func (r *Recorder) Opens(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	named := slices.ContainsFunc(r.HTTPS, func(pattern string) bool {
		matchesHost, _ := path.Match(pattern, host)
		matchesBoth, _ := path.Match(pattern, address)
		return matchesHost || matchesBoth || pattern == address
	})
	return (named || r.Providers.IsProvider(address)) && PurposeOfHost(address) == Work && !r.isOwn(address)
}

// Dial connects the command to a server, and notes that the record lacks what passes.
func (r *Recorder) Dial(ctx context.Context, address string, why Reason) (net.Conn, error) {
	if PurposeOfHost(address) == Work && !r.isOwn(address) {
		r.noteUntouched(address, why)
	}
	return r.upstream.Dial(ctx, address)
}

// maxUntouched is how many hosts are remembered, of which a crawler may visit any number.
const maxUntouched = 10_000

func (r *Recorder) noteUntouched(address string, why Reason) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.done.Untouched) < maxUntouched {
		r.done.Untouched[address] = why
	}
}

// isOwn reports whether the command itself has a server at an address. What it asks of
// that is not recorded, since the server will be there to answer in a replay.
func (r *Recorder) isOwn(address string) bool {
	host, digits, _ := net.SplitHostPort(address)
	if !IsLoopback(host) {
		return false
	}
	port, _ := strconv.Atoi(digits)
	if own, known := r.own.Load(port); known {
		return own.(bool)
	}
	own, known := child.Listens(port)
	if known {
		r.own.Store(port, own)
	}
	return own
}

func (r *Recorder) count(counters ...*int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, counter := range counters {
		*counter++
	}
}
