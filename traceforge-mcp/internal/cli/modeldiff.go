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
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/modeldiff"
)

// The exit codes of model-diff, beside 2 for an error. The first two are Pramana's.
const (
	exitFinding     exitCode = 5
	exitUnevaluated exitCode = 7
	exitInterrupted exitCode = 130
)

const maxConcurrency = 256

type modelDiffFlags struct {
	filter                       *filterFlags
	player                       *playerFlags
	reports                      *reportFlags
	spending                     *spendingFlags
	change                       modeldiff.ChangeFlags
	judge, changeID, failOn, out string
	limit, concurrency           int
	fresh, asJSON                bool
}

func (a *app) modelDiffCommand() *cobra.Command {
	var f modelDiffFlags
	cmd := &cobra.Command{
		Use:   "model-diff [TRACE...|CASE...] [flags] [-- COMMAND...]",
		Short: "Ask a new model, prompt or program each recorded question",
		Long: "Ask a changed set-up each model call of some recorded runs, with its recorded history, and report where\n" +
			"it calls another tool, passes another argument or tells the reader something else. Where it does, both\n" +
			"set-ups are sampled again, to tell a change from noise. The runs are those named, or those that the\n" +
			"filters select, or cases, given as files or folders. A changed program, given after --, runs in the\n" +
			"sandbox as it does in a replay. If no change is named, each case's own command is that program.\n\n" +
			"This spends money. It prints an estimate and asks first.\n\n" +
			"With --fail-on=behavioural the exit code is 5 if a finding stands, and 7 if a call could not be\n" +
			"evaluated. It is 2 for an error, or if the cost was not agreed to.",
		Example: "  traceforge-mcp model-diff --agent refunds --model gpt-4o=gpt-5-mini --max-cost 2\n" +
			"  traceforge-mcp model-diff 3f2a --system new.txt --system-was old.txt --yes --fail-on=behavioural -o result.json\n" +
			"  traceforge-mcp model-diff 3f2a -- python agent.py",
		Annotations:       map[string]string{errorExitCode: "2"},
		ValidArgsFunction: a.completeTraceIDs(1000),
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := a.planModelDiff(cmd, &f, args)
			if err != nil {
				return err
			}
			if len(plan.Traces) == 0 {
				printExcluded(cmd.ErrOrStderr(), plan.Excluded)
				printError(cmd.ErrOrStderr(),
					hint.With(errors.New("could not evaluate: no selected run has a model call to ask again"),
						"`traceforge-mcp run -- COMMAND` records one, and `traceforge-mcp list` shows what there is"))
				return exitUnevaluated
			}
			printEstimate(cmd.ErrOrStderr(), plan)
			if plan.Estimate.Requests > 0 || plan.Play != nil {
				if err := f.spending.agree(cmd); err != nil {
					return err
				}
			}
			return a.runModelDiff(cmd, &f, plan)
		},
	}
	f.filter = a.addFilterFlags(cmd, "model")
	f.player, f.reports, f.spending = addPlayerFlags(cmd), addReportFlags(cmd), addSpendingFlags(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.change.Models, "model", nil,
		"ask the model with this `NAME`, or with OLD=NEW replace only OLD; anthropic:NAME and the like name the provider; may be repeated")
	flags.StringVar(&f.change.System, "system", "", "use the system prompt in this `FILE`")
	flags.StringVar(&f.change.SystemWas, "system-was", "",
		"edit only the prompts that were made from the prompt or template in this `FILE`, and keep their values")
	flags.StringVar(&f.change.Tools, "tools", "",
		"offer the tools in this `FILE`, a JSON array in OpenAI's, Anthropic's or MCP's shape")
	flags.StringArrayVar(&f.change.Set, "set", nil, "give the new set-up's requests a setting, as `KEY=VALUE`; may be repeated")
	flags.StringArrayVar(&f.change.Unset, "unset", nil,
		"leave the setting `KEY` out of the new set-up's requests; may be repeated")
	addFlag(cmd, &f.judge, "judge",
		"let this `MODEL` judge whether words mean the same, or none (default: each call's recorded model)",
		completeWords([]string{comparison.NoJudge}))
	flags.IntVar(&f.limit, "limit", 0, "compare only the newest `N` of the runs that the filters select")
	flags.IntVar(&f.concurrency, "concurrency", 4, "keep at most `N` requests in flight")
	flags.BoolVar(&f.fresh, "fresh", false, "do not use the answers that an unfinished comparison kept")
	addFlag(cmd, &f.failOn, "fail-on", "be a gate: with the `CLASS` behavioural, exit 5 if a finding stands",
		completeWords([]string{"behavioural"}))
	addFlag(cmd, &f.changeID, "change-id", "your `NAME` for the change, such as a commit or a ticket", cobra.NoFileCompletions)
	flags.BoolVar(&f.asJSON, "json", false, "print the result as JSON")
	flags.StringVarP(&f.out, "output", "o", "", "also write the result to this `FILE`, signed")
	for _, name := range []string{"model", "set", "unset"} {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions) // fails only for a flag that is not there
	}
	return cmd
}

