// Package cli is the command line of traceforge-mcp, a file to a command. The
// commands parse, call and print; the work is done elsewhere.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/team"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/recorder"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
)

// app is what the commands share.
type app struct {
	version string
	home    string         // the --home flag
	store   *catalog.Store // set before any command runs
	server  *team.Outbox   // set too, if the command goes to a team's server
}

// Main runs the program on its arguments and returns its exit code.
func Main(version string) int {
	cmd, err := (&app{version: version}).root().ExecuteContextC(context.Background())
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	printError(os.Stderr, err)
	if code, err := strconv.Atoi(cmd.Annotations[errorExitCode]); err == nil {
		return code
	}
	return 1
}

// exitCode is the error of a command that has said all it has to say.
type exitCode int

func (c exitCode) Error() string { return "exit " + strconv.Itoa(int(c)) }

// errorExitCode is the annotation of a command whose exit code 1 is a verdict.
// It gives the code for an error instead.
const errorExitCode = "error-exit-code"

// spaceOutCollections returns the function to defer around work that makes far more
// garbage than it keeps. Until then, memory that is never touched keeps the collector
// from running more than once in size bytes.
func spaceOutCollections(size int64) func() {
	ballast := make([]byte, size)
	return func() { runtime.KeepAlive(ballast) }
}

// bulkGarbage is that size for a command that may read a whole store or folder.
const bulkGarbage = 32 << 20

func printError(w io.Writer, err error) { term.PrintError(w, "traceforge-mcp", err) }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "traceforge-mcp",
		Short: "Record what AI agents do, and prove it later",
		Long: "Record what AI agents do in a tamper-evident store, and export it as signed evidence.\n" +
			"With no command, serve MCP on standard input and output.\n\n" +
			"With TRACEFORGE_URL and TRACEFORGE_TOKEN set, hook, import, list, show, calls, stats and export go to\n" +
			"a team's server. Other commands then need --home, which names a store on this machine.",
		Version:           a.version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.openStore,
		RunE:              a.serveStdio,
	}
	root.SetVersionTemplate("traceforge-mcp {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return hint.With(err, "`"+cmd.CommandPath()+" --help` lists the flags")
	})
	root.PersistentFlags().StringVar(&a.home, "home", "", recorder.HomeUsage)

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Record", a.runCommand(), a.hookCommand(), a.serveCommand(), a.proxyCommand(), a.importCommand(), a.reviewCommand())
	group("Read", a.listCommand(), a.showCommand(), a.callsCommand(), a.statsCommand(), a.diffCommand())
	group("Try a change", a.testCommand(), a.replayCommand(), a.modelDiffCommand())
	group("Prove", a.exportCommand(), a.keyCommand(), a.checkpointCommand(), a.auditCommand())
	group("Keep", a.tokenCommand(), a.backupCommand(), a.forwardCommand(),
		a.eraseCommand(), a.pruneCommand(), a.compactCommand(), a.rebuildCommand())
	refuseRepeats(root)
	return root
}

func (a *app) openStore(cmd *cobra.Command, _ []string) (err error) {
	if a.store, err = recorder.Open(a.home); err != nil {
		return err
	}
	if err := a.chooseServer(cmd); err != nil {
		return err
	}
	suspendUnlocked(a.store)
	stderr := cmd.ErrOrStderr()
	a.store.ReportTo(ledger.Reporter{
		Notice:   func(message string) { fmt.Fprintf(stderr, "traceforge-mcp: %s\n", text.Line(message)) },
		Progress: func(label string) (ledger.Progress, func()) { return term.Progress(stderr, label) },
	})
	return nil
}

// completeTraceIDs offers trace ids for a command's first n arguments.
func (a *app) completeTraceIDs(n int) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var offers []cobra.Completion
		if st, err := recorder.Open(a.home); err == nil && len(args) < n {
			ids, _ := st.IDs(prefix, 200) // a shell has nowhere to show an error
			for _, id := range ids {
				if text.Line(id) == id {
					offers = append(offers, id)
				}
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}
