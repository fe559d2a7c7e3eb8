//go:build !linux && !darwin

package sandbox

import (
	"context"
	"net/netip"
	"os/exec"
	"runtime"
)

func (b *Box) runSealed(context.Context, *exec.Cmd, netip.AddrPort) (*Result, error) {
	return nil, unavailable("run it on Linux, as in WSL 2 or a container", "there is none for "+runtime.GOOS)
}
