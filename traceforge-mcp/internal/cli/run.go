package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
)

func (a *app) runCommand() *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run any program, and record its model calls",
		Long: "Run a program with OPENAI_BASE_URL and ANTHROPIC_BASE_URL pointing at a local gateway, which passes\n" +
			"each request on and records the model calls as one trace. The program needs no instrumentation.\n\n" +
			"The exit code is the program's. If the program could not be started, it is 127 (not found),\n" +
			"126 (not executable) or 125 (anything else, such as a store that cannot be written).",
		Example:     "  traceforge-mcp run --agent refunds -- python agent.py",
		Annotations: map[string]string{errorExitCode: "125"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return hint.With(errors.New("no program to run"), "put its command after --, as in `traceforge-mcp run -- python agent.py`")
			}
			providers, err := provider.ReadEnvironment(os.Getenv)
			if err != nil {
				return err
			}
			stderr := cmd.ErrOrStderr()
			recorder := &gateway.Recorder{
				Store: a.store, Providers: providers, Agent: cmp.Or(strings.TrimSpace(agent), programName(args)),
				Warn: func(err error) { printError(stderr, err) },
			}
			recording, err := recorder.Run(program(cmd, args))
			if err != nil {
				return notStarted(stderr, err)
			}
			printRecording(stderr, recording)
			if recording.ExitCode != 0 {
				return exitCode(recording.ExitCode)
			}
			return nil
		},
	}
	cmd.Flags().SetInterspersed(false) // the flags after the command are the program's
	cmd.Flags().StringVar(&agent, "agent", "", "the agent `id` to record under (default the name of the program or its script)")
	return cmd
}

// program returns the command that args give, with cmd's input and output.
func program(cmd *cobra.Command, args []string) *exec.Cmd {
	p := exec.Command(args[0], args[1:]...)
	p.Stdin, p.Stdout, p.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	return p
}

// programName returns the name of the script that a command runs, as "agent"
// for "python agent.py", or else that of the program.
func programName(args []string) string {
	for _, arg := range args {
		switch extension := filepath.Ext(arg); extension {
		case ".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".sh", ".jar", ".exe":
			if name := strings.TrimSuffix(filepath.Base(arg), extension); name != "" && !strings.ContainsAny(name, " \n=") {
				return text.Clip(name, 200)
			}
		}
	}
	return filepath.Base(args[0])
}

// notStarted gives a program that could not be started a shell's exit codes.
func notStarted(stderr io.Writer, err error) error {
	_, lookup := errors.AsType[*exec.Error](err)
	if failed, ok := errors.AsType[*fs.PathError](err); !lookup && (!ok || failed.Op != "fork/exec") {
		return err
	}
	if printError(stderr, err); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitCode(127)
	}
	return exitCode(126)
}

func printRecording(w io.Writer, r gateway.Recording) {
	failed := ""
	if r.Failed > 0 {
		failed = fmt.Sprintf(" (%d failed)", r.Failed)
	}
	say(w, "recorded %s%s as trace %s", text.Count(r.Calls, "model call"), failed, r.TraceID)
	if r.Others > 0 {
		say(w, "passed on %s of other kinds, unrecorded", text.Count(r.Others, "request"))
	}
	if r.Lost > 0 {
		printError(w, fmt.Errorf("the trace is incomplete: %s could not be recorded", text.Count(r.Lost, "more model call")))
	} else if r.Calls == 0 {
		say(w, "hint: only a program that takes its provider's address from OPENAI_BASE_URL or ANTHROPIC_BASE_URL is recorded")
	}
}

// say writes a line of our own among those of a program.
func say(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, "traceforge-mcp:", text.Block(fmt.Sprintf(format, args...)))
}
