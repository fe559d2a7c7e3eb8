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
	var https []string
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run any program, and record its model calls and HTTP requests",
		Long: "Run a program behind a local gateway, which is its HTTP proxy and its model providers' address. The\n" +
			"gateway passes each request on, and records them as one trace. The program needs no instrumentation.\n\n" +
			"Model calls, plain HTTP and HTTPS to the model providers are recorded. Other HTTPS passes untouched\n" +
			"unless --https names its host, and those hosts are listed at the end. No credential is stored.\n\n" +
			"The exit code is the program's. If the program could not be started, it is 127 (not found),\n" +
			"126 (not executable) or 125 (anything else, such as a store that cannot be written).",
		Example:     "  traceforge-mcp run --agent refunds --https api.stripe.com -- python agent.py",
		Annotations: map[string]string{errorExitCode: "125"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return hint.With(errors.New("no program to run"),
					"put its command after --, as in `traceforge-mcp run -- python agent.py`")
			}
			providers, err := provider.ReadEnvironment(os.Getenv)
			if err != nil {
				return err
			}
			hosts, err := httpsHosts(https)
			if err != nil {
				return err
			}
			stderr := cmd.ErrOrStderr()
			recorder := &gateway.Recorder{
				Store: a.store, Providers: providers, Agent: cmp.Or(strings.TrimSpace(agent), programName(args)),
				HTTPS: hosts, Warn: func(err error) { printError(stderr, err) },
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
	cmd.Flags().StringSliceVar(&https, "https", nil,
		"also record HTTPS to this `HOST` or HOST:PORT, in which * stands for anything; may be repeated")
	_ = cmd.RegisterFlagCompletionFunc("https", cobra.NoFileCompletions) // fails only for a flag that is not there
	return cmd
}

// splitAtDash parts a command's own arguments from the program's command after --.
func splitAtDash(cmd *cobra.Command, args []string) (own, command []string) {
	dash := cmd.ArgsLenAtDash()
	if dash < 0 {
		return args, nil
	}
	return args[:dash], args[dash:]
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
	printError(stderr, err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitCode(127)
	}
	return exitCode(126)
}

// httpsHosts checks the values of --https, and returns them as a recorder takes them.
func httpsHosts(values []string) (hosts []string, err error) {
	for _, value := range values {
		host := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(value)), "https://"), "/")
		if host == "" || strings.ContainsAny(host, "/@?# \\") {
			return nil, hint.With(errors.New("--https takes a host, with no path"),
				"as in --https api.stripe.com, or --https '*.example.com:8443'")
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

func printRecording(w io.Writer, r gateway.Recording) {
	recorded := text.Count(r.Calls, "model call")
	if r.Failed > 0 {
		recorded += fmt.Sprintf(" (%d failed)", r.Failed)
	}
	if r.Requests > 0 {
		recorded += " and " + text.Count(r.Requests, "other request")
	}
	say(w, "recorded %s as trace %s", recorded, r.TraceID)

	if hosts := r.Hosts(gateway.NotOpened); hosts != nil {
		say(w, "HTTPS to %s passed untouched, and a replay will stop it; to record it, add %s",
			listHosts(hosts, "", ", "), listHosts(hosts, "--https ", " "))
	}
	if hosts := r.Hosts(gateway.NotTrusted); hosts != nil {
		say(w, "HTTPS to %s was not all recorded: a client refused the gateway's certificate, or the gateway the server's",
			listHosts(hosts, "", ", "))
	}
	if hosts := r.Hosts(gateway.NotHTTP); hosts != nil {
		say(w, "connections to %s passed untouched, since they are not plain HTTP or HTTPS", listHosts(hosts, "", ", "))
	}
	if r.LostRequests > 0 {
		printError(w,
			fmt.Errorf("the trace is incomplete: %s could not be recorded", text.Count(r.LostRequests, "more request")))
	}
	if r.Lost > 0 {
		printError(w, fmt.Errorf("the trace is incomplete: %s could not be recorded", text.Count(r.Lost, "more model call")))
	} else if r.Calls == 0 {
		say(w, "hint: a model call is recorded if its client follows HTTPS_PROXY, or a variable such as OPENAI_BASE_URL")
	}
}

// listHosts returns the first of some addresses, each after a prefix and without HTTPS's usual port.
func listHosts(addresses []string, prefix, separator string) string {
	const most = 20
	var hosts []string
	for _, address := range addresses[:min(len(addresses), most)] {
		hosts = append(hosts, prefix+text.Line(strings.TrimSuffix(address, ":443")))
	}
	if len(addresses) > most {
		return fmt.Sprintf("%s (and %d more)", strings.Join(hosts, separator), len(addresses)-most)
	}
	return strings.Join(hosts, separator)
}

// say writes a line of our own among those of a program.
func say(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, "traceforge-mcp:", text.Block(fmt.Sprintf(format, args...)))
}
