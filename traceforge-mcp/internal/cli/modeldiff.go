package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/recorder"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/render/term"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/modeldiff"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/price"
)

// The exit codes of model-diff, beside 2 for an error. The first two are Pramana's.
const (
	exitFinding     exitCode = 5
	exitUnevaluated exitCode = 7
	exitInterrupted exitCode = 130
)

const maxConcurrency = 256

type modelDiffFlags struct {
	filter                *filterFlags
	player                *playerFlags
	model, system, tools  string
	changeID, failOn, out string
	maxCost               float64
	limit, concurrency    int
	yes, fresh, asJSON    bool
}

func (a *app) modelDiffCommand() *cobra.Command {
	var f modelDiffFlags
	cmd := &cobra.Command{
		Use:   "model-diff [TRACE...] [flags] [-- COMMAND...]",
		Short: "Ask a new model, prompt or program each recorded question",
		Long: "Ask a changed set-up each model call of some recorded runs, with its recorded history, and report where\n" +
			"it calls another tool or passes other arguments. Where it does, both set-ups are sampled again, to tell\n" +
			"a change from noise. The runs are those named, or those that the filters select.\n\n" +
			"This spends money. It prints an estimate and asks first.\n\n" +
			"With --fail-on=behavioural the exit code is 5 if a finding stands, and 7 if a call could not be\n" +
			"evaluated. It is 2 for an error, or if the cost was not agreed to.",
		Example: "  traceforge-mcp model-diff --agent refunds --model gpt-5-mini --max-cost 2\n" +
			"  traceforge-mcp model-diff 3f2a --system new-prompt.txt --yes --fail-on=behavioural -o result.json\n" +
			"  traceforge-mcp model-diff 3f2a -- python agent.py",
		Annotations:       map[string]string{errorExitCode: "2"},
		ValidArgsFunction: a.completeTraceIDs(1000),
		RunE: func(cmd *cobra.Command, args []string) error {
			var command []string
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, command = args[:dash], args[dash:]
			}
			options, err := a.modelDiffOptions(cmd, &f, command)
			if err != nil {
				return err
			}
			ids, err := a.selectRuns(cmd.Context(), &f, args)
			if err != nil {
				return err
			}
			plan, err := modeldiff.Prepare(cmd.Context(), options, ids, len(args) > 0)
			if err != nil {
				return err
			}
			if len(plan.Traces) == 0 {
				printExcluded(cmd.ErrOrStderr(), plan.Excluded)
				printError(cmd.ErrOrStderr(), hint.With(errors.New("could not evaluate: no selected run has a model call to ask again"),
					"`traceforge-mcp run -- COMMAND` records one, and `traceforge-mcp list` shows what there is"))
				return exitUnevaluated
			}
			if printEstimate(cmd.ErrOrStderr(), plan); !f.yes && plan.Requests > 0 {
				if !term.Is(cmd.InOrStdin()) {
					return hint.With(errors.New("this spends money, and there is no terminal to ask on; nothing was sent"), "pass --yes to go ahead")
				} else if confirm(cmd, "Go ahead?") != nil {
					return errors.New("not confirmed; nothing was sent")
				}
			}
			return a.runModelDiff(cmd, &f, plan)
		},
	}
	f.filter, f.player = a.addFilterFlags(cmd), addPlayerFlags(cmd)
	flags := cmd.Flags()
	addFlag(cmd, &f.model, "model", "ask the model with this `NAME`; openai:NAME or anthropic:NAME also names its provider", cobra.NoFileCompletions)
	flags.StringVar(&f.system, "system", "", "use the system prompt in this `FILE`")
	flags.StringVar(&f.tools, "tools", "", "offer the tools in this `FILE`, a JSON array in OpenAI's, Anthropic's or MCP's shape")
	flags.IntVar(&f.limit, "limit", 0, "compare only the newest `N` of the runs that the filters select")
	flags.BoolVarP(&f.yes, "yes", "y", false, "spend the money without asking")
	flags.Float64Var(&f.maxCost, "max-cost", 0, "stop before more than this many `USD` are spent")
	flags.IntVar(&f.concurrency, "concurrency", 4, "keep at most `N` requests in flight")
	flags.BoolVar(&f.fresh, "fresh", false, "do not use the answers that an unfinished comparison kept")
	addFlag(cmd, &f.failOn, "fail-on", "be a gate: with the `CLASS` behavioural, exit 5 if a finding stands", completeWords([]string{"behavioural"}))
	addFlag(cmd, &f.changeID, "change-id", "your `NAME` for the change, such as a commit or a ticket", cobra.NoFileCompletions)
	flags.BoolVar(&f.asJSON, "json", false, "print the result as JSON")
	flags.StringVarP(&f.out, "output", "o", "", "also write the result to this `FILE`, signed")
	return cmd
}

