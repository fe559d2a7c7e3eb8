//go:build linux || darwin

package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/child"
)

// unsealable is the error of a mechanism that could not be set up, or did not hold.
type unsealable struct{ error }

// runSealed runs cmd under the first mechanism that holds.
func (b *Box) runSealed(ctx context.Context, cmd *exec.Cmd, gateway netip.AddrPort) (*Result, error) {
	candidates, err := mechanisms()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(cmp.Or(cmd.Dir, ".")); err != nil {
		return nil, fmt.Errorf("the program's folder: %w", err)
	}
	p := plan{Path: cmd.Path, Gateway: gateway, Allowed: b.allowed}
	if p.Scratch, err = makeScratch(); err != nil {
		return nil, fmt.Errorf("make the sandbox's folder: %w", err)
	}
	defer removeAll(p.Scratch)
	p.Allowed.Writable = append(slices.Clip(p.Allowed.Writable), p.temporary())

	stdin, closeStdin, err := asFile(cmd.Stdin)
	if err != nil {
		return nil, err
	}
	defer closeStdin()

	var reasons []string
	for _, p.Mechanism = range candidates {
		result, err := b.attempt(ctx, p, cmd, stdin)
		if _, ok := errors.AsType[unsealable](err); !ok {
			return result, err
		}
		reasons = append(reasons, p.Mechanism+": "+err.Error())
	}
	return nil, unavailable(advice, reasons...)
}

// attempt runs cmd under p's mechanism. If the error is [unsealable], cmd has not run.
func (b *Box) attempt(ctx context.Context, p plan, cmd *exec.Cmd, stdin io.Reader) (*Result, error) {
	targets, err := openTargets(&p)
	if err != nil {
		return nil, fmt.Errorf("prepare the sandbox's probe: %w", err)
	}
	defer targets.close()

	process, err := supervisorCommand(&p, cmd.Args)
	if err != nil {
		return nil, unsealable{err}
	}
	process.Env, process.Dir = cmd.Env, cmd.Dir
	process.Stdin, process.Stdout, process.Stderr = stdin, cmd.Stdout, cmd.Stderr
	stopFile, err := os.CreateTemp(p.Scratch, "stops")
	if err != nil {
		return nil, err
	}
	defer stopFile.Close()
	s, err := startSupervisor(process, stopFile)
	if err != nil {
		return nil, err
	}
	defer s.end()
	defer context.AfterFunc(ctx, func() { s.control.Close() })()
	go s.dials.serve(new(net.Dialer).DialContext)

	var sealed, ended report
	if err := s.control.ask(p, &sealed); err != nil {
		return nil, cmp.Or[error](context.Cause(ctx), unsealable{fmt.Errorf("its process ended early: %w", err)})
	}
	if sealed.Error != "" {
		return nil, unsealable{errors.New(sealed.Error)}
	}
	if err := targets.untouched(); err != nil {
		return nil, unsealable{err}
	}

	b.running.Store(&running{s.dials.dial, stopFile})
	defer b.running.Store(nil)
	if err := s.control.ask(true, &ended); err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("the sandbox's process ended before the program: %w", err))
	}
	if ended.Errno != 0 {
		return nil, &fs.PathError{Op: "fork/exec", Path: cmd.Path, Err: ended.Errno}
	}
	if ended.Error != "" {
		return nil, errors.New(ended.Error)
	}
	return &ended.Result, nil
}

// supervisor is the process that holds the sandbox, as seen from outside.
type supervisor struct {
	process     *exec.Cmd
	control     *control
	dials       dials
	stopSignals func()
}

func startSupervisor(process *exec.Cmd, stopFile *os.File) (*supervisor, error) {
	conn, theirControl, err := socketPair(streamSocket)
	if err != nil {
		return nil, err
	}
	defer theirControl.Close()
	requests, theirRequests, err := socketPair(datagramSocket)
	if err != nil {
		conn.Close()
		return nil, err
	}
	defer theirRequests.Close()

	process.ExtraFiles = []*os.File{theirControl, theirRequests, stopFile} // as [supervise] takes them
	// On macOS, what the program left running may hold its output open.
	process.WaitDelay = time.Second
	stop, err := child.Start(process)
	if err != nil {
		conn.Close()
		requests.Close()
		return nil, unsealable{err}
	}
	return &supervisor{process, newControl(conn), dials{requests}, stop}, nil
}

// end has the supervisor kill what still runs, and waits for it.
func (s *supervisor) end() {
	s.control.Close()
	_ = s.process.Wait() // it has reported all that matters
	s.dials.Close()
	s.stopSignals()
}

// control carries JSON values between a supervisor and the process that started it.
type control struct {
	net.Conn
	in *jsontext.Decoder
}

func newControl(conn net.Conn) *control { return &control{conn, jsontext.NewDecoder(conn)} }

func (c *control) send(v any) error {
	return json.MarshalEncode(jsontext.NewEncoder(c.Conn, jsontext.AllowInvalidUTF8(true)), v)
}

func (c *control) receive(v any) error { return json.UnmarshalDecode(c.in, v) }

func (c *control) ask(question, answer any) error {
	if err := c.send(question); err != nil {
		return err
	}
	return c.receive(answer)
}

// asFile returns r as an open file, so that an attempt that fails takes nothing from it.
func asFile(r io.Reader) (file io.Reader, done func(), err error) {
	if _, isFile := r.(*os.File); isFile || r == nil {
		return r, func() {}, nil
	}
	out, in, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	go func() {
		_, _ = io.Copy(in, r) // the program need not read it all
		in.Close()
	}()
	return out, func() { out.Close() }, nil
}

// makeScratch makes the folder that [plan.Scratch] describes.
func makeScratch() (string, error) {
	parent, err := realPath(os.TempDir())
	if err != nil || len(parent) > 60 { // a socket's whole path has room for about 100 bytes
		parent, err = realPath("/tmp")
	}
	if err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(parent, "sandbox")
	if err != nil {
		return "", err
	}
	return scratch, os.Mkdir(filepath.Join(scratch, "tmp"), 0o700)
}

// removeAll also removes the folders that a program made read-only.
func removeAll(root string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(root)
}

// within reports whether path is one of roots, or lies below one.
func within(path string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		return strings.HasPrefix(path+"/", strings.TrimSuffix(root, "/")+"/")
	})
}