func (a *app) planModelDiff(cmd *cobra.Command, f *modelDiffFlags, args []string) (*modeldiff.Plan, error) {
	args, command := splitAtDash(cmd, args)
	if err := f.reports.begin(cmd); err != nil {
		return nil, err
	}
	ofCases, err := a.namesCases(args)
	if err != nil {
		return nil, err
	}
	options, err := a.modelDiffOptions(cmd, f, command, ofCases)
	if err != nil {
		return nil, err
	}
	ids, err := a.selectRuns(cmd.Context(), f, args)
	if err != nil {
		return nil, err
	}
	if ofCases {
		if ids, err = a.useCases(cmd, &options, f, ids, command); err != nil {
			return nil, err
		}
	}
	plan, err := modeldiff.Prepare(cmd.Context(), options, ids, len(args) > 0)
	if unfit, ok := errors.AsType[*modeldiff.PromptsError](err); ok {
		printPrompts(cmd.ErrOrStderr(), unfit.Prompts)
	}
	return plan, err
}

// modelDiffOptions checks the flags, so that no mistake shows only after the spending.
func (a *app) modelDiffOptions(
	cmd *cobra.Command, f *modelDiffFlags, command []string, ofCases bool,
) (o modeldiff.Options, err error) {
	f.failOn, f.judge = strings.ToLower(f.failOn), strings.TrimSpace(f.judge)
	if strings.EqualFold(f.judge, comparison.NoJudge) {
		f.judge = comparison.NoJudge
	}
	switch {
	case f.change.IsZero() && len(command) == 0 && !ofCases:
		return o, hint.With(errors.New("no change to try"),
			"give --model, --system, --tools, --set, or a changed program after --")
	case f.failOn != "" && f.failOn != "behavioural" && f.failOn != "behavioral":
		return o, fmt.Errorf("--fail-on takes behavioural, not %q", f.failOn)
	case f.concurrency < 1 || f.concurrency > maxConcurrency:
		return o, fmt.Errorf("--concurrency must be from 1 to %d", maxConcurrency)
	case f.limit < 0:
		return o, errors.New("--limit must not be negative")
	case len(f.changeID) > event.MaxName:
		return o, fmt.Errorf("--change-id may have %d bytes", event.MaxName)
	}
	o = modeldiff.Options{
		Load:  func(ctx context.Context, id string) (*replay.Recording, error) { return replay.Load(ctx, a.store, id) },
		Store: a.store, Concurrency: f.concurrency, Fresh: f.fresh,
		Heading: comparison.Heading{ChangeID: f.changeID, Ignore: f.player.ignore, Judge: f.judge},
	}
	if o.Money, err = f.spending.money(cmd, a.store.Dir()); err != nil {
		return o, err
	}
	if o.Player, err = f.player.player(a.store.Dir()); err != nil {
		return o, err
	}
	if o.Change, o.Heading.Change, err = f.change.Read(); err != nil {
		return o, err
	}
	o.Heading.Change.Set, o.Heading.Change.Command = withoutSecrets(o.Player, f.change.Set), withoutSecrets(o.Player, command)
	if len(command) > 0 {
		if _, err := exec.LookPath(command[0]); err != nil {
			return o, err
		}
		player := o.Player
		player.Lenient = true
		o.Play = func(ctx context.Context, r *replay.Recording) (*replay.Playback, error) {
			p := replayed(cmd, command, r)
			p.Stdin, p.Stdout = nil, p.Stderr // it runs once for each trace, and the output is the result's
			played, err := player.Run(ctx, r, p)
			if err != nil {
				return nil, err
			}
			for _, note := range played.Notes() {
				say(cmd.ErrOrStderr(), "trace %s: %s", text.Line(r.ID), note)
			}
			return played, nil
		}
	}
	if f.out != "" {
		if f.out, err = recorder.ExpandPath(f.out); err != nil {
			return o, err
		}
		if err := a.checkOutput(f.out); err != nil {
			return o, err
		}
	}
	if ofCases && f.out == "" { // then nothing is signed, and no store is needed
		return o, nil
	}
	return o, a.store.CheckKey()
}

func withoutSecrets(p replay.Player, args []string) (clean []string) {
	for _, arg := range args {
		clean = append(clean, p.WithoutSecrets(p.Providers.WithoutKeys(nil).Replace(arg)))
	}
	return clean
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
		ids = append(ids, s.ID)
		if len(ids) == f.limit {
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
	finish()
	if errors.Is(err, modeldiff.ErrInterrupted) && plan.Store == nil {
		say(stderr, "interrupted")
		return exitInterrupted
	}
	if errors.Is(err, modeldiff.ErrInterrupted) {
		say(stderr, "interrupted; the answers so far are kept, and the same command goes on from them")
		return exitInterrupted
	} else if result == nil {
		return err
	}

	signed := result
	if err == nil && f.out != "" && plan.Store != nil { // as it was stored, so that `export` gives the same file
		signed, err = comparison.Load(context.WithoutCancel(ctx), a.store, result.ID)
	}
	err = errors.Join(err, f.reports.write(modelDiffReport(cmd.CommandPath(), result)))
	if f.asJSON {
		err = errors.Join(err, printJSON(cmd.OutOrStdout(), result))
	} else {
		err = errors.Join(err, printModelDiff(cmd.OutOrStdout(), result))
	}
	if f.out != "" {
		sign := func(w io.Writer) error { return comparison.Sign(w, a.store, cmp.Or(signed, result)) }
		failure := a.writeOutput(cmd, f.out, sign)
		err = errors.Join(err, failure)
		if failure == nil {
			say(stderr, "wrote the signed result to %s", text.Line(f.out))
		}
	}
	gate, n := f.failOn != "", result.Counts
	switch {
	case err != nil:
		return err
	case gate && result.Verdict == comparison.Changed:
		return exitFinding
	case gate && result.Verdict == comparison.Incomplete, result.Stopped != "", n.Unjudged() == n.Calls:
		return exitUnevaluated
	}
	return nil
}