// modelDiffOptions checks the flags, so that no mistake shows only after the spending.
func (a *app) modelDiffOptions(cmd *cobra.Command, f *modelDiffFlags, command []string) (o modeldiff.Options, err error) {
	switch f.model, f.failOn = strings.TrimSpace(f.model), strings.ToLower(f.failOn); {
	case f.model == "" && f.system == "" && f.tools == "" && len(command) == 0:
		return o, hint.With(errors.New("no change to try"), "give --model, --system, --tools, or a changed program after --")
	case f.failOn != "" && f.failOn != "behavioural" && f.failOn != "behavioral":
		return o, fmt.Errorf("--fail-on takes behavioural, not %q", f.failOn)
	case cmd.Flags().Changed("max-cost") && !(f.maxCost >= 1e-6 && f.maxCost <= event.MaxCost.USD()):
		return o, fmt.Errorf("--max-cost must be from 0.000001 to %.0f USD", event.MaxCost.USD())
	case f.concurrency < 1 || f.concurrency > maxConcurrency:
		return o, fmt.Errorf("--concurrency must be from 1 to %d", maxConcurrency)
	case f.limit < 0:
		return o, errors.New("--limit must not be negative")
	case len(f.changeID) > event.MaxName:
		return o, fmt.Errorf("--change-id may have %d bytes", event.MaxName)
	}
	o = modeldiff.Options{
		Store: a.store, Price: price.Filter(a.store.Dir()), MaxCost: event.Cost(f.maxCost * 1e9), Concurrency: f.concurrency, Fresh: f.fresh,
		Heading: comparison.Heading{ChangeID: f.changeID, Ignore: f.player.ignore},
	}
	if o.Player, err = f.player.player(a.store.Dir()); err != nil {
		return o, err
	}
	if o.Change, o.Heading.Change, err = modeldiff.ReadChange(f.model, f.system, f.tools); err != nil {
		return o, err
	}
	if len(command) > 0 {
		if _, err := exec.LookPath(command[0]); err != nil {
			return o, err
		}
		for _, arg := range command {
			o.Heading.Change.Command = append(o.Heading.Change.Command, o.Player.Redact(o.Player.Providers.WithoutKeys(nil).Replace(arg)))
		}
		o.Program = func(r *replay.Recording) *exec.Cmd {
			p := replayed(cmd, command, r)
			p.Stdin, p.Stdout = nil, p.Stderr // it runs once for each trace, and the output is the result's
			return p
		}
	}
	if f.out != "" {
		if f.out, err = recorder.ExpandPath(f.out); err == nil {
			err = a.checkOutput(f.out)
		}
	}
	return o, cmp.Or(err, a.store.CheckKey())
}

// checkOutput reports why a file could not be written at path.
func (a *app) checkOutput(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder", path)
	} else if a.store.Owns(path) {
		return fmt.Errorf("%s is among the store's own files", path)
	}
	onlyATry := errors.New("only a try")
	if err := a.store.WriteFile(path, func(io.Writer) error { return onlyATry }); !errors.Is(err, onlyATry) {
		return err
	}
	return nil
}

// selectRuns returns the ids of the runs that are named or, if none is, that the filters select.
func (a *app) selectRuns(ctx context.Context, f *modelDiffFlags, named []string) (ids []string, err error) {
	filter, err := f.filter.filter()
	switch {
	case err != nil:
		return nil, err
	case len(named) > 0 && (filter != catalog.Filter{} || f.limit > 0):
		return nil, errors.New("give trace ids or filters, not both")
	case len(named) > 0:
		return named, nil
	}
	for s, err := range a.store.Summaries(ctx, filter) {
		if err != nil {
			return nil, err
		}
		if s.ModelCalls == 0 && len(s.Faults) == 0 {
			continue
		}
		if ids = append(ids, s.ID); len(ids) == f.limit {
			break
		}
	}
	return ids, nil
}

func (a *app) runModelDiff(cmd *cobra.Command, f *modelDiffFlags, plan *modeldiff.Plan) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	stderr := cmd.ErrOrStderr()
	update, finish := callProgress(stderr)
	result, err := plan.Run(ctx, update)
	if finish(); errors.Is(err, modeldiff.ErrInterrupted) {
		say(stderr, "interrupted; the answers so far are kept, and the same command goes on from them")
		return exitInterrupted
	} else if result == nil {
		return err
	}

	if f.asJSON {
		err = errors.Join(err, printJSON(cmd.OutOrStdout(), result))
	} else {
		err = errors.Join(err, printModelDiff(cmd.OutOrStdout(), result))
	}
	if f.out != "" {
		failure := a.store.WriteFile(f.out, func(w io.Writer) error { return comparison.Sign(w, a.store, result) })
		if err = errors.Join(err, failure); failure == nil {
			say(stderr, "wrote the signed result to %s", text.Line(f.out))
		}
	}
	switch gate, n := f.failOn != "", result.Counts; {
	case err != nil:
		return err
	case gate && result.Verdict == comparison.Changed:
		return exitFinding
	case gate && result.Verdict == comparison.Incomplete, result.Stopped != "", n.Unjudged() == n.Calls:
		return exitUnevaluated
	}
	return nil
}
