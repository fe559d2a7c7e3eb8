package cli

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/ci"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/cases"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/sandbox"
)

type testFlags struct {
	player      *playerFlags
	reports     *reportFlags
	spending    *spendingFlags
	update      bool
	concurrency int
	timeout     time.Duration
	verbose     bool
}

func (a *app) testCommand() *cobra.Command {
	var f testFlags
	cmd := &cobra.Command{
		Use:   "test PATH... [flags] [-- COMMAND...]",
		Short: "Replay cases in the sandbox, with no store, key or model",
		Long: "Replay each case, as `replay` does a trace, and check its rules. A PATH is a case, which\n" +
			"`export --format case` writes, or a folder of them. The command is the one after --, or else the case's.\n" +
			"It runs in the current folder, and finds the case's input in the JSON file that\n" +
			"TRACEFORGE_REPLAY_INPUT names.\n\n" +
			"--update accepts a change. It asks the live model what a case lacks, still in the sandbox, and rewrites\n" +
			"the case unless that would break its rules. It prints an estimate and asks first.\n\n" +
			"The exit code is 0 if every case passes, 1 if one fails, and 2 if one could not be checked.",
		Example: "  traceforge-mcp test tests -- python agent.py\n" +
			"  traceforge-mcp test tests/refund.yaml --update --max-cost 1",
		Annotations: map[string]string{errorExitCode: "2"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.reports.begin(cmd); err != nil {
				return err
			}
			s, err := a.newSuite(cmd, &f, args)
			if err != nil {
				return err
			}
			money, err := f.spending.money(cmd, a.store.Dir())
			if err != nil {
				return err
			}
			err = s.test()
			if err == nil && f.update {
				err = s.updateDeparted(money)
			}
			if err != nil {
				return err
			}
			return s.finish()
		},
	}
	f.player, f.reports, f.spending = addPlayerFlags(cmd), addReportFlags(cmd), addSpendingFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.update, "update", false, "record anew the cases that depart, by asking the live model; this spends money")
	flags.IntVar(&f.concurrency, "concurrency", max(runtime.GOMAXPROCS(0), 2), "run `N` cases at once")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Minute, "give up on a case after this `TIME`")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show what the program printed, also if it passed")
	return cmd
}

// suite is one use of the test command.
type suite struct {
	*testFlags
	cmd    *cobra.Command
	tester *cases.Tester
	cases  []*testedCase
}

// testedCase is a case, and what became of it. Either result or err is set.
type testedCase struct {
	path   string
	file   *cases.File
	result *cases.Result
	err    error
	took   time.Duration
}

func (c *testedCase) outcome() ci.Outcome {
	switch {
	case c.err != nil:
		return ci.Unchecked
	case c.result.Passed():
		return ci.Passed
	}
	return ci.Failed
}

func (a *app) newSuite(cmd *cobra.Command, f *testFlags, args []string) (*suite, error) {
	args, command := splitAtDash(cmd, args)
	switch {
	case len(args) == 0:
		return nil, hint.With(errors.New("no case to test"),
			"name a case or a folder, as in `traceforge-mcp test tests -- python agent.py`")
	case f.concurrency < 1 || f.concurrency > maxConcurrency:
		return nil, fmt.Errorf("--concurrency must be from 1 to %d", maxConcurrency)
	case f.timeout <= 0:
		return nil, errors.New("--timeout must be positive")
	}
	tester, err := a.tester(cmd, f.player, command)
	if err != nil {
		return nil, err
	}
	paths, err := cases.Find(args)
	if err != nil {
		return nil, err
	}
	tester.Player.RecordFirst = f.update // which runs a program three times
	s := &suite{testFlags: f, cmd: cmd, tester: tester}
	for _, path := range paths {
		s.cases = append(s.cases, &testedCase{path: path})
	}
	return s, nil
}

// tester returns what replays cases with the given flags, and with command if there is one.
func (a *app) tester(cmd *cobra.Command, f *playerFlags, command []string) (*cases.Tester, error) {
	player, err := f.player(a.store.Dir())
	if err != nil {
		return nil, err
	}
	if _, err := sandbox.New(cmd.Context(), player.Sandbox); err != nil {
		return nil, err
	}
	if len(command) > 0 {
		if _, err := exec.LookPath(command[0]); err != nil {
			return nil, err
		}
	}
	program := func(command []string, r *replay.Recording) *exec.Cmd { return replayed(cmd, command, r) }
	return &cases.Tester{Player: player, Command: command, Program: program}, nil
}

// test replays every case.
func (s *suite) test() error {
	return s.each(s.cases, func(ctx context.Context, c *testedCase) {
		if c.file, c.err = cases.Read(c.path); c.err == nil {
			c.result, c.err = s.tester.Test(ctx, c.file)
		}
	})
}

// each does something to some cases, several at once, and prints what became of them in
// their order. It ends early if the user says so, or if there is no sandbox.
func (s *suite) each(list []*testedCase, do func(context.Context, *testedCase)) error {
	ctx, cancel := untilInterrupted(s.cmd)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()

	done := make([]chan struct{}, len(list))
	waiting := make(chan int, len(list))
	for i := range list {
		done[i] = make(chan struct{})
		waiting <- i
	}
	close(waiting)
	for range s.concurrency {
		running.Go(func() {
			for i := range waiting {
				if ctx.Err() != nil {
					return
				}
				s.timed(ctx, list[i], do)
				close(done[i])
			}
		})
	}
	for i, c := range list {
		select {
		case <-done[i]:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			say(s.cmd.ErrOrStderr(), "interrupted")
			return exitInterrupted
		}
		if errors.Is(c.err, sandbox.ErrUnavailable) {
			return c.err
		}
		s.print(c)
	}
	return nil
}

func (s *suite) timed(ctx context.Context, c *testedCase, do func(context.Context, *testedCase)) {
	tooLong := hint.With(fmt.Errorf("the program was stopped after %v", s.timeout), "--timeout gives it longer")
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, tooLong)
	defer cancel()
	began := time.Now()
	do(ctx, c)
	c.took += time.Since(began)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		c.result, c.err = nil, tooLong
	}
	if c.err == nil && c.result.Passed() {
		c.file = nil // so that a large suite is not held in memory
	}
}
