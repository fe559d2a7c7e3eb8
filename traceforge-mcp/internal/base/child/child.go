// Package child runs another program in such a way that it does not notice the
// program in between.
package child

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// Run runs cmd to its end, as [Start] starts it, and returns its [ExitCode]. An
// error means that cmd did not run.
func Run(cmd *exec.Cmd) (code int, err error) {
	stop, err := Start(cmd)
	if err != nil {
		return 0, err
	}
	defer stop()
	err = cmd.Wait()
	if cmd.ProcessState == nil {
		return 0, err
	}
	return ExitCode(cmd.ProcessState), nil
}

// Start starts cmd. Until stop is called, a signal that would end this process
// goes to cmd instead.
func Start(cmd *exec.Cmd) (stop func(), err error) {
	signals := make(chan os.Signal, len(passed))
	for _, s := range passed {
		if !signal.Ignored(s) { // as under nohup, which the child inherits
			signal.Notify(signals, s)
		}
	}
	stop = func() {
		signal.Stop(signals)
		close(signals)
	}
	if err := cmd.Start(); err != nil {
		stop()
		return nil, err
	}
	go func() {
		for s := range signals {
			if !sentByTerminal(s) {
				_ = cmd.Process.Signal(s) // fails only if it has ended
			}
		}
	}()
	return stop, nil
}

// ExitCode returns a process's exit code as a shell gives it, which is 128 plus
// the number of the signal if one ended it.
func ExitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
