package sandbox

import (
	"context"
	"net"
	"os"
	"os/exec"
	"slices"
)

const advice = "run it outside any other sandbox, since macOS does not nest them, or in a Linux container"

func mechanisms() ([]string, error) { return []string{sandboxExec}, nil }

func supervisorCommand(p *plan, args []string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return exec.Command("/usr/bin/sandbox-exec", slices.Concat(profileArgs(p), []string{self, supervisorArg}, args)...), nil
}

// sealed is a supervisor's sandbox, which sandbox-exec has already set up.
type sealed struct{ writable []string }

func seal(p *plan, _ dialer) (*sealed, error) { return &sealed{p.Allowed.Writable}, nil }

func (*sealed) dialOwn(context.Context, string, string) (net.Conn, error) { return nil, ErrNotOwn }

func (*sealed) prepare(*exec.Cmd, *os.File) {}

func (*sealed) finish() Result { return Result{} }
