package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/redact"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/provider"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/cases"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/sandbox"
)

func (a *app) replayCommand() *cobra.Command {
	var flags *playerFlags
	cmd := &cobra.Command{
		Use:   "replay TRACE [flags] -- COMMAND...",
		Short: "Run a program again in a sandbox, with the recorded answers and no model",
		Long: "Run a program again, and answer its model calls, HTTP requests and MCP tools behind `proxy` from a\n" +
			"recorded trace. It runs in a sandbox, where its other connections are stopped and its writes are\n" +
			"thrown away or refused. It finds the run's input in the JSON file that TRACEFORGE_REPLAY_INPUT names.\n\n" +
			"The exit code is 0 if the program asked just what was recorded, and 1 if it departed, or failed where\n" +
			"it had succeeded. It is 2 for an error, a trace with no calls, or a machine on which no sandbox holds.",
		Example:           `  traceforge-mcp replay 3f2a --ignore '\d\d:\d\d' -- python agent.py`,
		Annotations:       map[string]string{errorExitCode: "2"},
		ValidArgsFunction: a.completeTraceIDs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return hint.With(errors.New("replay takes one trace id, then -- and the program's command"),
					"as in `traceforge-mcp replay 3f2a -- python agent.py`")
			}
			player, err := flags.player(a.store.Dir())
			if err != nil {
				return err
			}
			recording, err := cases.Load(cmd.Context(), a.store, args[0])
			if err != nil {
				return err
			}
			if err := recording.CheckPlayable(); err != nil {
				return hint.With(err, "`traceforge-mcp run -- COMMAND` records all that a replay needs")
			}
			played, err := player.Run(cmd.Context(), recording, replayed(cmd, args[1:], recording))
			if err != nil {
				return err
			}
			printPlayback(cmd.ErrOrStderr(), recording, played)
			if !played.Faithful() {
				return exitCode(1)
			}
			return nil
		},
	}
	flags = addPlayerFlags(cmd)
	return cmd
}

// playerFlags are the flags of every command that runs a program from a record.
type playerFlags struct {
	ignore     []string
	sandbox    sandbox.Policy
	passOthers bool
}

func addPlayerFlags(cmd *cobra.Command) *playerFlags {
	f, flags := new(playerFlags), cmd.Flags()
	addIgnoreFlag(cmd, &f.ignore)
	flags.StringArrayVar(&f.sandbox.Allow, "allow", nil,
		"let the program really reach this `HOST:PORT` or socket file; may be repeated")
	flags.StringArrayVar(&f.sandbox.Writable, "writable", nil, "let the program's writes to this `PATH` last; may be repeated")
	flags.BoolVar(&f.sandbox.Unsealed, "unsealed", false,
		"run the program with no sandbox, so that its tools really do whatever is not in the record")
	flags.BoolVar(&f.passOthers, "pass-others", false,
		"let requests to a provider that are no model calls, such as embeddings, reach it")
	_ = cmd.RegisterFlagCompletionFunc("allow", cobra.NoFileCompletions) // fails only for a flag that is not there
	return f
}

// player returns the player for the store in dir.
func (f *playerFlags) player(dir string) (p replay.Player, err error) {
	p.Sandbox, p.PassOthers = f.sandbox, f.passOthers
	if p.Redact, err = redact.Text(dir); err != nil {
		return p, err
	}
	if p.Ignore, err = compare.ParseIgnore(f.ignore); err != nil {
		return p, err
	}
	p.Providers, err = provider.ReadEnvironment(os.Getenv)
	return p, err
}

// maxTaskVariable keeps a task within what an environment variable can hold.
const maxTaskVariable = 30_000

// replayed is [program] for a program that is answered from a record.
func replayed(cmd *cobra.Command, args []string, r *replay.Recording) *exec.Cmd {
	p := program(cmd, args)
	p.Env = append(os.Environ(), "TRACEFORGE_REPLAY_TRACE="+r.ID)
	if len(r.Task) <= maxTaskVariable && !strings.Contains(r.Task, "\x00") {
		p.Env = append(p.Env, "TRACEFORGE_REPLAY_TASK="+r.Task)
	}
	return p
}

func printPlayback(w io.Writer, r *replay.Recording, p *replay.Playback) {
	for _, note := range p.Notes() {
		say(w, "%s", note)
	}
	counts := answered(p)
	switch {
	case p.Refused > 0:
		say(w, "the program departed from trace %s, with %s answered", r.ID, counts)
		printDeparture(w, p.Departures[0])
	case len(p.Unasked) > 0:
		say(w, "the program departed from trace %s, with %s answered", r.ID, counts)
		say(w, "it ended with %s not made; the first is %s", text.Count(len(p.Unasked), "recorded request"), p.Unasked[0].Name)
	case p.Fails:
		say(w, "the program failed, where it had not in trace %s, with %s answered", r.ID, counts)
	default:
		say(w, "the program asked just what trace %s recorded: %s", r.ID, counts)
	}
	if p.ExitCode != r.ExitCode {
		say(w, "the program's own exit code was %d", p.ExitCode)
	}
	if advice := p.Hint(); advice != "" && !p.Faithful() {
		say(w, "hint: %s", advice)
	}
}

// answered counts what a program was answered from the record.
func answered(p *replay.Playback) string {
	counts := []string{text.Count(p.ModelCalls, "model call")}
	if p.ToolCalls > 0 {
		counts = append(counts, text.Count(p.ToolCalls, "tool call"))
	}
	if p.Requests > 0 {
		counts = append(counts, text.Count(p.Requests, "other request"))
	}
	return strings.Join(counts, " and ")
}

func printDeparture(w io.Writer, d replay.Departure) {
	say(w, "%s", d)
	for _, change := range d.Changes {
		fmt.Fprintf(w, "  %s\n    recorded: %s\n    asked:    %s\n",
			text.Line(change.Field), text.Line(cmp.Or(change.A, "(none)")), text.Line(cmp.Or(change.B, "(none)")))
	}
	if len(d.Changes) > 0 {
		say(w, "hint: --ignore leaves out what varies, by a key or a regular expression")
	}
}
