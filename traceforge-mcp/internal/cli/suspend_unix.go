//go:build unix

package cli

import (
	"os"
	"os/signal"
	"syscall"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

// suspendUnlocked makes Ctrl-Z wait for the transaction in hand. A process
// that stopped with the lock would hold every other one up.
func suspendUnlocked(st *catalog.Store) {
	suspend, resume := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(suspend, syscall.SIGTSTP)
	go func() {
		for range suspend {
			st.Pause(func() {
				signal.Notify(resume, syscall.SIGCONT)
				defer signal.Stop(resume)
				if syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil {
					<-resume
				}
			})
		}
	}()
}
