// Package sandbox runs a program so that it changes nothing. The program reaches
// no network but its gateway and its own servers. It sees every file as before,
// and its writes are thrown away or refused.
//
// [Box.Run] starts this executable again as the supervisor, which seals itself,
// tries to get out, and starts the program only if it could not.
//
//   - On Linux, namespaces give the program its own network, and folders whose
//     changes are thrown away. Where they are refused, Landlock refuses writes. Under
//     both, seccomp shows the supervisor each connection, to judge and to name.
//   - On macOS the supervisor runs under sandbox-exec.
//   - Anywhere else there is no sandbox, and only an unsealed box runs a program.
//
// The sandbox guards against accidents. It does not hold a program that was written
// to get out, and it does not stop one from reading secrets.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/child"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
)

// ErrUnavailable marks the error of a machine on which no sandbox holds.
var ErrUnavailable = errors.New("no sandbox can be had here, so the program was not run")

// ErrNotOwn is the error of [Box.DialOwn] for an address where the program has no server.
var ErrNotOwn = errors.New("the program has no server there")

// Box runs one program at a time. Any number of boxes may run at once.
type Box struct {
	unsealed bool
	allowed  allowed
	running  atomic.Pointer[running]
}

// running is a program while it runs.
type running struct {
	dial dialer
	// stopFile grows by a byte before each refusal takes effect.
	stopFile *os.File
}

// dialer connects to an address on the other side of the sandbox.
type dialer func(ctx context.Context, network, address string) (net.Conn, error)

// New checks a policy, looks up the hosts that it names, and returns a box for it.
func New(ctx context.Context, p Policy) (*Box, error) {
	allowed, err := p.resolve(ctx)
	if err != nil {
		return nil, err
	}
	return &Box{unsealed: p.Unsealed, allowed: allowed}, nil
}

// Run runs cmd as [child.Run] does, in the sandbox, where the loopback server at
// gateway has the same address as outside. On Linux, whatever the program leaves
// running is killed. So is the program when ctx ends.
//
// Only cmd's path, arguments, environment, folder and standard streams are used.
// An error means that the program did not run, or that its result is not known.
func (b *Box) Run(ctx context.Context, cmd *exec.Cmd, gateway netip.AddrPort) (*Result, error) {
	if cmd.Err != nil {
		return nil, cmd.Err
	}
	if !b.unsealed {
		return b.runSealed(ctx, cmd, gateway)
	}
	program := exec.CommandContext(ctx, cmd.Path)
	program.Args, program.Env, program.Dir = cmd.Args, cmd.Env, cmd.Dir
	program.Stdin, program.Stdout, program.Stderr = cmd.Stdin, cmd.Stdout, cmd.Stderr
	code, err := child.Run(program)
	if err != nil {
		return nil, err
	}
	return &Result{ExitCode: code}, nil
}

// Allows reports whether the policy names hostPort. It is for the connections that
// a proxy makes on the program's behalf.
func (b *Box) Allows(hostPort string) bool { return b.allowed.names(hostPort) }

// DialOwn connects by TCP to a server that the running program started. For any
// other address it returns [ErrNotOwn], as it always does off Linux and unsealed.
func (b *Box) DialOwn(ctx context.Context, hostPort string) (net.Conn, error) {
	r := b.running.Load()
	if r == nil {
		return nil, ErrNotOwn
	}
	conn, err := r.dial(ctx, "tcp", hostPort)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", hostPort, ErrNotOwn)
	}
	return conn, nil
}

// Stops returns how often the running program has been stopped so far. It counts every
// refusal that the program has seen, also of an address that [Result.Stopped] leaves out.
func (b *Box) Stops() int {
	r := b.running.Load()
	if r == nil {
		return 0
	}
	info, err := r.stopFile.Stat()
	if err != nil {
		return 0 // the program has just ended
	}
	return int(info.Size())
}

// unavailable returns [ErrUnavailable], with why each mechanism failed and what to do.
func unavailable(advice string, reasons ...string) error {
	return hint.With(fmt.Errorf("%w: %s", ErrUnavailable, strings.Join(reasons, "; ")),
		advice+"; or pass --unsealed, and the program's tools will really run")
}

// Result says how a program ended, and what it was kept from.
type Result struct {
	// ExitCode is as [child.ExitCode] gives it.
	ExitCode int
	// Mechanism is "namespaces", "landlock" or "sandbox-exec", or "" if unsealed.
	Mechanism string
	// Stopped holds each address that was refused, once, up to 100 of them, and More
	// says that there were others. macOS does not tell us of any.
	Stopped []Stopped
	More    bool
	// RefusesWrites says that a write in the working folder got an error, where
	// otherwise it worked and was thrown away.
	RefusesWrites bool
}

// maxStopped is the length of the longest [Result.Stopped].
const maxStopped = 100

// Stopped is a connection that the sandbox refused.
type Stopped struct {
	// Address is HOST:PORT, or a socket's path, or @NAME for an abstract socket.
	Address string
}

// Flag returns the flag that would allow the connection, as a shell takes it.
func (s Stopped) Flag() string { return "--allow " + text.ShellWordIfNeeded(text.Line(s.Address)) }

// String names the connection and its flag.
func (s Stopped) String() string {
	return fmt.Sprintf("the sandbox stopped a connection to %s; %s would let it through", text.Line(s.Address), s.Flag())
}

// Notes returns a line for each connection that was stopped.
func (r *Result) Notes() []string {
	var notes []string
	for _, s := range r.Stopped {
		notes = append(notes, s.String())
	}
	if r.More {
		notes = append(notes, fmt.Sprintf("it stopped others too; only the first %d are named", maxStopped))
	}
	return notes
}

// Hint returns advice for a run that went wrong, about what the sandbox may have
// refused without being able to name it. It is "" if there is none.
func (r *Result) Hint() string {
	switch {
	case r.Mechanism == sandboxExec:
		return "the sandbox refuses writes outside $TMPDIR, and connections even to the program's own servers; " +
			"--writable PATH and --allow HOST:PORT let them through"
	case r.RefusesWrites:
		return "the sandbox refuses writes in the working folder here; --writable PATH lets them through, and they last"
	}
	return ""
}

// The mechanisms, as [Result.Mechanism] names them.
const (
	namespaces  = "namespaces"
	landlock    = "landlock"
	sandboxExec = "sandbox-exec"
)
