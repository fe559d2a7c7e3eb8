//go:build linux || darwin

package sandbox

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/child"
)

// supervisorArg is the first argument of a supervisor. The program's follow it.
const supervisorArg = "--supervise-sandbox"

// Any executable that can make a box must be able to supervise one, a test's too.
// Doing so here also saves the time that the rest of the program takes to start.
func init() {
	if len(os.Args) < 3 || os.Args[1] != supervisorArg {
		return
	}
	// Linux seals a thread, and what that thread starts. The others go on serving.
	runtime.LockOSThread()
	if err := supervise(os.Args[2:]); err != nil {
		syscall.Exit(1) // nobody is left to tell
	}
	syscall.Exit(0)
}

// plan is what a supervisor is told to do.
type plan struct {
	Mechanism string
	// Path is the program's file.
	Path    string
	Gateway netip.AddrPort
	Allowed allowed
	// Scratch is a folder that is removed afterwards. It holds the probe's targets.
	Scratch string
	// TCP and UDP are the probe's targets on loopback.
	TCP, UDP netip.AddrPort
}

// temporary is where the program keeps temporary files, if it cannot write to its usual folder.
func (p *plan) temporary() string { return filepath.Join(p.Scratch, "tmp") }

// report is a supervisor's answer: once when it is sealed, and once when the program has ended.
type report struct {
	Result Result
	Error  string
	// Errno is set if the program could not be started.
	Errno syscall.Errno
}

// supervise is the whole life of a supervisor. It returns an error if it could not report.
func supervise(args []string) error {
	conn, err := fileConn(os.NewFile(3, "control"))
	if err != nil {
		return err
	}
	requests, err := fileConn(os.NewFile(4, "dials"))
	if err != nil {
		return err
	}
	syscall.CloseOnExec(5)
	stopFile := os.NewFile(5, "stops")
	control, outside := newControl(conn), dials{requests}
	var p plan
	if err := control.receive(&p); err != nil {
		return err
	}

	s, err := seal(&p, outside.dial)
	if err == nil {
		err = probe(&p)
	}
	if err != nil {
		return control.send(report{Error: err.Error()})
	}
	if err := control.ask(report{}, new(bool)); err != nil {
		return err
	}
	go outside.serve(s.dialOwn)

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_ = control.receive(new(bool)) // nothing more is sent, so this waits for the other end to close
		cancel()
	}()
	program := &exec.Cmd{Path: p.Path, Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if usual, _ := realPath(os.TempDir()); !within(usual, s.writable) {
		program.Env = append(os.Environ(), "TMPDIR="+p.temporary())
	}
	s.prepare(program, stopFile)
	code, err := runProgram(ctx, program)
	if err != nil {
		errno, _ := errors.AsType[syscall.Errno](err)
		return control.send(report{Error: err.Error(), Errno: errno})
	}

	result := s.finish()
	folder, _ := realPath(".")
	result.ExitCode, result.Mechanism, result.RefusesWrites = code, p.Mechanism, !within(folder, s.writable)
	return control.send(report{Result: result})
}

// runProgram is [child.Run] for a process that also inherits the program's orphans.
func runProgram(ctx context.Context, program *exec.Cmd) (code int, err error) {
	if _, err := child.Start(program); err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { _ = program.Process.Kill() })()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return 0, err
		case pid != program.Process.Pid:
		case status.Signaled():
			return 128 + int(status.Signal()), nil
		default:
			return status.ExitStatus(), nil
		}
	}
}
